"""Running an exported policy as a user would, beside the loaded one."""

import numpy as np
import onnxruntime

import rlrun
from rlrun.cli import main
from rlrun.envs import make_env


def export(run_dir, *arguments):
    assert main(["export", str(run_dir), f"out={run_dir}/policy.onnx", *arguments]) == 0
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(f"{run_dir}/policy.onnx", options)


def play(policy, seed, steps):
    """The observations and actions of an episode's start."""
    with make_env(policy.settings.env) as env:
        policy.reset()
        observations, actions = [env.reset(seed=seed)[0]], []
        for _ in range(steps):
            actions.append(policy.act(observations[-1]))
            observations.append(env.step(actions[-1])[0])
    return observations[:-1], actions


def part(obs, name):
    """What the input of this name takes of an observation: obs.a.0 is obs["a"][0]."""
    for key in name.split(".")[1:]:
        obs = obs[int(key) if isinstance(obs, tuple) else key]
    return obs


def assert_same_actions(session, run_dir, steps=6, episodes=3, checkpoint="last"):
    """The episodes go through the model as one batch. Returns its actions, [steps, episodes, ...]."""
    policy = rlrun.load(run_dir, checkpoint)
    observations, expected = zip(*(play(policy, seed, steps) for seed in range(episodes)), strict=True)
    names = [end.name for end in session.get_inputs() if end.name != "state"]
    states = {end.name: np.zeros((episodes, end.shape[1]), np.float32) for end in session.get_inputs()[len(names) :]}
    actions = []
    for batch in zip(*observations, strict=True):
        action, *state = session.run(None, {name: np.stack([part(o, name) for o in batch]) for name in names} | states)
        states = dict(zip(states, state, strict=True))
        actions.append(action)
    np.testing.assert_allclose(actions, np.swapaxes(expected, 0, 1), rtol=1e-4, atol=1e-6, strict=True)
    return np.array(actions)
