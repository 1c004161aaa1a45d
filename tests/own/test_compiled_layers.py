"""A user's torsos of convolutions, attention and recurrence are compiled, agree with fast=false, and resume exactly."""

import pytest
import torch
from every_algorithm import CASES
from test_fast_path import learner_state

import rlrun

TORSOS = """
import torch
from torch import nn
import rlrun

class Convolutional(rlrun.Torso):
    compilable, features = True, 4

    def __init__(self, inputs, settings):
        super().__init__()
        stem = nn.Conv2d(inputs.images["image"][0], 4, 3, padding=1)
        self.layers = nn.Sequential(stem, nn.GroupNorm(2, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())

    def forward(self, obs):
        return self.layers(obs["image"] / 255)

class Attentive(rlrun.Torso):
    compilable, features = True, 8

    def __init__(self, inputs, settings):
        super().__init__()
        self.places = nn.Embedding(inputs.vector_size, 8)
        self.block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.2, batch_first=True)
        self.reader = nn.GRU(8, 8, batch_first=True)

    def forward(self, obs):
        tokens = obs["vector"][..., None] * self.places(torch.arange(obs["vector"].shape[-1]))
        return self.reader(self.block(tokens))[1][0]
"""
RUN = f"{CASES['ppo-discrete']} steps=96 algo.shared=true optimizer=sgd optimizer.lr=0.05 eval.episodes=0"


@pytest.mark.slow
@pytest.mark.parametrize("torso", ["Convolutional env=tiny_envs:Dot-v0 env.pixels=6", "Attentive"])
def test_a_torso_is_compiled_and_agrees_with_the_plain_path(train, project, torso):
    (project / "torsos.py").write_text(TORSOS)
    overrides = f"{RUN.replace('model.hidden=[16]', '')} model._target_=torsos.{torso}"
    plain, fast = train(f"{overrides} fast=false"), train(overrides)
    assert "PPO's update" in fast.summary["compiled"] and not fast.summary["not_compiled"]
    torch.testing.assert_close(learner_state(fast), learner_state(plain), rtol=1e-3, atol=2e-5)
    resumed = rlrun.resume(train(f"{overrides} stop.steps=32").run_dir, ["stop.steps=null"], quiet=True)
    assert resumed.summary["weights_sha256"] == fast.summary["weights_sha256"]
