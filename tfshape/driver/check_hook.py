"""Finds the models that a commit concerns, beyond the graph files that pre-commit names."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tfshape.files.discovery import find_models, is_candidate, is_sibling_name, owning_model
from tfshape.files.git import SYMLINK, Repository


def hook_paths(named: Sequence[str]) -> list[str]:
    """The named files, less those that only look like a model's, and the models that pre-commit would not name."""
    kept = [path for path in named if is_candidate(path) or not is_sibling_name(path) or owning_model(path)]
    return kept + _unnamed_models()


def _unnamed_models() -> list[str]:
    """Those that lose a file, and those behind a link to a folder."""
    repository = Repository("HEAD")
    start, end = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF") or "HEAD"
    if start:
        base = repository.merge_base(start, end) or repository.require_id(start, "commit")
        changes = repository.changes(base, repository.require_id(end, "commit"))
    else:
        changes = repository.staged_changes()
    models: list[str] = []
    for change in changes:
        path = repository.from_here(change.path)
        is_deleted, is_link = not int(change.new_mode), change.new_mode == SYMLINK
        if (is_deleted or is_link) and (owner := owning_model(path)):
            models.append(owner)
        elif is_link and os.path.isdir(path):
            models += find_models(path)
    return models
