"""An open MLflow store, and the few things that runs and sweeps both do in it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.errors import Refusal, RunFailure
from rlrun.run.tracking import local_store
from rlrun.run.tracking.address import Address
from rlrun.run.tracking.description import TOKEN_TAG
from rlrun.run.tracking.known_stores import remember
from rlrun.run.tracking.record import RECORD_FILE, location, read_record, update_record

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# Defaults only: whatever the user has set stands.
PRIVATE_BY_DEFAULT = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_CLIENT_DEFAULTS = {
    # MLflow would retry for minutes, and could create a run twice. Sending is idempotent, so we retry that.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
}

LOCAL_WORK_SECONDS = 180.0
_LONGEST_REASON = 700
_REQUEST_SECONDS = 6.0
_SLOW_BYTES_PER_SECOND = 250_000


def set_mlflow_defaults() -> None:
    """Call this before MLflow is imported."""
    for name, value in (PRIVATE_BY_DEFAULT | _CLIENT_DEFAULTS).items():
        os.environ.setdefault(name, value)


class Store:
    def __init__(self, address: Address, allow: Callable[[float], None] = lambda seconds: None) -> None:
        """`allow` is told before each step how long it may take before it counts as stuck."""
        set_mlflow_defaults()
        self.address = address
        self.allow = allow

    def client(self, payload_bytes: int = 0) -> "MlflowClient":
        """The client, for one request."""
        client = self._client
        remote_seconds = _REQUEST_SECONDS + payload_bytes / _SLOW_BYTES_PER_SECOND
        self.allow(LOCAL_WORK_SECONDS if self.address.file else remote_seconds)
        return client

    @cached_property
    def _client(self) -> "MlflowClient":
        self.allow(LOCAL_WORK_SECONDS)
        from mlflow import MlflowClient

        if file := self.address.file:
            if self.address.is_given or not file.exists():
                remember(self.address)
            local_store.create_store(file)
            local_store.repair_artifact_paths(file)
            return MlflowClient(local_store.database_url(file) + self.address.sqlite_options)
        if self.address.is_database_server:
            self._knock_on_database()
        return MlflowClient(self.address.private)

    def _knock_on_database(self) -> None:
        """Fail at once where MLflow would retry for 100 seconds."""
        import sqlalchemy

        engine = sqlalchemy.create_engine(self.address.private, poolclass=sqlalchemy.NullPool)
        self.allow(_REQUEST_SECONDS)
        engine.connect().close()
        self.allow(LOCAL_WORK_SECONDS)

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turn whatever MLflow and its drivers raise into one line that is free of credentials."""
        try:
            yield
        except (Refusal, RunFailure):
            raise
        except Exception as error:
            raise RunFailure(f"MLflow at {self.address.public} failed: {self.reason_for(error)}.") from None

    def reason_for(self, error: BaseException) -> str:
        return " ".join(self.address.redact(str(_root_cause(error))).split())[:_LONGEST_REASON].rstrip(".")

    def get_run(self, run_id: str) -> "Run | None":
        client = self.client()
        from mlflow.exceptions import MlflowException

        try:
            return client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def run_of(self, folder: Path, experiment: str, name: str, start_time: float) -> "Run":
        """The MLflow run that mirrors a folder, created if need be. Call it under `sending_lock`."""
        here = location(folder, self.address)
        record = read_record(folder) or update_record(folder, **here)
        run = self.get_run(record.run_id) if record.run_id else None
        if run is None:
            experiment_id = self._experiment_id(experiment)
            found = self.client().search_runs([experiment_id], f"tags.`{TOKEN_TAG}` = '{record.token}'")
            tags = {TOKEN_TAG: record.token}
            run = found[0] if found else self.client().create_run(experiment_id, int(start_time * 1000), tags, name)
        update_record(folder, **here, run_id=run.info.run_id, experiment_id=run.info.experiment_id)
        return run

    def upload(self, run: "Run", file: Path, destination: str) -> None:
        # Not the client's log_artifact, which remembers where a run's artifacts were before a move.
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        client = self.client(payload_bytes=file.stat().st_size)
        repository = get_artifact_repository(run.info.artifact_uri, tracking_uri=client.tracking_uri)
        repository.log_artifact(str(file), destination or None)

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

            artifacts = local_store.new_artifact_location(self.address.file) if self.address.file else None
            tags = {"mlflow.experimentKind": "custom_model_development"}
            try:
                return self.client().create_experiment(name, artifacts, tags)
            except MlflowException:  # Another job may have been faster.
                if (experiment := self.client().get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage == "deleted":
            raise RunFailure(
                f"The MLflow experiment {name!r} was deleted, and keeps its name. Restore it with `mlflow "
                f"experiments restore -x {experiment.experiment_id}`, or change tracking.experiment "
                "in the run's config.yaml."
            )
        return str(experiment.experiment_id)


def require_not_deleted(run: "Run", folder: Path) -> None:
    if run.info.lifecycle_stage == "deleted":
        raise RunFailure(
            f"The MLflow run {run.info.run_id}, or its experiment, was deleted. Restore it, "
            f"or delete {folder / RECORD_FILE} to have it sent as a new run."
        )


def _root_cause(error: BaseException) -> BaseException:
    """The innermost system error, if any: "Connection refused" says more than the layers around it."""
    root, inner = error, error.__cause__ or error.__context__
    while inner is not None:
        if isinstance(inner, OSError):
            root = inner
        inner = inner.__cause__ or inner.__context__
    return root
