"""The chosen model, as a maker of torsos. Algorithms ask for as many as they need, and add their own heads."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rlrun.interfaces import Torso
from rlrun.models.cnn import ImageTower, Shortcut
from rlrun.models.inputs import Inputs
from rlrun.models.layers import linear
from rlrun.models.normalizers import ObservationNormalizer
from rlrun.rollout import Obs
from rlrun.settings.model import ModelSettings


class SeparateMembers(Torso):
    """An ensemble of torsos that know nothing of ensembles: [N, ...] to [K, N, features]."""

    def __init__(self, members: list[Torso]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.features = members[0].features

    def forward(self, obs: Obs) -> Tensor:
        return torch.stack([member(obs) for member in self.members])


@dataclass(frozen=True)
class Model:
    build: Callable[..., Torso]  # takes the inputs, the settings and, if it can batch an ensemble, `members`
    settings: ModelSettings
    inputs: Inputs
    normalize_obs: bool
    conv_shortcut: Shortcut | None = None

    def normalizer(self) -> ObservationNormalizer:
        return ObservationNormalizer(self.inputs.vector_size, self.normalize_obs)

    def torso(self, role: str | None = None, *, action_size: int = 0, members: int | None = None) -> Torso:
        """A new torso with the settings of `role`; for Q(s, a) if it is given an `action_size`."""
        inputs, settings = self.inputs.with_action(action_size), self.settings.for_role(role)
        if members is None:
            torso = self.build(inputs, settings)
        elif "members" in inspect.signature(self.build).parameters:
            torso = self.build(inputs, settings, members=members)
        else:
            torso = SeparateMembers([self.build(inputs, settings) for _ in range(members)])
        for module in torso.modules():
            if isinstance(module, ImageTower):
                module.shortcut = self.conv_shortcut
        return torso

    def head(self, torso: Torso, outputs: int, gain: float = 1.0, members: int | None = None) -> nn.Module:
        """A linear layer on a torso's features."""
        return linear(torso.features, outputs, self.settings.init, gain, members)
