from contextlib import closing

import pytest
from tracking.servers import Proxy

from rlrun.tracking import resolve_address


@pytest.fixture(scope="session")
def store_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, store_cache, tmp_path_factory):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("RLRUN_CACHE", str(store_cache))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def address(project):
    return resolve_address(None, project)


@pytest.fixture
def listener():
    """A server that is no MLflow, and notes who calls."""
    with closing(Proxy()) as proxy:
        yield proxy
