"""Rollouts from which the rows of absent agents have been removed."""

import numpy as np
import pytest
import torch

from rlrun.rollout import FinalObs, Rollout
from rlrun.training.present_agents import gathered, lay_out

# Row 0 stays throughout. Row 1 leaves after one step. Row 2 leaves after three, and is back for the last.
PRESENT = np.array([[1, 1, 1], [1, 0, 1], [1, 0, 1], [1, 0, 0], [1, 0, 1]], bool)
TERMINATED = np.array([[0, 1, 0], [0, 0, 0], [0, 0, 1], [0, 0, 1], [0, 0, 0]], bool)
FIRST = np.concatenate([np.zeros((1, 3), bool), TERMINATED])


def test_gaps_are_filled_and_a_stretch_that_breaks_off_is_truncated():
    obs = 10 * torch.arange(3.0) + torch.arange(6.0)[:, None]  # 10 x row + time
    time, row = torch.from_numpy(TERMINATED).nonzero(as_tuple=True)
    whole = Rollout(
        obs={"vector": obs},
        first=torch.from_numpy(FIRST),
        action=obs[:-1],
        reward=obs[:-1],
        terminated=torch.from_numpy(TERMINATED),
        truncated=torch.zeros(5, 3, dtype=torch.bool),
        extras={"value": obs[:-1]},
        carry=None,
        final_obs=FinalObs(time, row, {"vector": torch.tensor([-1.0, -2.0, -3.0])}, None),
    )
    rollout = gathered(whole, *lay_out(PRESENT, FIRST[:-1], 3))
    assert rollout.obs["vector"].T.tolist() == [[0, 1, 2, 3], [10, 24, 3, 4], [20, 21, 22, 23]]
    assert rollout.reward.T.tolist() == [[0, 1, 2], [10, 24, 3], [20, 21, 22]]
    assert rollout.terminated.T.tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 1]]
    assert rollout.truncated.T.tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert rollout.first.T.tolist() == [[0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
    final = rollout.final_obs
    assert (final.time.tolist(), final.env.tolist()) == ([0, 1, 2], [1, 1, 2])
    assert final.obs["vector"].tolist() == [-1, 25, -2]


@pytest.mark.parametrize(("length", "fits"), [(2, True), (3, False)])
def test_a_policy_with_memory_is_moved_only_from_an_arrival_on(length, fits):
    places = lay_out(PRESENT, FIRST[:-1], length, keep_memory=True)
    assert (places is not None) == fits
    if fits:
        assert (places[0][1, 1], places[1][1, 1]) == (4, 2)
