"""The base class of every algorithm, and what it is handed to build itself from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.algorithms.meter import Meter
from rlrun.dials import Dials
from rlrun.interfaces import Compile, Metrics, Policy, State, Stateful
from rlrun.models.factory import Model
from rlrun.models.normalizers import RewardNormalizer
from rlrun.ops.losses import total
from rlrun.optim.optimizer import Optimizer
from rlrun.replay.uniform import UniformReplay
from rlrun.rollout import Rollout
from rlrun.settings.algorithm import AlgorithmSettings
from rlrun.spaces import ActionSpec

S = TypeVar("S", bound=AlgorithmSettings)


@dataclass(frozen=True)
class Context:
    """The rest of the config, built."""

    actions: ActionSpec
    num_envs: int
    normalize_reward: bool
    model: Model
    optimizer: Callable[[Mapping[str, Iterable[Tensor]]], Optimizer]  # from parameters by role
    replay: Callable[..., UniformReplay]  # from its `window` and `extras`
    dials: Dials
    compile: Compile
    device: torch.device
    rng: np.random.Generator


class Algorithm(ABC, Generic[S]):
    """Owns networks and losses. A subclass sets `policy` and defines `learn`.

    Checkpoints hold every attribute that is a number, a tensor, an array, a numpy generator, or has a
    `state_dict`, so a subclass resumes exactly without further code.
    """

    policy: Policy
    replay: UniformReplay  # if it has one

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.device = context.device
        self.rng = context.rng
        self.meter = Meter(context.device)
        self.updates = 0  # minibatches learned from
        self.reward_normalizer = RewardNormalizer(context.num_envs, settings.gamma, context.normalize_reward)
        self.reward_normalizer.to(context.device)

    @property
    def rollout_steps(self) -> int:
        return int(self.settings.rollout_steps)  # type: ignore[attr-defined]

    @property
    def random_steps(self) -> int:
        return 0

    @abstractmethod
    def learn(self, rollout: Rollout, step: int) -> Metrics | None:
        """Learn from a rollout that brought the run to `step`. Metrics go to `self.meter`, or are returned."""

    def train_on(self, rollout: Rollout, step: int) -> Metrics:
        self.reward_normalizer.update(rollout)
        metrics = self.learn(rollout, step) or {}
        # Only now: learning must see each observation exactly as the policy saw it when it acted.
        self.policy.normalizer.update(rollout)
        return self.meter.drain() | metrics

    def advance(self, step: int) -> Metrics:
        self.context.dials.advance(step)
        return self.context.dials.values

    def settle(self) -> None:
        """Called before the policy is evaluated or saved. It must change nothing that learning depends on."""

    def minimize(self, optimizer: Optimizer, terms: dict[str, Tensor], roles: Sequence[str] | None = None) -> None:
        """Take one step on the sum of a loss's terms, and log each as loss/`name`."""
        gradient_norm = optimizer.minimize(total(terms), roles)
        self.meter.record("loss", **terms)
        own_name = roles is not None and "actor" not in roles and len(roles) < len(optimizer.rules)
        name = f"gradient_norm_{roles[0]}" if roles and own_name else "gradient_norm"
        self.meter.record("diagnostics", **{name: gradient_norm})

    def normal(self, *shape: int) -> Tensor:
        """Standard normal noise from the algorithm's own stream, to pass into a step."""
        return torch.from_numpy(self.rng.standard_normal(shape, dtype=np.float32)).to(self.device)

    def start_from(self, state: State) -> None:
        """Take another run's networks and normalisers, where this algorithm has them too, and nothing else."""
        for name, part in vars(self).items():
            if isinstance(part, RewardNormalizer):
                part.adopt_statistics(state.get(name, {}))
            elif isinstance(part, nn.Module) and name in state:
                part.load_state_dict(state[name])

    def prefill(self, state: State, source: str) -> None:
        self.replay.prefill(state["replay"], source)

    def state_dict(self) -> State:
        state: State = {}
        for name, part in vars(self).items():
            if isinstance(part, np.random.Generator):
                state[name] = part.bit_generator.state
            elif isinstance(part, np.generic | np.ndarray):
                state[name] = np.asarray(part)  # Even a scalar, which so keeps its type.
            elif isinstance(part, int | float | Tensor):
                state[name] = part
            elif isinstance(part, Stateful):
                state[name] = part.state_dict()
        return state

    def load_state_dict(self, state: State) -> None:
        for name, saved in state.items():
            part = getattr(self, name, None)
            if isinstance(part, np.random.Generator):
                part.bit_generator.state = saved
            elif isinstance(part, Tensor):
                part.detach().copy_(saved)
            elif isinstance(part, Stateful):
                part.load_state_dict(saved)
            elif isinstance(saved, np.ndarray):
                setattr(self, name, saved[()])
            else:
                setattr(self, name, saved.to(self.device) if isinstance(saved, Tensor) else saved)
