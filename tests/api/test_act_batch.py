"""`act_batch` gives what `act` gives for each row."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array

import rlrun

VECTOR, TORQUE = Box(-9, 9, (3,)), Box(-2, 2, (2,))


class Noise(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, True, False, {}


def trained(config, observations, actions):
    return rlrun.train(config | {"steps": 16, "eval.episodes": 0}, env=lambda: Noise(observations, actions), quiet=True)


@pytest.mark.parametrize(
    ("observations", "actions", "more"),
    [
        (VECTOR, Discrete(5, start=2), {"env.normalize_obs": True}),
        (Discrete(4), MultiDiscrete([3, 4]), {}),
        (Dict(a=VECTOR, b=Tuple([Discrete(3), VECTOR])), MultiBinary(3), {}),
        (Tuple([Discrete(3), Discrete(2)]), TORQUE, {}),
        (VECTOR, TORQUE, {"env.frame_stack": 3}),
        (VECTOR, TORQUE, {"model": "lstm"}),
    ],
)
def test_each_row_is_an_env_of_its_own(untried, observations, actions, more):
    result = trained(untried | more, observations, actions)
    batched, listed, *single = (rlrun.load(result, device="cpu") for _ in range(4))
    observations.seed(0)
    for starts in np.random.default_rng(0).random((8, 2)) < 0.3:
        rows = [observations.sample() for _ in single]
        for index in np.flatnonzero(starts):
            single[index].reset()
        expected = np.stack([policy.act(row) for policy, row in zip(single, rows, strict=True)])
        batch = concatenate(observations, rows, create_empty_array(observations, 2))
        for found in (batched.act_batch(batch, starts=starts), listed.act_batch(rows, starts=starts)):
            np.testing.assert_allclose(found, expected, atol=1e-6)
            assert found.dtype == actions.dtype and all(action in actions for action in found)


def test_a_policy_without_memory_takes_any_size_and_can_sample(untried):
    policy = rlrun.load(trained(untried, VECTOR, TORQUE), device=torch.device("cpu"))
    assert [policy.act_batch(torch.ones(size, 3)).shape for size in (5, 0, 1)] == [(5, 2), (0, 2), (1, 2)]
    assert len(np.unique(policy.act_batch(np.ones((5, 3)), greedy=False), axis=0)) == 5
    for bad in (np.ones(3), np.ones((2, 4)), np.full((2, 3), np.nan), 1.0):
        with pytest.raises(ValueError, match=r"observation|batch"):
            policy.act_batch(bad)


def test_a_policy_with_memory_refuses_another_size_until_it_is_reset(untried):
    result = trained(untried | {"env.frame_stack": 2}, VECTOR, TORQUE)
    (policy := rlrun.load(result)).act_batch(np.ones((2, 3)))
    with pytest.raises(ValueError, match="Call reset"):
        policy.act_batch(np.ones((3, 3)))
    policy.reset()
    assert len(policy.act_batch(np.ones((3, 3)))) == 3
    with pytest.raises(rlrun.Refusal, match="device=cuda:9"):
        rlrun.load(result, device="cuda:9")
