"""Collects rollouts from tensor envs, with the policy and the env in one compiled step."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.devices import upload
from rlrun.envs.base import Episode, NotRestorable
from rlrun.errors import RunFailure
from rlrun.interfaces import Compile, Decision, Policy, State
from rlrun.kernels.compiler import CompiledStep
from rlrun.kernels.trees import map_tensors
from rlrun.rollout import FinalObs, Obs, Rollout, map_obs
from rlrun.seeding import derive_seed, generator
from rlrun.spaces import ACTION_MASK
from rlrun.tensor_envs.batch import TensorEnvs, finished_episodes
from rlrun.tensor_envs.episodes import Transition, zip_trees
from rlrun.training.exploration_noise import ExplorationNoise


class _Row(NamedTuple):
    """What one step of `B` envs adds to a rollout. The tape is the same with a time axis in front."""

    obs: Obs  # that the policy acted on
    action: Tensor
    extras: dict[str, Tensor]
    carry: Tensor  # [B, H] after acting, and before an episode's end clears it
    transition: Transition


class TensorCollector:
    """The `RolloutSource` of `env.backend=tensor`. It gives the same kind of rollouts as `Collector`.

    A step takes no arguments and returns nothing: it reads its noise and writes its row at the index `_time`, which it
    then advances. So one small program serves rollouts of any length, and Python only calls it again and again.
    """

    policy_runner = None

    def __init__(self, envs: TensorEnvs, policy: Policy, seed: int, compile: Compile, compile_env: Compile) -> None:
        """`compile_env` is for the env's step alone, which serves random actions and a policy that is not compiled."""
        self.envs, self.policy, self.seed = envs, policy, seed
        self.observation_spec, self.action_spec = envs.observation_spec, envs.action_spec
        self.rng = generator(seed, "exploration")
        self._noise = ExplorationNoise(policy, envs.num_envs, self.rng)
        self.steps = 0  # summed over the envs
        self._compile, self._compile_env = compile, compile_env
        self._device = device = next(policy.parameters()).device
        envs.to(device)
        self._is_running = False
        self._first = torch.ones(envs.num_envs, dtype=torch.bool, device=device)
        self._carry = torch.zeros(envs.num_envs, policy.carry_size, device=device)
        self._time = torch.zeros(1, dtype=torch.int64, device=device)
        self._example = self._example_step()
        self._no_extras = map_tensors(torch.zeros_like, self._example[0].extras)
        self._make_room(0)

    def start(self) -> None:
        if not self._is_running:  # A resumed run is in mid-episode.
            self.reset()

    def reset(self) -> None:
        """Start a fresh episode in every env."""
        self.envs.reset({i: derive_seed(self.seed, "training", self.steps, i) for i in range(self.envs.num_envs)})
        self._first.fill_(True)
        self._carry.zero_()
        self._is_running = True

    def collect(self, length: int, random_steps: int = 0) -> tuple[Rollout, list[Episode]]:
        """Step every env `length` times. Return the rollout, and the episodes that ended in it.

        Until the run has done `random_steps`, actions are uniformly random and the policy is not called.
        """
        count = self.envs.num_envs
        if length != len(self._tape.action):
            self._make_room(length)
        self._policy_noise.copy_(upload(np.asarray(self._noise.sample(length)), self._device))
        self._env_noise.copy_(upload(self.envs.sample_noise(length), self._device))
        self._time.zero_()
        carry = self._carry.clone()

        random_rows = min(max(math.ceil((random_steps - self.steps) / count), 0), length)
        try:
            self._fill_tape(random_rows, length)
        except IndexError as error:
            raise RunFailure(f"{error}. Run with fast=false to see the line of the env or the policy.") from error
        self._require_finite()
        self.steps += length * count
        return self._read_tape(carry, has_extras=random_rows < length)

    @torch.no_grad()
    def _fill_tape(self, random_rows: int, length: int) -> None:
        for _ in range(random_rows):
            mask = self.envs.progress.obs.get(ACTION_MASK)
            action = self.action_spec.random(self.envs.num_envs, None if mask is None else mask.cpu().numpy(), self.rng)
            self._env_step(Decision(upload(action, self._device), None, self._no_extras))
        if isinstance(self._fused_step, CompiledStep):
            self._fused_step.repeat(length - random_rows)
        else:
            for _ in range(length - random_rows):
                self._fused_step()

    def _act_and_step(self) -> None:
        self._env_step(self._decide(self._policy_noise[self._time][0]))

    def _decide(self, noise: Tensor) -> Decision:
        # Copies, because what the policy returns may be a view of its inputs, which the step changes.
        obs, carry = map_tensors(Tensor.clone, (self.envs.progress.obs, self._carry))
        return self.policy(obs, carry if self.policy.carry_size else None, noise, "explore")

    def _step(self, decision: Decision) -> None:
        obs = map_tensors(Tensor.clone, self.envs.progress.obs)
        carry = self._carry if decision.carry is None else decision.carry
        transition = self.envs.advance(decision.action, self._env_noise[self._time][0])
        row = _Row(obs, decision.action, decision.extras, carry, transition)
        zip_trees(lambda rows, entry: rows.index_put_((self._time,), entry.to(rows.dtype)), self._tape, row)
        self._carry.copy_(carry.masked_fill((transition.terminated | transition.truncated)[:, None], 0))
        self._time.add_(1)

    @torch.no_grad()
    def _example_step(self) -> tuple[_Row, Tensor, Tensor]:
        """A row, the policy's noise and the env's, for their shapes. It comes before any checkpoint is loaded."""
        policy_noise = torch.from_numpy(self.policy.sample_noise(generator(0), self.envs.num_envs)).to(self._device)
        env_noise = self.envs.sample_noise(1)[0].to(self._device)
        was_training = self.policy.training
        self.policy.train(False)
        action, _, extras = self._decide(policy_noise)
        self.policy.train(was_training)
        _, transition = self.envs.look_ahead(action, env_noise)
        return _Row(self.envs.progress.obs, action, extras, self._carry, transition), policy_noise, env_noise

    def _make_room(self, length: int) -> None:
        """A compiled step holds on to the tensors that it uses, so new ones need new steps."""
        tensors = map_tensors(lambda entry: entry.new_zeros(length, *entry.shape), self._example)
        self._tape, self._policy_noise, self._env_noise = tensors
        self._env_step = self._compile_env(self._step, "the tensor env")
        self._fused_step = self._compile(self._act_and_step, "acting in the tensor env")

    def _read_tape(self, first_carry: Tensor, has_extras: bool) -> tuple[Rollout, list[Episode]]:
        """Copy the rollout out of the tape, as an algorithm may keep it."""
        obs, action, extras, carry, steps = self._tape
        ended = steps.terminated | steps.truncated
        time, env = ends = ended.nonzero(as_tuple=True)
        first = torch.cat([self._first[None], ended])
        self._first.copy_(ended[-1])
        remembers = self.policy.carry_size > 0
        rollout = Rollout(
            obs={key: torch.cat([rows, self.envs.progress.obs[key][None]]) for key, rows in obs.items()},
            first=first,
            action=action.clone(),
            reward=steps.reward.clone(),
            terminated=steps.terminated.clone(),
            truncated=steps.truncated.clone(),
            extras={name: rows.clone() for name, rows in extras.items()} if has_extras else {},
            carry=torch.cat([first_carry[None], carry.masked_fill(ended[..., None], 0)]) if remembers else None,
            final_obs=FinalObs(time, env, map_obs(steps.obs, ends), carry[ends] if remembers else None),
        )
        return rollout, finished_episodes(steps, ends) if len(time) else []

    def _require_finite(self) -> None:
        """Fail at the rollout's first value that is not finite, and count the run's steps up to there."""
        tape, count = self._tape, self.envs.num_envs
        fields = [(f"observation ({key})", rows, 0) for key, rows in tape.obs.items()]
        fields += [("action", tape.action, 1), ("reward", tape.transition.reward, 1)]
        fields += [(f"observation ({key})", rows, 1) for key, rows in tape.transition.obs.items()]
        fields = [field for field in fields if field[1].is_floating_point()]
        if math.isfinite(sum(rows.sum() for _, rows, _ in fields)):  # If not, it may only have overflowed.
            return
        faults = [
            (where[0], order, where[1], name, float(rows[tuple(where)]), steps_later)
            for order, (name, rows, steps_later) in enumerate(fields)
            for where in (~rows.isfinite()).nonzero()[:1].tolist()
        ]
        if not faults:
            return
        time, _, env, name, value, steps_later = min(faults)
        self.steps += (time + steps_later) * count
        when = f"at its step {self.steps // count} (step {self.steps} of the run)"
        if name == "action":
            raise RunFailure(f"The policy chose an action that the env cannot take: {value}, for env {env} {when}.")
        has_choices = name != "reward" and any(leaf.kind == "one_hot" for leaf in self.observation_spec.leaves)
        found = f"{value}, or a choice outside its space," if has_choices else value
        raise RunFailure(f"env {env} returned {found} in its {name} {when}.")

    def state_dict(self) -> State:
        return {
            "steps": self.steps,
            "rng": self.rng.bit_generator.state,
            "first": self._first.cpu().numpy(),
            "carry": self._carry.cpu().numpy(),
            "envs": self.envs.state_dict(),
            **self._noise.state_dict(),
        }

    def load_state_dict(self, state: State) -> str | None:
        """Returns None, or the reason why the envs had to start fresh episodes instead."""
        self.steps = state["steps"]
        self.rng.bit_generator.state = state["rng"]
        try:
            self.envs.load_state_dict(state["envs"])
        except NotRestorable as reason:
            self.reset()
            return str(reason)
        self._first.copy_(torch.tensor(state["first"]))
        self._carry.copy_(torch.tensor(state["carry"]))
        self._noise.load_state_dict(state)
        self._is_running = True
        return None
