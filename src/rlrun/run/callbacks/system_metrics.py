"""Records how much of the machine a run uses, under the names of MLflow's tab "System metrics"."""

import json
import math
import os
import time
from contextlib import suppress

import psutil
import torch

from rlrun.interfaces import Metrics
from rlrun.storage.folder import RunFolder
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer

_FIRST_SECONDS, _LONGEST_SECONDS = 0.5, 10.0  # between samples; the interval doubles, so a short run has a line too
_MEGABYTE = 1e6


class SystemMetrics(Callback):
    """Appends samples to system.jsonl. They depend on the clock, so they stay out of metrics.jsonl."""

    def __init__(self, folder: RunFolder) -> None:
        self._file = folder.system_file
        self._process = psutil.Process()
        self._interval, self._due = _FIRST_SECONDS, math.inf

    def on_start(self, trainer: Trainer) -> None:
        if os.environ.get("MLFLOW_ENABLE_SYSTEM_METRICS_LOGGING", "").lower() in ("0", "false"):
            return
        with suppress(OSError, psutil.Error):
            if self._file.is_symlink():  # A stranger's folder must not choose where text is written.
                self._file.unlink()
            self._measure(trainer)  # Each use of the processor is counted from the call before.
            self._due = time.monotonic() + self._interval

    def on_iteration(self, trainer: Trainer, metrics: Metrics) -> None:
        if time.monotonic() >= self._due:
            self._sample(trainer)

    def on_end(self, trainer: Trainer) -> None:
        if self._due < math.inf:
            self._sample(trainer)

    def _sample(self, trainer: Trainer) -> None:
        self._interval = min(2 * self._interval, _LONGEST_SECONDS)
        self._due = time.monotonic() + self._interval
        with suppress(OSError, psutil.Error), self._file.open("a") as file:  # They are not worth a failed run.
            row = {f"system/{name}": round(value, 1) for name, value in self._measure(trainer).items()}
            file.write(json.dumps({"step": trainer.step, "time": round(time.time(), 3)} | row) + "\n")

    def _measure(self, trainer: Trainer) -> Metrics:
        memory, device = psutil.virtual_memory(), trainer.algorithm.device
        sample = {
            "cpu_utilization_percentage": psutil.cpu_percent(),
            "system_memory_usage_megabytes": memory.used / _MEGABYTE,
            "system_memory_usage_percentage": memory.percent,
            "process_cpu_percentage": self._process.cpu_percent(),
            "process_memory_megabytes": self._process.memory_info().rss / _MEGABYTE,
        }
        if device.type == "cuda":
            sample["process_gpu_memory_megabytes"] = torch.cuda.memory_reserved(device) / _MEGABYTE
        return sample
