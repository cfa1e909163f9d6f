"""From a stream to the bytes of a graph: which message it is, and whether binary or text."""

from __future__ import annotations

from typing import IO, NamedTuple

from tfshape.files.identify import binary_kind
from tfshape.files.sources import Source
from tfshape.files.streams import forward_only, read_whole
from tfshape.model import limits
from tfshape.model.model import FileKind

# A smaller file is parsed as it is, which is quicker than looking for its weights.
SKIM_ABOVE = 8 * limits.MB

_BYTE_ORDER_MARKS = (
    (b"\xef\xbb\xbf", "utf-8-sig"),
    (b"\xff\xfe\0\0", "utf-32"),
    (b"\0\0\xfe\xff", "utf-32"),
    (b"\xff\xfe", "utf-16"),
    (b"\xfe\xff", "utf-16"),
)


class Content(NamedTuple):
    kind: FileKind
    data: bytes  # in UTF-8, if it is text
    is_text: bool


def read_content(source: Source, path: str, keep_weights: bool = False) -> Content:
    head = source.stream.read(SKIM_ABOVE + 1)
    whole = len(head) <= SKIM_ABOVE
    if kind := binary_kind(head):
        if whole or keep_weights:
            return Content(kind, head if whole else _rewound(source.stream, head).read(), False)
        from tfshape.files.skim import without_weights

        return Content(kind, without_weights(_rewound(source.stream, head), kind), False)
    if kind := _text_kind(head):
        return Content(kind, read_whole(_rewound(source.stream, head), "text", _encoding(head)), True)
    from tfshape.files.refusals import refuse_file

    raise refuse_file(head, whole, source.name, path)


def content_kind(head: bytes) -> FileKind | None:
    """The message that a file starts like, in binary or as text."""
    return binary_kind(head) or _text_kind(head)


def _text_kind(head: bytes) -> FileKind | None:
    from tfshape.files.text import text_kind

    start, encoding = head[: limits.MB], _encoding(head)
    return text_kind(start.decode(encoding, errors="replace").encode() if encoding else start)


def _encoding(head: bytes) -> str | None:
    """None where the bytes can be scanned as they are."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    zeros = bytes(byte == 0 for byte in head[:4])
    return {b"\0\1\0\1": "utf-16-le", b"\1\0\1\0": "utf-16-be"}.get(zeros)


def _rewound(stream: IO[bytes], head: bytes) -> IO[bytes]:
    if not stream.seekable():
        return forward_only(stream, head)
    stream.seek(stream.tell() - len(head))
    return stream
