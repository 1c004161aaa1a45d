"""Whole training steps, written as an algorithm would write them, against eager PyTorch."""

import copy
import math
from functools import partial
from itertools import pairwise

import pytest
import torch
from torch import nn
from torch.nn import functional

from rlrun.kernels import StepCompiler


def mlp(*sizes, activation=nn.Tanh):
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


class Adam:
    def __init__(self, parameters, max_norm=None):
        self.parameters, self.max_norm = list(parameters), max_norm
        self.means = [torch.zeros_like(p) for p in self.parameters]
        self.squares = [torch.zeros_like(p) for p in self.parameters]
        self.count, self.rate = torch.zeros((), dtype=torch.float64), torch.tensor(1e-3)

    def state(self):
        return [*self.parameters, *self.means, *self.squares, self.count]

    def minimise(self, loss):
        self.apply(torch.autograd.grad(loss, self.parameters))

    @torch.no_grad()
    def apply(self, gradients):
        if self.max_norm:
            norm = torch.stack([g.square().sum() for g in gradients]).sum().sqrt()
            scale = (self.max_norm / (norm + 1e-6)).clamp(max=1)
            gradients = [g * scale for g in gradients]
        self.count += 1
        step_size, correction = self.rate / (1 - 0.9**self.count), (1 - 0.999**self.count).rsqrt()
        for p, g, mean, square in zip(self.parameters, gradients, self.means, self.squares, strict=True):
            mean.lerp_(g, 0.1)
            square.mul_(0.999).addcmul_(g, g, value=0.001)
            p.addcdiv_(mean * step_size, square.sqrt() * correction + 1e-5, value=-1)


class Ensemble(nn.Module):
    def __init__(self, members, *sizes):
        super().__init__()
        pairs = list(pairwise(sizes))
        self.weights = nn.ParameterList(torch.randn(members, i, o) / math.sqrt(i) for i, o in pairs)
        self.biases = nn.ParameterList(torch.zeros(members, 1, o) for _, o in pairs)

    def forward(self, *inputs):
        x = torch.cat(inputs, -1).expand(len(self.weights[0]), -1, -1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, x.relu() if depth else x, weight)
        return x.squeeze(-1)


# Each of these returns a step, a function that draws its arguments, and the tensors that the step changes.


def ppo(discrete, inputs=17, actions=6, batch=64):
    actor, critic = mlp(inputs, 64, 64, actions), mlp(inputs, 64, 64, 1)
    log_std = nn.Parameter(torch.zeros(actions))
    optimizer = Adam([*actor.parameters(), *critic.parameters(), *([] if discrete else [log_std])], 0.5)
    totals = torch.zeros(4, dtype=torch.float64)

    def step(rollout, index):
        rows = {key: value[index] for key, value in rollout.items()}
        obs = rows["obs"].clamp(-10, 10)
        if discrete:
            log_probs = actor(obs).log_softmax(-1)
            log_prob = log_probs.gather(-1, rows["action"][:, None]).squeeze(-1)
            entropy = -(log_probs.exp() * log_probs).sum(-1).mean()
        else:
            log_prob = (-0.5 * ((rows["action"] - actor(obs)) / log_std.exp()) ** 2 - log_std).sum(-1)
            entropy = log_std.sum()
        advantage = (rows["advantage"] - rows["advantage"].mean()) / (rows["advantage"].std() + 1e-8)
        ratio = (log_prob - rows["log_prob"]).exp()
        policy_loss = -torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
        value_loss = functional.mse_loss(critic(obs).squeeze(-1), rows["return"])
        optimizer.minimise(policy_loss + 0.5 * value_loss - 0.01 * entropy)
        totals[:3] += torch.stack([policy_loss, value_loss, entropy]).detach()

    def draw():
        rollout = {key: torch.randn(512) for key in ("advantage", "log_prob", "return")}
        rollout["obs"] = torch.randn(512, inputs)
        rollout["action"] = torch.randint(actions, (512,)) if discrete else torch.randn(512, actions)
        return rollout, torch.randperm(512)[batch : 2 * batch]

    return step, draw, [*optimizer.state(), totals]


def dqn(width=256, batch=64):
    network = mlp(4, width, width, 2, activation=nn.ReLU)
    target, optimizer = copy.deepcopy(network), Adam(network.parameters(), 10)

    def step(obs, action, reward, done, next_obs):
        with torch.no_grad():
            backup = reward + 0.99 * ~done * target(next_obs).max(-1).values
        value = network(obs).gather(-1, action[:, None]).squeeze(-1)
        optimizer.minimise(functional.smooth_l1_loss(value, backup))
        return (value - backup).detach().abs()

    def draw():
        obs, next_obs = torch.randn(2, batch, 4)
        return obs, torch.randint(2, (batch,)), torch.randn(batch), torch.rand(batch) < 0.1, next_obs

    return step, draw, optimizer.state()


