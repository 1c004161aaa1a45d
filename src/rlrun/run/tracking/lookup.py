"""From a run's folder to its store, and from an MLflow run id back to the folder."""

import os
import re
from pathlib import Path

from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.run.folder import RunFolder
from rlrun.run.tracking.address import OFF, Address, resolve_address, without_credentials
from rlrun.run.tracking.description import FOLDER_TAG, TOKEN_TAG, folders_in
from rlrun.run.tracking.local_store import tags_of_run
from rlrun.run.tracking.record import Record, read_record
from rlrun.run.tracking.store import Store
from rlrun.run.tracking.sweep import holds_sweep
from rlrun.run.tracking.tracker import Tracker

_RUN_ID = re.compile(r"[0-9a-f]{32}")


def address_of_run(folder: RunFolder, uri: str | None, cwd: Path) -> Address | None:
    """Where an existing run goes on: at `uri`, else in its own store, else in the default one."""
    if uri is not None:
        return resolve_address(uri, cwd)
    if _saved_uri(folder).lower() == OFF:
        return None
    return own_store(folder, cwd) or resolve_address(None, cwd)


def own_store(folder: RunFolder, cwd: Path) -> Address | None:
    """The store that a run was last sent to, or was meant for. None if that is a file out of reach."""
    record = read_record(folder.path) or Record(store=_saved_uri(folder))
    if not record.store:
        return None
    file = Address(record.store).file
    if file is None:
        return resolve_address(record.store, cwd)
    # A project copied with its store must use the copy, so the relative path comes first.
    beside = Path(os.path.normpath(folder.path.resolve() / (record.store_relative or file)))
    for candidate in (beside, file):
        if tags_of_run(candidate, record.run_id) if record.run_id else candidate.is_file():
            return Address.of_file(candidate)
    # Nothing has moved, but the store was deleted or never made.
    return Address.of_file(file) if beside == file and file.parent.is_dir() else None


def is_run_id(reference: str) -> bool:
    return _RUN_ID.fullmatch(reference) is not None


def find_run(reference: str, cwd: Path, uri: str | None = None) -> RunFolder:
    """The run that a folder or an MLflow run id names. A stale "running" status is corrected on the way."""
    folder = RunFolder(typed_path(reference, cwd).resolve())
    if not folder.holds_run():
        if is_run_id(reference):
            folder = _folder_of_run_id(reference, resolve_address(uri, cwd))
        else:
            raise Refusal(_why_no_run(reference, folder.path))
    folder.correct_stale_status()
    _correct_stale_status_in_mlflow(folder, cwd)
    return folder


def _saved_uri(folder: RunFolder) -> str:
    return str(folder.read_config().get("tracking", {}).get("uri") or "")


def _why_no_run(reference: str, path: Path) -> str:
    if holds_sweep(path):
        return f"{reference} is a sweep, not a run. Give one of the run folders inside it."
    problem = "holds no run (no config.yaml and summary.json)" if path.is_dir() else "is not a folder"
    return f"{without_credentials(reference)} {problem}. Give a run's folder, or an MLflow run id."


def _folder_of_run_id(run_id: str, address: Address | None) -> RunFolder:
    if address is None:
        raise Refusal(f"{run_id} cannot be looked up with tracking.uri={OFF}. Give the run's folder.")
    tags = tags_of_run(address.file, run_id) if address.file else _tags_on_server(run_id, address)
    if FOLDER_TAG not in tags:
        raise Refusal(
            f"{address.public} has no rlrun run with the id {run_id}. "
            "Name its store in tracking.uri or MLFLOW_TRACKING_URI, or give the run's folder."
        )
    for path in folders_in(tags, address):
        if holds_sweep(path):
            raise Refusal(f"{run_id} is the sweep in {path.resolve()}, not a run. Give one of its runs.")
        record = read_record(path)
        # Another run may since have taken the folder's name.
        if RunFolder(path).holds_run() and record and record.token == tags.get(TOKEN_TAG):
            return RunFolder(path.resolve())
    raise Refusal(f"The MLflow run {run_id} is no longer in {tags[FOLDER_TAG]}. Give the folder where it is now.")


def _tags_on_server(run_id: str, address: Address) -> dict[str, str]:
    store = Store(address)
    with store.explaining_failures():
        run = store.get_run(run_id)
    return dict(run.data.tags) if run else {}


def _correct_stale_status_in_mlflow(folder: RunFolder, cwd: Path) -> None:
    """Through a mirror process, which keeps MLflow out of this one and gives up on a dead server."""
    record = read_record(folder.path)
    if not (record and record.run_id and record.status_sent in (None, "running")):
        return
    if folder.read_summary()["status"] == "interrupted":
        tracker = Tracker(folder, own_store(folder, cwd))
        tracker.start()
        tracker.finish()
