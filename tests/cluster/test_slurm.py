"""Sweeps on a real Slurm, logging to a real MLflow server on PostgreSQL. scripts/cluster_test.sh starts them."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

import pytest
from commands import command, metrics, start, summary, wait_for
from sweeps.props import SMALL, calling, started_seeds

from rlrun.tracking import Address
from rlrun.tracking.store import Store

SERVER = os.environ.get("RLRUN_TEST_SERVER")
ON_SLURM = f"-m {SMALL} {calling('Pause')} hydra/launcher=submitit_slurm hydra.launcher.timeout_min=10 run_dir=sweep"

pytestmark = [pytest.mark.cluster, pytest.mark.skipif(not SERVER, reason="run scripts/cluster_test.sh")]


def slurm(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def queue():
    """Each job's state by its id."""
    return dict(map(str.split, slurm("squeue", "--all", "--array", "--noheader", "--format=%i %T").splitlines()))


def slurm_id(cwd, job):
    return (cwd / "sweep/logs" / f"{job}.slurm").read_text()


def restart_once_requeued(*jobs):
    """Without the two minutes that Slurm would wait."""
    wait_for(lambda: all(queue()[job] == "PENDING" for job in jobs))
    # A node dates a revoked credential in whole seconds, and kills a job that it is sent again within that second.
    time.sleep(2)
    for job in jobs:
        slurm("scontrol", "update", f"JobId={job}", "StartTime=now")


def test_the_tests_run_as_an_ordinary_user_at_a_strict_site():
    assert os.geteuid() != 0 and "hidden" not in slurm("sinfo")
    assert {"JobRequeue=0", "MaxArraySize=2"} <= set(slurm("scontrol", "show", "config").replace(" ", "").split())


# case 63: this site requeues only the jobs that ask for it
def test_a_preempted_and_a_timed_out_job_are_requeued_and_resume_exactly(tmp_path):
    def runs_on_server():
        experiment = store.get_experiment_by_name("requeued")
        return store.search_runs([experiment.experiment_id]) if experiment else []

    store = Store(Address(SERVER)).client()
    sweep = start(f"{ON_SLURM} seed=1,2 tracking.uri={SERVER} tracking.experiment=requeued", tmp_path)
    wait_for(lambda: len(list(tmp_path.glob("paused-*"))) == 2 or sweep.poll() is not None)
    assert sweep.poll() is None, sweep.stdout.read()
    # While a job runs on Slurm, only the job itself sends it.
    wait_for(lambda: time.sleep(1) or [run.info.status for run in runs_on_server()] == ["RUNNING"] * 3)
    preempted, timed_out = slurm_id(tmp_path, "0_seed-1"), slurm_id(tmp_path, "1_seed-2")
    slurm("scontrol", "requeue", preempted)  # what Slurm does to a job that it pre-empts
    slurm("scancel", "--signal=USR2", timed_out)  # its warning that the time limit is near
    restart_once_requeued(preempted, timed_out)
    output = sweep.communicate(timeout=400)[0]
    assert sweep.returncode == 0, output
    assert sorted(started_seeds(tmp_path)) == [1, 1, 2, 2]

    command(f"-m {SMALL} seed=1,2 tracking.uri=none run_dir=unbroken", tmp_path)
    runs = runs_on_server()
    parent = next(run for run in runs if run.info.run_name == "sweep of seed")
    assert [run.info.status for run in runs] == ["FINISHED"] * 3
    assert "comparison.png" in [file.path for file in store.list_artifacts(parent.info.run_id)]
    for job in ("0_seed-1", "1_seed-2"):
        resumed, unbroken = tmp_path / "sweep" / job, tmp_path / "unbroken" / job
        assert [(resume["step"], resume["exact"]) for resume in summary(resumed)["resumes"]] == [(64, True)]
        assert summary(resumed)["weights_sha256"] == summary(unbroken)["weights_sha256"]
        assert metrics(resumed) == metrics(unbroken)
        run = store.get_run(summary(resumed)["mlflow_run_id"])
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        history = store.get_metric_history(run.info.run_id, "train/episodes")
        assert sorted(point.step for point in history) == list(range(16, 129, 16))
    assert not list(tmp_path.rglob("*.db"))

    in_postgres = f"tracking.uri={os.environ['RLRUN_TEST_DATABASE']}"
    assert json.loads(command(f"compare requeued {in_postgres} --json", tmp_path).stdout)["groups"][0]["runs"] == 2


