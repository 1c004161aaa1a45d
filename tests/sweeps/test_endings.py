"""A sweep that is told to end does so, whatever its jobs are doing."""

import os
import signal
import threading

import psutil
import pytest
from commands import start, summary, wait_for
from sweeps.props import SMALL, calling, started_seeds

from rlrun.sweeps import runner

pytestmark = pytest.mark.slow


def alive(processes):
    return [process for process in processes if process.is_running() and process.status() != "zombie"]


@pytest.mark.parametrize(("ending", "launcher"), [("SIGTERM", "basic"), ("SIGHUP", "submitit_local")])
def test_a_hung_job_is_killed_with_all_that_it_started(ending, launcher, multirun, project, monkeypatch):  # case 49
    monkeypatch.setattr(runner, "SECONDS_TO_STOP", 1)
    others, processes = set(psutil.Process().children(recursive=True)), []

    def end_once_hung():
        wait_for((project / "hung-1").exists)
        processes.extend(set(psutil.Process().children(recursive=True)) - others)
        for process in processes:  # Not even the run's own watchdog can help now.
            process.suspend()
        os.kill(os.getpid(), signal.Signals[ending])

    threading.Thread(target=end_once_hung, daemon=True).start()
    multirun(f"seed=1,2 {calling('Hang')} hydra/launcher={launcher}", expect=128 + signal.Signals[ending])
    assert len(processes) >= 2 and not alive(processes)
    assert summary(project / "sweep/0_seed-1")["status"] == summary(project / "sweep")["status"] == "interrupted"


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGHUP"])
def test_an_env_that_hangs_while_the_jobs_are_checked_does_not_hold_the_sweep(ending, project):  # case 49
    sweep = start(f"-m {SMALL} env.id=sweeps.props:NeverReady-v0 tracking.uri=none", project)
    wait_for((project / "hung-1").exists)
    processes = psutil.Process(sweep.pid).children(recursive=True)
    sweep.send_signal(signal.Signals[ending])
    sweep.communicate(timeout=120)
    assert sweep.returncode == 128 + signal.Signals[ending] and processes and not alive(processes)


def test_ctrl_c_lets_a_job_of_submitit_local_write_its_checkpoint(project):
    sweep = start(f"-m {SMALL} {calling('Pause')} hydra/launcher=submitit_local tracking.uri=none run_dir=sweep")
    wait_for((project / "paused-0").exists)
    os.killpg(sweep.pid, signal.SIGINT)
    assert "Traceback" not in sweep.communicate(timeout=300)[0] and sweep.returncode == 130
    assert summary(project / "sweep/0")["steps"] == 64


def test_a_job_of_submitit_local_goes_on_past_any_number_of_time_limits(multirun, project):  # case 63
    multirun(f"steps=80 {calling('TimeLimit')} hydra/launcher=submitit_local hydra.launcher.timeout_min=5")
    assert summary(project / "sweep/0")["status"] == "finished" and len(started_seeds(project)) == 5
