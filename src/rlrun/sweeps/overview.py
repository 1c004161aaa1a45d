"""What a multirun prints before and after its jobs."""

from collections.abc import Sequence
from textwrap import indent

from rlrun.config.trees import flatten, is_under, written
from rlrun.reports.text import number, table
from rlrun.storage.folder import score_of
from rlrun.sweeps.grid import Point
from rlrun.sweeps.job import Job


def what_differs(points: Sequence[Point]) -> str:
    """A table of the settings that differ between jobs, so that a preset cannot confound an ablation unseen."""
    configs = [flatten(point.composition.settings.plain()) for point in points]
    swept = points[0].swept
    asked, implied = [], []
    for key in dict.fromkeys(key for config in configs for key in config):
        values = [written(config[key]) if key in config else "-" for config in configs]
        if len(set(values)) == 1 or is_under(key, ("tracking",)):
            continue
        if key in swept or key.removesuffix(".name") in swept:
            asked.append([key, ", ".join(dict.fromkeys(values))])
        else:
            implied.append([key, _by_cause(values, points)])
    sections = {"Swept:": asked, "These differ with them, through presets and defaults:": implied}
    lines = [f"{title}\n{indent(table(rows), '  ')}" for title, rows in sections.items() if rows]
    return "\n".join([*lines, *dict.fromkeys(note for point in points for note in point.composition.notes)])


def _by_cause(values: list[str], points: Sequence[Point]) -> str:
    """The values, each with the swept value that brings it about, if one key alone decides."""
    for key in points[0].swept:
        pairs = dict.fromkeys(zip((point.swept[key] for point in points), values, strict=True))
        if len(pairs) == len(dict(pairs.keys())):
            return ", ".join(f"{value} ({key}={cause})" for cause, value in pairs)
    return ", ".join(dict.fromkeys(values))


def results(jobs: Sequence[Job]) -> str:
    """A table of each job's status and score, followed by the causes of any failures."""
    rows = [["job", "status", "steps", "score", "folder"]]
    for job in jobs:
        summary = job.summary()
        score = score_of(summary) if job.is_done() else None
        rows.append([job.label, summary["status"], f"{summary['steps']:,}", number(score), job.name])
    return "\n\n".join([table(rows), *failures(jobs)])


def failures(jobs: Sequence[Job]) -> list[str]:
    """A paragraph for each cause of failure, with the jobs that it ended."""
    labels: dict[str, list[str]] = {}
    for job in jobs:
        if (summary := job.summary())["status"] == "failed":
            labels.setdefault(str(summary.get("error")), []).append(job.label)
    return [f"Failed: {'; '.join(failed)}\n{indent(cause, '  ')}" for cause, failed in labels.items()]
