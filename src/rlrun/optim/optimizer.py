"""Gradient descent on a loss: gradients, clipping, and an update rule for each role's parameters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from rlrun.errors import Refusal, suggest
from rlrun.interfaces import Compile, State
from rlrun.ops.statistics import joint_norm
from rlrun.optim.extra_networks import ExtraGradients, ExtraNetworks
from rlrun.optim.gradients import differentiate
from rlrun.optim.rules import Rule
from rlrun.ranks import ALONE, Ranks
from rlrun.schedules import Schedules
from rlrun.settings.optimizer import OptimizerSettings


class Optimizer:
    """Applies one update rule to groups of parameters, each under a role such as "actor" with its own overrides."""

    def __init__(
        self,
        rule: type[Rule[Any]],
        settings: OptimizerSettings,
        groups: Mapping[str, Iterable[Tensor]],
        schedules: Schedules,
        compile: Compile,
        ranks: Ranks = ALONE,
    ) -> None:
        self._ranks = ranks
        self.extra_networks: ExtraNetworks | None = None  # They learn from any loss that it minimises.
        self.rules: dict[str, Rule[Any]] = {}
        for role, parameters in groups.items():
            own = settings.for_role(role)
            lr = schedules.add("lr" if own.lr == settings.lr else f"{role}_lr", own.lr)
            self.rules[role] = rule(own, [p for p in parameters if p.requires_grad], lr)
        self.first_parameters = self.parameters()  # without those that `add` brings
        self._apply = compile(self._clip_and_apply, "the optimizer")

    def add(self, parameters: Iterable[Tensor], role: str | None = None) -> None:
        """Train these too, in the steps of `role`: by default the first. Call it in the algorithm's constructor."""
        if role is not None and role not in self.rules:
            raise Refusal(f"optimizer.add: this optimizer has no role {role}. {suggest(role, self.rules)}")
        rule, known = self.rules[role or next(iter(self.rules))], set(self.parameters())
        rule.parameters += [p for p in parameters if p.requires_grad and p not in known]
        for name, tensors in rule.initial_state().items():
            rule.state[name] += tensors[len(rule.state[name]) :]
        if self.extra_networks:
            self.extra_networks.release(rule.parameters)

    def parameters(self, roles: Sequence[str] | None = None) -> list[Tensor]:
        """Return the parameters of `roles`, or of all of them."""
        return [parameter for role in roles or self.rules for parameter in self.rules[role].parameters]

    def minimize(self, loss: Tensor, roles: Sequence[str] | None = None) -> Tensor:
        """Take one step on the parameters of `roles`, all by default. Returns the gradient's norm."""
        if not self.extra_networks:
            return self.apply(differentiate(loss, self.parameters(roles)), roles)
        gradients, extra_gradients = self.extra_networks.differentiate(loss, self.parameters(roles))
        self.extra_networks.apply(extra_gradients)
        return self.apply(gradients, roles)

    def extra_gradients(self, loss: Tensor) -> ExtraGradients:
        """For an update that does not call `minimize`: the gradients of `extra_networks`. The graph is kept."""
        return self.extra_networks.differentiate(loss, retain_graph=True)[1] if self.extra_networks else {}

    def apply_extra(self, gradients: ExtraGradients) -> None:
        """Take the step of `extra_networks`, from `extra_gradients`."""
        if self.extra_networks:
            self.extra_networks.apply(gradients)

    def apply(self, gradients: Sequence[Tensor], roles: Sequence[str] | None = None) -> Tensor:
        """Like `minimize`, from gradients in the order of `parameters(roles)`."""
        return self._apply(tuple(gradients), tuple(roles or self.rules))

    def _clip_and_apply(self, gradients: Sequence[Tensor], roles: tuple[str, ...]) -> Tensor:
        with torch.no_grad():
            gradients = self._ranks.average(gradients)
            # Roles that step together are clipped by their joint norm, as one network would be.
            norm = joint_norm(gradients)
            remaining = iter(gradients)
            for rule in (self.rules[role] for role in roles):
                own = [next(remaining) for _ in rule.parameters]
                # Momentum and decay would go on moving a parameter that was frozen during the run.
                frozen = [(p, p.clone()) for p in rule.parameters if not p.requires_grad]
                if (limit := rule.settings.max_grad_norm) is not None:
                    shrink = (limit / (norm + 1e-6)).clamp(max=1.0)
                    rule.step(gradient * shrink for gradient in own)
                else:
                    rule.step(own)
                for parameter, value in frozen:
                    parameter.copy_(value)
            return norm

    def state_dict(self) -> State:
        return {role: rule.state for role, rule in self.rules.items()}

    def load_state_dict(self, state: State) -> None:
        if state.keys() != self.rules.keys():
            raise ValueError(f"its roles are {', '.join(self.rules)}, and the saved ones {', '.join(state)}")
        for role, rule in self.rules.items():
            for name, tensors in rule.state.items():
                if len(tensors) != len(state[role][name]):
                    raise ValueError(f"{role} trains {len(tensors)} tensors, and had {len(state[role][name])}")
                for tensor, saved in zip(tensors, state[role][name], strict=True):
                    tensor.copy_(saved)
