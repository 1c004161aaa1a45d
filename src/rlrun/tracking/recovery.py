"""Finds the MLflow run of a folder whose tracking.json was damaged or lost, so that it is not sent a second time."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.storage.folder import RunFolder
from rlrun.tracking.description import FOLDER_TAG, PARENT_TAG, TOKEN_TAG, folders_in
from rlrun.tracking.identity import is_folder_of, run_id_in_summary
from rlrun.tracking.metric_feed import MetricFeed
from rlrun.tracking.record import RECORD_FILE, read_record

if TYPE_CHECKING:
    from mlflow.entities import Run

    from rlrun.tracking.store import Store


def recover_run(store: "Store", folder: Path, experiment_id: str) -> "Run | None":
    """The existing MLflow run of a run's or a sweep's folder, or None. A copy never gets its original's run."""
    folder = folder.resolve()
    run = _run_of_trainer(store, folder, experiment_id) if RunFolder(folder).holds_run() else _parent(store, folder)
    if run is None or run.info.lifecycle_stage != "active" or not {TOKEN_TAG, FOLDER_TAG} <= run.data.tags.keys():
        return None
    others = [path for path in folders_in(run.data.tags, store.address) if path.resolve() != folder]
    is_of_a_copys_original = any(is_folder_of(path, run.info.run_id, run.data.tags) for path in others)
    return None if is_of_a_copys_original else run


def _run_of_trainer(store: "Store", folder: Path, experiment_id: str) -> "Run | None":
    """Two of three signs must agree: the id in summary.json, the folder's path, and its first point."""
    run_id = run_id_in_summary(folder)
    run = (run_id and store.get_run(run_id)) or _newest_sent_from(store, folder, experiment_id)
    if run is None:
        return None
    is_named_both_ways = (run.info.run_id, run.data.tags.get(FOLDER_TAG)) == (run_id, str(folder))
    return run if is_named_both_ways or _has_first_point(store, run, folder) else None


def _newest_sent_from(store: "Store", folder: Path, experiment_id: str) -> "Run | None":
    pattern = re.sub(r"[^A-Za-z0-9/]", "_", str(folder))  # MLflow's filters have no escapes; "_" matches anything.
    runs = store.client().search_runs([experiment_id], f"tags.`{FOLDER_TAG}` LIKE '{pattern}'", max_results=20)
    return next((run for run in runs if run.data.tags[FOLDER_TAG] == str(folder)), None)


def _has_first_point(store: "Store", run: "Run", folder: Path) -> bool:
    """Whether the run has the folder's first metric point, whose time tells it from earlier runs at that path."""
    if (first := MetricFeed(RunFolder(folder).metrics_file).first_point()) is None:
        return False
    history = store.client().get_metric_history(run.info.run_id, first.key)
    return any((point.step, point.timestamp) == (first.step, first.timestamp) for point in history)


def _parent(store: "Store", sweep: Path) -> "Run | None":
    for file in sorted(sweep.glob(f"*/**/{RECORD_FILE}")):
        record = read_record(file.parent)
        if record and (child := store.run_noted_in(record)) and PARENT_TAG in child.data.tags:
            return store.get_run(child.data.tags[PARENT_TAG])
    return None
