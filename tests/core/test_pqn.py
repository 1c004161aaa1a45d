"""PQN's targets and loss against numbers worked out by hand, and on tiny envs whose values are known."""

import pytest
import torch
from commands import series
from every_algorithm import quick

import rlrun
from rlrun.algorithms.pqn import lambda_returns, regression_loss
from rlrun.ops.returns import discounts

SMALL = (
    "algo=pqn model.hidden=[16] env.num_envs=4 algo.rollout_steps=8 algo.batch_size=16 algo.gamma=0.9 "
    "optimizer.lr=linear:0.05:0 steps=3200"
)


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [
        # From the back: 3 + 30 / 2 = 18, then 2 + (0.75 x 20 + 0.25 x 18) / 2, and so on.
        (False, False, [6.21875, 11.75, 18]),
        (True, False, [5, 2, 18]),
        (False, True, [6.25, 12, 18]),
        (True, True, [5, 2, 18]),
    ],
)
def test_lambda_returns_stop_at_the_end_of_an_episode_and_of_the_rollout(terminated, truncated, expected):
    flags = (torch.tensor([[False], [flag], [False]]) for flag in (terminated, truncated))
    reward = torch.tensor([[1.0], [2], [3]])
    assert lambda_returns(reward, 10 * reward, discounts(*flags, 0.5), 0.25).flatten().tolist() == expected


def test_the_loss_is_half_the_mean_squared_error():
    assert regression_loss(torch.tensor([1.0, -3.0])) == 2.5


@pytest.mark.parametrize(("terminate", "values"), [(False, [10, 10, 10]), (True, [2.71, 1.9, 1])])
def test_values_bootstrap_through_a_time_limit_and_not_through_a_termination(train, terminate, values):
    run = train(f"{SMALL} env=tiny_envs:{'Counter' if terminate else 'Constant'}-v0")
    assert list(series(run.run_dir, "diagnostics/mean_q").values())[-1] == pytest.approx(sum(values) / 3, abs=0.3)


def test_it_learns_the_greedy_policy_s_values_while_it_acts_at_random(train):
    """Each step pays 1 for the right action, so the best is worth 1 / (1 - gamma) and a random one half of that."""
    env = "env=tiny_envs:Ragged-v0 env.hide=[1]"
    run = train(f"{SMALL} {env} algo.gamma=0.5 algo.epsilon=1 algo.q_lambda=0")
    q = rlrun.load(run.run_dir).network.q({"vector": torch.tensor([[-1.0], [1.0]])})
    torch.testing.assert_close(q, torch.tensor([[2.0, 1], [1, 2]]), rtol=0, atol=0.2)


def test_a_forbidden_action_is_neither_taken_nor_bootstrapped_from(train):
    policy = rlrun.load(train(f"{quick('pqn', 'discrete')} steps=32 fast=false").run_dir).network
    obs = {"vector": torch.zeros(2, 4), "action_mask": torch.eye(2, dtype=torch.bool)}
    action, _, recorded = policy(obs, None, torch.zeros(2, 3), "explore")
    assert action.tolist() == [0, 1] and torch.equal(recorded["value"], policy.q(obs).diagonal())
