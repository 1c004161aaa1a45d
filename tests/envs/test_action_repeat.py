"""`env.action_repeat` on ordinary envs. `test_vector.py` has it on vector envs."""

import numpy as np
import pytest

import rlrun
from rlrun.errors import Refusal


def test_a_step_is_several_of_the_envs_and_stops_at_the_episodes_end(make):
    plain, repeating = (make("Pendulum-v1", max_episode_steps=7, action_repeat=times) for times in (1, 3))
    assert (plain.time_limit, repeating.time_limit) == (7, 3)
    for envs in (plain, repeating):
        envs.reset({0: 5})
    for action, times in ((0.5, 3), (-1.0, 3), (0.2, 1)):
        rewards = [float((expected := plain.step(np.array([[action]]))).reward[0]) for _ in range(times)]
        step = repeating.step(np.array([[action]]))
        assert step.reward[0] == pytest.approx(sum(rewards))
        assert np.array_equal(step.obs["vector"], expected.obs["vector"])
    assert step.truncated[0] and np.array_equal(step.final_obs[0]["vector"], expected.final_obs[0]["vector"])
    assert (step.episodes[0].length, step.episodes[0].score) == (3, pytest.approx(expected.episodes[0].score))


def test_evaluation_and_a_loaded_policys_env_repeat_too(train):
    policy = rlrun.load(train("algo=ppo env=pendulum env.action_repeat=8 preset=none steps=1 fast=false").run_dir)
    assert policy.evaluate(1).lengths == [25]
    env = policy.make_env()
    env.reset(seed=0)
    assert [env.step(np.zeros(1, np.float32))[3] for _ in range(25)] == [False] * 24 + [True]


def test_atari_points_to_its_own_key(train):
    with pytest.raises(Refusal, match=r"env\.frame_skip"):
        train("algo=ppo env=pong env.action_repeat=2")
