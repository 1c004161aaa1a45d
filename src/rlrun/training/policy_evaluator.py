"""Scores a policy by its returns on whole episodes, in envs of its own."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.envs.base import Envs, Episode
from rlrun.errors import RunFailure
from rlrun.interfaces import Compile, Metrics, Mode, Policy
from rlrun.seeding import derive_seed, generator
from rlrun.settings.run import EvalSettings
from rlrun.spaces import Observation
from rlrun.training.evaluation import EpisodeSet, EvaluationContext, EvaluationResult
from rlrun.training.global_rng import preserved_global_rng
from rlrun.training.policy_runner import PolicyRunner
from rlrun.training.stats import info_metric


@dataclass(frozen=True)
class Evaluation(EvaluationResult):
    """The `EvaluationResult` of a policy: each episode's return and length, and the returns' `mean` and `std`."""

    returns: list[float]
    lengths: list[int]
    cut: int  # how many episodes were stopped at the cap
    cap: int
    info: dict[str, float]  # means of the episodes' last info

    @property
    def mean(self) -> float:
        return float(np.mean(self.returns))

    @property
    def std(self) -> float:
        return float(np.std(self.returns))

    @property
    def score(self) -> float:
        return self.mean

    def metrics(self) -> Metrics:
        row = {"eval/return": self.mean, "eval/return_std": self.std, "eval/length": float(np.mean(self.lengths))}
        return row | {f"eval/{info_metric(key)}": value for key, value in self.info.items()}

    def summary(self) -> dict[str, Any]:
        return {
            "eval_return": self.mean,
            "eval_return_std": self.std,
            "eval_returns": self.returns,
            "eval_episodes_cut": self.cut,
        }

    def to_json(self) -> dict[str, Any]:
        return {"mean": self.mean, "std": self.std} | vars(self)

    def describe(self) -> str:
        text = f"{self.mean:.2f} +/- {self.std:.2f} over {len(self.returns)} episodes"
        return text + (f"; {self.cut} cut at the cap of {self.cap:,} steps (eval.max_steps)" if self.cut else "")


def mean_info(episodes: list[Episode]) -> dict[str, float]:
    """The mean of each entry of the episodes' last `info`, over the episodes that have it."""
    keys = sorted({key for episode in episodes for key in episode.info})
    return {key: float(np.mean([e.info[key] for e in episodes if key in e.info])) for key in keys}


@dataclass
class _OpenEpisode:
    number: int
    started: int  # on the count of the batch's steps
    score: float = 0.0


class _Actor:
    """Chooses every env's action, in calls of the policy on as many envs as `policy_runner` takes."""

    def __init__(self, policy_runner: PolicyRunner, envs: Envs) -> None:
        self._runner = policy_runner
        width, carry_size = policy_runner.carry.shape
        self._calls = [slice(start, start + width) for start in range(0, envs.num_envs, width)]
        self._action = np.empty((envs.num_envs, *envs.action_spec.shape), envs.action_spec.dtype)
        self.carry = np.zeros((envs.num_envs, carry_size), np.float32)
        self.rngs: list[Any] = [None] * envs.num_envs  # each episode's own, for its noise

    def __call__(self, obs: Observation) -> np.ndarray:
        runner, has_carry = self._runner, self.carry.size
        for rows in self._calls:
            for key, entry in runner.obs.items():
                entry[...] = obs[key][rows]
            if runner.mode != "greedy":
                runner.noise[...] = np.concatenate([runner.policy.sample_noise(rng, 1) for rng in self.rngs[rows]])
            if has_carry:
                runner.carry[...] = self.carry[rows]
            self._action[rows] = runner.act()[0]
            if has_carry:
                self.carry[rows] = runner.carry
        return self._action


