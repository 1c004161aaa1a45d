"""The parts of a trainer that keep several processes doing the same things in the same order."""

import time
from collections.abc import Callable
from typing import Any, cast

from rlrun.algorithms.frozen_encoder import unwrapped
from rlrun.distributed.checkpoints import SharedCheckpoints
from rlrun.distributed.drift import DriftCheck
from rlrun.envs.base import Episode
from rlrun.interfaces import Learner, Mode, State
from rlrun.ranks import Ranks
from rlrun.rollout import Rollout
from rlrun.settings.run import RunSettings
from rlrun.training.callbacks import Callback
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.cues import Cues
from rlrun.training.evaluation import EpisodeSet, EvaluationResult, Evaluator
from rlrun.training.rollout_source import RolloutSource
from rlrun.training.trainer import Trainer

_SECONDS_BETWEEN_POLLS = 1.0


def trainer_in_lockstep(
    ranks: Ranks,
    settings: RunSettings,
    algorithm: Learner,
    source: RolloutSource,
    evaluator: Evaluator,
    checkpoints: Checkpoints,
    callbacks: list[Callback],
) -> Trainer:
    """One process's trainer, from the parts that it would have alone."""
    cues = SharedCues(ranks)
    return Trainer(
        settings,
        algorithm,
        cast(RolloutSource, SharedSource(source, ranks)),
        SharedEvaluator(evaluator, ranks, cues),
        SharedCheckpoints(checkpoints.folder, checkpoints.keep, ranks),
        [*callbacks, DriftCheck(vars(unwrapped(algorithm)), ranks)],
        cues,
    )


class SharedCues(Cues):
    """Rank 0's clock, and the requests that any process has had, as they were at the last `update`."""

    def __init__(self, ranks: Ranks) -> None:
        super().__init__()
        self._ranks, self._own = ranks, Cues()
        self._now = 0.0

    def request_stop(self) -> None:
        self._own.request_stop()

    def interrupt(self) -> None:
        self._own.interrupt()

    @property
    def has_heard_interrupt(self) -> bool:
        return self._own.is_interrupted or self.is_interrupted

    def now(self) -> float:
        return self._now

    def update(self) -> None:
        own = self._own
        clocks, stops, interrupts = zip(
            *self._ranks.gather((own.now(), own.should_stop, own.is_interrupted)), strict=True
        )
        self._now, self.should_stop, self.is_interrupted = clocks[0], any(stops), any(interrupts)


class SharedSource:
    """The `RolloutSource` of one process. Its rollouts are its own, and its steps and episodes are the whole run's."""

    def __init__(self, source: RolloutSource, ranks: Ranks) -> None:
        self.steps = 0
        self._source, self._ranks = source, ranks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def collect(self, length: int, random_steps: int = 0) -> tuple[Rollout, list[Episode]]:
        rollout, episodes = self._source.collect(length, -(-random_steps // self._ranks.count))
        steps, episodes_by_rank = zip(*self._ranks.gather((self._source.steps, episodes)), strict=True)
        self.steps = sum(steps)
        return rollout, [episode for own in episodes_by_rank for episode in own]

    def state_dict(self) -> State:
        return self._source.state_dict() | {"own_steps": self._source.steps}

    def load_state_dict(self, state: State) -> str | None:
        self.steps = state["steps"]
        not_restored = self._source.load_state_dict(state | {"steps": state["own_steps"]})
        return next(filter(None, self._ranks.gather(not_restored)), None)


class SharedEvaluator(Evaluator):
    """Rank 0 evaluates, and all get its result. Meanwhile they meet each second, so that a signal ends it for all."""

    def __init__(self, evaluator: Evaluator, ranks: Ranks, cues: Cues) -> None:
        self._evaluator, self._ranks, self._cues = evaluator, ranks, cues

    def evaluate(
        self, episode_set: EpisodeSet, mode: Mode, poll: Callable[[], None] = lambda: None
    ) -> EvaluationResult:
        if self._ranks.rank:
            while (result := self._ranks.first(None)) is None:
                self._cues.update()
                poll()
            return result
        met_at = time.monotonic()

        def meet() -> None:
            nonlocal met_at
            if time.monotonic() - met_at > _SECONDS_BETWEEN_POLLS:
                self._ranks.first(None)
                self._cues.update()
                poll()
                met_at = time.monotonic()

        return self._ranks.first(self._evaluator.evaluate(episode_set, mode, meet))

    def close(self) -> None:
        self._evaluator.close()
