"""Measures the replay: what a sample costs at two sizes, and the memory and checkpoints of DQN on Breakout."""

import argparse
import json
import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch
from bench_timing import RLRUN, watch
from gymnasium.spaces import Box, Discrete

from rlrun.config import registry
from rlrun.config.compose import Composer
from rlrun.rollout import FinalObs, Rollout
from rlrun.schedules import Schedules
from rlrun.spaces import VECTOR, ActionSpec, ObservationSpec

BATCH = 32


def microseconds_a_batch(kind: str, capacity: int) -> float:
    """The time to sample a batch from a full replay of 8-number observations, gather it, and update its priorities."""
    settings = Composer().compose(["algo=dqn", f"replay={kind}", f"replay.capacity={capacity}"]).settings.replay
    specs = ObservationSpec(Box(-1, 1, (8,))), ActionSpec(Discrete(4))
    schedules = Schedules(1, torch.device("cpu"))
    replay = registry.load("replay", settings)(settings, *specs, 1, schedules, np.random.default_rng(0))
    never, none = torch.zeros(capacity + 1, 1, dtype=torch.bool), torch.zeros(0, dtype=torch.int64)
    obs, action, reward = torch.randn(capacity + 1, 1, 8), torch.randint(4, (capacity, 1)), torch.randn(capacity, 1)
    final_obs = FinalObs(none, none, {VECTOR: torch.zeros(0, 8)}, None)
    replay.add(Rollout({VECTOR: obs}, never, action, reward, never[1:], never[1:], {}, None, final_obs))
    errors = torch.rand(BATCH)

    def once() -> None:
        sample = replay.sample(BATCH)
        replay.transitions(sample, 1)
        replay.update(sample, errors)

    return min(timeit.repeat(once, number=500, repeat=7)) / 500 * 1e6


def breakout(minutes: float) -> None:
    overrides = f"algo=dqn replay=prioritized env=breakout stop.minutes={minutes} eval.episodes=0 run_dir=run"
    with tempfile.TemporaryDirectory() as folder:
        watched = watch([RLRUN, *overrides.split()], folder)
        summary = json.loads(Path(folder, "run/summary.json").read_text())
    share = summary["checkpoint_seconds"] / (summary["checkpoint_seconds"] + summary["training_seconds"])
    print(
        f"\nrlrun {overrides}\n{summary['steps']:,} steps, {summary['updates']:,} updates; peak memory "
        f"{watched.peak_bytes / 1e9:.2f} GB; checkpoints took {summary['checkpoint_seconds']:.1f} s, {share:.1%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5, help="of Breakout: by default, one checkpoint interval")
    options = parser.parse_args()
    print("| replay | 100,000 entries | 1,000,000 entries | ratio |\n|---|---|---|---|")
    for kind in ("uniform", "prioritized"):
        small, large = (microseconds_a_batch(kind, capacity) for capacity in (100_000, 1_000_000))
        print(f"| {kind} | {small:.0f} µs | {large:.0f} µs | {large / small:.2f} |", flush=True)
    if options.minutes:
        breakout(options.minutes)


if __name__ == "__main__":
    main()
