"""Warnings about whatever could make a comparison mislead."""

from collections.abc import Iterable, Iterator, Sequence

from rlrun.reports.grouping import Group, Grouping, bucket
from rlrun.reports.runs import Collection, StoredRun
from rlrun.reports.text import counted

LEFT_OUT = "Left out:"  # starts each warning about runs that no part of the report counts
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


def curve_flags(groups: Sequence[Group], metric: str, most_named: int | None = None) -> list[str]:
    """A sentence for each reason why the curves of a metric lack some runs, or their ends. It reads all their files."""
    runs = [run for group in groups for run in group.runs]
    flags = [
        f"Left out of the curves, as {gap}: {_some((run.name for run in lacking), most_named)}."
        for gap, lacking in bucket(runs, lambda run: run.history.gap(metric)).items()
        if gap
    ]
    if cut := [run.name for run in runs if run.history.series(metric) and (run.history.last_step or 0) < run.steps]:
        flags.append(f"metrics.jsonl lacks the last rows of {_some(cut, most_named)}.")
    for group in groups:
        for env, repeats in group.by_env.items():
            steps = [series.steps for run in repeats if (series := run.history.series(metric))]
            if steps and max(each[0] for each in steps) > min(each[-1] for each in steps):
                flags.append(f"{group.label} has no curve on {env}, as its seeds logged {metric} at no common step.")
    return flags


def _left_out(collection: Collection) -> Iterator[str]:
    def why(run: StoredRun) -> str:
        return f"whose {run.why_unscored}" if run.why_unscored else _WHY_UNSCORED.get(run.status, "with no score")

    for reason, runs in bucket((run for run in collection.runs if run.score is None), why).items():
        most_named = None if runs[0].has_ended else _MOST_NAMED
        yield f"{LEFT_OUT} {counted(len(runs), 'run')} {reason}: {_some((run.name for run in runs), most_named)}."
    if missing := collection.missing:
        yield f"{LEFT_OUT} {counted(len(missing), 'run')} never started, or not readable: {_some(missing)}."


def _changed_conditions(runs: list[StoredRun]) -> Iterator[str]:
    def named(runs: Iterable[StoredRun]) -> str:
        return _some(run.name for run in runs)

    if edited := {key.removeprefix("code.") for run in runs for key in run.settings if key.startswith("code.")}:
        yield f"The code of {_some(sorted(edited))} was edited between these runs."
    versions = bucket({pair for run in runs for pair in run.summary.get("versions", {}).items()}, lambda pair: pair[0])
    if upgraded := sorted(package for package, pairs in versions.items() if len(pairs) > 1):
        yield f"The runs were made with different versions of {_some(upgraded)}."
    if inexact := [run for run in runs if any(not resume.get("exact") for resume in run.summary.get("resumes", []))]:
        yield f"Something changed in mid-run, as `resumes` in summary.json tells: {named(inexact)}."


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


def _some(names: Iterable[str], most: int | None = _MOST_NAMED) -> str:
    listed = list(names)
    rest = len(listed) - len(listed[:most])
    return ", ".join(listed[:most]) + (f" and {rest:,} more" if rest else "")
