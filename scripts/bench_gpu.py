"""Times rlrun on a GPU, with and without CUDA graphs, and on the CPU, and prints a Markdown table.

The last column has what LeanRL (Meta, MIT licence) publishes for its versions of these workloads on an H100. Those
were not measured here, and its Atari envs are EnvPool's.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
from bench_workloads import WORKLOADS

import rlrun

TD3 = "algo=td3 env=halfcheetah model.hidden=[256,256] algo.batch_size=256 algo.learning_starts=1000"
ROWS = {
    "ppo_breakout": (WORKLOADS["ppo_breakout"].overrides, 6809),
    "ppo_halfcheetah": (WORKLOADS["ppo_halfcheetah"].overrides, 1774),
    "sac_halfcheetah": (WORKLOADS["sac_halfcheetah"].overrides, 725),
    "td3_halfcheetah": (TD3, 936),
}
COLUMNS = ("device=cuda", "device=cuda precision=bf16", "device=cuda fast=false", "device=cpu")


def speed(overrides: str, seconds: float) -> str:
    """Steps a second by the wall clock, over the second half of the rows that have updates."""
    limits = f"preset=plain steps=1G stop.minutes={seconds / 60} eval.episodes=0 log.every=128 tracking.uri=none"
    with tempfile.TemporaryDirectory() as folder:
        run = rlrun.train([*f"{limits} {overrides}".split(), f"run_dir={folder}/run"], quiet=True)
        lines = Path(run, "metrics.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines[:-1] if '"loss/' in line]  # The last follows a checkpoint.
    if len(rows) < 3:
        return "too slow to time"
    first, last = rows[len(rows) // 2], rows[-1]
    fallbacks = ", ".join(run.summary["not_compiled"])
    return f"{(last['step'] - first['step']) / (last['time'] - first['time']):,.0f}" + f" (plain: {fallbacks})" * bool(
        fallbacks
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=12, help="the length of each run")
    seconds = parser.parse_args().seconds
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU here.")
    print(f"Steps a second on {torch.cuda.get_device_name()}, with PyTorch {torch.__version__}.\n")
    print(f"| workload | {' | '.join(f'`{column}`' for column in COLUMNS)} | LeanRL |")
    print("|---" * (len(COLUMNS) + 2) + "|")
    for name, (overrides, published) in ROWS.items():
        cells = [speed(f"{overrides} {column}", seconds) for column in COLUMNS]
        print(f"| {name} | {' | '.join(cells)} | {published:,} |", flush=True)


if __name__ == "__main__":
    main()
