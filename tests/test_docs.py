"""The commands in the README and the docs print what is shown, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SESSIONS = [
    pytest.param(block, id=f"{page.name}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S), 1)
]


def pattern(shown):
    """A line of `...` stands for any lines, and `...` within a line for any text."""
    lines = [".*".join(map(re.escape, line.rstrip().split("..."))) + r" *\n" for line in shown.splitlines()]
    return "".join(r"(?:.*\n)*?" if line == r".* *\n" else line for line in lines)


@pytest.mark.parametrize("session", SESSIONS)
def test_a_console_block_shows_the_real_output(session, tmp_path):
    shutil.copytree(ROOT / "testdata", tmp_path / "testdata")
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.M)
    assert steps
    for command, shown in steps:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        printed = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, **options).stdout
        assert re.fullmatch(pattern(shown.rstrip("\n")), printed), f"$ {command}\n{printed}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