def sac(width=256, batch=256):
    actor, critics = mlp(17, width, width, 12, activation=nn.ReLU), Ensemble(2, 23, width, width, 1)
    targets, log_alpha = copy.deepcopy(critics), nn.Parameter(torch.zeros(()))
    optimizers = Adam(critics.parameters()), Adam(actor.parameters()), Adam([log_alpha])

    def sample(obs, noise):
        mean, log_std = actor(obs).chunk(2, -1)
        log_std = log_std.clamp(-20, 2)
        u = mean + log_std.exp() * noise
        squashing = 2 * (math.log(2) - u - functional.softplus(-2 * u))
        return u.tanh(), (-0.5 * noise.square() - log_std - squashing).sum(-1)

    def step(obs, action, reward, next_obs, noise):
        with torch.no_grad():
            alpha = log_alpha.exp()
            next_action, next_log_prob = sample(next_obs, noise[0])
            backup = reward + 0.99 * (targets(next_obs, next_action).amin(0) - alpha * next_log_prob)
        critic_loss = (critics(obs, action) - backup).square().mean()
        optimizers[0].minimise(critic_loss)
        own_action, log_prob = sample(obs, noise[1])
        optimizers[1].minimise((alpha * log_prob - critics(obs, own_action).min(0).values).mean())
        optimizers[2].minimise(-(log_alpha * (log_prob.detach() - 6)).mean())
        with torch.no_grad():
            for target, online in zip(targets.parameters(), critics.parameters(), strict=True):
                target.lerp_(online, 0.005)
        return {"critic_loss": critic_loss.detach(), "alpha": alpha}

    def draw():
        return tuple(torch.randn(shape) for shape in [(batch, 17), (batch, 6), batch, (batch, 17), (2, batch, 6)])

    return step, draw, [*targets.parameters(), *(t for optimizer in optimizers for t in optimizer.state())]


def lstm(length=8, batch=4, width=16):
    gates, head = nn.Linear(5 + width, 4 * width), nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))
    optimizer = Adam([*gates.parameters(), *head.parameters()])

    def step(obs, first, carry):
        h, c = carry
        outputs = []
        for x, reset in zip(obs.unbind(), first.unbind(), strict=True):
            h, c = h * ~reset, torch.where(reset, 0, c)
            i, f, g, o = gates(torch.cat([x, h], -1)).chunk(4, -1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
            outputs.append(h)
        optimizer.minimise(head(torch.stack(outputs)).square().mean())
        return h.detach(), c.detach()

    def draw():
        return (
            torch.randn(length, batch, 5),
            torch.rand(length, batch, 1) < 0.2,
            (*torch.randn(2, batch, width),),
        )

    return step, draw, optimizer.state()


def train(make, wrap=lambda step: step, steps=3):
    torch.manual_seed(0)
    step, draw, state = make()
    step = wrap(step)
    return [copy.deepcopy(step(*draw())) for _ in range(steps)], state


@pytest.mark.parametrize(
    "make",
    [partial(ppo, False), partial(ppo, True, 4, 2), partial(dqn, 48), partial(sac, 40, 30), lstm],
    ids=["ppo-gaussian", "ppo-categorical", "dqn", "sac", "lstm"],
)
def test_results_weights_and_moments_match_eager(make, strict):
    torch.testing.assert_close(train(make, partial(strict, name="update")), train(make), rtol=1e-4, atol=1e-5)


def test_a_program_compiled_midway_continues_bit_for_bit(strict):
    def recompiled_every_call(step):
        return lambda *args: strict(step, "update")(*args)

    make = partial(dqn, 48)
    unbroken = train(make, partial(strict, name="update"))
    torch.testing.assert_close(train(make, recompiled_every_call), unbroken, rtol=0, atol=0)


def test_threads_match_eager_and_repeat_exactly():
    threaded = partial(StepCompiler(threads=2, notify=pytest.fail), name="update")
    first = train(dqn, threaded)
    torch.testing.assert_close(first, train(dqn), rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(first, train(dqn, threaded), rtol=0, atol=0)


def test_an_update_falls_back_while_its_optimizer_compiles():
    notices, python_runs = [], []
    compiler = StepCompiler(threads=2, notify=notices.append)

    def make(wrap):
        network = nn.Conv2d(4, 8, 3).to(memory_format=torch.channels_last)
        optimizer = Adam(network.parameters(), 0.5)
        apply = wrap(lambda gradients: python_runs.append(1) or optimizer.apply(gradients), "optimizer")

        def step(images):
            apply(torch.autograd.grad(network(images).square().mean() * images.max().item(), optimizer.parameters))

        return wrap(step, "update"), lambda: (torch.randn(2, 4, 6, 6),), optimizer.state()

    compiled = train(partial(make, compiler))
    assert notices == ["update runs as plain PyTorch: it reads a tensor's value in Python"]
    assert len(python_runs) == 1
    torch.testing.assert_close(compiled, train(partial(make, lambda step, name: step)))
