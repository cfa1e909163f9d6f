"""Installs the committed project in every supported way, each in a new environment, and runs it there.

    python scripts/check_install.py [--python EXECUTABLE]... [--only WORD] [--no-tensorflow]

It needs git, pip's registry, and each supported Python: by default `python3.11` and so on from the PATH.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
OLD_TENSORFLOW, OLD_TENSORFLOW_PYTHON = "2.15", "3.11"  # it has no build for a later Python

# Each with its exit status. They run in order, in a copy of testdata/, and print the same in every environment.
COMMANDS = (
    ("--version", 0),
    ("check tagger tf1_loop.pb", 0),
    ("check list_faults --format json", 1),
    ("check list_faults --format sarif --target xla --target tflite", 1),
    ("check absent.pb", 2),
    ("infer tagger --input tokens=batch,time --format json", 0),
    ("infer list_faults --all", 1),
    ("infer tagger --format html", 0),
    ("summary tagger", 0),
    ("check tagger tf1_loop.pb --jobs 2", 0),
    ("why tagger logits", 0),
    ("snapshot tagger", 0),
    ("diff tagger list_faults", 1),
    ("annotate tf1_loop.pb -o copy.pbtxt", 0),
    ("infer copy.pbtxt --format json", 0),
    ("rule shape-mismatch", 0),
    ("ops --format json", 0),
)

DESCRIBE = """
import importlib.metadata as metadata, json, pkgutil, sys, tfshape
from tfshape import *
from tfshape.cli.progress import with_bar
assert list(with_bar(iter("ab"), 2, "rich draws this")) == ["a", "b"]
for module in pkgutil.walk_packages(tfshape.__path__, "tfshape."):
    if not module.name.startswith(("tfshape.oracle.", "tfshape.__main__")):
        __import__(module.name)
assert infer("tagger", {"tokens": ["b", "t"]}).signatures["serving_default"].outputs["logits"].shape == ("b", "t", 5)
assert infer_op("Shape", [Tensor("float32", ["n"])])[0].value == ("n",)
assert "tensorflow" not in sys.modules
versions = {package.name.lower(): package.version for package in metadata.distributions()}
print(json.dumps({"file": tfshape.__file__, "versions": versions, "files": list(map(str, metadata.files("tfshape")))}))
"""

# Both bring descriptors of the same messages, so each order of loading them is tried.
WITH_TENSORFLOW = """
{first}
import tensorflow as tf, tfshape
module = tf.Module()
module.kernel = tf.Variable(tf.ones([3, 4]))
module.call = tf.function(lambda x: tf.map_fn(lambda row: row[None] @ module.kernel, x))
concrete = module.call.get_concrete_function(tf.TensorSpec([None, 3], name="x"))
tf.saved_model.save(module, "own", signatures=concrete)
for model in concrete, "own":
    assert tfshape.infer(model, recorded=False).signatures["serving_default"].outputs["output_0"].shape == ("x_0", 1, 4)
