"""From a run's folder to its store, and from an MLflow run id back to the folder.

A folder may be anyone's, so the store that it names counts only if it is also the user's.
"""

import logging
import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rlrun.config.trees import lookup
from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.storage.folder import RunFolder
from rlrun.storage.sweep_file import holds_sweep, read_sweep
from rlrun.tracking.address import DEFAULT_STORE, OFF, Address, current_address, resolve_address, without_credentials
from rlrun.tracking.description import FOLDER_TAG, TOKEN_TAG, folders_in
from rlrun.tracking.identity import is_folder_of
from rlrun.tracking.known_stores import is_known
from rlrun.tracking.local_store import is_missing, tags_of_run
from rlrun.tracking.record import Record, read_record
from rlrun.tracking.store import Store
from rlrun.tracking.tracker import Tracker

_RUN_ID = re.compile(r"[0-9a-f]{32}")

log = logging.getLogger(__name__)


def address_of_run(folder: RunFolder, uri: str | None, cwd: Path) -> Address | None:
    """The store that an existing run or sweep is sent to: the user's `uri`, else its own store, else the default."""
    if uri is not None:
        return resolve_address(uri, cwd)
    if _saved_uri(folder).lower() == OFF:
        return None
    return own_store(folder, cwd) or resolve_address(None, cwd)


def own_store(folder: RunFolder, cwd: Path) -> Address | None:
    """The store that a run was last sent to, or was meant for. None if that is out of reach, or not the user's."""
    record = read_record(folder.path) or Record(store=_saved_uri(folder))
    if not record.store or record.store.lower() == OFF:
        return None
    if address := _local_store_holding(folder, record):
        return address
    if not _is_users(record.store, cwd):
        _say_not_contacted(record.store, f"run: rlrun sync {shlex.quote(str(folder.path))}")
        return None
    if _is_out_of_reach(Address(record.store), folder, record):
        return None
    address = resolve_address(record.store, cwd)
    return address and replace(address, is_given=False)


def uri_for_repeat(saved: object, cwd: Path) -> str | None:
    """The tracking.uri of a new run that starts from a run's config: the saved one, if that is the user's."""
    uri, current = str(saved or ""), current_address(None, cwd)
    if not uri or (current and uri == current.public):
        return None
    if uri.lower() == OFF or _is_users(uri, cwd):
        return uri
    _say_not_contacted(uri, "add")
    return None


def _is_users(uri: str, cwd: Path) -> bool:
    in_use = filter(None, [current_address(None, cwd), current_address(DEFAULT_STORE, cwd)])
    return is_known(uri) or uri in (address.public for address in in_use)


def _say_not_contacted(uri: str, how_to_send: str) -> None:
    uri = "".join(letter if letter.isprintable() else "?" for letter in without_credentials(uri))
    log.warning(
        "%s",
        f"The folder names the MLflow store {uri}, which is not known to be yours and was not contacted. "
        f"To send there, {how_to_send} {shlex.quote(f'tracking.uri={uri}')}",
    )


def _local_store_holding(folder: RunFolder, record: Record) -> Address | None:
    """A SQLite file of the user's that has this very run already. That holds wherever the two have been moved."""
    named = Address(record.store or "")
    if named.file is None or record.run_id is None:
        return None
    # A project copied with its store must use the copy, so the relative path comes first.
    for file in (_beside(folder, record, named.file), named.file):
        with suppress(OSError, ValueError):
            address = Address(Address.of_file(file).private + named.sqlite_options)
            is_own_file = file.is_file() and (file.stat().st_uid == os.getuid() or is_known(address.public))
            if is_own_file and tags_of_run(file, record.run_id).get(TOKEN_TAG) == record.token:
                return address
    return None


def _is_out_of_reach(address: Address, folder: RunFolder, record: Record) -> bool:
    """A store that was deleted is made again, but only where nothing has moved."""
    if file := address.file:
        return not (file.is_file() or (file.parent.is_dir() and _beside(folder, record, file) == file))
    return address.folder is not None and not address.folder.parent.is_dir()


def _beside(folder: RunFolder, record: Record, file: Path) -> Path:
    return Path(os.path.normpath(folder.path.resolve() / (record.store_relative or file)))


def is_run_id(reference: str) -> bool:
    """Whether `reference` has the form of an MLflow run id: 32 hexadecimal digits."""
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
    _correct_stale_status_in_mlflow(folder, uri, cwd)
    return folder


def _saved_uri(folder: RunFolder) -> str:
    with suppress(Refusal):  # A damaged file names no store.
        if holds_sweep(folder.path) and not folder.holds_run():
            return str(read_sweep(folder.path).get("uri") or "")
        return str(lookup(folder.read_config(), "tracking.uri") or "")
    return ""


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
        if RunFolder(path).holds_run() and is_folder_of(path, run_id, tags):
            return RunFolder(path.resolve())
    raise Refusal(f"The MLflow run {run_id} is no longer in {tags[FOLDER_TAG]}. Give the folder where it is now.")


def _tags_on_server(run_id: str, address: Address) -> dict[str, str]:
    if is_missing(address):
        return {}
    store = Store(address)
    with store.explaining_failures():
        run = store.get_run(run_id)
    return dict(run.data.tags) if run else {}


def _correct_stale_status_in_mlflow(folder: RunFolder, uri: str | None, cwd: Path) -> None:
    """Tell MLflow that a killed run is over, through a mirror process, which gives up on a dead server.

    A command that only reads a run contacts no store but the user's current one and the project's own.
    """
    record = read_record(folder.path)
    if not (record and record.run_id and record.status_sent in (None, "running")):
        return
    if folder.read_summary()["status"] != "interrupted":
        return
    address = _local_store_holding(folder, record)
    if not (address and address.file and address.file.parent in folder.path.parents):
        address = current_address(uri, cwd)
        if address is None or address.public != record.store:
            return
    tracker = Tracker(folder, address)
    tracker.start()
    tracker.finish()
