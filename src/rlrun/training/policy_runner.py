"""Runs a policy on NumPy observations, and keeps its recurrent state between steps."""

import numpy as np
import torch
from torch import Tensor

from rlrun.devices import CPU, download
from rlrun.interfaces import Compile, Mode, Policy
from rlrun.spaces import Observation, ObservationSpec

_ACTION, _CARRY = " action", " carry"  # their keys among the extras


class PolicyRunner:
    """Computes the actions of `B` envs. Its inputs are fixed buffers, so a compiled policy needs no arguments."""

    def __init__(self, policy: Policy, spec: ObservationSpec, num_envs: int, mode: Mode, compile: Compile) -> None:
        self.policy = policy
        self.mode = mode
        self.device = next(policy.parameters()).device
        self._uploads: list[tuple[Tensor, Tensor]] = []  # each input on a GPU, and its original in pinned memory
        self.obs: Observation = {}
        self._obs: dict[str, Tensor] = {}
        for key, shape in spec.shapes.items():
            self.obs[key], self._obs[key] = self._input(np.zeros((num_envs, *shape), spec.dtypes[key]))
        self.noise, self._noise = self._input(np.zeros_like(policy.sample_noise(np.random.default_rng(0), num_envs)))
        # Zero a row of `carry` to make that env forget.
        self.carry, self._carry = self._input(np.zeros((num_envs, policy.carry_size), np.float32))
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
        for tensor, original in self._uploads:
            tensor.copy_(original, non_blocking=True)
        outputs = self._decide_again() if again else self._decide()
        if self._uploads:
            return self._downloaded(outputs)
        if outputs[_ACTION] is not self._action:  # A compiled policy answers in the same buffers every time.
            self._action = outputs.pop(_ACTION)
            self._answer = self._action.numpy(), {name: extra.numpy() for name, extra in outputs.items()}
        return self._answer

    def _input(self, array: np.ndarray) -> tuple[np.ndarray, Tensor]:
        """An array for the caller to fill, and the tensor that the policy reads it from."""
        original = torch.from_numpy(array)
        if self.device == CPU or not array.size:
            return array, original.to(self.device)
        self._uploads.append((original.to(self.device), original.pin_memory()))
        return self._uploads[-1][1].numpy(), self._uploads[-1][0]

    def _downloaded(self, outputs: dict[str, Tensor]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        arrays = download(outputs | {_CARRY: self._carry})
        self.carry[...] = arrays.pop(_CARRY)
        return arrays.pop(_ACTION), arrays

    @torch.no_grad()
    def _forward(self) -> dict[str, Tensor]:
        """The action and the extras in one flat dict, which is the quickest result for a compiled step to hand over."""
        carry = self._carry if self.policy.carry_size else None
        action, carry, extras = self.policy(dict(self._obs), carry, self._noise, self.mode)
        if carry is not None:
            self._carry.copy_(carry)
        return extras | {_ACTION: action}
