"""Each loss against numbers derived by hand."""

import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import tensor

from rlrun.algorithms.dqn import greedy_value
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.qac import all_actions_loss, bounds_loss, sampled_actions_loss
from rlrun.algorithms.sac import default_target_entropy, exact_soft_value, sampled_soft_value, temperature_loss
from rlrun.algorithms.sarsa import sarsa_value
from rlrun.algorithms.td3 import clipped_double_target, smoothed
from rlrun.config.compose import Composer
from rlrun.models.q_policy import Selector, select
from rlrun.ops.distributions import Categorical
from rlrun.ops.losses import td_error, td_loss
from rlrun.run.build import Compilers, build_algorithm
from rlrun.run.resolve import resolve
from rlrun.spaces import ActionSpec, ObservationSpec

COMPOSER = Composer()
close = torch.testing.assert_close


def build(overrides, observations=Box(-1, 1, (3,)), actions=Discrete(2)):  # noqa: B008
    specs = ObservationSpec(observations), ActionSpec(actions)
    settings = COMPOSER.compose(f"preset=plain replay.capacity=1k model.hidden=[8] {overrides}".split()).settings
    return build_algorithm(resolve(settings, specs[0]), *specs, Compilers())


def gradient(loss, of):
    return torch.autograd.grad(loss, of)[0]


def random_batch(count=5):
    torch.manual_seed(0)
    obs, next_obs = ({"vector": torch.randn(count, 3)} for _ in range(2))
    return ReplayBatch(
        obs, torch.randint(2, (count,)), torch.randn(count), torch.full((count,), 0.9), next_obs, torch.ones(count)
    )


def test_double_and_plain_targets():
    online, target = tensor([[1.0, 2], [4, 3]]), tensor([[10.0, 5], [6, 20]])
    assert (1 + 0.5 * greedy_value(online, target)).tolist() == [3.5, 4]
    assert (1 + 0.5 * greedy_value(target, target)).tolist() == [6, 11]
    assert greedy_value(target, target, tensor([[False, True], [True, False]])).tolist() == [5, 6]


def test_huber_and_squared_losses_weight_each_sample():
    error, weight = tensor([0.5, -3.0]), tensor([1.0, 0.5])
    assert float(td_loss(error, weight, "squared")) == (0.25 + 4.5) / 2
    assert float(td_loss(error, weight, "huber")) == (0.125 + 1.25) / 2
    assert float(td_loss(torch.stack([error, 2 * error]), weight)) == 5 * (0.25 + 4.5) / 2


def test_the_td_rate_moves_the_target_part_of_the_way():
    q = tensor([2.0], requires_grad=True)
    error = td_error(q, tensor([6.0]), td_rate=0.25)  # The target is 0.75 x 2 + 0.25 x 6 = 3.
    assert (error.item(), gradient(error.square().sum(), q).item()) == (1, -2)


def test_a_dueling_head_adds_centred_advantages_to_the_value():
    q = build("algo=dqn algo.dueling=true").policy.q
    q.head.weight.data.zero_()
    q.head.bias.data = tensor([10.0, 1, 3])
    assert q({"vector": torch.zeros(1, 3)}).tolist() == [[9, 11]]


def test_sarsa_takes_the_next_action_even_when_it_is_the_worse_one():
    q = tensor([[1.0, 5], [2, 7]])
    assert sarsa_value(q, tensor([0, 0]), tensor([1, 1]), tensor([False, True])).tolist() == [1, 7]


def test_td3s_target():
    next_action = smoothed(tensor([0.0, 0.0, 0.9]), tensor([1.0, -10, 1]), std=0.2, clip=0.5)
    close(next_action, tensor([0.2, -0.5, 1]))
    assert clipped_double_target(tensor([1.0, 1]), tensor([0.5, 0]), tensor([[4.0, 9], [2, 9]])).tolist() == [2, 1]


def test_sacs_soft_values():
    assert sampled_soft_value(tensor([[3.0], [2.0]]), tensor([-1.5]), 0.2).item() == pytest.approx(2.3)
    uniform, q = Categorical.from_logits(torch.zeros(1, 2)), tensor([[[1.0, 2]]])
    assert exact_soft_value(q, uniform, 0.5).item() == pytest.approx(1.846574)
    assert exact_soft_value(tensor([[[1.0, 4]], [[3, 2]]]), uniform, 0).item() == 1.5
    logits = tensor([[0.119203, 0.880797]]).log().requires_grad_()
    best = exact_soft_value(q, Categorical.from_logits(logits), 0.5).sum()
    assert best.item() == pytest.approx(2.063464)
    close(gradient(best, logits), torch.zeros(1, 2))


def test_sacs_temperature_rises_while_the_entropy_is_below_its_target():
    target = default_target_entropy(ActionSpec(Discrete(4)), 0.89)
    assert target == pytest.approx(1.233802)
    assert default_target_entropy(ActionSpec(Box(-1, 1, (6,))), 0.89) == -6
    masks = tensor([[True, True, False, False], [False, True, False, False]])
    assert default_target_entropy(ActionSpec(Discrete(4)), 0.5, masks).item() == pytest.approx(0.5 * math.log(2) / 2)
    log_alpha = torch.zeros((), requires_grad=True)
    assert gradient(temperature_loss(log_alpha, tensor(1.0), target), log_alpha).item() == pytest.approx(-0.233802)


