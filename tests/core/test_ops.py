import math

import pytest
import torch
from torch import distributions as reference
from torch import tensor

from rlrun.algorithms.ppo import clipped_surrogate_loss, value_loss
from rlrun.models.normalizers import RunningMoments
from rlrun.ops.distributions import Categorical, Gaussian, MultiCategorical, mask_actions
from rlrun.ops.returns import discounts, generalized_advantages, n_step_return
from rlrun.ops.statistics import explained_variance, standardize

close = torch.testing.assert_close


def flags(*steps):
    """Discounts at gamma 0.5 for a column of steps: "" goes on, "T" terminates, "t" is truncated."""
    return discounts(tensor([["T" in s] for s in steps]), tensor([["t" in s] for s in steps]), 0.5)


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        # TD errors r + 0.5 V' - V are 1 + 1 - 1, then 2 + 4 - 2 (0 if it terminates), then 3 + 2 - 3.
        ("", [1 + 0.25 * 4.5, 4 + 0.25 * 2, 2]),
        ("t", [1 + 0.25 * 4, 4, 2]),
        ("T", [1, 0, 2]),
        ("Tt", [1, 0, 2]),
    ],
)
def test_gae_bootstraps_at_a_truncation_but_not_at_a_termination(middle, expected):
    reward, value, next_value = tensor([[1.0, 2, 3], [1, 2, 3], [2, 8, 4]]).unsqueeze(-1)
    advantage = generalized_advantages(reward, value, next_value, flags("", middle, ""), gae_lambda=0.5)
    assert advantage.flatten().tolist() == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (("", "", ""), (1 + 1 + 1, 0.125)),
        (("", "t", ""), (1 + 1, 0.25)),
        (("", "T", "t"), (1 + 1, 0)),
        (("t", "T", ""), (1, 0.5)),
        (("", "", "Tt"), (3, 0)),
    ],
)
def test_n_step_return_ends_with_the_episode(steps, expected):
    assert tuple(map(float, n_step_return(tensor([[1.0], [2], [4]]), flags(*steps)))) == expected


def test_ppo_clips_only_moves_that_help():
    ratio = tensor([1.5, 0.5, 1.5, 0.5], requires_grad=True)
    loss = clipped_surrogate_loss(ratio, tensor([2.0, 2, -2, -2]), tensor(0.2))
    close(loss, tensor(-(2.4 + 1 - 3 - 1.6) / 4))
    close(torch.autograd.grad(loss, ratio)[0], tensor([0, -0.5, 0.5, 0]))


def test_value_clipping_takes_the_worse_error():
    value, target, old = tensor([[1.0, -1], [2, 2], [0, 0]])
    close(value_loss(value, target, old, None), tensor((1 + 9) / 2))
    close(value_loss(value, target, old, tensor(0.5)), tensor((1.5**2 + 9) / 2))


def test_distributions_agree_with_torchs():
    torch.manual_seed(0)
    a, b, c, d, noise = torch.randn(5, 7, 3)
    pairs = [
        ([Categorical.from_logits(x) for x in (a, b)], [reference.Categorical(logits=x) for x in (a, b)]),
        (
            [Gaussian(a, b[0]), Gaussian(c, d)],
            [reference.Independent(reference.Normal(m, s.exp()), 1) for m, s in ((a, b[0]), (c, d))],
        ),
        (
            [MultiCategorical(tuple(map(Categorical.from_logits, x))) for x in ((a, b), (c, d))],
            [reference.Independent(reference.Categorical(logits=torch.stack(x, 1)), 1) for x in ((a, b), (c, d))],
        ),
    ]
    for (ours, other), (theirs, their_other) in pairs:
        action = theirs.sample()
        close(ours.log_prob(action), theirs.log_prob(action))
        close(ours.entropy(), theirs.entropy())
        close(ours.kl(other), reference.kl_divergence(theirs, their_other))
        close(ours.mode(), theirs.mode)
    action, log_prob = Gaussian(a.double() / 2, b.double() / 4).squashed_sample(noise.double())
    squashed = reference.TransformedDistribution(
        reference.Normal(a / 2.0, (b / 4).double().exp()), reference.TanhTransform()
    )
    close(log_prob, squashed.log_prob(action).sum(-1))


def test_gumbel_noise_draws_each_allowed_action_by_its_probability():
    torch.manual_seed(0)
    pi = Categorical.from_logits(mask_actions(tensor([1.0, 3, 50]).log(), tensor([True, True, False])))
    shares = pi.sample(reference.Gumbel(0, 1).sample((20_000, 3))).bincount(minlength=3) / 20_000
    assert shares.tolist() == [pytest.approx(0.25, abs=0.01), pytest.approx(0.75, abs=0.01), 0]
    assert float(pi.entropy()) == pytest.approx(-0.25 * math.log(0.25) - 0.75 * math.log(0.75))


def test_running_moments_equal_those_of_all_the_rows():
    torch.manual_seed(0)
    rows, moments = torch.randn(1000, 3).double() * 5 + 20, RunningMoments((3,))
    for part in rows.split([1, 1, 500, 498]):
        moments.update(part)
    close(moments.mean, rows.mean(0), rtol=1e-4, atol=0)
    close(moments.variance, rows.var(0, correction=0), rtol=1e-4, atol=0)


def test_statistics_of_degenerate_batches_are_finite():
    assert standardize(tensor([3.0])).tolist() == [3]
    assert standardize(tensor([3.0, 3])).tolist() == [0, 0]
    assert float(explained_variance(tensor([1.0, 2]), tensor([1.0, 3]))) == 0.75
