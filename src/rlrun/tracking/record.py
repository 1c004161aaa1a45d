"""tracking.json: which MLflow run mirrors a run's or a sweep's folder, and in which store."""

import json
import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from rlrun.files import write_atomically
from rlrun.tracking.address import Address

RECORD_FILE = "tracking.json"
_LOCK_WAIT_SECONDS = 300


@dataclass(frozen=True)
class Record:
    """The contents of tracking.json: a folder's store and MLflow run, and the last status sent."""

    # Noted before the MLflow run is created and set as its tag, so that a crash cannot lose the run.
    token: str = field(default_factory=lambda: os.urandom(16).hex())
    folder: str | None = None
    store: str | None = None
    # From the folder to a SQLite store: still true when a project is moved as a whole.
    store_relative: str | None = None
    run_id: str | None = None
    experiment_id: str | None = None
    status_sent: str | None = None


def location(folder: Path, address: Address) -> dict[str, str | None]:
    """The fields of a record that say where its folder and its store are."""
    folder = folder.resolve()
    relative = os.path.relpath(address.file, folder) if address.file else None
    return {"folder": str(folder), "store": address.public, "store_relative": relative}


def read_record(folder: Path) -> Record | None:
    """A folder's tracking record, or None if it is missing or damaged."""
    try:
        fields = json.loads((folder / RECORD_FILE).read_bytes())
        record = Record(**fields)
        ids = (fields["token"], record.run_id or "none", record.experiment_id or "none")
        is_text = all(value is None or (isinstance(value, str) and "\0" not in value) for value in fields.values())
        return record if is_text and all(map(is_id, ids)) else None
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None


def is_id(value: object) -> bool:
    """Whether a value is safe to use as an id in MLflow's queries and in links."""
    return isinstance(value, str) and re.fullmatch(r"[\w.-]{1,255}", value, re.ASCII) is not None


def update_record(folder: Path, /, **changes: Any) -> Record:
    """Change some fields, starting a record if there is none. Call it under `sending_lock`."""
    old = read_record(folder)
    new = replace(old or Record(), **changes)
    if new != old:
        write_atomically(folder / RECORD_FILE, json.dumps(asdict(new), indent=2) + "\n")
    return new


def sending_lock(folder: Path) -> BaseFileLock:
    """The lock that lets one process at a time compare a folder with MLflow and send the difference."""
    return FileLock(folder / ".tracking.lock", timeout=_LOCK_WAIT_SECONDS)


def claim(folder: Path, address: Address) -> None:
    """Note that a run trains here and belongs in this store, whether or not the store can be reached."""
    with sending_lock(folder):
        record = read_record(folder) or Record()
        here = location(folder, address)
        if record.store == address.public and _is_copy(folder, record):
            # The copy and its original may go different ways from here, so they cannot share curves.
            (folder / RECORD_FILE).unlink()
        elif record.store != address.public:
            here |= {"run_id": None, "status_sent": None}  # If this store has the run, the token finds it.
        update_record(folder, **here)


def _is_copy(folder: Path, record: Record) -> bool:
    if record.folder in (None, str(folder.resolve())):
        return False
    original = read_record(Path(str(record.folder)))
    return original is not None and original.token == record.token and not folder.samefile(str(record.folder))
