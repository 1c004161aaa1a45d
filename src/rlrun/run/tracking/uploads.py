"""Sends a folder's files to an MLflow run, each only when it has changed."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.run.folder import RunFolder
from rlrun.run.tracking.store import Store

if TYPE_CHECKING:
    from mlflow.entities import Run

Stamp = tuple[int, int, int]


def stamp(file: Path) -> Stamp | None:
    """Changes whenever the file does."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def files_under(folder: Path) -> dict[Path, str]:
    """Each file with the folder that it goes to in MLflow. Hidden files are ones still being written."""
    files = (file for file in sorted(folder.rglob("[!.]*")) if file.is_file())
    return {file: "/".join(file.relative_to(folder).parts[:-1]) for file in files}


def files_of_run(folder: RunFolder) -> dict[Path, str]:
    records = dict.fromkeys([folder.config_file, folder.summary_file, folder.log_file], "")
    policies = {folder.checkpoints / f"{name}.safetensors": "checkpoints" for name in ("last", "best")}
    return records | policies | files_under(folder.artifacts)


class Uploads:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sent: dict[Path, Stamp] = {}

    def pending(self, files: dict[Path, str]) -> dict[Path, Stamp]:
        return {file: now for file in files if (now := stamp(file)) and now != self._sent.get(file)}

    def send(self, run: "Run", files: dict[Path, str]) -> None:
        for file, now in self.pending(files).items():
            with suppress(FileNotFoundError):  # It was removed in the meantime.
                self._store.upload(run, file, files[file])
                self._sent[file] = now
