"""Run folders made by hand, and ways to see what MLflow has of them."""

import json
import subprocess
import sys
import time
from pathlib import Path

from rlrun.storage.folder import RunFolder
from rlrun.tracking.store import Store

TINY = (
    "env=gym env.id=tiny_envs:Constant-v0 steps=128 algo.rollout_steps=16 algo.batch_size=16 algo.epochs=1 "
    "env.num_envs=1 model.hidden=[8] eval.every=0 eval.episodes=1 fast=false"
)


def make_run(path, status="finished", steps=(100, 200, 300), **tracking):
    folder = RunFolder(path)
    folder.checkpoints.mkdir(parents=True)
    folder.write_config(
        {
            "seed": 7,
            "steps": 1000,
            "algo": {"name": "ppo", "gamma": 0.99},
            "env": {"name": "cartpole", "id": "CartPole-v1"},
            "model": {"hidden": [64, 64]},
            "tracking": {"uri": None, "experiment": "tests", "run_name": None, "tags": {}} | tracking,
        }
    )
    set_status(folder, status)
    add_returns(folder, steps)
    folder.log_file.write_text("started\n")
    for name in ("last.safetensors", "best.safetensors", "replay-0.safetensors"):
        (folder.checkpoints / name).write_text(name)
    return folder


def set_status(folder, status, **more):
    folder.write_summary({"status": status, "mlflow_run_id": None} | more)


def add_row(folder, step, values):
    with folder.metrics_file.open("a") as file:
        file.write(json.dumps({"step": step, "time": time.time()} | values) + "\n")


def add_returns(folder, steps):
    for step in steps:
        add_row(folder, step, {"train/return": step / 10})


def client_of(address):
    return Store(address).client()


def all_runs(address, experiment="tests"):
    client = client_of(address)
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def steps_in_mlflow(address, run_id, key="train/return"):
    return sorted(point.step for point in client_of(address).get_metric_history(run_id, key))


def artifacts_in_mlflow(address, run_id, path=None):
    names = set()
    for entry in client_of(address).list_artifacts(run_id, path):
        names |= artifacts_in_mlflow(address, run_id, entry.path) if entry.is_dir else {entry.path}
    return names


def start_python(code, *args: str | Path, **options):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, args)], text=True, **options)


def wait_until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result
