"""What MLflow is told about a run besides its metrics and files: name, params, tags and status."""

import getpass
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.config.trees import flatten
from rlrun.settings.env import env_title
from rlrun.storage.folder import warnings_in
from rlrun.tracking.address import Address, without_credentials
from rlrun.tracking.names import MAX_VALUE_LENGTH, valid_key

DEFAULT_EXPERIMENT = "rlrun"
TOKEN_TAG = "rlrun.token"
FOLDER_TAG = "rlrun.folder"
RELATIVE_FOLDER_TAG = "rlrun.folder_relative"
NAME_TAG = "rlrun.name"
WARNINGS_TAG = "rlrun.warnings"
PARENT_TAG = "mlflow.parentRunId"

MLFLOW_STATUS = {
    "running": "RUNNING",
    "finished": "FINISHED",
    "stopped": "FINISHED",
    "interrupted": "KILLED",
    "failed": "FAILED",
}


def experiment_name(config: dict[str, Any]) -> str:
    """The MLflow experiment that a saved config names, or the default one."""
    return str(config.get("tracking", {}).get("experiment") or DEFAULT_EXPERIMENT)


def run_name(config: dict[str, Any]) -> str:
    """The name shown in MLflow: `tracking.run_name`, or else one such as `ppo-cartpole-seed0`."""
    if chosen := config["tracking"].get("run_name"):
        return str(chosen)
    return f"{config['algo']['name']}-{env_title(config['env'])}-seed{config['seed']}"[:250]


def params_of(config: dict[str, Any]) -> dict[str, str]:
    """The config as MLflow params: dotted keys and text values, without credentials."""
    params = {key: str(value) for key, value in flatten(config).items() if value != {}}
    if "tracking.uri" in params:
        params["tracking.uri"] = without_credentials(params["tracking.uri"])
    return _acceptable(params)


def tags_of(config: dict[str, Any], summary: dict[str, Any]) -> dict[str, str]:
    """A run's MLflow tags: the user's own, then its name, its status, any error or warnings, and its resumes."""
    tags = {
        "mlflow.source.name": "rlrun",
        **(config["tracking"].get("tags") or {}),
        NAME_TAG: run_name(config),
        "rlrun.status": summary["status"],
    }
    if summary.get("error"):
        tags["rlrun.error"] = summary["error"]
    if warnings := warnings_in(summary):
        tags[WARNINGS_TAG] = ", ".join(warning["kind"] for warning in warnings)
    if summary.get("resumes"):
        tags["rlrun.resumes"] = json.dumps([resume["step"] for resume in summary["resumes"]])
    return _acceptable(tags)


def creator_tags() -> dict[str, str]:
    """The tags that the UI shows as "Source" and "Created by"."""
    tags = {"mlflow.source.name": "rlrun"}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        tags["mlflow.user"] = getpass.getuser()
    return _acceptable(tags)


def folder_tags(folder: Path, address: Address) -> dict[str, str]:
    """The tags that record where an MLflow run's folder is: absolutely, and relative to a SQLite store."""
    tags = {FOLDER_TAG: str(folder.resolve())}
    if address.file:
        tags[RELATIVE_FOLDER_TAG] = os.path.relpath(folder.resolve(), address.file.parent)
    return _acceptable(tags)


def folders_in(tags: dict[str, str], address: Address) -> list[Path]:
    """The folders that `folder_tags` recorded. The relative one is first, so a copied project finds its own copy."""
    beside = [address.file.parent / tags[RELATIVE_FOLDER_TAG]] if address.file and RELATIVE_FOLDER_TAG in tags else []
    return [*beside, Path(tags[FOLDER_TAG])]


def changed_param_tags(params: dict[str, str], logged: dict[str, str], tags: dict[str, str]) -> dict[str, str]:
    """A `resumed.KEY` tag for each param that a resume changed, since MLflow lets no param change."""
    return {
        tag: value
        for key, value in params.items()
        if (tag := valid_key(f"resumed.{key}")) in tags or logged.get(key, value) != value
    }


def _acceptable(entries: dict[str, Any]) -> dict[str, str]:
    return {valid_key(str(key)): _as_text(value) for key, value in entries.items()}


def _as_text(value: Any) -> str:
    """A file name may hold bytes that are no text."""
    return str(value).encode(errors="backslashreplace").decode()[:MAX_VALUE_LENGTH]
