"""tfshape verify"""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from tfshape.cli.options import analysis_options, request_from
from tfshape.types.findings import TfshapeError

if TYPE_CHECKING:
    from tfshape.oracle.verify import Run

_EXAMPLES = """\b
Examples:
  tfshape verify tagger
  tfshape verify frozen.pb --input image=batch,224,224,3
"""


@click.command("verify", epilog=_EXAMPLES)
@click.argument("path", metavar="MODEL")
@analysis_options
@click.option(
    "--runs", type=click.IntRange(1, 100), default=3, show_default=True, help="Input sizes to try for each signature."
)
@click.option("--allow-side-effects", is_flag=True, help="Run ops that reach files, the network or Python too.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--output", metavar="FILE", help="Write the result here, not to standard output.")
def command(
    path: str, runs: int, allow_side_effects: bool, output_format: str, output: str | None, **flags: Any
) -> None:
    """Run a model in TensorFlow and compare its real shapes with the inferred ones.

    This EXECUTES the model, on made-up inputs of several sizes, so use it only on models that you trust. It refuses a
    model with file, network or Python-callback ops unless --allow-side-effects is given. It needs the extra
    tfshape[tensorflow].
    """
    from tfshape.model.atomic import write_file
    from tfshape.oracle.runtime import tensorflow
    from tfshape.oracle.verify import read_with_weights, verify
    from tfshape.report.verification import verification_json, verification_text

    request = request_from(flags)
    model, file = read_with_weights(path)
    analysis = request.analyse(model)
    tensorflow("verify")
    try:
        result = verify(analysis, file, rounds=runs, allow_side_effects=allow_side_effects, progress=_show_progress)
    except TfshapeError as error:
        raise TfshapeError(f"{path}: {error}") from None
    document = verification_json(path, result._replace(notes=[*model.notes, *result.notes]))
    text = json.dumps(document, indent=1) if output_format == "json" else verification_text(document)
    if output is None:
        click.echo(text)
    else:
        write_file(output, f"{text}\n".encode())
    if result.contradictions:
        sys.exit(1)
    if unrun := result.unrun:
        which = "the model" if unrun[0].signature is None else f"the signature {unrun[0].signature}"
        raise TfshapeError(f"{path}: {which} could not be run on made-up inputs: {unrun[0].failure}")


def _show_progress(run: Run) -> None:
    if sys.stderr.isatty():
        sizes = ", ".join(f"{name}={size}" for name, size in run.sizes.items())
        click.echo(f"running {run.signature or 'the graph'}({sizes})", err=True)
