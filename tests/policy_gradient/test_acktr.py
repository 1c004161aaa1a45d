import copy

import pytest
import torch
from torch import nn, tensor
from torch.testing import assert_close

from rlrun.algorithms.acktr import joint_log_likelihood, step_size
from rlrun.algorithms.on_policy import as_batch
from rlrun.errors import Refusal
from rlrun.models.cnn import PixelConv
from rlrun.optim.fisher_blocks import KroneckerBlock
from rlrun.optim.kfac import KFAC

G = tensor([[1.0, 2], [3, 4]])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def known_block():
    block = KroneckerBlock(nn.Linear(2, 2, bias=False))
    block.state["A"].copy_(tensor([[2.0, 1], [1, 2]]))
    block.state["S"].copy_(tensor([[1.0, 0], [0, 4]]))
    block.invert()
    return block


@pytest.mark.parametrize(
    ("damping", "expected"), [(0, [[0, 1], [1 / 6, 5 / 12]]), (1, [[1 / 8, 5 / 8], [11 / 65, 24 / 65]])]
)
def test_damping_is_added_to_the_kronecker_product(damping, expected):
    assert_close(known_block().solve([G], damping)[0], tensor(expected))


def test_the_step_size_is_the_papers_up_to_the_largest():
    natural = known_block().solve([G], 0)
    assert step_size(natural, [G], 0.001, largest=tensor(0.25)) == pytest.approx(0.0219089, rel=1e-5)
    assert step_size(natural, [G], 0.001, largest=tensor(0.01)) == pytest.approx(0.01)
    assert step_size([0 * G], [0 * G], 0.001, largest=tensor(0.25)) == 0.25


def as_matrix(tensors):
    """A weight and its bias side by side."""
    return torch.cat([each.reshape(len(each), -1) for each in tensors], 1)


def observed(network, inputs, slopes, damping=0.1):
    """K-FAC after one batch in which the log-likelihood has these slopes at the network's outputs."""
    kfac = KFAC(network, decay=0.99, damping=damping, known={})
    with kfac.watching() as passes:
        outputs = network(inputs)
    kfac.observe(passes, outputs * slopes)
    kfac.invert()
    return kfac


def explicit_fisher(network, inputs, slopes):
    """The mean outer product of each sample's own gradient."""
    parameters, pairs = list(network.parameters()), zip(inputs, slopes, strict=True)
    rows = torch.stack(
        [as_matrix(torch.autograd.grad((network(x[None]) * s).sum(), parameters)).flatten() for x, s in pairs]
    )
    return rows.T @ rows / len(rows)


def pixel_conv():
    conv = PixelConv(2, 3, kernel_size=3, stride=2).to(memory_format=torch.channels_last)
    conv.scale = 1 / 255
    return conv


@pytest.mark.parametrize(
    ("make", "shape", "size"),
    [(lambda: nn.Linear(3, 2), (3,), 1), (lambda: nn.Conv2d(2, 3, 2), (2, 3, 4), 1), (pixel_conv, (2, 5, 7), 255)],
    ids=["linear", "conv", "pixel-conv"],
)
def test_the_step_equals_that_of_the_explicit_fisher_matrix_where_kfac_is_exact(make, shape, size):
    # It is exact when slopes are independent of inputs, and uncorrelated between positions. So every input
    # meets every slope, each of which is at one position only.
    layer, images = make().double(), size * torch.rand(6, *shape, dtype=torch.float64)
    channels, *grid = layer(images).shape[1:]
    positions = torch.eye(torch.Size(grid).numel(), dtype=torch.float64)
    slopes = torch.einsum("kc,pq->kpcq", torch.randn(4, channels).double(), positions).reshape(-1, channels, *grid)
    inputs, slopes = images.repeat_interleave(len(slopes), 0), torch.cat([slopes] * len(images))
    fisher, parameters = explicit_fisher(layer, inputs, slopes), list(layer.parameters())
    gradients = [torch.randn_like(parameter) for parameter in parameters]
    expected = torch.linalg.solve(fisher + 0.1 * torch.eye(len(fisher)).double(), as_matrix(gradients).flatten())
    assert_close(as_matrix(observed(layer, inputs, slopes).solve(parameters, gradients)).flatten(), expected)


