"""Runs on several real processes, joined by gloo."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pretend_cuda
import psutil
import pytest
from commands import PATIENCE, command, metrics, start, summary, wait_for
from every_algorithm import CASES

import rlrun

pytestmark = pytest.mark.slow

QUIET = "tracking.uri=none eval.every=0 eval.episodes=1"
PPO = f"{CASES['ppo-discrete']} env.normalize_obs=true env.normalize_reward=true"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]

EVERY_ALGORITHM = """
import sys

import rlrun
from every_algorithm import CASES, OPTION_CASES
from rlrun.config.registry import ALGORITHMS

for case, overrides in (CASES | OPTION_CASES).items():
    if ALGORITHMS[case.partition("-")[0]].settings.is_data_parallel:
        settings = [*overrides.split(), "steps=96", "env.normalize_obs=true", "fast=false", *sys.argv[1:]]
        unbroken = rlrun.train([*settings, f"run_dir={case}"], quiet=True)
        stopped = rlrun.train([*settings, f"run_dir={case}-resumed", "stop.steps=50"], quiet=True)
        resumed = rlrun.resume(stopped, quiet=True)
        assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"], case
assert rlrun.resume(resumed, quiet=True).summary["status"] == "finished"  # Nothing is left, and none waits.
"""


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def torchrun_here(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    subprocess.run([*TORCHRUN, "--nproc-per-node=2", *address, *arguments], check=True, timeout=600)


def pid_of(rank):
    wait_for(Path(f"rank{rank}").exists)
    return int(Path(f"rank{rank}").read_text().split()[0])


def has_ended(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_two_processes_learn_cartpole_as_one_run(project):
    from mlflow import MlflowClient

    command("algo=ppo env=cartpole processes=2 steps=40k eval.every=0 run_dir=run callbacks=[own.Noting]")
    assert summary("run")["eval_return"] >= 475
    assert "PPO's update" in summary("run")["compiled"]
    first_observations = {Path(f"rank{rank}").read_text().partition(" ")[2] for rank in (0, 1)}
    assert len(first_observations) == 2
    client = MlflowClient(f"sqlite:///{project}/mlflow.db")
    (tracked,) = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert tracked.data.params["processes"] == "2"
    assert rlrun.load("run").evaluate(10).score == summary("run")["eval_return"]


def test_every_algorithm_that_can_counts_as_one_process_does_and_resumes_exactly(project, train):
    Path("script.py").write_text(EVERY_ALGORITHM)
    torchrun_here("script.py", *QUIET.split())
    assert len(list(project.glob("*-resumed"))) >= 20
    for case in ("ppo-discrete", "dqn-discrete", "td3-continuous"):
        alone = train(f"{CASES[case]} steps=96 fast=false")
        assert [summary(case)[key] for key in ("steps", "updates")] == [
            alone.summary[key] for key in ("steps", "updates")
        ]
        for name in ("count/target_updates", "count/replay_size"):
            assert metrics(case)[-2].get(name) == metrics(alone.run_dir)[-2].get(name)


def test_a_signal_or_a_death_ends_all_and_the_resume_is_exact(project):
    overrides = f"{PPO} {QUIET} processes=2 steps=12k checkpoint.every=640 callbacks=[own.Noting]"
    command(f"{overrides} run_dir=unbroken")
    endings = [(1, signal.SIGTERM, 130, "Interrupted"), (1, signal.SIGKILL, 1, "Process 1 of the run was killed")]
    for rank, number, status, words in [*endings, (0, signal.SIGKILL, -9, "")]:
        for file in project.glob("rank?"):
            file.unlink()
        before = summary("run").get("steps", 0)
        process = start(f"{overrides} run_dir=run resume=auto")
        pids = [pid_of(0), pid_of(1)]
        wait_for(lambda before=before: summary("run")["steps"] > before)
        os.kill(pids[rank], number)
        assert words in process.communicate(timeout=PATIENCE)[0] and process.returncode == status
        wait_for(lambda pids=pids: all(map(has_ended, pids)))
    newest = max(project.glob("run/checkpoints/rank-1/step-*"), key=lambda file: file.name)
    newest.write_bytes(newest.read_bytes()[:-9])  # Both must then go back to an earlier step.
    command("resume run")
    assert summary("run")["weights_sha256"] == summary("unbroken")["weights_sha256"]
    assert metrics("run") == metrics("unbroken")


def test_ctrl_c_ends_an_evaluation_for_all(project):
    env = "env=gym env._target_=own.EndlessEvaluation env.copies=independent eval.max_steps=1M"
    process = start(f"{env} processes=2 steps=1 algo.rollout_steps=2 tracking.uri=none run_dir=run")
    wait_for(lambda: summary("run").get("steps"))
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=PATIENCE)
    assert (process.returncode, summary("run")["status"]) == (130, "interrupted")


@pytest.mark.parametrize(
    ("overrides", "status", "words"),
    [
        ("callbacks=[own.OneStops]", 0, "Stopped at step 64"),
        ("steps=100M stop.minutes=0.01 checkpoint.minutes=0.001", 0, "Stopped at step"),
        ("callbacks=[own.OneFails]", 1, "Process 1 of the run failed. KeyError: 'a fault of rank 1'"),
        ("+env.kwargs.nonsense=1", 2, "takes no such argument"),
        ("algo._target_=own.OwnOptimizer", 1, "different values in self.predictor"),
    ],
)
def test_what_happens_in_one_process_reaches_the_user(project, overrides, status, words):
    done = command(f"{PPO} {QUIET} processes=2 fast=false {overrides}", expect=status)
    assert words in done.stdout + done.stderr
    assert status or not done.stderr


def test_ranks_on_gpus_exchange_gradients_between_two_graphs(project):
    arguments = f"{PPO} {QUIET} steps=96 env.normalize_obs=true".split()
    torchrun_here(pretend_cuda.__file__, "2", *arguments, "device=cuda", "run_dir=gpus")
    torchrun_here("-m", "rlrun", *arguments, "fast=false", "run_dir=cpus")
    assert "PPO's update" in summary("gpus")["compiled"] and not summary("gpus")["not_compiled"]
    losses = [[row["loss/value"] for row in metrics(run) if "loss/value" in row] for run in ("gpus", "cpus")]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


@pytest.fixture
def two_hosts():
    """The prefix of a command for each of two network namespaces, which one cable joins and nothing else."""
    names = [f"rlrun-{os.getpid()}-{host}" for host in (0, 1)]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]], check=False).returncode:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    try:
        lines = [f"netns add {names[1]}", f"link add cable netns {names[0]} type veth peer name cable netns {names[1]}"]
        for host, name in enumerate(names):
            lines += [f"-n {name} address add 10.77.0.{host + 1}/24 dev cable"]
            lines += [f"-n {name} link set {link} up" for link in ("lo", "cable")]
        for line in lines:
            subprocess.run(["ip", *line.split()], check=True)
        yield [["ip", "netns", "exec", name, "env", "GLOO_SOCKET_IFNAME=cable"] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_two_hosts_train_as_two_processes_on_one_do(project, two_hosts):
    overrides = f"{CASES['sac-continuous']} {QUIET} threads=1"
    meeting = ["--nnodes=2", "--nproc-per-node=1", "--master-addr=10.77.0.1", "--master-port=29500"]
    program = ["-m", "rlrun", *overrides.split(), "run_dir=hosts"]
    hosts = [
        subprocess.Popen([*inside, *TORCHRUN, *meeting, f"--node-rank={host}", *program])
        for host, inside in enumerate(two_hosts)
    ]
    try:
        assert [host.wait(PATIENCE) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.terminate()
    command(f"{overrides} processes=2 run_dir=here")
    assert summary("hosts")["weights_sha256"] == summary("here")["weights_sha256"]
