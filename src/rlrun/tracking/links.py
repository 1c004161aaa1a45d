"""Links into the MLflow UI, and the command that serves it."""

import shlex
from pathlib import Path

from rlrun.storage.folder import RunFolder
from rlrun.tracking import pages
from rlrun.tracking.address import Address
from rlrun.tracking.record import Record, read_record

UI_HOST = "127.0.0.1"
UI_PORT = 5000


def runs_table_link(server: str, experiment_id: str, view: str | None = None) -> str:
    """The UI's page with the table of an experiment's runs."""
    return f"{server}/{pages.runs_table(experiment_id, view)}"


def record_in_store(folder: Path, address: Address | None) -> Record | None:
    """The folder's tracking record, if it is for this very folder and for a run in this store."""
    if address is None or (record := read_record(folder)) is None:
        return None
    is_current = (record.folder, record.store) == (str(folder.resolve()), address.public)
    return record if is_current and record.run_id else None


def run_link(folder: Path, address: Address | None) -> str | None:
    """The page of a run or a sweep in the UI. None if it has not been sent, or the store is a hosted one."""
    if address is None or address.is_hosted or (record := record_in_store(folder, address)) is None:
        return None
    return f"{_server(address)}/{pages.RunPages(str(record.experiment_id), str(record.run_id)).result()}"


def open_instructions(folder: RunFolder, address: Address | None) -> list[str]:
    """The lines that tell how to see a run's page; no lines if it has not reached MLflow."""
    if address is None or (record := record_in_store(folder.path, address)) is None:
        return []
    return _instructions(address, record, run_link(folder.path, address))


def open_sweep_instructions(sweep_path: Path, address: Address | None) -> list[str]:
    """The lines that tell how to see a sweep's result and its runs; no lines if it has not reached MLflow."""
    if address is None or (record := record_in_store(sweep_path, address)) is None:
        return []
    table = runs_table_link(_server(address), str(record.experiment_id), record.run_id)
    more = [] if address.is_hosted else [f"Its runs: {table}"]
    return [*_instructions(address, record, run_link(sweep_path, address)), *more]


def _instructions(address: Address, record: Record, link: str | None) -> list[str]:
    if address.is_hosted:
        return [f"In {address.public}: experiment {record.experiment_id}, run {record.run_id}"]
    if address.is_web_server:
        return [f"Open: {link}"]
    return [f"Start the UI: rlrun ui {shlex.quote(f'tracking.uri={address.public}')}", f"Then open: {link}"]


def _server(address: Address) -> str:
    return address.public if address.is_web_server else f"http://{UI_HOST}:{UI_PORT}"
