"""Writes the table of docs/defaults.md from the results of defaults_suite.py."""

import json
from pathlib import Path
from typing import TypedDict

import numpy as np
from defaults_envs import HELD_OUT, TUNING, Task
from pages import DOCS, table, table_line, with_generated
from scipy.stats import ttest_ind

from rlrun.reports.statistics import interquartile_mean, iqm_interval

PAGE = DOCS / "defaults.md"
LIBRARIES = {"rlrun": "rlrun", "sb3": "SB3"}
_STRETCHES = 8


class Result(TypedDict):
    """What one run scored."""

    score: float  # the last policy's greedy return
    curve: list[tuple[int, float]]  # steps and training returns
    seconds: float


def collapsed(task: Task, result: Result) -> bool:
    """Whether a run got at least a quarter of the way in training, and its last policy keeps under half of that."""
    steps, returns = np.array(result["curve"]).T
    stretch = np.ceil(steps / steps.max() * _STRETCHES)
    best = max(task.normalized(returns[stretch == each].mean()) for each in np.unique(stretch))
    return bool(best >= 0.25 and task.normalized(result["score"]) < best / 2)


def results_file(folder: Path, library: str, algo: str, task: Task) -> Path:
    return folder / library / f"{algo}-{task.name}.json"


def write_page(folder: Path) -> None:
    """Rewrite the page, once every result is in `folder`."""
    pairs = [(algo, task) for algo in ("ppo", "dqn", "sac") for task in HELD_OUT if algo in task.steps]
    files = [[results_file(folder, library, *pair) for library in LIBRARIES] for pair in pairs]
    if not all(file.exists() for both in files for file in both):
        return
    results = [[json.loads(file.read_text()) for file in both] for both in files]
    header = ["algorithm", "env", "steps", *(f"{name}'s seeds" for name in LIBRARIES.values()), "difference"]
    lines = [_line(*pair, both) for pair, both in zip(pairs, results, strict=True)]
    totals = [
        _total(name, [(task, both[side]) for (_, task), both in zip(pairs, results, strict=True)])
        for side, name in enumerate(LIBRARIES.values())
    ]
    sections = [table(["", "interquartile mean", "mean", "runs that collapsed"], totals), table(header, lines)]
    PAGE.write_text(with_generated(PAGE, [*sections, "## The envs", _envs()]))


def _scores(task: Task, runs: list[Result]) -> np.ndarray:
    return np.array([task.normalized(run["score"]) for run in runs])


def _line(algo: str, task: Task, both: list[list[Result]]) -> str:
    ours, theirs = (_scores(task, runs) for runs in both)
    seeds = [
        "; ".join(f"{task.normalized(run['score']):z.2f}{'†' * collapsed(task, run)}" for run in runs) for runs in both
    ]
    difference = f"{ours.mean() - theirs.mean():+z.2f}"
    if ours.std() or theirs.std():
        low, high = ttest_ind(ours, theirs, equal_var=False).confidence_interval()
        difference += f" ({low:z.2f} to {high:z.2f})"
    return table_line([algo.upper(), task.name, f"{task.steps[algo]:,}", *seeds, difference])


def _total(library: str, results: list[tuple[Task, list[Result]]]) -> str:
    scores = [_scores(task, runs) for task, runs in results]
    (low, high), pooled = iqm_interval(scores), np.concatenate(scores)
    collapses = sum(collapsed(task, run) for task, runs in results for run in runs)
    middle = f"**{interquartile_mean(pooled):.2f}** ({low:.2f} to {high:.2f})"
    return table_line([library, middle, f"{pooled.mean():.2f}", f"{collapses} of {len(pooled)}"])


def _envs() -> str:
    halves = {"tuning": TUNING, "held out": HELD_OUT}
    lines = [
        table_line([task.name, half, task.about, f"{task.random:,g}", f"{task.good:,g}"])
        for half, tasks in halves.items()
        for task in tasks
    ]
    return table(["env", "half", "what it is", "return that scores 0", "return that scores 1"], lines)
