"""Plays a `TensorEnv` through episode after episode, in pure functions that can be compiled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlrun.kernels.trees import map_tensors
from rlrun.ops.encoding import decode, encode
from rlrun.rollout import Obs
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.tensor_envs import checked
from rlrun.tensor_envs.base import TensorEnv


class Progress(NamedTuple):
    """How far `B` episodes have come. With it, a checkpoint has all of the envs."""

    state: Any  # the env's own
    obs: Obs  # [B, ...] encoded, with earlier frames stacked
    score: Tensor  # [B] float64
    length: Tensor  # [B] in agent steps


class Transition(NamedTuple):
    """One agent step of `B` envs. Its `obs`, `score`, `length` and `info` are from before any reset."""

    reward: Tensor  # [B] as the learner sees it
    terminated: Tensor
    truncated: Tensor
    obs: Obs
    score: Tensor
    length: Tensor
    info: dict[str, Tensor]


def zip_trees(function: Callable[[Tensor, Tensor], Any], one: Any, other: Any) -> Any:
    """Apply `function` to the matching tensors of two trees. The result has the structure of the first."""
    if isinstance(one, dict):
        return {key: zip_trees(function, entry, other[key]) for key, entry in one.items()}
    if isinstance(one, tuple | list):
        items = [zip_trees(function, *pair) for pair in zip(one, other, strict=True)]
        return type(one)(*items) if hasattr(one, "_fields") else type(one)(items)
    return function(one, other)


def choose_rows(chosen: Tensor, one: Any, other: Any) -> Any:
    """From two trees of tensors [B, ...], the rows of the first where `chosen` [B] is set, else those of the second."""
    return zip_trees(lambda b, a: torch.where(chosen.view(-1, *[1] * (a.ndim - 1)), a, b), other, one)


class Episodes:
    """Adds to an env's rules what the `env.*` keys ask for: encoding, stacking, the time limit and resets."""

    def __init__(
        self,
        env: TensorEnv,
        settings: EnvSettings,
        observations: ObservationSpec,
        actions: ActionSpec,
        limit: int | None,
    ) -> None:
        """`limit` is the time limit, in the env's own steps."""
        self.env = env
        self._observations, self._actions, self._limit = observations, actions, limit
        self._repeat, self._clip_reward = settings.action_repeat, settings.clip_reward
        self._info_keys = {*settings.info_keys, "is_success"}
        self.noise_rows = 1 + self._repeat  # one for a reset, then one for each of the env's steps

    def begin(self, noise: Tensor) -> Progress:
        """Start `B` episodes from noise [B, noise_size]."""
        state = checked.reset(self.env, noise)
        score, length = (noise.new_zeros(len(noise), dtype=dtype) for dtype in (torch.float64, torch.int64))
        return Progress(state, self._observe(state, None), score, length)

    def advance(self, before: Progress, action: Tensor, noise: Tensor) -> tuple[Progress, Transition]:
        """Take the policy's actions [B, ...], and start a new episode where one ends. noise: [noise_rows, B, ...]."""
        state, reward, terminated, truncated = self._repeated_step(before, action, noise[1:])
        after = Progress(state, self._observe(state, before.obs), before.score + reward, before.length + 1)
        info = {key: entry for key, entry in checked.info(self.env, state).items() if key in self._info_keys}
        if self._clip_reward:
            reward = torch.where(reward.isfinite(), reward.sign(), reward)  # The run still reports NaN and infinity.
        transition = Transition(reward, terminated, truncated, after.obs, after.score, after.length, info)
        return choose_rows(terminated | truncated, self.begin(noise[0]), after), transition

    def _repeated_step(self, before: Progress, action: Tensor, noise: Tensor) -> checked.Outcome:
        """`env.action_repeat` steps, of which those after an episode's end do not count."""
        outcome = self._step(before.state, action, noise[0], before.length * self._repeat + 1)
        for number in range(1, self._repeat):
            state = map_tensors(Tensor.clone, outcome.state)  # An env may write into the state that it is given.
            further = self._step(state, action, noise[number], before.length * self._repeat + number + 1)
            further = further._replace(reward=outcome.reward + further.reward)
            outcome = choose_rows(outcome.terminated | outcome.truncated, outcome, further)
        return outcome

    def _step(self, state: Any, action: Tensor, noise: Tensor, number: Tensor) -> checked.Outcome:
        outcome = checked.step(self.env, state, decode(self._actions, action), noise)
        return outcome._replace(truncated=outcome.truncated | (number >= self._limit)) if self._limit else outcome

    def _observe(self, state: Any, earlier: Obs | None) -> Obs:
        spec = self._observations
        arrays = list(checked.observe(self.env, state, spec.leaves))
        obs = encode(spec, arrays)
        for leaf, array in zip(spec.leaves, arrays, strict=True):
            if leaf.kind == "one_hot" and leaf.entry in obs:
                # A compiled step cannot raise. A choice outside its space becomes NaN, which the run reports.
                offsets = array.reshape(len(array), -1) - torch.tensor(leaf.starts, device=array.device)
                fits = (offsets >= 0) & (offsets < torch.tensor(leaf.choices, device=array.device))
                obs[leaf.entry] = torch.where(fits.all(1, keepdim=True), obs[leaf.entry], torch.nan)
        for key, frame in obs.items():
            if spec.frames[key] > 1:
                stack = frame.new_zeros(len(frame), *spec.shapes[key]) if earlier is None else earlier[key]
                obs[key] = torch.cat([stack[:, frame.shape[1] :], frame], 1)
        return obs
