"""A run lists its networks, and `init_from` brings its source's env and model and says what it loaded."""

import re
import shutil
import sys

import pytest
import torch
from commands import summary
from every_algorithm import CASES
from own.test_dead_code import ONE_CASE_EACH, log_of, saved
from own.test_own_configs import write
from torch import nn

import rlrun
from rlrun.cli import main
from rlrun.run.composing import composer_for_new_runs

BRIEF = "steps=32 algo.rollout_steps=8 algo.batch_size=8 algo.epochs=1 eval.episodes=0 fast=false"
SOURCE = (
    "env=pendulum env.kwargs.g=5 env.frame_stack=2 env.num_envs=2 env.normalize_obs=true env.normalize_reward=true "
    "model=lstm model.memory=4 model.hidden=[6] model.critic.hidden=[5]"
)


@pytest.fixture
def source(train):
    return train(f"{BRIEF} {SOURCE} run_dir=source")


def compose(overrides, *config_dirs):
    return composer_for_new_runs(config_dirs).compose(overrides.split()).settings


def test_a_run_lists_its_networks_with_their_sizes(train):
    lines = [" ".join(line.split()[3:]) for line in log_of(train(f"{ONE_CASE_EACH['sac']} fast=false")).splitlines()]
    start = lines.index("Networks, with 293 trainable parameters:")
    assert lines[start + 1 : start + 5] == [
        "policy.network 98 3>16, 16>2",
        "critics 194 2x(4>16), 2x(16>1)",
        "target_critics 194 a target network",
        "log_alpha 1",
    ]


def test_it_brings_the_env_and_the_model_and_says_so(train, source):
    run = train(f"{BRIEF} init_from=source optimizer.lr=0")
    theirs, ours = (rlrun.load(each.run_dir).settings for each in (source, run))
    assert (ours.env, ours.model, ours.preset) == (theirs.env, theirs.model, "ppo_pendulum")
    assert torch.equal(saved(run)["policy"]["action_head.weight"], saved(source)["policy"]["action_head.weight"])
    assert "init_from brings that run's settings for env=Pendulum-v1 and model=lstm." in log_of(run)
    assert "at its step 32: loaded policy, the observation normaliser, reward_normalizer.\n" in log_of(run)


def test_what_the_user_names_or_sets_wins(source, project):
    changed = compose("init_from=source env.kwargs.g=9 model.readout=[3] algo=a2c")
    assert (changed.env.kwargs, changed.env.frame_stack, changed.model.memory) == ({"g": 9}, 2, 4)
    assert changed.model.readout == [3] and changed.env.num_envs == compose("algo=a2c env=pendulum").env.num_envs

    write("mine/experiment/hills.yaml", "defaults:\n  - override /env: mountain_car")
    for other_env in ("env=mountain_car", "env=MountainCar-v0", "env.id=MountainCar-v0", "experiment=hills"):
        moved = compose(f"init_from=source {other_env}", project / "mine")
        assert (moved.env.id, moved.env.kwargs, moved.env.frame_stack) == ("MountainCar-v0", {}, 1)
        assert moved.model.name == "lstm"
    assert compose("init_from=source env=acrobot preset=none").env.normalize_obs  # It is part of the policy.
    assert compose("init_from=source model=mlp").model == compose("env=pendulum model=mlp").model


def test_a_reference_or_an_experiment_may_name_the_source(source, project):
    write("mine/experiment/further.yaml", "init_from: source")
    assert compose("experiment=further", project / "mine").env.id == "Pendulum-v1"
    assert compose("+name=source init_from=${name}").env.id == "Pendulum-v1"
    assert compose("init_from=source tracking.run_name=g${env.kwargs.g}").tracking.run_name == "g5"


def test_a_repeated_command_goes_on_after_its_source_is_gone(train, source):
    job = f"{BRIEF} init_from=source resume=auto run_dir=job"
    train(f"{job} stop.steps=16")
    shutil.rmtree(source.run_dir)
    assert train(job).summary["resumes"][0]["exact"]


def test_another_algorithm_s_networks_are_refused_with_its_name(train):
    train(f"{CASES['dqn-discrete']} steps=8 fast=false eval.episodes=0 run_dir=source")
    with pytest.raises(rlrun.Refusal, match=r"(?s)other networks.*and its algo=dqn"):
        train(f"{BRIEF} init_from=source")


def test_own_code_must_be_found_from_here(train, examples, monkeypatch):
    train(f"{BRIEF} model._target_=my_model.Residual model.width=4 run_dir=source")
    assert compose("init_from=source model.blocks=3").model.width == 4
    monkeypatch.chdir(examples / "my_conf")
    monkeypatch.delitem(sys.modules, "my_model")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry != str(examples)])
    with pytest.raises(rlrun.Refusal, match="has its model from the module my_model, which is not found here"):
        compose("init_from=../source")


class WithExtras(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.predictor, self.scale = nn.Linear(3, 2), nn.Parameter(torch.randn(()))
        self.fixed = nn.Linear(3, 2).requires_grad_(False)


def test_extra_networks_are_loaded_if_the_source_has_them(train):
    plain = train(BRIEF)
    first = train(f"{BRIEF} algo._target_={__name__}.WithExtras init_from={plain.run_dir}")
    assert "loaded policy; not loaded: predictor, scale, fixed." in log_of(first)
    assert re.search(r"fixed +8 +3>2 \(fixed\)", log_of(first))
    second = train(f"{BRIEF} algo._target_={__name__}.WithExtras init_from={first.run_dir} seed=1")
    assert "loaded policy, predictor, scale, fixed." in log_of(second)
    assert saved(second)["scale"] == saved(first)["scale"]


@pytest.mark.slow
def test_each_job_of_a_sweep_starts_from_its_own_source(train, project):
    for seed, env in ((1, "acrobot"), (2, "pendulum")):
        train(f"{BRIEF} env={env} env.num_envs=1 run_dir=from{seed}")
    assert main(f"-m {BRIEF} seed=1,2 init_from=from${{seed}} run_dir=sweep tracking.uri=none jobs=1".split()) == 0
    jobs = sorted(file.parent for file in project.glob("sweep/*/config.yaml"))
    assert [rlrun.load(job).settings.env.name for job in jobs] == ["acrobot", "pendulum"]
    assert [summary(job)["status"] for job in jobs] == ["finished"] * 2
