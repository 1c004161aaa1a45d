"""A run's config.yaml chooses the MLflow store of its repeat only if that store is already the user's."""

import gc
import signal

import pytest
from sweeps.props import SMALL

import rlrun
from rlrun.cli import main
from rlrun.config.compose import Composer
from rlrun.config.saved_config import write_config_file
from rlrun.tracking import Tracker

SEARCH = "algo.gamma=0.5,0.9 trials=1 seeds=1 rungs=1 finalists=1 final_seeds=1"
COMMANDS = {"run": "", "multirun": "-m seed=1", "tune": f"tune {SEARCH}"}


def save_config(folder, uri):
    folder.mkdir()
    settings = Composer().compose([*SMALL.split(), f"tracking.uri={uri}"]).settings
    write_config_file(folder / "config.yaml", settings.plain())


@pytest.fixture
def stores_used(monkeypatch):
    """The stores for which a mirror was asked. None is started."""
    stores, before = [], signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(Tracker, "start", lambda self: self._address and stores.append(self._address.public))
    yield stores
    signal.signal(signal.SIGTERM, before)
    gc.unfreeze()


@pytest.mark.parametrize("way", [*COMMANDS, "python"])
@pytest.mark.parametrize(("saved", "used"), [("theirs.db", "current.db"), ("mlflow.db", "mlflow.db")])
def test_a_repeat_goes_to_the_saved_store_only_if_it_is_the_users(way, saved, used, project, stores_used, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{project}/current.db")
    save_config(project / "saved", f"sqlite:///{project}/{saved}")
    if way == "python":
        rlrun.train(["run_dir=again"], config_dir="saved", quiet=True)
    else:
        assert main(f"{COMMANDS[way]} --config-path saved run_dir=again".split()) == 0
    assert stores_used == [f"sqlite:///{project}/{used}"]


@pytest.mark.parametrize(("saved", "kept"), [("sqlite:///mlflow.db", None), ("none", "none")])
def test_a_composer_that_is_given_no_check_keeps_only_tracking_off(saved, kept, project):
    save_config(project / "saved", saved)
    assert Composer([project / "saved"]).compose([]).settings.tracking.uri == kept
