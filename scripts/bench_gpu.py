"""Times rlrun on a GPU, with and without CUDA graphs, beside rlrun on the CPU and Stable-Baselines3 on the GPU.

It prints a Markdown table. The last column has what LeanRL (Meta, MIT licence) publishes for its versions of these
workloads on an H100. Those were not measured here, and its Atari envs are EnvPool's.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
from bench_timing import PeerSetup, print_header, print_row, time_peer
from bench_workloads import WORKLOADS

import rlrun

LEAN_RL = {
    "ppo_breakout": "6,809",
    "dqn_breakout": "",
    "ppo_halfcheetah": "1,774",
    "sac_halfcheetah": "725",
    "td3_halfcheetah": "936",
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
        return speed(overrides, 2 * seconds)
    first, last = rows[len(rows) // 2], rows[-1]
    steps_a_second = (last["step"] - first["step"]) / (last["time"] - first["time"])
    plain_steps = ", ".join(run.summary["not_compiled"])
    return f"{steps_a_second:,.0f} (plain: {plain_steps})" if plain_steps else f"{steps_a_second:,.0f}"


def peer_speed(python: str, name: str, seconds: float) -> str:
    """Stable-Baselines3 on the GPU, with a process for each env if there are several."""
    vector_env = "SubprocVecEnv" if WORKLOADS[name].num_envs > 1 else "DummyVecEnv"
    return f"{time_peer(python, 'sb3', name, PeerSetup(1, vector_env, 'cuda'), seconds).speed:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=8, help="the length of each run")
    parser.add_argument("--peers", help="a python that has Stable-Baselines3; without it, that column is empty")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU here.")
    print(f"Steps a second on {torch.cuda.get_device_name()}, with PyTorch {torch.__version__}.")
    print_header("workload", *(f"`{column}`" for column in COLUMNS), "SB3 on the GPU", "LeanRL")
    for name, published in LEAN_RL.items():
        cells = [speed(f"{WORKLOADS[name].overrides} {column}", options.seconds) for column in COLUMNS]
        peer = peer_speed(str(Path(options.peers).absolute()), name, options.seconds / 2) if options.peers else ""
        print_row(name, *cells, peer, published)


if __name__ == "__main__":
    main()
