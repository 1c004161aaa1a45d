"""The base class of every algorithm, and the context that it builds itself from."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.algorithms.adoption import adopt_networks
from rlrun.algorithms.meter import Meter, mean_over_ranks
from rlrun.algorithms.name_clashes import built_in_base, keep_helpers_apart
from rlrun.algorithms.state import CHANGED_KEYS, EXTRA_NETWORKS, describe_keys, is_saved, mismatch, restored, state_of
from rlrun.devices import upload
from rlrun.errors import Refusal, RunFailure
from rlrun.interfaces import Compile, Metrics, Policy, State
from rlrun.models.factory import Model
from rlrun.models.normalizers import RewardNormalizer
from rlrun.ops.losses import total
from rlrun.optim.extra_networks import ExtraNetworks
from rlrun.optim.optimizer import Optimizer
from rlrun.ranks import ALONE, Ranks
from rlrun.replay.base import Replay
from rlrun.rollout import Rollout
from rlrun.schedules import Schedules
from rlrun.settings.algorithm import AlgorithmSettings
from rlrun.settings.env import RewardScaling
from rlrun.spaces import ActionSpec

S = TypeVar("S", bound=AlgorithmSettings)


@dataclass(frozen=True)
class Context:
    """What an algorithm is given: the action space, makers of its networks, optimizer and replay, and schedules."""

    actions: ActionSpec
    num_envs: int
    normalize_reward: RewardScaling
    model: Model
    optimizer: Callable[[Mapping[str, Iterable[Tensor]]], Optimizer]  # makes an optimizer from parameters by role
    replay: Callable[..., Replay]  # makes the replay, given its `window` and `extras`
    schedules: Schedules
    compile: Compile
    device: torch.device
    rng: np.random.Generator
    has_own_code: bool = False  # whether the algorithm, the model or a callback is the user's
    ranks: Ranks = ALONE  # with `processes` above 1, `num_envs` and `settings.batch_size` are this process's share
    replay_name: str = "none"  # the option of `replay` that was chosen, or that the user's own extends


class Algorithm(ABC, Generic[S]):
    """The base class of every algorithm. A subclass sets `self.policy` in its constructor and defines `learn`.

    Checkpoints automatically save each attribute that is a number, a tensor, an array or a NumPy generator, or that
    has a `state_dict`, so a subclass resumes exactly without further code. Lists and dicts are not saved. The key is
    the attribute's name, unless `checkpoint_keys` gives another, and a checkpoint with other keys is refused.

    A network that is an attribute and is in no optimizer is moved to the device, and learns from every loss that
    depends on it. A scheduled field of `settings` can be used in a loss like a number, and has its current value.
    """

    policy: Policy
    replay: Replay  # if it has one
    compilable: ClassVar[bool] = False  # whether the steps of a subclass of your own may be compiled
    checkpoint_keys: ClassVar[dict[str, str]] = {}  # for each attribute that has been renamed, its first name
    _built_keys: frozenset[str] | None = None
    _extra_networks: ExtraNetworks | None = None

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.device = context.device
        self.rng = context.rng
        self.meter = Meter(context.device)
        self.updates = 0  # minibatches learned from
        self.reward_normalizer = RewardNormalizer(
            context.num_envs, settings.gamma, context.normalize_reward, context.ranks
        )
        self.reward_normalizer.to(context.device)
        keep_helpers_apart(self)
        if built_in_base(type(self)) is not type(self):
            context.schedules.bind(settings)

    @property
    def rollout_steps(self) -> int:
        """How many steps each env takes between two calls of `learn`."""
        return int(self.settings.rollout_steps)  # type: ignore[attr-defined]

    @property
    def random_steps(self) -> int:
        """For how many of the run's first steps the actions are uniformly random."""
        return 0

    @abstractmethod
    def learn(self, rollout: Rollout, step: int) -> Metrics | None:
        """Learn from a rollout that brought the run to `step`. Metrics go to `self.meter`, or are returned."""

    def transform_rewards(self, rollout: Rollout) -> Tensor:
        """Return the rewards [T, B] to learn from. Override it to add an intrinsic reward, or to shape the env's.

        It runs once for each new rollout, before rewards are normalised or stored in a replay. Logged returns
        stay the env's own.
        """
        return rollout.reward

    def train_on(self, rollout: Rollout, step: int) -> Metrics:
        """The trainer's entry point: call `learn`, update the normalisers, and return the rollout's metrics."""
        rollout = self._with_own_rewards(rollout)
        self.reward_normalizer.update(rollout)
        metrics = self.learn(rollout, step) or {}
        # Only now: learning must see each observation exactly as the policy saw it when it acted.
        self._update_observation_normalizer(rollout)
        return mean_over_ranks(self.meter.drain() | metrics, self.context.ranks)

    def fill_replay(self, rollouts: Iterable[Rollout]) -> None:
        """For `data`: store recorded rollouts, and update the normalisers with them, before any learning."""
        for rollout in map(self._with_own_rewards, rollouts):
            self.reward_normalizer.update(rollout)
            self.replay.add(rollout)
            self._update_observation_normalizer(rollout)

    def _with_own_rewards(self, rollout: Rollout) -> Rollout:
        if (reward := self.transform_rewards(rollout)) is not rollout.reward:
            if not isinstance(reward, Tensor) or reward.shape != rollout.reward.shape:
                found = f"shape {list(reward.shape)}" if isinstance(reward, Tensor) else type(reward).__name__
                raise RunFailure(
                    f"{type(self).__name__}.transform_rewards must return a tensor of shape [T, B], here "
                    f"{list(rollout.reward.shape)}, and returned {found}."
                )
            rollout = replace(rollout, reward=reward.detach().to(rollout.reward))
        return rollout

    def _update_observation_normalizer(self, rollout: Rollout) -> None:
        replay = getattr(self, "replay", None)
        self.policy.normalizer.update(replay.as_sampled(rollout) if isinstance(replay, Replay) else rollout)

    def advance(self, step: int) -> Metrics:
        """Set every schedule to its value at `step`, and return those values by name."""
        self.context.schedules.advance(step)
        return self.context.schedules.values

    def prepare_for_eval(self) -> None:
        """Called before the policy is evaluated or saved. It must change nothing that learning depends on."""

    def minimize(self, optimizer: Optimizer, terms: dict[str, Tensor], roles: Sequence[str] | None = None) -> None:
        """Take one gradient step on the sum of a loss's terms, and log each term as loss/`name`.

        `roles` limits the step to some of the optimizer's parameter groups, such as `["critic"]`.
        """
        gradient_norm = optimizer.minimize(total(terms), roles)
        self.meter.record("loss", **terms)
        own_name = roles is not None and "actor" not in roles and len(roles) < len(optimizer.rules)
        name = f"gradient_norm_{roles[0]}" if roles and own_name else "gradient_norm"
        self.meter.record("diagnostics", **{name: gradient_norm})

    def normal(self, *shape: int) -> Tensor:
        """Sample standard normal noise from the algorithm's own generator, to pass into a compiled step."""
        return upload(self.rng.standard_normal(shape, dtype=np.float32), self.device)

    def parameters_outside_optimizers(self) -> list[Tensor]:
        """Parameters that are in no optimizer on purpose. rlrun leaves them to the algorithm's own code."""
        return []

    def start_from(self, state: State) -> None:
        """For `init_from`: load the networks and normalisers that another run's state has too, and nothing else."""
        for key, part in self._saved_parts().items():
            if isinstance(part, RewardNormalizer):
                part.adopt_statistics(state.get(key, {}))
            elif isinstance(part, nn.Module) and key in state:
                part.load_state_dict(state[key])
            elif isinstance(part, Tensor) and key in state and part in self._extra_parameters():
                part.detach().copy_(state[key])

    def prefill(self, state: State, source: str) -> None:
        """For `replay.prefill`: fill the replay from another run's state. `source` names that run in a refusal."""
        self.replay.prefill(state["replay"], source)

    def note_built(self) -> None:
        """Called once the constructor has run, to take up its networks and tell them from what learning creates."""
        if built_in_base(type(self)) is not type(self):
            self._extra_networks = adopt_networks(self)
        self._built_keys = frozenset(self._saved_parts())

    def state_dict(self) -> State:
        """Return the state of every saved attribute, by checkpoint key."""
        state = {key: state_of(part) for key, part in self._saved_parts().items()}
        built = frozenset(state) if self._built_keys is None else self._built_keys
        state |= {key: None for key in sorted(built - state.keys()) if getattr(self, self._name_of(key), 0) is None}
        if (changed := built ^ state.keys()) or self.context.has_own_code:
            state[CHANGED_KEYS] = sorted(changed)
        if self._extra_networks:
            state[EXTRA_NETWORKS] = self._extra_networks.saved()
        return state

    def load_state_dict(self, state: State) -> None:
        """Restore what `state_dict` returned, in place where possible. A state with other keys is refused."""
        self._require_same_keys(state)
        for key, saved in state.items():
            if key in (CHANGED_KEYS, EXTRA_NETWORKS):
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
        if self._extra_networks:
            # The first release, which listed no changed keys, left them untrained. Its runs go on as they began.
            fresh = {"learning": CHANGED_KEYS in state, "optimizer": {}}
            self._extra_networks.restore(state.get(EXTRA_NETWORKS, fresh))

    def _require_same_keys(self, state: State) -> None:
        parts, changed = self._saved_parts(), set(state.get(CHANGED_KEYS, ()))
        missing = parts.keys() - state.keys() - changed
        unknown = state.keys() - parts.keys() - changed - {CHANGED_KEYS, EXTRA_NETWORKS}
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

    def _extra_parameters(self) -> set[Tensor]:
        return set(self._extra_networks.parameters.values()) if self._extra_networks else set()

    def _saved_parts(self) -> dict[str, object]:
        keys = self._renamed()
        return {keys.get(name, name): part for name, part in vars(self).items() if is_saved(part)}

    def _name_of(self, key: str) -> str:
        return next((name for name, kept in self._renamed().items() if kept == key), key)

    def _renamed(self) -> Mapping[str, str]:
        return ChainMap(*(vars(kind).get("checkpoint_keys", {}) for kind in type(self).__mro__))
