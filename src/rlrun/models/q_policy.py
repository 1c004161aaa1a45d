"""The policy of the DQN family and SARSA, which chooses actions from their values."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.interfaces import Decision, Mode, Policy
from rlrun.models.factory import Model
from rlrun.models.inputs import allowed_actions
from rlrun.ops.distributions import mask_actions
from rlrun.rollout import Obs
from rlrun.schedules import Schedules
from rlrun.settings.off_policy import QSettings, SelectorName


class Selector(NamedTuple):
    """A rule for choosing an action from Q values, such as epsilon-greedy, with its parameters."""

    name: SelectorName
    epsilon: Tensor | float = 0.0
    temperature: Tensor | float = 1.0


def make_selectors(settings: QSettings, schedules: Schedules) -> tuple[Selector, Selector]:
    """Return the selector that explores, with its schedule registered, and the one for sampled evaluations."""
    acting = Selector(settings.selector)
    if settings.selector == "epsilon_greedy":
        acting = acting._replace(epsilon=schedules.add("epsilon", settings.epsilon))
    elif settings.selector in ("softmax", "adaptive_softmax"):
        acting = acting._replace(temperature=schedules.add("temperature", settings.temperature))
    elif settings.selector == "tuned_softmax":
        acting = acting._replace(temperature=settings.temperature(0.0))
    evaluating = Selector(settings.eval_selector or "epsilon_greedy", settings.eval_epsilon, settings.eval_temperature)
    return acting, evaluating


def disagreement(q: Tensor) -> Tensor:
    """The deviation between members' values [K, N, A], averaged over the actions: [N]."""
    return q.std(0, correction=0).mean(-1)


def select(selector: Selector, q: Tensor, allowed: Tensor | None, noise: Tensor, member: Tensor | None) -> Tensor:
    """An action [N] for each row of the members' values q [K, N, A].

    noise: [N, 1 + A], a uniform number and then a Gumbel for each action. member: [N, 1], for `member`.
    """
    uniform, gumbel, scores = noise[:, :1], noise[:, 1:], q.mean(0)
    match selector.name:
        case "epsilon_greedy":
            scores = torch.where(uniform < selector.epsilon, gumbel, scores)
        case "softmax" | "tuned_softmax":
            # argmax(Q / T + Gumbel) is a sample of softmax(Q / T); this form holds at T = 0 too.
            scores = scores + selector.temperature * gumbel
        case "adaptive_softmax":
            scores = scores + selector.temperature * disagreement(q)[:, None] * gumbel
        case "member":
            numbers = torch.arange(1, len(q) + 1, device=q.device)[:, None, None]
            scores = (q * (numbers == member)).sum(0)
    return mask_actions(scores, allowed).argmax(-1)


class QPolicy(Policy):
    """Acts on the values of the network `q`, through one selector for exploring and one for sampled evaluations.

    Where a selector keeps to one member of an ensemble for an episode, the carry holds its number, counted from 1.
    With `tuned_softmax`, the algorithm moves `log_temperature`, which is saved with the weights.
    """

    log_temperature: Tensor

    def __init__(self, model: Model, q: nn.Module, actions: int, acting: Selector, evaluating: Selector) -> None:
        super().__init__()
        self.normalizer = model.normalizer()
        self.q, self.actions = q, actions
        self.selectors = {"explore": acting, "sample": evaluating}
        self.carry_size = int("member" in (acting.name, evaluating.name))
        if acting.name == "tuned_softmax":
            self.register_buffer("log_temperature", torch.tensor(math.log(acting.temperature)))

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return np.hstack([rng.random((count, 1), np.float32), rng.gumbel(size=(count, self.actions))], dtype=np.float32)

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        return self.decide(self.q(self.normalizer(obs)), obs, carry, noise, mode)

    def decide(self, q: Tensor, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        """Choose actions from their values, [N, A] or [K, N, A]."""
        q = q if q.dim() == 3 else q[None]
        if mode == "greedy":
            return Decision(mask_actions(q.mean(0), allowed_actions(obs)).argmax(-1), carry, {})
        if carry is not None:
            carry = torch.where(carry > 0, carry, (noise[:, :1] * len(q)).floor().clamp(max=len(q) - 1) + 1)
        selector = self.selectors[mode]
        if selector.name == "tuned_softmax":
            selector = selector._replace(temperature=self.log_temperature.exp())
        return Decision(select(selector, q, allowed_actions(obs), noise, carry), carry, {})
