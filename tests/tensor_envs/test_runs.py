"""Whole runs on tensor envs, and the commands that use them."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from commands import metrics, series
from every_algorithm import PLAYING_CASES, quick

import rlrun
from rlrun.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples/my_tensor_env.py"
GRIDWORLD = "env=gym env._target_=my_tensor_env.Gridworld"
FUSED = "acting in the tensor env"
# One kind of action for each algorithm: continuous, where it has that.
CASES = dict({case.rpartition("-")[0]: (case, overrides) for case, overrides in PLAYING_CASES.items()}.values()) | {
    "lstm": f"{quick('ppo', 'discrete')} model=lstm model.memory=8 algo.rollout_steps=4 env.frame_stack=2",
    "ou_noise": f"{quick('ddpg', 'continuous')} algo.noise=ornstein_uhlenbeck",
    "plain": f"{quick('ppo', 'continuous')} fast=false",
}
QUICK = ("ppo-continuous", "dqn-discrete", "lstm")


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[] if case in QUICK else pytest.mark.slow) for case in CASES]
)
def test_every_algorithm_trains_and_resumes_exactly_in_mid_episode(train, case):
    overrides = f"{CASES[case]} env.backend=tensor env.normalize_obs=true env.normalize_reward=true steps=192"
    unbroken, stopped = train(overrides), train(f"{overrides} stop.steps=90")
    resumed = rlrun.resume(stopped.run_dir, quiet=True)
    assert unbroken.summary["updates"] > 0 and resumed.summary["resumes"][0]["exact"]
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]
    assert metrics(resumed.run_dir) == metrics(unbroken.run_dir)
    assert (FUSED in unbroken.summary["compiled"]) == (case != "plain")


def test_a_shipped_env_keeps_its_preset_and_is_evaluated_on_gymnasiums(train, capsys):
    run = train("algo=ppo env=pendulum env.backend=tensor steps=1 algo.epochs=1")
    policy = rlrun.load(run.run_dir)
    assert policy.settings.preset == "ppo_pendulum" and run.summary["steps"] == 4096
    assert type(policy.make_env().unwrapped) is type(gym.make("Pendulum-v1").unwrapped)
    assert main(["eval", str(run.run_dir), "episodes=2", "env.backend=gymnasium", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["returns"] == run.summary["eval_returns"]


@pytest.mark.slow
def test_the_example_is_checked_learned_evaluated_played_and_exported(train, project, capsys):
    shutil.copy(EXAMPLE, project)
    assert main(["check", *GRIDWORLD.split(), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["seeding_works"] and report["resume_is_exact"] and report["time_limit"] == 60

    run = train(f"algo=ppo {GRIDWORLD} env.num_envs=16 algo.rollout_steps=64 steps=60k eval.episodes=20")
    assert run.summary["eval_return"] >= 0.8 and FUSED in run.summary["compiled"]
    assert metrics(run.run_dir)[-1]["eval/success_rate"] == run.summary["eval_return"]
    assert main(["eval", str(run.run_dir), "episodes=20", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["returns"] == run.summary["eval_returns"]

    assert main(["play", str(run.run_dir), "video=grid.gif"]) == 0 and (project / "grid.gif").stat().st_size
    assert main(["export", str(run.run_dir), "out=grid.onnx"]) == 0
    session, policy = onnxruntime.InferenceSession(project / "grid.onnx"), rlrun.load(run.run_dir)
    actions = session.run(None, {session.get_inputs()[0].name: np.arange(35)})[0]
    assert actions.tolist() == [policy.act(cell) for cell in range(35)]


def test_a_function_may_return_the_env(train):
    run = train("algo=a2c env=gym env._target_=tiny_tensor_envs.make_counter env.kwargs.end=4 steps=40")
    assert run.summary["eval_returns"] == [4, 4] and FUSED in run.summary["compiled"]


def test_an_env_that_changes_its_attributes_does_not_claim_an_exact_resume(train):
    stopped = train("algo=a2c env=gym env._target_=tiny_tensor_envs.Impure steps=40 stop.steps=20 fast=false")
    (record,) = rlrun.resume(stopped.run_dir, quiet=True).summary["resumes"]
    assert not record["exact"] and "Impure changed self.calls" in record["reasons"][0]


@pytest.mark.parametrize(
    ("env", "stays_compiled"),
    [
        ("Impure", False),
        ("Branching", False),
        ("NumPyNoise", False),
        ("OptedOut", False),
        ("Counter callbacks=[tiny_tensor_envs.PayRise]", True),
    ],
)
def test_an_env_never_goes_stale(train, env, stays_compiled):
    overrides = f"algo=a2c env=gym env._target_=tiny_tensor_envs.{env} algo.rollout_steps=5 steps=60 log.every=5"
    fast, plain = train(overrides), train(f"{overrides} fast=false")
    returns = series(fast.run_dir, "train/return")
    assert returns == series(plain.run_dir, "train/return")
    assert env == "OptedOut" or set(returns.values()) != {3}
    assert (FUSED in fast.summary["not_compiled"]) != stays_compiled
    assert any("update" in step for step in fast.summary["compiled"])


def test_a_callback_leaves_a_shipped_env_compiled(train):
    run = train(f"{CASES['ppo-continuous']} env.backend=tensor callbacks=[rlrun.Callback] steps=64")
    assert FUSED in run.summary["compiled"] and not run.summary["not_compiled"]


@pytest.mark.slow
@pytest.mark.parametrize("env", ["env.backend=tensor", "env.id=null env._target_=tiny_tensor_envs.Mixed"])
def test_the_env_is_compiled_where_the_torso_is_not(train, project, env):
    source = EXAMPLE.with_name("my_model.py").read_text()
    (project / "plain_model.py").write_text(f"{source}\nResidual.compilable = False\n")
    run = train(f"{CASES['ppo-continuous']} {env} model._target_=plain_model.Residual steps=64")
    assert FUSED in run.summary["not_compiled"] and "the tensor env" in run.summary["compiled"]
