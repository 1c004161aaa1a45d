"""From an MLflow experiment's name to the folders of its runs."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from rlrun.errors import Refusal, suggest
from rlrun.storage.folder import RunFolder
from rlrun.tracking.address import Address, without_credentials
from rlrun.tracking.description import FOLDER_TAG, NAME_TAG, folders_in
from rlrun.tracking.identity import is_folder_of
from rlrun.tracking.local_store import is_missing
from rlrun.tracking.store import Store

Tags = dict[str, str]

_TAGS_OF_EXPERIMENT = """
    SELECT run_uuid, key, value FROM tags JOIN runs USING (run_uuid) JOIN experiments USING (experiment_id)
    WHERE experiments.name = ? AND runs.lifecycle_stage = 'active' AND key LIKE 'rlrun.%' ORDER BY start_time
"""


def folders_of_experiment(name: str, address: Address | None) -> list[RunFolder]:
    """Runs deleted in the UI are left out. The folder of a run that is out of reach holds no run."""
    problem = f"{without_credentials(name)} is not a folder with runs in it"
    if address is None or is_missing(address):
        raise Refusal(f"{problem}, and there is no MLflow store here to hold such an experiment. Set tracking.uri.")
    names, runs = _read_file(name, address.file) if address.file else _ask_server(name, address)
    if name not in names:
        raise Refusal(f"{problem}, nor an experiment in {address.public}. {suggest(name, names)}")
    # A sweep's parent run has no name tag.
    return [_folder_of(run, tags, address) for run, tags in runs.items() if FOLDER_TAG in tags and NAME_TAG in tags]


def _folder_of(run_id: str, tags: Tags, address: Address) -> RunFolder:
    for path in folders_in(tags, address):
        if is_folder_of(path, run_id, tags):
            return RunFolder(path.resolve())
    return RunFolder(path.with_name(f"{path.name} (moved or deleted)"))


def _read_file(name: str, file: Path) -> tuple[list[str], dict[str, Tags]]:
    """Straight from SQLite: MLflow would take seconds to import, and would load every param."""
    runs: dict[str, Tags] = defaultdict(dict)
    with closing(sqlite3.connect(file, timeout=20)) as database:
        names = [row[0] for row in database.execute("SELECT name FROM experiments WHERE lifecycle_stage = 'active'")]
        for run_id, key, value in database.execute(_TAGS_OF_EXPERIMENT, (name,)):
            runs[run_id][key] = value
    return names, runs


def _ask_server(name: str, address: Address) -> tuple[list[str], dict[str, Tags]]:
    store = Store(address)
    with store.explaining_failures():
        experiment = store.client().get_experiment_by_name(name)
        if experiment is None or experiment.lifecycle_stage != "active":
            return [other.name for other in store.client().search_experiments()], {}
        runs: dict[str, Tags] = {}
        token = None
        while True:
            page = store.client().search_runs([experiment.experiment_id], page_token=token)
            runs |= {run.info.run_id: run.data.tags for run in page}
            if not (token := page.token):
                return [name], runs
