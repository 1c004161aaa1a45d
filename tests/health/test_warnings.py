"""Real runs that go wrong in each way are told so once, and healthy ones are told nothing."""

import shutil

import pytest
from commands import summary

import rlrun
from rlrun.run.health.monitor import HealthMonitor

SMALL = "preset=none fast=false model.hidden=[16] algo.rollout_steps=100 algo.batch_size=100 algo.epochs=1"
RECKLESS = "algo=ppo env=cartpole steps=4k optimizer.lr=0.1"
DEAD = "algo=dqn env=cartpole steps=3k optimizer.lr=0.3"
FADING = f"{SMALL} env=health.fading:Fading-v0 steps=2400 algo.rollout_steps=50"

# Its returns are 10.
ATOMS = (
    "algo=rainbow env=tiny_envs:Constant-v0 algo.gamma=0.9 fast=false model.hidden=[8] algo.head_hidden=[] "
    "algo.atoms=5 algo.learning_starts=20 algo.target_every=8 algo.batch_size=8 optimizer.lr=0.03 steps=400"
)


def kinds(result):
    return [warning["kind"] for warning in result.summary["warnings"]]


def as_said(warning):
    return f"Warning at step {warning['step']:,}: {warning['message']}"


def warnings_said(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("Warning at step")]


@pytest.mark.parametrize(
    ("overrides", "expected", "key"),
    [
        (RECKLESS, ["kl", "entropy"], "algo.target_kl"),
        ("algo=a2c env=cartpole steps=8k optimizer.lr=0.1", ["entropy"], "algo.entropy_coef"),
        (DEAD, ["dead_units"], "model.activation"),
        (f"{ATOMS} algo.v_min=0 algo.v_max=5", ["clipped_returns"], "a higher algo.v_max"),
        (f"{ATOMS} algo.v_min=20 algo.v_max=30", ["clipped_returns"], "a lower algo.v_min"),
        (FADING, ["collapse"], "optimizer.lr"),
        ("algo=dqn env=cartpole steps=400 fast=false", ["no_update"], "algo.learning_starts"),
        (f"{SMALL} env=tiny_envs:Endless-v0 steps=600 eval.episodes=0", ["no_episode"], "env.max_episode_steps"),
    ],
)
def test_each_fault_is_named_once_with_keys_to_try(train, capsys, overrides, expected, key):
    result = train(overrides)
    said = warnings_said(capsys)
    assert kinds(result) == expected
    assert said == [*map(as_said, result.summary["warnings"])]
    assert key in said[0]


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ("algo=dqn algo.learning_starts=100 algo.target_every=1 algo.train_every=10 algo.gradient_steps=2", "mean Q"),
        ("algo=a2c optimizer.max_grad_norm=null", "error"),
    ],
)
def test_a_diverging_critic_is_named_while_its_values_are_finite(train, overrides, named):
    huge_steps = "optimizer=adam optimizer.lr=3 model.activation=elu model.hidden=[32,32]"
    result = train(f"{overrides} env=cartpole preset=none fast=false steps=1000 {huge_steps}")
    (message,) = [warning["message"] for warning in result.summary["warnings"] if warning["kind"] == "divergence"]
    assert f"its {named} is" in message
    assert ("algo.target_every" in message) == ("dqn" in overrides)  # only keys that the run has


@pytest.mark.parametrize(
    "overrides",
    [
        f"{FADING} env.kwargs.returns=1120",  # a dip
        f"{FADING} env.kwargs.ends=0",  # noise alone
        FADING.replace("Fading", "Lucky"),  # one rare reward
        f"{SMALL} env=tiny_envs:Bandit-v0 steps=4k optimizer.lr=0.03 algo.epochs=4",  # sure, and right
        f"{SMALL} env=tiny_envs:Constant-v0 steps=1200 model.activation=relu",  # one observation only
        f"{ATOMS} algo.v_min=0 algo.v_max=10",  # atoms that just fit
        "algo=dqn env=cartpole stop.steps=400 fast=false",  # It will go on.
    ],
)
def test_what_only_looks_like_a_fault_gets_no_warning(train, overrides):
    assert kinds(train(overrides)) == []


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["ppo cartpole", "a2c cartpole", "dqn cartpole", "ppo pendulum", "sac cartpole"])
def test_a_shipped_preset_gets_no_warning(train, capsys, preset):
    result = train("algo={} env={}".format(*preset.split()))
    assert (kinds(result), capsys.readouterr().err) == ([], "")


def test_a_resume_repeats_no_warning_and_gives_the_rest_as_an_unbroken_run_does(train, capsys):
    unbroken = train(RECKLESS)
    run_dir = train(f"{RECKLESS} stop.steps=768").run_dir
    assert [warning["kind"] for warning in summary(run_dir)["warnings"]] == ["kl"]
    for checkpoint in sorted(run_dir.glob("checkpoints/step-*"))[1:]:  # as after a kill: back to before the warning
        checkpoint.unlink()
    shutil.copytree(train(f"{RECKLESS} stop.steps=768").run_dir, run_dir.with_name("stopped"))
    capsys.readouterr()
    for folder in (run_dir, run_dir.with_name("stopped")):
        assert rlrun.resume(folder, quiet=True).summary["warnings"] == unbroken.summary["warnings"]
        assert warnings_said(capsys) == [as_said(unbroken.summary["warnings"][1])]


def test_watching_changes_neither_the_weights_nor_what_is_compiled(train, monkeypatch):
    watched = train(DEAD).summary
    for hook in ("on_iteration", "on_log", "on_end"):
        monkeypatch.delattr(HealthMonitor, hook)
    unwatched = train(DEAD).summary
    assert watched["warnings"] and not unwatched["warnings"]
    assert watched["compiled"] == unwatched["compiled"] != []
    assert watched["weights_sha256"] == unwatched["weights_sha256"]
