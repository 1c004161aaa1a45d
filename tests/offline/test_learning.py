"""The offline algorithms find known answers, and their policies can be used and trained further."""

import json
from functools import partial

import numpy as np
import pytest
from deploy.exported import export
from recorded_envs import KEEP, Detour, KeepAlgorithm
from small_data import play, save
from tiny_envs import Constant, vector
from torch import tensor

import rlrun

DETOUR = "env=recorded_envs:Detour-v0"
QUICKLY = "model.hidden=[16] algo.batch_size=64 optimizer.lr=1e-2 optimizer.actor.lr=1e-2 steps=200"
START = vector(0, 0)

slow = partial(pytest.param, marks=pytest.mark.slow)


def mostly_left(continuous):
    """Saves the data of a policy that prefers the worse way, and returns the overrides that name it and its env."""
    rng = np.random.default_rng(0)

    def policy(obs):
        return vector(2 * rng.random() ** 3 - 1) if continuous else int(rng.random() < 0.25)

    save("detour-v0", play(Detour(continuous), 600, policy), like=Detour(continuous))
    return f"data=detour-v0 {DETOUR} env.kwargs.continuous={continuous}"


@pytest.mark.parametrize(
    ("algo", "continuous", "low", "high"),
    [
        ("bc", False, 1, 1),
        slow("bc", True, 1.35, 1.65),  # The mean action goes a quarter of the way to the right.
        slow("bc algo.loss=squared", True, 1.35, 1.65),
        slow("iql algo.tau=0.1", False, 3, 3),
        ("iql algo.tau=0.1", True, 2.4, 3),
        slow("iql algo.tau=0.1 algo.beta=0", False, 1, 1),
        ("td3_bc algo.tau=0.1 algo.alpha=10", True, 2.4, 3),
        slow("td3_bc algo.tau=0.1 algo.alpha=0", True, 1.35, 1.65),
    ],
)
def test_cloning_keeps_to_the_data_and_values_improve_on_it(learn, algo, continuous, low, high):
    run = learn(f"algo={algo} {mostly_left(continuous)} {QUICKLY} eval.episodes=1")
    assert low <= run.summary["eval_return"] <= high
    assert (run.summary["steps"], run.summary["updates"], run.summary["episodes"]) == (200, 200, 0)


@pytest.mark.slow
def test_iql_learns_from_the_replay_of_a_random_run(learn):
    source = learn(f"algo=dqn {DETOUR} steps=200 algo.random_steps=200")
    assert learn(f"algo=iql data={source.run_dir} {QUICKLY} algo.tau=0.1 eval.episodes=1").summary["eval_return"] == 3


@pytest.mark.parametrize(("terminate", "value"), [(False, 2), (True, 4 / 3)])
def test_values_bootstrap_past_a_truncation_but_not_a_termination(learn, terminate, value):
    env = Constant(length=2, terminate=terminate)  # With an ending after every second step, V = 1 + V / 4.
    save("constant-v0", play(env, 40), like=env)
    mean = "algo.expectile=0.5 algo.gamma=0.5 algo.tau=0.2 optimizer.lr=linear:5e-2:0"
    learn(f"algo=iql data=constant-v0 {QUICKLY} {mean} env.normalize_obs=false {KEEP}")
    assert KeepAlgorithm.algorithm.value({"vector": tensor([[1.0]])}).item() == pytest.approx(value, abs=0.05)


@pytest.mark.slow
def test_a_policy_learned_without_an_env_acts_is_exported_and_can_be_given_one(learn, cli):
    with_env = learn(f"algo=iql {mostly_left(False)} {QUICKLY} algo.tau=0.1 eval.episodes=1 eval.every=50")
    run = learn(f"algo=iql data=detour-v0 {QUICKLY} algo.tau=0.1")  # The data set names no env.
    assert run.summary.get("eval_return") is None
    assert run.summary["weights_sha256"] == with_env.summary["weights_sha256"]
    assert rlrun.load(run).act(START) == 1
    assert export(run.run_dir).run(None, {"obs": START[None]})[0].tolist() == [1]

    for command in ("eval", "play", "record out=new-v0 episodes=1"):
        assert "as in env.id=" in cli(f"{command} {run.run_dir}", expect=2)
    assert json.loads(cli(f"eval {run.run_dir} {DETOUR} --json").splitlines()[0])["mean"] == 3
    assert "with a return of 3.00" in cli(f"record {run.run_dir} {DETOUR} out=new-v0 episodes=1")
    assert "Keep to env settings with the same spaces" in cli(f"eval {run.run_dir} env.id=CartPole-v1", expect=2)
    assert "cannot go on with env." in cli(f"resume {run.run_dir} steps=300 {DETOUR}", expect=2)


def test_a_policy_learned_without_an_env_is_filmed_in_one(learn, cli, project):
    source = learn("algo=dqn env=tiny_envs:Dot-v0")
    run = learn(f"algo=bc data={source.run_dir} env=none")
    cli(f"play {run.run_dir} env.id=tiny_envs:Dot-v0 video=dot.gif")
    assert (project / "dot.gif").stat().st_size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("offline", "online", "continuous"),
    [
        ("bc", "ppo", False),
        ("bc", "ppo", True),
        ("bc algo.loss=squared", "td3", True),
        ("td3_bc", "td3", True),
        ("iql", "td3", True),
        ("iql", "sac", False),
    ],
)
def test_an_offline_policy_is_continued_online(learn, train, offline, online, continuous):
    first = learn(f"algo={offline} {mostly_left(continuous)} {QUICKLY} steps=30")
    soon = "algo.rollout_steps=8 algo.batch_size=8" if online == "ppo" else "algo.learning_starts=0 replay.capacity=99"
    second = train(f"algo={online} init_from={first.run_dir} {soon} steps=8 fast=false optimizer.lr=0")
    assert second.summary["updates"] > 0
    before, after = (rlrun.load(run).network.state_dict() for run in (first, second))
    weights = [name for name in before if name.endswith(("weight", "bias"))]
    assert weights and all(before[name].equal(after[name]) for name in weights)
    assert after["normalizer.moments.count"] == 600 + 8
    np.testing.assert_allclose(rlrun.load(second).act(START), rlrun.load(first).act(START), atol=0.01)


def test_an_algorithm_with_other_networks_is_told_which_can_continue(learn):
    first = learn(f"algo=td3_bc {mostly_left(True)}")
    with pytest.raises(rlrun.Refusal, match="Online, td3 can continue it"):
        learn(f"algo=sac init_from={first.run_dir}")


@pytest.mark.slow
def test_a_sweep_compares_offline_runs_by_their_evaluations(cli, project):
    tiny = "tracking.uri=none fast=false jobs=1 eval.episodes=1 eval.every=100 replay.capacity=1k"
    printed = cli(f"-m algo=bc,iql {mostly_left(False)} {QUICKLY} {tiny} run_dir=sweep")
    assert "never logged" not in printed
    groups = json.loads(cli("compare sweep score=auc --json").splitlines()[0])["groups"]
    areas = {group["settings"]["algo.name"]: group["iqm"] for group in groups}
    assert areas.keys() == {"bc", "iql"} and areas["bc"] == 1  # Its every evaluation goes left.

    assert "does not fit" in cli(f"-m algo=bc data=detour-v0 env=cartpole seed=1,2 {tiny} run_dir=misfit", expect=2)
    assert not (project / "misfit").exists()
