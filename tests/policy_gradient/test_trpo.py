import copy

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from rlrun.algorithms.on_policy import as_batch
from rlrun.ops.distributions import Categorical, Gaussian
from rlrun.optim.trust_region import conjugate_gradient, fisher_product, flat_gradient, flatten, natural_step

F, g = tensor([[4.0, 1], [1, 3]]), tensor([1.0, 2])
SMALL = "algo=trpo model.hidden=[4] env.num_envs=2 algo.rollout_steps=16 algo.critic_epochs=1"


def test_two_conjugate_gradient_steps_solve_two_dimensions_and_more_do_no_harm():
    for steps in (2, 50):
        assert_close(conjugate_gradient(F.mv, g, steps), tensor([1 / 11, 7 / 11]))


def test_the_step_is_scaled_to_the_kl_bound():
    step = natural_step(F.mv, g, max_kl=0.01, cg_steps=2)
    assert_close(step, tensor([0.01100964, 0.07706746]))
    assert step @ F @ step / 2 == pytest.approx(0.01)
    assert natural_step(F.mv, 0 * g, max_kl=0.01, cg_steps=2).tolist() == [0, 0]


def matrix_of(product, size):
    return torch.stack([product(unit) for unit in torch.eye(size)])


def test_the_fisher_matrices_of_logits_and_of_a_gaussian():
    p = tensor([0.5, 0.3, 0.2])
    logits = p.log().requires_grad_()
    pi = Categorical.from_logits(logits)
    assert_close(matrix_of(fisher_product(pi.detach().kl(pi), [logits], 0), 3), p.diag() - p.outer(p))
    pi = Gaussian(tensor([0.3], requires_grad=True), tensor([0.5]).log().requires_grad_())
    assert_close(matrix_of(fisher_product(pi.detach().kl(pi), [pi.mean, pi.log_std], 0), 2), tensor([4.0, 2]).diag())


def test_the_kl_is_from_the_old_policy_to_the_new():
    old, new = Categorical(tensor([0.5, 0.5]).log()), Categorical(tensor([0.8, 0.2]).log())
    assert (old.kl(new), new.kl(old)) == pytest.approx((0.223144, 0.192745), abs=1e-6)


def prepared(build, overrides=""):
    trpo, collect = build(f"{SMALL} {overrides}")
    rollout = collect()
    return trpo, as_batch(rollout, trpo.advantages(rollout), 1)


@pytest.mark.parametrize("env", ["cartpole", "pendulum"])
def test_fisher_products_equal_the_explicit_matrix_of_a_tiny_network(build, env):
    trpo, batch = prepared(build, f"env={env} model.init=uniform algo.log_std_init=-0.5")
    pi, parameters = trpo.pi(batch), trpo.actor_parameters
    if env == "cartpole":
        outcomes = [(tensor(action), pi.probs[0, :, action].detach()) for action in (0, 1)]
    else:  # Gauss-Hermite points, with which this expectation is exact.
        points = [(0, 2 / 3), (3**0.5, 1 / 6), (-(3**0.5), 1 / 6)]
        outcomes = [(pi.sample(tensor(z)).detach(), torch.full((32,), weight)) for z, weight in points]
    fisher = 0
    for action, probability in outcomes:
        scores = torch.stack([flat_gradient(log_prob, parameters) for log_prob in pi.log_prob(action)[0]])
        fisher = fisher + scores.T @ (probability[:, None] * scores) / 32
    assert_close(matrix_of(trpo.fisher(batch, pi), len(fisher)), fisher + 0.1 * torch.eye(len(fisher)))


@pytest.mark.parametrize("overrides", ["env=cartpole", "env=pendulum", "env=pendulum algo.fisher_stride=2"])
def test_a_step_improves_the_surrogate_within_the_bound_and_moves_only_the_actor(build, overrides):
    trpo, batch = prepared(build, f"{overrides} algo.damping=0.001")
    before = {name: weights.clone() for name, weights in trpo.policy.named_parameters()}
    old_pi = copy.deepcopy(trpo.pi(batch).detach())
    trpo.update_actor(batch)
    kl = old_pi.kl(trpo.pi(batch)).mean().item()
    assert 0.003 < kl <= 0.01
    assert trpo.meter.drain()["diagnostics/kl"] == pytest.approx(kl, rel=1e-4)
    assert trpo.loss(batch, trpo.pi(batch))["policy"] < trpo.loss(batch, old_pi)["policy"]
    for name, weights in trpo.policy.named_parameters():
        assert weights.equal(before[name]) == name.startswith(("critic", "value")), name


def test_the_search_backtracks_and_restores_the_policy_when_it_fails(build):
    # A step this long leaves the region in which the gradient predicts the gain.
    bold = "algo.max_kl=50 algo.acceptance_ratio=0.9 algo.line_search_shrink=0.5"
    for tries, succeeds in ((1, False), (20, True)):
        trpo, batch = prepared(build, f"{bold} algo.line_search_steps={tries}")
        before = flatten(trpo.actor_parameters)
        trpo.update_actor(batch)
        fraction = trpo.meter.drain()["diagnostics/step_fraction"]
        assert 0 < fraction < 1 if succeeds else fraction == 0
        assert flatten(trpo.actor_parameters).equal(before) != succeeds
