"""A minibatch for each member, the replay that draws by disagreement, and the softmax with a target entropy."""

import math

import numpy as np
import pytest
import torch
from commands import series
from torch import tensor

import rlrun
from rlrun.algorithms.ensemble import deal_minibatches, softmax_entropy, tuned_log_temperature, uniform_entropy
from rlrun.models.q_policy import disagreement
from rlrun.ops.losses import td_loss

BANDIT = (
    "algo=dqn_ensemble env=tiny_envs:Bandit-v0 model.hidden=[16] algo.members=3 algo.batch_size=16 env.num_envs=2 "
    "algo.learning_starts=40 algo.train_every=20 algo.gradient_steps=20 optimizer.lr=linear:0.01:0 steps=2000"
)


class Keep(rlrun.Callback):
    """Keeps the algorithm, and each sample that its replay is given priorities for."""

    def on_start(self, trainer):
        Keep.algorithm, Keep.samples = trainer.algorithm, []
        replay, update = trainer.algorithm.replay, trainer.algorithm.replay.update
        replay.update = lambda sample, errors: (Keep.samples.append(sample), update(sample, errors))


def test_each_member_gets_the_mean_loss_of_a_minibatch_of_its_own():
    rng = np.random.default_rng(0)
    weights = deal_minibatches(3, 4, rng)
    own = weights > 0
    assert own.sum(1).tolist() == [4] * 3 and own.sum(0).tolist() == [1] * 12
    errors = rng.normal(size=(3, 12)).astype(np.float32)
    alone = sum((errors[member, own[member]] ** 2).mean() for member in range(3))
    assert td_loss(tensor(errors), tensor(weights)).item() == pytest.approx(alone)
    # No member is tied to a place in the sample, which a prioritized replay orders by slot.
    assert np.mean([deal_minibatches(3, 4, rng) for _ in range(2000)], 0) == pytest.approx(np.ones((3, 12)), abs=0.12)


def test_members_learn_from_minibatches_of_their_own(train):
    run = train(f"{BANDIT} algo.own_minibatches=true callbacks=[{__name__}.Keep]")
    assert {len(sample.row) for sample in Keep.samples} == {3 * 16}
    assert Keep.algorithm.update_inputs(Keep.samples[-1])[0].count_nonzero(1).tolist() == [16] * 3
    values = rlrun.load(run.run_dir).network.q({"vector": torch.eye(2)})
    torch.testing.assert_close(values, torch.eye(2).expand(3, 2, 2), atol=0.05, rtol=0)


def test_a_transitions_priority_is_the_disagreement_at_its_state(train):
    train(f"{BANDIT} replay=disagreement replay.alpha=0.5 replay.floor=0.01 stop.steps=60 callbacks=[{__name__}.Keep]")
    replay, sample = Keep.algorithm.replay, Keep.samples[-1]
    expected = disagreement(Keep.algorithm.policy.q(replay.transitions(sample, 1).obs)).detach().numpy()
    assert expected.min() > 0.001
    assert replay.tree.leaves[replay.slots(sample.row, sample.env)] == pytest.approx((expected + 0.01) ** 0.5, rel=1e-4)


def test_entropies_count_the_allowed_actions_alone():
    q, allowed = tensor([[0.0, 2 * math.log(3), 9]]), tensor([[True, True, False]])
    assert softmax_entropy(q, allowed, tensor(2.0)).item() == pytest.approx(math.log(4) - 0.75 * math.log(3))
    assert uniform_entropy(q, allowed).item() == pytest.approx(math.log(2))
    assert uniform_entropy(q, None).item() == pytest.approx(math.log(3))


def test_the_temperature_rises_with_the_entropy_that_is_missing_and_stays_finite():
    assert tuned_log_temperature(tensor(1.0), tensor(0.2), tensor(0.7), 0.1).item() == pytest.approx(1.05)
    assert tuned_log_temperature(tensor(-13.8), tensor(9.0), tensor(0.0), 1).exp().item() == pytest.approx(1e-6)


@pytest.mark.parametrize("start", [0.2, 5])
def test_the_tuned_softmax_reaches_its_target_entropy(train, start):
    # Q is 1 and 0. Choosing the better action 9 times in 10 takes T = 1 / log 9, and has 46.9% of the most entropy.
    tuned = "algo.selector=tuned_softmax algo.eval_selector=tuned_softmax algo.target_entropy_share=0.469"
    run = train(f"{BANDIT} {tuned} algo.temperature={start} algo.temperature_rate=0.05 eval.episodes=400 eval.every=0")
    *_, temperature = series(run.run_dir, "diagnostics/temperature").values()
    assert temperature == pytest.approx(1 / math.log(9), rel=0.03)
    assert run.summary["eval_return"] == pytest.approx(0.9, abs=0.05)
    assert rlrun.load(run.run_dir).network.log_temperature.exp().item() == pytest.approx(temperature, rel=0.01)


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ("algo=dqn replay=disagreement", "cannot use replay=disagreement.*algo=dqn_ensemble"),
        ("algo.members=1 replay=disagreement", "algo.members to 2"),
        ("algo.target_entropy_share=0.2", "no effect without algo.selector=tuned_softmax"),
        ("algo.temperature_rate=0.2", "no effect without algo.selector=tuned_softmax"),
        ("algo.eval_selector=tuned_softmax", "needs algo.selector=tuned_softmax"),
        ("algo.selector=tuned_softmax algo.temperature=linear:1:0", "one number above 0"),
        ("algo.selector=tuned_softmax algo.temperature=0", "one number above 0"),
        ("algo.selector=tuned_softmax algo.eval_selector=tuned_softmax algo.eval_temperature=2", "no effect"),
    ],
)
def test_an_option_that_could_not_act_is_refused(train, overrides, said):
    with pytest.raises(rlrun.Refusal, match=said):
        train(f"algo=dqn_ensemble env=cartpole {overrides}")
