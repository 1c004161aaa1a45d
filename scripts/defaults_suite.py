"""Trains PPO, DQN and SAC with no preset, beside Stable-Baselines3's defaults, and writes docs/defaults.md's table.

    python scripts/defaults_suite.py                   the held-out envs, with both libraries
    python scripts/defaults_suite.py --try 100,101 'ppo-*' algo.epochs=5      rlrun on the envs that are for tuning

Results are kept, so it can be stopped and started again. A run uses one core, and copies of the script share the work.
"""

import argparse
import contextlib
import fnmatch
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from defaults_envs import EPISODES, HELD_OUT, TUNING, Task
from defaults_page import LIBRARIES, Result, collapsed, results_file, write_page
from filelock import FileLock, Timeout

import rlrun
from rlrun.storage.folder import RunFolder

SCRIPTS = Path(__file__).resolve().parent
SEEDS = range(5)
# For rlrun, where the defaults have changed since those seeds were run.
FRESH_SEEDS = {"ppo": range(5, 10)}


def train(algo: str, task: Task, seed: int, extra: list[str]) -> Result:
    """One run of rlrun, which is told only the algorithm, the env and the steps."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        asked = [f"algo={algo}", f"env={task.id}", f"steps={task.steps[algo]}", "preset=none", f"seed={seed}"]
        watching = ["tracking.uri=none", "eval.every=0", f"eval.episodes={EPISODES}", "threads=1", f"run_dir={folder}"]
        run = rlrun.train([*asked, *watching, *extra], quiet=True)
        rows = [row for row in RunFolder(run.run_dir).read_metrics() if "train/return" in row]
    curve = [(row["step"], row["train/return"]) for row in rows]
    return {"score": run.summary["eval_return"], "curve": curve, "seconds": time.process_time() - start}


def train_ours(algo: str, task: Task) -> list[Result]:
    return [train(algo, task, seed, []) for seed in FRESH_SEEDS.get(algo, SEEDS)]


def train_peer(algo: str, task: Task, python: Path) -> list[Result]:
    command = [python, SCRIPTS / "defaults_peer.py", algo, task.id, *map(str, [task.steps[algo], *SEEDS])]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def matching(tasks: list[Task], patterns: list[str]) -> Iterator[tuple[str, Task]]:
    """The pairs whose name, such as ppo-Taxi-v4, matches a pattern."""
    pairs = ((algo, task) for task in tasks for algo in task.steps)
    return (pair for pair in pairs if any(fnmatch.fnmatch(f"{pair[0]}-{pair[1].name}", word) for word in patterns))


def try_settings(patterns: list[str], seeds: list[int], extra: list[str]) -> None:
    for algo, task in matching(TUNING, patterns):
        results = [train(algo, task, seed, extra) for seed in seeds]
        scores = (f"{task.normalized(run['score']):.2f}{'!' * collapsed(task, run)}" for run in results)
        print(f"{algo}-{task.name}: {' '.join(scores)} ({results[-1]['seconds']:.0f} s)", flush=True)


def measure(patterns: list[str], libraries: list[str], folder: Path, peers: Path) -> None:
    for algo, task in matching(HELD_OUT, patterns):
        for library in libraries:
            file = results_file(folder, library, algo, task)
            file.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(Timeout), FileLock(file.with_suffix(".lock"), blocking=False):
                if not file.exists():
                    results = train_ours(algo, task) if library == "rlrun" else train_peer(algo, task, peers)
                    file.write_text(json.dumps(results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="patterns of names such as ppo-Taxi-v4; with --try, overrides too")
    parser.add_argument("--try", dest="seeds", help="seeds, separated by commas; a ! follows a run that collapsed")
    parser.add_argument("--only", choices=LIBRARIES, help="train one library")
    parser.add_argument("--results", type=Path, default=SCRIPTS.parent / "runs/defaults", help="where they are kept")
    parser.add_argument("--peers", type=Path, default=SCRIPTS.parent / ".venv-peers/bin/python")
    options = parser.parse_intermixed_args()
    extra = [word for word in options.words if "=" in word]
    patterns = [word for word in options.words if "=" not in word] or ["*"]
    if not any(matching(TUNING if options.seeds else HELD_OUT, patterns)) or (extra and not options.seeds):
        parser.error("name envs of defaults_envs.py: those for tuning, and overrides, only with --try")
    if options.seeds:
        try_settings(patterns, [int(seed) for seed in options.seeds.split(",")], extra)
        return
    measure(patterns, [options.only] if options.only else list(LIBRARIES), options.results, options.peers)
    write_page(options.results)


if __name__ == "__main__":
    main()
