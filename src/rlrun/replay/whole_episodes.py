"""Joins rollouts into whole episodes, for REINFORCE."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.devices import upload
from rlrun.interfaces import State
from rlrun.replay.ring import Rows
from rlrun.rollout import Obs, Rollout

_FIELDS = ("action", "reward", "terminated", "truncated")
_OBS = "obs/"


class Steps(NamedTuple):
    """Episodes laid end to end, `N` steps in all."""

    obs: Obs  # [N, ...] raw
    action: Tensor  # [N, ...]
    reward: Tensor  # [N] raw
    terminated: Tensor  # [N]
    truncated: Tensor  # [N]


def _joined(pieces: list[Rows]) -> Rows:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


class WholeEpisodes:
    """Buffers steps until their episode has ended. Its length is the number of finished episodes."""

    def __init__(self, num_envs: int, device: torch.device) -> None:
        self.device = device
        self.finished: list[Rows] = []
        self.unfinished: list[list[Rows]] = [[] for _ in range(num_envs)]  # each env's episode so far, in pieces

    def __len__(self) -> int:
        return len(self.finished)

    def longest_unfinished(self) -> int:
        """Return the number of steps in the longest episode that is still going on."""
        return max(sum(len(piece["reward"]) for piece in pieces) for pieces in self.unfinished)

    def add(self, rollout: Rollout) -> None:
        """Append a rollout's steps to each env's current episode."""
        tensors = {_OBS + key: entry for key, entry in rollout.obs.items()}
        tensors |= {name: getattr(rollout, name) for name in _FIELDS}
        columns = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        for env, (pieces, first) in enumerate(zip(self.unfinished, rollout.first.cpu().numpy().T, strict=True)):
            if first[0]:
                pieces.clear()  # Any are of an episode that a resume could not restore.
            start = 0
            for stop in (*np.flatnonzero(first[1:-1]) + 1, rollout.length):
                pieces.append({name: column[start:stop, env].copy() for name, column in columns.items()})
                if first[stop]:
                    self.finished.append(_joined(pieces))
                    pieces.clear()
                start = stop

    def take(self) -> Steps:
        """Remove and return all finished episodes."""
        tensors = {name: upload(column, self.device) for name, column in _joined(self.finished).items()}
        self.finished = []
        obs = {name.removeprefix(_OBS): tensor for name, tensor in tensors.items() if name.startswith(_OBS)}
        return Steps(obs, *(tensors[name] for name in _FIELDS))

    def state_dict(self) -> State:
        return {"finished": self.finished, "unfinished": [pieces and [_joined(pieces)] for pieces in self.unfinished]}

    def load_state_dict(self, state: State) -> None:
        self.finished = list(state["finished"])
        self.unfinished = [list(pieces) for pieces in state["unfinished"]]
