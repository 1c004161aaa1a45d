"""Tensor envs give the rollouts that the same env gives when it is stepped as a Gymnasium env."""

import numpy as np
import pytest
import torch

from rlrun.config.compose import Composer
from rlrun.envs import make_envs
from rlrun.envs.local import LocalEnvs
from rlrun.errors import Refusal, RunFailure
from rlrun.interfaces import Decision, Policy, eager
from rlrun.kernels import StepCompiler
from rlrun.kernels.trees import leaves
from rlrun.tensor_envs import backend
from rlrun.training.collector import Collector
from rlrun.training.tensor_collector import TensorCollector


class Noisy(Policy):
    """Takes the allowed action with the most noise, and remembers the sum of what it has seen."""

    compilable, carry_size = True, 1

    def __init__(self, choices):
        super().__init__()
        self.choices, self.unused = choices, torch.nn.Parameter(torch.zeros(1))

    def sample_noise(self, rng, count):
        return rng.random((count, self.choices), np.float32)

    def forward(self, obs, carry, noise, mode):
        action = (noise + obs.get("action_mask", 0)).argmax(1)
        return Decision(action, carry + obs["vector"].sum(1, keepdim=True) + 1, {"seen": obs["vector"][:, -1]})


def settings_of(env, overrides=""):
    return Composer().compose(f"env=gym env._target_=tiny_tensor_envs.{env} {overrides}".split()).settings.env


def collector(settings, compile=eager, num_envs=3):
    envs = make_envs(settings, num_envs=num_envs)
    source = TensorCollector(envs, Noisy(envs.action_spec.choices[0]), 0, compile, compile)
    source.start()
    return source


@pytest.fixture(params=["compiled", "plain"])
def compile(request):
    return StepCompiler(1, pytest.fail) if request.param == "compiled" else eager


def test_no_step_leads_from_one_episode_into_the_next(compile):
    rollout, episodes = collector(settings_of("Counter"), compile, num_envs=1).collect(7)
    assert rollout.obs["vector"].flatten().tolist() == [0, 1, 2, 0, 1, 2, 0, 1]
    assert rollout.first.flatten().tolist() == [1, 0, 0, 1, 0, 0, 1, 0]
    assert rollout.terminated.flatten().tolist() == [0, 0, 1, 0, 0, 1, 0] and not rollout.truncated.any()
    assert (rollout.final_obs.time.tolist(), rollout.final_obs.obs["vector"].tolist()) == ([2, 5], [[3], [3]])
    assert [(episode.score, episode.length) for episode in episodes] == [(3, 3)] * 2


def test_a_time_limit_truncates_and_clears_the_stack_and_the_memory(compile):
    source = collector(settings_of("Counter", "env.max_episode_steps=2 env.frame_stack=3"), compile, num_envs=1)
    rollout, _ = source.collect(2)
    assert rollout.truncated.flatten().tolist() == [0, 1] and not rollout.terminated.any()
    assert rollout.final_obs.obs["vector"].tolist() == [[0, 1, 2]] and rollout.final_obs.carry.tolist() == [[3]]
    assert rollout.obs["vector"][-1].tolist() == [[0, 0, 0]] and rollout.carry.flatten().tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "keys",
    [
        "",
        "env.frame_stack=2 env.hide=[picture,0,8] env.clip_reward=true env.info_keys=[before] env.max_episode_steps=4",
        "env.action_repeat=2 env.channels=first env.image_max=100 env.hide=[action_mask] env.max_episode_steps=3",
    ],
)
def test_every_key_acts_as_on_a_gymnasium_env(compile, keys):
    settings = settings_of("Mixed", keys)
    ours = collector(settings, compile)
    spec, as_gymnasium = backend._gymnasium_form(settings)
    theirs = Collector(LocalEnvs(spec, as_gymnasium, range(3), restorable=True), ours.policy, 0, eager)
    theirs.start()
    assert ours.envs.time_limit == theirs.envs.time_limit
    assert ours.observation_spec.to_json() == theirs.observation_spec.to_json()
    # The first is all random actions, and the second partly. They are compared last, as a rollout must last.
    pairs = [(ours.collect(length, 20), theirs.collect(length, 20)) for length in (4, 4, 30)]
    for (rollout, episodes), (expected, expected_episodes) in pairs:
        assert episodes == expected_episodes
        torch.testing.assert_close(vars(rollout), vars(expected), rtol=0, atol=0)
    assert ours.steps == theirs.steps == 114
    assert all(any(getattr(rollout, end).any() for (rollout, _), _ in pairs) for end in ("terminated", "truncated"))


def test_stepping_by_numpy_arrays_gives_the_same_rollouts():
    settings = Composer().compose(["env=cartpole", "env.backend=tensor"]).settings.env
    ours = collector(settings)
    theirs = Collector(make_envs(settings, num_envs=3), ours.policy, 0, eager)
    theirs.start()
    (rollout, episodes), (expected, expected_episodes) = ours.collect(60), theirs.collect(60)
    assert episodes == expected_episodes and len({episode.length for episode in episodes}) > 1
    assert all(map(torch.equal, leaves(vars(rollout)), leaves(vars(expected))))
    assert len(rollout.obs["vector"][rollout.first].unique(dim=0)) == 3 + len(episodes)  # No start repeats.


def test_training_warns_of_what_the_first_steps_show(caplog):
    make_envs(settings_of("Counter"), watched=True)
    assert not caplog.text
    make_envs(settings_of("Counter", "env.kwargs.pay=5000 env.info_keys=[absent] preset=plain"), watched=True)
    assert "env.normalize_reward" in caplog.text and "absent" in caplog.text


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("reward", r"env 0 returned nan in its reward at its step 3 \(step 9 of the run\)"),
        ("choice", r"or a choice outside its space, in its observation \(vector\) at its step 3"),
        ("index", "out of (range|bounds)"),
        ("column", r"The reward must be a tensor \[3\].*not float32\[3, 1\]"),
        ("dtype", r"the form that reset gives, float32\[3, 1\], not float64\[3, 1\]"),
        ("raises", r"(?s)KeyError: 'mine'.*tiny_tensor_envs.py"),
    ],
)
def test_a_fault_is_named(compile, fault, message):
    with pytest.raises(RunFailure, match=message):
        collector(settings_of("Broken", f"env.kwargs.fault={fault}"), compile).collect(8)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("env.wrappers=[gymnasium.wrappers.ClipAction]", "env.wrappers=.* does not apply to a tensor env"),
        ("env.workers=2", "env.workers=2 does not apply"),
        ("env.pixels=true", "env.pixels=true does not apply"),
        ("env.life_loss=true", "env.life_loss=true does not apply"),
        ("env.action_mask=info", "env.action_mask=info does not apply"),
        ("env.copies=one", "env.copies=one does not apply"),
        ("env.kwargs.gg=1", "takes no such argument. Did you mean g?"),
        ("env.id=FrozenLake-v1", "has no tensor form. These have one: .*Acrobot-v1"),
        ("env.id=tiny_envs:Counter-v0", "has no tensor form"),
    ],
)
def test_what_cannot_act_is_refused(overrides, message):
    with pytest.raises(Refusal, match=message):
        make_envs(Composer().compose(["env=pendulum", "env.backend=tensor", overrides]).settings.env)
