import math

import pytest
import torch
from commands import series
from torch import tensor
from torch.testing import assert_close

from rlrun.algorithms.on_policy import values_at_time_limits
from rlrun.algorithms.sil import imitation_losses
from rlrun.errors import Refusal

SMALL = "algo=sil model.hidden=[8] algo.gamma=0.5 replay.capacity=100 algo.batch_size=16"
COUNTER = f"{SMALL} env=tiny_envs:Counter-v0"


def loss_and_gradients(returns, weight=(1.0, 1.0), clip=None):
    logits, value = torch.zeros(2, 2, requires_grad=True), torch.ones(2, requires_grad=True)
    terms = imitation_losses(logits.log_softmax(-1)[:, 0], value, tensor(returns), tensor(weight), clip)
    return [term.item() for term in terms], *torch.autograd.grad(terms[0] + 0.01 * terms[1], [logits, value])


def test_only_returns_above_the_value_are_imitated():
    (policy_loss, value_loss), on_logits, on_value = loss_and_gradients([3.0, 0])
    assert (policy_loss, value_loss) == pytest.approx((math.log(2), 1))
    assert policy_loss + 0.01 * value_loss == pytest.approx(0.703147)
    assert_close(on_value, tensor([-0.01, 0]))
    assert_close(on_logits, tensor([[-0.5, 0.5], [0, 0]]))
    _, on_logits, on_value = loss_and_gradients([1.0, -4])
    assert not on_logits.any() and not on_value.any()


@pytest.mark.parametrize("halved_by", [{"clip": 1}, {"weight": (0.5, 1.0)}])
def test_the_cap_and_the_importance_weight_scale_both_gradients(halved_by):
    _, on_logits, on_value = loss_and_gradients([3.0, 0], **halved_by)
    assert_close((on_logits[0], on_value), (tensor([-0.25, 0.25]), tensor([-0.005, 0])))


def drawn(sil):
    """The returns that the replay gives for each observed number."""
    _, batch = sil.finished.sample(200)
    return set(zip(batch.obs["vector"][-1, :, 0].tolist(), batch.returns.tolist(), strict=True))


def keep(sil, rollout):
    sil.finished.add(rollout, values_at_time_limits(rollout, sil.policy))


def test_steps_are_drawn_only_once_their_episode_ends_with_their_whole_return(build):
    sil, collect = build(COUNTER)
    keep(sil, collect(2))
    assert not sil.finished.can_sample()
    keep(sil, collect(3))
    assert drawn(sil) == {(0, 1.75), (1, 1.5), (2, 1)}
    assert sil.finished.sample(200)[0].row.max() == 2


def test_of_an_episode_longer_than_the_replay_the_end_is_kept(build):
    sil, collect = build(f"{COUNTER} env.kwargs.length=10 replay.capacity=4 env.num_envs=2")
    for _ in range(5):
        keep(sil, collect(2))
    assert drawn(sil) == {(8, 1.5), (9, 1)}
    keep(sil, collect(2))
    assert not sil.finished.can_sample()


@pytest.mark.parametrize(("terminate", "returns"), [(False, {3.5, 5}), (True, {1.5, 1})])
def test_the_critic_completes_a_return_that_a_time_limit_cut(build, terminate, returns):
    sil, collect = build(f"{SMALL} env=tiny_envs:Constant-v0 env.kwargs.length=2 env.kwargs.terminate={terminate}")
    sil.finished.add(collect(2), torch.full((2, 1), 8.0))
    assert {value for _, value in drawn(sil)} == returns


def test_priorities_become_the_gap_above_the_present_value(build):
    sil, collect = build(f"{COUNTER} replay.alpha=1 algo.imitation_updates=1 optimizer.lr=0")
    with torch.no_grad():
        sil.policy.value_head.weight.zero_()
        sil.policy.value_head.bias.fill_(1.25)
    sil.train_on(collect(3), 3)
    assert sil.replay.tree.leaves[:4].tolist() == pytest.approx([0.5, 0.25, 0, 0], abs=1e-5)


def test_a_recurrent_policy_meets_each_replayed_step_with_the_memory_that_it_had(build):
    sil, collect = build(f"{SMALL} model=lstm model.memory=4 algo.sequence_steps=3 env.max_episode_steps=7")
    rollout = collect(30)
    keep(sil, rollout)
    sample, batch = sil.finished.sample(40)
    values = sil.policy.unroll(batch.obs, batch.first, batch.carry)[1]
    assert_close(values[-1], rollout.extras["value"][sample.row + 2, sample.env])
    assert batch.action.equal(rollout.action[sample.row + 2, sample.env])


def test_imitation_alone_learns_where_every_reward_is_negative(build):
    # The critic is held still: once it expects the best return, there is nothing left to imitate.
    sil, collect = build(
        f"{SMALL} env=tiny_envs:Bandit-v0 env.num_envs=4 optimizer=adam optimizer.lr=0.01 algo.imitation_value_coef=0"
    )
    rollout = collect(25)
    rollout.reward.sub_(2)  # -1 for the right action, -2 for the other
    keep(sil, rollout)
    with torch.no_grad():
        sil.policy.value_head.weight.zero_()
        sil.policy.value_head.bias.fill_(-2)
    for _ in range(60):
        sample, batch = sil.finished.sample(64)
        sil.replay.update(sample, sil.imitate(batch))
    assert collect(50).reward.mean() > 0.9


def test_another_sil_runs_episodes_can_be_imitated_from_the_first_rollout(train):
    base = f"{COUNTER} env.kwargs.length=12 fast=false log.every=1"
    source = train(f"{base} steps=30")
    assert series(source.run_dir, "count/imitation_updates")[5] == 0
    assert series(train(f"{base} steps=5 replay.prefill={source.run_dir}").run_dir, "count/imitation_updates")[5] == 4
    other = train("algo=dqn env=tiny_envs:Counter-v0 steps=8 replay.capacity=100 fast=false")
    with pytest.raises(Refusal, match="same env and kind"):
        train(f"{base} replay.prefill={other.run_dir}")
