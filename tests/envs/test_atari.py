import numpy as np
import pytest

from rlrun.envs import make_env
from rlrun.envs.atari_ids import atari_protocol
from rlrun.envs.base import NotRestorable
from rlrun.errors import Refusal, RunFailure
from rlrun.spaces import ObservationSpec

NOOP = np.zeros(1, np.int64)


@pytest.mark.parametrize(
    ("env_id", "game", "sticky"),
    [
        ("ALE/Breakout-v5", "breakout", 0.25),
        ("ALE/UpNDown-v5", "up_n_down", 0.25),
        ("MsPacmanNoFrameskip-v4", "ms_pacman", 0),
        ("Breakout-v4", "breakout", 0),
        ("Pong-v0", "pong", 0.25),
    ],
)
def test_atari_ids(env_id, game, sticky):
    assert atari_protocol(env_id) == {"game": game, "sticky_actions": sticky}


@pytest.mark.parametrize("env_id", ["Hopper-v4", "CartPole-v0", "Blackjack-v0", "ale_py:ALE/Pong-v5", "mine:Pong-v0"])
def test_other_ids(env_id):
    assert atari_protocol(env_id) is None


def test_frames_are_skipped_once(make, play):
    envs = make(**atari_protocol("ALE/Breakout-v5"), noop_max=0, fire_reset=False)
    envs.reset({0: 0})
    play(envs, 10)
    _, info = envs._emulators.reset(options={"reset_mask": np.array([False])})
    assert info["episode_frame_number"].tolist() == [40]


@pytest.mark.parametrize(("training", "endings"), [(True, 5), (False, 1)])
def test_an_idle_player_is_served_every_ball(make, training, endings):
    envs = make(game="breakout", training=training)
    before, count = envs.reset({0: 0})["image"][0].copy(), 0
    assert not before[:3].any()
    for length in range(1, 1000):  # noqa: B007
        step = envs.step(NOOP)
        count += step.terminated[0]
        after = step.final_obs[0]["image"] if step.terminated[0] else step.obs["image"][0]
        np.testing.assert_equal(after[:-1], before[1:])
        before = step.obs["image"][0].copy()
        if step.episodes:
            break
    assert (count, step.episodes[0].length) == (endings, length)
    assert not before[:3].any()


def test_rewards_are_clipped_and_scores_are_not(make, play):
    envs = make(game="ms_pacman", max_episode_steps=120)
    envs.reset({0: 0})
    answers = play(envs, 120)
    rewards = [reward for _, ([reward], _, _), _, _ in answers]
    _, (_, _, truncated), _, [episode] = answers[-1]
    assert (max(rewards), truncated) == (1, [True])
    assert episode.score == 10 * sum(rewards)


def test_a_game_depends_on_its_seed_and_not_on_its_slot_or_past(make, play):
    envs = make(game="breakout", num_envs=2, sticky_actions=0.25, training=False)
    envs.reset({0: 1, 1: 2})
    play(envs, 50)
    envs.reset({1: 7})
    fresh = make(game="breakout", sticky_actions=0.25, training=False)
    fresh.reset({0: 7})
    for action in np.random.default_rng(0).integers(4, size=100):
        np.testing.assert_equal(envs.step([0, action]).obs["image"][1], fresh.step([action]).obs["image"][0])


def test_a_bad_action_and_a_wrong_replay_are_caught(make, play):
    envs = make(game="breakout")
    envs.reset({0: 0})
    with pytest.raises(RunFailure, match=r"Discrete\(4\)"):
        envs.step([4])
    play(envs, 20)
    with pytest.raises(NotRestorable):
        make(game="breakout", frame_skip=3).load_state_dict(envs.state_dict())


@pytest.mark.parametrize("kwargs", [{}, {"grayscale": False}])
def test_a_deployed_policy_sees_what_the_trained_one_saw(make, settings, kwargs):
    envs = make(game="breakout", kwargs=kwargs)
    env = make_env(settings(game="breakout", kwargs=kwargs), render_mode="rgb_array")
    spec = ObservationSpec.from_json(envs.observation_spec.to_json())
    from_stacks, from_frames = spec.observer(), spec.observer()
    obs, raw = envs.reset({0: 3}), env.reset(seed=3)[0]
    for _ in range(6):
        np.testing.assert_equal(from_stacks(raw)["image"], obs["image"][0])
        np.testing.assert_equal(from_frames(raw[-1])["image"], obs["image"][0])
        obs, raw = envs.step([2]).obs, env.step(2)[0]
    screen = env.render()
    assert screen.shape == (210, 160, 3)
    assert (screen[..., 0] != screen[..., 2]).any()
    with pytest.raises(ValueError, match="AtariPreprocessing"):
        from_frames(screen)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": None}, "env.game is not set"),
        ({"game": "SpaceInvaders"}, "Did you mean space_invaders"),
        ({"game": "joust"}, "one-player"),
        ({"workers": 2}, "threads"),
        ({"wrappers": ["a.B"]}, "env.id=ale_py:ALE/Pong-v5"),
        ({"kwargs": {"frameskip": 2}}, "env.frame_skip"),
        ({"kwargs": {"greyscale": False}}, "Did you mean grayscale"),
        ({"kwargs": {"maxpool": "often"}}, "could not be made"),
    ],
)
def test_refusals(make, options, message):
    with pytest.raises(Refusal, match=message):
        make(**{"game": "pong"} | options)
