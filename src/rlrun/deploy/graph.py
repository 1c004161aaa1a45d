"""An agent as one PyTorch module for export. It repeats in tensors what `rlrun.spaces` does in NumPy."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.deploy.agent import Agent
from rlrun.rollout import Obs
from rlrun.spaces import VECTOR, ActionSpec, Leaf, ObservationSpec


def torch_dtype(dtype: np.dtype | str | None) -> torch.dtype:
    """PyTorch's equivalent of a NumPy dtype."""
    return torch.from_numpy(np.empty(0, dtype)).dtype


class AgentGraph(nn.Module):
    """From the arrays of `N` raw observations to their greedy actions, [N, *space.shape].

    An agent that remembers also takes and returns a state [N, state_size], which is zeros at an episode's start.
    It holds the earlier frames of each entry, then the network's carry.
    """

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.network = agent.network
        self.observations, self.actions = agent.observation_spec, agent.action_spec
        spec = self.observations
        stacked = [] if spec.stacked_by_env else [key for key, count in spec.frames.items() if count > 1]
        self._history_sizes = {key: (spec.frames[key] - 1) * math.prod(spec.frame_shapes[key]) for key in stacked}
        self._carry_size = self.network.carry_size if self.network.recurrent else 0
        self._noise_size = self.network.sample_noise(np.random.default_rng(0), 1).shape[1]
        self.state_size = sum(self._history_sizes.values()) + self._carry_size

    def forward(self, arrays: list[Tensor], state: Tensor | None = None) -> tuple[Tensor, ...]:
        batch = arrays[0].shape[0]
        obs, kept, offset = encode(self.observations, arrays), [], 0
        for key, size in self._history_sizes.items():
            assert state is not None
            frames = torch.cat([state[:, offset : offset + size], obs[key].flatten(1).float()], 1)
            obs[key] = frames.unflatten(1, self.observations.shapes[key]).to(obs[key].dtype)
            kept.append(frames[:, -size:])
            offset += size

        carry = torch.zeros(batch, self.network.carry_size) if self.network.carry_size else None
        if state is not None and self._carry_size:
            carry = state[:, offset:]
        decision = self.network(obs, carry, torch.zeros(batch, self._noise_size), "greedy")
        if self._carry_size:
            kept.append(decision.carry)
        action = decode(self.actions, decision.action)
        return (action, torch.cat(kept, 1)) if kept else (action,)


def encode(spec: ObservationSpec, arrays: list[Tensor]) -> Obs:
    """One frame, or the env's own stack, from an array [N, ...] for each of `spec.leaves`."""
    if spec.stacked_by_env:
        (leaf,), (stack,) = spec.leaves, arrays
        return {leaf.entry: stack if leaf.channels == "none" else stack.permute(0, 1, 4, 2, 3).flatten(1, 2)}
    encoded = [(leaf.entry, _encode_leaf(leaf, array)) for leaf, array in zip(spec.leaves, arrays, strict=True)]
    obs = {key: torch.cat([tensor for entry, tensor in encoded if entry == key], 1) for key in spec.shapes}
    if VECTOR in obs and spec.visible is not None:
        obs[VECTOR] = obs[VECTOR].index_select(1, torch.tensor(spec.visible))
    return obs


def _encode_leaf(leaf: Leaf, array: Tensor) -> Tensor:
    if leaf.kind == "one_hot":
        # Each column is 1 when a certain element has a certain value.
        elements = np.repeat(np.arange(len(leaf.choices)), leaf.choices)
        values = np.concatenate([start + np.arange(n) for start, n in zip(leaf.starts, leaf.choices, strict=True)])
        chosen = array.long().reshape(-1, len(leaf.choices)).index_select(1, torch.tensor(elements.tolist()))
        return (chosen == torch.tensor(values.tolist())).float()
    array = array.to(torch_dtype(leaf.encoded_dtype))
    return (array.movedim(-1, -3) if leaf.channels == "last" else array).reshape(-1, *leaf.encoded_shape)


def decode(spec: ActionSpec, action: Tensor) -> Tensor:
    """The policy's actions [N, *spec.shape] as members of the env's space."""
    dtype = torch_dtype(spec.space.dtype)
    if spec.kind == "continuous":
        scale, centre, low, high = (
            torch.tensor(row.tolist(), dtype=torch.float64) for row in (spec.scale, spec.centre, spec.low, spec.high)
        )
        action = (action.double() * scale + centre).maximum(low).minimum(high)
        action = action if dtype.is_floating_point else action.round()
    else:
        action = action + torch.tensor(spec.start.tolist())
    return action.to(dtype).reshape(-1, *(spec.space.shape or ()))
