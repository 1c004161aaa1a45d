"""The base class of every algorithm, and what it is handed to build itself from."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.algorithms.meter import Meter
from rlrun.algorithms.state import CHANGED_KEYS, describe_keys, is_saved, mismatch, restored, state_of
from rlrun.errors import Refusal, RunFailure
from rlrun.interfaces import Compile, Metrics, Policy, State
from rlrun.models.factory import Model
from rlrun.models.normalizers import RewardNormalizer
from rlrun.ops.losses import total
from rlrun.optim.optimizer import Optimizer
from rlrun.replay.uniform import UniformReplay
from rlrun.rollout import Rollout
from rlrun.schedules import Schedules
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
    schedules: Schedules
    compile: Compile
    device: torch.device
    rng: np.random.Generator
    has_own_code: bool = False  # whether the algorithm, the model or a callback is the user's


class Algorithm(ABC, Generic[S]):
    """Owns networks and losses. A subclass sets `policy` and defines `learn`.

    Checkpoints hold every attribute that is a number, a tensor, an array, a numpy generator, or has a
    `state_dict`, so a subclass resumes exactly without further code. An attribute's key there is its name, unless
    `checkpoint_keys` gives another, and a checkpoint with other keys is refused.
    """

    policy: Policy
    replay: UniformReplay  # if it has one
    checkpoint_keys: ClassVar[dict[str, str]] = {}  # for each attribute that has been renamed, its first name
    _built_keys: frozenset[str] | None = None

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
        self.context.schedules.advance(step)
        return self.context.schedules.values

    def prepare_for_eval(self) -> None:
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

    def parameters_outside_optimizers(self) -> list[Tensor]:
        """Parameters that are in no optimizer on purpose. Any other that a loss depends on is refused."""
        return []

    def start_from(self, state: State) -> None:
        """Take another run's networks and normalisers, where this algorithm has them too, and nothing else."""
        for key, part in self._saved_parts().items():
            if isinstance(part, RewardNormalizer):
                part.adopt_statistics(state.get(key, {}))
            elif isinstance(part, nn.Module) and key in state:
                part.load_state_dict(state[key])

    def prefill(self, state: State, source: str) -> None:
        self.replay.prefill(state["replay"], source)

    def note_built(self) -> None:
        """Called once the constructor has run, to tell its attributes from those that learning creates."""
        self._built_keys = frozenset(self._saved_parts())

    def state_dict(self) -> State:
        state = {key: state_of(part) for key, part in self._saved_parts().items()}
        built = frozenset(state) if self._built_keys is None else self._built_keys
        state |= {key: None for key in sorted(built - state.keys()) if getattr(self, self._name_of(key), 0) is None}
        if (changed := built ^ state.keys()) or self.context.has_own_code:
            state[CHANGED_KEYS] = sorted(changed)
        return state

    def load_state_dict(self, state: State) -> None:
        self._require_same_keys(state)
        for key, saved in state.items():
            if key == CHANGED_KEYS:
                continue
            name = self._name_of(key)
            part = getattr(self, name, None)
            try:
                value = restored(part, saved, self.device)
            except (Refusal, RunFailure):
                raise
            except (LookupError, RuntimeError, ValueError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:400]
                raise mismatch(self, f"{key} cannot be loaded ({cause})") from error
            if value is not part or not hasattr(self, name):
                setattr(self, name, value)

    def _require_same_keys(self, state: State) -> None:
        parts, changed = self._saved_parts(), set(state.get(CHANGED_KEYS, ()))
        missing = parts.keys() - state.keys() - changed
        unknown = state.keys() - parts.keys() - changed - {CHANGED_KEYS}
        if type(self).state_dict is not Algorithm.state_dict:  # It may add keys of its own, and leave some out.
            unknown = set()
            with suppress(Exception):  # as when it saves what learning has yet to create
                missing = missing and missing & self.state_dict().keys()
        elif self.context.has_own_code and CHANGED_KEYS not in state:  # An older rlrun did not list them.
            changed, unknown = unknown, set()
        if missing or unknown:
            raise mismatch(self, describe_keys(missing, unknown))
        unbuilt = sorted(key for key in changed - parts.keys() if isinstance(state.get(key), dict))
        if unbuilt and type(self).load_state_dict is Algorithm.load_state_dict:
            raise Refusal(
                f"The checkpoint holds the state of {', '.join(unbuilt)}, which {type(self).__name__} had created "
                "during learning, and there is nothing to load it into yet. Create it in the constructor."
            )

    def _saved_parts(self) -> dict[str, object]:
        keys = self._renamed()
        return {keys.get(name, name): part for name, part in vars(self).items() if is_saved(part)}

    def _name_of(self, key: str) -> str:
        return next((name for name, kept in self._renamed().items() if kept == key), key)

    def _renamed(self) -> Mapping[str, str]:
        return ChainMap(*(vars(kind).get("checkpoint_keys", {}) for kind in type(self).__mro__))
