"""A stochastic policy, alone or with a critic, for the policy-gradient methods."""

from collections.abc import Iterable
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.interfaces import Decision, Mode, Policy
from rlrun.models.factory import Model
from rlrun.models.inputs import allowed_actions
from rlrun.ops.distributions import Categorical, Distribution, Gaussian, Hybrid, MultiCategorical, mask_actions
from rlrun.rollout import Obs
from rlrun.spaces import ActionSpec


class Actor(Policy):
    """A stochastic policy: a softmax over discrete actions, a Gaussian whose deviation ignores the state, or both."""

    def __init__(
        self, model: Model, actions: ActionSpec, log_std_init: float = 0.0, role: str | None = "actor"
    ) -> None:
        super().__init__()
        self.actions = actions
        self.normalizer = model.normalizer()
        self.torso = model.torso(role)
        self.width = sum(actions.choices) + actions.size
        # A small gain starts the policy close to uniform, whatever the observation.
        self.action_head = model.head(self.torso, self.width, gain=0.01)
        if actions.size:
            self.log_std = nn.Parameter(torch.full((actions.size,), log_std_init))
        self.carry_size = self.torso.carry_size
        self.recurrent = self.carry_size > 0

    def distribution(self, features: Tensor, obs: Obs) -> Distribution:
        """Return pi(.|s) from the torso's features [..., F]. `obs` supplies the action mask, if there is one."""
        actions, outputs = self.actions, self.action_head(features)
        if not actions.choices:
            return Gaussian(outputs, self.log_std)
        if actions.kind == "discrete":
            return Categorical.from_logits(mask_actions(outputs, allowed_actions(obs)))
        if not actions.size:
            return self._softmaxes(outputs, obs)
        logits, mean = outputs.split([sum(actions.choices), actions.size], -1)
        return Hybrid(self._softmaxes(logits, obs), Gaussian(mean, self.log_std))

    def _softmaxes(self, logits: Tensor, obs: Obs) -> MultiCategorical:
        logits = mask_actions(logits, allowed_actions(obs))
        return MultiCategorical(tuple(map(Categorical.from_logits, logits.split(list(self.actions.choices), -1))))

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self.actions.choices and (size := self.actions.size):
            return np.hstack([rng.gumbel(size=(count, self.width - size)), rng.normal(size=(count, size))], dtype="f4")
        sample = rng.gumbel if self.actions.choices else rng.normal
        return sample(size=(count, self.width)).astype(np.float32)

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        features, carry = self.torso.step(self.normalizer(obs), carry)
        pi = self.distribution(features, obs)
        return Decision(pi.mode() if mode == "greedy" else pi.sample(noise), carry, {})

    def unroll_actor(self, obs: Obs, first: Tensor, carry: Tensor | None) -> Distribution:
        """The policy along sequences of raw observations [T, B, ...]."""
        own_carry = None if carry is None else carry[:, : self.torso.carry_size]
        return self.distribution(self.torso.unroll(self.normalizer(obs), first, own_carry), obs)


class ActorCritic(Actor):
    """An actor that records each action's log-probability and each observation's value as it explores.

    The critic reads the actor's features, or has a torso of its own, whose memory then comes after the actor's in
    the carry.
    """

    def __init__(
        self, model: Model, actions: ActionSpec, shared: bool, log_std_init: float = 0.0, values: int = 1
    ) -> None:
        super().__init__(model, actions, log_std_init, role=None if shared else "actor")
        self.critic_torso = None if shared else model.torso("critic")
        self.value_head = model.head(self.critic_torso or self.torso, values)
        self.carry_size += 0 if self.critic_torso is None else self.critic_torso.carry_size

    def parameter_groups(self) -> dict[str, Iterable[Tensor]]:
        """Return the parameters by optimizer role: `shared`, or `actor` and `critic`."""
        if self.critic_torso is None:
            return {"shared": self.parameters()}
        critic = [*self.critic_torso.parameters(), *self.value_head.parameters()]
        return {"actor": [p for p in self.parameters() if all(p is not q for q in critic)], "critic": critic}

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        features, value, carry = self._step(obs, carry, with_value=mode == "explore")
        pi = self.distribution(features, obs)
        action = pi.mode() if mode == "greedy" else pi.sample(noise)
        return Decision(action, carry, {} if value is None else {"log_prob": pi.log_prob(action), "value": value})

    def value(self, obs: Obs, carry: Tensor | None) -> Tensor:
        """V(s) of raw observations [N, ...]."""
        value = self._step(obs, carry, with_value=True)[1]
        assert value is not None
        return value

    def unroll(self, obs: Obs, first: Tensor, carry: Tensor | None) -> tuple[Distribution, Tensor]:
        """The policy and the values [T, B] along sequences of raw observations [T, B, ...]."""
        obs = self.normalizer(obs)
        actor_carry, critic_carry = self._split(carry)
        features = self.torso.unroll(obs, first, actor_carry)
        critic_features = features if self.critic_torso is None else self.critic_torso.unroll(obs, first, critic_carry)
        return self.distribution(features, obs), self.value_head(critic_features).squeeze(-1)

    def unroll_critic(self, obs: Obs, first: Tensor, carry: Tensor | None) -> Tensor:
        """The values alone, of a critic with its own torso."""
        assert self.critic_torso is not None
        features = self.critic_torso.unroll(self.normalizer(obs), first, self._split(carry)[1])
        return self.value_head(features).squeeze(-1)

    def _step(self, obs: Obs, carry: Tensor | None, with_value: bool) -> tuple[Tensor, Tensor | None, Tensor | None]:
        obs = self.normalizer(obs)
        actor_carry, critic_carry = self._split(carry)
        features, actor_carry = self.torso.step(obs, actor_carry)
        critic_features = features
        if with_value and self.critic_torso is not None:
            critic_features, critic_carry = self.critic_torso.step(obs, critic_carry)
        value = self.value_head(critic_features).squeeze(-1) if with_value else None
        if actor_carry is None or critic_carry is None:
            return features, value, actor_carry
        return features, value, torch.cat([actor_carry, critic_carry], -1)

    def _split(self, carry: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
        if carry is None or self.critic_torso is None:
            return carry, None
        return carry[:, : self.torso.carry_size], carry[:, self.torso.carry_size :]


class ActorQCritic(ActorCritic):
    """A feed-forward softmax actor whose critic values every action. It records its whole distribution."""

    def __init__(self, model: Model, actions: ActionSpec, shared: bool) -> None:
        super().__init__(model, actions, shared, values=actions.choices[0])

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        pi = self.softmax(self.torso(self.normalizer(obs)), obs)
        action = pi.mode() if mode == "greedy" else pi.sample(noise)
        return Decision(action, None, {"log_probs": pi.log_probs} if mode == "explore" else {})

    def softmax(self, features: Tensor, obs: Obs) -> Categorical:
        """Return `distribution`, typed as the Categorical that it is for discrete actions."""
        return cast(Categorical, self.distribution(features, obs))

    def evaluate(self, obs: Obs) -> tuple[Categorical, Tensor]:
        """The policy and Q(s, .), [N, A], at raw observations [N, ...]."""
        obs = self.normalizer(obs)
        features = self.torso(obs)
        q = self.value_head(features if self.critic_torso is None else self.critic_torso(obs))
        return self.softmax(features, obs), q

    def value(self, obs: Obs, carry: Tensor | None) -> Tensor:
        pi, q = self.evaluate(obs)
        return pi.expectation(q)
