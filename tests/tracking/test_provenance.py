import importlib
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import rlrun
from rlrun.storage.folder import RunFolder
from rlrun.storage.provenance import MAX_FILE_BYTES, record_provenance


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "run").mkdir()
    return RunFolder(tmp_path / "run")


def git(project, *args):
    identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *args], cwd=project, text=True).strip()


@pytest.fixture
def checkout(project):
    (project / "notes.txt").write_text("old\n")
    git(project, "init", "-q")
    git(project, "add", "notes.txt")
    git(project, "commit", "-qm", "Start")
    return project


def test_it_holds_versions_commit_diff_and_the_modules_that_were_imported(folder, checkout, monkeypatch):
    (checkout / "notes.txt").write_text("new\n")
    for name in ("my_reward", "never_imported"):
        (checkout / f"{name}.py").write_text("BONUS = 1\n")
    monkeypatch.syspath_prepend(checkout)
    importlib.import_module("my_reward")
    record_provenance(folder, checkout)
    del sys.modules["my_reward"]

    record = folder.artifacts / "provenance"
    assert f"\nhydra-core=={version('hydra-core')}\n" in (record / "packages.txt").read_text()
    assert json.loads((record / "git.json").read_text())["commit"] == git(checkout, "rev-parse", "HEAD")
    assert "-old\n+new" in (record / "git-diff.txt").read_text()
    assert [file.name for file in (record / "modules").iterdir()] == ["my_reward.py"]


@pytest.mark.parametrize("cwd", [Path(rlrun.__file__).parents[1], Path(sys.prefix)])
def test_without_git_it_holds_versions_and_no_library_code(cwd, folder, project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    record_provenance(folder, cwd)
    names = {file.name for file in folder.artifacts.rglob("*") if file.is_file()}
    assert "packages.txt" in names
    assert not {"git.json", "provenance.py", "fixtures.py", "pathlib.py"} & names


def test_a_huge_diff_is_cut(folder, checkout):
    (checkout / "notes.txt").write_text("a long line of data\n" * MAX_FILE_BYTES)
    record_provenance(folder, checkout)
    diff = (folder.artifacts / "provenance" / "git-diff.txt").read_text()
    assert len(diff) < MAX_FILE_BYTES + 100
    assert "cut here" in diff


def test_a_resume_adds_a_record_only_if_something_differs(folder, checkout):
    for text in ("old\n", "old\n", "new\n", "new\n"):
        (checkout / "notes.txt").write_text(text)
        record_provenance(folder, checkout)
    has_diff = {record.name: (record / "git-diff.txt").exists() for record in folder.artifacts.iterdir()}
    assert has_diff == {"provenance": False, "provenance-2": True}
