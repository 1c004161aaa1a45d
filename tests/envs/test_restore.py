import json

import numpy as np
import pytest

from rlrun.envs import atari, history
from rlrun.envs import runner as player
from rlrun.envs.base import NotRestorable

SEEDS = {0: 11, 1: 12}


def as_stored(state):
    """The state after a trip through JSON with its arrays set aside, as in a checkpoint."""
    arrays = []

    def set_aside(array):
        assert isinstance(array, np.ndarray)
        arrays.append(array)
        return {"array": len(arrays) - 1}

    text = json.dumps(state, default=set_aside, allow_nan=False)
    return json.loads(text, object_hook=lambda node: arrays[node["array"]] if "array" in node else node)


@pytest.mark.parametrize(
    "options",
    [
        {"id": "CartPole-v1", "frame_stack": 3},
        {"id": "Pendulum-v1"},
        {"id": "FrozenLake-v1"},
        {"id": "tiny_envs:Lives-v0", "life_loss": True},
        {"id": "LunarLander-v3"},
        {"id": "BipedalWalker-v3", "max_episode_steps": 90},
        {"id": "Hopper-v5"},
        {"id": "HalfCheetah-v5"},
        {"game": "breakout", "sticky_actions": 0.25},
    ],
    ids=lambda options: options.get("id") or options["game"],
)
def test_restored_envs_go_on_as_unbroken_ones(make, play, monkeypatch, options):
    monkeypatch.setattr(player, "RESEED_AFTER", 100)
    monkeypatch.setattr(atari, "RESEED_AFTER", 200)
    unbroken, restored = make(num_envs=2, **options), make(num_envs=2, **options)
    unbroken.reset(SEEDS)
    play(unbroken, 431)
    restored.load_state_dict(as_stored(unbroken.state_dict()))
    assert play(restored, 200, seed=1) == play(unbroken, 200, seed=1)
    np.testing.assert_equal(restored.state_dict(), unbroken.state_dict())


def test_saving_changes_nothing_and_the_state_stays_small(make, play):
    saving, quiet = make("CartPole-v1"), make("CartPole-v1")
    for envs in (saving, quiet):
        envs.reset({0: 0})
    for seed in range(20):
        state = saving.state_dict()
        assert play(saving, 100, seed) == play(quiet, 100, seed)
    assert sum(len(saved["actions"]) for saved in state["envs"][0]) < 700


@pytest.mark.parametrize(
    "options",
    [
        {"id": "tiny_envs:Unrestorable-v0"},
        {"id": "tiny_envs:NumberedFrames-v0"},
        {"id": "tiny_envs:Constant-v0", "wrappers": ["gymnasium.wrappers.NormalizeReward"]},
    ],
)
def test_hidden_state_is_detected_even_just_after_a_seeded_reset(make, play, options):
    saved, restored = make(**options), make(**options)
    saved.reset({0: 0})
    play(saved, 2 * player.RESEED_AFTER)
    state = saved.state_dict()
    assert state["envs"][0][-1]["steps"] == 0
    with pytest.raises(NotRestorable, match="env 0 gave other observations or rewards"):
        restored.load_state_dict(state)
    restored.reset({0: 0})
    assert any(episodes for *_, episodes in play(restored, 10))


def test_an_endless_env_stops_keeping_actions(make, play, monkeypatch):
    monkeypatch.setattr(history, "MOST_STEPS", 20)
    envs = make("tiny_envs:Endless-v0")
    envs.reset({0: 0})
    play(envs, 20)
    make("tiny_envs:Endless-v0").load_state_dict(envs.state_dict())
    play(envs, 1)
    with pytest.raises(NotRestorable, match="over 20 steps"):
        make("tiny_envs:Endless-v0").load_state_dict(envs.state_dict())


def test_another_number_of_envs_is_not_restorable(make):
    envs = make("CartPole-v1", num_envs=2)
    envs.reset(SEEDS)
    with pytest.raises(NotRestorable, match="2 envs were saved"):
        make("CartPole-v1").load_state_dict(envs.state_dict())