def test_jobs_outlive_their_terminal_and_a_resume_watches_them_until_ctrl_c(tmp_path):  # case 62
    filters = os.environ | {"SQUEUE_PARTITION": "test", "SQUEUE_STATES": "PENDING", "SCANCEL_PARTITION": "test"}
    first = start(f"{ON_SLURM} seed=1 tracking.uri=none hydra.launcher.partition=hidden", tmp_path, env=filters)
    wait_for((tmp_path / "paused-1").exists)
    job = slurm_id(tmp_path, "0")
    assert slurm("squeue", "--me", "--noheader") == "" and first.poll() is None
    first.send_signal(signal.SIGHUP)
    first.communicate(timeout=300)
    assert first.returncode == 129

    second = start("resume sweep", tmp_path, env=filters)
    assert any("Watching 1 job" in line for line in second.stdout)
    assert queue() == {job: "RUNNING"}
    second.send_signal(signal.SIGINT)
    second.communicate(timeout=300)
    assert second.returncode == 130
    assert queue() == {}
    assert (summary(tmp_path / "sweep/0")["status"], summary(tmp_path / "sweep/0")["steps"]) == ("interrupted", 64)
    assert started_seeds(tmp_path) == [1]


def test_an_experiment_file_sends_more_jobs_than_an_array_holds(tmp_path):  # cases 59 and 63
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/wide.yaml").write_text(
        "# @package _global_\n"
        "defaults: [{override /hydra/launcher: submitit_slurm}]\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {seed: '1,2,3'}}, launcher: {partition: hidden}}\n"
    )
    command(f"-cd . experiment=wide {SMALL} tracking.uri=none run_dir=sweep", tmp_path)
    assert [summary(job)["status"] for job in tmp_path.glob("sweep/[0-9]*")] == ["finished"] * 3
    assert len(list(tmp_path.glob("sweep/.submitit/*/*_submission.sh"))) == 2


def test_text_reaches_slurm_as_it_was_typed_and_a_gpus_cores_reach_the_job(tmp_path):  # cases 57 and 63
    text, sweep = """it's "$(touch sprung)" #1; a\\b""", tmp_path / """it's "$(touch sprung)" #1 at 50%"""
    quoted = text.replace("'", "\\'"), sweep.name.replace("'", "\\'")
    overrides = [f"hydra.launcher.comment='{quoted[0]}'", f"run_dir='{quoted[1]}'", "tracking.uri=none"]
    overrides += ["hydra.launcher.gres=gpu:1", "hydra.launcher.cpus_per_gpu=3"]
    overrides += [f"callbacks=[{{_target_:sweeps.props.Meet,place:'{tmp_path}',count:2}}]"]
    started = start(f"{ON_SLURM} {shlex.join(overrides)}", tmp_path)
    wait_for(lambda: (tmp_path / "met-0").exists() or started.poll() is not None)
    assert started.poll() is None, started.stdout.read()
    assert slurm("squeue", "--noheader", "--format=%k") == text + "\n"
    (tmp_path / "met-test").touch()
    output = started.communicate(timeout=300)[0]
    assert started.returncode == 0, output
    assert (tmp_path / "met-0").read_text().split()[0] == "3"
    assert summary(sweep / "0")["status"] == "finished" and not list(tmp_path.rglob("sprung"))


def test_a_job_that_slurm_rejects_is_explained(tmp_path):
    done = command(f"{ON_SLURM} hydra.launcher.partition=nowhere tracking.uri=none", tmp_path, expect=1)
    assert "partition" in done.stderr and "Traceback" not in done.stderr


def test_torchrun_trains_one_run_on_two_tasks_as_a_job_with_two_processes_does(tmp_path):
    meeting = "--nnodes=2 --node-rank=$SLURM_PROCID --master-addr=127.0.0.1 --master-port=29500"
    overrides = f"{SMALL} env.num_envs=2 threads=1 tracking.uri=none"
    task = f"{sys.executable} -m torch.distributed.run {meeting} -m rlrun {overrides} run_dir=tasks"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(["srun", "--ntasks=2", "bash", "-fc", task], cwd=tmp_path, env=environment, check=True, timeout=400)
    command(f"-m {overrides} processes=2 hydra/launcher=submitit_slurm run_dir=sweep", tmp_path)
    (job,) = tmp_path.glob("sweep/*/checkpoints/rank-1")
    assert summary(job.parents[1])["weights_sha256"] == summary(tmp_path / "tasks")["weights_sha256"]
