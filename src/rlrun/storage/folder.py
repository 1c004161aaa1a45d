"""A run's folder: the source of truth about the run, wherever it is moved."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rlrun.config.registry import ALGORITHMS
from rlrun.config.saved_config import parse_config_text, read_config_file, write_config_file
from rlrun.errors import Refusal
from rlrun.files import write_atomically
from rlrun.settings.score import MEAN_RETURN, Score
from rlrun.storage.backup import newest_backup
from rlrun.storage.metric_rows import read_rows
from rlrun.system.logs import warn_once

# Long enough to outlast another command's glance at the lock, far too short to outlast a run.
_LOCK_WAIT_SECONDS = 1.0
_STATUSES = ("running", "finished", "stopped", "interrupted", "failed")
_NEEDED_KEYS: dict[str, Any] = {"steps": int, "eval_return": int | float | None, "resumes": list}


def blank_summary() -> dict[str, Any]:
    """The summary of a run that has just begun."""
    unknown = dict.fromkeys(("eval_return", "steps_per_second", "weights_sha256", "mlflow_run_id"))
    return {"status": "running", "steps": 0, "episodes": 0, "updates": 0, **unknown, "resumes": []}


def scored_by(summary: dict[str, Any]) -> Score:
    """The definition of a run's score. The summary records any but the mean return, so reading it needs no plugin."""
    with suppress(KeyError, TypeError):
        return Score(**summary["scored_by"])
    # A summary from before that key existed holds the score of a built-in algorithm.
    built_in = (entry.settings.scored_by for entry in ALGORITHMS.values())
    return next((score for score in built_in if summary.get(score.key) is not None), MEAN_RETURN)


def score_of(summary: dict[str, Any]) -> float | None:
    """The number that a run is ranked by, negated if need be so that higher is better. None if it has none yet."""
    score = scored_by(summary)
    value: float | None = summary.get(score.key)
    return -value if value is not None and score.lower_is_better else value


def warnings_in(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """A run's warnings that its learning has gone wrong, each with a `kind`, a `step` and a `message`."""
    with suppress(KeyError, TypeError):  # An older run has none.
        return [each | {"kind": str(each["kind"]), "message": str(each["message"])} for each in summary["warnings"]]
    return []


@dataclass(frozen=True)
class RunFolder:
    """The paths of a run's files, and readers that fall back on the newest checkpoint if one is damaged."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def summary_file(self) -> Path:
        return self.path / "summary.json"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def system_file(self) -> Path:
        """Samples of the use of the processor and the memory, as rows like those of the metrics."""
        return self.path / "system.jsonl"

    @property
    def log_file(self) -> Path:
        return self.path / "run.log"

    @property
    def lock_file(self) -> Path:
        return self.path / ".lock"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def artifacts(self) -> Path:
        """Files for the MLflow UI: versions, sources, pictures."""
        return self.path / "artifacts"

    @property
    def collecting_policy(self) -> Path:
        return self.path / "collecting_policy"

    def holds_run(self) -> bool:
        has_files = self.config_file.is_file() and self.summary_file.is_file()
        return has_files or any(self.checkpoints.glob("step-*.safetensors"))

    def read_config(self) -> dict[str, Any]:
        """config.yaml or, if that is missing or cut short, the copy in the newest checkpoint."""
        if (copy := self._config_text_at_checkpoint()) is None:
            return read_config_file(self.config_file)
        if self._is_start_of(copy):
            warn_once(f"{self.config_file} is missing or cut short. Using the copy in the newest checkpoint.")
            return parse_config_text(copy, self.config_file)
        try:
            return read_config_file(self.config_file)
        except Refusal as refusal:  # It may be an edit gone wrong, which must not be passed over.
            raise Refusal(f"{refusal}\nCorrect it, or delete it: the newest checkpoint has a copy.") from None

    def config_at_checkpoint(self) -> dict[str, Any] | None:
        """The config under which the newest checkpoint was written, where that is known."""
        copy = self._config_text_at_checkpoint()
        return None if copy is None else parse_config_text(copy, self.config_file)

    def saved_spaces(self) -> dict[str, Any] | None:
        """The observation and action spaces that the run was trained on, once it has a checkpoint."""
        return (newest_backup(self.checkpoints) or {}).get("spaces")

    def _config_text_at_checkpoint(self) -> str | None:
        return (newest_backup(self.checkpoints) or {}).get("config")

    def _is_start_of(self, whole: str) -> bool:
        try:
            with self.config_file.open("rb") as file:
                start = file.read(len(whole.encode())).rstrip(b"\0")  # A power cut can leave zeros.
        except FileNotFoundError:
            return True
        except OSError:
            return False
        return start != whole.encode() and whole.encode().startswith(start)

    def write_config(self, config: dict[str, Any]) -> None:
        write_config_file(self.config_file, config)

    def read_summary(self) -> dict[str, Any]:
        """summary.json or, if that is damaged, what the newest checkpoint tells of the run, with a note in `lost`."""
        summary: Any = None
        damage = "it lacks some of its keys"
        try:
            summary = json.loads(self.summary_file.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            damage = str(error)
        has_status = isinstance(summary, dict) and summary.get("status") in _STATUSES
        if has_status and all(isinstance(summary.get(key), kind) for key, kind in _NEEDED_KEYS.items()):
            return summary
        if backup := newest_backup(self.checkpoints):
            lost = f"{self.summary_file} is damaged or missing ({damage}), and with it any final score is lost."
            warn_once(f"{lost} The rest is taken from the newest checkpoint, and `rlrun resume` scores the run again.")
            return blank_summary() | backup["summary"] | {"status": "interrupted", "lost": [lost]}
        if has_status:  # as a sweep's summary has
            return summary
        raise Refusal(f"{self.summary_file} cannot be read ({damage}), and there is no checkpoint to rebuild it from.")

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_atomically(self.summary_file, json.dumps(summary, indent=2, ensure_ascii=False) + "\n")

    def read_metrics(self) -> list[dict[str, float]]:
        return list(read_rows(self.metrics_file))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for this process. The system releases the lock however the process ends."""
        lock = FileLock(self.lock_file)
        try:
            lock.acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout:
            raise Refusal(f"{self.path} is in use by another process. Wait for it, or stop it.") from None
        try:
            yield
        finally:
            lock.release()

    def correct_stale_status(self) -> bool:
        """Mark a run as interrupted if its process died while it was running. Return whether it was such a run."""
        if self.read_summary()["status"] != "running":
            return False
        try:
            with FileLock(self.lock_file, timeout=0):
                summary = self.read_summary()
                if stale := summary["status"] == "running":
                    self.write_summary(summary | {"status": "interrupted"})
                return stale
        except OSError:  # It is still running (Timeout is an OSError), or the folder is read-only.
            return False
