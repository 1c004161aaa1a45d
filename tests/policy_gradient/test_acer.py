import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from rlrun.algorithms.acer import Segments, ascent_direction, project
from rlrun.ops.returns import discounts, next_values, retrace

SMALL = "algo=acer model.hidden=[8] env.num_envs=2 algo.rollout_steps=4 replay.capacity=64 algo.learning_starts=0"


@pytest.mark.parametrize(
    ("ending", "expected"),
    [(None, [3.5155, 4.59, 5.6]), ("terminated", [1.45, 0, 5.6]), ("truncated", [4.285, 6.3, 5.6])],
)
def test_retrace_uses_the_next_steps_capped_ratio_and_stops_where_the_episode_ends(ending, expected):
    terminated, truncated = (tensor([False, ending == name, False]) for name in ("terminated", "truncated"))
    next_value = next_values(tensor([1.5, 2.5, 4]), tensor([0, 7.0, 0]), truncated)
    discount, trace = discounts(terminated, truncated, 0.9), tensor([1, 0.5, 4]).clamp(max=1)
    assert_close(retrace(tensor([1.0, 0, 2]), tensor([1.0, 2, 3]), next_value, discount, trace), tensor(expected))


def mean_ascent_on_logits(cap, q, q_retrace):
    logits, mu = tensor([0.8, 0.2]).log().requires_grad_(), tensor([0.2, 0.8])
    pi = logits.softmax(-1)
    g = ascent_direction(pi.detach().expand(2, 2), mu.expand(2, 2), tensor([0, 1]), q.expand(2, 2), q_retrace, cap)
    return torch.autograd.grad(mu @ g @ pi, logits)[0].tolist()


@pytest.mark.parametrize("cap", [0.1, 1, 2, 10])
def test_the_correction_makes_the_truncated_gradient_unbiased_at_any_cap(cap):
    q = tensor([1.0, 3])
    assert mean_ascent_on_logits(cap, q, q) == pytest.approx([-0.32, 0.32], abs=1e-4)


def test_the_truncated_term_reads_the_retrace_target_and_the_correction_the_critic():
    q, value = tensor([1.0, 3]), tensor([1.4, 1.4])
    assert mean_ascent_on_logits(2, value, q) == pytest.approx([-0.288, 0.288], abs=1e-4)
    assert mean_ascent_on_logits(2, q, value) == pytest.approx([-0.032, 0.032], abs=1e-4)


def test_the_trust_region_projects_only_the_samples_that_leave_it():
    z = project(tensor([[0, -2.0], [0, 2]]), tensor([0.8, 0.2]).expand(2, 2), torch.full((2, 2), 0.5), delta=1)
    assert_close(z, tensor([[32 / 85, -42 / 85], [0, 2]]))
    assert z[0] @ tensor([-0.625, -2.5]) == pytest.approx(1, abs=1e-4)


def gradients(acer, rollout):
    steps = rollout.action, rollout.reward, rollout.terminated, rollout.truncated, rollout.extras["log_probs"]
    loss = sum(acer.loss(Segments(rollout.obs, *steps, torch.zeros_like(rollout.reward))).values())
    heads = acer.policy.action_head.weight, acer.policy.value_head.weight
    return torch.autograd.grad(loss, heads)


def test_the_trust_region_binds_however_large_the_batch_and_leaves_the_critic_alone(build):
    bounded, collect = build(f"{SMALL} algo.rollout_steps=32")
    free, _ = build(f"{SMALL} algo.rollout_steps=32 algo.trust_region=null")
    rollout = collect()
    rollout.reward.neg_()
    bounded.average.copy[1].bias[0] = 2  # Where the two policies agree, the projection changes no logit.
    (actor, critic), (free_actor, free_critic) = gradients(bounded, rollout), gradients(free, rollout)
    assert not torch.allclose(actor, free_actor, rtol=0.05)
    assert_close(critic, free_critic)


def test_the_average_policy_trails_the_policy(build):
    acer, collect = build(f"{SMALL} algo.replay_ratio=0 algo.average_decay=0.75")
    before = acer.policy.action_head.weight.clone()
    acer.train_on(collect(), 8)
    after = acer.policy.action_head.weight
    assert not torch.allclose(before, after)
    assert_close(acer.average.copy[1].weight, 0.75 * before + 0.25 * after)


def replay_counts(acer, collect, rollouts):
    counts = []
    for number in range(1, rollouts + 1):
        before = acer.updates
        acer.train_on(collect(), 8 * number)
        counts.append(acer.updates - before - 1)
    return counts


def test_a_fixed_ratio_may_be_a_fraction_and_waits_for_learning_starts(build):
    acer, collect = build(f"{SMALL} algo.poisson=false algo.replay_ratio=1.5 algo.learning_starts=24")
    assert replay_counts(acer, collect, 6) == [0, 0, 1, 2, 1, 2]


def test_a_poisson_ratio_has_the_mean_and_variance_asked_for(build):
    acer, _ = build(f"{SMALL} algo.replay_ratio=3")
    counts = tensor([float(acer.replays_due()) for _ in range(4000)])
    assert (counts.mean(), counts.var()) == pytest.approx((3, 3), abs=0.25)


def test_replayed_segments_are_the_steps_as_they_were_acted_even_past_the_wrap(build):
    acer, collect = build(f"{SMALL} env=tiny_envs:NumberedFrames-v0 env.frame_stack=4 replay.capacity=24")
    rollout = collect(40)
    acer.replay.add(rollout)
    sample = acer.replay.sample(30)
    windows, (key,) = acer.replay.windows(sample), rollout.obs
    assert sample.row.min() >= 28 and len(windows.final_obs.time)
    for column, (row, env) in enumerate(zip(sample.row, sample.env, strict=True)):
        assert windows.obs[key][:, column].equal(rollout.obs[key][row : row + 5, env])
        assert windows.extras["log_probs"][:, column].equal(rollout.extras["log_probs"][row : row + 4, env])
    for time, column, last in zip(*windows.final_obs[:2], windows.final_obs.obs[key], strict=True):
        same = (rollout.final_obs.time == time + sample.row[column]) & (rollout.final_obs.env == sample.env[column])
        assert last.equal(rollout.final_obs.obs[key][same][0])
    assert acer.replay.store.transition_bytes < 2 * 16 * 16  # one frame of the four
