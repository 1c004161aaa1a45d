"""Generalised state-dependent exploration."""

import itertools
import math

import pytest
import torch
from deploy.exported import assert_same_actions, export
from every_algorithm import CASES
from own.conftest import EXAMPLES
from test_fast_path import learner_state
from test_resume import assert_same

import rlrun
from rlrun.models.sde import StateDependentGaussian
from rlrun.training.checkpoints import Checkpoints

SDE = "algo.sde=true algo.sde_steps=7 algo.log_std_init=-1 steps=96"  # Seven steps do not divide a rollout.
OWN_HEAD = "my_policy_head.StateDependentPPO"
VARIANTS = {
    **{algo: f"{CASES[f'{algo}-continuous']} {SDE}" for algo in ("ppo", "sac", "tqc")},
    "tensor": f"{CASES['ppo-continuous']} {SDE} env.backend=tensor",
}


def test_the_noise_is_the_features_times_the_matrix_and_its_variance_is_the_densitys():
    features, scale = torch.tensor([[1.0, 2.0]]), torch.tensor([[3.0, 0.5], [2.0, 1.0]])
    pi = StateDependentGaussian.of(torch.tensor([[10.0, 20.0]]), features, scale.log())
    assert pi.sample(torch.tensor([[1.0, 2.0, -1.0, 3.0]])).tolist() == [pytest.approx([10 + 3 - 4, 20 + 1 + 6])]
    assert pi.log_std.exp().tolist() == [pytest.approx([5, math.sqrt(4.25)])]


class Actions(rlrun.Callback):
    def __init__(self):
        self._rollouts = []

    def on_iteration(self, trainer, metrics):
        self._rollouts.append(trainer.rollout.action.clone())


@pytest.mark.parametrize(("algo", "keys", "held"), [("ppo", "algo.sde_steps=7", 7), ("sac", "algo.random_steps=0", 8)])
def test_in_one_state_each_env_repeats_its_own_action_while_it_holds_its_noise(project, algo, keys, held):
    still = "env=tiny_envs:Constant-v0 env.kwargs.continuous=true env.copies=independent optimizer.lr=0 steps=64"
    overrides = (
        f"{CASES[f'{algo}-continuous'].replace('env=pendulum', still)} steps=64 preset=plain algo.sde=true {keys}"
    )
    quietly = ["fast=false", "tracking.uri=none", "eval.episodes=0"]
    rlrun.train([*overrides.split(), *quietly], callbacks=[seen := Actions()], quiet=True)
    first, second = torch.cat(seen._rollouts).squeeze(-1).T.tolist()
    assert [len(list(same)) for _, same in itertools.groupby(first)][:4] == [held] * 4
    assert not set(first) & set(second)


@pytest.mark.parametrize("case", VARIANTS)
def test_it_runs_compiled_and_resumes_exactly_while_noise_is_held(train, case):
    fast, plain = (train(f"{VARIANTS[case]} fast={each}") for each in ("true", "false"))
    compiled = " ".join(fast.summary["compiled"])
    assert "acting" in compiled and "'s update" in compiled and not fast.summary["not_compiled"]
    torch.testing.assert_close(learner_state(fast), learner_state(plain), rtol=1e-3, atol=1e-4)
    half = train(f"{VARIANTS[case]} stop.steps=64")
    saved = Checkpoints(half.run_dir / "checkpoints").peek()
    assert saved["collector"]["held_noise"].shape == (2, 16)
    assert (saved["algorithm"]["policy"]["log_std"] != -1).any()
    assert_same(rlrun.resume(half.run_dir, ["stop.steps=null"], quiet=True).run_dir, fast.run_dir)


@pytest.mark.parametrize(("algo", "reaches_features"), [("ppo", False), ("sac", True)])
def test_only_sac_learns_the_features_from_the_noise(train, algo, reaches_features):
    policy = rlrun.load(train(f"{VARIANTS[algo]} steps=4 fast=false").run_dir).network
    obs = {"vector": torch.ones(1, 3)}
    pi = policy.gaussian(obs) if algo == "sac" else policy.distribution(policy.torso(obs), obs)
    pi.entropy().sum().backward()
    moved = {name for name, parameter in policy.named_parameters() if parameter.grad is not None}
    assert "log_std" in moved and any("torso" in name for name in moved) == reaches_features


def test_the_exported_policy_is_the_mean(train):
    run = train(f"{VARIANTS['sac']} fast=false")
    assert_same_actions(export(run.run_dir), run.run_dir)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("algo=ppo env=cartpole algo.sde=true", "algo.sde=true needs continuous actions.*has discrete ones"),
        ("algo=sac env=cartpole algo.sde=true", "algo.sde=true needs continuous actions"),
        ("algo=ppo env=pendulum algo.sde_steps=9", "algo.sde_steps=9 has no effect without gSDE"),
        ("algo=sac env=pendulum algo.log_std_init=-1", "algo.log_std_init=-1.0 has no effect without gSDE"),
        (f"algo._target_={OWN_HEAD} env=pendulum algo.sde=true fast=false", "builds a StateDependentPolicy"),
    ],
)
def test_it_is_refused_where_it_cannot_act(train, project, monkeypatch, overrides, message):
    monkeypatch.syspath_prepend(EXAMPLES)
    with pytest.raises(rlrun.Refusal, match=message):
        train(overrides)
    assert not list(project.iterdir())
