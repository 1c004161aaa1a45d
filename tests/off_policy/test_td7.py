"""TD7's losses against numbers worked out by hand, its generations of encoders, its trials and its replay."""

import copy
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from commands import series
from every_algorithm import CASES

import rlrun
from rlrun.algorithms.policy_trials import PolicyTrials
from rlrun.algorithms.td7 import ValueRange, clipped_value_target, embedding_loss
from rlrun.config.compose import Composer
from rlrun.envs import make_envs
from rlrun.models.sale import avg_l1_norm
from rlrun.replay.base import Sample
from rlrun.run.build import Compilers, build_algorithm
from rlrun.run.resolve import resolve
from rlrun.training.collector import Collector

TD7 = CASES["td7-continuous"]
SMALL = (
    "algo=td7 model.hidden=[32] algo.embedding_size=16 env.num_envs=2 algo.batch_size=32 algo.random_steps=100 "
    "algo.learning_starts=100 algo.target_delay=10 optimizer.lr=linear:0.005:0 algo.gamma=0.8 steps=1000"
)


def build(overrides):
    """The algorithm, and a rollout of 16 steps in each env."""
    settings = Composer().compose(overrides.split()).settings
    with closing(make_envs(settings.env)) as envs:
        spaces, compilers = (envs.observation_spec, envs.action_spec), Compilers()
        algorithm = build_algorithm(resolve(settings, spaces[0]), *spaces, compilers)
        collector = Collector(envs, algorithm.policy, 0, compilers.steps)
        collector.reset()
        return algorithm, collector.collect(16)[0]


def same(one, other):
    return all(map(torch.equal, one.parameters(), other.parameters()))


def test_avg_l1_norm_divides_each_row_by_its_mean_size():
    assert avg_l1_norm(torch.tensor([[1.0, -3], [0, 0]])).tolist() == [[0.5, -1.5], [0, 0]]


def test_the_embedding_loss_moves_only_the_prediction_and_skips_terminations():
    zsa, next_zs = torch.tensor([[1.0, 2], [7, 7]], requires_grad=True), torch.zeros(2, 2, requires_grad=True)
    loss = embedding_loss(zsa, next_zs, torch.tensor([0.99, 0]))
    loss.backward()
    assert loss == (1 + 4) / 4 and zsa.grad.tolist() == [[0.5, 1], [0, 0]] and next_zs.grad is None


def test_the_next_value_is_the_least_of_the_critics_within_the_range_of_earlier_targets():
    next_q, seen = torch.tensor([[-9.0, 3, 9], [0, 2, 8]]), ValueRange()

    def target():
        return clipped_value_target(torch.ones(3), torch.full((3,), 0.5), next_q, seen.low, seen.high).tolist()

    seen.note(torch.tensor([-4.0, 1]))
    seen.note(torch.tensor([6.0]))
    assert target() == [1, 1, 1]
    seen.refresh()
    assert target() == [-1, 2, 4]


def test_the_networks_have_the_paper_s_layers():
    algorithm, _ = build("algo=td7 env=pendulum preset=none replay.capacity=10")

    def size(*widths):
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))

    for network, count, activation in [
        (algorithm.encoders, size(3, 256, 256, 256) + size(257, 256, 256, 256), torch.nn.ELU),
        (algorithm.policy.actor, size(3, 256) + size(512, 256, 256, 1), torch.nn.ReLU),
        (algorithm.critics, 2 * (size(4, 256) + size(768, 256, 256, 1)), torch.nn.ELU),
    ]:
        assert sum(parameter.numel() for parameter in network.parameters()) == count
        assert {type(each) for each in network.modules()} & {torch.nn.ELU, torch.nn.ReLU} == {activation}


def test_each_generation_of_encoders_is_handed_on_at_a_move_of_the_targets():
    algorithm, rollout = build(f"{TD7} algo.keep_policy=false algo.learning_starts=0 algo.target_delay=8")
    first = copy.deepcopy(algorithm.encoders)
    algorithm.train_on(rollout, 32)
    second = copy.deepcopy(algorithm.encoders)
    assert algorithm.updates == 8 and not same(first, second)
    assert same(algorithm.target_encoders, first) and same(algorithm.policy.fixed, second)


