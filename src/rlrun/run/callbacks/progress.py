"""What the user sees while a run goes on: a bar on a terminal or in a notebook, plain lines anywhere else."""

import logging
import sys
import time
from contextlib import suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from rlrun.interfaces import Metrics
from rlrun.system.logs import is_quiet
from rlrun.system.notebook import NotebookBar, in_notebook
from rlrun.training.callbacks import Callback
from rlrun.training.evaluation import EvaluationResult
from rlrun.training.trainer import Trainer

_SECONDS_BETWEEN_REDRAWS = 0.2
_SECONDS_BETWEEN_LINES = 10.0

log = logging.getLogger(__name__)


class ProgressDisplay(Callback):
    """Shows the steps, the speed, the recent return and the time left, and each periodic evaluation."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._notebook_bar: NotebookBar | None = None
        self._first_step, self._start_time, self._shown_time = 0, 0.0, 0.0

    def on_start(self, trainer: Trainer) -> None:
        self._first_step = trainer.step
        self._start_time = self._shown_time = time.monotonic()
        if is_quiet():
            return
        if in_notebook():
            self._notebook_bar = NotebookBar()
        elif sys.stdout.isatty():
            columns = BarColumn(bar_width=None), TextColumn("{task.description}", markup=False)
            # Redrawn from the training loop: a thread of its own would contend for the interpreter.
            self._bar = Progress(*columns, console=Console(), auto_refresh=False, transient=True, expand=True)
            self._bar.add_task("starting", total=1.0)
            self._bar.start()

    def on_iteration(self, trainer: Trainer, metrics: Metrics) -> None:
        interval = _SECONDS_BETWEEN_REDRAWS if self._bar or self._notebook_bar else _SECONDS_BETWEEN_LINES
        if time.monotonic() - self._shown_time >= interval:
            self._show(trainer)

    def _show(self, trainer: Trainer) -> None:
        self._shown_time = now = time.monotonic()
        elapsed, stop = now - self._start_time, trainer.settings.stop
        goal = min(trainer.settings.steps, stop.steps or trainer.settings.steps)
        speed = (trainer.step - self._first_step) / elapsed
        left, done = max(goal - trainer.step, 0) / speed, trainer.step / goal
        if stop.minutes is not None and stop.minutes * 60 - elapsed < left:
            left, done = max(stop.minutes * 60 - elapsed, 0), elapsed / (stop.minutes * 60)
        recent = trainer.stats.recent_return
        text = (
            f"{trainer.step:,}/{goal:,} steps  {speed:,.0f} steps/s  "
            f"return {'-' if recent is None else f'{recent:.2f}'}  {timedelta(seconds=round(left))} left"
        )
        if self._notebook_bar:
            self._notebook_bar.show(done, text)
        elif self._bar:
            with suppress(OSError):  # The terminal may have hung up.
                self._bar.update(self._bar.task_ids[0], completed=done, description=text, refresh=True)
        else:
            log.info("%s", text)

    def on_evaluation(self, trainer: Trainer, evaluation: EvaluationResult) -> None:
        if not trainer.reports:  # The last one is told with the run's result.
            log.info("Evaluation at step %s: %s", f"{trainer.step:,}", evaluation.describe())

    def on_end(self, trainer: Trainer) -> None:
        if self._notebook_bar and trainer.step > self._first_step:  # It stays in the notebook.
            self._show(trainer)
        if self._bar:
            with suppress(OSError):
                self._bar.stop()
