"""The comparison of its runs with which a sweep ends."""

import json
from collections.abc import Sequence

from rlrun.errors import Refusal
from rlrun.files import write_atomically
from rlrun.sweeps.display import say
from rlrun.sweeps.job import Job
from rlrun.sweeps.sweep import Sweep


def conclude(sweep: Sweep, jobs: Sequence[Job], swept: Sequence[str]) -> None:
    """Compare the jobs' runs, print the table, and save it as text, JSON, CSV and a figure."""
    # Only now: SciPy and Matplotlib take a second to import, which a refusal should not wait for.
    from rlrun.reports import figure, tables
    from rlrun.reports.comparison import compare
    from rlrun.reports.runs import Collection

    collection = Collection(swept=list(swept))
    collection.add([job.folder for job in jobs])
    if all(run.score is None for run in collection.runs):
        return
    try:
        comparison = compare(collection).with_curve_flags()
    except Refusal as refusal:  # The jobs are done, and must not be reported as refused.
        say(f"\n{refusal}")
        return
    text = tables.as_text(comparison)
    say(f"\n{text}")
    save_artifact(sweep, "comparison.txt", text + "\n")
    save_artifact(sweep, "comparison.json", json.dumps(tables.as_json(comparison), indent=1) + "\n")
    save_artifact(sweep, "comparison.csv", tables.as_csv(comparison))
    save_artifact(sweep, "comparison.png", figure.draw(comparison, comparison.usual_metric, "png"))


def save_artifact(sweep: Sweep, name: str, content: str | bytes) -> None:
    """Write a file into the sweep's artifacts folder, which is mirrored to its parent run in MLflow."""
    sweep.folder.artifacts.mkdir(exist_ok=True)
    write_atomically(sweep.folder.artifacts / name, content)
