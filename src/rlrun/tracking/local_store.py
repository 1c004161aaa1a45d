"""A SQLite store that needs no set-up: safe to create from many processes, and to move."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock

from rlrun.files import cache_folder, is_inside
from rlrun.tracking.address import Address

ARTIFACTS = "mlruns"
# Only locations of this form are ours to repair; other tools may share the store.
_OWN_LOCATION = re.compile(rf"file://(?P<path>.*/{ARTIFACTS}/(?P<name>rlrun-\w+))")
_DEFAULT_EXPERIMENT_LOCATION = f"file:///nowhere/{ARTIFACTS}/rlrun-default"
_COLUMNS_WITH_LOCATIONS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_TAGS_OF_EXPERIMENT = """
    SELECT run_uuid, key, value FROM tags JOIN runs USING (run_uuid) JOIN experiments USING (experiment_id)
    WHERE experiments.name = ? AND runs.lifecycle_stage = 'active' AND key LIKE 'rlrun.%' ORDER BY start_time
"""


def database_url(file: Path) -> str:
    """The URL that MLflow needs, escaped in the way that the installed SQLAlchemy expects."""
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file)).render_as_string()


def new_artifact_location(file: Path) -> str:
    """A new experiment's artifact folder, beside the database. MLflow would put it in the working directory."""
    return (file.parent / ARTIFACTS / f"rlrun-{os.urandom(4).hex()}").as_uri()


def create_store(file: Path) -> None:
    """Make an empty store, unless there is one. Copying a cached one is seconds faster than migrating."""
    from mlflow.version import VERSION

    if _exists(file):
        return
    template = cache_folder() / f"empty-mlflow-{VERSION}.db"
    with suppress(OSError):  # A cache that cannot be written only costs time.
        _create_once(template, copy_of=None)
    _create_once(file, copy_of=template)


def repair_artifact_paths(file: Path) -> None:
    """Point the artifact paths beside the database again after a move, since MLflow stores absolute ones."""
    with _database(file) as database:
        experiments = database.execute("SELECT experiment_id, artifact_location FROM experiments").fetchall()
        for experiment_id, old in experiments:
            if not (own := _OWN_LOCATION.fullmatch(old or "")):
                continue
            beside = file.parent / ARTIFACTS / own["name"]
            left_behind = Path(unquote(own["path"])).exists() and not beside.exists()
            if old == beside.as_uri() or left_behind:
                continue
            database.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", (beside.as_uri(), experiment_id)
            )
            for table, column in _COLUMNS_WITH_LOCATIONS:
                database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, beside.as_uri()))


def lies_beside(file: Path, artifact_uri: str, path: str) -> bool:
    """Whether an artifact would be written under the database's folder, with every link followed."""
    from mlflow.utils.file_utils import local_file_uri_to_path

    if not artifact_uri.startswith(("file:///", "/")):
        return False
    return is_inside(Path(f"{local_file_uri_to_path(artifact_uri)}/{path}"), file.parent)


def tags_in_experiment(file: Path, name: str) -> tuple[list[str], dict[str, dict[str, str]]]:
    """The names of all experiments, and rlrun's tags by run id for this one, read without importing MLflow."""
    runs: dict[str, dict[str, str]] = {}
    with _database(file) as database:
        names = [row[0] for row in database.execute("SELECT name FROM experiments WHERE lifecycle_stage = 'active'")]
        for run_id, key, value in database.execute(_TAGS_OF_EXPERIMENT, (name,)):
            runs.setdefault(run_id, {})[key] = value
    return names, runs


def is_store(file: Path) -> bool:
    """Whether `file` exists and is a SQLite database with MLflow's tables."""
    try:
        with _database(file) as database:
            database.execute("SELECT artifact_location FROM experiments LIMIT 1")
    except sqlite3.Error:
        return False
    return True


def is_missing(address: Address) -> bool:
    """Whether the store is a local one that opening would create."""
    return bool((address.file and not is_store(address.file)) or (address.folder and not address.folder.is_dir()))


def tags_of_run(file: Path, run_id: str) -> dict[str, str]:
    """A run's tags, read without importing MLflow. Empty if there is no such run, or no such store."""
    try:
        with _database(file) as database:
            return dict(database.execute("SELECT key, value FROM tags WHERE run_uuid = ?", (run_id,)))
    except sqlite3.Error:
        return {}


def _create_once(file: Path, copy_of: Path | None) -> None:
    """Build the store under a lock and a temporary name: MLflow's migration survives neither a race nor a kill."""
    file.parent.mkdir(parents=True, exist_ok=True)
    lock, partial = (file.with_name(f".{file.name}.{suffix}") for suffix in ("lock", "partial"))
    with FileLock(lock):
        if not _exists(file):
            for leftover in (partial, Path(f"{partial}-journal")):
                leftover.unlink(missing_ok=True)
            if copy_of and _is_sound(copy_of):
                shutil.copyfile(copy_of, partial)
            else:
                _migrate(partial)
            partial.replace(file)
    lock.unlink(missing_ok=True)  # With the store in place it guards nothing any more.


def _migrate(file: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    # MLflow keeps an engine for each URL; an option of no effect gives each migration a fresh one.
    url = f"{database_url(file)}?timeout=20.{int.from_bytes(os.urandom(4))}"
    SqlAlchemyStore(url, str(file.parent)).engine.dispose()
    with _database(file) as database:
        database.execute("UPDATE experiments SET artifact_location = ?", (_DEFAULT_EXPERIMENT_LOCATION,))


def _exists(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0


def _is_sound(file: Path) -> bool:
    try:
        with _database(file) as database:
            return _exists(file) and database.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.Error:
        return False


@contextmanager
def _database(file: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on a database that exists already."""
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, timeout=30)) as database, database:
        yield database
