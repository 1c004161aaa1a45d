"""Times rlrun beside its peers, interleaved, and prints Markdown tables. `make bench` sets the peers up.

Run it on a quiet machine: only ratios from one invocation mean anything. Name workloads, `own_code`,
`ten_seeds`, `short_run`, `long_run` or `frozen_encoder` to measure only those.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from bench_workloads import WORKLOADS

from rlrun.system.cores import available_cores

SCRIPTS = Path(__file__).resolve().parent
RLRUN = str(Path(sys.executable).with_name("rlrun"))
EXAMPLES = SCRIPTS.parent / "examples"
OTHER_FIGURES = ("own_code", "ten_seeds", "short_run", "long_run", "frozen_encoder")
# Until MLflow's mirror has started up, which happens once in a run however long.
RLRUN_WARM_UP_SECONDS = 5.0


class Watched(NamedTuple):
    output: str
    seconds: float
    peak_bytes: int  # resident, summed over the process and its children


class Timing(NamedTuple):
    speed: float  # steps a second
    peak_bytes: int


def watch(command: list[str], cwd: str, **env: str) -> Watched:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=cwd, env=os.environ | env, stdout=output, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        return Watched(output.read(), seconds, peak)


def time_rlrun(name: str, seconds: float, variant: str = "") -> Timing:
    """By the wall clock, with MLflow on and evaluation off."""
    workload = WORKLOADS[name]
    limits = f"steps=1G stop.minutes={(RLRUN_WARM_UP_SECONDS + seconds) / 60} eval.episodes=0"
    # The default is a row every 2048 steps; slow workloads need more to be timed by.
    rows_every = 2048 if "cartpole" in name or "ppo" in name else 128
    rows_every = 1024 if name == "ppo_breakout" else rows_every
    overrides = f"preset=none {workload.overrides} {variant} {limits} log.every={rows_every}"
    with tempfile.TemporaryDirectory() as folder:
        watched = watch([RLRUN, *overrides.split(), "run_dir=run"], folder, PYTHONPATH=str(EXAMPLES))
        rows = [json.loads(line) for line in Path(folder, "run/metrics.jsonl").read_text().splitlines()]
    rows = [row for row in rows[:-1] if row["step"] > workload.warm_up_steps]  # The last follows a checkpoint.
    first = min(rows[:-1], key=lambda row: abs(rows[-1]["time"] - row["time"] - seconds))
    return Timing((rows[-1]["step"] - first["step"]) / (rows[-1]["time"] - first["time"]), watched.peak_bytes)


def run_peer(python: str, peer: str, name: str, threads: int, length: object) -> Watched:
    with tempfile.TemporaryDirectory() as folder:
        return watch([python, str(SCRIPTS / "bench_peer.py"), peer, name, str(threads), str(length)], folder)


def time_peer(python: str, peer: str, name: str, threads: int, seconds: float) -> Timing:
    watched = run_peer(python, peer, name, threads, seconds)
    return Timing(float(watched.output.split()[-1]), watched.peak_bytes)


def steady_state(python: str, names: list[str], rounds: int, seconds: float) -> None:
    timings: dict[tuple[str, str], list[Timing]] = defaultdict(list)
    threads: dict[tuple[str, str], list[int]] = defaultdict(lambda: sorted({1, available_cores()}))
    for _ in range(rounds):
        for name in names:
            for variant in ("", *WORKLOADS[name].variants):
                timings[name, variant or "rlrun"].append(time_rlrun(name, seconds, variant))
            for peer in WORKLOADS[name].peers:
                # The first round tries each thread count, and the peer keeps its best.
                tried = {count: time_peer(python, peer, name, count, seconds) for count in threads[name, peer]}
                threads[name, peer] = [max(tried, key=lambda count: tried[count].speed)]
                timings[name, peer].append(tried[threads[name, peer][0]])
            sides = ("rlrun", *WORKLOADS[name].variants, *WORKLOADS[name].peers)
            print(
                name, *(f"{side} {timings[name, side][-1].speed:,.0f}" for side in sides), file=sys.stderr, flush=True
            )

    print("| workload | rlrun steps/s | SB3 steps/s | x SB3 | x SBX | x Rejax | rlrun memory | SB3 memory |")
    print("|---|---|---|---|---|---|---|---|")
    for name in names:
        for variant in ("", *WORKLOADS[name].variants):
            ours, sb3, sbx, rejax = (timings[name, side] for side in (variant or "rlrun", "sb3", "sbx", "rejax"))
            memory = [f"{max(timing.peak_bytes for timing in side) / 1e9:.2f} GB" for side in (ours, sb3)]
            against = [ratios(ours, peer) for peer in (sb3, sbx, rejax)]
            cells = [f"{name}, `{variant}`" if variant else name, median_speed(ours), median_speed(sb3), *against]
            print(f"| {' | '.join(cells + memory)} |", flush=True)


def median_speed(timings: list[Timing]) -> str:
    return f"{statistics.median(timing.speed for timing in timings):,.0f}"


def ratios(ours: list[Timing], theirs: list[Timing]) -> str:
    """The median of the rounds' ratios, and their range."""
    each = [mine.speed / other.speed for mine, other in zip(ours, theirs, strict=False)]
    return f"**{statistics.median(each):.3g}** ({min(each):.3g} to {max(each):.3g})" if each else ""


