"""Experience, time-major: `T` steps of `B` envs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from rlrun.devices import CPU, upload, wait_for

Obs = dict[str, Tensor]


def map_obs(obs: Obs, index: object) -> Obs:
    """Index every entry of an observation alike."""
    return {key: entry[index] for key, entry in obs.items()}  # type: ignore[index]


class FinalObs(NamedTuple):
    """The final observations of the `E` episodes that ended. In their place, `obs` has the next episode's first."""

    time: Tensor  # [E] the step that ended the episode
    env: Tensor  # [E]
    obs: Obs  # [E, ...] the true last observation
    carry: Tensor | None  # [E, H] the policy's memory on reaching it


@dataclass(frozen=True)
class Rollout:
    """`T` consecutive steps of `B` envs, as an algorithm receives them. An episode may end at any step."""

    obs: Obs  # [T+1, B, ...] raw; images stay uint8
    first: Tensor  # [T+1, B] whether the observation starts an episode
    action: Tensor  # [T, B, ...] in the policy's form, before scaling and clipping
    reward: Tensor  # [T, B] not normalised
    terminated: Tensor  # [T, B]
    truncated: Tensor  # [T, B]
    extras: dict[str, Tensor]  # [T, B, ...] what the policy recorded as it acted
    carry: Tensor | None  # [T+1, B, H] the policy's memory before each observation
    final_obs: FinalObs

    @property
    def length(self) -> int:
        """`T`, the number of steps of each env."""
        return self.reward.shape[0]

    @property
    def size(self) -> int:
        """Agent steps, summed over the envs."""
        return self.reward.numel()

    @property
    def may_be_truncated(self) -> bool:
        """False if no step is truncated. On a GPU it only asks whether an episode ended, which needs no wait."""
        return bool(len(self.final_obs.time) and (not self.truncated.is_cpu or self.truncated.any()))

    def next_obs(self, key: str) -> Tensor:
        """One entry of the observation that each step led to, [T, B, ...]. An ending leads to its final observation."""
        entry, final = self.obs[key][1:].clone(), self.final_obs
        if len(final.time):
            entry[final.time, final.env] = final.obs[key]
        return entry

    def to(self, device: torch.device) -> "Rollout":
        """Return this rollout with its tensors on `device`."""
        if device == self.reward.device:
            return self

        def move(value: object) -> object:
            if isinstance(value, FinalObs):
                return FinalObs._make(map(move, value))
            if isinstance(value, dict):
                return {key: move(entry) for key, entry in value.items()}
            if not isinstance(value, Tensor):
                return value
            return value.to(device, non_blocking=True) if device == CPU else upload(value, device)

        moved = replace(self, **{name: move(value) for name, value in vars(self).items()})  # type: ignore[arg-type]
        if device == CPU:
            wait_for(self.reward.device)
        return moved
