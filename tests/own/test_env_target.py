"""Envs that `env._target_` makes, with no registration."""

import json

import numpy as np
import pytest
import yaml
from commands import command, summary
from PIL import Image

import rlrun
from rlrun.cli import main
from rlrun.config.compose import Composer
from rlrun.envs import make_env, make_envs

SOURCE = '''
import gymnasium as gym
import numpy as np
import own_envs

NAME = "corridor"


class Corridor(gym.Env):
    """Pays 1 for each of its `size` steps. Its mask allows only action 1."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, size=5):
        self.size = size

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return np.random.random(1).astype(np.float32), {}

    def step(self, action):
        self.t += 1
        return np.random.random(1).astype(np.float32), float(action), self.t == self.size, False, {}

    def action_masks(self):
        return np.array([False, True])


def make(size=5):
    return Corridor(size)


def lamp(render_mode=None):
    return own_envs.Lamp(render_mode=render_mode)


def batch():
    return gym.make_vec("CartPole-v1", 2)


def forgetful():
    Corridor()


def broken():
    raise OSError("no simulator")
'''
BRIEF = "steps=32 algo.rollout_steps=16 algo.batch_size=16 algo.epochs=1 model.hidden=[8] fast=false"
MAKE = "env._target_=corridors.make"
TRIED = "env.action_mask=method env.copies=independent"  # what the trial would find


@pytest.fixture(autouse=True)
def _corridors(project, monkeypatch):
    (project / "corridors.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(project)


def env_settings(overrides):
    return Composer().compose(overrides.split()).settings.env


def test_it_trains_with_its_mask_and_inherits_nothing_from_the_default_env(brief, capsys):
    run = brief(f"{MAKE} env.kwargs.size=3")
    config = yaml.safe_load((run.run_dir / "config.yaml").read_text())
    assert [config["env"][key] for key in ("id", "name", "family", "action_mask")] == [None, "gym", None, "method"]
    assert config["preset"] == "none"
    assert run.summary["train_return"] == 3 and "corridors" in run.summary["code"]
    assert main(["eval", str(run.run_dir), "env.kwargs.size=7", "episodes=2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["returns"] == [7, 7]


def test_a_class_gets_wrappers_and_a_time_limit_in_workers():
    wrapper = "env.wrappers=[{_target_:gymnasium.wrappers.ClipReward,max_reward:0.5}]"
    envs = make_envs(env_settings(f"env._target_=corridors:Corridor {wrapper} env.max_episode_steps=2 env.workers=1"))
    try:
        envs.reset({0: 0})
        steps = [envs.step(np.array([1])) for _ in range(2)]
    finally:
        envs.close()
    assert envs.time_limit == 2 and steps[1].truncated[0] and steps[1].episodes[0].score == 1.0


@pytest.mark.parametrize(
    ("option", "limit"),
    [
        ("", 200),
        ("env.max_episode_steps=230", 230),
        ("env.max_episode_steps=9", 9),
        ("env.kwargs.max_episode_steps=7", 7),
    ],
)
def test_max_episode_steps_replaces_a_limit_that_the_env_comes_with(option, limit):
    envs = make_envs(env_settings(f"env._target_=gymnasium.make env.kwargs.id=MountainCar-v0 {option}"))
    envs.reset({0: 0})
    lengths = [episode.length for _ in range(limit) for episode in envs.step(np.array([1])).episodes]
    assert lengths == [envs.time_limit] == [limit]


def test_a_resume_is_exact(brief):
    unbroken = brief(f"{MAKE} {TRIED} steps=64")
    stopped = brief(f"{MAKE} {TRIED} steps=64 stop.steps=32")
    assert main(["resume", str(stopped.run_dir), "stop.steps=null"]) == 0
    assert summary(stopped.run_dir)["resumes"][0]["exact"]
    assert summary(stopped.run_dir)["weights_sha256"] == unbroken.summary["weights_sha256"]


def test_check_plays_it(capsys):
    assert main(["check", MAKE, "episodes=2", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["env"], report["returns"], report["resume_is_exact"]) == ("corridors.make", [5, 5], True)


@pytest.mark.parametrize("target", ["corridors.lamp", "own_envs.Lamp"])
def test_an_env_that_only_returns_pictures_is_shown_in_a_window(monkeypatch, target):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with make_env(env_settings(f"env._target_={target}"), "human") as env:
        env.reset(seed=0)
        env.step(0)
        assert pygame.display.get_surface().get_at((9, 9)).r == 50


@pytest.mark.slow
def test_it_is_recorded_and_exported(brief, project):
    run = str(brief("env._target_=corridors.lamp").run_dir)
    assert main(["play", run, "video=lamp.gif"]) == 0
    with Image.open("lamp.gif") as gif:
        assert gif.n_frames == 5
    assert main(["export", run, "out=lamp.onnx"]) == 0
    assert (project / "lamp.onnx").stat().st_size


@pytest.mark.slow
def test_a_sweep_over_targets_is_compared_env_by_env():
    targets = "env._target_=corridors.make,corridors.lamp env.copies=independent"
    command(f"-m {targets} seed=1,2 {BRIEF} eval.episodes=1 tracking.uri=none run_dir=sweep")
    (group,) = json.loads(command("compare sweep --json").stdout)["groups"]
    assert group["runs"] == 4 and set(group["envs"]) == {"corridors.make", "corridors.lamp"}


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (f"{MAKE} env.id=CartPole-v1", "env._target_=corridors.make and env.id=CartPole-v1 both name the env"),
        (f"{MAKE} env=cartpole", "comes from env=cartpole, choose env=gym"),
        (f"{MAKE} env=breakout", "does not apply to Atari"),
        (f"{MAKE} env.kwargs.sise=3", "corridors.make takes no such argument. Did you mean size"),
        (f"{MAKE} env.size=3", r"env\.kwargs\.size="),
        (f"{MAKE} env.pixels=true", "env=corridors.make cannot draw itself"),
        ("env._target_=corridors.forgetful", "returned None"),
        ("env._target_=corridors.broken", "env._target_=corridors.broken could not be made.*no simulator"),
        ("env._target_=corridors.NAME", "is a str"),
        ("env._target_=corridors.mak", "corridors has no mak"),
    ],
)
def test_refusals_leave_no_run(brief, project, overrides, words):
    with pytest.raises(rlrun.Refusal, match=words):
        brief(overrides if "breakout" in overrides else f"{overrides} {TRIED}")
    assert not list(project.glob("run*"))
