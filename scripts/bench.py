"""Times rlrun beside its peers, interleaved, and prints Markdown tables. `make bench` sets the peers up.

Run it on a quiet machine: only ratios from one invocation mean anything. Name workloads, or figures such as
`own_code`, to measure only those.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from bench_arithmetic import print_limits
from bench_images import bfloat16, convolutions, frozen_encoder
from bench_timing import (
    RLRUN,
    PeerSetup,
    Timing,
    median_speed,
    print_header,
    print_row,
    ratios,
    run_peer,
    take_turns,
    time_peer,
    time_rlrun,
    watch,
)
from bench_workloads import WORKLOADS

from rlrun.system.cores import available_cores


def setups_of(name: str, peer: str) -> list[PeerSetup]:
    """What a peer may choose from. A single env gains nothing from a process of its own."""
    vector_envs = ["DummyVecEnv", *["SubprocVecEnv"] * (WORKLOADS[name].num_envs > 1 and peer != "rejax")]
    return [PeerSetup(threads, vector_env) for threads in sorted({1, available_cores()}) for vector_env in vector_envs]


def steady_state(python: str, variants: dict[str, list[str]], rounds: int, seconds: float) -> None:
    """`variants` has the further overrides of each row, by workload. The first of each is empty."""
    timings: dict[tuple[str, str], list[Timing]] = defaultdict(list)
    setups = {(name, peer): setups_of(name, peer) for name in variants for peer in WORKLOADS[name].peers}
    for _ in range(rounds):
        for name in variants:
            for variant in variants[name]:
                timings[name, variant].append(time_rlrun(f"{WORKLOADS[name].timed} {variant}", seconds))
            for peer in WORKLOADS[name].peers:
                # The first round tries each setup, and the peer keeps its best.
                tried = {setup: time_peer(python, peer, name, setup, seconds) for setup in setups[name, peer]}
                best = max(tried, key=lambda setup: tried[setup].speed)
                setups[name, peer] = [best]
                timings[name, peer].append(tried[best])
            sides = (*variants[name], *WORKLOADS[name].peers)
            speeds = (f"{side or 'rlrun'} {timings[name, side][-1].speed:,.0f}" for side in sides)
            print(name, *speeds, *setups[name, "sb3"], file=sys.stderr, flush=True)

    print_header("workload", "rlrun steps/s", "SB3 steps/s", "x SB3", "x SBX", "x Rejax", "rlrun memory", "SB3 memory")
    for name in variants:
        for variant in variants[name]:
            ours, sb3, sbx, rejax = (timings[name, side] for side in (variant, "sb3", "sbx", "rejax"))
            memory = [f"{max(timing.peak_bytes for timing in side) / 1e9:.2f} GB" for side in (ours, sb3)]
            against = [ratios(ours, peer) for peer in (sb3, sbx, rejax)]
            label = f"{name}, `{variant}`" if variant else name
            print_row(label, median_speed(ours), median_speed(sb3), *against, *memory)
    print_limits({name: timings[name, ""] for name in variants})


def own_code(rounds: int, seconds: float) -> None:
    """The examples of a user's own loss and network, on ppo_cartpole."""
    print_header("ppo_cartpole with", "steps/s", "against", "steps/s", "ratio")
    stock, model = WORKLOADS["ppo_cartpole"].timed, "model._target_=my_model.Residual"
    for example, own, label, other in (
        ("examples/my_ppo.py", "algo._target_=my_ppo.PenalizedPPO", "stock PPO", ""),
        ("examples/my_model.py", model, "`fast=false`", f"{model} fast=false"),
    ):
        ours, theirs = take_turns([f"{stock} {own}", f"{stock} {other}"], rounds, seconds)
        print_row(example, median_speed(ours), label, median_speed(theirs), ratios(ours, theirs))


def ten_seeds(python: str) -> None:
    """From command to comparison, with evaluations and a new MLflow store, against SB3's training of one seed."""
    seeds = ",".join(map(str, range(1, 11)))
    sweep = f"-m preset=plain {WORKLOADS['ppo_pendulum'].overrides} env.backend=tensor steps=300k seed={seeds}"
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in ("cold", "warm"):
            with tempfile.TemporaryDirectory() as folder:
                seconds.append(watch([RLRUN, *sweep.split()], folder, RLRUN_CACHE=cache).seconds)
    peer = run_peer(python, "sb3", "ppo_pendulum", PeerSetup(), "steps=300000").seconds
    cold, warm = (f"{each:.1f} s ({each / peer:.2f} of that)" for each in seconds)
    print(f"\nppo_pendulum, 300k steps: SB3 {peer:.1f} s for one seed; rlrun {cold} cold, {warm} warm, for ten.")


def short_run(python: str) -> None:
    """From command to exit. rlrun runs its usual command, evaluations and a new MLflow store included."""
    with tempfile.TemporaryDirectory() as cache:
        seconds = []
        for _ in ("cold", "warm"):
            with tempfile.TemporaryDirectory() as folder:
                seconds.append(watch([RLRUN, "algo=ppo", "env=cartpole"], folder, RLRUN_CACHE=cache).seconds)
    peer = run_peer(python, "sb3", "ppo_cartpole", PeerSetup(), "steps=100000").seconds
    print(f"\nPPO on CartPole, 100k steps: SB3 {peer:.1f} s; rlrun {seconds[0]:.1f} s cold, {seconds[1]:.1f} s warm.")


def long_run() -> None:
    print_header("workload", "steps", "peak memory", "ten times the steps")
    for name, steps in (("ppo_cartpole", 60_000), ("dqn_cartpole", 10_000)):
        peaks = []
        for length in (steps, 10 * steps):
            overrides = f"preset=plain {WORKLOADS[name].overrides} steps={length} eval.episodes=0"
            with tempfile.TemporaryDirectory() as folder:
                peaks.append(f"{watch([RLRUN, *overrides.split()], folder).peak_bytes / 1e6:.0f} MB")
        print_row(name, f"{steps:,}", *peaks)


def main() -> None:
    figures: dict[str, Callable[[], None]] = {
        "convolutions": lambda: convolutions(options.rounds, options.seconds),
        "bfloat16": lambda: bfloat16(options.rounds),
        "frozen_encoder": lambda: frozen_encoder(options.rounds, options.seconds),
        "own_code": lambda: own_code(options.rounds, options.seconds),
        "ten_seeds": lambda: ten_seeds(python),
        "short_run": lambda: short_run(python),
        "long_run": long_run,
    }
    known = [*WORKLOADS, *figures]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=known, help=", ".join(known))
    parser.add_argument("--peers", required=True, help="the python of the peers' venv")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=6.0, help="how long each steady state is timed")
    parser.add_argument(
        "--trained", type=Path, help="a run of PPO on Breakout, to time ppo_breakout from its policy too"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no such workload: {', '.join(unknown)}")
    python = str(Path(options.peers).absolute())
    variants = {name: ["", *WORKLOADS[name].variants] for name in options.names if name in WORKLOADS}
    if options.trained:
        variants.setdefault("ppo_breakout", [""]).append(f"init_from={options.trained.absolute()}")
    if variants:
        steady_state(python, variants, options.rounds, options.seconds)
    for name in options.names:
        if name in figures:
            figures[name]()


if __name__ == "__main__":
    main()
