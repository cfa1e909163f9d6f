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
    tags = None if flags["tags"] is None else tuple(tag.strip() for tag in flags["tags"].split(",") if tag.strip())
    return Request(options, tags)