def test_qacs_gradient_is_the_policy_times_the_advantage():
    logits = tensor([[0.8, 0.2]]).log().requires_grad_()
    close(
        gradient(all_actions_loss(Categorical.from_logits(logits), tensor([[1.0, 3]])), logits), tensor([[0.32, -0.32]])
    )
    assert bounds_loss(tensor([[0.9, -3.0], [1.5, 0]])).item() == (4 + 0.25) / 2
    log_prob = torch.zeros(3, 1, requires_grad=True)
    # Against the mean of the other two, the values 1, 2 and 6 have advantages -3, -1.5 and 4.5.
    close(gradient(sampled_actions_loss(log_prob, tensor([[1.0], [2], [6]])), log_prob), tensor([[1], [0.5], [-1.5]]))


@pytest.mark.parametrize(
    ("selector", "share"),
    [
        (Selector("greedy"), 1),
        (Selector("epsilon_greedy", epsilon=0.3), 0.85),
        (Selector("softmax", temperature=2.0), 1 / (1 + math.exp(-1))),
        (Selector("softmax", temperature=0.0), 1),
        (Selector("adaptive_softmax", temperature=2.0), 1 / (1 + math.exp(-2 / (2 * 2)))),
        (Selector("member"), 0),
    ],
)
def test_selectors_choose_the_better_action_as_often_as_they_should(selector, share):
    # The members' mean is (1, 3), and their deviations 0 and 4. The first member prefers action 0.
    q = tensor([[[1.0, -1]], [[1, 7]]]).expand(2, 20_000, 2)
    noise = torch.from_numpy(build("algo=dqn").policy.sample_noise(np.random.default_rng(0), 20_000))
    member = torch.ones(20_000, 1)
    assert select(selector, q, None, noise, member).float().mean().item() == pytest.approx(share, abs=0.01)
    assert not select(selector, q, tensor([True, False]), noise, member).any()


def test_each_env_keeps_one_member_for_an_episode():
    policy = build("algo=dqn_ensemble algo.selector=member algo.members=3").policy
    obs, rng, carries = {"vector": torch.zeros(300, 3)}, np.random.default_rng(0), [torch.zeros(300, 1)]
    for _ in range(2):
        carries.append(policy(obs, carries[-1], torch.from_numpy(policy.sample_noise(rng, 300)), "explore").carry)
    assert set(carries[1].flatten().tolist()) == {1, 2, 3} and carries[2].equal(carries[1])


def test_a_masked_member_learns_nothing_and_members_start_apart():
    ensemble = build("algo=dqn_ensemble algo.members=2 algo.mask_probability=0.25")
    before = [parameter.clone() for parameter in ensemble.policy.parameters()]
    ensemble.update(random_batch(), tensor([[True] * 5, [False] * 5]))
    for old, new in zip(before, ensemble.policy.parameters(), strict=True):
        assert new[1].equal(old[1]) and not new[0].equal(old[0]) and not old[0].equal(old[1])
    assert ensemble.masks.mean() == pytest.approx(0.25, abs=0.03)


def test_an_ensemble_of_one_is_dqn():
    dqn, ensemble = build("algo=dqn algo.double=true"), build("algo=dqn_ensemble algo.members=1 algo.double=true")
    for _ in range(3):
        close(ensemble.update(random_batch()), dqn.update(random_batch()))
    close(ensemble.meter.drain()["loss/td"], dqn.meter.drain()["loss/td"], rtol=1e-5, atol=0)


def test_identical_members_give_shared_convolutions_one_members_gradient():
    images = {"image": torch.randint(256, (2, 1, 16, 16), dtype=torch.uint8, generator=torch.manual_seed(0))}
    one, three = (
        build(f"algo=dqn_ensemble algo.members={k}", Box(0, 255, (16, 16, 1), np.uint8)).policy.q for k in (1, 3)
    )
    for ours, theirs in zip(three.parameters(), one.parameters(), strict=True):
        ours.data.copy_(theirs)
    close(*(gradient(q(images).square().sum(), q.torso.towers[0].layers[0].weight) for q in (one, three)))


def test_ornstein_uhlenbeck_noise_fades_by_theta():
    policy = build("algo=ddpg algo.noise=ornstein_uhlenbeck algo.noise_std=0.2", actions=Box(-1, 1, (1,))).policy
    obs, carry, noise = {"vector": torch.zeros(1, 3)}, tensor([[0.4]]), tensor([[-1.0]])
    explored, greedy = (policy(obs, carry, noise, mode) for mode in ("explore", "greedy"))
    close(explored.carry, tensor([[0.85 * 0.4 - 0.2]]))
    close(explored.action, greedy.action + explored.carry)


def test_polyak_targets_move_by_tau():
    td3 = build("algo=td3 algo.tau=0.25", actions=Box(-1, 1, (1,)))
    before = td3.target_critics.copy.head.bias.clone()
    td3.critics.head.bias.data += 4
    td3.move_targets()
    close(td3.target_critics.copy.head.bias, before + 1)


def test_ornstein_uhlenbeck_noise_takes_a_time_step():
    noise_keys = "algo.noise=ornstein_uhlenbeck algo.noise_std=0.2 algo.ou_dt=0.01"
    policy = build(f"algo=ddpg {noise_keys}", actions=Box(-1, 1, (1,))).policy
    explored = policy({"vector": torch.zeros(1, 3)}, tensor([[0.4]]), tensor([[-1.0]]), "explore")
    close(explored.carry, tensor([[0.4 - 0.15 * 0.4 * 0.01 - 0.2 * 0.1]]))
