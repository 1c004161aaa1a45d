"""A run within one process: its trainer, its folder, and its mirror in MLflow."""

import errno
import logging
import os
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace

from rlrun.config.shares import share_of
from rlrun.envs.base import Envs
from rlrun.errors import Refusal, RunFailure
from rlrun.ranks import ALONE
from rlrun.run.build import build_trainer
from rlrun.run.callbacks.final_artifacts import FinalArtifacts
from rlrun.run.callbacks.kept_policies import KeptPolicies
from rlrun.run.callbacks.pictures import Pictures
from rlrun.run.callbacks.progress import ProgressDisplay
from rlrun.run.callbacks.recorder import Recorder
from rlrun.run.callbacks.system_metrics import SystemMetrics
from rlrun.run.callbacks.tensorboard_log import TensorBoardLog
from rlrun.run.callbacks.unsaved_state import UnsavedState
from rlrun.run.callbacks.videos import Videos
from rlrun.run.callbacks.wandb_log import WandbLog
from rlrun.run.calls import how_to_resume
from rlrun.run.compilers import Compilers, choose_compilers
from rlrun.run.conditions import RunConditions
from rlrun.run.follower import lead
from rlrun.run.gpu_trial import tried_device
from rlrun.run.health.monitor import HealthMonitor
from rlrun.run.networks import describe_networks
from rlrun.run.plan import Plan, require_vacant
from rlrun.run.processes import Processes
from rlrun.run.recorded_data import fill_from_data
from rlrun.run.resolve import nearest_device, resolve
from rlrun.run.resume import prefill_from_other_run, restore, start_from_other_run
from rlrun.run.sources import CollectingPolicy, EncoderSource, open_sources
from rlrun.settings.run import RunSettings
from rlrun.storage.provenance import record_provenance
from rlrun.system.process import caught_signals, keep_freed_memory, torch_settings
from rlrun.tracking import Tracker, open_instructions
from rlrun.training.callbacks import Callback
from rlrun.training.global_rng import preserved_global_rng
from rlrun.training.stats import RECENT_EPISODES

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

log = logging.getLogger(__name__)


