"""`tfshape diff`: formats, exit statuses, git and pre-commit."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from tests.diff.plain_graphs import binary, network, node, run
from tests.files.test_git import commit, git, repository  # noqa: F401

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "tfshape/schemas/diff.json").read_text())
BASE, WIDER, BROKEN = network(4, 8, 3), network(4, 9, 3), network(4, 8, 5)
COMMAND = f"{sys.executable} -m tfshape"

pytestmark = pytest.mark.usefixtures("repository")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for name in ("PRE_COMMIT_FROM_REF", "PRE_COMMIT_TO_REF"):
        monkeypatch.delenv(name, raising=False)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode() if path.endswith("txt") else binary(text))
    return path


def report(*arguments):
    result = run("diff", *arguments, "--format", "json")
    document = json.loads(result.stdout)
    jsonschema.validate(document, SCHEMA)
    return result.exit_code, document


def states(document):
    return {model["path"]: (model["state"], model["verdict"]) for model in document["models"]}


def test_exit_statuses():
    unknown = network(4, 8, 3, output="z") + node("y", "Mystery", "z")
    news = [
        write(f"{number}.pb", text)
        for number, text in enumerate([BASE, WIDER, unknown + node("w", "Neg", "y"), BROKEN])
    ]
    olds = [news[0], news[0], write("old.pb", BASE.replace('"y"', '"w"')), news[0]]
    expected = {"breaking": [0, 0, 0, 1], "undecided": [0, 0, 1, 1], "any": [0, 1, 1, 1], "never": [0, 0, 0, 0]}
    for level, statuses in expected.items():
        assert [report(old, new, "--fail-on", level)[0] for old, new in zip(olds, news, strict=True)] == statuses


def test_json_lists_followers_on_request():
    pair = write("a.pb", BASE), write("b.pbtxt", WIDER)
    short, whole = report(*pair)[1]["changes"][0], report(*pair, "--all")[1]["changes"][0]
    assert (short["subject"], short["followed"], "followers" in short) == ("dense_0/kernel", 2, False)
    assert whole["followers"][0] == {"name": "dense_0/MatMul", "old": "float32[x_0, 8]", "new": "float32[x_0, 9]"}


def test_names_stay_text():
    pair = write("a.pb", BASE), write("b.pb", network(4, 8, 3, output="`` @all <img>\n# [x](y)\x1b[2J"))
    assert "\x1b" not in run("diff", *pair).output
    markdown = run("diff", *pair, "--format", "markdown").output
    assert "@all" in markdown
    assert re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown).split("\n")[-2] == "- **breaking** "


def test_long_reports_are_cut():
    pair = write("a.pb", network(4, *[8] * 30, 3)), write("b.pb", network(4, *[9] * 30, 3))
    lines = run("diff", *pair).output.splitlines()
    assert len(lines) < 24 and "  and 19 more" in lines


def test_selecting():
    tagger, faults = str(ROOT / "testdata/tagger"), str(ROOT / "testdata/list_faults")
    pair = write("a.pb", BASE), write("b.pb", network(4, 8, 3, batch=2))
    assert (report(*pair)[1]["verdict"], report(*pair, "--input", "x=2,4")[1]["verdict"]) == ("breaking", "same")
    changes = report(tagger, faults, "--signature", "serving_default", "--tags", "serve")[1]["changes"]
    assert {change["signature"] for change in changes if change["section"] == "interface"} == {"serving_default"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.pb"], "two models"),
        (["a.pb", "gone.pb"], "gone.pb"),
        (["-", "-"], "only one side"),
        (["a.pb", "a.pb", "--signature", "f"], "no signature named f"),
        (["a.pb", "a.pb", "--tags", "gpu"], "no MetaGraph is tagged gpu"),
        (["a.pb", "a.pb", "-o", "a.pb"], "would replace"),
        (["--against", "mian"], "no revision mian"),
        (["--against", "main", "gone"], "no such file"),
        (["--against=--output=made"], "no revision"),
        (["--", "--output=made:a.pb", "a.pb"], "no revision"),
    ],
)
def test_refusals(arguments, cause):
    write("a.pb", BASE)
    commit()
    result = run("diff", *arguments)
    assert (result.exit_code, cause in result.stderr, result.stderr.count("\n")) == (2, True, 1)
    assert sorted(os.listdir()) == [".git", "a.pb"]


def test_standard_input_and_large_graphs():
    old, new = write("a.pb", network(4, *[8] * 2000, 3)), write("b.pb", network(4, *[8] * 2001, 3))

    def status(*arguments, given=b""):
        command = [*COMMAND.split(), "diff", "--fail-on", "any", *arguments]
        done = subprocess.run(command, input=given, capture_output=True)
        return done.returncode, (done.stdout + done.stderr).decode()

    assert status(old, new)[1].count("layer dense_") == 1  # in two processes
    assert status("gone.pb", new)[0] == 2
    small = write("small.pb", BASE)
    assert status("-", small, given=run("snapshot", small).stdout_bytes)[0] == 0
    assert status(small, "-", given=binary(WIDER))[0] == 1


@pytest.mark.parametrize(("name", "status"), [("x", 0), ("mistyped", 2)])
def test_an_input_must_be_in_one_of_several_meta_graphs(name, status):
    graphs = {"serve": BASE, "train": node("other", "NoOp", attrs="")}
    metas = (
        f'meta_graphs {{ meta_info_def {{ tags: "{tag}" }} graph_def {{ {text} }} }}' for tag, text in graphs.items()
    )
    Path("saved_model.pbtxt").write_text("\n".join(metas))
    result = run("diff", "saved_model.pbtxt", "saved_model.pbtxt", "--input", f"{name}=2,4")
    assert (result.exit_code, name in result.stderr) == (status, bool(status))


def test_revisions_go_through_filters():
    git("config", "filter.store.clean", "gzip -n | base64")
    git("config", "filter.store.smudge", "base64 -d | gzip -d")
    Path(".gitattributes").write_text("*.pb filter=store\n")
    shutil.copytree(ROOT / "testdata/tagger", "models/tagger")
    run("snapshot", "models/tagger", "-o", "tagger.tfshape")
    commit()
    assert git("cat-file", "blob", "main:models/tagger/saved_model.pb").startswith(b"H4sI")
    assert report("main:models/tagger", "models/tagger")[1]["verdict"] == "same"
    assert report("main:tagger.tfshape", "main:models/tagger")[1]["verdict"] == "same"
    assert run("diff", "--against", "main").output == "No model changed since main.\n"


def test_against_takes_every_changed_model():
    for name in ("kept", "wider", "broken", "gone", "damaged"):
        write(f"m/{name}.pb", BASE)
    shutil.copytree(ROOT / "testdata/tagger", "s/tagger")
    run("snapshot", "m/kept.pb", "-o", "elsewhere.tfshape")
    Path("m/labels.pbtxt").write_text("item { id: 1 }")
    commit()
    write("m/wider.pb", WIDER), write("m/broken.pb", BROKEN), write("m/new.pb", BASE)
    Path("m/labels.pbtxt").write_text("item { id: 2 }")
    Path("m/damaged.pb").write_bytes(binary(BASE)[:-5])
    os.remove("m/gone.pb")
    shutil.rmtree("s")
    run("snapshot", "m/wider.pb", "-o", "elsewhere.tfshape")
    status, document = report("--against", "main")
    assert (status, document["verdict"]) == (2, "breaking")
    assert states(document) == {
        "elsewhere.tfshape": ("changed", "compatible"),
        "m/broken.pb": ("changed", "breaking"),
        "m/damaged.pb": ("changed", None),
        "m/gone.pb": ("removed", "breaking"),
        "m/new.pb": ("added", "compatible"),
        "m/wider.pb": ("changed", "compatible"),
        "s/tagger": ("removed", "breaking"),
    }
    assert report("--against", "main", "m/wider.pb", "m/new.pb", "m/kept.pb")[0] == 0
    assert run("diff", "--against", "main", "--format", "markdown").stdout.count("### ") == 7


def test_textconv():
    git("config", "diff.tfshape.textconv", f"{COMMAND} snapshot --textconv")
    Path(".gitattributes").write_text("*.pb diff=tfshape\n")
    write("m.pb", BASE), write("renamed.pb", BASE), Path("other.pb").write_bytes(b"\x08\x01")
    commit()
    (
        write("m.pb", BROKEN),
        write("renamed.pb", BASE.replace("dense_0", "dense_7")),
        Path("other.pb").write_bytes(b"\x08\x02"),
    )
    shown = git("diff").decode()
    assert "-  output y: float32[x_0, 3]\n+  output y: float32[x_0, 5]" in shown
    assert "+no graph that tfshape can read" in shown and "renamed.pb" not in shown


def pre_commit(hook, *arguments):
    """Runs the hook as the project defines it, but with the tfshape under test."""
    import yaml

    (definition,) = (
        each for each in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()) if each["id"] == hook
    )
    definition |= {"language": "system", "entry": definition["entry"].replace("tfshape", COMMAND, 1)}
    Path(".git/hooks.yaml").write_text(json.dumps({"repos": [{"repo": "local", "hooks": [definition]}]}))
    shutil.copy(".git/hooks.yaml", "hooks.yaml")
    git("add", "hooks.yaml")
    command = [sys.executable, "-m", "pre_commit", "run", "-c", "hooks.yaml", *arguments]
    environment = {**os.environ, "PRE_COMMIT_HOME": os.path.abspath(".git/pre-commit")}
    return subprocess.run(command, capture_output=True, env=environment).returncode


def test_the_diff_hook():
    git("add", write("m.pb", BASE))
    assert pre_commit("tfshape-diff") == 0  # a new model, before the first commit
    commit()
    git("add", write("m.pb", WIDER))
    write("m.pb", BROKEN)
    assert pre_commit("tfshape-diff") == 0  # only what is staged counts
    git("add", "m.pb")
    assert pre_commit("tfshape-diff") == 1
    commit()
    assert pre_commit("tfshape-diff", "--all-files") == 0
    assert pre_commit("tfshape-diff", "--from-ref", "HEAD~", "--to-ref", "HEAD") == 1


def test_the_diff_hook_lets_a_damaged_model_be_repaired():
    Path("m.pb").write_bytes(binary(BASE)[:-5])
    commit()
    write("m.pb", BASE)
    assert (run("diff", "--hook").exit_code, run("diff", "--against", "HEAD").exit_code) == (0, 2)


def test_the_snapshot_hook():
    git("add", write("m/a.pb", BASE))
    Path("labels.pbtxt").write_text("item { id: 1 }")
    git("add", "labels.pbtxt")
    assert pre_commit("tfshape-snapshot") == 1
    assert "is not in git" in run("snapshot", "--hook").output
    commit()
    assert pre_commit("tfshape-snapshot") == 0
    git("add", write("m/a.pb", WIDER))
    assert pre_commit("tfshape-snapshot") == 1
    assert run("snapshot", "--check", "m/a.pb.tfshape").exit_code == 0
    assert git("diff", "--name-only") == b"m/a.pb.tfshape\n"


def test_the_snapshot_hook_with_a_model_outside_git():
    Path(".gitignore").write_text("build\n")
    write("build/m.pb", BASE)
    arguments = "snapshot", "--hook", "build/m.pb", "-o", "m.tfshape"
    assert run(*arguments).exit_code == 1
    commit()
    assert (run(*arguments).exit_code, run("snapshot", "--hook").exit_code) == (0, 0)


def test_against_leaves_out_a_snapshot_that_repeats_its_model():
    for name in ("both", "stale"):
        run("snapshot", write(f"{name}.pb", BASE), "-o", f"{name}.pb.tfshape")
    commit()
    for name in ("both", "stale"):
        run("snapshot", write(f"{name}.pb", BROKEN), "-o", f"{name}.pb.tfshape")
    write("stale.pb", WIDER)
    assert states(report("--against", "main")[1]) == {
        "both.pb": ("changed", "breaking"),
        "stale.pb": ("changed", "compatible"),
        "stale.pb.tfshape": ("changed", "breaking"),
    }


@pytest.mark.parametrize("columns", range(40, 60))
def test_every_line_of_a_cause_fits(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = run("diff", write("a.pb", BASE), write("b.pb", network(4, 8, 6, 7, 3))).stdout.splitlines()
    assert max(map(len, lines[lines.index("Causes") :])) <= columns
