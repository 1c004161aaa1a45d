"""The training loop: collect, learn, then log, evaluate and save when due."""

import math
import time
from collections.abc import Sequence
from typing import Literal

from rlrun.errors import RunFailure
from rlrun.interfaces import Learner, Metrics, State
from rlrun.rollout import Rollout
from rlrun.settings.run import RunSettings
from rlrun.training.best_policy import BestPolicyTracker
from rlrun.training.callbacks import Callback, by_state_key
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.cues import Cues
from rlrun.training.evaluation import EpisodeSet, EvaluationResult, Evaluator
from rlrun.training.global_rng import global_rng_state, set_global_rng_state
from rlrun.training.modes import set_training
from rlrun.training.rollout_source import RolloutSource
from rlrun.training.stats import RunStats

Status = Literal["running", "finished", "stopped", "interrupted", "failed"]


class _Interrupted(BaseException):
    """Not an `Exception`, so that it passes through a user's `except Exception`."""


class Trainer:
    """The training loop that every algorithm shares. Callbacks receive it in each hook.

    A callback may read `step`, `status`, `settings`, `algorithm`, `stats` and `collector` (the `RolloutSource`), and
    call `log` and `request_stop`. In `on_iteration` it may also read `rollout`.
    """

    def __init__(
        self,
        settings: RunSettings,
        algorithm: Learner,
        collector: RolloutSource,
        evaluator: Evaluator,
        checkpoints: Checkpoints,
        callbacks: Sequence[Callback] = (),
        cues: Cues | None = None,
    ) -> None:
        self.settings = settings
        self.algorithm = algorithm
        self.collector = collector
        self.evaluator = evaluator
        self.checkpoints = checkpoints
        self.callbacks = list(callbacks)
        self.status: Status = "running"
        self.stats = RunStats()
        self.best_policy = BestPolicyTracker(settings.eval, evaluator, algorithm.policy, self._poll)
        self.reports: dict[str, EvaluationResult] = {}  # of the last and the best policy, once the run has ended
        self.rollout: Rollout | None = None  # during `on_iteration`, the one that was just learned from
        self._hook: str | None = None  # the one that is being called
        self._evaluated_at = 0
        self._prepared_at: int | None = None
        self._saved_at: int | None = None
        self._cues = cues or Cues()
        self._saved_time = self._start_time = self._cues.now()
        self._can_save = False  # whether the envs and the algorithm are at the same, whole step
        self.is_saving = False

    @property
    def step(self) -> int:
        """The agent steps done so far, summed over the envs."""
        return self.collector.steps

    def log(self, metrics: Metrics) -> None:
        """Log metrics. In `on_iteration` and `on_log` they are averaged into the next row; elsewhere they make one."""
        if self._hook in ("on_iteration", "on_log"):
            self.stats.add(metrics)
        else:
            self._call_hook("on_log", {name: float(value) for name, value in metrics.items()})

    def request_stop(self) -> None:
        """End the run before its next rollout, with a checkpoint and a final evaluation, as a `stop.*` limit does."""
        self._cues.request_stop()

    def interrupt(self) -> None:
        """Save and end as soon as possible, with no final evaluation. Safe in a signal handler."""
        self._cues.interrupt()

    def abandon(self) -> None:
        """After `interrupt`, raise from a signal handler to leave a hung call. Between rollouts it still saves."""
        if self._cues.has_heard_interrupt and self.status == "running":
            raise _Interrupted

    def train(self) -> None:
        """Run the loop to its end. `status` then says how it ended, and `reports` holds the final evaluations."""
        try:
            self.status = self._train()
        except _Interrupted:
            self.status = "interrupted"
        except BaseException:
            self.status = "failed"
            raise
        finally:
            self._call_hook("on_end")

    def _train(self) -> Status:
        self.collector.start()
        self._schedules = self.algorithm.advance(self.step)
        self._cues.update()
        self._saved_time = self._start_time = self._cues.now()
        self._call_hook("on_start")
        self._can_save = True
        try:
            while (ending := self._reason_to_end()) is None:
                self._do_what_is_due()
                if not self._cues.should_stop:
                    self._can_save = False
                    self._iterate()
                    self._can_save = True
        except _Interrupted:
            if self._can_save:
                self._save()
            raise
        # Saved before the closing row and evaluation, which an unbroken run would not have had at this step.
        self._save()
        self._close()
        return ending

    def _iterate(self) -> None:
        started = time.perf_counter()
        self._set_training(False)
        rollout, episodes = self.collector.collect(self.algorithm.rollout_steps, self.algorithm.random_steps)
        self._set_training(True)
        metrics = self.algorithm.train_on(rollout.to(self.algorithm.device), self.step)
        for name, value in metrics.items():
            if not math.isfinite(value) and name.startswith(("loss/", "diagnostics/gradient_norm")):
                self._diverged(", ".join(f"{k} is {v}" for k, v in metrics.items() if not math.isfinite(v)))
        self._schedules = self.algorithm.advance(self.step)
        self.stats.add(metrics)
        self.stats.add_episodes(episodes)
        self.stats.seconds += time.perf_counter() - started
        self.rollout = rollout
        self._call_hook("on_iteration", metrics)
        self.rollout = None  # so that two are never in memory

    def _set_training(self, training: bool) -> None:
        if self.algorithm.policy.training != training:
            set_training(self.algorithm.policy, training)

    def _reason_to_end(self) -> Status | None:
        self._cues.update()
        self._poll()
        if self.step >= self.settings.steps:
            return "finished"
        stop, stats = self.settings.stop, self.stats
        minutes = (self._cues.now() - self._start_time) / 60
        limits = [(self.step, stop.steps), (stats.episodes, stop.episodes), (minutes, stop.minutes)]
        if stop.reward is not None and (recent := stats.reliable_return) is not None:
            limits.append((recent, stop.reward))
        reached = any(limit is not None and value >= limit for value, limit in limits)
        return "stopped" if reached or self._cues.should_stop else None

    def _do_what_is_due(self) -> None:
        settings = self.settings
        if self._crossed(settings.log.every, self.stats.row_step):
            self._write_row()
        if settings.eval.episodes and self._crossed(settings.eval.every, self._evaluated_at):
            self._prepare_for_eval()
            self._publish(self.best_policy.compete(self.step), "selection")
            self._evaluated_at = self.step
        minutes = (self._cues.now() - self._saved_time) / 60
        overdue = minutes >= (settings.checkpoint.minutes or math.inf)
        if self._saved_at is None or overdue or self._crossed(settings.checkpoint.every, self._saved_at):
            self._save()

    def _prepare_for_eval(self) -> None:
        # Once a step is enough, unless a user's callback may have changed the weights in between.
        if self._prepared_at != self.step or self.settings.callbacks:
            self.algorithm.prepare_for_eval()
            self._prepared_at = self.step

    def _crossed(self, every: int | str, since: int) -> bool:
        """Whether a multiple of `every` was passed, so that intervals do not drift with the rollout's size."""
        return bool(every) and self.step // int(every) > since // int(every)

    def _write_row(self) -> None:
        schedules = {f"schedule/{name}": value for name, value in self._schedules.items()}
        self._call_hook("on_log", self.stats.close_row(self.step) | schedules)

    def _publish(self, evaluation: EvaluationResult, episode_set: EpisodeSet) -> None:
        self._call_hook("on_log", self.best_policy.row(evaluation, episode_set))
        self._call_hook("on_evaluation", evaluation)

    def _close(self) -> None:
        if self.step > self.stats.row_step:
            self._write_row()
        if not self.settings.eval.episodes:
            return
        if self.best_policy.best is not None:
            self.best_policy.compete(self.step)
            self._save_policies()
        self.reports = self.best_policy.reports(self.step)
        if self._evaluated_at != self.step:
            self._publish(self.reports["last"], "report")

    def _save(self) -> None:
        started = time.monotonic()
        self._prepare_for_eval()
        for name, weights in self.algorithm.policy.state_dict().items():
            if not weights.isfinite().all():
                self._diverged(f"the weights {name} are not finite")
        state = self.state_dict()
        try:
            self.is_saving = True
            self.checkpoints.save(self.step, state)
            self._save_policies()
        finally:
            self.is_saving = False
        self._saved_at, self._saved_time = self.step, self._cues.now()
        self.stats.saving_seconds += time.monotonic() - started
        self._call_hook("on_checkpoint")

    def _save_policies(self) -> None:
        last, spaces = self.best_policy.snapshot(self.step), {"spaces": self.spaces()}
        self.checkpoints.save_policy("last", last | spaces)
        self.checkpoints.save_policy("best", (self.best_policy.best or last) | spaces)

    def spaces(self) -> State:
        """The observation and action spaces of the policy, as checkpoints hold them."""
        source = self.collector
        return {"observation": source.observation_spec.to_json(), "action": source.action_spec.to_json()}

    def _diverged(self, symptom: str) -> None:
        raise RunFailure(
            f"Learning diverged by step {self.step}: {symptom}. Try a lower optimizer.lr, an "
            "optimizer.max_grad_norm, or env.normalize_obs=true and env.normalize_reward=true."
        )

    def _poll(self) -> None:
        if self._cues.is_interrupted:
            raise _Interrupted

    def _call_hook(self, hook: str, *args: object) -> None:
        outer, self._hook = self._hook, hook
        for callback in self.callbacks:
            getattr(callback, hook)(self, *args)
        self._hook = outer

    def state_dict(self) -> State:
        """All that a resumed run needs. The keys are part of the checkpoint format."""
        return {
            "algorithm": self.algorithm.state_dict(),
            "collector": self.collector.state_dict() | {"steps": self.step},
            "tally": self.stats.state_dict(),  # its name in the file format
            "callbacks": {name: callback.state_dict() for name, callback in by_state_key(self.callbacks).items()},
            "global_rng": global_rng_state(),
            "spaces": self.spaces(),
            **self.best_policy.state_dict(),
            "evaluated_at": self._evaluated_at,
        }

    def load_state_dict(self, state: State) -> str | None:
        """Restore a checkpoint. Return None, or the reason why the source of rollouts could not be restored."""
        self.algorithm.load_state_dict(state["algorithm"])
        self.stats.load_state_dict(state["tally"])
        for name, callback in by_state_key(self.callbacks).items():
            if name in state["callbacks"]:
                callback.load_state_dict(state["callbacks"][name])
        not_restored = self.collector.load_state_dict(state["collector"])
        set_global_rng_state(state["global_rng"])
        self.best_policy.load_state_dict(state)
        self._evaluated_at, self._saved_at = state["evaluated_at"], self.step
        return not_restored
