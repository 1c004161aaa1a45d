"""Trains the rows of scoreboard_rows.py with the shipped presets, and writes docs/scores.md.

    python scripts/scoreboard.py                       every row
    python scripts/scoreboard.py 'dqn-*' sac-pendulum  the rows that match
    python scripts/scoreboard.py --page                train nothing; write the page from the runs that have finished
    python scripts/scoreboard.py dqn-cartpole --try 100,101 algo.n_step=3    print scores on other seeds, for tuning

It can be stopped and started again: runs are kept, and resume exactly. A run uses one core, and copies of the script
share out the runs, so start one copy for each core.
"""

import argparse
import fnmatch
import shutil
import sys
import tempfile
import time
from pathlib import Path

from filelock import FileLock, Timeout
from scoreboard_rows import ROWS, Row

import rlrun

ROOT = Path(__file__).resolve().parents[1]
CPU_FILE = "cpu_seconds.txt"


def train(row: Row, seed: int, folder: Path, extra: list[str]) -> None:
    quietly = ["tracking.uri=none", "eval.every=0", "threads=1", "resume=auto"]
    overrides = [*quietly, *row.overrides.split(), f"seed={seed}", f"run_dir={folder}", *extra]
    try:
        summary = _train_on_the_clock(overrides, folder)
    except rlrun.Refusal:
        if not folder.exists():
            raise
        # The preset has changed since that run.
        shutil.rmtree(folder)
        summary = _train_on_the_clock(overrides, folder)
    training, seconds = summary["train_return"] or 0, float((folder / CPU_FILE).read_text())
    name = " ".join([row.name, *extra])
    print(f"{name} seed {seed}: {summary[row.score]:.4g} (training {training:.4g}, {seconds:.0f} s)", flush=True)


def _train_on_the_clock(overrides: list[str], folder: Path) -> dict:
    """Count processor time over all of a run's sittings: unlike the wall clock, it ignores other jobs."""
    start, clock = time.process_time(), folder / CPU_FILE
    try:
        return rlrun.train(overrides, quiet=True).summary
    finally:
        if folder.exists():
            earlier = float(clock.read_text()) if clock.exists() else 0.0
            clock.write_text(f"{earlier + time.process_time() - start:.1f}\n")


def train_unless_taken(row: Row, seed: int, runs: Path) -> None:
    (runs / row.name).mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(runs / row.name / f"{seed}.lock", blocking=False):
            train(row, seed, runs / row.name / str(seed), [])
    except Timeout:
        return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="patterns of row names; with --try, overrides too")
    parser.add_argument("--try", dest="seeds", help="seeds to try, separated by commas; nothing is written")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs/scoreboard", help="where the runs are kept")
    options = parser.parse_intermixed_args()
    extra = [word for word in options.words if "=" in word]
    patterns = [word for word in options.words if "=" not in word] or ["*"]
    rows = [row for row in ROWS if any(fnmatch.fnmatch(row.name, pattern) for pattern in patterns)]
    if not rows or (extra and not options.seeds):
        parser.error("name rows of scoreboard_rows.py, and give overrides only with --try")
    for row in rows:
        if options.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                for seed in options.seeds.split(","):
                    train(row, int(seed), Path(scratch, seed), extra)
        else:
            for seed in range(row.seeds):
                train_unless_taken(row, seed, options.runs.resolve())
    return 0


if __name__ == "__main__":
    sys.exit(main())