"""


class Failure(Exception):
    pass


class Row(NamedTuple):
    version: str
    python: str
    source: str  # "wheel", "sdist" or "git"
    libraries: str  # "oldest", "newest" or "tensorflow"

    def __str__(self) -> str:
        return f"{self.version} {self.source} {self.libraries}"


def run(*command: str | Path, folder: Path, status: int = 0, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode != status or "Traceback" in done.stderr:
        words = " ".join(str(word).strip().partition("\n")[0] for word in command)
        raise Failure(f"{words} exited {done.returncode}, not {status}:\n{(done.stdout[-500:] + done.stderr)[-2000:]}")
    return done


def new_environment(python: str, folder: Path, *requirements: str) -> Path:
    """Returns its folder of programs."""
    run(python, "-m", "venv", folder, folder=folder.parent)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "python", "-m", "pip", "install", "--quiet", *requirements, folder=folder)
    return programs


class Project:
    """A clone of HEAD and what is built from it, so that no file that git lacks can help."""

    def __init__(self, scratch: Path) -> None:
        self.clone = scratch / "clone"
        run("git", "clone", "--quiet", ROOT, self.clone, folder=scratch)
        self.files = set(run("git", "ls-files", "tfshape", folder=self.clone).stdout.splitlines())
        builder = new_environment(sys.executable, scratch / "builder", "build")
        run(builder / "python", "-m", "build", "--outdir", scratch / "dist", folder=self.clone)
        self.sources = {
            "wheel": str(next((scratch / "dist").glob("*.whl"))),
            "sdist": str(next((scratch / "dist").glob("*.tar.gz"))),
            "git": f"git+{self.clone.as_uri()}",
        }
        declared = tomllib.loads((self.clone / "pyproject.toml").read_text())["project"]["dependencies"]
        self.libraries = list(dict.fromkeys(requirement.partition(">=")[0] for requirement in declared))
        self.oldest = [requirement.replace(">=", "==", 1) for requirement in declared]  # pip reads their markers

    def requirements(self, row: Row) -> list[str]:
        source = self.sources[row.source]
        if row.libraries == "tensorflow":
            package = "tensorflow-cpu" if sys.platform == "linux" and os.uname().machine == "x86_64" else "tensorflow"
            return [f"{source}[tensorflow]", f"{package}=={OLD_TENSORFLOW}.*"]
        return [source, *(self.oldest if row.libraries == "oldest" else ())]


def check_row(project: Project, row: Row, folder: Path, printed: dict[str, str]) -> str:
    """Returns the versions that were installed. `printed` holds each command's output from the first row."""
    programs = new_environment(row.python, folder / "environment", *project.requirements(row))
    data = Path(shutil.copytree(project.clone / "testdata", folder / "data"))
    python, tfshape = programs / "python", programs / "tfshape"
    run(python, "-m", "pip", "check", folder=data)
    described = json.loads(run(python, "-c", DESCRIBE, folder=data).stdout)
    if not Path(described["file"]).is_relative_to(folder):
        raise Failure(f"tfshape was imported from {described['file']}")
    if lacking := project.files - set(described["files"]):
        raise Failure(f"the package lacks {', '.join(sorted(lacking))}")
    for command, status in COMMANDS:
        output = run(tfshape, *command.split(), folder=data, status=status).stdout
        if printed.setdefault(command, output) != output:
            raise Failure(f"tfshape {command} prints something else than in the first environment")
        run(tfshape, command.split()[0], "--help", folder=data)
    run(python, "-m", "tfshape", "check", "tagger", folder=data)
    words = {"_TFSHAPE_COMPLETE": "bash_complete", "COMP_WORDS": "tfshape inf", "COMP_CWORD": "1"}
    if "infer" not in run(tfshape, folder=data, **words).stdout:
        raise Failure("the shell does not complete a command")
    if row.libraries == "tensorflow":
        for first in ("import tensorflow", "import tfshape; tfshape.check('tagger')"):
            run(python, "-c", WITH_TENSORFLOW.format(first=first), folder=data)
        run(tfshape, "verify", "own", folder=data)
        run(tfshape, "check", "own", "--tensorflow", folder=data)
    elif "[tensorflow]" not in run(tfshape, "verify", "tagger", folder=data, status=2).stderr:
        raise Failure("verify does not say how to install TensorFlow")
    versions = described["versions"]
    shown = [name for name in (*project.libraries, "tensorflow", "tensorflow-cpu") if name in versions]
    return ", ".join(f"{name} {versions[name]}" for name in shown)


def rows(pythons: list[str], tensorflow: bool) -> Iterator[Row]:
    for python in pythons:
        version = run(python, "-c", "import sys; print(*sys.version_info[:2], sep='.')", folder=ROOT).stdout.strip()
        yield from (Row(version, python, source, "newest") for source in ("wheel", "sdist", "git"))
        yield Row(version, python, "wheel", "oldest")
        if tensorflow and version == OLD_TENSORFLOW_PYTHON:
            yield Row(version, python, "wheel", "tensorflow")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", action="append", metavar="EXECUTABLE", help="in place of the default ones")
    parser.add_argument("--only", default="", metavar="WORD", help="only the rows with this in their name")
    parser.add_argument("--no-tensorflow", action="store_true", help="leave out the row that downloads TensorFlow")
    arguments = parser.parse_args()
    pythons = [shutil.which(name) or name for name in arguments.python or [f"python{each}" for each in PYTHONS]]
    try:
        wanted = [row for row in rows(pythons, not arguments.no_tensorflow) if arguments.only in str(row)]
    except (OSError, Failure) as error:
        parser.error(f"a Python does not run; name each with --python. {error}")
    if not wanted:
        parser.error(f"no row has {arguments.only} in its name")
    failures, printed = 0, dict[str, str]()
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch).resolve())
        for row in wanted:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    print(f"ok      {row}: {check_row(project, row, Path(folder).resolve(), printed)}", flush=True)
                except Failure as failure:
                    failures += 1
                    print(f"FAILED  {row}: {failure}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
