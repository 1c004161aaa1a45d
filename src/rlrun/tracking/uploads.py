"""Sends a folder's files to an MLflow run, each only when it has changed."""

import hashlib
import os
import re
import textwrap
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.files import is_inside
from rlrun.storage.folder import RunFolder
from rlrun.system.logs import warn_once
from rlrun.tracking.names import MAX_VALUE_LENGTH
from rlrun.tracking.store import Store

if TYPE_CHECKING:
    from mlflow.entities import Run

Stamp = tuple[int, int, int]

_DIGESTS_TAG = "rlrun.files."
_SECONDS_BETWEEN_NOTES = 1.0  # Setting a tag costs more than sending a small file.


def stamp(file: Path) -> Stamp | None:
    """A file's inode, size and modification time, which change whenever it does. None if it is missing."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def files_under(folder: Path) -> dict[Path, str]:
    """Each file under an artifacts/ folder, with its folder in MLflow. Hidden files are still being written."""
    if not _may_upload(folder, folder.parent):
        return {}
    files = (file for file in sorted(folder.rglob("[!.]*")) if _may_upload(file, folder.parent) and file.is_file())
    return {file: "/".join(file.relative_to(folder).parts[:-1]) for file in files}


def files_of_run(folder: RunFolder) -> dict[Path, str]:
    """Each file that a run uploads, with its folder in MLflow. Links out of the run's folder are left out."""
    records = dict.fromkeys([folder.config_file, folder.summary_file, folder.log_file], "")
    policies = {folder.checkpoints / f"{name}.safetensors": "checkpoints" for name in ("last", "best")}
    own = {file: destination for file, destination in (records | policies).items() if _may_upload(file, folder.path)}
    return own | files_under(folder.artifacts)


def _may_upload(path: Path, folder: Path) -> bool:
    """A folder may come from someone else, and its links must not get the user's other files uploaded."""
    if not (inside := is_inside(path, folder)):
        warn_once(f"{str(path)!r} is not sent to MLflow: a symbolic link leads out of its run's or sweep's folder.")
    return inside


class Uploads:
    """Uploads changed files to an MLflow run. Their digests are kept in its tags, so no later process resends them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sent: dict[Path, Stamp] = {}

    def pending(self, files: dict[Path, str]) -> dict[Path, Stamp]:
        return {file: now for file in files if (now := stamp(file)) and now != self._sent.get(file)}

    def send(self, run: "Run", files: dict[Path, str]) -> None:
        tags = {key: value for key, value in sorted(run.data.tags.items()) if key.startswith(_DIGESTS_TAG)}
        digests = dict(re.findall(r"(\w+)=(\w+)", " ".join(tags.values())))
        stored_in = cache(partial(self._store.files_in, run))
        sent, note_by = {}, time.monotonic() + _SECONDS_BETWEEN_NOTES
        try:
            for file, now in self.pending(files).items():
                with suppress(FileNotFoundError):  # It was removed in the meantime.
                    name, content = _digests_of(file, files[file])
                    if digests.get(name) != content or file.name not in stored_in(files[file]):
                        self._store.upload(run, file, files[file])
                        digests[name] = content
                    sent[file] = now
                if time.monotonic() > note_by:
                    self._note(run, digests, tags)
                    note_by = time.monotonic() + _SECONDS_BETWEEN_NOTES
        except Exception:
            with suppress(Exception):  # The next try then skips what did arrive. The first error is the one to report.
                self._note(run, digests, tags)
            raise
        self._note(run, digests, tags)
        self._sent |= sent

    def _note(self, run: "Run", digests: dict[str, str], tags: dict[str, str]) -> None:
        """Save the digests in as many tags as they need. `tags` holds those tags' current values."""
        entries = " ".join(f"{name}={content}" for name, content in digests.items())
        for number, value in enumerate(textwrap.wrap(entries, MAX_VALUE_LENGTH)):
            if tags.get(key := f"{_DIGESTS_TAG}{number:03}") != value:
                self._store.client().set_tag(run.info.run_id, key, value, synchronous=True)
                tags[key] = value


def _digests_of(file: Path, destination: str) -> tuple[str, str]:
    """The digests of a file's name in MLflow and of its content."""
    name = hashlib.sha256(os.fsencode(f"{destination}/{file.name}"))
    with file.open("rb") as content:
        return name.hexdigest()[:12], hashlib.file_digest(content, "sha256").hexdigest()[:12]
