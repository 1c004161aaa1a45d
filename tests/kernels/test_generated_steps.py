"""Seeded random programs of views, writes, draws, layers and external calls, against eager PyTorch."""

import copy
import random

import pytest
import torch
from torch import distributions as dist
from torch.nn import functional

from rlrun.kernels.recorder import record

SIDE = 4


def written(x, y, state):
    x = x.clone()
    x[1:, ::2] += y[:-1, 1::2]
    x[y > 0.3] = 0.5
    return x.mT.mul_(2)


def remembered(x, y, state):
    before = state["memory"].clone()
    state["memory"].mT.lerp_(x.detach(), 0.3)
    return before * y + state["memory"]


# Each takes two tensors [SIDE, SIDE, SIDE] and the step's state, and returns one more.
OPERATIONS = [
    lambda x, y, state: x * y - y.mean(1, keepdim=True),
    lambda x, y, state: x.permute(2, 0, 1),
    lambda x, y, state: x[:, :1].expand_as(y),
    lambda x, y, state: torch.cat([x[:1], y[1:]]).roll(1, 2),
    lambda x, y, state: torch.where(x > y + 0.1, x.tril(), y.cos()),
    lambda x, y, state: x @ state["weight"],
    lambda x, y, state: torch.einsum("bij,bkj->kib", x, y),
    lambda x, y, state: x.cumsum(1) + y.sigmoid().cumprod(0),
    lambda x, y, state: x.logcumsumexp(2),
    lambda x, y, state: x.softmax(0) + y.log_softmax(2),
    lambda x, y, state: (x + torch.rand_like(x)).sort(1, descending=True).values,
    lambda x, y, state: y * (x + torch.rand_like(x)).topk(2).values.mean(2, keepdim=True),
    lambda x, y, state: functional.scaled_dot_product_attention(x[None], y[None], x[None], is_causal=True)[0],
    lambda x, y, state: functional.conv1d(x, state["weight"][..., None]),
    lambda x, y, state: functional.group_norm(x, 2, state["weight"][0], eps=0.1),
    lambda x, y, state: functional.batch_norm(x, *state["moments"], state["weight"][1], training=True, eps=0.1),
    lambda x, y, state: x + functional.embedding(torch.randint(SIDE, (SIDE, SIDE)), state["weight"]),
    lambda x, y, state: functional.dropout(x, 0.3),
    lambda x, y, state: x[torch.randperm(SIDE, generator=state["generator"])],
    lambda x, y, state: x + torch.empty_like(y).exponential_(generator=state["generator"]),
    lambda x, y, state: dist.Normal(x, y.sigmoid() + 0.5).rsample(),
    lambda x, y, state: y * dist.Categorical(logits=x).log_prob(dist.Categorical(logits=y).sample()),
    lambda x, y, state: dist.kl_divergence(dist.Bernoulli(logits=x), dist.Bernoulli(logits=y)),
    lambda x, y, state: dist.Beta(x.sigmoid() + 1, 2.0).entropy(),
    lambda x, y, state: torch.gru_cell(x[0], y[0], state["weight"].repeat(3, 1), x[1:].flatten(0, 1)).expand_as(x),
    written,
    remembered,
]


def generated(seed, length=9):
    """A step that trains a weight through a random expression, and its state."""
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    plan = [(rng.choice(OPERATIONS), rng.randrange(count + 1), rng.random() < 0.5) for count in range(length)]
    weight = torch.randn(SIDE, SIDE, generator=generator).requires_grad_()
    state = {"weight": weight, "memory": torch.zeros(SIDE, SIDE, SIDE), "moments": torch.ones(2, SIDE).unbind()}

    def step(x):
        values = [x @ weight]
        for operation, other, bounded in plan:
            value = operation(values[-1], values[other], state | {"generator": generator})
            values.append(value.tanh() if bounded else value)
        loss = sum(value.sin().mean() for value in values)
        (gradient,) = torch.autograd.grad(loss, weight)
        weight.detach().sub_(0.02 * gradient.clamp(-1, 1))
        return values[-1].detach(), gradient

    return step, state, generator


def history(seed, wrap):
    step, state, generator = generated(seed)
    torch.manual_seed(seed)
    step, inputs = wrap(step), torch.randn(3, SIDE, SIDE, SIDE)
    return [copy.deepcopy((step(x), state, generator.get_state(), torch.get_rng_state())) for x in inputs]


@pytest.mark.parametrize("seed", range(10))
def test_a_generated_step_trains_as_in_eager(strict, seed):
    compiled, eager = history(seed, lambda step: strict(step, "step")), history(seed, lambda step: step)
    torch.testing.assert_close(compiled, eager, rtol=2e-3, atol=5e-4)


@pytest.mark.parametrize("seed", range(10, 16))
def test_recording_a_generated_step_changes_nothing_and_repeats(seed):
    step, state, generator = generated(seed)
    x, y = torch.randn(2, SIDE, SIDE, SIDE)
    before = copy.deepcopy((state, generator.get_state(), torch.get_rng_state()))
    assert record(step, (x,), {}).fingerprint() == record(step, (y,), {}).fingerprint()
    torch.testing.assert_close((state, generator.get_state(), torch.get_rng_state()), before, rtol=0, atol=0)
