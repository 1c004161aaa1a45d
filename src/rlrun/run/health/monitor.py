"""The callback that tells the user, once, of each way in which a run's learning has gone wrong."""

from contextlib import suppress
from operator import attrgetter

from rlrun.algorithms.frozen_encoder import unwrapped
from rlrun.errors import Refusal
from rlrun.interfaces import Metrics
from rlrun.run.callbacks.recorder import Recorder
from rlrun.run.health.dead_units import DeadLayer, ObservationSample, deadest_layer
from rlrun.run.health.history import History
from rlrun.run.health.symptoms import RULES, Finding, Vitals
from rlrun.settings.run import RunSettings
from rlrun.storage.folder import warnings_in
from rlrun.storage.metric_rows import read_rows
from rlrun.system.notices import notice
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer

_LOOKS_AT_UNITS = 5  # in a run, unless the steps between them would leave this range
_STEPS_BETWEEN_LOOKS = (1000, 100_000)


class HealthMonitor(Callback):
    """Applies the rules of `symptoms.py`, and gives their warnings on the console and in summary.json.

    It has no state in checkpoints. A resumed run reads its history from metrics.jsonl, and the warnings that it has
    given from summary.json, which also has those that came after the last checkpoint.
    """

    def __init__(self, recorder: Recorder, settings: RunSettings, time_limit: int | None, *, resuming: bool) -> None:
        self._recorder, self._time_limit = recorder, time_limit
        self._history = History(settings.steps)
        fewest, most = _STEPS_BETWEEN_LOOKS
        self._sample = ObservationSample(min(max(settings.steps // _LOOKS_AT_UNITS, fewest), most))
        self._deadest_layer: DeadLayer | None = None
        self._warnings = recorder.summary["warnings"] = []
        with suppress(Refusal):
            self._warnings += warnings_in(recorder.folder.read_summary()) if resuming else []

    def on_start(self, trainer: Trainer) -> None:
        for row in read_rows(self._recorder.folder.metrics_file):
            self._history.add(int(row["step"]), row)

    def on_iteration(self, trainer: Trainer, metrics: Metrics) -> None:
        obs = trainer.rollout and self._sample.add(trainer.rollout, trainer.step)
        if obs and trainer.settings.algo.supports.learns_policy:
            self._deadest_layer = deadest_layer(unwrapped(trainer.algorithm).policy, obs)

    def on_log(self, trainer: Trainer, row: Metrics) -> None:
        if self._history.add(trainer.step, row):
            self._examine(trainer)

    def on_end(self, trainer: Trainer) -> None:
        # A run that stops at a set step is meant to go on from there, as a search's trials are.
        if trainer.status == "finished" or (trainer.status == "stopped" and trainer.settings.stop.steps is None):
            self._history.end_period()
            self._examine(trainer)

    def _examine(self, trainer: Trainer) -> None:
        settings, source = trainer.settings, trainer.collector
        plays = settings.algo.supports.learns_policy and source.policy_runner is not None
        vitals = Vitals(
            settings,
            source.action_spec,
            self._history,
            trainer.step,
            trainer.algorithm.updates,
            trainer.stats.episodes if plays else None,
            self._time_limit,
            self._deadest_layer,
            has_ended=trainer.status != "running",
        )
        given = {warning["kind"] for warning in self._warnings}
        for kind, rule in RULES.items():
            if kind not in given and (finding := rule(vitals)):
                message = f"{finding.symptom} {_advice(finding, settings)}"
                self._warnings.append({"kind": kind, "step": trainer.step, "message": message})
                notice(f"Warning at step {trainer.step:,}: {message}", topic=kind, warning=True)
                if trainer.status == "running":  # The last summary waits for the final artifacts.
                    self._recorder.write_summary()


def _advice(finding: Finding, settings: RunSettings) -> str:
    """A sentence with those remedies whose keys this run has, and has not turned on already."""
    remedies = []
    for key, words in finding.remedies.items():
        with suppress(AttributeError):
            if not (attrgetter(key)(settings) and words.endswith("=true")):
                remedies.append(words.format(key))
    *others, last = remedies
    return f"Try {', '.join(others)}{' or ' * bool(others)}{last}."
