"""tfshape check"""

from __future__ import annotations

import json
import sys
from typing import Any

import click

from tfshape.checks.findings import find_all
from tfshape.cli.options import analysis_options, request_from
from tfshape.engine.analysis import analyse
from tfshape.model.reader import read_model
from tfshape.report.infer_json import finding_json


@click.command("check")
@click.argument("path")
@analysis_options
@click.option("--strict", is_flag=True)
@click.option("--enable", multiple=True)
@click.option("--format", "output_format", type=click.Choice(["json"]), default="json")
def command(path: str, strict: bool, enable: tuple[str, ...], output_format: str, **flags: Any) -> None:
    """Report the faults in a model."""
    options = request_from(flags).options._replace(recorded=False)
    findings = [f for meta in read_model(path).meta_graphs for f in find_all(analyse(meta, options))]
    findings = [finding for finding in findings if finding.code != "empty-input" or finding.code in enable]
    click.echo(json.dumps({"schema_version": 1, "findings": [finding_json(path, finding) for finding in findings]}))
    sys.exit(any(f.severity == "error" or (strict and f.severity == "warning") for f in findings))
