"""Collects rollouts by stepping a batch of envs with a policy."""

import math
from typing import NamedTuple

import numpy as np
import torch

from rlrun.envs.base import Envs, Episode, NotRestorable
from rlrun.errors import RunFailure
from rlrun.interfaces import Compile, Policy, State
from rlrun.rollout import FinalObs, Rollout
from rlrun.seeding import derive_seed, generator
from rlrun.spaces import ACTION_MASK, Observation
from rlrun.training.exploration_noise import ExplorationNoise
from rlrun.training.policy_runner import PolicyRunner

# Values are checked for NaN and infinity after this many steps, since a check costs the same for one step or for many.
_STEPS_BETWEEN_CHECKS = 32


class _Ending(NamedTuple):
    time: int
    env: int
    obs: Observation
    carry: np.ndarray


class _Buffers:
    """The arrays of a rollout of `T` steps while it is being filled. `obs` and `carry` have `T + 1` rows."""

    def __init__(self, length: int, envs: Envs, obs: Observation, carry: np.ndarray) -> None:
        count = envs.num_envs
        self.obs = {key: np.empty((length + 1, *entry.shape), entry.dtype) for key, entry in obs.items()}
        self.carry = np.empty((length + 1, *carry.shape), np.float32)
        self.action = np.empty((length, count, *envs.action_spec.shape), envs.action_spec.dtype)
        self.reward = np.empty((length, count), np.float32)
        self.terminated, self.truncated = np.zeros((length, count), bool), np.zeros((length, count), bool)
        self.extras: dict[str, np.ndarray] = {}
        self.endings: list[_Ending] = []
        self.episodes: list[Episode] = []
        for key, entry in obs.items():
            self.obs[key][0] = entry
        self.carry[0] = carry


