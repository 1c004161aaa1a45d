import itertools
import os
import signal
import sys
import zlib
from pathlib import Path

import pytest
from small_data import record_data_sets

import rlrun

TESTS = Path(__file__).parent

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test module imports onnxruntime
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}  # No test may reach a host.
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under `nohup`, the runs that tests hang up on would ignore it.


def pytest_addoption(parser):
    parser.addoption("--share", metavar="K/N", help="run only the K-th of N even shares of the selected tests")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """A share goes by a test's name, so that it is the same under every Python, and has some of every file."""
    if share := config.getoption("--share"):
        number, count = map(int, share.split("/"))
        is_own = {item: zlib.crc32(item.nodeid.encode()) % count == number - 1 for item in items}
        config.hook.pytest_deselected(items=[item for item in items if not is_own[item]])
        items[:] = filter(is_own.get, items)


@pytest.fixture(scope="session", autouse=True)
def _shared_environment(tmp_path_factory):
    """Commands find the tiny envs, and keep their caches in the checkout instead of the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
        patch.setenv("RLRUN_CACHE", os.environ.get("RLRUN_CACHE", str(TESTS.parent / ".test_cache")))
        patch.setenv("RLRUN_CORES", "1")  # Tests run side by side, one to a core.
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("MINARI_DATASETS_PATH", str(tmp_path_factory.mktemp("minari")))
        record_data_sets()
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder in which commands are typed. Modules imported from it are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def train(project):
    """Trains in this process, from overrides separated by spaces, without MLflow and periodic evaluation."""
    numbers = itertools.count()

    def run(overrides):
        defaults = [f"run_dir=run{next(numbers)}", "tracking.uri=none", "eval.every=0", "eval.episodes=2"]
        return rlrun.train([*defaults, *overrides.split()], quiet=True)

    return run


@pytest.fixture
def pretend():
    """The state of a pretend GPU, for a test that counts what it does or breaks it."""
    import torch
    from pretend_cuda import pretend_cuda

    if torch.cuda.is_available():
        pytest.skip("a real GPU cannot be replaced by a pretend one")
    with pretend_cuda() as machine:
        yield machine


@pytest.fixture
def gpu(request):
    """This machine's GPU, or else a pretend one."""
    import torch

    if not torch.cuda.is_available():
        request.getfixturevalue("pretend")
    return torch.device("cuda")
