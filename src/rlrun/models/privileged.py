"""A critic that sees more than the actor: the asymmetric actor-critic of Pinto et al. 2017 (arXiv 1710.06542)."""

import torch
from torch import Tensor

from rlrun.interfaces import Torso
from rlrun.rollout import Obs
from rlrun.spaces import VECTOR


def joined_vector(obs: Obs, vectors: list[str]) -> Tensor:
    """The entries named in `vectors`, followed by the observation's own vector if it has one: [..., size]."""
    keys = [*vectors, VECTOR] if VECTOR in obs else vectors
    return torch.cat([obs[key] for key in keys], -1)


class PrivilegedTorso(Torso):
    """Puts the observation's `vectors` in front of its vector, so that any torso can read them."""

    def __init__(self, torso: Torso, vectors: list[str]) -> None:
        super().__init__()
        self.torso, self.vectors = torso, vectors
        self.features, self.carry_size = torso.features, torso.carry_size

    def forward(self, obs: Obs) -> Tensor:
        return self.torso(self._joined(obs))

    def step(self, obs: Obs, carry: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return self.torso.step(self._joined(obs), carry)

    def unroll(self, obs: Obs, first: Tensor, carry: Tensor | None) -> Tensor:
        return self.torso.unroll(self._joined(obs), first, carry)

    def _joined(self, obs: Obs) -> Obs:
        return obs | {VECTOR: joined_vector(obs, self.vectors)}
