"""Signals, crashes and broken envs, against the real command."""

import json
import os
import signal
import socket
import subprocess
import sys
from urllib.request import urlopen

import psutil
import pytest
from commands import PATIENCE, command, series, start, summary, wait_for
from every_algorithm import CASES
from tracking.made_runs import all_runs, artifacts_in_mlflow, client_of, steps_in_mlflow

import rlrun
from rlrun.tracking import resolve_address

pytestmark = pytest.mark.slow

QUICK = f"{CASES['ppo-discrete']} run_dir=run eval.every=0 eval.episodes=1"
LONG = f"{QUICK} steps=1G checkpoint.every=2000 log.every=500"


def training(arguments, steps=1):
    process = start(arguments)
    wait_for(lambda: process.poll() is not None or summary("run").get("steps", 0) >= steps)
    assert process.poll() is None, process.communicate()[0]
    return process


def none_is_left(processes):
    return not psutil.wait_procs(processes, timeout=30)[1] or all(
        p.status() == "zombie" for p in processes if p.is_running()
    )


def mlflow_run(address):
    (run,) = all_runs(address, "rlrun")
    assert run.info.run_id == summary("run")["mlflow_run_id"]
    return run.info


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_same_mlflow_run_goes_on_for_longer(project, number):
    process, address = training(f"{LONG} env.workers=2"), resolve_address(None, project)
    family = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, number)
    printed = process.communicate()[0]
    assert process.returncode == 128 + number and "Traceback" not in printed
    assert f"rlrun resume {project / 'run'}" in printed
    assert len(family) >= 3 and none_is_left(family)
    steps, first = summary("run")["steps"], mlflow_run(address)
    assert (summary("run")["status"], first.status) == ("interrupted", "KILLED")
    assert (project / f"run/checkpoints/step-{steps:012d}.safetensors").exists()

    command(f"resume {first.run_id} steps=2G stop.steps={steps + 2000}")
    assert (mlflow_run(address).run_id, mlflow_run(address).status) == (first.run_id, "FINISHED")
    assert steps_in_mlflow(address, first.run_id) == list(series("run", "train/return"))
    assert summary("run")["resumes"][0]["step"] == steps


def test_a_second_ctrl_c_leaves_at_once(project):
    process = start(f"{QUICK} env=tiny_envs:Faulty-v0 env.kwargs.fault=hang env.kwargs.at=1 env.workers=1")
    wait_for((project / "run/checkpoints/best.safetensors").exists)
    family = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=PATIENCE)
    assert process.returncode == 130 and none_is_left(family)


def test_after_kill_9_the_next_command_corrects_the_status_and_the_run_ends_as_if_unbroken(project, train):
    process, address = training(f"{LONG} checkpoint.every=32"), resolve_address(None, project)
    assert "in use by another process" in command("resume run", expect=2).stderr
    wait_for(lambda: summary("run")["mlflow_run_id"])
    everyone = [*psutil.Process(process.pid).children(recursive=True), psutil.Process(process.pid)]
    for each in everyone:
        each.kill()
    process.communicate()
    assert (summary("run")["status"], mlflow_run(address).status) == ("running", "RUNNING")

    step = json.loads(command("eval run --json").stdout)["step"]
    assert (summary("run")["status"], mlflow_run(address).status) == ("interrupted", "KILLED")
    command(f"resume run stop.steps={step + 640} checkpoint.every=0")
    unbroken = train(f"{LONG} run_dir=unbroken stop.steps={step + 640}")
    assert summary("run")["weights_sha256"] == unbroken.summary["weights_sha256"]
    assert steps_in_mlflow(address, mlflow_run(address).run_id) == list(series("unbroken", "train/return"))