def own_code(rounds: int, seconds: float) -> None:
    """The examples of a user's own loss and network, on ppo_cartpole."""
    print("\n| ppo_cartpole with | steps/s | against | steps/s | ratio |\n|---|---|---|---|---|")
    model = "model._target_=my_model.Residual"
    for example, own, label, other in (
        ("examples/my_ppo.py", "algo._target_=my_ppo.PenalizedPPO", "stock PPO", ""),
        ("examples/my_model.py", model, "`fast=false`", f"{model} fast=false"),
    ):
        timings = [[time_rlrun("ppo_cartpole", seconds, variant) for variant in (own, other)] for _ in range(rounds)]
        ours, theirs = map(list, zip(*timings, strict=True))
        cells = [example, median_speed(ours), label, median_speed(theirs), ratios(ours, theirs)]
        print(f"| {' | '.join(cells)} |", flush=True)


def ten_seeds(python: str) -> None:
    """From command to comparison, with evaluations and a new MLflow store, against SB3's training of one seed."""
    seeds = ",".join(map(str, range(1, 11)))
    sweep = f"-m preset=none {WORKLOADS['ppo_pendulum'].overrides} env.backend=tensor steps=300k seed={seeds}"
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in ("cold", "warm"):
            with tempfile.TemporaryDirectory() as folder:
                seconds.append(watch([RLRUN, *sweep.split()], folder, RLRUN_CACHE=cache).seconds)
    peer = run_peer(python, "sb3", "ppo_pendulum", 1, "steps=300000").seconds
    cold, warm = (f"{each:.1f} s ({each / peer:.2f} of that)" for each in seconds)
    print(f"\nppo_pendulum, 300k steps: SB3 {peer:.1f} s for one seed; rlrun {cold} cold, {warm} warm, for ten.")


def short_run(python: str) -> None:
    """From command to exit. rlrun runs its usual command, evaluations and a new MLflow store included."""
    with tempfile.TemporaryDirectory() as cache:
        seconds = []
        for _ in ("cold", "warm"):
            with tempfile.TemporaryDirectory() as folder:
                seconds.append(watch([RLRUN, "algo=ppo", "env=cartpole"], folder, RLRUN_CACHE=cache).seconds)
    peer = run_peer(python, "sb3", "ppo_cartpole", 1, "steps=100000").seconds
    print(f"\nPPO on CartPole, 100k steps: SB3 {peer:.1f} s; rlrun {seconds[0]:.1f} s cold, {seconds[1]:.1f} s warm.")


def long_run() -> None:
    print("\n| workload | steps | peak memory | ten times the steps |\n|---|---|---|---|")
    for name, steps in (("ppo_cartpole", 60_000), ("dqn_cartpole", 10_000)):
        peaks = []
        for length in (steps, 10 * steps):
            overrides = f"preset=none {WORKLOADS[name].overrides} steps={length} eval.episodes=0"
            with tempfile.TemporaryDirectory() as folder:
                peaks.append(f"{watch([RLRUN, *overrides.split()], folder).peak_bytes / 1e6:.0f} MB")
        print(f"| {name} | {steps:,} | {' | '.join(peaks)} |", flush=True)


def frozen_encoder(rounds: int, seconds: float) -> None:
    """PPO on Atari's pixels and on their latents. The VAE barely trains, as its weights do not change the time."""
    print("\n| env | on pixels, steps/s | on a frozen encoder, steps/s | speed-up |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        watch(
            [RLRUN, "algo=vae", "env=pong", "steps=1100", "eval.episodes=0", "tracking.uri=none", "run_dir=vae"], folder
        )
        for game in ("pong", "ms_pacman"):
            variants = f"env={game}", f"env={game} model=encoder model.source={folder}/vae"
            timings = [[time_rlrun("ppo_breakout", seconds, variant) for variant in variants] for _ in range(rounds)]
            pixels, latents = map(list, zip(*timings, strict=True))
            speeds = map(median_speed, (pixels, latents))
            print(f"| {game} | {' | '.join(speeds)} | {ratios(latents, pixels)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*WORKLOADS, *OTHER_FIGURES])
    parser.add_argument("--peers", required=True, help="the python of the peers' venv")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=6.0, help="how long each steady state is timed")
    options = parser.parse_args()
    if unknown := set(options.names) - {*WORKLOADS, *OTHER_FIGURES}:
        parser.error(f"no such workload: {', '.join(unknown)}")
    python = str(Path(options.peers).absolute())
    if names := [name for name in options.names if name in WORKLOADS]:
        steady_state(python, names, options.rounds, options.seconds)
    if "own_code" in options.names:
        own_code(options.rounds, options.seconds)
    if "ten_seeds" in options.names:
        ten_seeds(python)
    if "short_run" in options.names:
        short_run(python)
    if "long_run" in options.names:
        long_run()
    if "frozen_encoder" in options.names:
        frozen_encoder(options.rounds, options.seconds)


if __name__ == "__main__":
    main()
