"""What a torso is told about its input."""

import math
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from rlrun.rollout import Obs
from rlrun.spaces import ACTION_MASK, VECTOR, ObservationSpec
from rlrun.spaces.privileged import is_privileged


@dataclass(frozen=True)
class Inputs:
    """The sizes of what a torso reads: one vector, and any number of images."""

    vector_size: int  # of obs["vector"]; 0 when there is none
    images: dict[str, tuple[int, ...]]  # the shape [C, H, W] of each obs[key]
    pixel_scales: dict[str, float]  # the factor that brings each image's values to about 0..1
    critic_vectors: dict[str, int] = field(default_factory=dict)  # the sizes of the vectors that only a critic reads
    of_critic: "Inputs | None" = None  # what a critic's torso reads, where that is more

    @classmethod
    def of(cls, spec: ObservationSpec) -> "Inputs":
        """Describe an env's observations."""
        vector_size = math.prod(spec.shapes.get(VECTOR, (0,)))
        vectors = {key: shape[0] for key, shape in spec.shapes.items() if is_privileged(key) and key not in spec.images}
        everything = cls(
            vector_size + sum(vectors.values()), {key: spec.shapes[key] for key in spec.images}, dict(spec.images)
        )
        if not any(map(is_privileged, spec.shapes)):
            return everything
        scales = {key: scale for key, scale in spec.images.items() if not is_privileged(key)}
        return cls(vector_size, {key: spec.shapes[key] for key in scales}, scales, vectors, everything)

    def for_role(self, role: str | None) -> "Inputs":
        """What the torso of this role reads. Only the role "critic" gets `env.critic_only` and a global state."""
        return self.of_critic if role == "critic" and self.of_critic else self

    def with_action(self, size: int) -> "Inputs":
        """The input of a critic Q(s, a): see `append_action`."""
        return replace(self, vector_size=self.vector_size + size)


def append_action(obs: Obs, action: Tensor) -> Obs:
    """An observation whose vector goes on with the action [N, D], so that any torso can serve as Q(s, a)."""
    return obs | {VECTOR: torch.cat([obs[VECTOR], action], -1) if VECTOR in obs else action}


def allowed_actions(obs: Obs) -> Tensor | None:
    """Return the observation's action mask [..., A], or None if the env has none."""
    return obs.get(ACTION_MASK)
