"""One process's part of a run: the trainer, its folder, and its mirror in MLflow."""

import errno
import logging
import os
import time
import traceback
from contextlib import ExitStack, suppress

from rlrun.envs.base import Envs
from rlrun.errors import Refusal, RunFailure
from rlrun.run.build import build_trainer, choose_compilers
from rlrun.run.callbacks.final_artifacts import FinalArtifacts
from rlrun.run.callbacks.pictures import Pictures
from rlrun.run.callbacks.progress import ProgressDisplay
from rlrun.run.callbacks.recorder import Recorder
from rlrun.run.conditions import RunConditions
from rlrun.run.plan import Plan, require_vacant
from rlrun.run.resolve import resolve
from rlrun.run.resume import prefill_from_other_run, restore, start_from_other_run
from rlrun.run.sources import open_sources
from rlrun.settings.run import RunSettings
from rlrun.storage.provenance import record_provenance
from rlrun.system.process import caught_signals, keep_freed_memory, torch_settings
from rlrun.tracking import Tracker
from rlrun.training.global_rng import preserved_global_rng

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

log = logging.getLogger(__name__)


class Run:
    def __init__(self, plan: Plan, envs: Envs, stack: ExitStack, in_folder: RunSettings | None = None) -> None:
        """Builds everything, and only then writes to the folder. What it opens is closed with `stack`.

        `in_folder` is given if the process works in the run's folder: it is the settings with paths that hold there.
        """
        self.plan, self.folder = plan, plan.folder
        self._is_closing = False
        encoder, behavior_policy = open_sources(plan, envs.observation_spec, envs.action_spec)
        self.settings = settings = resolve(encoder.settings if encoder else plan.settings, envs.observation_spec)
        keep_freed_memory()
        stack.enter_context(torch_settings(int(settings.threads), settings.device))
        stack.enter_context(preserved_global_rng(settings.seed))
        self.tracker = Tracker(self.folder, plan.address)
        self.recorder = Recorder(self.folder, lambda: self.tracker.run_id)
        watchers = [self.recorder, ProgressDisplay(), FinalArtifacts(self.folder, settings), Pictures(self.folder)]
        compilers, network = (
            choose_compilers(settings, envs.observation_spec),
            behavior_policy.network if behavior_policy else None,
        )
        working = settings.replacing("env", in_folder.env) if in_folder else settings
        self.trainer = build_trainer(working, envs, self.folder, watchers, network, compilers)
        earlier_variables = self.folder.read_summary().get("variables", ()) if plan.resuming else ()
        conditions = RunConditions(settings, compilers, {*plan.variables, *earlier_variables})
        self.recorder.sources.append(conditions)
        stack.callback(self.trainer.evaluator.close)

        if encoder:
            encoder.load_into(self.trainer.algorithm)
        restored = plan.resuming and restore(plan, self.trainer, self.recorder, conditions)
        if not restored and settings.init_from is not None:
            start_from_other_run(self.trainer, settings.init_from)
        if not restored and (source := getattr(settings.replay, "prefill", None)):
            prefill_from_other_run(self.trainer, source)
        try:
            if not plan.resuming:
                self.folder.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(self.folder.locked())
                require_vacant(self.folder)  # Another process may have taken it since the plan was made.
            if behavior_policy:
                behavior_policy.keep_copy()
            self.recorder.note_progress(self.trainer)
            self.recorder.open(typed_in=os.path.relpath(plan.cwd, self.folder.path), chdir=in_folder is not None)
            self.recorder.write_config(settings.plain())
            record_provenance(self.folder, plan.cwd)
        except OSError as error:
            raise RunFailure(f"The run folder {self.folder.path} cannot be written: {error}") from None
        stack.callback(self.tracker.abandon)
        self._announce(envs)

    def train(self) -> tuple[Exception | None, int | None]:
        """Returns the error that made the run fail, and the signal that interrupted it, if any."""
        failure = None
        with caught_signals(first=self.trainer.interrupt, second=self.tracker.abandon) as signals:
            self.tracker.start()
            try:
                self.trainer.train()
            except BaseException as error:  # `sys.exit()` in a user's code is a failure too.
                failure = error if isinstance(error, Exception) else RunFailure(_explain(error))
                self.recorder.summary |= {"status": "failed", "error": _explain(error)}
                log.error("rlrun: the run failed. %s", self.recorder.summary["error"])
            self._is_closing = True
            self._write_summary()
            if warning := self.tracker.finish():
                log.warning("%s", warning)
            self._write_summary()  # A short run learns its MLflow id only now.
            self._is_closing = False
        return failure, next(iter(signals), None)

    def progress(self) -> object:
        """Changes as long as the run moves. Writing a checkpoint and sending to MLflow take as long as they need."""
        trainer = self.trainer
        return time.monotonic() if trainer.is_saving or self._is_closing else (trainer.step, trainer.algorithm.updates)

    def _write_summary(self) -> None:
        if self.recorder.summary["status"] != "failed":
            return self.recorder.write_summary()
        with suppress(OSError):  # The disk may be full, and that has been said.
            return self.recorder.write_summary()

    def _announce(self, envs: Envs) -> None:
        settings = self.settings
        tuning = f"preset={settings.preset}" + (f" experiment={settings.experiment}" if settings.experiment else "")
        log.info(
            "%s",
            f"algo={settings.algo.name} env={settings.env.label} {tuning} seed={settings.seed} "
            f"steps={settings.steps:,} device={settings.device} threads={settings.threads}",
        )
        for note in [*self.plan.notes, *envs.observation_spec.notes]:
            log.info("%s", note)
        log.info("Run folder: %s", self.folder.path)


def _explain(error: BaseException) -> str:
    if isinstance(error, RunFailure | Refusal):
        return str(error)
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"The run's files cannot be written: {error.strerror}. Earlier checkpoints are whole; free some space."
    return "".join(traceback.format_exception(error)).rstrip()