class Collector:
    """The `RolloutSource` that steps `envs` with an exploring `policy`, and fails on values that are not finite."""

    def __init__(self, envs: Envs, policy: Policy, seed: int, compile: Compile) -> None:
        self.envs = envs
        self.observation_spec, self.action_spec = envs.own_observation_spec, envs.action_spec
        self.policy = policy
        self.seed = seed
        self.policy_runner = PolicyRunner(policy, envs.observation_spec, envs.num_envs, "explore", compile)
        self.rng = generator(seed, "exploration")
        self._noise = ExplorationNoise(policy, envs.num_envs, self.rng)
        self.steps = 0  # summed over the envs
        self.obs: Observation = {}
        self.first = np.ones(envs.num_envs, bool)
        self._float_keys = [key for key, entry in self.policy_runner.obs.items() if entry.dtype.kind == "f"]

    def start(self) -> None:
        if not self.obs:  # A resumed run is in mid-episode.
            self.reset()

    def reset(self) -> None:
        """Start a fresh episode in every env."""
        seeds = {i: derive_seed(self.seed, "training", self.steps, i) for i in range(self.envs.num_envs)}
        self.obs = {key: entry.copy() for key, entry in self.envs.reset(seeds).items()}
        self.first[:] = True
        self.policy_runner.carry[:] = 0
        for key in self._float_keys:
            self._require_finite(self.obs[key], key)

    def collect(self, length: int, random_steps: int = 0) -> tuple[Rollout, list[Episode]]:
        """Step every env `length` times. Return the rollout, and the episodes that ended in it.

        Until the run has done `random_steps`, actions are uniformly random and the policy is not called.
        """
        policy_runner = self.policy_runner
        buffers = _Buffers(length, self.envs, self.obs, policy_runner.carry)
        noise = self._noise.sample(length)
        for key, entry in policy_runner.obs.items():
            entry[...] = self.obs[key]
        for start in range(0, length, _STEPS_BETWEEN_CHECKS):
            steps_before, endings_before = self.steps, len(buffers.endings)
            try:
                self._fill(buffers, range(start, min(start + _STEPS_BETWEEN_CHECKS, length)), noise, random_steps)
            finally:  # Also after an error, which such a value may have caused.
                self._check(buffers, start, steps_before, buffers.endings[endings_before:])

        for key, entry in buffers.obs.items():
            self.obs[key][...] = entry[length]
        first = np.concatenate([self.first[None], buffers.terminated | buffers.truncated])
        self.first = first[-1].copy()
        rollout = Rollout(
            obs=_tensors(buffers.obs),
            extras=_tensors(buffers.extras),
            carry=torch.from_numpy(buffers.carry) if self.policy.carry_size else None,
            final_obs=self._stack(buffers.endings),
            first=torch.from_numpy(first),
            action=torch.from_numpy(buffers.action),
            reward=torch.from_numpy(buffers.reward),
            terminated=torch.from_numpy(buffers.terminated),
            truncated=torch.from_numpy(buffers.truncated),
        )
        return rollout, buffers.episodes

    def _fill(self, buffers: _Buffers, times: range, noise: np.ndarray | list[np.ndarray], random_steps: int) -> None:
        """The innermost loop of a run. The policy's inputs hold the present observations, before it and after it."""
        envs, policy_runner, count = self.envs, self.policy_runner, self.envs.num_envs
        action, reward, extras, carry = buffers.action, buffers.reward, buffers.extras, policy_runner.carry
        obs = [(key, entry, policy_runner.obs[key]) for key, entry in buffers.obs.items()]
        has_acted = False
        for t in times:
            if self.steps >= random_steps:
                policy_runner.noise[...] = noise[t]
                action[t], recorded = policy_runner.act(again=has_acted)
                has_acted = True
                for name, extra in recorded.items():
                    if name not in extras:
                        extras[name] = np.zeros((len(action), *extra.shape), extra.dtype)
                    extras[name][t] = extra
            else:
                action[t] = envs.action_spec.random(count, policy_runner.obs.get(ACTION_MASK), self.rng)
            next_obs, reward[t], terminated, truncated, final_obs, episodes = envs.step(action[t])
            for key, entry, policy_input in obs:
                entry[t + 1] = policy_input[...] = next_obs[key]
            if final_obs:
                buffers.terminated[t], buffers.truncated[t] = terminated, truncated
                for env, last in final_obs.items():
                    kept = {key: entry.copy() for key, entry in last.items()}
                    buffers.endings.append(_Ending(t, env, kept, carry[env].copy()))
                    carry[env] = 0
            if episodes:
                buffers.episodes += episodes
            if carry.size:
                buffers.carry[t + 1] = carry
            self.steps += count

    def _stack(self, endings: list[_Ending]) -> FinalObs:
        def stacked(rows: list[np.ndarray], like: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(np.array(rows, like.dtype).reshape(len(rows), *like.shape[1:]))

        time = torch.from_numpy(np.array([ending.time for ending in endings], np.int64))
        env = torch.from_numpy(np.array([ending.env for ending in endings], np.int64))
        obs = {key: stacked([ending.obs[key] for ending in endings], like) for key, like in self.obs.items()}
        carry = stacked([each.carry for each in endings], self.policy_runner.carry) if self.policy.carry_size else None
        return FinalObs(time, env, obs, carry)

    def _check(self, buffers: _Buffers, start: int, steps_before: int, endings: list[_Ending]) -> None:
        """Fail at the first value from row `start` on that is not finite, and count the run's steps up to there."""
        count = self.envs.num_envs
        stop = start + (self.steps - steps_before) // count
        arrays = [buffers.reward[start:stop]]
        for key in self._float_keys:
            arrays += [buffers.obs[key][start + 1 : stop + 1], *(ending.obs[key] for ending in endings)]
        if all(map(_is_surely_finite, arrays)):
            return
        for t in range(start, stop):
            self.steps = steps_before + (t + 1 - start) * count
            self._require_finite(buffers.reward[t])
            for key in self._float_keys:
                for ending in endings:
                    if ending.time == t:
                        self._require_finite(ending.obs[key][None], key, ending.env)
                self._require_finite(buffers.obs[key][t + 1], key)

    def _require_finite(self, values: np.ndarray, obs_key: str | None = None, first_env: int = 0) -> None:
        for where in np.argwhere(~np.isfinite(values)):
            field = "reward" if obs_key is None else f"observation ({obs_key})"
            raise RunFailure(
                f"env {first_env + where[0]} returned {values[tuple(where)]} in its {field} at its step "
                f"{self.steps // self.envs.num_envs} (step {self.steps} of the run)."
            )

    def state_dict(self) -> State:
        return {
            "steps": self.steps,
            "rng": self.rng.bit_generator.state,
            "obs": self.obs,
            "first": self.first,
            "carry": self.policy_runner.carry,
            "envs": self.envs.state_dict(),
            **self._noise.state_dict(),
        }

    def load_state_dict(self, state: State) -> str | None:
        """Returns None, or the reason why the envs had to start fresh episodes instead."""
        self.steps = state["steps"]
        self.rng.bit_generator.state = state["rng"]
        try:
            self.envs.load_state_dict(state["envs"])
        except NotRestorable as reason:
            self.reset()
            return str(reason)
        self.obs, self.first, self.policy_runner.carry[:] = state["obs"], state["first"], state["carry"]
        self._noise.load_state_dict(state)
        return None


def _is_surely_finite(values: np.ndarray) -> bool:
    """The sum of squares is the quickest test. It may also fail by overflowing."""
    return math.isfinite(np.vdot(values, values))


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
