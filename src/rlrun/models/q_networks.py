"""Action-value networks, and their slowly moving copies."""

import copy
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from rlrun.models.factory import Model
from rlrun.models.inputs import append_action
from rlrun.rollout import Obs

M = TypeVar("M", bound=nn.Module)


class QNetwork(nn.Module):
    """Q(s, .) for `A` discrete actions: normalised observations [N, ...] to [N, A], or [K, N, A] with members."""

    def __init__(
        self, model: Model, actions: int, *, dueling: bool = False, members: int | None = None, role: str | None = None
    ) -> None:
        super().__init__()
        self.dueling = dueling
        self.torso = model.torso(role, members=members)
        self.head = model.head(self.torso, actions + dueling, members=members)

    def forward(self, obs: Obs) -> Tensor:
        outputs: Tensor = self.head(self.torso(obs))
        if not self.dueling:
            return outputs
        value, advantage = outputs[..., :1], outputs[..., 1:]  # Wang et al. 2016
        return value + advantage - advantage.mean(-1, keepdim=True)


class Critics(nn.Module):
    """`K` networks Q(s, a) for continuous actions [N, D], computed as one: returns [K, N]."""

    def __init__(self, model: Model, action_size: int, members: int) -> None:
        super().__init__()
        self.torso = model.torso("critic", action_size=action_size, members=members)
        self.head = model.head(self.torso, 1, members=members)

    def forward(self, obs: Obs, action: Tensor) -> Tensor:
        return self.head(self.torso(append_action(obs, action))).squeeze(-1)


class Target(nn.Module, Generic[M]):
    """A target network: a frozen copy that is called like the original, and changes only in `soft_update`."""

    def __init__(self, online: M) -> None:
        super().__init__()
        self.copy = copy.deepcopy(online).requires_grad_(False).eval()
        self._online = [online]  # In a list, so that it is not saved twice.

    def forward(self, *inputs: object) -> Tensor:
        return self.copy(*inputs)

    @torch.no_grad()
    def soft_update(self, tau: float) -> None:
        """Move the fraction `tau` of the way to the online network: Polyak averaging, or at 1 a copy."""
        online = self._online[0]
        for own, theirs in zip(self.copy.parameters(), online.parameters(), strict=True):
            own.copy_(theirs) if tau == 1 else own.lerp_(theirs, tau)
        for statistic, latest in zip(self.copy.buffers(), online.buffers(), strict=True):
            statistic.copy_(latest)
