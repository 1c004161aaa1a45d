"""`TensorEnvs`, a batch of copies of a `TensorEnv`, with their state and their noise."""

import inspect
import pickle
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.envs.base import Envs, Episode, NotRestorable, Step
from rlrun.envs.building import read_spaces
from rlrun.envs.checks import check_seeds, check_started
from rlrun.errors import FAULTS, RunFailure, explain
from rlrun.kernels.trees import map_tensors
from rlrun.settings.env import EnvSettings
from rlrun.spaces import Misfit, Observation
from rlrun.tensor_envs.base import TensorEnv
from rlrun.tensor_envs.classic import TWINS
from rlrun.tensor_envs.episodes import Episodes, Progress, Transition, choose_rows, zip_trees


class TensorEnvs(Envs):
    """Holds the state of `B` copies in tensors that keep their address, so that `advance` can be compiled.

    `TensorCollector` calls `advance`. The methods of `Envs` run the same code on NumPy arrays, as plain PyTorch.
    """

    def __init__(self, env: TensorEnv, settings: EnvSettings, num_envs: int, limit: int | None) -> None:
        """`limit` is the time limit, in the env's own steps."""
        self.env, self.num_envs, self._label = env, num_envs, settings.label
        self.is_shipped = type(env) in TWINS.values() and not settings.target  # A target may have altered it.
        self.observation_spec, self.action_spec = read_spaces(env, settings)  # type: ignore[arg-type]
        self.time_limit = limit and -(-limit // settings.action_repeat)
        self.episodes = Episodes(env, settings, self.observation_spec, self.action_spec, limit)
        self.device = torch.device("cpu")
        self._rng, self._started = np.random.default_rng(0), False
        self._attributes = _checksums(env)
        self.progress = map_tensors(_own_copy, self._begin(range(num_envs)))

    def to(self, device: torch.device) -> None:
        """Move the state, and the env's own tensors and modules."""
        if device == self.device:
            return
        for name, value in inspect.getmembers_static(self.env):
            if isinstance(value, Tensor | nn.Module):
                setattr(self.env, name, value.to(device))
        self.device, self._attributes = device, _checksums(self.env)
        self.progress = map_tensors(lambda tensor: tensor.to(device), self.progress)

    def sample_noise(self, steps: int) -> Tensor:
        """The noise for so many calls of `advance`, [steps, rows, B, ...], on the CPU."""
        shape = steps, self.episodes.noise_rows, self.num_envs
        with self._reporting("sample_noise"):
            noise = self.env.sample_noise(self._rng, int(np.prod(shape)))
            return torch.from_numpy(noise.reshape(*shape, *noise.shape[1:]))

    @torch.no_grad()
    def advance(self, action: Tensor, noise: Tensor) -> Transition:
        """Take the policy's actions [B, ...], and change `progress` in place."""
        progress, transition = self.look_ahead(action, noise)
        zip_trees(Tensor.copy_, self.progress, progress)
        return transition

    def look_ahead(self, action: Tensor, noise: Tensor) -> tuple[Progress, Transition]:
        """What `advance` would lead to. The env gets a copy of the state, which it may write into or hand back."""
        with self._reporting("step"):
            before = self.progress._replace(state=map_tensors(Tensor.clone, self.progress.state))
            return self.episodes.advance(before, action, noise)

    def reset(self, seeds: dict[int, int]) -> Observation:
        check_seeds(seeds, range(self.num_envs), first_reset=not self._started)
        chosen = torch.tensor([index in seeds for index in range(self.num_envs)], device=self.device)
        fresh = self._begin([seeds.get(index, 0) for index in range(self.num_envs)])
        zip_trees(Tensor.copy_, self.progress, choose_rows(chosen, fresh, self.progress))
        self._rng, self._started = np.random.default_rng([len(seeds), *seeds.values()]), True
        return _arrays(self.progress.obs)

    def step(self, action: np.ndarray) -> Step:
        check_started(self._started)
        step = self.advance(torch.tensor(action, device=self.device), self.sample_noise(1)[0].to(self.device))
        ended = (step.terminated | step.truncated).nonzero()[:, 0]
        last = _arrays(step.obs)
        final_obs = {index: {key: entry[index] for key, entry in last.items()} for index in ended.tolist()}
        outcome = _arrays((self.progress.obs, step.reward, step.terminated, step.truncated))
        return Step(*outcome, final_obs, finished_episodes(step, (ended,)))  # type: ignore[call-arg]

    def state_dict(self) -> dict[str, Any]:
        now = _checksums(self.env)
        changed = sorted(name for name in now if now[name] != self._attributes.get(name))
        return {"progress": _plain(self.progress), "rng": self._rng.bit_generator.state, "changed": changed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if changed := state["changed"]:
            names = ", ".join(f"self.{name}" for name in changed)
            raise NotRestorable(f"{type(self.env).__name__} changed {names}, and a checkpoint holds only its state")
        try:
            zip_trees(_restore, _by_position(self.progress), state["progress"])
        except (AttributeError, LookupError, TypeError, ValueError):
            raise NotRestorable(f"the state of {type(self.env).__name__} has another form than the saved one") from None
        self._rng.bit_generator.state, self._started = state["rng"], True

    def close(self) -> None:
        pass

    @torch.no_grad()
    def _begin(self, seeds: Any) -> Progress:
        with self._reporting("reset"):
            noise = np.concatenate([self.env.sample_noise(np.random.default_rng(seed), 1) for seed in seeds])
            return self.episodes.begin(torch.from_numpy(noise).to(self.device))

    @contextmanager
    def _reporting(self, call: str) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            if type(error).__module__.startswith("rlrun.kernels"):  # The compiler is leaving the step to PyTorch.
                raise
            cause = f"{error}." if isinstance(error, Misfit) else explain(error, always_trace=True)
            raise RunFailure(f"env={self._label} failed in {call}: {cause}") from error


def finished_episodes(steps: Transition, ends: tuple[Tensor, ...]) -> list[Episode]:
    """The episodes that end at these indices of a transition's tensors. The last index is the env's."""
    info = {key: entry[ends].double().tolist() for key, entry in steps.info.items()}
    rows = zip(ends[-1].tolist(), steps.score[ends].tolist(), steps.length[ends].tolist(), strict=True)
    return [Episode(*row, {key: values[number] for key, values in info.items()}) for number, row in enumerate(rows)]


def _own_copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _arrays(tree: Any) -> Any:
    return map_tensors(lambda tensor: tensor.cpu().numpy().copy(), tree)


def _by_position(tree: Any) -> Any:
    """The tree in lists and dicts with text for keys, which is what a checkpoint holds."""
    if isinstance(tree, dict):
        return {str(key): _by_position(entry) for key, entry in tree.items()}
    return [_by_position(entry) for entry in tree] if isinstance(tree, tuple | list) else tree


def _plain(tree: Any) -> Any:
    return _arrays(_by_position(tree))


def _restore(tensor: Tensor, saved: Any) -> None:
    if (saved := torch.tensor(saved)).shape != tensor.shape or saved.dtype != tensor.dtype:
        raise ValueError
    tensor.copy_(saved)


def _checksums(env: TensorEnv) -> dict[str, int]:
    """Of the env's attributes. A pure env never changes them."""
    checksums = {}
    for name, value in vars(env).items():
        with suppress(Exception):  # Not everything can be pickled.
            checksums[name] = zlib.crc32(pickle.dumps(value))
    return checksums
