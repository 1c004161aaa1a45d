"""`env.normalize_reward=unclipped` keeps the proportions that clipping loses."""

from types import SimpleNamespace

import pytest
import torch

from rlrun.models.normalizers import LIMIT, RewardNormalizer


def scaled(rewards, mode, episode_steps):
    reward = torch.tensor(rewards)[:, None]
    first = (torch.arange(len(reward) + 1) % episode_steps == 0)[:, None]
    normalizer = RewardNormalizer(1, 0.99, mode)
    normalizer.update(SimpleNamespace(reward=reward, first=first))
    return normalizer(reward)[:, 0]


@pytest.mark.parametrize(
    ("rewards", "episode_steps", "worse", "better"),
    [([100.0, 101.0] * 50, 1, 0, 1), ([0.0] * 499 + [1.0] + [0.0] * 499 + [2.0], 500, 499, 999)],
    ids=["alike", "rare"],
)
def test_a_better_reward_stays_better(rewards, episode_steps, worse, better):
    clipped, unclipped = (scaled(rewards, mode, episode_steps) for mode in (True, "unclipped"))
    assert clipped[worse] == clipped[better] == LIMIT
    assert unclipped[[worse, better]].tolist() == pytest.approx([LIMIT * rewards[worse] / rewards[better], LIMIT])


def test_rewards_within_the_limit_are_scaled_alike():
    rewards = torch.randn(200, generator=torch.Generator().manual_seed(0)).tolist()
    assert torch.equal(scaled(rewards, "unclipped", 20), scaled(rewards, True, 20))
