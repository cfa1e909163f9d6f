"""Writes docs/findings.md from the catalogue of finding codes."""

from pathlib import Path

from tfshape.report.rules import findings_page

if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs" / "findings.md").write_text(findings_page(), encoding="utf-8", newline="\n")
