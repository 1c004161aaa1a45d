"""Estimates the memory that a run needs, so that an impossible size is refused before it is allocated.

Each part is a lower bound: a run that is refused could not have finished.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlrun.config.trees import written
from rlrun.errors import Refusal
from rlrun.replay.memory import usable_bytes
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec

_FLOAT_BYTES = 4
_ENV_BYTES = 1_000  # the Python objects of the smallest env
_STEP_BYTES = 7  # a reward, and the flags of an episode's boundaries


class Need(NamedTuple):
    """The memory that one part of a run needs."""

    size: int  # in bytes
    what: str
    keys: dict[str, object]  # the settings that decide it


def require_memory(
    settings: RunSettings, observations: ObservationSpec, actions: ActionSpec, usable: int | None = None
) -> None:
    """Refuse a run that cannot fit in `usable` bytes, which is by default what this process may still take."""
    usable = usable_bytes() if usable is None else usable
    needs: list[Need] = []
    for need in _needs(settings, observations, actions, usable):  # One by one, as the last needs torch.
        needs.append(need)
        if (total := sum(each.size for each in needs)) > usable:
            largest = max(needs, key=lambda each: each.size)
            keys = [f"{key}={written(value)}" for key, value in largest.keys.items() if value not in (None, "auto")]
            raise Refusal(
                f"This run needs at least {_gigabytes(total)} of memory, and {_gigabytes(usable)} is free. "
                f"{_gigabytes(largest.size)} of that is for {largest.what}, with {' and '.join(keys)}. "
                "Use smaller values."
            )


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:,.{2 if size < 1e10 else 0}f} GB"


def _needs(settings: RunSettings, observations: ObservationSpec, actions: ActionSpec, usable: int) -> Iterator[Need]:
    model, num_envs = settings.model, settings.env.num_envs * observations.team_size
    algo = settings.algo.with_auto_values(has_images=model.convolves and bool(observations.images))
    if getattr(model, "frozen", False):  # Only latents are kept, and how many is the encoder's to say.
        observations = observations.with_latents(1)
    obs_bytes, frame_bytes = (
        sum(math.prod(shape) * np.dtype(observations.dtypes[key]).itemsize for key, shape in shapes.items())
        for shapes in (observations.shapes, observations.frame_shapes)
    )
    step_bytes = _STEP_BYTES + math.prod(actions.shape) * np.dtype(actions.dtype).itemsize

    def keys(*names: str) -> dict[str, object]:
        parts = (name.partition(".") for name in names)
        return {group + dot + key: getattr(getattr(settings, group), key, None) for group, dot, key in parts}

    evaluation_envs = min(settings.eval.num_envs, settings.eval.episodes)
    envs = (num_envs + evaluation_envs) * (_ENV_BYTES + obs_bytes)
    yield Need(envs, "the envs", keys("env.num_envs", "eval.num_envs"))

    rollout = max(_count(algo, "rollout_steps") * num_envs, _count(algo, "train_every"))
    cadence = keys("algo.rollout_steps", "algo.train_every", "env.num_envs")
    yield Need(rollout * (obs_bytes + step_bytes), "a rollout", cadence)

    capacity = _count(settings.replay, "capacity")
    # Only the rows that get written take memory, but all of them must be allocated.
    rows = capacity if capacity * (frame_bytes + step_bytes) > usable else min(capacity, settings.steps)
    yield Need(rows * (frame_bytes + step_bytes), "the replay", keys("replay.capacity"))

    # Without a replay, a minibatch is a part of the rollout.
    batch = _count(algo, "batch_size") if capacity else min(_count(algo, "batch_size") or rollout, rollout)
    copies = max(_count(algo, "members"), _count(algo, "critics"), 1)
    hidden = sum(model.hidden) if isinstance(model.hidden, list) and model.target is None else 0
    sizes = keys("algo.members", "algo.critics", "model.hidden", "model.convs", "model.memory", "algo.latent_size")
    activations = batch * (obs_bytes + copies * hidden * _FLOAT_BYTES)
    if not settings.device.startswith("cuda"):
        yield Need(activations, "a minibatch", keys("algo.batch_size") | sizes)
    yield Need(_network_bytes(settings, observations, actions), "the networks", sizes)


def _count(part: object, key: str) -> int:
    """0 where the part has no such key. A class of the user's own may mean something else by it."""
    value = getattr(part, key, 0)
    return value if type(value) is int else 0


def _network_bytes(settings: RunSettings, observations: ObservationSpec, actions: ActionSpec) -> int:
    from rlrun.run.build import count_parameters
    from rlrun.run.resolve import resolve

    # The weights, and as much again for their gradients or for writing a checkpoint.
    on_cpu = resolve(settings.replacing("device", "cpu"), observations)
    return 2 * _FLOAT_BYTES * count_parameters(on_cpu, observations, actions)
