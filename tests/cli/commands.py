"""Runs the commands, on text graphs that need no TensorFlow."""

import contextlib
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from tfshape.cli.main import main

ROOT = Path(__file__).parents[2]
TAGGER, LIST_FAULTS, TF1_LOOP = (str(ROOT / "testdata" / name) for name in ("tagger", "list_faults", "tf1_loop.pb"))
COMMAND = (sys.executable, "-m", "tfshape")
LABEL_MAP = 'item { id: 1 name: "cat" }\n'


def node(name, op, *inputs, attrs='attr { key: "T" value { type: DT_FLOAT } }'):
    sources = "".join(f"input: {json.dumps(source, ensure_ascii=False)} " for source in inputs)
    quoted = json.dumps(name, ensure_ascii=False).replace("\\u001b", "\\033")
    return f'node {{ name: {quoted} op: "{op}" {sources}{attrs} }}\n'


def placeholder(name, *shape):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    attrs = f'attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} attr {{ key: "shape" value {{ shape {{ {dims} }} }} }}'
    return node(name, "Placeholder", attrs=attrs)


def adding(left, right, name="sum"):
    return placeholder("x", -1, left) + placeholder("y", -1, right) + node(name, "AddV2", "x", "y")


SOUND, FAULTY = adding(3, 3), adding(3, 5)  # the second has a broadcast-mismatch
HAZARDOUS = placeholder("x", -1, 3) + node("custom", "MyOp", "x", attrs="")  # it has an unknown-op warning


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test of a module that imports this runs in an empty folder, with no hint of a terminal or a hook."""
    monkeypatch.chdir(tmp_path)
    for name in ("COLUMNS", "NO_COLOR", "FORCE_COLOR", "PRE_COMMIT", "TFSHAPE_TRACEBACK"):
        monkeypatch.delenv(name, raising=False)


def make(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def saved_model(graph, **signatures):
    """Each signature is its inputs' tensors by key, and its output's."""

    def ends(side, tensors):
        return " ".join(f'{side} {{ key: "{key}" value {{ name: "{name}:0" }} }}' for key, name in tensors.items())

    defs = (
        f'signature_def {{ key: "{key}" value {{ {ends("inputs", inputs)} {ends("outputs", {"out": out})} }} }}'
        for key, (inputs, out) in signatures.items()
    )
    text = f'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {graph} }} {" ".join(defs)} }}'
    make({"m/saved_model.pbtxt": text})
    return "m"


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(main, arguments, prog_name="tfshape", catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def refusal(*arguments):
    """The one line of a command that cannot do its job."""
    result = run(*arguments, status=2)
    assert result.stdout == "" and result.stderr.count("\n") == 1, result.output
    return result.stderr.removeprefix("error: ").rstrip("\n")


def document(command, *arguments, status=0):
    """The JSON output, which must fit its schema."""
    parsed = json.loads(run(command, *arguments, "--format", "json", status=status).stdout)
    jsonschema.validate(parsed, schema_of(command))
    return parsed


def schema_of(command):
    return json.loads((ROOT / "tfshape" / "schemas" / f"{command}.json").read_text())


def found(*arguments, status=1):
    """The path and code of each finding of `check`."""
    return [(each["path"], each["code"]) for each in document("check", *arguments, status=status)["findings"]]


def in_terminal(*arguments, columns=80, **environment):
    """All that a real process writes to a terminal."""
    fcntl, termios = pytest.importorskip("fcntl"), pytest.importorskip("termios")
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {**os.environ, "TERM": "xterm", **environment}
    with subprocess.Popen([*COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # Linux's way to say that the other end has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")
