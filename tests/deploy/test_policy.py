import shutil

import gymnasium as gym
import numpy as np
import pytest

import rlrun
from rlrun.seeding import derive_seed

BRIEF = "preset=none steps=64 algo.rollout_steps=32 algo.epochs=2 model.hidden=[8] fast=false"


def test_a_loaded_policy_earns_the_reported_returns_in_a_plain_gymnasium_loop(train):
    inside = "env.normalize_obs=true env.frame_stack=3 model=lstm model.memory=4"
    run = train(f"env=pendulum env.max_episode_steps=20 {BRIEF} {inside} optimizer.lr=0.05")
    policy, env = rlrun.load(shutil.move(run.run_dir, "moved")), gym.make("Pendulum-v1")
    for number, reported in enumerate(run.summary["eval_returns"]):
        policy.reset()
        obs, score = env.reset(seed=derive_seed(0, "report", number))[0], 0.0
        for _ in range(20):
            obs, reward, *_ = env.step(policy.act(obs))
            score += reward
        assert score == reported


def test_actions_are_greedy_unless_asked_and_a_wrong_observation_is_explained(train):
    policy = rlrun.load(train(f"env=cartpole {BRIEF}").run_dir)
    assert len({policy.act([0.1, 0, 0.1, 0]) for _ in range(30)}) == 1
    assert {policy.act([0.1, 0, 0.1, 0], greedy=False) for _ in range(30)} == {0, 1}
    with pytest.raises(ValueError, match=r"has shape \(2, 4\), but should have \(4,\)"):
        policy.act(np.zeros((2, 4)))
    with pytest.raises(ValueError, match="is not finite"):
        policy.act(np.full(4, np.nan))
