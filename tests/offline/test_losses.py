"""The losses of BC, TD3+BC and IQL, against numbers worked out from the papers' formulas."""

import copy
import math

import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import tensor

from rlrun.algorithms.bc import cloning_error
from rlrun.algorithms.iql import advantage_weights, episode_returns, expectile_loss
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.td3_bc import scale_free_value
from rlrun.config.compose import Composer
from rlrun.run.build import Compilers, build_algorithm
from rlrun.run.resolve import resolve
from rlrun.spaces import ActionSpec, ObservationSpec

close = torch.testing.assert_close
PLANE = Box(-1, 1, (2,))


def build(overrides, actions=PLANE):
    specs = ObservationSpec(Box(-1, 1, (3,))), ActionSpec(actions)
    settings = Composer().compose(f"data=unread replay.capacity=10 model.hidden=[8] {overrides}".split()).settings
    algorithm = build_algorithm(resolve(settings, specs[0]), *specs, Compilers())
    algorithm.advance(0)
    return algorithm


def batch_of(action):
    torch.manual_seed(0)
    count = len(action)
    obs, next_obs = ({"vector": torch.randn(count, 3)} for _ in range(2))
    discount = 0.9 * (torch.arange(count) > 0)
    return ReplayBatch(obs, action, torch.randn(count), discount, next_obs, torch.ones(count))


def always_gives(head, values):
    head.weight.data.zero_()
    head.bias.data = tensor(values)


def test_the_cloning_error_is_a_mean_over_the_dimensions_too():
    assert cloning_error(tensor([[1.0, 0], [0, 0]]), tensor([[0.0, 2], [0, 1]])) == (1 + 4 + 0 + 1) / 4


def test_bc_minimises_the_negative_log_likelihood_or_the_squared_error():
    softmax = build("algo=bc", Discrete(2))
    always_gives(softmax.policy.action_head, [0.0, math.log(3)])
    close(softmax.loss(batch_of(tensor([0, 1])))["cloning"], tensor(-math.log(0.25 * 0.75) / 2))

    batch, gaussian, squared = batch_of(tensor([[1.0, 0]])), build("algo=bc"), build("algo=bc algo.loss=squared")
    always_gives(gaussian.policy.action_head, [0.5, -1.0])
    close(gaussian.loss(batch)["cloning"], tensor((0.25 + 1) / 2 + math.log(2 * math.pi)))
    always_gives(squared.policy.network.head, [math.atanh(0.5), 0.0])
    close(squared.loss(batch)["cloning"], tensor(0.25 / 2))


@pytest.mark.parametrize("unit", [1, 1000])
def test_the_value_in_td3_bc_has_no_unit_and_its_divisor_no_gradient(unit):
    q = tensor([3.0 * unit, -1.0 * unit], requires_grad=True)
    close(value := scale_free_value(q), tensor(1 / 2))
    close(torch.autograd.grad(value, q)[0] * unit, tensor([0.25, 0.25]))


def test_the_actor_of_td3_bc_weighs_the_first_critic_against_the_cloning_error():
    algorithm = build("algo=td3_bc")
    del algorithm.critics
    algorithm.critics = lambda obs, action: tensor([[6.0, -2], [-50, -50]])
    terms = algorithm.actor_loss(batch_of(tensor([[1.0, 1], [0, 0]])), torch.zeros(2, 2))
    assert terms == {"actor": -2.5 * 2 / 4, "cloning": 0.5}


def test_the_expectile_loss_is_least_at_the_expectile():
    close(expectile_loss(tensor([2.0, -2]), 0.7), tensor([2.8, 1.2]))
    value = tensor(7.0, requires_grad=True)  # The 0.7 expectile of 0 and 10.
    close(torch.autograd.grad(expectile_loss(tensor([0.0, 10]) - value, 0.7).sum(), value)[0], tensor(0.0))


def test_beta_multiplies_the_advantage_and_weights_are_bounded():
    close(advantage_weights(tensor([-1.0, 0, 1, 1e6]), 3.0, 100), tensor([math.exp(-3), 1, math.exp(3), 100]))


def test_returns_are_summed_episode_by_episode():
    assert episode_returns(tensor([1.0, 2, 4, 8, 16]), tensor([0, 1, 1, 0, 1]).bool()).tolist() == [3, 4, 24]


@pytest.mark.parametrize("discrete", [False, True])
def test_an_update_of_iql_takes_the_papers_three_steps_in_order(discrete):
    rates = "optimizer=sgd optimizer.momentum=0 optimizer.lr=0.1 optimizer.actor.lr=0.1"
    iql = build(f"algo=iql {rates}", Discrete(3) if discrete else PLANE)
    batch = batch_of(tensor([0, 2, 1, 2]) if discrete else tensor([[0.5, -1], [0, 1], [0.2, 0.3], [-0.7, 0]]))
    for parameter in iql.target_critics.parameters():  # so that the target differs from the critics
        parameter.data += 0.1 * torch.randn_like(parameter)
    policy, critics, value, target = map(copy.deepcopy, (iql.policy, iql.critics, iql.value, iql.target_critics))

    def descend(network, loss):
        parameters = list(network.parameters())
        for parameter, gradient in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
            parameter.data -= 0.1 * gradient

    def q_of(network):
        return network(batch.obs)[:, range(4), batch.action] if discrete else network(batch.obs, batch.action)

    least = torch.minimum(*q_of(target)).detach()
    u = least - value(batch.obs).flatten()
    descend(value, ((0.7 - (u < 0).float()).abs() * u**2).mean())
    if discrete:
        log_pi = policy.action_head(policy.torso(batch.obs)).log_softmax(1)[range(4), batch.action]
    else:
        pi = torch.distributions.Normal(policy.network(batch.obs).tanh(), policy.log_std.exp())
        log_pi = pi.log_prob(batch.action).sum(1)
    descend(policy, -((3 * (least - value(batch.obs).flatten())).exp().clamp(max=100).detach() * log_pi).mean())
    y = (batch.reward + batch.discount * value(batch.next_obs).flatten()).detach()
    descend(critics, sum(((q - y) ** 2).mean() for q in q_of(critics)))

    iql.update(batch)
    for ours, expected in ((iql.value, value), (iql.policy, policy), (iql.critics, critics)):
        close(ours.state_dict(), expected.state_dict())