def test_slopes_are_taken_before_an_activation_that_works_in_place():
    network = nn.Sequential(nn.Linear(3, 2), nn.ReLU(inplace=True))
    inputs = torch.randn(50, 3)
    active = (network(inputs) > 0).float()
    assert 0 < active.mean() < 1
    assert_close(observed(network, inputs, torch.ones(50, 2)).blocks[0].state["S"], active.T @ active / 50)
    assert not network[0]._forward_hooks


def test_a_layer_norm_gets_the_diagonal_of_the_explicit_matrix():
    layer, inputs, slopes = nn.LayerNorm(4), torch.randn(9, 4), torch.randn(9, 4)
    diagonal = explicit_fisher(layer, inputs, slopes).diag().view(4, 2)
    assert_close(observed(layer, inputs, slopes).blocks[0].state["diagonal"].T, diagonal)


def test_the_statistics_are_a_plain_mean_and_then_a_running_one():
    layer = nn.Linear(1, 1, bias=False)
    kfac, seen = KFAC(layer, decay=0.5, damping=1, known={}), []
    for value in (2.0, 4.0, 6.0):
        with kfac.watching() as passes:
            output = layer(tensor([[value]]))
        kfac.observe(passes, output)
        seen.append(kfac.blocks[0].state["A"].item())
    assert seen == [4, 10, 23]


def test_the_critic_is_a_gaussian_of_unit_variance():
    value, noise = torch.randn(5, requires_grad=True), torch.randn(5)
    assert_close(torch.autograd.grad(joint_log_likelihood(torch.zeros(5), value, noise).sum(), value)[0], noise)


def test_the_factors_depend_on_neither_the_batchs_size_nor_its_advantages(build):
    def factors(change):
        acktr, collect = build("algo=acktr env=pendulum model.hidden=[4] env.num_envs=2 algo.shared=true")
        rollout = collect()
        acktr.measure(*change(as_batch(rollout, acktr.advantages(rollout), 20), acktr.normal(20, 2)))
        return [block.state for block in acktr.kfac.blocks]

    plain, twice = factors(lambda *same: same), tensor([0, 1, 0, 1])
    assert plain[0]["S"].any()
    assert_close(factors(lambda batch, noise: (batch.take(twice), noise[:, twice])), plain)
    assert_close(factors(lambda batch, noise: (batch._replace(advantage=9 * batch.advantage), noise)), plain)


@pytest.mark.parametrize("env", ["cartpole", "pendulum"])
def test_a_step_moves_the_policy_and_the_values_as_far_as_their_bounds(build, env):
    # Without hidden layers the Kronecker form is close to exact, so the real KL must be the predicted one.
    acktr, collect = build(
        f"algo=acktr env={env} model.hidden=[] env.num_envs=8 algo.rollout_steps=100 algo.damping=1e-6 "
        "optimizer.momentum=0 algo.max_kl=0.001 algo.critic_max_kl=0.02 optimizer.lr=10"
    )
    rollout = collect()
    with torch.no_grad():
        pi, value = acktr.policy.unroll(rollout.obs, rollout.first, None)
        pi = copy.deepcopy(pi.detach())
    acktr.train_on(rollout, 800)
    new_pi, new_value = acktr.policy.unroll(rollout.obs, rollout.first, None)
    assert pi.kl(new_pi).mean().item() == pytest.approx(0.001, rel=0.2)
    assert 0.5 * (new_value - value).square().mean().item() == pytest.approx(0.02, rel=0.2)


def test_a_layer_without_a_known_curvature_is_refused():
    with pytest.raises(Refusal, match=r"the parameter 1\.weight.*algo=trpo"):
        KFAC(nn.Sequential(nn.Linear(2, 2), nn.PReLU()), decay=0.99, damping=0.1, known={})