class PolicyEvaluator:
    """Runs a policy for `settings.episodes` episodes, and reports their returns.

    Each episode has its own env seed and its own noise, and the policy acts on one observation at a time. So the
    result is the same to the bit, however many envs run and whenever they do. With `settings.batched` it acts on all
    envs at once. The episodes are still the same ones, but matrix products round differently at each batch size.
    """

    def __init__(
        self, make_envs: Callable[[], Envs], policy: Policy, seed: int, settings: EvalSettings, compile: Compile
    ) -> None:
        self.policy = policy
        self.seed = seed
        self.settings = settings
        self.episodes = settings.episodes
        self._make_envs, self._compile = make_envs, compile
        self._envs: Envs | None = None
        self._policy_runners: dict[Mode, PolicyRunner] = {}

    def evaluate(self, episode_set: EpisodeSet, mode: Mode, poll: Callable[[], None] = lambda: None) -> Evaluation:
        """Run the episodes. `poll` is called at every step, and may raise to abort."""
        self.policy.eval()
        with preserved_global_rng(derive_seed(self.seed, episode_set)):
            if self._envs is None:
                self._envs = self._make_envs()
            if mode not in self._policy_runners:
                spec, width = self._envs.observation_spec, self._envs.num_envs if self.settings.batched else 1
                self._policy_runners[mode] = PolicyRunner(self.policy, spec, width, mode, self._compile)
            return self._play(self._envs, _Actor(self._policy_runners[mode], self._envs), episode_set, poll)

    def _play(self, envs: Envs, actor: _Actor, episode_set: EpisodeSet, poll: Callable[[], None]) -> Evaluation:
        cap = self.settings.cap(envs.time_limit)
        numbers, clock = itertools.count(), 0
        running: dict[int, _OpenEpisode] = {}
        played: dict[int, tuple[Episode, bool]] = {}
        size = envs.observation_spec.team_size  # An env of several agents goes by the first of its rows.
        free = list(range(0, envs.num_envs, size))
        while len(played) < self.episodes:
            poll()
            if free:
                for env in free:
                    running[env] = _OpenEpisode(next(numbers), clock)
                    rng = generator(self.seed, episode_set, "noise", running[env].number)
                    actor.rngs[env : env + size], actor.carry[env : env + size] = [rng] * size, 0
                obs = envs.reset({env: derive_seed(self.seed, episode_set, running[env].number) for env in free})
                free, next_cut = [], min(slot.started for slot in running.values()) + cap
            obs, reward, _, _, final_obs, finished = envs.step(actor(obs))
            clock += 1
            for slot, earned in zip(running.values(), reward[::size].tolist(), strict=True):
                slot.score += earned
            if not (final_obs or finished or clock == next_cut):
                continue
            actor.carry[list(final_obs)] = 0  # Also at a lost life, where training clears the memory too.
            ended = {episode.env_index: episode for episode in finished}
            free = [env for env, slot in running.items() if env in ended or clock - slot.started >= cap]
            for env in free:
                # Envs with no episode left to play keep busy with further ones, which do not count.
                if (slot := running[env]).number < self.episodes:
                    played[slot.number] = ended.get(env, Episode(env, slot.score, cap, {})), env not in ended

        episodes = [played[number][0] for number in range(self.episodes)]
        for number, episode in enumerate(episodes):
            if not np.isfinite(episode.score):
                raise RunFailure(f"An env returned {episode.score} in its reward in evaluation episode {number}.")
        return Evaluation(
            returns=[float(episode.score) for episode in episodes],
            lengths=[int(episode.length) for episode in episodes],
            cut=sum(cut for _, cut in played.values()),
            cap=cap,
            info=mean_info(episodes),
        )

    def close(self) -> None:
        if self._envs is not None:
            self._envs.close()


def build_policy_evaluator(context: EvaluationContext) -> PolicyEvaluator:
    """The default `evaluator_factory`."""
    settings, policy = context.settings, context.algorithm.policy
    num_envs = min(settings.eval.num_envs, settings.eval.episodes)
    # A policy with memory must hear of lost lives, because training cleared its memory at each.
    make_envs = functools.partial(context.make_envs, num_envs=num_envs, keep_life_loss=bool(policy.carry_size))
    return PolicyEvaluator(make_envs, policy, settings.seed, settings.eval, context.compile)
