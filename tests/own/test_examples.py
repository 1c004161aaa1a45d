"""Each example of a method changes learning, runs compiled, and is the code that the manual shows."""

import re
import shlex

import pytest
import torch
from commands import series
from every_algorithm import CASES
from own.conftest import EXAMPLES
from own.test_dead_code import log_of, saved
from own.test_guide import code_blocks
from test_fast_path import learner_state

import rlrun
from rlrun.cli import main

# By module: the case that it varies, how it is chosen, and what shows that it acted, as a metric or a saved tensor.
METHODS = {
    "my_ppo": ("ppo-discrete", "algo=my_ppo algo.kl_coef=linear:9:0", "loss/kl_penalty"),
    "my_td3": ("td3-continuous", "algo=my_td3", "loss/effort"),
    "my_sac": ("sac-continuous", "algo=my_sac", "critics/spread"),
    "my_advantages": ("ppo-continuous", "algo=my_advantages", "diagnostics/clipped_errors"),
    "my_policy_head": ("ppo-continuous", "algo=my_policy_head", "log_std_head.bias"),
    "my_critic_head": ("dqn-discrete", "algo=my_critic_head", "q.advantage.2.bias"),
    "my_auxiliary": ("dqn-discrete", "algo=my_auxiliary", "loss/reward"),
    "my_rnd": ("ppo-discrete", "algo=my_rnd", "diagnostics/bonus"),
    "my_model": ("ppo-discrete", "model._target_=my_model.Residual model.width=8", "torso.stem.bias"),
    "my_replay": ("dqn-discrete", "replay._target_=my_replay.RecentReplay replay.recent_steps=8", "loss/td"),
}
BRIEF = "preset=plain stop.steps=96 eval.episodes=0 env.normalize_obs=true"


@pytest.mark.parametrize("name", METHODS)
def test_it_changes_learning(train, examples, name):
    case, choice, sign = METHODS[name]
    run, baseline = (train(f"{CASES[case]} {BRIEF} fast=false {each}") for each in (choice, ""))
    assert run.summary["weights_sha256"] != baseline.summary["weights_sha256"]
    assert any(series(run.run_dir, sign).values()) if "/" in sign else saved(run)["policy"][sign].any()
    assert "WARNING" not in log_of(run)


@pytest.mark.parametrize("name", METHODS)
def test_it_runs_compiled_and_learns_what_plain_pytorch_does(train, examples, name):
    case, choice, _ = METHODS[name]
    fast, plain = (train(f"{CASES[case]} {BRIEF} {choice} fast={each}") for each in ("true", "false"))
    compiled = " ".join(fast.summary["compiled"])
    assert "'s update" in compiled and "acting" in compiled and fast.summary["not_compiled"] == [], log_of(fast)
    torch.testing.assert_close(learner_state(fast), learner_state(plain), rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("name", ["my_rnd", "my_auxiliary", "my_sac"])
def test_it_resumes_exactly_when_compiled(train, examples, name):
    case, choice, _ = METHODS[name]
    unbroken, half = (train(f"{CASES[case]} {BRIEF} {choice} stop.steps={steps}") for steps in (128, 64))
    resumed = rlrun.resume(half.run_dir, ["stop.steps=128"], quiet=True)
    torch.testing.assert_close(learner_state(resumed), learner_state(unbroken), rtol=0, atol=0)
    assert resumed.summary["resumes"][0]["exact"]


@pytest.mark.parametrize("name", METHODS)
def test_the_manual_shows_its_code_and_its_command_is_accepted(examples, name):
    _, docstring, code = (EXAMPLES / f"{name}.py").read_text().split('"""', 2)
    assert code.lstrip() in [block for page in ("extending.md", "methods.md") for _, block in code_blocks(page)]
    assert main([*shlex.split(re.search("^rlrun (.*)", docstring, re.MULTILINE)[1]), "--cfg", "job"]) == 0


def test_a_policy_head_of_one_s_own_is_loaded_with_the_run(train, examples):
    run = train(f"{CASES['ppo-continuous']} {BRIEF} fast=false algo=my_policy_head")
    assert type(rlrun.load(run.run_dir).network).__name__ == "StateDependentPolicy"
    with pytest.raises(rlrun.Refusal, match="continuous"):
        train("algo=my_policy_head env=cartpole")


def test_rnd_pays_less_for_states_that_it_has_seen(train, examples):
    run = train(f"{CASES['ppo-discrete']} algo=my_rnd log.every=32 optimizer.lr=0.01 eval.episodes=0 fast=false")
    errors = list(series(run.run_dir, "loss/predictor").values())
    assert errors[-1] < errors[0] / 3
