"""Each algorithm on tiny envs whose values are known."""

import gymnasium as gym
import pytest
import torch
from commands import series
from tiny_envs import Tiny

import rlrun

DISCRETE = ["dqn", "dqn_ensemble", "sarsa", "qac", "sac"]
CONTINUOUS = ["qac", "ddpg", "td3", "sac"]
EVERY = [(algo, False) for algo in DISCRETE] + [(algo, True) for algo in CONTINUOUS]
SMALL = (
    "preset=plain model.hidden=[32] env.num_envs=2 algo.batch_size=32 algo.random_steps=100 algo.learning_starts=100 "
    "algo.train_every=20 algo.gradient_steps=20 algo.target_every=null algo.tau=0.2 optimizer.lr=linear:0.01:0 "
    "algo.gamma=0.9 steps=2000"
)


def last(run, name):
    return list(series(run.run_dir, name).values())[-1]


@pytest.mark.parametrize(("algo", "continuous"), EVERY)
def test_values_bootstrap_through_a_time_limit_unless_the_episode_also_terminated(train, algo, continuous):
    env = f"env=tiny_envs:Constant-v0 env.kwargs.continuous={continuous}"
    no_bonus = "algo.temperature=0 algo.tune_temperature=false" if algo == "sac" else ""
    squared = "algo.loss=squared" if algo in DISCRETE[:3] else ""
    # One step in five ends with no bootstrap, and looks like any other: Q = 1 + 0.8 x 0.9 Q.
    for terminate, value in ((False, 10), (True, 1 / 0.28)):
        run = train(f"algo={algo} {SMALL} {env} env.kwargs.terminate={terminate} {no_bonus} {squared}")
        assert last(run, "diagnostics/mean_q") == pytest.approx(value, abs=0.3)


def test_n_step_returns_bootstrap_through_a_time_limit_too(train):
    run = train(f"algo=dqn {SMALL} env=tiny_envs:Constant-v0 algo.n_step=3 replay=prioritized")
    assert last(run, "diagnostics/mean_q") == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize("replay", ["uniform", "prioritized"])
@pytest.mark.parametrize(("algo", "continuous"), EVERY)
def test_it_learns_a_bandit(train, algo, continuous, replay):
    env = f"env=tiny_envs:Bandit-v0 env.kwargs.continuous={continuous}"
    run = train(f"algo={algo} {SMALL} {env} replay={replay} eval.episodes=20")
    assert run.summary["eval_return"] == pytest.approx(0 if continuous else 1, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("algo", "continuous"), EVERY)
def test_it_learns_a_bandit_from_pixels(train, algo, continuous):
    env = f"env=tiny_envs:Bandit-v0 env.kwargs.continuous={continuous} env.kwargs.image=true"
    # tanh, because in so small a network it takes little for every ReLU to die.
    tuning = "model.convs=[[2,18,18]] model.activation=tanh optimizer.lr=linear:3e-3:0 steps=1000 replay.capacity=1k"
    cool = "algo.temperature=0.05" if algo == "sac" else ""
    run = train(f"algo={algo} {SMALL} {env} {tuning} {cool} eval.episodes=20")
    assert run.summary["eval_return"] == pytest.approx(0 if continuous else 1, abs=0.1)


@pytest.mark.parametrize(("algo", "continuous"), EVERY)
def test_a_counter_has_the_right_episodes_and_values(train, algo, continuous):
    no_bonus = "algo.temperature=0 algo.tune_temperature=false" if algo == "sac" else ""
    env = f"env=tiny_envs:Counter-v0 env.kwargs.continuous={continuous}"
    run = train(f"algo={algo} {SMALL} {env} {no_bonus} steps=1200 log.every=100")
    assert (run.summary["episodes"], run.summary["train_return"]) == (400, 3)
    assert last(run, "diagnostics/mean_q") == pytest.approx((2.71 + 1.9 + 1) / 3, abs=0.1)


class Cliff(Tiny):
    """Two steps. On the second, action 0 pays 1 and action 1 costs 1."""

    def play(self, action):
        return (1.0 - 2 * action) * (self.t == 2), self.t == 2, False


gym.register("Cliff-v0", entry_point=Cliff)


