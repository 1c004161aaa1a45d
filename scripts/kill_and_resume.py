"""Kills one run with SIGKILL at 30 random moments, and checks that it ends exactly as an unbroken run does.

The run is prioritized DQN, saving so often that many kills land inside a checkpoint. MLflow is on, and its mirror
is killed too. Overrides on the command line are added to the run's.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

KILLS = 30
JOB = (
    "algo=dqn replay=prioritized env=cartpole steps=60k replay.capacity=5k algo.gradient_steps=4 "
    "checkpoint.every=128 eval.every=5k eval.episodes=2 threads=1 resume=auto"
)
RLRUN = str(Path(sys.executable).with_name("rlrun"))


def read(run: Path) -> tuple[dict, list[dict]]:
    """The summary, and the metrics without their timings."""
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    rows = [{name: value for name, value in row.items() if not name.startswith(("time", "perf/"))} for row in rows]
    return json.loads((run / "summary.json").read_text()), rows


def run_and_kill(command: list[str], folder: Path, rng: random.Random) -> None:
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    # Its first line comes just before it touches the folder. Until then it only imports, and a kill proves little.
    process.stdout.readline()
    deadline = process.cpu_times().user + rng.uniform(0, 0.9)  # in its own time, so that a busy machine changes little
    while process.poll() is None and process.cpu_times().user < deadline:
        time.sleep(0.005)
    if process.poll() is not None:
        sys.exit(f"The run ended, with status {process.returncode}, before its kills were done.")
    for each in [*process.children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.communicate()


def curve_in_mlflow(folder: Path, run_id: str) -> list[tuple[int, float]]:
    from rlrun.run.tracking import resolve_address
    from rlrun.run.tracking.store import Store

    history = Store(resolve_address("mlflow.db", folder)).client().get_metric_history(run_id, "train/return")
    return sorted((point.step, point.value) for point in history)


def main() -> int:
    seed = random.randrange(10**6)
    rng, command = random.Random(seed), [RLRUN, *JOB.split(), *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as name:
        folder, mid_save = Path(name), 0
        for kill in range(1, KILLS + 1):
            run_and_kill([*command, "run_dir=killed"], folder, rng)
            saved = sorted(folder.glob("killed/checkpoints/step-*"))
            mid_save += any(folder.glob("killed/**/.*.partial"))
            print(f"kill {kill}: newest checkpoint {saved[-1].stem if saved else 'none'}", flush=True)
        for overrides in (["run_dir=killed"], ["run_dir=unbroken", "checkpoint.every=0", "tracking.uri=none"]):
            subprocess.run([*command, *overrides], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        (killed, our_rows), (unbroken, their_rows) = read(folder / "killed"), read(folder / "unbroken")
        curve = [(row["step"], row["train/return"]) for row in their_rows if "train/return" in row]
        checks = {
            "weights": killed["weights_sha256"] == unbroken["weights_sha256"],
            "metrics": our_rows == their_rows,
            "MLflow's curve": curve_in_mlflow(folder, killed["mlflow_run_id"]) == curve,
        }
    print(f"{KILLS} kills from seed {seed}; {mid_save} left a half-written file.")
    for what, same in checks.items():
        print(f"{what}: {'the same as unbroken' if same else 'DIFFERENT'}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
