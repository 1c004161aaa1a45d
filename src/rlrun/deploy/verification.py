"""Checks that an ONNX model takes the same actions as the agent that it was exported from."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
import onnxruntime

from rlrun.deploy.agent import Agent
from rlrun.errors import RunFailure
from rlrun.spaces import ObservationSpec
from rlrun.spaces.nesting import parts_of

_BATCH, _STEPS = 5, 6
_TOLERANCE = 1e-3  # as a share of a continuous action's scale


def verify(model: bytes, agent: Agent) -> None:
    """Run short sequences of random observations through both, and raise `RunFailure` if their actions differ."""
    spec, parts = agent.observation_spec, agent.action_spec.parts
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    episodes = sample_observations(spec, _STEPS, _BATCH)
    states = [np.zeros((_BATCH, *end.shape[1:]), np.float32) for end in session.get_inputs()[len(episodes) :]]
    exported = []
    for step in range(_STEPS):
        inputs = [*(array[step] for array in episodes), *states]
        outputs = session.run(None, {end.name: x for end, x in zip(session.get_inputs(), inputs, strict=True)})
        exported.append(outputs[: len(parts)])
        states = outputs[len(parts) :]

    tolerances = [_TOLERANCE * part.spec.scale if part.spec.size else 0 for part in parts]
    differing = 0
    for row in range(_BATCH):
        agent.reset()
        for step in range(_STEPS):
            own = agent.act(_assemble(spec, [array[step, row] for array in episodes]))
            differing += not all(
                np.allclose(np.ravel(theirs[row]), np.ravel(ours), rtol=0, atol=tolerance)
                for theirs, ours, tolerance in zip(exported[step], parts_of(own), tolerances, strict=True)
            )
    if differing > 1:  # Rounding may decide a near tie between two actions the other way.
        raise RunFailure(
            f"The ONNX model chose another action than the policy for {differing} of "
            f"{_BATCH * _STEPS} observations. Does the network draw random numbers, or keep state in Python?"
        )


def sample_observations(spec: ObservationSpec, steps: int, batch: int) -> list[np.ndarray]:
    """Random raw observations: an array [steps, batch, ...] for each leaf."""
    arrays = []
    for seed, leaf in enumerate(spec.leaves):
        space: Any = spec.space
        for key in leaf.path:
            space = space[key]
        space = _with_usable_bounds(space)
        space.seed(seed)
        arrays.append(np.array([[space.sample() for _ in range(batch)] for _ in range(steps)], leaf.dtype))
    return arrays


def _assemble(spec: ObservationSpec, arrays: list[np.ndarray]) -> Any:
    """One raw observation from its leaves. A dict with indices for keys stands in for a tuple."""
    root: dict[Any, Any] = {}
    for leaf, array in zip(spec.leaves, arrays, strict=True):
        *parents, key = ("obs", *leaf.path)
        node = root
        for parent in parents:
            node = node.setdefault(parent, {})
        node[key] = array
    return root["obs"]


def _with_usable_bounds(space: gym.Space) -> gym.Space:
    """A copy. Bounds at a float's limit count as none, since numbers of that size overflow in any network."""
    if not (isinstance(space, gym.spaces.Box) and space.low.dtype.kind == "f"):
        return copy.deepcopy(space)
    limit = np.finfo(space.low.dtype).max ** 0.5
    low, high = np.where(space.low < -limit, -np.inf, space.low), np.where(space.high > limit, np.inf, space.high)
    return gym.spaces.Box(low, high, dtype=space.low.dtype.type)
