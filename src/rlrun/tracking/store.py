"""An open MLflow store, and the few things that runs and sweeps both do in it."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from rlrun.errors import Refusal, RunFailure
from rlrun.tracking import connection, local_store, views
from rlrun.tracking.address import Address
from rlrun.tracking.description import TOKEN_TAG, creator_tags
from rlrun.tracking.known_stores import is_known
from rlrun.tracking.record import RECORD_FILE, Record, location, read_record, update_record
from rlrun.tracking.recovery import recover_run
from rlrun.tracking.variables import has_workspaces

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

# Defaults only: whatever the user has set stands.
PRIVATE_BY_DEFAULT = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_CLIENT_DEFAULTS = {
    # After a 429 or a 5xx MLflow waits as Retry-After asks, else for 0, 2, 4, 8 and 16 seconds.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "5",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
}

LOCAL_WORK_SECONDS = 180.0
BUSY_SERVER_SECONDS = 30.0
_REQUEST_SECONDS = 6.0
_SLOW_BYTES_PER_SECOND = 250_000
_PAUSES_BETWEEN_CREATIONS = (2.0, 4.0, 8.0)


def set_mlflow_defaults() -> None:
    """Default to no telemetry, few retries and little output. Call it before MLflow is imported."""
    for name, value in (PRIVATE_BY_DEFAULT | _CLIENT_DEFAULTS).items():
        os.environ.setdefault(name, value)


class Store:
    """A connection to an MLflow store, opened on first use, that finds or creates runs and uploads their files."""

    def __init__(self, address: Address, allow: Callable[[float], None] = lambda seconds: None) -> None:
        """`allow` is told before each step how long it may take before it counts as stuck."""
        set_mlflow_defaults()
        self.address = address
        self.allow = allow
        self._was_in_reach = False

    def client(self, payload_bytes: int = 0) -> "MlflowClient":
        """MLflow's client, for one request. Each call renews the time allowed, with more for a larger payload."""
        if not self._was_in_reach:
            self._check_reachable()
        client = self._client
        self.allow(self._seconds_for_a_request() + payload_bytes / _SLOW_BYTES_PER_SECOND)
        return client

    def _check_reachable(self) -> None:
        self.allow(LOCAL_WORK_SECONDS)
        import_module("mlflow")  # The time that this takes must not count against the server.
        self.allow(_REQUEST_SECONDS)
        self._pause(connection.knock(self.address))
        self._was_in_reach = True

    @cached_property
    def _client(self) -> "MlflowClient":
        self.allow(LOCAL_WORK_SECONDS)
        return connection.open_client(self.address)

    def _seconds_for_a_request(self) -> float:
        if self.address.file or self.address.folder:
            return LOCAL_WORK_SECONDS
        # A hosted store's own library logs in, and retries, out of sight.
        return BUSY_SERVER_SECONDS if self.address.is_hosted else _REQUEST_SECONDS

    def _pause(self, seconds: float) -> None:
        self.allow(BUSY_SERVER_SECONDS)
        time.sleep(seconds)

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turn whatever MLflow and its drivers raise into one line that is free of credentials."""
        try:
            yield
        except (Refusal, RunFailure):
            raise
        except Exception as error:
            self._was_in_reach = False
            raise RunFailure(connection.explain(error, self.address)) from None

    def get_run(self, run_id: str) -> "Run | None":
        client = self.client()
        from mlflow.exceptions import MlflowException

        try:
            return client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def run_noted_in(self, record: Record) -> "Run | None":
        """The run that a record names, if the tokens match. Otherwise a folder could write into any run."""
        run = self.get_run(record.run_id) if record.run_id else None
        return run if run and run.data.tags.get(TOKEN_TAG) == record.token else None

    def run_of(self, folder: Path, experiment: str, name: str, start_time: float) -> "Run":
        """The MLflow run that mirrors a folder, created if need be. Call it under `sending_lock`."""
        # MLflow does not repeat a creation after a 5xx, as it may have worked. The token tells whether it did.
        for pause in _PAUSES_BETWEEN_CREATIONS if self.address.is_web_server else ():
            try:
                return self._find_or_create_run(folder, experiment, name, start_time)
            except Exception as error:
                if not connection.is_server_error(error):
                    raise
            self._pause(pause)
        return self._find_or_create_run(folder, experiment, name, start_time)

    def _find_or_create_run(self, folder: Path, experiment: str, name: str, start_time: float) -> "Run":
        here = location(folder, self.address)
        record = read_record(folder) or update_record(folder, **here)
        run = self.run_noted_in(record)
        if run is None:
            experiment_id = self._experiment_id(experiment)
            found = self.client().search_runs([experiment_id], f"tags.`{TOKEN_TAG}` = '{record.token}'")
            run = found[0] if found else recover_run(self, folder, experiment_id)
            tags = {TOKEN_TAG: record.token} | creator_tags()
            run = run or self.client().create_run(experiment_id, int(start_time * 1000), tags, name)
        ids = {"run_id": run.info.run_id, "experiment_id": run.info.experiment_id}
        update_record(folder, **here, **ids, token=run.data.tags.get(TOKEN_TAG, record.token))
        return run

    def upload(self, run: "Run", file: Path, destination: str) -> None:
        self.upload_to(run.info.artifact_uri, file, destination)

    def upload_to(self, uri: str, file: Path, destination: str) -> None:
        """Put a file in a folder of the artifacts at `uri`, which are a run's or a model's."""
        repository = self._artifacts(uri, f"{destination}/{file.name}", payload_bytes=file.stat().st_size)
        repository.log_artifact(str(file), destination or None)

    def files_in(self, run: "Run", destination: str) -> set[str]:
        """The names in one folder of a run's artifacts."""
        entries = self._artifacts(run.info.artifact_uri, destination).list_artifacts(destination or None)
        return {PurePosixPath(entry.path).name for entry in entries}

    def _artifacts(self, uri: str, path: str, payload_bytes: int = 0) -> "ArtifactRepository":
        # Not through the client, which remembers where a run's artifacts were before a move.
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        address = self.address
        # A SQLite file may have come with someone else's project, and name any server or folder.
        is_users = address.is_given or is_known(address.public)
        if address.file and not is_users and not local_store.lies_beside(address.file, uri, path):
            raise RunFailure(
                f"{address.file} keeps artifacts in {uri!r}, which is not known to be yours, so none were sent. "
                f"To send them there, add {shlex.quote(f'tracking.uri={address.public}')} to the command."
            )
        return get_artifact_repository(uri, tracking_uri=self.client(payload_bytes).tracking_uri)

    def set_status(self, run: "Run", status: str, end_time: float) -> None:
        end = max(int(end_time * 1000), run.info.start_time)
        if status == "RUNNING":
            if run.info.status != status:
                self.client().update_run(run.info.run_id, status)
        elif (run.info.status, run.info.end_time) != (status, end):
            self.client().set_terminated(run.info.run_id, status, end)

    def _experiment_id(self, name: str) -> str:
        experiment = self.client().get_experiment_by_name(name)
        if experiment is None:
            from mlflow.exceptions import MlflowException

            file = None if has_workspaces() else self.address.file  # A workspace chooses the place itself.
            artifacts = local_store.new_artifact_location(file) if file else None
            tags = {
                "mlflow.experimentKind": "custom_model_development",
                views.view_tag(views.ALL_RUNS): views.all_runs_view(int(time.time() * 1000)),
            }
            try:
                return self.client().create_experiment(name, artifacts, tags)
            except MlflowException:  # Another job may have been faster.
                if (experiment := self.client().get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage == "deleted":
            raise RunFailure(
                f"The MLflow experiment {name!r} was deleted, and keeps its name. Restore it with "
                f"`MLFLOW_TRACKING_URI={shlex.quote(self.address.public)} mlflow experiments restore -x "
                f"{shlex.quote(experiment.experiment_id)}`, or change tracking.experiment in the run's config.yaml."
            )
        return str(experiment.experiment_id)


def require_not_deleted(run: "Run", folder: Path) -> None:
    """Raise a RunFailure that gives the remedy if the MLflow run or its experiment was deleted."""
    if run.info.lifecycle_stage == "deleted":
        raise RunFailure(
            f"The MLflow run {run.info.run_id}, or its experiment, was deleted. Restore it, "
            f"or delete {folder / RECORD_FILE} to have it sent as a new run."
        )
