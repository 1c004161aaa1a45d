"""Times a sweep with jobs=auto against jobs=1, and `rlrun compare` on 500 runs. Run it on a quiet machine.

Usage: python scripts/bench_sweep.py [key=value ...]      the overrides go to the sweeps, such as tracking.uri=none
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from rlrun.config.trees import merge
from rlrun.storage.folder import RunFolder
from rlrun.system.cores import available_cores

SWEEP = ["-m", "algo=ppo", "env=cartpole", "seed=1,2,3,4,5,6,7,8", *sys.argv[1:]]
ENVS, GROUPS, SEEDS = 5, 10, 10


def seconds_of(arguments: list[str], cwd: Path) -> float:
    """Of the whole command, as a user waits for it."""
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    command = [sys.executable, "-m", "rlrun", *arguments]
    started = time.perf_counter()
    subprocess.run(command, cwd=cwd, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def copy_run(original: RunFolder, into: Path) -> None:
    """Copies with a real run's config and metrics, under other settings and with made-up scores."""
    config, summary, metrics = original.read_config(), original.read_summary(), original.metrics_file.read_bytes()
    rng = np.random.default_rng(0)
    for env, group, seed in np.ndindex(ENVS, GROUPS, SEEDS):
        copy = RunFolder(into / f"{env}-{group}-{seed}")
        copy.path.mkdir(parents=True)
        changes = {"seed": seed, "env": {"id": f"Env{env}-v0"}, "algo": {"epochs": group + 1}}
        copy.write_config(merge(config, changes))
        copy.summary_file.write_text(json.dumps(summary | {"eval_return": rng.normal(group, 3)}))
        copy.metrics_file.write_bytes(metrics)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cwd = Path(scratch)
        seconds_of([*SWEEP, "seed=0", "run_dir=warm"], cwd)  # fills the caches of compiled steps and of the store
        serial = seconds_of([*SWEEP, "jobs=1", "run_dir=serial"], cwd)
        parallel = seconds_of([*SWEEP, "jobs=auto", "run_dir=parallel"], cwd)
        print(f"8 CartPole seeds on {available_cores()} cores: jobs=1 {serial:.1f} s, jobs=auto {parallel:.1f} s")
        print(f"  {serial / parallel:.2f}x as fast")

        copy_run(RunFolder(cwd / "warm/0"), cwd / "many")
        table, figure = (seconds_of(["compare", "many", *more], cwd) for more in ([], ["plot=many.png"]))
        print(f"{ENVS * GROUPS * SEEDS} runs compared in {table:.1f} s, or {figure:.1f} s with the figure")


if __name__ == "__main__":
    main()
