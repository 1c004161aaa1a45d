import pytest
import torch
from torch.testing import assert_close

from rlrun.errors import RunFailure

COUNTER = "env=tiny_envs:Counter-v0 algo.gamma=0.5 model.hidden=[4]"


def test_a2c_targets_are_n_step_returns_that_end_with_the_episode(build):
    a2c, collect = build(f"algo=a2c {COUNTER}")
    rollout = collect(5)  # It observes 0, 1, 2, then 0, 1, and reaches 2.
    last = a2c.policy.value({"vector": torch.tensor([[2.0]])}, None).item()
    targets = a2c.advantages(rollout) + rollout.extras["value"]
    assert targets[:, 0].tolist() == pytest.approx([1.75, 1.5, 1, 1.5 + last / 4, 1 + last / 2], abs=1e-6)


def test_a_separate_critics_further_passes_leave_the_actor_alone(build):
    (once, collect), (often, _) = (build(f"algo=vpg {COUNTER} algo.critic_epochs={n}") for n in (1, 7))
    rollout = collect(6)
    for algorithm in (once, often):
        algorithm.train_on(rollout, 6)
    assert (once.updates, often.updates) == (1, 7)
    assert once.policy.action_head.weight.equal(often.policy.action_head.weight)
    assert not once.policy.value_head.weight.equal(often.policy.value_head.weight)


def test_reinforce_steps_along_the_return_weighted_scores_of_whole_episodes(build):
    reinforce, collect = build(
        f"algo=reinforce {COUNTER} env.num_envs=2 algo.episodes_per_update=2 algo.normalize_returns=false "
        "optimizer=sgd optimizer.lr=1"
    )
    assert not any("value" in name or "critic" in name for name in reinforce.policy.state_dict())
    early, late = collect(2), collect(2)
    reinforce.train_on(early, 4)
    assert reinforce.updates == 0

    obs, action = torch.arange(3.0).view(3, 1, 1).expand(3, 2, 1), torch.cat([early.action, late.action[:1]])
    log_prob = reinforce.policy.unroll_actor({"vector": obs}, action.bool(), None).log_prob(action)
    weight = reinforce.policy.action_head.weight
    expected = weight + torch.autograd.grad((torch.tensor([[1.75], [1.5], [1]]) * log_prob).mean(), weight)[0]
    reinforce.train_on(late, 8)
    assert reinforce.updates == 1
    assert_close(weight, expected)
    assert (len(reinforce.episodes), reinforce.episodes.longest_unfinished()) == (0, 1)


def test_reinforce_says_so_when_episodes_never_end(train):
    with pytest.raises(RunFailure, match=r"algo\.longest_episode=50.*env\.max_episode_steps"):
        train("algo=reinforce env=tiny_envs:Endless-v0 algo.longest_episode=50 steps=200 fast=false")
