"""Whether a folder and an MLflow run belong together."""

from contextlib import suppress
from pathlib import Path

from rlrun.errors import Refusal
from rlrun.storage.folder import RunFolder
from rlrun.tracking.description import TOKEN_TAG
from rlrun.tracking.record import is_id, read_record


def is_folder_of(path: Path, run_id: str, tags: dict[str, str]) -> bool:
    """Whether `path` is this MLflow run's folder. Its name does not tell, as another run may have taken it."""
    if record := read_record(path):
        return record.token == tags.get(TOKEN_TAG)
    return run_id_in_summary(path) == run_id


def run_id_in_summary(path: Path) -> str | None:
    """The MLflow run id in a folder's summary.json, or None if it is missing or malformed."""
    with suppress(Refusal):
        run_id = RunFolder(path).read_summary().get("mlflow_run_id")
        return run_id if is_id(run_id) else None
    return None
