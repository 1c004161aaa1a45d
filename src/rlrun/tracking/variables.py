"""The MLFLOW_* environment variables that MLflow's client does not read: rlrun uses each, or warns that it does not."""

import os

from rlrun.errors import Refusal
from rlrun.tracking.address import Address
from rlrun.tracking.description import DEFAULT_EXPERIMENT
from rlrun.tracking.inquiry import ask_mlflow
from rlrun.tracking.local_store import is_missing

_LONGEST_EXPERIMENT_NAME = 256
_NOT_USED = {
    "MLFLOW_RUN_ID": "each run gets an MLflow run of its own, which `rlrun resume` continues",
    "MLFLOW_RUN_CONTEXT": "give tags in tracking.tags",
    "MLFLOW_TRACKING_DIR": "name the store in MLFLOW_TRACKING_URI",
    "MLFLOW_SYSTEM_METRICS_SAMPLING_INTERVAL": "system metrics are sampled every 10 seconds",
}


def choose_experiment(chosen: str | None, address: Address | None) -> str:
    """A new run's experiment: `chosen`, else the one in MLFLOW_EXPERIMENT_NAME or _ID, else the default."""
    if chosen is not None:
        return chosen
    name, experiment_id = os.environ.get("MLFLOW_EXPERIMENT_NAME", ""), os.environ.get("MLFLOW_EXPERIMENT_ID", "")
    if name.isspace() or len(name) > _LONGEST_EXPERIMENT_NAME:
        raise Refusal(f"MLFLOW_EXPERIMENT_NAME={name!r}: give a name of 1 to {_LONGEST_EXPERIMENT_NAME} characters.")
    if not (experiment_id and address):
        return name or DEFAULT_EXPERIMENT
    found = _name_of_experiment(experiment_id, address)
    if name not in ("", found):
        raise Refusal(
            f"MLFLOW_EXPERIMENT_ID={experiment_id} is the experiment {found!r}, "
            f"but MLFLOW_EXPERIMENT_NAME is {name!r}. Unset one of them, or give tracking.experiment."
        )
    return found


def _name_of_experiment(experiment_id: str, address: Address) -> str:
    try:
        if is_missing(address):
            raise ValueError("There is no such store yet")
        return ask_mlflow(address.private, experiment_id)
    except ValueError as problem:
        raise Refusal(
            f"MLFLOW_EXPERIMENT_ID={experiment_id} cannot be looked up in {address.public}. {problem}.\n"
            "Unset it, or give the experiment's name in tracking.experiment."
        ) from None


def has_workspaces() -> bool:
    """Whether a database that is opened directly is divided into workspaces. A server decides that itself."""
    return _is_on("MLFLOW_ENABLE_WORKSPACES")


def notes_on_unused_variables(address: Address) -> list[str]:
    """A warning for each MLFLOW_* variable that is set but has no effect on a run in this store."""
    unused = dict(_NOT_USED)
    if not (address.is_web_server or address.is_hosted or has_workspaces()):
        unused["MLFLOW_WORKSPACE"] = "it needs a server, or a database and MLFLOW_ENABLE_WORKSPACES=true"
    return [f"{name} is set, but rlrun does not use it: {why}." for name, why in unused.items() if _is_on(name)]


def _is_on(name: str) -> bool:
    return os.environ.get(name, "").lower() not in ("", "0", "false")
