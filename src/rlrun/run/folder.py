"""A run's folder: the source of truth about the run, wherever it is moved."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rlrun.errors import Refusal
from rlrun.files import write_atomically
from rlrun.run.config_file import read_config_file, write_config_file
from rlrun.run.metric_rows import read_rows

# Long enough to outlast another command's glance at the lock, far too short to outlast a run.
_LOCK_WAIT_SECONDS = 1.0


def score_of(summary: dict[str, Any]) -> float | None:
    """What runs are ranked by: the last policy's mean return or, for a VAE, minus its held-out error."""
    return -summary["held_out_error"] if "held_out_error" in summary else summary.get("eval_return")


@dataclass(frozen=True)
class RunFolder:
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
        return self.config_file.is_file() and self.summary_file.is_file()

    def read_config(self) -> dict[str, Any]:
        return read_config_file(self.config_file)

    def write_config(self, config: dict[str, Any]) -> None:
        write_config_file(self.config_file, config)

    def read_summary(self) -> dict[str, Any]:
        return self._read(self.summary_file)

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
        """Mark a run that died without a word as interrupted. Returns whether it was such a run."""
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

    def _read(self, file: Path) -> dict[str, Any]:
        try:
            content = json.loads(file.read_bytes())
        except (OSError, ValueError) as error:
            raise Refusal(f"{file} cannot be read: {error}") from None
        if not isinstance(content, dict):
            raise Refusal(f"{file} is damaged: it holds no keys.")
        return content
