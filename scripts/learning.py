"""Trains the rows of learning_rows.py with the shipped presets, and writes their scores into docs/scores.md.

    python scripts/learning.py                      every row
    python scripts/learning.py 'dqn-*' sac-pendulum the rows that match
    python scripts/learning.py dqn-cartpole --try 100,101 algo.n_step=3    print scores on other seeds, for tuning

It can be stopped and started again: runs are kept under runs/learning/ and resume exactly.
"""

import argparse
import fnmatch
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock
from learning_rows import ROWS, Row

import rlrun

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/scores.md"
RUNS = ROOT / "runs/learning"


def train(row: Row, seed: int, folder: Path, extra: list[str]) -> dict:
    quietly = ["tracking.uri=none", "eval.every=0", "threads=1", "resume=auto"]
    overrides = [*quietly, *row.overrides.split(), f"seed={seed}", f"run_dir={folder}", *extra]
    try:
        summary = rlrun.train(overrides, quiet=True).summary
    except rlrun.Refusal:
        if not folder.exists():
            raise
        shutil.rmtree(folder)  # The preset has changed since that run.
        summary = rlrun.train(overrides, quiet=True).summary
    training, seconds = summary["train_return"] or 0, summary["training_seconds"]
    print(f"{row.name} seed {seed}: {summary[row.score]:.4g} (training {training:.4g}, {seconds:.0f} s)", flush=True)
    return summary


def table_line(row: Row, summaries: list[dict]) -> str:
    scores = [summary[row.score] for summary in summaries]
    median = statistics.median(scores)
    verdict = "" if row.pass_mark is None else f"{row.pass_mark:g}" + (" **missed**" if median < row.pass_mark else "")
    commit = subprocess.run(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, capture_output=True, text=True).stdout
    each = ", ".join(f"{score:.4g}" for score in scores)
    cells = [
        row.name,
        f"`{row.overrides}`",
        f"{summaries[0]['steps']:,}",
        each,
        f"{median:.4g}",
        verdict,
        commit.strip(),
    ]
    return f"| {' | '.join(cells)} |"


def publish(row: Row, line: str) -> None:
    """Replace the row's line in the page's last table, which follows the order of ROWS."""
    with FileLock(RUNS / "page.lock"):
        text, _, table = PAGE.read_text().rpartition("---|\n")
        lines = {old.split("|")[1].strip(): old for old in table.splitlines()} | {row.name: line}
        order = [known.name for known in ROWS]
        ordered = sorted(lines, key=lambda name: order.index(name) if name in order else len(order))
        PAGE.write_text(text + "---|\n" + "".join(f"{lines[name]}\n" for name in ordered))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="patterns of row names; with --try, overrides too")
    parser.add_argument("--try", dest="seeds", help="seeds to try, separated by commas; nothing is written")
    options = parser.parse_intermixed_args()
    extra = [word for word in options.words if "=" in word]
    patterns = [word for word in options.words if "=" not in word] or ["*"]
    rows = [row for row in ROWS if any(fnmatch.fnmatch(row.name, pattern) for pattern in patterns)]
    if not rows or (extra and not options.seeds):
        parser.error("name rows of learning_rows.py, and give overrides only with --try")
    missed = False
    for row in rows:
        if options.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                for seed in options.seeds.split(","):
                    train(row, int(seed), Path(scratch, seed), extra)
            continue
        line = table_line(row, [train(row, seed, RUNS / row.name / str(seed), []) for seed in range(row.seeds)])
        publish(row, line)
        missed |= "missed" in line
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
