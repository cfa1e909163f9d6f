"""tfshape rule"""

from __future__ import annotations

import click

from tfshape.checks.catalogue import codes, require_code
from tfshape.cli.options import complete_code
from tfshape.cli.output import emit, emit_json, output_options, painter, terminal_width
from tfshape.report.rules import rule_list, rule_text, rules_json

_EXAMPLES = """\b
Examples:
  tfshape rule
  tfshape rule list-shape-mismatch
  tfshape rule 'xla-*'
"""


@click.command("rule", epilog=_EXAMPLES)
@click.argument("code", required=False, shell_complete=complete_code)
@output_options("text", "json")
def command(code: str | None, output_format: str, output: str | None) -> None:
    """List the finding codes, or explain one."""
    shown = list(codes().values()) if code is None else require_code(code)
    if output_format == "json":
        emit_json(rules_json(shown), output)
    elif len(shown) == 1:
        emit(rule_text(shown[0], painter(output), terminal_width(output)), output)
    else:
        emit(rule_list(shown, painter(output), terminal_width(output)), output)
