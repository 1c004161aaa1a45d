"""Runs copies of an env in a throwaway process, so that trying them leaves no trace in the run's own process."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from rlrun.envs.building import build_env, import_code, read_spaces, wrappers_of
from rlrun.envs.checks import read_reset, read_step
from rlrun.envs.masks import lacks_mask, offered_mask
from rlrun.envs.workarounds import pre_reset_hook
from rlrun.envs.worker import Worker
from rlrun.errors import FAULTS, Refusal, RunFailure, explain
from rlrun.seeding import derive_seed, generator
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ACTION_MASK

_SECONDS_TO_START = 120
_SECONDS_TO_LEAVE = 5


class Moment(NamedTuple):
    """A summary of what a copy returned from one reset or step."""

    checksum: int
    unused_mask: str | None  # where the env offers a mask that it was not asked for


class Sandbox:
    """The handle on that process. Its methods raise `RunFailure` if a copy raises, exits or exceeds `seconds`."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec
        self._worker: Worker | None = None

    def start(self, settings: EnvSettings) -> None:
        """Start the process and import the env's code in it, unless that has been done."""
        if self._worker is None:
            self._worker = Worker(range(1), silent=True)
            self._worker.build(partial(_Copies, self._spec, settings))
            self._answer(_SECONDS_TO_START)

    def open(self, index: int, settings: EnvSettings, seconds: float) -> Moment:
        """Build a copy, and reset it with a seed that depends on `index` alone."""
        self.start(settings)
        return self._call("open", seconds, index, settings)

    def step(self, index: int, seconds: float) -> Moment:
        """Take a random allowed action. A copy takes the same ones whenever it is opened."""
        return self._call("step", seconds, index)

    def remembers(self, index: int, seconds: float) -> bool:
        """Whether a copy that has been stepped starts differently when it is reset with the same seed again."""
        return self._call("remembers", seconds, index)

    def close_copies(self, seconds: float) -> None:
        if self._worker is not None:
            with suppress(RunFailure):
                self._call("close_copies", seconds)

    def close(self) -> None:
        """End the process. The next `open` starts another."""
        if self._worker is not None:
            self._worker.leave(_SECONDS_TO_LEAVE)
            self._worker = None

    def _call(self, method: str, seconds: float, *arguments: Any) -> Any:
        assert self._worker is not None
        self._worker.send("within", seconds, method, *arguments)
        return self._answer(seconds + _SECONDS_TO_LEAVE)

    def _answer(self, seconds: float) -> Any:
        assert self._worker is not None
        if isinstance(answer := self._worker.receive(seconds), Exception):
            raise RunFailure(str(answer))
        return answer


class _Stuck(BaseException):
    """A call timed out. It is not an `Exception`, which an env's retry loop would swallow."""


class _Copy:
    def __init__(self, spec: EnvSpec, settings: EnvSettings, index: int) -> None:
        self.env = build_env(spec, settings, index=index)
        self._settings, self._index = settings, index
        self.moments: list[Moment] = []

    def start(self) -> Moment:
        self._rng, self.moments = generator(0, "trial", self._index), []
        self._observations, self._actions = read_spaces(self.env, self._settings)
        self._wants_mask = self._settings.action_mask == "auto" and lacks_mask(self._observations, self._actions)
        return self._see(*read_reset(self.env.reset(seed=derive_seed(0, "trial", self._index))))

    def step(self) -> Moment:
        action = self._actions.decode(self._actions.random(1, self._mask, self._rng)[0])
        raw, reward, terminated, truncated, info = read_step(self.env.step(action))
        moment = self._see(raw, info, reward, terminated, truncated)
        return self._see(*read_reset(self.env.reset()), moment) if terminated or truncated else moment

    def _see(self, raw: Any, info: dict[str, Any], *outcome: object) -> Moment:
        frame = self._observations.encode(raw)
        self._mask = frame.get(ACTION_MASK)
        checksum = crc32(b"".join([repr(outcome).encode(), *(entry.tobytes() for entry in frame.values())]))
        self.moments.append(Moment(checksum, offered_mask(self.env, info) if self._wants_mask else None))
        return self.moments[-1]

    def remembers(self) -> bool:
        if any(isinstance(each, NormalizeObservation | NormalizeReward) for each in wrappers_of(self.env)):
            return False  # These have a warning of their own.
        earlier = self.moments
        if before_reset := pre_reset_hook(self.env):
            before_reset(self.env.unwrapped)
        self.start()
        self.step()
        return self.moments != earlier[: len(self.moments)]


class _Copies:
    """What runs inside the sandbox's process: the open copies, by index."""

    def __init__(self, spec: EnvSpec, settings: EnvSettings) -> None:
        import_code(spec, settings)
        self._spec = spec
        self._copies: dict[int, _Copy] = {}

    def within(self, seconds: float, method: str, *arguments: Any) -> Any:
        try:
            with _interrupted_after(seconds):
                return getattr(self, method)(*arguments)
        except Refusal:
            raise
        except (*FAULTS, _Stuck) as error:
            raise RunFailure(explain(error)) from None

    def open(self, index: int, settings: EnvSettings) -> Moment:
        self._copies[index] = _Copy(self._spec, settings, index)
        return self._copies[index].start()

    def step(self, index: int) -> Moment:
        return self._copies[index].step()

    def remembers(self, index: int) -> bool:
        return self._copies[index].remembers()

    def close_copies(self) -> None:
        while self._copies:
            with suppress(*FAULTS):
                self._copies.popitem()[1].env.close()

    close = close_copies


@contextmanager
def _interrupted_after(seconds: float) -> Iterator[None]:
    """Gentler than a kill: the copies that are open can still let go of what they hold."""

    def interrupt(*_: object) -> None:
        raise _Stuck(f"it was still waiting after {seconds:.0f} s")

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e6))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
