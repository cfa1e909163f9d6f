"""The hook `tfshape-check`, run by the real pre-commit."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.cli.commands import FAULTY, HAZARDOUS, LABEL_MAP, LIST_FAULTS, ROOT, TAGGER, make, scratch  # noqa: F401


@pytest.fixture(autouse=True)
def repository(scratch, tmp_path, monkeypatch):  # noqa: F811
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    os.mkdir("project")
    os.chdir("project")
    git("init")


def git(*arguments):
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    return subprocess.run(["git", *author, *arguments], check=True, capture_output=True, text=True).stdout


def use_installed_hook():
    """The published hook, but with the tfshape under test instead of an environment of its own."""
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (hook,) = (hook for hook in hooks if hook["id"] == "tfshape-check")
    local = {**hook, "language": "system", "entry": f'"{sys.executable}" -m {hook["entry"]}'}
    make({".pre-commit-config.yaml": yaml.dump({"repos": [{"repo": "local", "hooks": [local]}]})})


def pre_commit(*arguments, status=0):
    result = subprocess.run([sys.executable, "-m", "pre_commit", *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def staged(*paths, status=0):
    git("add", *paths or ".")
    return pre_commit("run", "--verbose", status=status)


def test_the_manifest_is_valid():
    assert pre_commit("validate-manifest", str(ROOT / ".pre-commit-hooks.yaml")) == ""


def test_many_files_make_one_run():
    use_installed_hook()
    shutil.copytree(TAGGER, "tagger")
    make({f"labels/{number}.pbtxt": LABEL_MAP for number in range(12)} | {"pyproject.toml": "[project]"})
    assert "Checked 1 model: no findings. Passed over 13 files without a graph." in staged()
    make({"with space/NEW.PBTXT": HAZARDOUS})
    assert "warning[unknown-op]" in staged(status=1)


def test_a_damaged_graph_stops_the_commit():
    use_installed_hook()
    make({"g.pb": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"})
    assert "g.pb: a Git LFS pointer" in staged(status=1)


@pytest.mark.parametrize("after", ["[tool.tfshape]\n", "[project]\n"], ids=["edited", "removed"])
def test_a_change_to_the_config_checks_every_tracked_model_again(after):
    use_installed_hook()
    make({"pyproject.toml": "[tool.tfshape]\nignore = ['broadcast-mismatch']\n", "models/g.pbtxt": FAULTY})
    git("add", ".")
    git("commit", "-m", "Start")
    make({"pyproject.toml": after, "runs/untracked.pbtxt": FAULTY})
    assert "Checked 1 model: 1 error." in staged("pyproject.toml", status=1)


@pytest.mark.slow
def test_the_hook_installs_from_its_repository(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "tfshape", source / "tfshape", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, source)
    for step in (["init"], ["add", "."], ["commit", "-m", "Release"]):
        git("-C", source, *step)
    revision = git("-C", source, "rev-parse", "HEAD").strip()
    repos = [{"repo": str(source), "rev": revision, "hooks": [{"id": "tfshape-check"}]}]
    make({".pre-commit-config.yaml": yaml.dump({"repos": repos})})
    shutil.copytree(LIST_FAULTS, "model")
    assert "Checked 1 model: 2 errors." in staged(status=1)
