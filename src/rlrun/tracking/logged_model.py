"""Lists a run's saved model in MLflow's Models tab, from where it can be registered and served."""

import hashlib
import re
from typing import TYPE_CHECKING, Any

from rlrun.storage.folder import RunFolder, scored_by
from rlrun.tracking.description import creator_tags
from rlrun.tracking.store import Store
from rlrun.tracking.uploads import files_under

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel, Run

_DIGEST_TAG = "rlrun.model"
_PARAMS = ("algo.name", "env.name", "env.id", "seed")


def send_model(store: Store, run: "Run", folder: RunFolder, summary: dict[str, Any], params: dict[str, str]) -> None:
    """Send artifacts/model as a logged model, unless MLflow has it. A run that was extended gets one for each end."""
    from mlflow.entities import LoggedModelOutput

    files = {file: place for file, place in files_under(folder.artifacts).items() if place.split("/")[0] == "model"}
    if (weights := folder.artifacts / "model" / "model.onnx") not in files:
        return
    with weights.open("rb") as content:
        digest = f"{run.info.run_id}-{hashlib.file_digest(content, 'sha256').hexdigest()[:12]}"
    if run.data.tags.get(_DIGEST_TAG) == digest:  # It stays deleted if the user has deleted it.
        return
    facts = {key: params.get(key) for key in _PARAMS} | {
        key: summary.get(key) for key in (scored_by(summary).key, "steps")
    }
    model = _find_or_create(store, run, digest, {key: str(value) for key, value in facts.items() if value is not None})
    for file, place in files.items():
        store.upload_to(model.artifact_location, file, place.removeprefix("model").lstrip("/"))
    store.client().finalize_logged_model(model.model_id, "READY")
    if model.model_id not in [output.model_id for output in (run.outputs.model_outputs if run.outputs else ())]:
        store.client().log_outputs(run.info.run_id, [LoggedModelOutput(model.model_id, int(summary.get("steps", 0)))])
    store.client().set_tag(run.info.run_id, _DIGEST_TAG, digest, synchronous=True)


def _find_or_create(store: Store, run: "Run", digest: str, params: dict[str, str]) -> "LoggedModel":
    """An earlier attempt may have broken off after the creation."""
    experiment_id = run.info.experiment_id
    if found := store.client().search_logged_models([experiment_id], f"tags.`{_DIGEST_TAG}` = '{digest}'"):
        return found[0]
    name = re.sub(r"""[/:.%"']""", "_", run.info.run_name)  # MLflow rejects these.
    tags = creator_tags() | {_DIGEST_TAG: digest}
    return store.client().create_logged_model(experiment_id, name, run.info.run_id, tags, params)