@pytest.mark.parametrize(("algo", "value"), [("dqn", 0.9), ("sarsa", 0.9 * (0.75 - 0.25))])
def test_sarsa_values_its_exploring_policy_where_dqn_values_the_greedy_one(train, algo, value):
    # The untrained policy's steps leave the replay, and the rarer action keeps 1,500 samples: an error of 0.02.
    sizes = "steps=16k replay.capacity=12k algo.gradient_steps=5"
    run = train(f"algo={algo} {SMALL} env=Cliff-v0 algo.epsilon=0.5 algo.loss=squared algo.random_steps=0 {sizes}")
    q = rlrun.load(run.run_dir).network.q({"vector": torch.zeros(1, 1)})
    assert q.flatten().tolist() == pytest.approx([value, value], abs=0.08)


def test_intervals_do_not_drift_with_the_number_of_envs(train):
    intervals = "algo.train_every=10 algo.target_every=501 eval.every=501 checkpoint.every=501 checkpoint.keep=99"
    run = train(
        f"algo=dqn {SMALL} env=tiny_envs:Counter-v0 env.num_envs=3 steps=5100 algo.gradient_steps=2 {intervals}"
    )
    assert last(run, "count/target_updates") == 10
    assert run.summary["updates"] == 2 * (5100 - 100) // 10
    *evaluations, _final = series(run.run_dir, "eval/return")
    _start, *checkpoints, _end = sorted(int(path.stem[5:]) for path in run.run_dir.glob("checkpoints/step-*"))
    assert evaluations == checkpoints == [-(-501 * k // 9) * 9 for k in range(1, 11)]


def test_td3_moves_its_actor_and_targets_every_other_update(train):
    run = train(f"algo=td3 {SMALL} env=tiny_envs:Counter-v0 env.kwargs.continuous=true steps=200")
    assert (run.summary["updates"], last(run, "count/target_updates")) == (100, 50)


def test_actions_are_uniformly_random_at_first_whatever_the_policy(train):
    run = train(f"algo=dqn {SMALL} env=tiny_envs:Bandit-v0 algo.selector=greedy algo.random_steps=1500 log.every=500")
    assert list(series(run.run_dir, "train/return").values()) == pytest.approx([0.5, 0.5, 0.5, 1], abs=0.07)


def test_an_ensemble_logs_its_uncertainty_and_both_evaluations(train):
    choices = "algo.eval_selector=softmax algo.eval_temperature=100 eval.both=true eval.episodes=100"
    run = train(f"algo=dqn_ensemble {SMALL} env=tiny_envs:Bandit-v0 algo.selector=adaptive_softmax {choices}")
    uncertainty = list(series(run.run_dir, "diagnostics/uncertainty").values())
    assert uncertainty[-1] < uncertainty[0] / 2
    assert last(run, "eval/return_greedy") == 1
    assert last(run, "eval/return_exploring") == run.summary["eval_return"] == pytest.approx(0.5, abs=0.15)


def test_a_prefilled_replay_teaches_without_new_experience(train):
    bandit = f"{SMALL} env=tiny_envs:Bandit-v0 eval.episodes=20"
    source = train(f"algo=sarsa {bandit} steps=200 algo.random_steps=200")
    student = f"algo=dqn {bandit} replay=prioritized replay.prefill={source.run_dir} algo.learning_starts=0"
    run = train(f"{student} algo.train_every=2 algo.gradient_steps=300 steps=2 optimizer.lr=0.01")
    assert (last(run, "count/replay_size"), run.summary["eval_return"]) == (202, 1)
    for change, said in (("env.num_envs=3", "Set env.num_envs=2"), ("env=cartpole preset=none", "needs \\(4,\\)")):
        with pytest.raises(rlrun.Refusal, match=said):
            train(f"{student} {change}")


@pytest.mark.parametrize("algo", CONTINUOUS)
def test_unbounded_actions_are_refused_before_the_first_step(train, algo):
    with pytest.raises(rlrun.Refusal, match=r"needs finite bounds.*Box\(-inf, inf.*algo=ppo"):
        train(f"algo={algo} env=tiny_envs:Constant-v0 env.kwargs.unbounded=true")
