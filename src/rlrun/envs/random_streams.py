"""Gives each env its own state of the global random generators: `random`, `np.random` and torch's CPU generator.

What an env samples from them then depends on its seed alone, whichever process steps it and whatever else uses them.
"""

import random
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlrun.seeding import derive_seed

# Swapping costs more than a quick env's step, so it stops for the streams that these first steps have not used.
_STEPS_TO_NOTICE_USE = 250


class _Stream(NamedTuple):
    seeded: Callable[[int], Any]  # a new state
    get: Callable[[], Any]
    set: Callable[[Any], object]
    fingerprint: Callable[[Any], object]


def _streams() -> dict[str, _Stream]:
    numpy: Any = np.random  # Its stubs leave these two functions out.
    streams = {
        "python": _Stream(lambda seed: random.Random(seed).getstate(), random.getstate, random.setstate, hash),
        "numpy": _Stream(np.random.MT19937, numpy.get_bit_generator, numpy.set_bit_generator, _numpy_fingerprint),
    }
    if torch := sys.modules.get("torch"):  # An env that has not imported it cannot use its generator.
        streams["torch"] = _Stream(
            lambda seed: torch.Generator().manual_seed(seed).get_state(),
            torch.default_generator.get_state,
            torch.default_generator.set_state,
            lambda state: state.numpy().tobytes(),
        )
    return streams


def _numpy_fingerprint(generator: np.random.BitGenerator) -> object:
    state: Any = generator.state["state"]
    return [np.asarray(part).tolist() for part in state.values()]


class RandomStreams:
    """A private state of the global generators, or of those named, which is in force inside a `with` block."""

    def __init__(self, seed: int, names: Iterable[str] | None = None) -> None:
        streams = _streams()
        self._streams = streams if names is None else {name: streams[name] for name in names if name in streams}
        self._states = {name: stream.seeded(derive_seed(seed, name)) for name, stream in self._streams.items()}
        self._fresh = self._fingerprints()

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()

    def used(self) -> set[str]:
        """The names of the generators that have been sampled from."""
        return {name for name, now in self._fingerprints().items() if now != self._fresh[name]}

    def keep_only(self, names: set[str]) -> None:
        self._streams = {name: stream for name, stream in self._streams.items() if name in names}

    def _fingerprints(self) -> dict[str, object]:
        return {name: stream.fingerprint(self._states[name]) for name, stream in self._streams.items()}

    def _swap(self) -> None:
        for name, stream in self._streams.items():
            other = stream.get()
            stream.set(self._states[name])
            self._states[name] = other


def streams_for_imports() -> RandomStreams:
    """Fixed generators to import a user's module under. A process imports it once, for runs of any seed."""
    return RandomStreams(0)


class OwnRandomStreams(gym.Wrapper):
    """Steps an env under its own state of the global generators, which `reset(seed=...)` seeds."""

    def __init__(self, env: gym.Env, streams: RandomStreams) -> None:
        """`streams` is the state under which the env was constructed."""
        super().__init__(env)
        self.kept: set[str] | None = None  # the streams that are still swapped; None is all
        self._streams = streams
        self._used: set[str] = set()
        self._steps_to_watch: int | None = None

    def drop_unused_streams_soon(self) -> None:
        """Save time by no longer swapping the generators that the first steps leave unused.

        This is safe only in the trainer's process, whose own generators are seeded and saved in checkpoints.
        """
        self._steps_to_watch = _STEPS_TO_NOTICE_USE

    def keep_only(self, names: Iterable[str]) -> None:
        """Stop swapping the other streams, if this env was told to drop unused ones."""
        if self._steps_to_watch is None:
            return
        self.kept, self._steps_to_watch = set(names), None
        self._streams.keep_only(self.kept)
        if not self.kept:
            self.step = self.env.step  # type: ignore[method-assign]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            if self._steps_to_watch is not None and self._steps_to_watch < _STEPS_TO_NOTICE_USE:
                self._used |= self._streams.used()
            self._streams = RandomStreams(seed, self.kept)
        with self._streams:
            # Not every env's `reset` takes options.
            return self.env.reset(seed=seed) if options is None else self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with self._streams:
            answer = self.env.step(action)
        if self._steps_to_watch is not None:
            self._steps_to_watch -= 1
            if not self._steps_to_watch:
                self.keep_only(self._used | self._streams.used())
        return answer
