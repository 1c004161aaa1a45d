"""Measures how PPO scales from one process to two on a slow env, and estimates 8 and 64 from what they exchange.

Run it on a quiet machine with at least two cores. Each process has the same work at every size: its own envs, and its
own share of each minibatch. The estimate takes the time that two need for a rollout, and adds a ring all-reduce for
each measured exchange: 2 (N - 1) hops, each with the link's latency and 1 / N of the bytes.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import rlrun
from rlrun.distributed.group import Group

ENV_SECONDS = 0.001
ENVS, ROLLOUT_STEPS, MINIBATCH, ROLLOUTS = 4, 128, 128, 8  # for each process
ETHERNET = (50e-6, 10e9 / 8)  # assumed: the latency of a hop in seconds, and bytes a second


class SlowEnv(gym.Env):
    """Keeps its core busy for a millisecond a step, as a simulator would."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (64,)), gym.spaces.Box(-1, 1, (8,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 64).astype(np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        until = time.thread_time() + ENV_SECONDS
        while time.thread_time() < until:
            pass
        return self.reset()[0], -float(np.square(action).sum()), False, False, {}


class Timing(rlrun.Callback):
    """Notes, on rank 0, the time of each rollout after the second, and the bytes of each of its exchanges."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._sizes: list[int] = []
        self.sizes: list[int] = []  # of the last rollout

    def on_iteration(self, trainer: rlrun.Trainer, metrics: Any) -> None:
        self._times.append(time.perf_counter())
        if len(self._times) == 2 and isinstance(group := trainer.algorithm.context.ranks, Group):
            add_up, gather = group.add_up, group.gather
            vars(group)["add_up"] = lambda values: (self._sizes.append(values.nbytes), add_up(values))[1]
            vars(group)["gather"] = lambda value: (self._sizes.append(1024), gather(value))[1]
        self.sizes, self._sizes = self._sizes, []

    @property
    def seconds(self) -> float:
        return float(np.mean(np.diff(self._times[1:])))


def measure(processes: int) -> Timing:
    totals = {"env.num_envs": ENVS * processes, "algo.batch_size": MINIBATCH * processes}
    config = {"algo": "ppo", "processes": processes, "threads": 1, "model.hidden": [256, 256], "algo.epochs": 4}
    config |= {"algo.rollout_steps": ROLLOUT_STEPS, "steps": ROLLOUTS * ROLLOUT_STEPS * ENVS * processes}
    with tempfile.TemporaryDirectory() as folder:
        quietly = {"run_dir": Path(folder, "run"), "tracking.uri": "none", "eval.episodes": 0, "device": "cpu"}
        quietly["env.max_episode_steps"] = 200
        rlrun.train(config | totals | quietly, env=SlowEnv, callbacks=[timing := Timing()], quiet=True)
    return timing


def ring_seconds(sizes: list[int], ranks: int, latency: float, bandwidth: float) -> float:
    return sum(2 * (ranks - 1) * (latency + size / ranks / bandwidth) for size in sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = [(measure(1), measure(2)) for _ in range(parser.parse_args().rounds)]
    one, two = (statistics.median(pair[side].seconds for pair in rounds) for side in (0, 1))
    sizes, steps = rounds[0][1].sizes, ENVS * ROLLOUT_STEPS
    print(
        f"A rollout takes {one:.3f} s in one process and {two:.3f} s in two, on {len(os.sched_getaffinity(0))} cores."
    )
    print(
        f"It has {len(sizes)} exchanges, of {sum(sizes) / 1e6:.1f} MB in all; the largest has {max(sizes):,} bytes.\n"
    )
    print("| processes | steps/s | times one process | |\n|---|---|---|---|")
    rows = [(1, one, "measured"), (2, two, "measured")]
    rows += [(ranks, two + ring_seconds(sizes, ranks, *ETHERNET), "estimated") for ranks in (8, 64)]
    for ranks, seconds, kind in rows:
        print(f"| {ranks} | {ranks * steps / seconds:,.0f} | {ranks * one / seconds:.2f} | {kind} |")


if __name__ == "__main__":
    main()
