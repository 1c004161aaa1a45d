"""A property test: any compilable loss on any compilable torso learns what it learns with fast=false.

Each seed writes a module, from pure pieces and from pieces that a recording alone would get wrong.
RLRUN_PROPERTY_SEEDS=200 tries more seeds than the usual few.
"""

import os
import random
import re

import pytest
import torch

import rlrun
from rlrun.training.checkpoints import Checkpoints

SEEDS = range(int(os.environ.get("RLRUN_PROPERTY_SEEDS", "10")))
RUN = (
    "algo=ppo env=cartpole preset=none steps=256 env.num_envs=2 algo.rollout_steps=16 algo.batch_size=16 algo.epochs=1 "
    "optimizer=sgd optimizer.lr=0.02 eval.episodes=0 algo._target_=generated.Method model._target_=generated.Network"
)
MODULE = """
import random
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
import rlrun

LIMITS = {{"scale": 1.0}}


class Network(rlrun.Torso):
    compilable = True

    def __init__(self, inputs, settings):
        super().__init__()
        self.features, self.gain, self.calls = 8, 1.0, 0
        self.stem, self.cell, self.table = nn.Linear(4, 8), nn.GRUCell(8, 8), nn.Embedding(8, 8)
        self.dropout, self.batch_norm, self.group_norm = nn.Dropout(0.2), nn.BatchNorm1d(8), nn.GroupNorm(2, 8)
        self.register_buffer("centre", torch.zeros(8))

    def forward(self, obs):
        x = self.stem(obs["vector"])
        {layers}
        return x.tanh()


class Method(rlrun.PPO):
    compilable = True

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.weight, self.seen, self.is_on = 0.5, 0, True
        self.average, self.rebound, self.array = torch.zeros(()), torch.ones(()), np.ones(2)

    def learn(self, rollout, step):
        {between}
        return super().learn(rollout, step)

    def loss(self, batch, pi, value):
        x = value.flatten() + pi.entropy().flatten()
        {terms}
        return super().loss(batch, pi, value) | {{"own": x.tanh().square().mean()}}
"""
PURE_LAYERS = [
    "x = self.dropout(x)",
    "x = self.batch_norm(x)",
    "x = self.group_norm(x)",
    "x = self.cell(x, x.tanh())",
    "x = x + self.table.weight[:1] + self.table(torch.arange(8)).mean(0)",
    "x = x + 0.1 * torch.randn_like(x) if self.training else x",
    "x = F.scaled_dot_product_attention(*[x.view(-1, 2, 4)] * 3).flatten(1)",
    "x = torch.einsum('ni,ij->nj', x, self.table.weight) / 3",
    "self.centre.lerp_(x.detach().mean(0), 0.1); x = x - self.centre.clone()",
]
IMPURE_LAYERS = [
    "self.calls += 1; x = x * (1 + self.calls % 3)",
    "self.centre = 0.9 * self.centre + 0.1 * x.detach().mean(0); x = x - self.centre",
    "x = x + torch.tensor(np.random.normal(size=8)).float()",
    "x = x * random.uniform(0.5, 1.5)",
    "x = x * 2 if x.mean() > 0 else x",
]
PURE_TERMS = [
    "x = x.sort().values.cumsum(0) / 8",
    "x = x + x.topk(3).values.mean()",
    "x = x + torch.distributions.Normal(x, 0.5).rsample()",
    "x = x + torch.distributions.Categorical(logits=x).entropy()",
    "x = F.dropout(x, 0.3)",
    "x = x + torch.special.i0(x.clamp(-1, 1))",
    "self.average.lerp_(x.detach().mean(), 0.2); x = x - self.average.clone()",
    "self.policy.eval(); x = x + self.policy.unroll(batch.obs, batch.first, None)[1].flatten(); self.policy.train()",
]
IMPURE_TERMS = [
    "x = x * (1 + self.updates % 3)",
    "self.seen += 1; x = x + self.seen / 10",
    "self.rebound = 0.5 * self.rebound + x.detach().mean(); x = x * self.rebound",
    "x = x + self.normal(len(x))",
    "x = x + self.rng.normal()",
    "print('printed in the loss')",
    "x = x / (1 + x.abs().max().item())",
]
# What `learn` changes, and the term that reads it.
CHANGES = [
    ("self.weight = step / 64", "x = x * self.weight"),
    ("self.weight = 2.0 if step > 100 else 0.5", "x = x + self.weight"),
    ("self.is_on = step % 64 == 0", "x = x + 1 if self.is_on else x"),
    ("self.rebound = self.rebound * 1.3", "x = x * self.rebound"),
    ("self.array[0] = step / 100", "x = x * torch.as_tensor(self.array).sum().float()"),
    ("LIMITS['scale'] = step / 64", "x = x * LIMITS['scale']"),
    ("self.policy.torso.gain = step / 64", "x = x * self.policy.torso.gain"),
]


def generate(seed):
    """A module's source, and whether all its pieces are pure."""
    rng = random.Random(seed)
    layers, terms, between = rng.sample(PURE_LAYERS, 2), rng.sample(PURE_TERMS, 2), ["pass"]
    kinds = [] if seed % 3 == 0 else rng.sample(["layer", "term", "change", "change"], rng.choice([1, 1, 2]))
    for kind in kinds:
        if kind == "layer":
            layers.append(rng.choice(IMPURE_LAYERS))
        else:
            change, term = rng.choice(CHANGES) if kind == "change" else ("pass", rng.choice(IMPURE_TERMS))
            between.append(change), terms.append(term)
    rng.shuffle(layers), rng.shuffle(terms)
    lines = "\n        ".join
    return MODULE.format(layers=lines(layers), terms=lines(terms), between=lines(between)), not kinds


def weights(run):
    return Checkpoints(run.run_dir / "checkpoints").load_policy("last")["weights"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_method_learns_as_on_the_plain_path(train, project, capsys, seed):
    source, is_pure = generate(seed)
    (project / "generated.py").write_text(source)
    plain = train(f"{RUN} fast=false")
    printed = capsys.readouterr().out.count("printed in the loss")
    fast = train(RUN)
    assert capsys.readouterr().out.count("printed in the loss") == printed
    torch.testing.assert_close(weights(fast), weights(plain), rtol=1e-3, atol=1e-4)

    fallbacks = re.findall(r"runs as plain PyTorch: (.*)", (fast.run_dir / "run.log").read_text())
    assert len(fallbacks) == len(fast.summary["not_compiled"])
    assert all(re.search(r"\(generated\.py, line \d+\)\. \w", said) for said in fallbacks), fallbacks
    if is_pure:
        assert not fallbacks and "PPO's update" in fast.summary["compiled"]

    # Checkpoints do not hold a counter inside a network, and a resume then says that it is not exact.
    resumed = rlrun.resume(train(f"{RUN} stop.steps={32 * (1 + seed % 7)}").run_dir, quiet=True).summary
    assert resumed["weights_sha256"] == fast.summary["weights_sha256"] or not resumed["resumes"][0]["exact"]
    assert resumed["resumes"][0]["exact"] or not is_pure
