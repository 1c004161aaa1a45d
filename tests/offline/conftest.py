import pytest

from rlrun.cli import main


@pytest.fixture(autouse=True)
def minari_root(tmp_path, monkeypatch):
    """Each test has an empty folder of data sets."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(root := tmp_path / "minari"))
    return root


@pytest.fixture
def learn(train):
    """Trains a tiny network for a moment, with nothing to compile."""
    tiny = "fast=false preset=none steps=10 model.hidden=[8] replay.capacity=5k eval.episodes=0"
    return lambda overrides: train(f"{tiny} {overrides}")


@pytest.fixture
def cli(project, capsys):
    """Runs a command in this process, checks its exit status, and returns all that it printed."""

    def run(arguments, expect=0):
        capsys.readouterr()
        status, printed = main(arguments.split()), "".join(capsys.readouterr())
        assert status == expect, printed
        return printed

    return run
