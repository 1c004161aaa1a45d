"""The VAE's evaluator, which measures its error on episodes that it never trains on."""

import functools
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch

from rlrun.envs.base import Envs
from rlrun.errors import RunFailure
from rlrun.interfaces import Assessment, Examples, Metrics, Mode, PictureGrids, Policy, Predictor, eager
from rlrun.seeding import derive_seed, generator
from rlrun.settings.run import EvalSettings
from rlrun.settings.vae import VAESettings
from rlrun.training.collector import Collector
from rlrun.training.evaluation import EpisodeSet, EvaluationContext
from rlrun.training.global_rng import preserved_global_rng

_STEPS_AT_A_TIME = 64


@dataclass(frozen=True)
class HeldOutError:
    """The `EvaluationResult` of a `Predictor` on `frames` held-out frames. Its score is minus the squared error."""

    assessment: Assessment
    frames: int

    @property
    def score(self) -> float:
        return -self.assessment.metrics["error"]

    def metrics(self) -> Metrics:
        return {f"eval/{name}": value for name, value in self.assessment.metrics.items()}

    def summary(self) -> dict[str, Any]:
        return {f"held_out_{name}": value for name, value in self.assessment.metrics.items()}

    def to_json(self) -> dict[str, Any]:
        return self.assessment.metrics | {"frames": self.frames}

    def describe(self) -> str:
        metrics = self.assessment.metrics
        return (
            f"a squared error of {metrics['error']:.4g} a frame over {self.frames:,} held-out frames, "
            f"where the mean frame has {metrics['mean_frame_error']:.4g}"
        )

    def pictures(self) -> PictureGrids:
        return self.assessment.pictures


class HeldOutEvaluator:
    """Scores a `Predictor` on frames that the behaviour policy collects in separate episodes.

    Each set of episodes follows from the seed, so it is collected once and need not be in a checkpoint.
    """

    def __init__(
        self,
        make_env: Callable[[], Envs],
        predictor: Predictor,
        behavior_policy: Policy,
        seed: int,
        settings: EvalSettings,
        frames: int,
    ) -> None:
        self.predictor, self.behavior_policy = predictor, behavior_policy
        self.seed, self.settings, self.frames = seed, settings, frames
        self._make_env = make_env
        self._examples: dict[EpisodeSet, Examples] = {}

    def evaluate(self, episode_set: EpisodeSet, mode: Mode, poll: Callable[[], None] = lambda: None) -> HeldOutError:
        """Measure the error. `mode` has no effect: the episodes are collected as those of training are."""
        if episode_set not in self._examples:
            with preserved_global_rng(derive_seed(self.seed, episode_set)), closing(self._make_env()) as env:
                self._examples[episode_set] = self._gather(env, episode_set, poll)
        examples = self._examples[episode_set]
        self.predictor.policy.eval()
        return HeldOutError(self.predictor.assess(examples), len(examples["image"]))

    def _gather(self, env: Envs, episode_set: EpisodeSet, poll: Callable[[], None]) -> Examples:
        """A uniform sample from the episodes: each example gets a random rank, and the first ranks stay."""
        collector = Collector(env, self.behavior_policy, derive_seed(self.seed, episode_set), eager)
        collector.reset()
        rng, ranks, episodes = generator(self.seed, episode_set, "ranks"), np.empty(0), 0
        kept: Examples = {}
        most_steps = self.settings.episodes * self.settings.cap(env.time_limit)
        while episodes < self.settings.episodes and collector.steps < most_steps:
            poll()
            rollout, ended = collector.collect(_STEPS_AT_A_TIME, self.predictor.random_steps)
            episodes += len(ended)
            new = self.predictor.examples(rollout.to(self.predictor.device))
            ranks = np.concatenate([ranks, rng.random(len(new["image"]))])
            first = np.argsort(ranks)[: self.frames]
            kept = {name: torch.cat([kept.get(name, rows[:0]), rows])[first] for name, rows in new.items()}
            ranks = ranks[first]
        if not len(ranks):
            raise RunFailure("Every held-out episode ended after one step, so none has a next frame to predict.")
        return kept

    def close(self) -> None:
        self._examples.clear()


def build_held_out_evaluator(context: EvaluationContext) -> HeldOutEvaluator:
    """The VAE's `evaluator_factory`."""
    settings, predictor = context.settings, cast(Predictor, context.algorithm)
    make_env = functools.partial(context.make_envs, num_envs=1)
    frames = cast(VAESettings, settings.algo).held_out_frames
    return HeldOutEvaluator(make_env, predictor, context.behavior_policy, settings.seed, settings.eval, frames)
