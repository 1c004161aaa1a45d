"""The mirror process, against real stores and a real server."""

import json
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from browser import free_port
from tracking.made_runs import (
    add_returns,
    all_runs,
    artifacts_in_mlflow,
    client_of,
    make_run,
    set_status,
    start_python,
    steps_in_mlflow,
    wait_until,
)
from tracking.servers import Server

from rlrun.tracking import Tracker, find_run, open_instructions, resolve_address, sync


@pytest.fixture
def start_tracker():
    trackers = []

    def start(folder, address):
        trackers.append(Tracker(folder, address))
        trackers[-1].start()
        return trackers[-1]

    yield start
    for tracker in trackers:
        tracker.abandon()


def mirrors_of(pid=None):
    children = [child for child in psutil.Process(pid).children() if not has_ended(child)]
    return [child for child in children if "rlrun.tracking.mirror" in child.cmdline()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_run_shows_while_it_lasts_and_outlives_signals(project, address, start_tracker, monkeypatch):
    (project / "mlflow.py").write_text("raise SystemExit('a module of the user')")
    client_of(address)
    monkeypatch.chdir(project)
    folder = make_run(project / "run", "running")
    tracker = start_tracker(folder, address)
    run_id = wait_until(lambda: tracker.run_id)
    (mirror,) = mirrors_of()
    mirror.send_signal(signal.SIGINT)
    mirror.send_signal(signal.SIGTERM)

    add_returns(folder, [400])
    wait_until(lambda: 400 in steps_in_mlflow(address, run_id))
    assert client_of(address).get_run(run_id).info.status == "RUNNING"

    add_returns(folder, [500])
    set_status(folder, "interrupted")
    assert tracker.finish() is None
    assert has_ended(mirror)
    assert client_of(address).get_run(run_id).info.status == "KILLED"
    assert steps_in_mlflow(address, run_id) == [100, 200, 300, 400, 500]
    assert "learning_curve.png" in artifacts_in_mlflow(address, run_id)
    assert run_id in open_instructions(folder, address)[-1]
    assert folder.log_file.read_text() == "started\n"


def test_a_mirror_that_gets_ready_touches_nothing_and_is_the_one_that_starts(project, address):
    with Tracker(make_run(project / "refused"), address).getting_ready():
        assert len(mirrors_of()) == 1
    assert not mirrors_of() and not address.file.exists() and not (project / "refused/tracking.json").exists()

    folder = make_run(project / "run", "running")
    with Tracker(folder, address).getting_ready() as tracker:
        ready = mirrors_of()
        tracker.start()
        tracker.send_now()
        wait_until(lambda: tracker.run_id)
        assert mirrors_of() == ready  # "send" was not taken for "finish".
        set_status(folder, "finished")
        assert tracker.finish() is None
    assert [run.info.status for run in all_runs(address)] == ["FINISHED"]


def test_with_tracking_off_nothing_happens(project, start_tracker):
    folder = make_run(project / "run")
    tracker = start_tracker(folder, None)
    assert (tracker.finish(), tracker.run_id) == (None, None)
    assert open_instructions(folder, None) == []
    assert not (folder.path / "tracking.json").exists()


def test_a_mirror_can_be_abandoned_and_one_that_died_is_reported(project, address, start_tracker):
    folder = make_run(project / "run")
    tracker = start_tracker(folder, address)
    (mirror,) = wait_until(mirrors_of)
    tracker.abandon()
    assert has_ended(mirror)

    tracker = start_tracker(folder, address)
    wait_until(mirrors_of)[0].kill()
    assert f"rlrun sync {folder.path}" in tracker.finish()


@pytest.mark.slow
def test_the_mirror_of_a_killed_trainer_corrects_the_status_and_leaves(project, address):
    folder = make_run(project / "run", "running")
    trainer = start_python(
        """if True:
        import pathlib, sys
        from rlrun.storage.folder import RunFolder
        from rlrun.tracking import Tracker, resolve_address
        folder = RunFolder(pathlib.Path("run"))
        with folder.locked():
            tracker = Tracker(folder, resolve_address(None, pathlib.Path.cwd()))
            tracker.start()
            print(flush=True)
            sys.stdin.read()
        """,
        cwd=project,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    with trainer:
        trainer.stdout.readline()
        (mirror,) = mirrors_of(trainer.pid)
        trainer.kill()
    wait_until(lambda: has_ended(mirror))
    assert folder.read_summary()["status"] == "interrupted"
    assert [run.info.status for run in all_runs(address)] == ["KILLED"]


@pytest.mark.slow
def test_eight_jobs_share_a_store_that_does_not_exist_yet(project, address, start_tracker, monkeypatch):
    monkeypatch.setenv("RLRUN_CACHE", str(project / "empty cache"))
    folders = [make_run(project / "sweep" / str(job)) for job in range(8)]
    (project / "sweep" / "sweep.json").write_text(json.dumps({"name": "eight"}))
    trackers = [start_tracker(folder, address) for folder in folders]

    assert [tracker.finish() for tracker in trackers] == [None] * 8

    runs = {run.info.run_id: run for run in all_runs(address)}
    children = [runs.pop(tracker.run_id) for tracker in trackers]
    (parent_id,) = runs
    assert {(run.info.status, run.data.tags["mlflow.parentRunId"]) for run in children} == {("FINISHED", parent_id)}
    assert [folder.log_file.read_text() for folder in folders] == ["started\n"] * 8


@pytest.mark.slow
def test_a_kill_while_the_store_is_created_leaves_no_broken_store(project, address, start_tracker, monkeypatch):
    (project / "file").touch()
    monkeypatch.setenv("RLRUN_CACHE", str(project / "file" / "cannot be made"))
    folder = make_run(project / "run")
    tracker = start_tracker(folder, address)
    partial = project / ".mlflow.db.partial"
    wait_until(lambda: partial.exists() and partial.stat().st_size > 100_000, pause=0.005)
    tracker.abandon()

    assert not address.file.exists()
    assert steps_in_mlflow(address, sync(folder, address)) == [100, 200, 300]


@pytest.mark.slow
def test_a_server_that_is_down_then_frozen_ends_with_every_point_once(project, tmp_path, start_tracker):
    with closing(Server(tmp_path)) as server:
        address = resolve_address(f"http://ann:s3cret@127.0.0.1:{server.port}", project)
        folder = make_run(project / "run", "running", uri=address.public)
        tracker = start_tracker(folder, address)
        wait_until(lambda: "Connection refused" in folder.log_file.read_text())
        assert "s3cret" not in " ".join(mirrors_of()[0].cmdline())

        server.start()
        run_id = wait_until(lambda: tracker.run_id)
        wait_until(lambda: steps_in_mlflow(address, run_id) == [100, 200, 300])

        server.signal(signal.SIGSTOP)
        add_returns(folder, [400, 500])
        set_status(folder, "finished")
        warning = tracker.finish()
        assert "does not answer" in warning
        assert "rlrun sync" in warning

        server.signal(signal.SIGCONT)
        command = [sys.executable, "-m", "rlrun", "sync", "run"]
        output = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)

        (run,) = all_runs(address)
        assert (run.info.status, folder.read_summary()["mlflow_run_id"]) == ("FINISHED", run_id)
        assert steps_in_mlflow(address, run_id) == [100, 200, 300, 400, 500]
        assert "checkpoints/last.safetensors" in artifacts_in_mlflow(address, run_id)
        assert find_run(run_id, tmp_path, address.public) == folder
        assert f"Open: {address.public}/#/experiments/" in output.stdout

    assert folder.log_file.read_text().count("Connection refused") == 1
    assert "s3cret" not in warning + output.stdout + output.stderr
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_a_store_that_never_answers_ends_in_a_warning(scheme, project, start_tracker):
    folder = make_run(project / "run")
    tracker = start_tracker(folder, resolve_address(f"{scheme}://ann:s3cret@127.0.0.1:{free_port()}", project))
    warning = tracker.finish()
    assert f"MLflow at {scheme}://127.0.0.1" in warning
    assert "rlrun sync" in warning
    assert "s3cret" not in warning + folder.log_file.read_text()
    assert tracker.run_id is None