def play(trials, *returns):
    """An episode of one step for each return."""
    ended = torch.ones(len(returns), 1, dtype=torch.bool)
    trials.watch(SimpleNamespace(reward=torch.tensor(returns)[:, None], terminated=ended, truncated=~ended))
    return "won" if trials.has_won else "failed" if trials.has_failed else "open"


@pytest.mark.parametrize(("record", "lowered"), [(100.0, 90.0), (-100.0, -110.0)])
def test_a_policy_wins_its_trial_if_no_episode_is_below_the_record(record, lowered):
    trials = PolicyTrials(Composer().compose(["algo=td7", "algo.trial_episodes=3"]).settings.algo, 1)
    assert play(trials, record) == "won"
    trials.begin(1, 1)
    assert play(trials, record - 1) == "failed"
    trials.begin(750_000, 1)
    assert trials.record == pytest.approx(lowered)
    assert [play(trials, record + gain) for gain in (5, -5, 7)] == ["open", "open", "won"]
    trials.begin(750_003, 1)
    assert [play(trials, record + gain) for gain in (0, -6)] == ["open", "failed"]


def test_an_episode_that_an_earlier_policy_began_is_no_part_of_a_trial():
    trials = PolicyTrials(Composer().compose(["algo=td7"]).settings.algo, 2)

    def step(*ended):
        ended = torch.tensor([ended])
        trials.watch(SimpleNamespace(reward=torch.ones(1, 2), terminated=ended, truncated=ended))
        return trials.played

    assert step(True, False) == 1
    trials.begin(1, 1)
    assert [step(False, True), step(True, False)] == [0, 1]


def test_evaluation_keeps_to_the_kept_policy_while_exploration_moves_on():
    algorithm, rollout = build(f"{TD7} env.normalize_obs=true")
    policy, obs, quiet = algorithm.policy, {"vector": rollout.obs["vector"][0]}, torch.zeros(2, 1)

    def act(mode):
        return policy(obs, None, quiet, mode).action.tolist()

    first = act("greedy")
    policy.normalizer.update(rollout)
    torch.nn.init.ones_(policy.actor.first.bias)
    assert act("greedy") == act("sample") == first != act("explore")
    policy.keep()
    assert act("greedy") == act("explore")


@pytest.mark.parametrize(
    ("overrides", "updates"),
    [
        ("", (138 - 32) // 4),  # Each env's third episode ends at step 138.
        ("algo.keep_policy=false", (160 - 32) // 4),
        ("env.max_episode_steps=1000 algo.longest_episode=25", (152 - 32) // 4),
    ],
)
def test_updates_wait_for_the_end_of_a_trial(train, overrides, updates):
    run = train(f"{TD7} steps=160 eval.episodes=0 fast=false {overrides}")
    assert run.summary["updates"] == pytest.approx(updates, abs=1)


def test_lap_floors_its_priorities_and_forgets_an_old_largest_one():
    algorithm, rollout = build(f"{TD7} replay.alpha=0.5 replay.refresh_every=2")
    replay, three = algorithm.replay, Sample(np.arange(3), np.zeros(3, int), np.ones(3))
    replay.add(rollout)
    replay.update(three, torch.tensor([0.25, 4, 100]))
    assert replay.tree.leaves[replay.slots(three.row, three.env)].tolist() == [1, 2, 10]
    assert replay.max_priority == 100 and (replay.sample(64).weight == 1).all()
    replay.update(three, torch.tensor([0.25, 4, 9]))
    assert replay.max_priority == 9


def test_values_grow_past_their_clamp_to_the_true_ones(train):
    run = train(f"{SMALL} env=tiny_envs:Constant-v0 env.kwargs.continuous=true")
    assert list(series(run.run_dir, "diagnostics/mean_q").values())[-1] == pytest.approx(5, abs=0.3)


def test_it_learns_and_init_from_carries_the_policy_over_unchanged(train):
    task = f"{SMALL} env=tiny_envs:Bandit-v0 env.kwargs.continuous=true algo.keep_policy=false eval.episodes=20"
    run = train(task)
    assert run.summary["eval_return"] > -0.05  # An actor that ignores the state has -0.25.
    again = train(f"{task} init_from={run.run_dir} steps=4")
    assert again.summary["weights_sha256"] == run.summary["weights_sha256"]


def test_target_every_is_refused_with_the_key_to_use():
    with pytest.raises(rlrun.Refusal, match=r"Set algo\.target_delay"):
        Composer().compose(["algo=td7", "env=pendulum", "algo.target_every=100"])
