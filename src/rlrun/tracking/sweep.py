"""A sweep's folder in MLflow: one parent run, with the runs inside the folder as its children."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.errors import Refusal
from rlrun.settings.score import Score
from rlrun.storage.folder import RunFolder, scored_by
from rlrun.storage.sweep_file import copies_in, job_names, read_sweep
from rlrun.tracking import views
from rlrun.tracking.address import Address
from rlrun.tracking.description import MLFLOW_STATUS, experiment_name, folder_tags
from rlrun.tracking.pages import RunPages
from rlrun.tracking.record import sending_lock
from rlrun.tracking.result_page import description_tags, write_result_file
from rlrun.tracking.store import LOCAL_WORK_SECONDS, Store, require_not_deleted
from rlrun.tracking.sweep_result import result_of_sweep
from rlrun.tracking.uploads import Uploads, files_under

if TYPE_CHECKING:
    from mlflow.entities import Run

_VIEW_TAG = "rlrun.view"


def runs_of_sweep(path: Path) -> list[RunFolder]:
    """The run folders of a sweep's jobs that have started, sorted by path."""
    places = {*path.iterdir(), *(path / name for name in job_names(path))}
    return [folder for folder in map(RunFolder, sorted(places)) if folder.holds_run()]


def status_of_sweep(path: Path) -> str:
    """A sweep's status: running, failed or interrupted, in that order, if any of its runs is; else finished."""
    statuses = set()
    with suppress(Refusal):
        if RunFolder(path).read_summary()["status"] == "finished":  # A search finishes even if trials failed.
            return "finished"
    for folder in runs_of_sweep(path):
        with suppress(Refusal):  # One damaged folder must not hide the others.
            folder.correct_stale_status()
            statuses.add(folder.read_summary()["status"])
    return next((status for status in ("running", "failed", "interrupted") if status in statuses), "finished")


def parent_run(store: Store, sweep_path: Path, experiment: str) -> "Run":
    """The MLflow run that stands for the sweep, created if need be."""
    name = str(read_sweep(sweep_path).get("name") or sweep_path.resolve().name)[:250]
    store.allow(LOCAL_WORK_SECONDS)
    with sending_lock(sweep_path):
        return store.run_of(sweep_path, experiment, name, copies_in(sweep_path)[0].stat().st_mtime)


def sync_sweep(sweep_path: Path, address: Address, status: str) -> str:
    """Send artifacts/, a description and a status (a word of summary.json) to the parent run. Returns its id."""
    return send_sweep(sweep_path, Store(address), status)


def send_sweep(sweep_path: Path, store: Store, status: str) -> str:
    """`sync_sweep` on a store that is already open."""
    mlflow_status = MLFLOW_STATUS[status]
    with store.explaining_failures():
        saved = read_sweep(sweep_path)
        runs = [] if "experiment" in saved else runs_of_sweep(sweep_path)
        config = runs[0].read_config() if runs else {"tracking": saved}
        run = parent_run(store, sweep_path, experiment_name(config))
        require_not_deleted(run, sweep_path)
        jobs = _summaries_of_runs(sweep_path)
        result = result_of_sweep(sweep_path, status, jobs, RunPages.of(run))
        tags = folder_tags(sweep_path, store.address) | description_tags(
            store.address, run, RunFolder(sweep_path), result
        )
        _send_tags(store, run, tags)
        _save_view(store, run, saved.get("swept", []), scored_by(jobs[0] if jobs else {}))
        write_result_file(RunFolder(sweep_path), result)
        Uploads(store).send(run, files_under(sweep_path / "artifacts"))
        if run.info.status != mlflow_status:
            store.set_status(run, mlflow_status, time.time())
    return str(run.info.run_id)


def _send_tags(store: Store, run: "Run", tags: dict[str, str]) -> None:
    """In one request, so that a description never stands without its digest."""
    from mlflow.entities import RunTag

    if new := [RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value]:
        store.client().log_batch(run.info.run_id, tags=new, synchronous=True)


def _summaries_of_runs(sweep_path: Path) -> list[dict[str, Any]]:
    summaries = []
    for folder in runs_of_sweep(sweep_path):
        with suppress(Refusal):  # Sending that run says what is wrong with it.
            summaries.append(folder.read_summary())
    return summaries


def _save_view(store: Store, parent: "Run", swept: list[str], score: Score) -> None:
    """Save the view of the sweep's table once for its kind of score, so that the user's changes to it stay."""
    info, key = parent.info, str(score.key)[:250]
    if parent.data.tags.get(_VIEW_TAG) != key:
        view = views.sweep_view(info.run_name, info.start_time, info.run_id, swept, score)
        store.client().set_experiment_tag(info.experiment_id, views.view_tag(info.run_id), view)
        store.client().set_tag(info.run_id, _VIEW_TAG, key, synchronous=True)