@pytest.mark.parametrize(
    ("fault", "workers", "said"),
    [
        ("raise", 0, 'raise RuntimeError("the gearbox fell out")'),
        ("raise", 2, 'raise RuntimeError("the gearbox fell out")'),
        ("exit", 2, "worker"),
        ("hang", 2, "env.worker_timeout"),
        ("nan_reward", 0, "env 0 returned nan in its reward at its step 50 (step 100 of the run)"),
    ],
)
def test_a_broken_env_fails_the_run_with_its_cause_and_keeps_the_last_checkpoint(project, fault, workers, said):
    tracked = fault == "nan_reward"
    options = (
        f"env.kwargs.fault={fault} env.workers={workers} checkpoint.every=32 {'' if tracked else 'tracking.uri=none'}"
    )
    timeout = "env.worker_timeout=8" if fault == "hang" else ""
    assert said in command(f"{QUICK} env=tiny_envs:Faulty-v0 {options} {timeout}", expect=1).stderr
    assert (summary("run")["status"], summary("run")["steps"]) == ("failed", 96) and said in summary("run")["error"]
    assert rlrun.load("run").step == 96
    assert not tracked or mlflow_run(resolve_address(None, project)).status == "FAILED"


def test_a_full_disk_fails_clearly_and_leaves_earlier_checkpoints_whole(project):
    process = training(f"{LONG} tracking.uri=none")
    # From here on no file can grow to a checkpoint's size.
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (8000, 8000))
    printed = process.communicate()[0]
    assert process.returncode == 1 and "cannot be written" in printed and "Traceback" not in printed
    assert summary("run")["status"] == "failed" and not list(project.rglob("*.partial"))
    saved = summary("run")["steps"]
    done = command(f"resume run stop.steps={saved + 64}")
    assert summary("run")["resumes"][0]["step"] == saved and "damaged" not in done.stderr


def test_training_outlives_a_frozen_server_and_sync_sends_it_all_once_without_the_password(project):
    with socket.create_server(("127.0.0.1", 0)) as frozen:  # It accepts connections and never answers.
        port = frozen.getsockname()[1]
        done = command(f"{QUICK} tracking.uri=http://me:hunter2@127.0.0.1:{port}")
    assert summary("run")["status"] == "finished" and "rlrun sync" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr
    assert not [path for path in project.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]

    arguments = f"-m mlflow server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///server.db"
    quiet = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    with subprocess.Popen(
        [sys.executable, *arguments.split()], env=os.environ | quiet, start_new_session=True
    ) as server:
        try:
            wait_for(lambda: answers(port))
            command("sync run")
            command("sync run")
            address = resolve_address(f"http://127.0.0.1:{port}", project)
            run_id = mlflow_run(address).run_id
            assert steps_in_mlflow(address, run_id) == list(series("run", "train/return"))
            assert "hunter2" not in str(client_of(address).get_run(run_id).data)
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def answers(port):
    try:
        with urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
            return True
    except OSError:
        return False


def test_a_moved_project_still_resumes_and_evaluates_with_its_artifacts(project, monkeypatch):
    (project / "before").mkdir()
    command(f"{CASES['dqn-discrete']} run_dir=run eval.episodes=1 stop.steps=100", project / "before")
    monkeypatch.chdir((project / "before").rename(project / "after"))
    run_id = summary("run")["mlflow_run_id"]
    command(f"resume {run_id}")
    assert json.loads(command(f"eval {run_id} --json").stdout)["step"] == 320
    address = resolve_address(None, project / "after")
    assert mlflow_run(address).run_id == run_id and not (project / "before").exists()
    stored = [path for path in artifacts_in_mlflow(address, run_id) if "checkpoints" in path]
    assert sorted(stored) == ["checkpoints/best.safetensors", "checkpoints/last.safetensors"]


def test_a_run_killed_between_its_end_and_mlflows_is_sent_by_the_next_resume(project):
    process, address = start(f"{QUICK} resume=auto"), resolve_address(None, project)
    wait_for(lambda: summary("run").get("status") == "finished")
    for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
        each.kill()
    process.communicate()
    command(f"{QUICK} resume=auto")
    assert steps_in_mlflow(address, mlflow_run(address).run_id) == list(series("run", "train/return")) != []