class Run:
    """Resolves a plan's settings, builds the trainer, loads its starting state, and only then writes to the folder."""

    def __init__(
        self,
        plan: Plan,
        envs: Envs,
        stack: ExitStack,
        in_folder: RunSettings | None = None,
        tracker: Tracker | None = None,
        processes: Processes | None = None,
    ) -> None:
        """Whatever it opens is closed with `stack`.

        `in_folder` is given if the process works in the run's folder: it is the settings with paths that hold there.
        `processes` is given if there are others, and `envs` are then this one's share.
        """
        plan = _on_present_device(plan)
        self.plan, self.folder = plan, plan.folder
        self._is_closing, self._notes = False, list(plan.notes)
        encoder, behavior_policy = open_sources(plan, envs.observation_spec, envs.action_spec)
        settings = resolve(encoder.settings if encoder else plan.settings, envs.observation_spec)
        if plan.settings.device == "auto":
            settings = settings.replacing("device", tried_device(share_of(settings), envs))
        self.settings, working = settings, settings.replacing("env", in_folder.env) if in_folder else settings
        self.ranks = lead(processes, plan, working) if processes else ALONE

        keep_freed_memory()
        stack.enter_context(torch_settings(int(settings.threads), settings.device))
        stack.enter_context(preserved_global_rng(settings.seed))
        self.tracker = tracker or Tracker(self.folder, plan.address)
        self.recorder = Recorder(self.folder, lambda: self.tracker.run_id)
        callbacks = [self.recorder, ProgressDisplay(), FinalArtifacts(self.folder, settings), Pictures(self.folder)]
        callbacks += [KeptPolicies(), *self._other_trackers()]
        health = HealthMonitor(self.recorder, settings, envs.time_limit, resuming=plan.resuming)
        callbacks += [health, SystemMetrics(self.folder)]
        compilers = choose_compilers(settings, envs.observation_spec, envs)
        if settings.log.video_every:
            callbacks.append(Videos(self.folder, working))
        network = behavior_policy.network if behavior_policy else None
        self.trainer = build_trainer(working, envs, self.folder, callbacks, network, compilers, stack, self.ranks)
        stack.callback(self.trainer.evaluator.close)

        self._load_state(encoder, compilers)
        try:
            self._open_folder(stack, behavior_policy, chdir=in_folder is not None)
        except OSError as error:
            raise RunFailure(f"The run folder {self.folder.path} cannot be written: {error}") from None
        stack.callback(self.tracker.abandon)
        self._announce(envs)

    def _other_trackers(self) -> Iterator[Callback]:
        if self.settings.tracking.tensorboard:
            yield TensorBoardLog(self.folder)
        if self.settings.tracking.wandb:
            yield WandbLog(self.folder, lambda: self.recorder.summary)

    def _load_state(self, encoder: EncoderSource | None, compilers: Compilers) -> None:
        """Resume from the run's own checkpoint, or else take what the settings name from other runs."""
        plan = self.plan
        earlier = self.folder.read_summary() if plan.resuming else {}
        variables = {*plan.variables, *earlier.get("variables", ())}
        conditions = RunConditions(self.settings, compilers, variables, earlier.get("code") or ())
        self.recorder.sources.append(conditions)
        self.recorder.sources += [
            each.altered_layers for each in self.trainer.callbacks if isinstance(each, UnsavedState)
        ]
        if encoder:
            encoder.load_into(self.trainer.algorithm)
        if plan.resuming and restore(plan, self.trainer, self.recorder, conditions, self.ranks):
            return
        if self.settings.init_from is not None:
            self._notes.append(start_from_other_run(self.trainer, self.settings.init_from))
        if source := self.settings.other_runs().get("replay.prefill"):
            prefill_from_other_run(self.trainer, source)
        if self.settings.data is not None:
            specs = self.trainer.collector.observation_spec, self.trainer.collector.action_spec
            self._notes.append(fill_from_data(self.trainer.algorithm, self.settings, plan.cwd, *specs))

    def _open_folder(self, stack: ExitStack, behavior_policy: CollectingPolicy | None, chdir: bool) -> None:
        if not self.plan.resuming:
            self.folder.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(self.folder.locked())
            require_vacant(self.folder)  # Another process may have taken it since the plan was made.
        if behavior_policy:
            behavior_policy.keep_copy()
        self.recorder.note_progress(self.trainer)
        self.recorder.open(typed_in=os.path.relpath(self.plan.cwd, self.folder.path), chdir=chdir)
        self.recorder.write_config(self.settings.plain())
        record_provenance(self.folder, self.plan.cwd)

    def train(self) -> tuple[Exception | None, int | None]:
        """Train to the end. Return the error that made the run fail and the signal that interrupted it, if any."""
        failure = None
        with caught_signals(self.trainer.interrupt, self.tracker.abandon, leave=self.trainer.abandon) as signals:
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
            if self.trainer.status in ("finished", "stopped"):
                with suppress(RunFailure):  # Another process's work is done, whatever has become of it.
                    self.ranks.first(self.recorder.summary)
        return failure, next(iter(signals), None)

    def progress(self) -> object:
        """A value for the watchdog, which changes while the run advances, saves, or sends to MLflow."""
        trainer = self.trainer
        return time.monotonic() if trainer.is_saving or self._is_closing else (trainer.step, trainer.algorithm.updates)

    def log_outcome(self) -> None:
        """Tell the user how the run ended, what it scored, and where to find it."""
        summary, path = self.recorder.summary, str(self.folder.path)
        steps, speed = summary.get("failed_at_step", summary["steps"]), summary["steps_per_second"]
        lines = [f"{summary['status'].capitalize()} at step {steps:,}" + (f", {speed:,.0f} steps/s." if speed else ".")]
        if summary.get("train_return") is not None:
            episodes = min(summary["episodes"], RECENT_EPISODES)
            lines.append(f"Training return: {summary['train_return']:.2f} over the last {episodes} episodes")
        if self.trainer.reports and self.trainer.status != "failed":
            lines.append(f"Score: {self.trainer.reports['last'].describe()}")
        if summary["status"] != "finished":
            lines.append(f"Continue from step {summary['steps']:,} with: {how_to_resume(self.folder.path)}")
        for line in [*lines, f"Run folder: {path}", *open_instructions(self.folder, self.plan.address)]:
            log.info("%s", line)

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
            f"steps={settings.steps:,} device={settings.device} threads={settings.threads}"
            + f" processes={settings.processes}"
            * (settings.processes > 1),
        )
        for note in [*self._notes, *envs.observation_spec.notes, *describe_networks(self.trainer.algorithm)]:
            log.info("%s", note)
        log.info("Run folder: %s", self.folder.path)


def _on_present_device(plan: Plan) -> Plan:
    """A run that is resumed where its GPU is missing moves to another, or to the CPU."""
    if not plan.inherits_device or (nearest := nearest_device(old := plan.settings.device)) == old:
        return plan
    changes = plan.changes | {"device": (old, nearest)}
    return replace(plan, settings=plan.settings.replacing("device", nearest), changes=changes)


def _explain(error: BaseException) -> str:
    if isinstance(error, RunFailure | Refusal):
        return str(error)
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"The run's files cannot be written: {error.strerror}. Earlier checkpoints are whole; free some space."
    return "".join(traceback.format_exception(error)).rstrip()
