"""From an MLflow experiment's name to the folders of its runs."""

from rlrun.errors import Refusal, suggest
from rlrun.storage.folder import RunFolder
from rlrun.tracking.address import Address, without_credentials
from rlrun.tracking.description import FOLDER_TAG, NAME_TAG, folders_in
from rlrun.tracking.identity import is_folder_of
from rlrun.tracking.local_store import is_missing, tags_in_experiment
from rlrun.tracking.store import Store

Tags = dict[str, str]


def folders_of_experiment(name: str, address: Address | None) -> list[RunFolder]:
    """The run folders of an MLflow experiment, without the runs that were deleted in the UI.

    A run whose folder has been moved or deleted gets a placeholder that holds no run.
    """
    problem = f"{without_credentials(name)} is not a folder with runs in it"
    if address is None or is_missing(address):
        raise Refusal(f"{problem}, and there is no MLflow store here to hold such an experiment. Set tracking.uri.")
    names, runs = tags_in_experiment(address.file, name) if address.file else _ask_server(name, address)
    if name not in names:
        raise Refusal(f"{problem}, nor an experiment in {address.public}. {suggest(name, names)}")
    # A sweep's parent run has no name tag.
    return [_folder_of(run, tags, address) for run, tags in runs.items() if FOLDER_TAG in tags and NAME_TAG in tags]


def _folder_of(run_id: str, tags: Tags, address: Address) -> RunFolder:
    for path in folders_in(tags, address):
        if is_folder_of(path, run_id, tags):
            return RunFolder(path.resolve())
    return RunFolder(path.with_name(f"{path.name} (moved or deleted)"))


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
