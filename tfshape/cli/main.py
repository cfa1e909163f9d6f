"""The `tfshape` command. Each subcommand's module is imported only when it is used."""

from __future__ import annotations

import gc
import importlib
import sys

import click

from tfshape import __version__
from tfshape.types.findings import TfshapeError

# Each is the function `command` in tfshape/cli/<name>.py.
COMMANDS = ("infer", "check", "diff", "snapshot", "why", "annotate", "verify", "rule", "ops")
CANNOT_DO = 2


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"tfshape.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except TfshapeError as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(CANNOT_DO)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tfshape")
def main() -> None:
    """Infer and check the shapes in TensorFlow graphs, without running them."""


def run() -> None:
    gc.disable()  # the process is short, and collecting would take a third of its time
    main(prog_name="tfshape")
