"""Keeps a run folder's metrics.jsonl and summary.json up to date."""

import json
import math
import os
import time
from collections.abc import Callable
from typing import Any

from rlrun.interfaces import Metrics, State
from rlrun.run.folder import RunFolder
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer
from rlrun.training.weights import weights_sha256


class Recorder(Callback):
    def __init__(self, folder: RunFolder, mlflow_run_id: Callable[[], str | None]) -> None:
        self.folder = folder
        self.summary: dict[str, Any] = {
            "status": "running",
            "steps": 0,
            "episodes": 0,
            "updates": 0,
            "eval_return": None,
            "steps_per_second": None,
            "weights_sha256": None,
            "mlflow_run_id": None,
            "resumes": [],
        }
        self._mlflow_run_id = mlflow_run_id
        self._metrics_bytes = 0

    def open(self, **facts: Any) -> None:
        """Drop the rows written after the checkpoint that the run goes on from: they are about to come again."""
        with self.folder.metrics_file.open("ab") as file:
            file.truncate(min(self._metrics_bytes, file.tell()))
        self._metrics_bytes = self.folder.metrics_file.stat().st_size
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
            self.summary["best_step"] = best["step"] if (best := trainer.scoring.best) else trainer.step
            self.summary |= {f"best_{key}": value for key, value in trainer.reports["best"].summary().items()}

    def note_progress(self, trainer: Trainer) -> None:
        tally = trainer.tally
        self.summary |= {
            "steps": trainer.step,
            "episodes": tally.episodes,
            "updates": trainer.algorithm.updates,
            "train_return": tally.recent_return,
            "steps_per_second": trainer.step / tally.seconds if tally.seconds else None,
            "training_seconds": tally.seconds,
            "checkpoint_seconds": tally.saving_seconds,
            "weights_sha256": weights_sha256(trainer.algorithm.policy.state_dict()),
        }

    def write_summary(self, **news: Any) -> None:
        self.summary |= news | {"mlflow_run_id": self._mlflow_run_id() or self.summary["mlflow_run_id"]}
        self.folder.write_summary(self.summary)

    def state_dict(self) -> State:
        with self.folder.metrics_file.open("ab") as file:
            os.fsync(file.fileno())  # The rows that a checkpoint counts on must reach the disk before it does.
        return {"metrics_bytes": self._metrics_bytes}

    def load_state_dict(self, state: State) -> None:
        self._metrics_bytes = state["metrics_bytes"]
