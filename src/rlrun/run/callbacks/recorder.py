"""Keeps a run folder's metrics.jsonl and summary.json up to date."""

import json
import logging
import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from rlrun.interfaces import Metrics, State
from rlrun.settings.score import MEAN_RETURN
from rlrun.storage.backup import RECORDER_KEY
from rlrun.storage.folder import RunFolder, blank_summary
from rlrun.storage.metric_rows import read_rows, rewind
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer
from rlrun.training.weights import weights_sha256

# They count up to a moment, and a checkpoint's copy of the summary is taken before they are brought up to it.
_PROGRESS = ("updates", "train_return", "steps_per_second", "weights_sha256", "training_seconds", "checkpoint_seconds")

log = logging.getLogger(__name__)


class Recorder(Callback):
    """Appends each row of metrics to metrics.jsonl, and rewrites summary.json at each checkpoint."""

    state_key = RECORDER_KEY

    def __init__(self, folder: RunFolder, mlflow_run_id: Callable[[], str | None]) -> None:
        self.folder = folder
        self.summary = blank_summary()
        self.sources: list[Callable[[], dict[str, Any]]] = []  # Each gives some keys of the summary, as they are now.
        self.lost: list[str] = []  # what damage to the folder has cost
        self._mlflow_run_id = mlflow_run_id
        self._metrics_bytes = 0
        self._config_text: str | None = None

    def write_config(self, config: dict[str, Any]) -> None:
        self.folder.write_config(config)
        self._config_text = self.folder.config_file.read_bytes().decode()

    def open(self, **facts: Any) -> None:
        """Write the summary with these facts, and drop the rows after the run's checkpoint, which will come again."""
        file, step = self.folder.metrics_file, self.summary["steps"]
        if not rewind(file, self._metrics_bytes, step):
            last = max((row["step"] for row in read_rows(file)), default=0)
            self.lost.append(f"{file} lacks some of its rows up to step {step:,}. Its last is of step {last:,}.")
            log.warning("%s", self.lost[-1])
        self._metrics_bytes = file.stat().st_size
        self.write_summary(**facts)

    def on_log(self, trainer: Trainer, row: Metrics) -> None:
        finite = {name: value for name, value in row.items() if math.isfinite(value)}  # JSON has no NaN.
        line = json.dumps({"step": trainer.step, "time": round(time.time(), 3)} | finite) + "\n"
        with self.folder.metrics_file.open("ab") as file:
            self._metrics_bytes += file.write(line.encode())

    def on_checkpoint(self, trainer: Trainer) -> None:
        self.note_progress(trainer)
        self.write_summary()

    def on_end(self, trainer: Trainer) -> None:
        self.summary["status"] = trainer.status
        if trainer.status == "failed":
            # Steps, updates and weights stay those of the last good checkpoint, which is what the folder holds.
            self.summary["failed_at_step"] = trainer.step
        elif trainer.reports:
            self.summary |= trainer.reports["last"].summary()
            if self.summary.get(key := trainer.settings.algo.scored_by.key) is None:
                log.warning("The run cannot be ranked: its evaluator gave no %s. Set scored_by in its Settings.", key)
            self.summary["best_step"] = best["step"] if (best := trainer.best_policy.best) else trainer.step
            self.summary |= {f"best_{key}": value for key, value in trainer.reports["best"].summary().items()}

    def note_progress(self, trainer: Trainer) -> None:
        stats = trainer.stats
        if (score := trainer.settings.algo.scored_by) != MEAN_RETURN:
            self.summary["scored_by"] = asdict(score)
        self.summary |= {
            "steps": trainer.step,
            "episodes": stats.episodes,
            "updates": trainer.algorithm.updates,
            "train_return": stats.recent_return,
            "steps_per_second": trainer.step / stats.seconds if stats.seconds else None,
            "training_seconds": stats.seconds,
            "checkpoint_seconds": stats.saving_seconds,
            "weights_sha256": weights_sha256(trainer.algorithm.policy.state_dict()),
        }

    def write_summary(self, **news: Any) -> None:
        self.summary |= news
        self._refresh()
        self.folder.write_summary(self.summary)

    def _refresh(self) -> None:
        self.summary["mlflow_run_id"] = self._mlflow_run_id() or self.summary["mlflow_run_id"]
        for source in self.sources:
            self.summary |= source()

    def state_dict(self) -> State:
        with self.folder.metrics_file.open("ab") as file:
            os.fsync(file.fileno())  # The rows that a checkpoint counts on must reach the disk before it does.
        self._refresh()
        summary = json.dumps({key: value for key, value in self.summary.items() if key not in _PROGRESS})
        return {"metrics_bytes": self._metrics_bytes, "summary": summary, "config": self._config_text}

    def load_state_dict(self, state: State) -> None:
        self._metrics_bytes = state["metrics_bytes"]
