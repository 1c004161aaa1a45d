"""Gymnasium envs, shared among worker processes. The results are those of `LocalEnvs`."""

import itertools
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.base import Envs, Step
from rlrun.envs.checks import check_seeds, check_started, decode_actions
from rlrun.envs.history import saved_envs
from rlrun.envs.lookup import spec_of
from rlrun.envs.worker import Worker
from rlrun.envs.worker_memory import StepArrays, WorkerShare, nameless_file
from rlrun.errors import Refusal
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ActionSpec, Observation, ObservationSpec

_SECONDS_TO_START = 120  # at least: a short `env.worker_timeout` is meant for steps, not for imports
_SECONDS_TO_CLOSE = 5
_REPLAYED_STEPS_PER_TIMEOUT = 1000


def make_batch(settings: EnvSettings, num_envs: int, *, threads: int, restorable: bool, watched: bool) -> Envs:
    """The `workers` backend, which uses `env.workers` processes and no threads."""
    return WorkerEnvs(spec_of(settings), settings, num_envs, restorable=restorable, watched=watched)


class WorkerEnvs(Envs):
    """A batch of envs split evenly over `env.workers` processes, each of which runs a `LocalEnvs`."""

    def __init__(
        self, spec: EnvSpec, settings: EnvSettings, num_envs: int, *, restorable: bool, watched: bool = False
    ) -> None:
        # The spec itself is sent, so that an env which the parent's own script registered works too.
        builder = partial(WorkerShare, spec, settings, restorable=restorable, watched=watched, in_worker=True)
        self._start(builder, settings, num_envs)

    def _start(self, builder: Callable[[range], Any], settings: EnvSettings, num_envs: int) -> None:
        """Start the workers, and have each call `builder` with the numbers of its envs."""
        self.num_envs = num_envs
        self._timeout = settings.worker_timeout
        self._started = False
        self._workers: list[Worker] = []
        count = min(settings.workers, num_envs)
        shares = [range(*ends) for ends in itertools.pairwise(num_envs * n // count for n in range(count + 1))]
        self._slices = [slice(share.start, share.stop) for share in shares]
        try:
            with nameless_file() as memory:
                self._workers.extend(Worker(share, shared_file=memory.fileno()) for share in shares)
                for worker in self._workers:
                    worker.build(partial(builder, worker.indices))
                self._answers(max(self._timeout, _SECONDS_TO_START))
                self._connect(memory.fileno())
        except BaseException:
            self.close()
            raise

    def _connect(self, descriptor: int) -> None:
        """Learn the workers' spaces, and share the arrays of a step with them in the file `descriptor`."""
        (observations, actions, self.time_limit), *others = self._call("describe", None, self._timeout)
        self.observation_spec = ObservationSpec.from_json(observations)
        self.action_spec = ActionSpec.from_json(actions)
        for worker, other in zip(self._workers[1:], others, strict=True):
            other_specs = ObservationSpec.from_json(other[0]), ActionSpec.from_json(other[1])
            if _layout(*other_specs) != _layout(self.observation_spec, self.action_spec):
                raise Refusal(f"Env {worker.indices[0]} has other spaces than env 0. All copies must have the same.")
        self._shared = StepArrays(descriptor, self.observation_spec, self.action_spec, self.num_envs, slice(None))
        self._answers(self._timeout, itertools.repeat(("attach", descriptor, self.num_envs)))

    def reset(self, seeds: dict[int, int]) -> Observation:
        check_seeds(seeds, range(self.num_envs), first_reset=not self._started)
        shares = [{i: seeds[i] for i in worker.indices if i in seeds} for worker in self._workers]
        self._call("reset_shared", shares, self._timeout)
        self._started = True
        return self._shared.obs

    def step(self, action: np.ndarray) -> Step:
        check_started(self._started)
        shared, action = self._shared, np.asarray(action, self.action_spec.dtype)
        decode_actions(action, self.action_spec, self.num_envs)  # so that no worker steps on a bad batch
        shared.action[...] = action
        step = Step(shared.obs, shared.reward, shared.terminated, shared.truncated, {}, [])
        for final_obs, episodes in self._call("step_shared", None, self._timeout):
            step.final_obs.update(final_obs)
            step.episodes.extend(episodes)
        return step

    def state_dict(self) -> dict[str, Any]:
        return {"envs": [env for state in self._call("state_dict", None, self._timeout) for env in state["envs"]]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        saved = saved_envs(state, self._slices[-1].stop)
        steps = sum(history["steps"] for env in saved for history in env)
        timeout = self._timeout * (1 + steps / _REPLAYED_STEPS_PER_TIMEOUT)
        self._call("load_state_dict", [{"envs": saved[share]} for share in self._slices], timeout)
        self._started = True

    def close(self) -> None:
        for worker in self._workers:
            worker.send("close")
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        while self._workers:
            self._workers.pop().stop(deadline)

    def _call(self, method: str, shares: Iterable[Any] | None, timeout: float) -> list[Any]:
        """Call `method` in all workers at once, each with its share as the argument."""
        if not self._workers:
            raise ValueError("The envs are closed")
        arguments = [()] * len(self._workers) if shares is None else [(share,) for share in shares]
        return self._answers(timeout, [(method, *argument) for argument in arguments])

    def _answers(self, timeout: float, requests: Iterable[tuple[Any, ...]] = ()) -> list[Any]:
        try:
            for worker, request in zip(self._workers, requests, strict=False):
                worker.send(*request)
            answers = [worker.receive(timeout) for worker in self._workers]
        except BaseException:
            self.close()  # answers still on their way would be taken for those of the next call
            raise
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers


def _layout(observations: ObservationSpec, actions: ActionSpec) -> object:
    return list(observations.shapes.items()), observations.dtypes, actions.shape, actions.dtype
