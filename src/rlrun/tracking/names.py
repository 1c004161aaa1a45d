"""Names in MLflow: those of a sweep's jobs, and its rules for keys, which it enforces by rejecting a whole batch."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from rlrun.config.library import GROUPS
from rlrun.errors import Refusal
from rlrun.extras import require_extra

if TYPE_CHECKING:
    from rlrun.settings.run import TrackingSettings

MAX_KEY_LENGTH = 250
MAX_VALUE_LENGTH = 5000  # The least that any of MLflow's databases holds in a param or a tag.
_RESERVED_TAGS = ("rlrun.", "mlflow.runName", "mlflow.parentRunId")


@lru_cache(maxsize=4096)
def valid_key(key: str) -> str:
    """The key itself if MLflow accepts it, else the nearest one that it does."""
    parts = re.sub(r"[^/\w.\- :]", "_", key)[:MAX_KEY_LENGTH].split("/")
    path = "/".join(part for part in parts if part not in ("", ".", ".."))
    return re.sub(r"^\.\.", "__", path) or "_"


def job_name(number: int, swept: Mapping[str, str]) -> str | None:
    """A job's name, such as `#3 ppo lr=0.01 seed=1`. The UI shows only its start, so that is what must differ."""
    endings = [key.rpartition(".")[2] for key in swept]
    words = [
        value if key in (*GROUPS, "experiment") else f"{ending if endings.count(ending) == 1 else key}={value}"
        for ending, (key, value) in zip(endings, swept.items(), strict=True)
    ]
    return " ".join([f"#{number}", *words]) if words else None


def check_tracking(settings: "TrackingSettings") -> None:
    """Refuse names and tags that MLflow would reject, and another tracker that is not installed."""
    for tracker in ("tensorboard", "wandb"):
        if getattr(settings, tracker):
            require_extra(tracker, f"tracking.{tracker}=true")
    for key, name in (("experiment", settings.experiment), ("run_name", settings.run_name)):
        if name is not None and not name.strip():
            raise Refusal(f"tracking.{key}={name!r} is blank. Give a name, or leave the key out.")
    for key, value in settings.tags.items():
        if key != valid_key(key):
            raise Refusal(
                f"tracking.tags has the key {key!r}, which MLflow rejects. A key holds up to "
                f"{MAX_KEY_LENGTH} letters, digits, spaces and _ - . : / such as {valid_key(key)!r}."
            )
        if key.startswith(_RESERVED_TAGS):
            raise Refusal(f"tracking.tags has the key {key!r}, which rlrun sets itself. Choose another.")
        if len(str(value)) > MAX_VALUE_LENGTH:
            raise Refusal(
                f"tracking.tags.{key} is {len(str(value))} characters long. Shorten it to {MAX_VALUE_LENGTH}."
            )
