"""`env.critic_only`: inputs that the critic sees and the actor does not."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from every_algorithm import POLICY_CASES

import rlrun
from rlrun.cli import main
from rlrun.config.registry import ALGORITHMS
from rlrun.errors import Refusal


class Secret(gym.Env):
    """Episodes of one step that pay a secret, 0 or 1, whatever the action. Unless `shown`, it always reads 0."""

    def __init__(self, kind="discrete", shown=True):
        self.shown = shown
        hidden = gym.spaces.Dict(coin=gym.spaces.Discrete(2), map=gym.spaces.Box(0, 255, (4, 4, 1), np.uint8))
        self.observation_space = gym.spaces.Dict(noise=gym.spaces.Box(-1, 1, (3,)), secret=hidden)
        self.action_space = gym.spaces.Discrete(2) if kind == "discrete" else gym.spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.coin = self.np_random.integers(2)
        secret = {"coin": self.coin * self.shown, "map": np.zeros((4, 4, 1), np.uint8)}
        self.obs = {"noise": self.np_random.uniform(-1, 1, 3).astype(np.float32), "secret": secret}
        return self.obs, {}

    def step(self, action):
        return self.obs, float(self.coin), True, False, {}


ENV = "env=gym env._target_=test_critic_only.Secret env.copies=independent env.action_mask=none"
COIN = f"{ENV} env.critic_only=[secret.coin] env.hide=[secret.map]"
PPO = "algo=ppo algo.rollout_steps=64 algo.batch_size=64 model.hidden=[16] optimizer.lr=linear:1e-2:0"
WITH_A_CRITIC = {
    case: overrides
    for case, overrides in POLICY_CASES.items()
    if "critic" in ALGORITHMS[case.partition("-")[0]].settings.supports.roles and "data=" not in overrides
}


def test_the_critic_learns_the_secret_and_the_policy_does_not_take_it(train):
    result = train(f"{COIN} {PPO} preset=plain steps=1280")
    policy = rlrun.load(result)
    values = policy.network.value({"vector": torch.zeros(2, 3), "critic_vector": torch.eye(2)}, None)
    assert values.tolist() == pytest.approx([0, 1], abs=0.1)
    assert policy.act({"noise": np.zeros(3)}) in (0, 1)
    assert policy.act_batch({"noise": np.zeros((4, 3))}).shape == (4,)


def test_resume_eval_and_export_with_an_image_and_normalised_vectors(train):
    overrides = f"{ENV} {PPO} env.critic_only=[secret] env.normalize_obs=true env.frame_stack=2 steps=128 fast=false"
    whole, half = train(overrides), train(f"{overrides} stop.steps=64")
    resumed = rlrun.resume(half.run_dir, ["stop.steps=null"], quiet=True)
    assert resumed.summary["weights_sha256"] == whole.summary["weights_sha256"]
    assert rlrun.load(whole).evaluate(2).mean == whole.summary["eval_return"]
    assert main(["export", str(whole.run_dir), "out=policy.onnx"]) == 0
    assert [each.name for each in onnxruntime.InferenceSession("policy.onnx").get_inputs()] == ["obs.noise", "state"]


@pytest.mark.parametrize("case", WITH_A_CRITIC)
def test_every_algorithm_with_a_critic_reads_it_and_acts_without(train, case):
    name, kind = case.split("-")
    small = " ".join(word for word in WITH_A_CRITIC[case].split() if not word.startswith(("env=", "steps=")))
    separate = "algo.shared=false" * ("shared" in ALGORITHMS[name].settings.model_fields)
    overrides = f"{small} {separate} {COIN} env.kwargs.kind={kind} steps=64 fast=false"
    result, blind = train(overrides), train(f"{overrides} env.kwargs.shown=false")
    assert rlrun.load(result).act({"noise": np.zeros(3)}) in Secret(kind).action_space
    assert result.summary["weights_sha256"] != blind.summary["weights_sha256"]


def test_a_tensor_env_is_compiled_with_it(train):
    env = "env=gym env._target_=tiny_tensor_envs.Mixed env.hide=[picture] env.critic_only=[pair] env.num_envs=2"
    overrides = f"{env} algo=ppo algo.rollout_steps=8 algo.epochs=1 model.hidden=[8] steps=32"
    fast, plain = train(overrides), train(f"{overrides} fast=false")
    assert fast.summary["compiled"] and not fast.summary["not_compiled"]
    torch.testing.assert_close(*(rlrun.load(run).network.state_dict() for run in (fast, plain)), rtol=1e-3, atol=1e-4)
    assert rlrun.load(fast).act({"cell": 0, "action_mask": np.array([0, 0, 1])}) == 1


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("algo=dqn env.critic_only=[secret]", "needs a separate critic.*Use algo=ppo"),
        ("algo=ppo algo.shared=true env.critic_only=[secret]", "Set algo.shared=false"),
        ("env.critic_only=[secrets]", "Did you mean secret"),
        ("env.critic_only=[secret,noise]", "leaves the actor nothing"),
    ],
)
def test_refusals(train, overrides, words):
    with pytest.raises(Refusal, match=words):
        train(f"{ENV} {overrides}")
