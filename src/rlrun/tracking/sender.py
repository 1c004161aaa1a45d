"""Compares a run folder with its MLflow run, and sends what MLflow lacks."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.errors import Refusal
from rlrun.files import is_inside
from rlrun.storage.folder import RunFolder, scored_by
from rlrun.storage.metric_rows import read_rows
from rlrun.storage.sweep_file import sweep_holding
from rlrun.tracking import description
from rlrun.tracking.address import Address
from rlrun.tracking.description import NAME_TAG, PARENT_TAG
from rlrun.tracking.logged_model import send_model
from rlrun.tracking.metric_feed import MetricFeed
from rlrun.tracking.pages import RunPages
from rlrun.tracking.record import sending_lock, update_record
from rlrun.tracking.result_page import Result, description_tags, write_result_file
from rlrun.tracking.run_result import CURVE, result_of_run
from rlrun.tracking.store import LOCAL_WORK_SECONDS, Store, require_not_deleted
from rlrun.tracking.sweep import parent_run
from rlrun.tracking.uploads import Stamp, Uploads, files_of_run, stamp

if TYPE_CHECKING:
    from mlflow.entities import Run

# The log and the policies go whole each time, so while a run lasts they go less often than its metrics.
_SECONDS_BETWEEN_UPLOADS = 30.0
_BYTES_OF_A_LONG_HISTORY = 2_000_000


class Sender:
    """Sends one run to MLflow. Sending twice is harmless, as it asks MLflow what it has; its state only saves work."""

    def __init__(self, folder: RunFolder, store: Store) -> None:
        self._folder = folder
        self._store = store
        self._run_id: str | None = None
        self._start_over()

    def _start_over(self) -> None:
        self._feed = MetricFeed(self._folder.metrics_file)
        self._system_feed = MetricFeed(self._folder.system_file)
        self._steps_sent: dict[str, set[int]] = defaultdict(set)
        self._uploads = Uploads(self._store)
        self._next_upload = 0.0
        self._stamps_sent: list[Stamp | None] = []

    def has_news(self) -> bool:
        """Whether the folder has changed since the last send. It costs a few `stat` calls, and no request."""
        if self._stamps() != self._stamps_sent:
            return True
        return self._upload_is_due() and bool(self._uploads.pending(files_of_run(self._folder)))

    def send(self, *, note_id: bool = False) -> str:
        """Send what MLflow lacks and return the run's id, or raise a RunFailure. `note_id` puts it in summary.json."""
        folder, store = self._folder, self._store
        with store.explaining_failures():
            store.client()  # Opening a store is slow, and needs no lock on the folder.
            store.allow(LOCAL_WORK_SECONDS)
            with sending_lock(folder.path):
                # The status is read first and sent last, so a run shown as ended has all its metrics.
                stamps, summary, config = self._stamps(), folder.read_summary(), folder.read_config()
                run = self._find_or_create_run(config)
                if note_id:
                    note_run_id(folder, run.info.run_id)
                result = self._result(run, config, summary)
                self._send_params_and_tags(run, config, summary, result)
                self._send_metrics(run)
                try:
                    self._send_files(run, config, summary, result)
                finally:  # An artifact store that fails must not leave the run RUNNING for ever.
                    self._send_status(run, summary["status"])
                self._stamps_sent = stamps
        return str(run.info.run_id)

    def _stamps(self) -> list[Stamp | None]:
        folder = self._folder
        return [stamp(file) for file in (folder.config_file, folder.summary_file, folder.metrics_file)]

    def _upload_is_due(self) -> bool:
        return time.monotonic() >= self._next_upload

    def _find_or_create_run(self, config: dict[str, Any]) -> "Run":
        # The config is written at the start, but again by a resume.
        start_time = min(_written_at(self._folder.config_file), self._feed.first_time() or time.time())
        experiment, name = description.experiment_name(config), description.run_name(config)
        run = self._store.run_of(self._folder.path, experiment, name, start_time)
        require_not_deleted(run, self._folder.path)
        if run.info.run_id != self._run_id:
            self._run_id = run.info.run_id
            self._start_over()
        return run

    def _send_params_and_tags(
        self, run: "Run", config: dict[str, Any], summary: dict[str, Any], result: Result
    ) -> None:
        from mlflow.entities import Param, RunTag

        has_params, has_tags = run.data.params, run.data.tags
        params = description.params_of(config)
        tags = (
            description_tags(self._store.address, run, self._folder, result)
            | description.tags_of(config, summary)
            | description.folder_tags(self._folder.path, self._store.address)
            | description.changed_param_tags(params, has_params, has_tags)
        )
        if tags[NAME_TAG] != has_tags.get(NAME_TAG):  # A name given in the UI stays until the config's changes.
            tags["mlflow.runName"] = tags[NAME_TAG]
        if has_tags.get("rlrun.error"):  # A resumed run is past its failure.
            tags.setdefault("rlrun.error", "")
        if PARENT_TAG not in has_tags and (sweep_path := sweep_holding(self._folder.path)):
            parent = parent_run(self._store, sweep_path, description.experiment_name(config))
            tags[PARENT_TAG] = parent.info.run_id
        new_params = [Param(key, value) for key, value in params.items() if key not in has_params]
        new_tags = [RunTag(key, value) for key, value in tags.items() if has_tags.get(key) != value]
        if new_params or new_tags:
            self._store.client().log_batch(run.info.run_id, params=new_params, tags=new_tags, synchronous=True)

    def _send_metrics(self, run: "Run") -> None:
        from mlflow.entities import Metric

        for latest in run.data.to_proto().metrics:
            if latest.step not in self._steps_sent[latest.key]:  # Another process sent it, or its answer was lost.
                history = self._store.client(_BYTES_OF_A_LONG_HISTORY).get_metric_history(run.info.run_id, latest.key)
                self._steps_sent[latest.key].update(point.step for point in history)
        feeds = (self._feed, self._system_feed)
        for batch in (batch for feed in feeds for batch in feed.batches({}, steps_sent=self._steps_sent)):
            metrics = [Metric(*point) for point in batch]
            self._store.client().log_batch(run.info.run_id, metrics, synchronous=True)
            for point in batch:
                self._steps_sent[point.key].add(point.step)

    def _result(self, run: "Run", config: dict[str, Any], summary: dict[str, Any]) -> Result:
        """The run's result, with a new curve at its end and at each upload but the first: a short job is drawn once."""
        folder = self._folder
        is_due = summary["status"] != "running" or (self._next_upload and self._upload_is_due())
        if is_due and is_inside(folder.artifacts, folder.path):
            with suppress(OSError, ValueError, OverflowError):  # A full disk, or values beyond plotting.
                self._draw_curve(run.info.run_name)
        return result_of_run(folder, config, summary, RunPages.of(run))

    def _send_files(self, run: "Run", config: dict[str, Any], summary: dict[str, Any], result: Result) -> None:
        has_ended = summary["status"] != "running"
        if has_ended or self._upload_is_due():
            self._next_upload = time.monotonic() + _SECONDS_BETWEEN_UPLOADS
            write_result_file(self._folder, result)
            self._uploads.send(run, files_of_run(self._folder))
        if has_ended:
            send_model(self._store, run, self._folder, summary, description.params_of(config))

    def _send_status(self, run: "Run", status: str) -> None:
        end_time = self._feed.last_time or _written_at(self._folder.summary_file)
        self._store.set_status(run, description.MLFLOW_STATUS[status], end_time)
        update_record(self._folder.path, status_sent=status)

    def _draw_curve(self, title: str) -> None:
        metrics, curve = self._folder.metrics_file, self._folder.artifacts / CURVE
        if not metrics.exists() or (curve.exists() and curve.stat().st_mtime > metrics.stat().st_mtime):
            return
        drawn_from = stamp(metrics)
        self._store.allow(LOCAL_WORK_SECONDS)
        from rlrun.tracking.curve import draw_learning_curve

        draw_learning_curve(read_rows(metrics), title, curve, scored_by(self._folder.read_summary()))
        if stamp(metrics) != drawn_from:  # It lacks the rows that came meanwhile, so it must not pass for the newer.
            os.utime(curve, (0, 0))


def _written_at(file: Path) -> float:
    """When the file was last written, or else its folder: a run can lose the file and use its checkpoint's copy."""
    return (file if file.exists() else file.parent).stat().st_mtime


def sync(folder: RunFolder, address: Address) -> str:
    """Send to MLflow what it lacks of a run. Returns the MLflow run's id, or raises a RunFailure."""
    folder.correct_stale_status()
    return Sender(folder, Store(address)).send(note_id=True)


def note_run_id(folder: RunFolder, run_id: str) -> None:
    """Write the MLflow run's id into summary.json, unless the run is training and so writes that file itself."""
    summary = folder.read_summary()
    if summary.get("mlflow_run_id") != run_id and summary["status"] != "running":
        with suppress(Refusal), folder.locked():  # A run that is in use writes its own summary.
            folder.write_summary(folder.read_summary() | {"mlflow_run_id": run_id})
