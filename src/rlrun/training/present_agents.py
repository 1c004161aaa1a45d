"""Keeps the rows of absent agents from every algorithm, by filling them with other agents' steps."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from rlrun.envs.base import Episode
from rlrun.interfaces import State
from rlrun.rollout import FinalObs, Obs, Rollout, map_obs
from rlrun.training.collector import Collector

# For a recurrent policy, up to this many rollouts' worth of steps are collected to find stretches that start afresh.
# After that a gap is filled from the middle of an agent's stay, and those steps are learned from a blank memory.
_PATIENCE = 2


class PresentAgents:
    """The `RolloutSource` for envs of several agents. Its `steps` count steps of whole envs.

    While agents are absent it steps on until the others have made up for them, and moves those further steps into
    the gaps. So a rollout always has its full size, and holds only steps that the latest policy really took.
    """

    def __init__(self, collector: Collector, attendance: list[np.ndarray]) -> None:
        """`attendance` is that of the collector's envs."""
        self.steps = 0
        self.envs, self.policy_runner = collector.envs, collector.policy_runner
        self.observation_spec, self.action_spec = collector.observation_spec, collector.action_spec
        self._collector, self._attendance = collector, attendance

    def start(self) -> None:
        self._collector.start()

    def collect(self, length: int, random_steps: int = 0) -> tuple[Rollout, list[Episode]]:
        """Return `length` real steps for each row, and the episodes that ended while they were collected."""
        rows = self.envs.num_envs
        parts, episodes, more, places = list[Rollout](), list[Episode](), length, None
        self._attendance.clear()
        while places is None:
            self._collector.steps = self.steps
            part, ended = self._collector.collect(more, random_steps)
            self.steps += more * rows // self.observation_spec.team_size
            parts.append(part)
            episodes += ended
            present = np.array(self._attendance)
            if len(parts) == 1 and present.all():
                return part, episodes
            if (missing := length * rows - int(present.sum())) <= 0:
                whole = joined(parts)
                keep_memory = self._collector.policy.recurrent and present.sum() < _PATIENCE * length * rows
                places = lay_out(present, whole.first[:-1].numpy(), length, keep_memory=keep_memory)
            more = -(-missing // rows) if missing > 0 else -(-length // 4)
        return gathered(whole, *places), episodes

    def state_dict(self) -> State:
        return self._collector.state_dict() | {"steps": self.steps}

    def load_state_dict(self, state: State) -> str | None:
        """Returns None, or the reason why the envs had to start fresh episodes instead."""
        self.steps = state["steps"]
        return self._collector.load_state_dict(state)


def lay_out(
    present: np.ndarray, first: np.ndarray, length: int, *, keep_memory: bool = False
) -> tuple[np.ndarray, np.ndarray] | None:
    """Choose the time and the row, both [length, B], that each step of a rollout comes from. None if too few fit.

    `present` and `first` are [T, B]. Each row keeps its own first steps, and what the longer ones have left over fills
    the shorter ones. A policy's memory is known only at the top of a column and at an agent's arrival, so with
    `keep_memory` no other stretch is moved.
    """
    count = present.shape[1]
    steps = [np.flatnonzero(present[:, row]) * count + row for row in range(count)]  # as indices of [T x B]
    starts = first.ravel()
    rests = (own[length:] for own in steps)
    stretches = [part for rest in rests for part in np.split(rest, np.flatnonzero(starts[rest])) if len(part)]
    fresh, begun = (deque(part for part in stretches if starts[part[0]] == kind) for kind in (True, False))
    columns = [own[:length] for own in steps]
    for row in range(count):
        while (gap := length - len(columns[row])) > 0:
            queue = begun if begun and (gap == length or not (fresh or keep_memory)) else fresh
            if not queue:
                return None
            stretch = queue.popleft()
            columns[row] = np.concatenate([columns[row], stretch[:gap]])
            if len(stretch) > gap:
                begun.append(stretch[gap:])
    return np.divmod(np.stack(columns, 1), count)


def gathered(whole: Rollout, time: np.ndarray, row: np.ndarray) -> Rollout:
    """The rollout of the steps at `time` and `row`, both [T, B]. Where an agent's steps break off, it is truncated."""
    t, b = torch.from_numpy(time), torch.from_numpy(row)
    terminated, truncated = whole.terminated[t, b], whole.truncated[t, b]
    breaks_off = torch.zeros_like(terminated)
    breaks_off[:-1] = (t[1:] != t[:-1] + 1) | (b[1:] != b[:-1])
    truncated = truncated | (breaks_off & ~terminated)
    ended = terminated | truncated
    first = torch.cat([whole.first[t[0], b[0]][None], ended])
    seen = torch.cat([t, t[-1:] + 1]), torch.cat([b, b[-1:]])

    # An agent's last observation is the next one in its row, unless its episode really ended.
    final, (end_time, end_row) = whole.final_obs, ended.nonzero(as_tuple=True)
    numbers = torch.full(whole.reward.shape, -1)
    numbers[final.time, final.env] = torch.arange(len(final.time))
    number = numbers[t[ended], b[ended]]

    def last(following: Tensor, at_endings: Tensor) -> Tensor:
        values = following[t[ended] + 1, b[ended]]
        values[number >= 0] = at_endings[number[number >= 0]]
        return values

    final_obs = {key: last(entry, final.obs[key]) for key, entry in whole.obs.items()}
    final_carry = None if whole.carry is None or final.carry is None else last(whole.carry, final.carry)
    return Rollout(
        obs=map_obs(whole.obs, seen),
        first=first,
        action=whole.action[t, b],
        reward=whole.reward[t, b],
        terminated=terminated,
        truncated=truncated,
        extras=map_obs(whole.extras, (t, b)),
        carry=None if whole.carry is None else whole.carry[seen],
        final_obs=FinalObs(end_time, end_row, final_obs, final_carry),
    )


def joined(parts: list[Rollout]) -> Rollout:
    """Consecutive rollouts of the same envs as one."""

    def overlapping(tensors: list[Tensor]) -> Tensor:
        return torch.cat([*(tensor[:-1] for tensor in tensors), tensors[-1][-1:]])

    def by_key(groups: list[Obs]) -> Obs:
        return {key: torch.cat([group[key] for group in groups]) for key in groups[0]}

    finals, starts = [part.final_obs for part in parts], np.cumsum([0, *(part.length for part in parts[:-1])])
    carries = [part.carry for part in parts if part.carry is not None]
    final_carries = [final.carry for final in finals if final.carry is not None]
    return Rollout(
        obs={key: overlapping([part.obs[key] for part in parts]) for key in parts[0].obs},
        first=overlapping([part.first for part in parts]),
        action=torch.cat([part.action for part in parts]),
        reward=torch.cat([part.reward for part in parts]),
        terminated=torch.cat([part.terminated for part in parts]),
        truncated=torch.cat([part.truncated for part in parts]),
        extras=by_key([part.extras for part in parts]),
        carry=overlapping(carries) if carries else None,
        final_obs=FinalObs(
            torch.cat([final.time + int(start) for final, start in zip(finals, starts, strict=True)]),
            torch.cat([final.env for final in finals]),
            by_key([final.obs for final in finals]),
            torch.cat(final_carries) if final_carries else None,
        ),
    )
