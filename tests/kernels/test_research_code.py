"""Random draws, distributions and layers, forward and backward, against eager PyTorch."""

import copy
import math

import pytest
import torch
from torch import distributions as dist
from torch import nn
from torch.nn import functional

from rlrun.kernels.recorder import record

attend = functional.scaled_dot_product_attention


def assert_matches_eager(strict, make_step, calls=3):
    """Outputs, state and the generators' states agree after each call. Returns the external calls' names.

    `make_step` takes a generator, and returns a function of x [3, 4, 8] and the state that it changes.
    """

    def history(wrap):
        torch.manual_seed(1)
        own, data = torch.Generator().manual_seed(2), torch.Generator().manual_seed(3)
        step, state = make_step(own)
        step = wrap(step)
        after = lambda: (step(torch.randn(3, 4, 8, generator=data)), state, torch.get_rng_state(), own.get_state())  # noqa: E731
        return [copy.deepcopy(after()) for _ in range(calls)]

    torch.testing.assert_close(
        history(lambda step: strict(step, "step")), history(lambda step: step), rtol=2e-4, atol=1e-4
    )
    graph = record(make_step(torch.Generator())[0], (torch.randn(3, 4, 8),), {})
    return {name.removeprefix("aten::") for name in graph.external_calls()}


def differentiated(function, x, parameters=()):
    x = x.detach().requires_grad_()
    out = function(x)
    gradients = torch.autograd.grad(out, (x, *parameters), out.detach().sin() + 2, materialize_grads=True)
    return out.detach(), gradients


def test_draws_take_the_numbers_that_eager_takes(strict):
    def make_step(own):
        def draws(x, generator):
            by = {"generator": generator}
            torch.rand(5, **by)  # Nothing reads it, but it moves the generator.
            return [
                torch.rand(3, **by) + torch.randn(40, **by).sum(),
                torch.randn(20, out=torch.empty(20), **by),
                torch.randn(2, dtype=torch.float64, **by),
                torch.normal(x, x.exp(), **by),
                torch.normal(x.mT, 2.0, **by),
                torch.bernoulli(x.sigmoid(), **by),
                torch.multinomial(x[0].exp(), 1, **by),
                torch.multinomial(x[0].exp(), 5, replacement=True, **by),
                x[torch.randint(3, (6,), **by)],
                x[torch.randperm(3, **by)],
                torch.empty_like(x.mT).exponential_(**by),
                x.clone()[:, ::2].uniform_(-1, 1, **by),
                torch.poisson(x.exp(), **by),
            ]

        def step(x):
            alike = torch.rand_like(x), torch.randn_like(x.mT), torch.randint_like(x, 9)
            dropouts = functional.dropout, functional.dropout1d, lambda x: functional.alpha_dropout(x, training=True)
            return draws(x, None), draws(x, own), alike, [differentiated(dropout, x) for dropout in dropouts]

        return step, ()

    assert_matches_eager(strict, make_step)


DISTRIBUTIONS = {
    "normal": lambda x: dist.Normal(x, x.exp()),
    "independent": lambda x: dist.Independent(dist.Normal(x, 0.5), 1),
    "squashed": lambda x: dist.TransformedDistribution(dist.Normal(x / 4, 0.3), dist.TanhTransform(cache_size=1)),
    "categorical": lambda x: dist.Categorical(logits=x),
    "masked": lambda x: dist.Categorical(x.masked_fill(torch.arange(8) == 2, -math.inf).softmax(-1)),
    "one_hot": lambda x: dist.OneHotCategoricalStraightThrough(logits=x),
    "bernoulli": lambda x: dist.Bernoulli(logits=x),
    "beta": lambda x: dist.Beta(functional.softplus(x) + 1, functional.softplus(-x) + 1),
    "gamma": lambda x: dist.Gamma(x.sigmoid() + 1, 2.0),
    "uniform": lambda x: dist.Uniform(x - 9, x + 9),
    "mixture": lambda x: dist.MixtureSameFamily(dist.Categorical(logits=x), dist.Normal(x, 1.0)),
    "multivariate": lambda x: dist.MultivariateNormal(x, scale_tril=torch.diag_embed(x.sigmoid() + 0.5)),
}


def test_distributions_match_eager_and_call_pytorch_only_to_sample_and_solve(strict):
    def terms(name, x):
        p = DISTRIBUTIONS[name](x)
        value = p.rsample() if p.has_rsample else p.sample()
        parts = [value, p.log_prob(value), p.log_prob(p.sample((2,)))]
        if name not in ("squashed", "mixture"):
            parts.append(p.entropy())
        if name not in ("mixture", "uniform"):
            parts.append(dist.kl_divergence(p, DISTRIBUTIONS[name](x / 2)))
        return torch.cat([part.flatten() for part in parts])

    def step(x):
        return {name: differentiated(lambda x, name=name: terms(name, x), x) for name in DISTRIBUTIONS}

    draws = {"normal", "normal_", "uniform_", "multinomial", "bernoulli", "_sample_dirichlet", "_standard_gamma"}
    others = {"_dirichlet_grad", "_standard_gamma_grad", "linalg_solve_triangular"}
    assert assert_matches_eager(strict, lambda own: (step, ())) <= draws | others


