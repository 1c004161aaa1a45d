"""Finding a run's store, and a run's folder, after things have moved."""

import shutil

import pytest
from tracking.made_runs import (
    add_returns,
    artifacts_in_mlflow,
    client_of,
    make_run,
    start_python,
    steps_in_mlflow,
)

from rlrun.errors import Refusal
from rlrun.storage.folder import RunFolder
from rlrun.tracking import address_of_run, find_run, resolve_address, sync
from rlrun.tracking.record import claim
from rlrun.tracking.sender import Sender
from rlrun.tracking.store import Store


@pytest.fixture
def run_id(project, address):
    return sync(make_run(project / "runs" / "a", uri=address.public), address)


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_relocated_project_goes_on_in_its_own_store(relocate, project, run_id, tmp_path):
    moved = tmp_path / "größe? 50%20 #1"
    relocate(project, moved)
    folder = find_run(run_id, moved)
    assert folder.path == moved / "runs" / "a"

    address = address_of_run(folder, None, tmp_path)
    assert address.file == moved / "mlflow.db"
    claim(folder.path, address)
    add_returns(folder, [400])
    assert sync(folder, address) == run_id

    assert project.exists() == (relocate is shutil.copytree)
    shutil.rmtree(project, ignore_errors=True)
    assert steps_in_mlflow(address, run_id) == [100, 200, 300, 400]
    assert "checkpoints/best.safetensors" in artifacts_in_mlflow(address, run_id)


def test_a_run_moved_alone_keeps_its_store_while_that_is_in_reach(project, address, run_id, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    client_of(resolve_address(None, elsewhere))  # A stranger's store, just where the run's own would be.
    folder = RunFolder(shutil.move(project / "runs", elsewhere / "runs") / "a")
    assert address_of_run(folder, None, elsewhere) == address
    with pytest.raises(Refusal, match="no longer in"):
        find_run(run_id, project)

    shutil.rmtree(project)
    fallback = address_of_run(folder, None, tmp_path)
    assert fallback.file == tmp_path / "mlflow.db"
    assert steps_in_mlflow(fallback, sync(folder, fallback)) == [100, 200, 300]


def test_a_copy_that_trains_on_leaves_the_originals_curves_alone(project, address, run_id):
    copy = RunFolder(shutil.copytree(project / "runs" / "a", project / "runs" / "b"))
    claim(copy.path, address)
    assert sync(copy, address) != run_id


def test_a_run_that_reached_no_store_goes_by_its_config(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://ann:s3cret@localhost:1")
    remote, off = make_run(project / "a", uri="http://localhost:1"), make_run(project / "b", uri="none")
    assert address_of_run(remote, None, project).private == "http://ann:s3cret@localhost:1"
    assert address_of_run(off, None, project) is None
    assert address_of_run(remote, "x.db", project).file == project / "x.db"


@pytest.mark.parametrize(
    ("reference", "reason"),
    [("typo", "not a folder"), (".", "holds no run"), ("sweep", "a sweep"), ("0" * 32, "no rlrun run")],
)
def test_what_is_no_run_is_refused(reference, reason, project):
    (project / "sweep").mkdir()
    (project / "sweep" / "sweep.json").write_text("{}")
    with pytest.raises(Refusal, match=reason):
        find_run(reference, project)
    assert not (project / "mlflow.db").exists()


def test_finding_a_dead_run_corrects_its_status_without_importing_mlflow(project, address):
    folder = make_run(project / "run", "running", steps=())
    run_id = Sender(folder, Store(address)).send()
    with folder.locked():
        assert find_run("run", project).read_summary()["status"] == "running"

    code = """if True:
        import pathlib, sys
        from rlrun.tracking import find_run
        find_run("run", pathlib.Path.cwd())
        assert not {"mlflow", "torch", "matplotlib"} & sys.modules.keys()
    """
    assert start_python(code, cwd=project).wait() == 0
    assert folder.read_summary()["status"] == "interrupted"
    assert client_of(address).get_run(run_id).info.status == "KILLED"
