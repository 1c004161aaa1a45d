"""The interfaces between the trainer, the algorithms and the models."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, ParamSpec, Protocol, TypeVar, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.rollout import Obs, Rollout

State = dict[str, Any]  # a tree of dicts, lists, tensors, arrays, journals and JSON scalars
Metrics = dict[str, float]
Examples = dict[str, Tensor]  # [N, ...] what a `Predictor` learns from, with its input as "image"
PictureGrids = dict[str, dict[str, Tensor]]  # grids by name; in each, rows [N, C, H, W] of 0..1 by their labels
# How a policy acts: as in training; as in a stochastic evaluation; or without any noise.
Mode = Literal["explore", "sample", "greedy"]
P = ParamSpec("P")
R = TypeVar("R")


class Compile(Protocol):
    """Turns a step function into a faster one that computes the same, as `rlrun.kernels` does.

    A step is a function of tensors that may change other tensors in place. It must not branch on a tensor's
    value, or depend on or change Python state. What it returns is valid until its next call. In a run with code of
    the user's own these rules are checked, and a step that breaks one runs as it is.
    """

    def __call__(self, step: Callable[P, R], name: str) -> Callable[P, R]: ...


def eager(step: Callable[P, R], name: str) -> Callable[P, R]:
    """The `Compile` of the plain PyTorch path: it returns the step unchanged."""
    return step


@runtime_checkable
class Stateful(Protocol):
    """Anything that a checkpoint can save and restore, in the manner of a torch module."""

    def state_dict(self) -> State: ...
    def load_state_dict(self, state: State, /) -> object: ...


@dataclass(frozen=True)
class Journal:
    """Append-only state, such as a replay's rows, of which a checkpoint writes only the part that is new."""

    start: int  # the oldest row still needed, counted from the first ever written
    stop: int
    row_bytes: int
    read: Callable[[int, int], dict[str, np.ndarray]]


# What a loaded checkpoint holds in a journal's place: pieces, oldest first, each with its first row's number.
JournalPieces = Iterable[tuple[int, dict[str, np.ndarray]]]


class Torso(nn.Module):
    """A feature extractor. A model of your own subclasses this, sets `features` and defines `forward`."""

    features: int
    carry_size: int = 0
    compilable: ClassVar[bool] = False  # whether the steps that call a torso of your own may be compiled

    def forward(self, obs: Obs) -> Tensor:
        """Map observations [N, ...] to features [N, features]. Vectors are normalised, and images are raw."""
        raise NotImplementedError

    def step(self, obs: Obs, carry: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Advance `N` envs one step: from their recurrent state [N, carry_size] to features and the next state."""
        return self(obs), None

    def unroll(self, obs: Obs, first: Tensor, carry: Tensor | None) -> Tensor:
        """Features [T, B, features] of sequences obs [T, B, ...], with the state reset where `first` [T, B] is set."""
        features: Tensor = self({key: entry.flatten(0, 1) for key, entry in obs.items()})
        return features.unflatten(0, first.shape)


class Decision(NamedTuple):
    """A policy's output for a batch of `N` observations."""

    action: Tensor  # [N, ...]
    carry: Tensor | None  # [N, carry_size]
    extras: dict[str, Tensor]  # [N, ...] for the rollout


class Normalizer(Protocol):
    """Standardises observations by running statistics, which `update` takes from each rollout."""

    def __call__(self, obs: Obs) -> Obs: ...
    def update(self, rollout: Rollout) -> None: ...


class Policy(nn.Module):
    """The network that maps raw observations to actions. It is evaluated, saved and exported on its own."""

    normalizer: Normalizer
    carry_size: int = 0  # the size of its recurrent state, which is zero at an episode's start
    recurrent: bool = False  # whether even a greedy action depends on that
    noise_steps: int = 1  # for how many steps each env keeps the same noise, as it explores

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Sample the noise that `forward` needs for `count` actions: [count, noise size], float32."""
        raise NotImplementedError

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        """Choose actions for raw observations [N, ...]. It must obey the rules of `Compile` for a step."""
        raise NotImplementedError


class Learner(Stateful, Protocol):
    """What the trainer needs of an algorithm. `Algorithm` implements it."""

    policy: Policy
    device: torch.device
    updates: int

    @property
    def rollout_steps(self) -> int:
        """The length of each rollout given to `train_on`, in steps per env."""

    @property
    def random_steps(self) -> int:
        """The number of steps at the start of the run in which actions are uniformly random."""

    def train_on(self, rollout: Rollout, step: int) -> Metrics:
        """Learn from a rollout that brought the run to `step` agent steps."""

    def advance(self, step: int) -> Metrics:
        """Move every schedule to `step`, and return their values."""

    def prepare_for_eval(self) -> None:
        """Called before the policy is evaluated or saved. It must change nothing that learning depends on."""

    def start_from(self, state: State) -> None:
        """Take the networks and normalisers from another run's `state_dict`."""

    def prefill(self, state: State, source: str) -> None:
        """Take the replay's steps from another run's `state_dict`. `source` names that run in a refusal."""

    def fill_replay(self, rollouts: Iterable[Rollout]) -> None:
        """Store the rollouts of `data`, without learning from them yet."""


class Assessment(NamedTuple):
    """A `Predictor`'s errors on a set of examples, and pictures of its predictions."""

    metrics: Metrics  # with "error", by which the best checkpoint is chosen, and "mean_frame_error"
    pictures: PictureGrids


class Predictor(Learner, Protocol):
    """An algorithm that predicts images, such as the VAE. It has no policy, and is scored on held-out episodes."""

    def examples(self, rollout: Rollout) -> Examples:
        """The inputs and targets that a rollout holds."""

    def assess(self, examples: Examples) -> Assessment:
        """Measure the prediction errors on these examples, without learning from them."""
