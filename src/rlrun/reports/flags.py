"""Warnings about whatever could make a comparison mislead."""

import os
from collections.abc import Iterable, Iterator

from rlrun.reports.grouping import Grouping, bucket
from rlrun.reports.runs import Collection, StoredRun
from rlrun.reports.text import counted

_MOST_NAMED = 8
_WHY_UNSCORED = {"failed": "failed, which flatters its group", "running": "not ended yet", "interrupted": "interrupted"}


def flags_of(collection: Collection, grouping: Grouping) -> list[str]:
    """A sentence for each caveat: runs left out, repeated seeds, unequal budgets, changed code or other settings."""
    flags = [*_left_out(collection), *_repeated_seeds(grouping), *_unequal_budgets(grouping), *_unequal_envs(grouping)]
    flags += _changed_conditions([run for group in grouping.groups for run in group.runs])
    if grouping.confounded:
        flags.append(f"The groups also differ in {_some(grouping.confounded)}.")
    if grouping.pooled:
        flags.append(f"Runs within a group differ in {_some(grouping.pooled)}.")
    return flags


def _left_out(collection: Collection) -> Iterator[str]:
    unscored = [run for run in collection.runs if run.score is None]
    for why, runs in bucket(unscored, lambda run: _WHY_UNSCORED.get(run.status, "with no score")).items():
        yield f"Left out: {counted(len(runs), 'run')} {why}: {_some(run.folder.path.name for run in runs)}."
    if missing := collection.missing:
        yield f"Left out: {counted(len(missing), 'run')} never started, or not readable: {_some(missing)}."


def _changed_conditions(runs: list[StoredRun]) -> Iterator[str]:
    def named(runs: Iterable[StoredRun]) -> str:
        return _some(run.folder.path.name for run in runs)

    if edited := {key.removeprefix("code.") for run in runs for key in run.settings if key.startswith("code.")}:
        yield f"The code of {_some(sorted(edited))} was edited between these runs."
    versions = bucket({pair for run in runs for pair in run.summary.get("versions", {}).items()}, lambda pair: pair[0])
    if upgraded := sorted(package for package, pairs in versions.items() if len(pairs) > 1):
        yield f"The runs were made with different versions of {_some(upgraded)}."
    if inexact := [run for run in runs if any(not resume.get("exact") for resume in run.summary.get("resumes", []))]:
        yield f"Something changed in mid-run, as `resumes` in summary.json tells: {named(inexact)}."
    if unlogged := [run for run in runs if not os.access(run.folder.metrics_file, os.R_OK)]:
        yield f"Left out of the curves, as metrics.jsonl cannot be read: {named(unlogged)}."


def _repeated_seeds(grouping: Grouping) -> Iterator[str]:
    repeats = [
        f"seed={seed} of {group.label} on {env} ({len(same)} runs)"
        for group in grouping.groups
        for env, runs in group.by_env.items()
        for seed, same in bucket(runs, lambda run: run.settings.get("seed")).items()
        if len(same) > 1
    ]
    if repeats:
        yield f"Repeated seeds count once, with their mean score: {_some(repeats)}."


def _unequal_budgets(grouping: Grouping) -> Iterator[str]:
    for env, runs in bucket((run for group in grouping.groups for run in group.runs), lambda run: run.env).items():
        budgets = {_budget(run) for run in runs}
        # A run ends with a whole rollout, so one budget can buy rather more steps under some settings.
        least, most = min(run.steps for run in runs), max(run.steps for run in runs)
        if len(budgets) > 1 or most > 1.1 * least:
            yield f"Unequal budgets on {env}: runs took from {least:,} to {most:,} steps."


def _budget(run: StoredRun) -> int:
    return int(run.settings.get("steps", run.steps) if run.status == "finished" else run.steps)


def _unequal_envs(grouping: Grouping) -> Iterator[str]:
    if len({frozenset(group.by_env) for group in grouping.groups}) > 1:
        yield "The groups were not run on the same envs, so their IQMs do not compare. Pairs use the envs they share."
    uneven = [group.label for group in grouping.groups if len(set(map(len, group.by_env.values()))) > 1]
    if uneven:
        yield f"Envs with more seeds weigh more in the IQM of {_some(uneven)}."


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    rest = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
