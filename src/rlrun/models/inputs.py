"""What a torso is told about its input."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from rlrun.rollout import Obs
from rlrun.spaces import ACTION_MASK, VECTOR, ObservationSpec


@dataclass(frozen=True)
class Inputs:
    """The sizes of what a torso reads: one vector, and any number of images."""

    vector_size: int  # of obs["vector"]; 0 when there is none
    images: dict[str, tuple[int, ...]]  # the shape [C, H, W] of each obs[key]
    pixel_scales: dict[str, float]  # the factor that brings each image's values to about 0..1

    @classmethod
    def of(cls, spec: ObservationSpec) -> "Inputs":
        """Describe an env's observations."""
        vector_size = math.prod(spec.shapes.get(VECTOR, (0,)))
        return cls(vector_size, {key: spec.shapes[key] for key in spec.images}, dict(spec.images))

    def with_action(self, size: int) -> "Inputs":
        """The input of a critic Q(s, a): see `append_action`."""
        return replace(self, vector_size=self.vector_size + size)


def append_action(obs: Obs, action: Tensor) -> Obs:
    """An observation whose vector goes on with the action [N, D], so that any torso can serve as Q(s, a)."""
    return obs | {VECTOR: torch.cat([obs[VECTOR], action], -1) if VECTOR in obs else action}


def allowed_actions(obs: Obs) -> Tensor | None:
    """Return the observation's action mask [..., A], or None if the env has none."""
    return obs.get(ACTION_MASK)
