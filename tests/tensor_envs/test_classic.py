"""Each shipped tensor env does what Gymnasium's does, step by step."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from rlrun.interfaces import eager
from rlrun.kernels import StepCompiler
from rlrun.tensor_envs.classic import TWINS

CASES = [
    ("CartPole-v1", {}),
    ("CartPole-v1", {"sutton_barto_reward": True}),
    ("Pendulum-v1", {}),
    ("Pendulum-v1", {"g": 4.0}),
    ("Acrobot-v1", {}),
    ("MountainCar-v0", {}),
    ("MountainCar-v0", {"goal_velocity": 0.03}),
    ("MountainCarContinuous-v0", {}),
]


def pumping_action(env, rng):
    """Mostly pushes along with the motion, which reaches the walls, the goals and the highest speeds."""
    space, push = env.action_space, np.sign(env.unwrapped.state[-1]) or 1
    if rng.random() < 0.2:
        return space.sample()
    return int(push > 0) * (space.n - 1) if isinstance(space, gym.spaces.Discrete) else np.float32(push) * space.high


def test_every_twin_is_tested():
    assert {gym.spec(name).entry_point for name, _ in CASES} == set(TWINS)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("name", "kwargs"), CASES)
def test_every_step_agrees_with_gymnasium(name, kwargs, compiled):
    theirs, rng = gym.make(name, **kwargs), np.random.default_rng(0)
    ours = TWINS[theirs.spec.entry_point](**kwargs)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert ours.max_episode_steps == theirs.spec.max_episode_steps
    theirs.action_space.seed(0)
    theirs.reset(seed=0)
    steps = []
    for _ in range(1500):
        state, action = np.array(theirs.unwrapped.state, np.float32), pumping_action(theirs, rng)
        theirs.unwrapped.state = state.astype(np.float64)
        obs, reward, terminated, truncated, _ = theirs.step(action)
        steps.append((state, action, obs, reward, terminated))
        if terminated or truncated:
            theirs.reset()
    states, actions, obs, rewards, terminated = map(np.array, zip(*steps, strict=True))

    def step(state, action):
        state, reward, terminated = ours.step(state, action, torch.empty(len(action), 0))
        return ours.observe(state), reward, terminated

    compile = StepCompiler(1, pytest.fail) if compiled else eager
    found = compile(step, "step")(torch.from_numpy(states).unbind(1), torch.from_numpy(actions))
    np.testing.assert_allclose(found[0], obs, rtol=1e-4, atol=1e-7 if "Mountain" in name else 1e-4)
    np.testing.assert_allclose(found[1], rewards, rtol=1e-5, atol=1e-4)
    assert found[2].tolist() == terminated.tolist()
    assert terminated.any() == ("Pendulum" not in name)


@pytest.mark.parametrize("name", sorted({name for name, _ in CASES}))
def test_the_same_uniform_numbers_give_the_same_start(name):
    theirs = gym.make(name)
    ours = TWINS[theirs.spec.entry_point]()
    noise = np.array([np.random.default_rng(seed).random(ours.noise_size) for seed in range(50)], np.float32)
    starts = [theirs.reset(seed=seed)[0] for seed in range(50)]
    np.testing.assert_allclose(ours.observe(ours.reset(torch.from_numpy(noise))), starts, atol=1e-6)
