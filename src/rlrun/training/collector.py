"""Collects rollouts by stepping a batch of envs with a policy."""

import math

import numpy as np
import torch

from rlrun.envs.base import Envs, Episode, NotRestorable, Step
from rlrun.errors import RunFailure
from rlrun.interfaces import Compile, Policy, State
from rlrun.rollout import FinalObs, Rollout
from rlrun.seeding import derive_seed, generator
from rlrun.spaces import ACTION_MASK, Observation
from rlrun.training.policy_runner import PolicyRunner


class Collector:
    """The `RolloutSource` that steps `envs` with an exploring `policy`, and fails on values that are not finite."""

    def __init__(self, envs: Envs, policy: Policy, seed: int, compile: Compile) -> None:
        self.envs = envs
        self.observation_spec, self.action_spec = envs.own_observation_spec, envs.action_spec
        self.policy = policy
        self.seed = seed
        self.policy_runner = PolicyRunner(policy, envs.observation_spec, envs.num_envs, "explore", compile)
        self.rng = generator(seed, "exploration")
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
        envs, policy_runner, count = self.envs, self.policy_runner, self.envs.num_envs
        obs = {key: np.empty((length + 1, *entry.shape), entry.dtype) for key, entry in self.obs.items()}
        carry = np.empty((length + 1, *policy_runner.carry.shape), np.float32)
        action = np.empty((length, count, *envs.action_spec.shape), envs.action_spec.dtype)
        reward = np.empty((length, count), np.float32)
        terminated, truncated = np.empty((2, length, count), bool)
        extras: dict[str, np.ndarray] = {}
        final_obs: list[tuple[int, int, Observation, np.ndarray]] = []
        episodes: list[Episode] = []
        noise = self.policy.sample_noise(self.rng, length * count).reshape(length, *policy_runner.noise.shape)

        current = self.obs
        for t in range(length):
            for key, entry in obs.items():
                entry[t] = current[key]
            carry[t] = policy_runner.carry
            if self.steps >= random_steps:
                action[t], recorded = policy_runner(current, noise[t])
            else:
                action[t], recorded = envs.action_spec.random(count, current.get(ACTION_MASK), self.rng), {}
            for name, extra in recorded.items():
                if name not in extras:
                    extras[name] = np.zeros((length, *extra.shape), extra.dtype)
                extras[name][t] = extra
            step = envs.step(action[t])
            self.steps += count
            self._check(step)
            current, reward[t], terminated[t], truncated[t] = (step.obs, step.reward, step.terminated, step.truncated)
            for env, last in step.final_obs.items():
                final_obs.append(
                    (t, env, {key: entry.copy() for key, entry in last.items()}, policy_runner.carry[env].copy())
                )
                policy_runner.carry[env] = 0
            episodes += step.episodes

        for key, entry in obs.items():
            entry[length] = self.obs[key][...] = current[key]
        carry[length] = policy_runner.carry
        first = np.concatenate([self.first[None], terminated | truncated])
        self.first = first[-1].copy()
        rollout = Rollout(
            obs=_tensors(obs),
            extras=_tensors(extras),
            carry=torch.from_numpy(carry) if self.policy.carry_size else None,
            final_obs=self._stack(final_obs),
            first=torch.from_numpy(first),
            action=torch.from_numpy(action),
            reward=torch.from_numpy(reward),
            terminated=torch.from_numpy(terminated),
            truncated=torch.from_numpy(truncated),
        )
        return rollout, episodes

    def _stack(self, final_obs: list[tuple[int, int, Observation, np.ndarray]]) -> FinalObs:
        def stacked(rows: list[np.ndarray], like: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(np.array(rows, like.dtype).reshape(len(rows), *like.shape[1:]))

        time, env = torch.from_numpy(np.array([entry[:2] for entry in final_obs], np.int64).reshape(-1, 2).T)
        obs = {key: stacked([entry[2][key] for entry in final_obs], like) for key, like in self.obs.items()}
        carry = stacked([entry[3] for entry in final_obs], self.policy_runner.carry) if self.policy.carry_size else None
        return FinalObs(time, env, obs, carry)

    def _check(self, step: Step) -> None:
        self._require_finite(step.reward)
        for key in self._float_keys:
            for env, last in step.final_obs.items():
                self._require_finite(last[key][None], key, env)
            self._require_finite(step.obs[key], key)

    def _require_finite(self, values: np.ndarray, obs_key: str | None = None, first_env: int = 0) -> None:
        # The sum of squares is the quickest test. Should it only have overflowed, the search finds nothing.
        if math.isfinite(np.vdot(values, values)):
            return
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
        return None


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