@pytest.mark.parametrize(
    ("function", "bad", "complaint"),
    [
        (lambda x: dist.Normal(x, 1.0).entropy(), math.nan, "parameter loc of Normal"),
        (lambda x: dist.Normal(0.0, x).entropy(), -1.0, "parameter scale of Normal"),
        (lambda x: dist.Categorical(logits=x).entropy(), math.nan, "parameter logits of Categorical"),
        (lambda x: dist.Beta(2.0, 2.0).log_prob(x / 2), 3.0, "support of Beta"),
        (lambda x: dist.MultivariateNormal(x, x.diag()).mean, math.nan, "MultivariateNormal"),
    ],
)
def test_a_distribution_still_refuses_bad_values_before_the_state_changes(strict, function, bad, complaint):
    total = torch.zeros(())
    compiled = strict(lambda x: total.add_(function(x).sum()), "step")
    after_one_call = compiled(torch.ones(2)).item()
    with pytest.raises(ValueError, match=complaint):
        compiled(torch.tensor([1.0, bad]))
    assert total.item() == after_one_call
    assert compiled(torch.ones(2)).item() == pytest.approx(2 * after_one_call)


def transformer(dropout):
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, dropout, batch_first=True), 1)


def first(module, x):
    return module(x)[0]


CAUSAL = nn.Transformer.generate_square_subsequent_mask(4)
LAYERS = {
    "recurrent": [
        (lambda: nn.GRU(8, 4, batch_first=True), first),
        (lambda: nn.LSTM(8, 4, 2, dropout=0.3, bidirectional=True, batch_first=True), first),
        (lambda: nn.GRUCell(8, 8), lambda cell, x: cell(x[1], cell(x[0]))),
        (lambda: nn.LSTMCell(8, 4), lambda cell, x: cell(x[1], cell(x[0]))[1]),
    ],
    "attention": [
        (lambda: nn.MultiheadAttention(8, 2, batch_first=True), lambda heads, x: heads(x, x, x)[0]),
        (lambda: transformer(0.2), lambda encoder, x: encoder(x, is_causal=True, mask=CAUSAL)),
        (lambda: transformer(0.0), lambda encoder, x: encoder(x, mask=CAUSAL)),
        (nn.Identity, lambda _, x: attend(x[None], x[None].cos(), x[None].sin(), is_causal=True, scale=0.4)),
        # Some queries have no key left.
        (nn.Identity, lambda _, x: attend(x[None], x[None].cos(), x[None], x[0, :, :4] > 0.7)),
        (nn.Identity, lambda _, x: attend(x, x.cos(), x, x[0, :, :4] > 0.7)),
    ],
    "normalization": [
        (lambda: nn.BatchNorm1d(4, momentum=0.3), lambda norm, x: norm(x) + norm(2 * x[..., 0])[..., None]),
        (lambda: nn.BatchNorm2d(2, affine=False), lambda norm, x: norm(x.view(3, 2, 2, 8).mT)),
        (lambda: nn.InstanceNorm1d(4, affine=True, track_running_stats=True), nn.Module.__call__),
        (lambda: nn.GroupNorm(2, 4), lambda norm, x: norm(x) + norm(x[..., 0].exp())[..., None]),
        (lambda: nn.RMSNorm(8), nn.Module.__call__),
        (lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(8, 3)), nn.Module.__call__),
        (lambda: nn.Embedding(8, 8, padding_idx=2), lambda table, x: table(x.argmax(-1)) * x),
    ],
}


@pytest.mark.parametrize(
    ("kind", "training"), [*((kind, True) for kind in LAYERS), ("normalization", False), ("attention", False)]
)
def test_layers_match_eager_and_call_pytorch_only_for_dropout(strict, kind, training):
    def make_step(own):
        modules = nn.ModuleList(make() for make, _ in LAYERS[kind]).train(training)
        for tensor in modules.state_dict().values():
            if tensor.is_floating_point():
                tensor.add_(0.2 * torch.rand_like(tensor))

        def step(x):
            pairs = list(zip(modules, (call for _, call in LAYERS[kind]), strict=True))
            with torch.no_grad():
                acting = [call(module, x) for module, call in pairs] if not training else []
            return acting, [differentiated(lambda x: call(module, x), x, module.parameters()) for module, call in pairs]  # noqa: B023

        return step, modules.state_dict()

    assert assert_matches_eager(strict, make_step) <= {"bernoulli_"}


@pytest.mark.parametrize("index", [-1, 4])
def test_an_embedding_refuses_an_index_out_of_range(strict, index):
    compiled = strict(nn.Embedding(4, 2).forward, "step")
    compiled(torch.tensor([3]))
    with pytest.raises(IndexError):
        compiled(torch.tensor([index]))


def test_sorting_keeps_eager_s_order_of_ties_and_nans(strict):
    def step(x):
        return [tuple(x.sort(dim, descending)) for dim in (0, 1) for descending in (False, True)], tuple(x.topk(3))

    values, compiled = torch.tensor([math.nan, math.inf, -math.inf, 0.0, -0.0, 1, 2]), strict(step, "step")
    for x in values[torch.randint(7, (3, 9, 40))]:
        torch.testing.assert_close(compiled(x), step(x), rtol=0, atol=0, equal_nan=True)
