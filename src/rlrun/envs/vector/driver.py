"""Talks to a `VectorEnv` in NumPy, and knows how it resets the envs whose episodes end."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from rlrun.envs.checks import read_reset
from rlrun.envs.vector.arrays import device_of, info_row, observation_row, one_for_each_env, to_numpy
from rlrun.errors import Refusal
from rlrun.spaces import Misfit
from rlrun.spaces.nesting import map_parts

_FINAL_OBS_KEYS = ("final_obs", "final_observation")  # The second is Gymnasium's name before 1.0.
_MOST_STEPS_TO_SETTLE = 1000


class Answer(NamedTuple):
    """What one step of `B` envs returned. The env may reuse the memory of `obs` at its next call."""

    obs: Any  # [B, ...] raw
    reward: np.ndarray  # [B] float64
    terminated: np.ndarray  # [B]
    truncated: np.ndarray  # [B]
    info: Mapping[str, Any]

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated


class Driver:
    """Steps and resets `env`. An env that observes in torch tensors is given its actions as tensors on that device."""

    def __init__(self, env: VectorEnv, named_by: str) -> None:
        self.env, self.num_envs = env, env.num_envs
        self.observation_space, self.action_space = env.single_observation_space, env.single_action_space
        if type(env) is SyncVectorEnv:
            # Left to itself it keeps `final_obs` without a copy, so an env that reuses its array would overwrite it.
            env.autoreset_mode = AutoresetMode.DISABLED
        self.declared_mode = _declared_mode(env, named_by)
        self.mode = self.declared_mode or AutoresetMode.NEXT_STEP  # Gymnasium's default
        self.resets_by_mask = self.mode == AutoresetMode.DISABLED or _honours_mask(env, self.mode)
        self._device: Any = None
        self._unsettled: Any = None  # the last actions, if they left a reset pending
        self._forgets_to_cancel = self.mode == AutoresetMode.NEXT_STEP and _lacks_shared_memory(env.unwrapped)

    def reset(self, seed: int | None) -> tuple[Any, Mapping[str, Any]]:
        """Reset every env."""
        for _ in range(_MOST_STEPS_TO_SETTLE):
            if self._unsettled is None:
                break
            self.step(self._unsettled)
        # Env `i` gets `seed + i`, which some need to fit 32 bits.
        obs, info = read_reset(self.env.reset(seed=None if seed is None else seed % (2**31 - self.num_envs)))
        self._device = device_of(obs)
        return to_numpy(obs), info

    def reset_some(self, mask: np.ndarray) -> tuple[Any, Mapping[str, Any]]:
        """Reset the envs in `mask` [B], which needs `resets_by_mask`. The answer is a whole batch."""
        obs, info = read_reset(self.env.reset(options={"reset_mask": mask.copy()}))
        return to_numpy(obs), info

    def step(self, actions: Any) -> Answer:
        """Step with members of the action space, [B, ...]."""
        given = map_parts(np.ndarray.copy, actions)  # The env may keep it, or change it in place.
        if self._device is not None:
            given = map_parts(lambda part: sys.modules["torch"].from_numpy(part).to(self._device), given)
        returned, count = self.env.step(given), self.num_envs
        if not (isinstance(returned, tuple | list) and len(returned) == 5 and isinstance(returned[4], Mapping)):
            raise Misfit(
                f"step must return (observations, rewards, terminated, truncated, info), not {returned!r:.200}"
            )
        obs, reward, terminated, truncated, info = returned
        answer = Answer(
            to_numpy(obs),
            one_for_each_env(reward, "The rewards", count, float),
            one_for_each_env(terminated, "terminated", count, bool),
            one_for_each_env(truncated, "truncated", count, bool),
            info,
        )
        if self._forgets_to_cancel:
            self._unsettled = actions if answer.ended.any() else None
        return answer

    def last_moments(
        self, answer: Answer, indices: list[int], info_keys: Iterable[str] | None = None
    ) -> list[tuple[Any, dict[str, Any]]]:
        """For each of these envs, the raw observation and the info that its step led to, before any autoreset."""
        key = next((key for key in _FINAL_OBS_KEYS if key in answer.info), None)
        before_reset = answer.obs, answer.info
        if self.mode == AutoresetMode.SAME_STEP and key:
            before_reset = to_numpy(answer.info[key]), answer.info.get("final_info", answer.info)
        elif self.mode == AutoresetMode.SAME_STEP and answer.ended.any():
            raise Misfit('An env that resets in the same step must give its last observations in info["final_obs"]')
        elif key and not self.declared_mode:
            raise Misfit(
                f'info has "{key}", so the envs seem to reset in the step that ends an episode. Declare that, with '
                'metadata["autoreset_mode"] = gymnasium.vector.AutoresetMode.SAME_STEP'
            )
        ended, moments = answer.ended, []
        for index in indices:
            obs, info = before_reset if ended[index] else (answer.obs, answer.info)
            moments.append((observation_row(obs, self.observation_space, index), info_row(info, index, info_keys)))
        return moments


def _declared_mode(env: VectorEnv, named_by: str) -> AutoresetMode | None:
    # The attribute goes first. Gymnasium's and ALE's classes write the mode into a dict that other instances share.
    declared = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    if declared is None:
        return None
    for mode in AutoresetMode:
        if declared in (mode, mode.value, mode.name, mode.name.lower()):
            return mode
    raise Refusal(f"{named_by} has the autoreset mode {declared!r}. Use a gymnasium.vector.AutoresetMode.")


def _honours_mask(env: VectorEnv, mode: AutoresetMode) -> bool:
    """Others may ignore the mask and reset every env, and a wrapper may clear what it keeps of all of them."""
    if type(env) is AsyncVectorEnv:
        return mode != AutoresetMode.NEXT_STEP or not _lacks_shared_memory(env)
    return env is env.unwrapped and env.metadata.get("reset_mask") is True


def _lacks_shared_memory(env: VectorEnv) -> bool:
    """Such workers do not cancel a pending autoreset when they are reset, and would swallow the next step."""
    return isinstance(env, AsyncVectorEnv) and not env.shared_memory
