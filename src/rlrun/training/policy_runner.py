"""Runs a policy on NumPy observations, and keeps its recurrent state between steps."""

import numpy as np
import torch
from torch import Tensor

from rlrun.interfaces import Compile, Mode, Policy
from rlrun.spaces import Observation, ObservationSpec

_ACTION = " action"  # its key among the extras


class PolicyRunner:
    """Computes the actions of `B` envs. Its inputs are fixed buffers, so a compiled policy needs no arguments."""

    def __init__(self, policy: Policy, spec: ObservationSpec, num_envs: int, mode: Mode, compile: Compile) -> None:
        self.policy = policy
        self.mode = mode
        self.device = next(policy.parameters()).device
        self.obs = {key: np.zeros((num_envs, *shape), spec.dtypes[key]) for key, shape in spec.shapes.items()}
        self.noise = np.zeros_like(policy.sample_noise(np.random.default_rng(0), num_envs))
        self.carry = np.zeros((num_envs, policy.carry_size), np.float32)  # zero a row to make that env forget
        self._obs = {key: torch.from_numpy(entry) for key, entry in self.obs.items()}
        self._noise, self._carry = torch.from_numpy(self.noise), torch.from_numpy(self.carry)
        self._decide = compile(self._forward, "acting")
        self._decide_again = getattr(self._decide, "again", self._decide)  # A compiled step then skips its checks.
        self._action: Tensor | None = None

    def __call__(self, obs: Observation, noise: np.ndarray | None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The actions [B, ...] and what the policy recorded, valid until the next call."""
        for key, entry in self.obs.items():
            entry[...] = obs[key]
        if noise is not None:
            self.noise[...] = noise
        return self.act()

    def act(self, again: bool = False) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Like a call, on the inputs in `obs` and `noise`. `again` says that only the envs have run since the last."""
        outputs = self._decide_again() if again else self._decide()
        if outputs[_ACTION] is not self._action:  # A compiled policy answers in the same buffers every time.
            self._action = outputs.pop(_ACTION)
            self._answer = self._action.numpy(), {name: extra.numpy() for name, extra in outputs.items()}
        return self._answer

    @torch.no_grad()
    def _forward(self) -> dict[str, Tensor]:
        """The action and the extras in one flat dict, which is the quickest result for a compiled step to hand over."""
        obs = {key: entry.to(self.device) for key, entry in self._obs.items()}
        carry = self._carry.to(self.device) if self.policy.carry_size else None
        action, carry, extras = self.policy(obs, carry, self._noise.to(self.device), self.mode)
        outputs = {name: output.cpu() for name, output in (extras | {_ACTION: action}).items()}
        if carry is not None:
            self._carry.copy_(carry)
        return outputs
