"""Deals recorded episodes out to `B` envs, so that a replay can store them as it stores any rollout."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch

from rlrun.data.base import Trajectory
from rlrun.rollout import FinalObs, Rollout
from rlrun.spaces import ObservationSpec

_STEPS_IN_A_ROLLOUT = 1024  # over all envs


class _Lane:
    """The steps that one env has yet to hand over."""

    def __init__(self) -> None:
        self.parts: deque[Trajectory] = deque()
        self.length = 0
        self.at_start = True  # whether its next step begins an episode

    def append(self, trajectory: Trajectory) -> None:
        self.parts.append(trajectory)
        self.length += len(trajectory)

    def take(self, length: int) -> Iterator[Trajectory]:
        """Remove the first `length` steps."""
        self.length -= length
        while length:
            if len(part := self.parts.popleft()) > length:
                part, rest = part.split(length)
                self.parts.appendleft(rest)
            length -= len(part)
            yield part


def as_rollouts(trajectories: Iterable[Trajectory], spec: ObservationSpec, num_envs: int) -> Iterator[Rollout]:
    """Rollouts that follow on from each other, and hold all of the steps but for fewer than `num_envs` of the last.

    Their extra `ends_whole_episode` [T, B] tells the true episodes from those whose start or end the data lacks.
    """
    lanes, length = [_Lane() for _ in range(num_envs)], max(_STEPS_IN_A_ROLLOUT // num_envs, 1)
    for trajectory in trajectories:
        min(lanes, key=lambda lane: lane.length).append(_with_new_stack(trajectory, spec))
        # Each lane keeps a step back, so that its last episode can still be cut short.
        while all(lane.length > length for lane in lanes):
            yield _rollout(lanes, length, spec)
    _even_out(lanes, spec)
    while left := min(lane.length for lane in lanes):
        yield _rollout(lanes, min(left, length), spec)


def _even_out(lanes: list[_Lane], spec: ObservationSpec) -> None:
    """Give every lane the same length. An episode that is cut counts as truncated, so that values bootstrap there."""
    share, surplus = sum(lane.length for lane in lanes) // len(lanes), _Lane()
    for lane in lanes:
        kept = _take_as_episodes(lane, min(share, lane.length), spec)
        for part in lane.take(lane.length):
            surplus.append(part)
        for part in kept:
            lane.append(part)
    for lane in lanes:
        for part in _take_as_episodes(surplus, share - lane.length, spec):
            lane.append(part)


def _take_as_episodes(lane: _Lane, length: int, spec: ObservationSpec) -> list[Trajectory]:
    parts = list(lane.take(length))
    if parts and not (parts[-1].terminated or parts[-1].truncated):
        parts[-1] = replace(parts[-1], truncated=True, is_whole=False)
        lane.parts[0] = replace(_with_new_stack(lane.parts[0], spec), is_whole=False)
    return parts


def _with_new_stack(trajectory: Trajectory, spec: ObservationSpec) -> Trajectory:
    """With zeros for the frames from before its first step, which a replay would look for in another episode."""
    obs = dict(trajectory.obs)
    for key, depth in spec.frames.items():
        if depth > 1:
            obs[key], width = obs[key].copy(), spec.frame_shapes[key][0]
            for time, stack in enumerate(obs[key][: depth - 1]):
                stack[: (depth - 1 - time) * width] = 0
    return replace(trajectory, obs=obs)


def _rollout(lanes: list[_Lane], length: int, spec: ObservationSpec) -> Rollout:
    shape, like = (length, len(lanes)), lanes[0].parts[0].action
    obs, action = spec.zeros(length + 1, len(lanes)), np.zeros((*shape, *like.shape[1:]), like.dtype)
    reward, terminated, truncated = np.zeros(shape, np.float32), np.zeros(shape, bool), np.zeros(shape, bool)
    whole = np.zeros(shape, bool)
    endings: list[tuple[int, int, Trajectory]] = []
    for env, lane in enumerate(lanes):
        start = 0
        for part in lane.take(length):
            stop = start + len(part)
            for key, entry in part.obs.items():
                obs[key][start : stop + 1, env] = entry  # The next part's first overwrites the last.
            action[start:stop, env], reward[start:stop, env] = part.action, part.reward
            terminated[stop - 1, env], truncated[stop - 1, env] = part.terminated, part.truncated
            if part.terminated or part.truncated:
                endings.append((stop - 1, env, part))
                whole[stop - 1, env] = part.is_whole
            start = stop
    first = np.concatenate([[[lane.at_start for lane in lanes]], terminated | truncated])
    for lane, at_start in zip(lanes, first[-1], strict=True):
        lane.at_start = bool(at_start)

    endings.sort(key=lambda ending: ending[:2])
    final = spec.zeros(len(endings))
    for index, (_, _, part) in enumerate(endings):
        for key, entry in final.items():
            entry[index] = part.obs[key][-1]
    time, env_of = (torch.tensor([ending[axis] for ending in endings], dtype=torch.int64) for axis in (0, 1))
    steps = {"first": first, "action": action, "reward": reward, "terminated": terminated, "truncated": truncated}
    return Rollout(
        obs=_tensors(obs),
        extras=_tensors({"ends_whole_episode": whole}),
        carry=None,
        final_obs=FinalObs(time, env_of, _tensors(final), None),
        **_tensors(steps),
    )


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
