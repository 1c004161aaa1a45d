import json
import shutil

import numpy as np
import pytest
import yaml
from commands import command, series
from every_algorithm import CASES
from gymnasium import spaces
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from own_envs import with_spaces
from random_spaces import flat_spaces, observation_spaces

import rlrun
from rlrun.cli import main

BRIEF = "steps=32 algo.rollout_steps=16 algo.batch_size=16 algo.epochs=1 model.hidden=[8] fast=false"


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(observation_spaces, flat_spaces, st.sampled_from(["", "env.frame_stack=2 env.normalize_obs=true", "model=lstm"]))
def test_random_spaces_train_as_they_are_declared(train, observation_space, action_space, options):
    run = train(f"{with_spaces(observation_space, action_space)} {BRIEF} {options}")
    assert (run.summary["status"], run.summary["updates"]) == ("finished", 2)
    observation_space.seed(0)
    assert action_space.contains(rlrun.load(run.run_dir).act(observation_space.sample()))


@pytest.mark.parametrize("algo", ["a2c", "reinforce", "trpo", "acktr"])
def test_other_policy_gradients_take_several_choices_at_once(train, algo):
    env = with_spaces(spaces.Discrete(3), spaces.MultiDiscrete([2, 3], start=[-1, 5]))
    assert train(f"{CASES[f'{algo}-discrete']} {env} steps=64 fast=false").summary["updates"] > 0


@pytest.mark.parametrize(
    ("observation_space", "action_space", "named"),
    [
        (spaces.Sequence(spaces.Discrete(2)), spaces.Discrete(2), "a Sequence space"),
        (spaces.Discrete(2), spaces.OneOf([spaces.Discrete(2)]), "a OneOf space"),
    ],
)
def test_any_other_space_is_refused_by_name(train, project, observation_space, action_space, named):
    with pytest.raises(rlrun.Refusal, match=named):
        train(with_spaces(observation_space, action_space))
    assert not list(project.iterdir())


def test_the_same_pictures_in_either_channel_order_train_to_the_same_weights(train):
    first, last = (train(f"env=own_envs:Pictures-v0 env.kwargs.channels_first={flag} {BRIEF}") for flag in (1, 0))
    loaded = [rlrun.load(run.run_dir).observation_spec for run in (first, last)]
    assert [spec.space.shape for spec in loaded] == [(3, 40, 64), (40, 64, 3)]
    assert first.summary["weights_sha256"] == last.summary["weights_sha256"]


def test_an_ambiguous_picture_gets_a_printed_choice_and_a_setting(project, capsys):
    arguments = f"env=own_envs:Pictures-v0 env.kwargs.shape=[3,40,4] tracking.uri=none {BRIEF}".split()
    assert main([*arguments, "run_dir=guessed"]) == 0
    assert "with its channels first. If that is wrong, set env.channels=last." in capsys.readouterr().out
    assert main([*arguments, "run_dir=told", "env.channels=last"]) == 0
    assert "env.channels" not in capsys.readouterr().out
    assert [rlrun.load(run).observation_spec.shapes["image"] for run in ("guessed", "told")] == [(3, 40, 4), (4, 3, 40)]


def test_auto_gives_each_image_a_tower_and_the_vectors_another(train):
    camera, depth = spaces.Box(0, 255, (40, 40, 3), np.uint8), spaces.Box(0, 9, (1, 20, 20))
    space = spaces.Dict(camera=camera, depth=depth, speed=spaces.Box(-1, 1, (2,)), gear=spaces.Discrete(3))
    auto, named = (train(f"{with_spaces(space, spaces.Discrete(2))} {BRIEF} model={m}") for m in ("auto", "two_tower"))
    assert auto.summary["weights_sha256"] == named.summary["weights_sha256"]
    torso = rlrun.load(auto.run_dir).network.torso
    assert [tower.layers[0].in_channels for tower in torso.towers] == [3, 1]
    assert torso.vector_tower[0].in_features == 5


def test_kwargs_wrappers_and_info_keys_come_from_the_current_folder(train, examples):
    fee = "env.wrappers=[{_target_:my_envs.DeliveryFee,fee:1000}]"
    run = train(f"env=gym env.id=my_envs:Inventory-v0 env.kwargs.shelves=3 env.info_keys=[lost_sales] {fee} {BRIEF}")
    assert rlrun.load(run.run_dir).action_spec.space == spaces.Discrete(4)
    assert run.summary["train_return"] < -1000
    assert series(run.run_dir, "train/info/lost_sales")[32] > 0
    assert series(run.run_dir, "eval/info/lost_sales")[32] > 0


def test_the_success_rate_is_logged_unasked(train):
    run = train(f"env=tiny_envs:Recall-v0 {BRIEF} eval.episodes=20")  # whose return is 1 just when it succeeds
    assert series(run.run_dir, "train/success_rate") == series(run.run_dir, "train/return") != {}
    assert 0 < series(run.run_dir, "eval/success_rate")[32] == run.summary["eval_return"] < 1


def test_a_retired_id_is_answered_with_its_successor(train):
    with pytest.raises(rlrun.Refusal, match=r"is retired\. Use env\.id=BipedalWalker-v3"):
        train("env=BipedalWalker-v2")


@pytest.mark.parametrize(("env_id", "sticky"), [("BreakoutNoFrameskip-v4", 0), ("ALE/Breakout-v5", 0.25)])
@pytest.mark.parametrize("written", ["env={}", "env=gym env.id={}"])
def test_an_atari_id_takes_the_atari_path_with_its_own_sticky_actions(written, env_id, sticky, capsys):
    assert main([*written.format(env_id).split(), "--cfg", "job"]) == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["env"]["game"], config["env"]["sticky_actions"], config["preset"]) == (
        "breakout",
        sticky,
        "ppo_atari",
    )


@pytest.mark.parametrize(
    "env",
    [
        "minigrid:MiniGrid-DoorKey-5x5-v0",
        "minigrid:MiniGrid-Empty-5x5-v0 env.workers=1",
        "popgym:popgym-RepeatPreviousEasy-v0 model=lstm",
        "popgym:popgym-AutoencodeEasy-v0",  # observes a Tuple
        "popgym:popgym-BattleshipEasy-v0",  # acts in a MultiDiscrete
    ],
)
def test_other_suites_train_unchanged(train, env):
    summary = train(f"env={env} {BRIEF} eval.episodes=1").summary
    assert (summary["status"], summary["updates"]) == ("finished", 2)
    assert np.isfinite(summary["eval_return"])


@pytest.mark.slow
def test_an_env_in_workers_is_scored_and_played_with_no_flag_repeated(project):
    (project / "lab").mkdir()
    (project / "lab/my_envs.py").write_text(
        "import gymnasium, own_envs\ngymnasium.register('Tiny-v0', own_envs.Lamp)\n"
    )
    env = "env=gym env.id=my_envs:Tiny-v0 env.kwargs.pay=2.5 env.num_envs=2 env.workers=2"
    assert "Score: 10.00" in command(f"algo=ppo {env} {BRIEF} run_dir=run tracking.uri=none", cwd="lab").stdout

    shutil.move("lab", "moved")  # and the commands are typed where the module is not
    assert json.loads(command("eval moved/run episodes=2 --json").stdout)["returns"] == [10, 10]
    assert "return 10.00 in 4 steps" in command("play moved/run video=lamp.gif").stdout
