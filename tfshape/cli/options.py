"""The options that the commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import click

from tfshape.engine.analysis import Analysis, analyse
from tfshape.engine.options import Options, parse_input
from tfshape.model.model import Model
from tfshape.types.findings import TfshapeError

Command = TypeVar("Command", bound=Callable[..., Any])

_ANALYSIS_OPTIONS = (
    click.option(
        "--input", "inputs", multiple=True, metavar="NAME=DIMS", help="An input's shape, such as x=batch,128."
    ),
    click.option("--signature", metavar="KEY", help="Only this signature.  [default: all]"),
    click.option("--tags", metavar="A,B", help="The MetaGraph with these tags.  [default: serve, else the first]"),
    click.option(
        "--recorded",
        type=click.Choice(["use", "ignore"]),
        default="use",
        show_default=True,
        help="Whether shapes stored in the file fill gaps.",
    ),
    click.option("--tensorflow", is_flag=True, help="Ask TensorFlow's shape functions about ops without a rule."),
    click.option(
        "--op-library",
        "op_libraries",
        multiple=True,
        metavar="FILE.so",
        help="Load custom ops into TensorFlow, which runs the library's code. Implies --tensorflow.",
    ),
)


class Request(NamedTuple):
    """What the analysis options ask for."""

    options: Options
    tags: tuple[str, ...] | None

    def analyse(self, model: Model) -> Analysis:
        meta = model.select(self.tags)
        try:
            return analyse(meta, self.options)
        except TfshapeError as error:
            raise TfshapeError(f"{model.path}: {error}") from None


def analysis_options(command: Command) -> Command:
    """The command takes them as `**flags`, and hands them to `request_from`."""
    for option in reversed(_ANALYSIS_OPTIONS):
        command = option(command)
    return command


def request_from(flags: dict[str, Any]) -> Request:
    options = Options(tuple(map(parse_input, flags["inputs"])), flags["signature"], flags["recorded"] == "use")
    if flags.get("tensorflow") or flags.get("op_libraries"):
        from tfshape.oracle.fallback import tensorflow_fallback

        options = options._replace(fallback=tensorflow_fallback(flags.get("op_libraries", ())))
    tags = None if flags["tags"] is None else tuple(tag.strip() for tag in flags["tags"].split(",") if tag.strip())
    return Request(options, tags)
