"""An agent as one PyTorch module for export."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.deploy.agent import Agent
from rlrun.ops.encoding import decode, encode
from rlrun.spaces.nesting import parts_of


class AgentGraph(nn.Module):
    """From the arrays of `N` raw observations to the arrays of their greedy actions, each [N, ...].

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
        actions = tuple(parts_of(decode(self.actions, decision.action)))
        return (*actions, torch.cat(kept, 1)) if kept else actions
