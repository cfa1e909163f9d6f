"""Which of a model's checkpoint, assets and warm-up file are there to be checked, and what they hold."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from tfshape.files.discovery import SAVED_MODEL_FILES, WARMUP_FILE, checkpoint_prefix
from tfshape.model import limits
from tfshape.model.limits import Damaged, OverLimit
from tfshape.model.loader import LoadPlan
from tfshape.model.model import Model
from tfshape.model.siblings import is_pointer

if TYPE_CHECKING:
    from tfshape.files.checkpoint_index import CheckpointIndex
    from tfshape.files.warmup import Warmup

Content = TypeVar("Content")


class Parsed(Generic[Content]):
    """A file's content, or else why it cannot be had."""

    def __init__(self, name: str, content: Content | None, problem: str = "", is_fault: bool = False) -> None:
        self.name, self.content = name, content
        self.problem = problem  # completes a sentence that starts with the name
        self.is_fault = is_fault  # whether TensorFlow fails on it too


class ModelFiles:
    """Of a checkpoint's data files it asks only the size."""

    def __init__(self, model: Model) -> None:
        self._siblings = siblings = model.siblings
        self.is_saved_model = model.kind == "SavedModel" and siblings.graph_file in SAVED_MODEL_FILES  # in its folder
        is_meta = model.kind == "MetaGraphDef" and siblings.graph_file.endswith(".meta")
        self.prefix = checkpoint_prefix(siblings.graph_file) if self.is_saved_model or is_meta else None

    @cached_property
    def checkpoint_files(self) -> list[str]:
        """The index and the data files that are there."""
        folder, slash, stem = (self.prefix or "").rpartition("/")
        names = self._siblings.names(folder) if self.prefix else []
        own = [name for name in names if name == f"{stem}.index" or name.startswith(f"{stem}.data-")]
        return [folder + slash + name for name in own]

    @cached_property
    def index(self) -> Parsed[CheckpointIndex] | None:
        """None if there is no checkpoint, or only a pointer to its index."""
        if not self.checkpoint_files:
            return None
        from tfshape.files.checkpoint_index import Compressed, parse_index

        name = f"{self.prefix}.index"
        try:
            return self._parsed(name, limits.MAX_INDEX_BYTES, parse_index)
        except Compressed:
            return Parsed(name, None, "is compressed, which tfshape cannot read")

    @cached_property
    def warmup(self) -> Parsed[Warmup] | None:
        if not self.is_saved_model or self._siblings.size(WARMUP_FILE) is None:
            return None
        from tfshape.files.warmup import parse_warmup

        return self._parsed(WARMUP_FILE, limits.MAX_WARMUP_BYTES, parse_warmup)

    def size(self, name: str) -> int | None:
        return self._siblings.size(name)

    def lines(self, name: str) -> list[bytes] | None:
        """As a table's initializer splits them. None for a file that is absent, a pointer, or too large."""
        size = self.size(name)
        data = self._siblings.read(name, size) if size is not None and size <= limits.MAX_VOCABULARY_BYTES else None
        if data is None or is_pointer(data):
            return None
        lines = data.replace(b"\r", b"").split(b"\n")
        return lines if lines[-1] else lines[:-1]

    def is_elsewhere(self, name: str) -> bool:
        """Whether Git LFS or DVC keeps the file, and it has not been fetched."""
        siblings = self._siblings
        return siblings.is_pointer(name) if self.size(name) is not None else self.size(f"{name}.dvc") is not None

    def lacks(self, name: str) -> bool:
        """Whether an asset is missing. One may be a folder."""
        return self.size(name) is None and not self._siblings.names(name) and not self.is_elsewhere(name)

    def is_whole_export(self, plan: LoadPlan) -> bool:
        """Whether more than the graph was kept, so that a missing asset is a fault."""
        if not self.is_saved_model or plan.restore_op is not None:
            return self.is_saved_model and bool(self.checkpoint_files)
        return not {"variables", "assets"}.isdisjoint(self._siblings.names())

    def unchecked(self, plan: LoadPlan, serving: bool) -> list[str]:
        """The parts that a check passes over. A server needs them all, so for one nothing may be left out."""
        required = serving and self.is_saved_model
        parts = []
        files = [name.removesuffix(".dvc") for name in self.checkpoint_files]
        if plan.restore_op is not None and (any(map(self.is_elsewhere, files)) if files else not required):
            parts.append("variables")
        is_skipped = not (required or self.is_whole_export(plan))
        if plan.assets and (is_skipped or any(map(self.is_elsewhere, plan.assets.values()))):
            parts.append("assets")
        if required and self.is_elsewhere(WARMUP_FILE):
            parts.append("warm-up requests")
        return parts

    def _parsed(self, name: str, limit: int, parse: Callable[[bytes], Content]) -> Parsed[Content] | None:
        size = self.size(name)
        if size is None:
            return None if self.is_elsewhere(name) else Parsed(name, None, "is missing", True)
        try:
            if size > limit:
                raise OverLimit(limits.size_text(limit))
            data = self._siblings.read(name, limit)
            if data is None:
                return Parsed(name, None, "cannot be read")
            return None if is_pointer(data) else Parsed(name, parse(data))
        except Damaged as error:
            return Parsed(name, None, f"is damaged: {error}", True)
        except OverLimit as error:
            return Parsed(name, None, f"has more than {error}, which is tfshape's limit")
