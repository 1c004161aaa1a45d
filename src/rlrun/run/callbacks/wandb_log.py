"""Sends a run's metrics to Weights & Biases, whose own process does the waiting on the network."""

import math
import os
import re
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.files import write_atomically
from rlrun.interfaces import Metrics
from rlrun.storage.folder import RunFolder
from rlrun.storage.metric_rows import read_rows
from rlrun.storage.sweep_file import holds_sweep
from rlrun.system.notices import notice
from rlrun.tracking.description import experiment_name, run_name
from rlrun.training.callbacks import Callback
from rlrun.training.global_rng import preserved_global_rng
from rlrun.training.trainer import Trainer

if TYPE_CHECKING:
    import wandb

_LONGEST_NAME = 128


class WandbLog(Callback):
    """One W&B run for each run folder, with agent steps as its steps.

    Whenever training starts, W&B gets the rows of metrics.jsonl that it lacks. Online, those are the rows past its
    last step. Offline it has none, so the new offline folder holds the whole run and replaces the earlier ones.
    """

    def __init__(self, folder: RunFolder, summary: Callable[[], dict[str, Any]]) -> None:
        self.folder, self._summary = folder, summary
        self._run: wandb.Run | None = None
        self._first_step = 0  # W&B has the earlier ones, and lets none be written again.

    def on_start(self, trainer: Trainer) -> None:
        with preserved_global_rng(0):  # A resume is exact whatever W&B draws.
            self._run = run = self._open()
        self._first_step = run.step
        for row in read_rows(self.folder.metrics_file):
            del row["time"]
            self._send(int(row.pop("step")), row)
        if not run.disabled:
            for earlier in self.folder.path.glob(f"wandb/offline-run-*-{run.id}"):
                if not earlier.samefile(Path(run.dir).parent):
                    shutil.rmtree(earlier)
        if not (run.offline or run.disabled):
            notice(f"Weights & Biases: {run.url}", topic="wandb")

    def on_log(self, trainer: Trainer, row: Metrics) -> None:
        self._send(trainer.step, row)

    def on_end(self, trainer: Trainer) -> None:
        if self._run:
            self._run.summary.update({k: v for k, v in self._summary().items() if isinstance(v, str | int | float)})
            self._run.finish(exit_code=int(trainer.status not in ("finished", "stopped")))

    def _send(self, step: int, row: Metrics) -> None:
        if self._run and step >= self._first_step:
            self._run.log({name: value for name, value in row.items() if math.isfinite(value)}, step=step)

    def _open(self) -> "wandb.Run":
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        config, parent = self.folder.read_config(), self.folder.path.parent
        project = re.sub(r"[/\\#?%:]", "-", experiment_name(config))[:_LONGEST_NAME]
        defaults = {"project": project, "name": run_name(config), "group": parent.name if holds_sweep(parent) else None}
        variables = {"project": "WANDB_PROJECT", "name": "WANDB_NAME", "group": "WANDB_RUN_GROUP"}
        arguments: dict[str, Any] = {key: os.environ.get(variables[key]) or value for key, value in defaults.items()}
        arguments |= {
            "id": self._run_id(),
            "resume": "allow",
            "dir": self.folder.path,
            "config": config,
            "allow_val_change": True,
            "reinit": "create_new",  # It leaves any `wandb.run` of the user's alone.
            "settings": wandb.Settings(console="off", silent=True),
        }
        try:
            return wandb.init(**arguments)
        except wandb.Error as error:
            advice = "Send it later with `wandb login` and `wandb sync RUN/wandb/latest-run`."
            notice(f"Weights & Biases failed to start, so the run logs offline. {advice} ({error})", warning=True)
            return wandb.init(**arguments, mode="offline")

    def _run_id(self) -> str:
        file = self.folder.path / "wandb" / "run_id"
        if file.exists() and re.fullmatch(rb"\w{1,64}", saved := file.read_bytes().strip()):
            return saved.decode()
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, run_id := secrets.token_hex(8))
        return run_id
