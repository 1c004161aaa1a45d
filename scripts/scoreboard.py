"""Trains the rows of scoreboard_rows.py with the shipped presets, and writes docs/scores.md.

    python scripts/scoreboard.py                       every row
    python scripts/scoreboard.py 'dqn-*' sac-pendulum  the rows that match
    python scripts/scoreboard.py --page                train nothing; write the page from the runs that have finished
    python scripts/scoreboard.py dqn-cartpole --try 100,101 algo.n_step=3    print scores on other seeds, for tuning

It can be stopped and started again: runs are kept, and resume exactly. A run uses one core, and copies of the script
share out the runs, so start one copy for each core. It exits with status 1 if a score is below its row's floor.
"""

import argparse
import fnmatch
import itertools
import sys
import tempfile
import time
from pathlib import Path

from filelock import FileLock, Timeout
from scoreboard_page import CPU_FILE, regressions, score_of, write_page
from scoreboard_rows import ROWS, Row

import rlrun
from rlrun.storage.folder import RunFolder

ROOT = Path(__file__).resolve().parents[1]


def train(row: Row, seed: int, folder: Path, extra: list[str]) -> None:
    """Train or resume one seed of a row, and print its score."""
    quietly = ["tracking.uri=none", "eval.every=0", "threads=1", "resume=auto"]
    overrides = [*quietly, *row.overrides.split(), f"seed={seed}", f"run_dir={folder}", *extra]
    try:
        summary = _train_on_the_clock(overrides, folder)
    except rlrun.Refusal:
        if not folder.exists():
            raise
        # The row has changed since that run, which may have taken hours and so is kept.
        folder.rename(tempfile.mkdtemp(prefix=f"{folder.name}-outdated-", dir=folder.parent))
        summary = _train_on_the_clock(overrides, folder)
    training, seconds = summary["train_return"] or 0, float((folder / CPU_FILE).read_text())
    name, score = " ".join([row.name, *extra]), score_of(row, RunFolder(folder))
    print(f"{name} seed {seed}: {score:.4g} (training {training:.4g}, {seconds:.0f} s)", flush=True)


def _train_on_the_clock(overrides: list[str], folder: Path) -> dict:
    """Add up a run's processor time across its resumes. Unlike the wall clock, that ignores other jobs."""
    start, clock, steps = time.process_time(), folder / CPU_FILE, _steps_done(folder)
    try:
        return rlrun.train(overrides, quiet=True).summary
    finally:
        if _steps_done(folder) > steps:
            earlier = float(clock.read_text()) if clock.exists() else 0.0
            clock.write_text(f"{earlier + time.process_time() - start:.1f}\n")


def _steps_done(folder: Path) -> int:
    return run.read_summary()["steps"] if (run := RunFolder(folder)).holds_run() else 0


def train_unless_taken(row: Row, seed: int, runs: Path) -> None:
    """Train one seed of a row, unless another copy of this script is training it."""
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
    parser.add_argument("--page", action="store_true", help="train nothing")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs/scoreboard", help="where the runs are kept")
    options = parser.parse_intermixed_args()
    extra = [word for word in options.words if "=" in word]
    patterns = [word for word in options.words if "=" not in word] or ["*"]
    rows = [row for row in ROWS if any(fnmatch.fnmatch(row.name, pattern) for pattern in patterns)]
    if not rows or (extra and not options.seeds):
        parser.error("name rows of scoreboard_rows.py, and give overrides only with --try")
    if options.seeds:
        for row, seed in itertools.product(rows, options.seeds.split(",")):
            with tempfile.TemporaryDirectory() as scratch:
                train(row, int(seed), Path(scratch, "run"), extra)
        return 0
    runs = options.runs.resolve()
    for row in [] if options.page else rows:
        for seed in row.each_seed:
            train_unless_taken(row, seed, runs)
    with FileLock(runs / "page.lock"):
        write_page(runs)
    found = list(regressions())
    for regression in found:
        print(regression, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
