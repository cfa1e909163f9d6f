"""tfshape infer"""

from __future__ import annotations

import sys
from typing import Unpack

import click

from tfshape.cli.opening import open_model
from tfshape.cli.options import MODEL_PATH, Flags, analysis_options, code_options, config_options
from tfshape.cli.output import emit, emit_json, output_options, painter, terminal_width
from tfshape.driver.restored_shapes import show_restored_shapes
from tfshape.driver.session import fails, selected_findings
from tfshape.query.constraints import signature_requirements
from tfshape.query.listing import NodeFilter
from tfshape.types.findings import TfshapeError

_EXAMPLES = """\b
Examples:
  tfshape infer tagger --input tokens=batch,time
  tfshape infer frozen.pb --op 'Conv*' --node 'block1/*'
  tfshape infer tagger --format html --output tagger.html
"""


@click.command("infer", epilog=_EXAMPLES)
@click.argument("path", metavar="MODEL", type=MODEL_PATH)
@analysis_options
@click.option("--all", "everything", is_flag=True, help="Show constants, variables, saving and unused code too.")
@click.option("--node", "nodes", multiple=True, metavar="GLOB", help="Only nodes with such a name.")
@click.option("--op", "ops", multiple=True, metavar="GLOB", help="Only nodes of such an op.")
@click.option("--function", "functions", multiple=True, metavar="GLOB", help="Only such functions, or `top`.")
@code_options
@config_options
@output_options("table", "json", "html")
def command(
    path: str,
    everything: bool,
    nodes: tuple[str, ...],
    ops: tuple[str, ...],
    functions: tuple[str, ...],
    output_format: str,
    output: str | None,
    **flags: Unpack[Flags],
) -> None:
    """Show the shapes and handle data of a model's nodes.

    MODEL is a SavedModel, a GraphDef or a .meta file. The exit status is 1 if the model has errors.
    """
    wanted = NodeFilter(nodes, ops, functions)
    if output_format == "html" and any(wanted):
        raise TfshapeError("the page holds every node and has its own search; leave out --node, --op and --function")
    model, analysis, settings = open_model(path, flags)
    findings, requires = selected_findings(model, analysis, settings), signature_requirements(analysis)
    show_restored_shapes(model, analysis)
    if output_format == "json":
        from tfshape.report.infer_json import infer_json

        emit_json(infer_json(path, analysis, findings, requires, wanted), output, indent=None)
    elif output_format == "html":
        from tfshape.report.html.page import render_page

        emit(render_page(path, analysis, findings, {key: each.conditions for key, each in requires.items()}), output)
    else:
        from tfshape.report.infer_text import infer_text

        paint, width = painter(output), terminal_width(output)
        lines = infer_text(
            path, analysis, findings, requires, wanted=wanted, everything=everything, paint=paint, width=width
        )
        emit(lines, output)
    sys.exit(int(fails(findings)))
