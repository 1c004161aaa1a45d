"""How the benchmarks time rlrun and its peers, and compare the timings."""

import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SCRIPTS = Path(__file__).resolve().parent
RLRUN = str(Path(sys.executable).with_name("rlrun"))
EXAMPLES = SCRIPTS.parent / "examples"
# Until MLflow's mirror has started up, which happens once in a run however long.
RLRUN_WARM_UP_SECONDS = 5.0


class Watched(NamedTuple):
    output: str
    seconds: float
    peak_bytes: int  # resident, summed over the process and its children


class Timing(NamedTuple):
    speed: float  # steps a second
    peak_bytes: int


class PeerSetup(NamedTuple):
    threads: int = 1
    vector_env: str = "DummyVecEnv"
    device: str = "cpu"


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


def metrics_of(overrides: str) -> tuple[list[dict[str, float]], Watched]:
    """The rows of a run's metrics, with MLflow on and evaluation off."""
    with tempfile.TemporaryDirectory() as folder:
        command = [RLRUN, "preset=plain", *overrides.split(), "eval.episodes=0", "run_dir=run"]
        watched = watch(command, folder, PYTHONPATH=f"{EXAMPLES}{os.pathsep}{SCRIPTS}")
        return [json.loads(line) for line in Path(folder, "run/metrics.jsonl").read_text().splitlines()], watched


def time_rlrun(overrides: str, seconds: float) -> Timing:
    """By the wall clock, over about the last `seconds` of a run."""
    rows, watched = metrics_of(f"{overrides} steps=1G stop.minutes={(RLRUN_WARM_UP_SECONDS + seconds) / 60}")
    # The last row follows a checkpoint.
    rows = [row for row in rows[:-1] if any(name.startswith("loss/") for name in row)]
    if len(rows) < 2:  # It is too slow to be timed in so short a run.
        return time_rlrun(overrides, 2 * seconds)
    first = min(rows[:-1], key=lambda row: abs(rows[-1]["time"] - row["time"] - seconds))
    return Timing((rows[-1]["step"] - first["step"]) / (rows[-1]["time"] - first["time"]), watched.peak_bytes)


def take_turns(commands: list[str], rounds: int, seconds: float) -> list[list[Timing]]:
    """The timings of each of several strings of overrides."""
    each_round = [[time_rlrun(overrides, seconds) for overrides in commands] for _ in range(rounds)]
    return [list(timings) for timings in zip(*each_round, strict=True)]


def run_peer(python: str, peer: str, name: str, setup: PeerSetup, length: object) -> Watched:
    with tempfile.TemporaryDirectory() as folder:
        return watch([python, str(SCRIPTS / "bench_peer.py"), peer, name, *map(str, setup), str(length)], folder)


def time_peer(python: str, peer: str, name: str, setup: PeerSetup, seconds: float) -> Timing:
    watched = run_peer(python, peer, name, setup, seconds)
    return Timing(float(watched.output.split()[-1]), watched.peak_bytes)


def median_speed(timings: list[Timing]) -> str:
    return f"{statistics.median(timing.speed for timing in timings):,.0f}"


def ratios(ours: list[Timing], theirs: list[Timing]) -> str:
    """The median of the rounds' ratios, and their range."""
    each = [mine.speed / other.speed for mine, other in zip(ours, theirs, strict=False)]
    return f"**{statistics.median(each):.3g}** ({min(each):.3g} to {max(each):.3g})" if each else ""


def print_header(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
