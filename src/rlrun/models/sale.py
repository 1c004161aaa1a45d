"""TD7's networks, which read state-action learned embeddings (SALE) beside the state and the action."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.interfaces import Decision, Mode, Policy
from rlrun.models.factory import Model
from rlrun.models.layers import dense_layers, linear
from rlrun.models.privileged import joined_vector
from rlrun.rollout import Obs
from rlrun.spaces import VECTOR

CRITICS = 2


def avg_l1_norm(x: Tensor) -> Tensor:
    """AvgL1Norm: x [..., F] divided by the mean of its absolute values."""
    return x / x.abs().mean(-1, keepdim=True).clamp(min=1e-8)


class Encoders(nn.Module):
    """The embedding of a state, zs = AvgL1Norm(f(s)), and that of a state and an action, zsa = g(zs, a)."""

    def __init__(self, model: Model, action_size: int, size: int) -> None:
        super().__init__()
        torso = model.torso()
        self.f = nn.Sequential(torso, model.head(torso, size))
        self.g = _dense_network(model, None, size + action_size, size)

    def state(self, obs: Obs) -> Tensor:
        """Return zs [N, size] at normalised observations [N, ...]."""
        return avg_l1_norm(self.f(obs))

    def state_action(self, zs: Tensor, action: Tensor) -> Tensor:
        """Return zsa [N, size], which predicts the next state's zs."""
        return self.g(torch.cat([zs, action], -1))


class EmbeddingActor(nn.Module):
    """Maps normalised observations and their zs to actions [N, D], from [AvgL1Norm(Linear(s)), zs]."""

    def __init__(self, model: Model, action_size: int, size: int) -> None:
        super().__init__()
        self.state = _State(model, "actor")
        self.first = linear(self.state.features, size, model.settings.for_role("actor").init)
        self.layers = _dense_network(model, "actor", 2 * size, action_size, gain=0.01)

    def forward(self, obs: Obs, zs: Tensor) -> Tensor:
        return self.layers(torch.cat([avg_l1_norm(self.first(self.state(obs))), zs], -1)).tanh()


class EmbeddingCritics(nn.Module):
    """Two networks Q(s, a), computed as one from [AvgL1Norm(Linear(s, a)), zsa, zs]: returns [2, N]."""

    def __init__(self, model: Model, action_size: int, size: int) -> None:
        super().__init__()
        self.state = _State(model, "critic")
        init = model.settings.for_role("critic").init
        self.first = linear(self.state.features + action_size, size, init, members=CRITICS)
        self.layers = _dense_network(model, "critic", 3 * size, 1, members=CRITICS)

    def forward(self, obs: Obs, action: Tensor, zs: Tensor, zsa: Tensor) -> Tensor:
        own = avg_l1_norm(self.first(torch.cat([self.state(obs), action], -1)))
        return self.layers(torch.cat([own, zsa.expand_as(own), zs.expand_as(own)], -1)).squeeze(-1)


class TD7Policy(Policy):
    """An `actor` on the embeddings of the `fixed` encoders. It explores with Gaussian noise.

    With `keeps`, only exploration uses those two. Evaluation uses the copy of them that `keep` made last.
    """

    def __init__(
        self, model: Model, actor: nn.Module, fixed: Encoders, action_size: int, noise_std: Tensor, keeps: bool
    ) -> None:
        super().__init__()
        self.normalizer = model.normalizer()
        self.actor, self.fixed = actor, fixed
        self.action_size, self.noise_std = action_size, noise_std
        self.kept = nn.ModuleList(copy.deepcopy(self._acting())).requires_grad_(False).eval() if keeps else None

    def keep(self) -> None:
        """Copy the networks that explore, and the normaliser's statistics, to those that are evaluated."""
        assert self.kept is not None
        self.kept.load_state_dict(nn.ModuleList(self._acting()).state_dict())

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.standard_normal((count, self.action_size), np.float32)

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        normalize, f, actor = self._acting() if mode == "explore" or self.kept is None else self.kept
        obs = normalize(obs)
        action = actor(obs, avg_l1_norm(f(obs)))
        return Decision(action if mode == "greedy" else (action + self.noise_std * noise).clamp(-1, 1), None, {})

    def _acting(self) -> list[nn.Module]:
        assert isinstance(self.normalizer, nn.Module)
        return [self.normalizer, self.fixed.f, self.actor]


class _State(nn.Module):
    """What stands for s in a first layer: the observation's vector, or where there are images a torso's features."""

    def __init__(self, model: Model, role: str) -> None:
        super().__init__()
        inputs = model.inputs.for_role(role)
        self.torso = model.torso(role) if inputs.images else None
        self.features = inputs.vector_size if self.torso is None else self.torso.features
        self.critic_vectors = list(model.inputs.critic_vectors) if role == "critic" else []

    def forward(self, obs: Obs) -> Tensor:
        if self.torso is not None:
            features: Tensor = self.torso(obs)
            return features
        return joined_vector(obs, self.critic_vectors) if self.critic_vectors else obs[VECTOR]


def _dense_network(
    model: Model, role: str | None, inputs: int, outputs: int, gain: float = 1.0, members: int | None = None
) -> nn.Sequential:
    settings = model.settings.for_role(role)
    widths = [inputs, *map(int, settings.hidden)]
    return dense_layers(widths, settings, members).append(linear(widths[-1], outputs, settings.init, gain, members))
