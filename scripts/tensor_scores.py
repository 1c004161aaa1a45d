"""Trains ten seeds on each tensor env and ten on Gymnasium's, and prints the table of docs/tensor-envs.md.

Usage: python scripts/tensor_scores.py FOLDER [ROW ...]      the runs are kept in FOLDER, and a second call reuses them
"""

import json
import sys
from pathlib import Path

import numpy as np

import rlrun
from rlrun.reports.statistics import interquartile_mean, iqm_interval, p_value

ROWS = {
    "cartpole": "algo=ppo env=cartpole",
    "pendulum": "algo=ppo env=pendulum",
    "acrobot": "algo=ppo env=acrobot steps=100k",
    "mountain_car": "algo=ppo env=mountain_car steps=400k",
    "mountain_car_continuous": "algo=ddpg env=MountainCarContinuous-v0 steps=20k model.hidden=[64,64] "
    "algo.batch_size=64 algo.noise=ornstein_uhlenbeck algo.noise_std=0.5 env.normalize_obs=true env.num_envs=8 "
    "algo.train_every=16 algo.gradient_steps=2",
}
# Other seeds on each side, so that the two samples are independent.
SEEDS = {"gymnasium": range(1, 11), "tensor": range(11, 21)}


def scores(folder: Path, overrides: str, backend: str, seed: int) -> tuple[float, float]:
    """The last policy's return on Gymnasium's env, and the mean of the training curve, which shows how soon it rose."""
    own = f"env.backend={backend} seed={seed} eval.every=0 eval.episodes=30 tracking.uri=none resume=auto"
    run = rlrun.train([*overrides.split(), *own.split(), f"run_dir={folder / backend / str(seed)}"], quiet=True)
    rows = map(json.loads, (run.run_dir / "metrics.jsonl").read_text().splitlines())
    return run.summary["eval_return"], float(np.mean([row["train/return"] for row in rows if "train/return" in row]))


def described(sample: np.ndarray) -> str:
    low, high = iqm_interval([sample])
    return f"{interquartile_mean(sample):.0f} ({low:.0f} to {high:.0f})"


def main(folder: str, *names: str) -> None:
    print("| run | return | Gymnasium | tensor | p |\n|---|---|---|---|---|")
    for name in names or ROWS:
        sides = [np.array([scores(Path(folder, name), ROWS[name], side, s) for s in SEEDS[side]]).T for side in SEEDS]
        for label, kind, theirs, ours in zip((name, ""), ("final", "over training"), *sides, strict=True):
            cells = [label, kind, described(theirs), described(ours), f"{p_value([theirs], [ours]):.2f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
