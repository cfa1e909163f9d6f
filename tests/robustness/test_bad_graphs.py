"""Each bad graph goes through real processes, with their memory and CPU time capped."""

import json
import os
import subprocess
import sys

import pytest

from tests.robustness.bad_graphs import ANY, CASES

resource = pytest.importorskip("resource")

MEMORY = 1 << 30
SECONDS = 20  # of CPU time, so that a busy machine fails nothing; the slowest case takes a fifth of it


def run(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    command, environment = [sys.executable, "-m", "tfshape", *arguments], os.environ | {"TFSHAPE_TRACEBACK": "1"}
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, env=environment)
    assert done.returncode in (0, 1, 2), f"killed by signal {-done.returncode}"
    assert "Traceback" not in done.stderr
    assert "not enough memory" not in done.stderr
    return done


@pytest.fixture(params=CASES)
def bad(request, tmp_path):
    path = tmp_path / "graph.pb"
    path.write_bytes(CASES[request.param].build().SerializeToString())
    return CASES[request.param], str(path)


def test_it_ends_with_a_finding_a_stated_loss_a_refusal_or_the_right_shape(bad):
    case, path = bad
    done = run("infer", path, "--format", "json")
    if case.refusal:
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert done.stderr.startswith(f"error: {path}: it has {case.refusal}")
        return
    report = json.loads(done.stdout)
    assert {finding["code"] for finding in report["findings"]} == case.codes
    assert done.returncode == bool(case.codes - {"precision-lost"})
    if case.shape is not ANY:
        (y,) = [node for node in report["graphs"][0]["nodes"] if node["name"] == "y"]
        assert y["outputs"][0]["shape"] == case.shape


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "check MODEL --target xla --target tflite --enable empty-input",
        "infer MODEL --all",
        "infer MODEL --format html --output OUT",
        "why MODEL y",
        "annotate MODEL -o OUT",
        "snapshot MODEL",
        "diff MODEL MODEL",
        "ops MODEL",
    ],
)
def test_every_other_command_ends_too(bad, command, tmp_path):
    case, path = bad
    done = run(*({"MODEL": path, "OUT": str(tmp_path / "out")}.get(word, word) for word in command.split()))
    if case.refusal:
        assert done.returncode == 2
        assert case.refusal in done.stderr
    elif done.returncode == 2:
        assert command.startswith("why"), done.stderr  # not every graph has a `y`
    elif command.startswith(("check", "infer")):
        errors = case.codes - {"precision-lost"}
        assert done.returncode == 1 or not errors
        shown = (tmp_path / "out").read_text() if "OUT" in command else done.stdout
        assert [code for code in errors if code not in shown] == []
    elif command.startswith("annotate"):
        assert done.returncode == 0 and (tmp_path / "out").stat().st_size > 0
    else:
        expected = {"why": "y", "snapshot": "tfshape snapshot ", "diff": "same", "ops": " rule"}[command.split()[0]]
        assert done.returncode == 0 and expected in done.stdout.lower()
