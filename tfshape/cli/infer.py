"""tfshape infer"""

from __future__ import annotations

import json
import sys
from typing import Any

import click

from tfshape.checks.findings import find_all, signature_requirements
from tfshape.cli.options import analysis_options, request_from
from tfshape.model.reader import read_model
from tfshape.report.infer_json import infer_json


@click.command("infer")
@click.argument("path", metavar="MODEL")
@analysis_options
@click.option("--format", "output_format", type=click.Choice(["json"]), default="json")
def command(path: str, output_format: str, **flags: Any) -> None:
    """Show the shapes and handle data of every node."""
    analysis = request_from(flags).analyse(read_model(path))
    findings = [finding for finding in find_all(analysis) if finding.code != "empty-input"]
    click.echo(json.dumps(infer_json(path, analysis, findings, signature_requirements(analysis))))
    sys.exit(any(finding.severity == "error" for finding in findings))
