"""Each operator, and its gradient, against eager PyTorch."""

import itertools
import math

import pytest
import torch
from torch.nn import functional

from rlrun.kernels import StepCompiler
from rlrun.kernels.elementwise import PREDICATES
from rlrun.kernels.recorder import record

# Functions of two float32 tensors of one shape, with three dimensions of at least three elements.
DIFFERENTIABLE = {
    "arithmetic": lambda x, y: (x + y) * (2 - y) - torch.sub(x, y[0], alpha=3) / (y.abs() + 1),
    "addc": lambda x, y: x.addcmul(x, y, value=2).addcdiv(y, x.exp(), value=-0.5),
    "lerp": lambda x, y: x.lerp(y, 0.1) + x.lerp(y, y.sigmoid()),
    "powers": lambda x, y: sum((x.abs() + 1) ** p for p in (0, 1, 2, 3, 0.5, -0.5, -1, -2, 1.7)) + 0.9**y,
    "roots": lambda x, y: (x * x + 1).sqrt() + (y * y + 1).rsqrt() + y.exp().reciprocal(),
    "logarithms": lambda x, y: x.abs().log1p() + (y.abs() + 0.1).log() + x.expm1() + y.erf(),
    "trigonometry": lambda x, y: x.sin() * y.cos() + (x.tanh() / 2).atanh(),
    "extremes": lambda x, y: torch.max(x, y) * torch.minimum(x, -y),
    "clamps": lambda x, y: x.clamp(-1, 1) + y.clamp(min=0) + x.clamp(max=y) + x.clamp_min(0.3).clamp_max(1),
    "selection": lambda x, y: torch.where(x > y, x, 0.0) + y.masked_fill(x[0] < 0, -3),
    "rectifiers": lambda x, y: x.relu() + functional.leaky_relu(y, 0.2) + functional.hardtanh(x),
    "elu": lambda x, y: functional.elu(x) + functional.selu(y) + functional.elu(x * y, inplace=True),
    "gelu": lambda x, y: functional.gelu(x) + functional.gelu(y, approximate="tanh"),
    "gates": lambda x, y: functional.silu(x) + functional.mish(y) + functional.logsigmoid(x),
    "softplus": lambda x, y: functional.softplus(15 * x) + functional.softplus(y, beta=2),
    "sums": lambda x, y: x.sum() + x.sum(0) + y.sum((0, 2))[:, None] + y.mean(-1, keepdim=True),
    "moments": lambda x, y: x.var(0) + y.std() + sum(torch.var_mean(x, 1, correction=0, keepdim=True)),
    "norms": lambda x, y: x.norm() + y.norm(1, dim=0) + x.norm(math.inf),
    "peaks": lambda x, y: x.amax(0) + y.amin() + x.max() + y.min(1, keepdim=True).values + x.max(0).values,
    "softmaxes": lambda x, y: x.softmax(1) + y.log_softmax(-1) + x.logsumexp(0),
    "layer_norm": lambda x, y: functional.layer_norm(x, x.shape[-1:], y[0, 0], y[1, 1]),
    "regression": lambda x, y: functional.mse_loss(x, y) + functional.huber_loss(x, y, "none", 0.7),
    "smooth_l1": lambda x, y: functional.smooth_l1_loss(x, y, reduction="sum", beta=0.5),
    "logistic": lambda x, y: functional.binary_cross_entropy_with_logits(x, y.detach().sigmoid()),
    "logaddexp": lambda x, y: torch.logaddexp(x, y),
    "pad": lambda x, y: functional.pad(x * y, (1, 2, -1, 1), value=3),
    "cumsum": lambda x, y: x.cumsum(-1) + y.cumsum(0),
    "joins": lambda x, y: torch.stack([torch.cat([x, y[:, :2]], 1), torch.cat([y[:, 1:3], x], -2)], -1),
    "copies": lambda x, y: x.flip(1).repeat(2, 1, 1, 2).flatten() + y[1, ::2].sum(),
    "gather": lambda x, y: x.gather(1, y.argmax(1, keepdim=True)) + y.index_select(1, torch.tensor([2])),
    "index": lambda x, y: x[torch.tensor([[0, -1], [0, 2]])].sum((0, 1)) + y[:, [0, 0], [1, -2]].sum(),
    "index_apart": lambda x, y: x[[0, 2], :, [1, 1]] * y[0, :, 0],
    "scatter": lambda x, y: x.scatter(2, y.argmin(2, keepdim=True), 1.5).scatter_add(0, (x > 0).long(), y),
    "index_add": lambda x, y: x.index_add(1, torch.tensor([1, 1]), y[:, :2], alpha=2),
    "products": lambda x, y: (x @ y.mT).sum() / 9 + x[0] @ y[0, 0] + x[0, 0] @ y[1, 1],
    "scaled_product": lambda x, y: torch.addmm(x[0, :, 0], x[1], y[0].T, beta=0.5, alpha=2),
    "more_trigonometry": lambda x, y: x.atan2(y) + (x.tanh() / 2).asin().tan() + y.sinh().asinh() + x.exp().log2(),
    "gamma": lambda x, y: (x.abs() + 0.2).lgamma() + (y.sigmoid() / 2 - 1.75).digamma() + x.relu().xlogy(y.exp()),
    "glu": lambda x, y: functional.glu(x * y, 1),
    "triangles": lambda x, y: x.tril(1) + y.triu(-1).roll((1, -7), (0, 2)) + x.roll(3),
    "diagonals": lambda x, y: torch.diag_embed(x.diagonal(1, 2, 0) + y[0, :, :1], -1, 2, 0),
    "cumprod": lambda x, y: x.cumprod(1) + y.prod(0),
    "einsum": lambda x, y: torch.einsum("bij,bkj,bkl->il", x, y, x) / 9,
    "by_mask": lambda x, y: x.index_put((y[..., 0] > 0,), torch.tensor(2.0)).index_put(
        (y > 1,), y.detach().mean(), True
    ),
    "cross_entropy": lambda x, y: sum(
        functional.cross_entropy(x[0], y[0].argmax(1), weight, ignore_index=2, reduction=reduction)
        for weight in (None, y[1, 0].detach().exp())
        for reduction in ("mean", "sum", "none")
    ),
    "float64": lambda x, y: (x.double().exp() @ y.double().tanh().mT).float(),
}

OTHERS = {
    "comparisons": lambda x, y: [getattr(x.round(), op)(y.long()) for op in ("eq", "ne", "lt", "le", "gt", "ge")],
    "promotion": lambda x, y: (x.long() < 0.5, x.long() / 2, (x > 0) + (y > 0), x * y.double().sum()),
    "logic": lambda x, y: ((x > 0) & ~(y > 0) | (x > 1) ^ (y > 1), ~x.long(), x.relu().logical_not()),
    "logic_of_floats": lambda x, y: (x.relu().logical_and(y), x.relu().logical_or(y > 0), x.logical_xor(y)),
    "rounding": lambda x, y: (
        x.floor(),
        x.ceil(),
        x.trunc(),
        x.sign(),
        x.relu().bool(),
        x.abs().byte() / 255,
    ),
    "division": lambda x, y: (x // 0.3, x % 0.7, (9 * x).long() // 4, (9 * y).long() % -4),
    "ties": lambda x, y: (x.round().argmax(), x.round().argmin(0), tuple(y.round().max(-1))),
    "counting": lambda x, y: ((x > 0).sum(1), (x > 1).any(0), (y > -1).all(), (x > 0).cumsum(1), x.prod(0)),
    "factories": lambda x, y: (torch.arange(2, 9, 3) + torch.ones(3), torch.full_like(x, 2), x.new_zeros(2)),
    "in_place": lambda x, y: x.clone().mul_(y).clamp_(-1, 1).masked_fill_(y > 1, 2).sqrt_().nan_to_num_(),
    "fills": lambda x, y: (
        x.clone().zero_(),
        x.clone().fill_(y.sum()),
        torch.eye(3) * torch.linspace(0, 1, 3),
    ),
    "one_hot": lambda x, y: functional.one_hot(x.argmax(0), 3),
    "out": lambda x, y: torch.add(x, y, alpha=2, out=torch.empty_like(x)),
    "foreach": lambda x, y: torch._foreach_norm(torch._foreach_addcmul([x, y], [y, y], [x, x], 0.5)),
    "empty": lambda x, y: (x[:0].sum(0), x[0, :, :0] @ y[0, :0], torch.cat([x[:0], y])),
}


def scrambled(*shape):
    """Random values in memory with an offset, gaps, and the dimensions in a random order."""
    order = torch.randperm(len(shape))
    padded = torch.randn([shape[dim] + 1 for dim in order]).permute(*order.argsort())
    return padded[(slice(1, None),) * len(shape)]


def with_gradients(function, x, y):
    x, y = x.detach().requires_grad_(), y.detach().requires_grad_()
    out = function(x, y)
    gradients = torch.autograd.grad(out, (x, y), out.detach().sin() + 2, materialize_grads=True)
    return out.detach(), gradients


@pytest.mark.parametrize("layout", [torch.randn, scrambled], ids=["contiguous", "scrambled"])
def test_operators_match_eager(layout, strict):
    def step(x, y):  # one program for all, as starting the compiler is most of a small one's cost
        results = {name: with_gradients(function, x, y) for name, function in DIFFERENTIABLE.items()}
        return results | {name: function(x, y) for name, function in OTHERS.items()}

    compiled = strict(step, "operators")
    x, y = layout(3, 4, 5), layout(3, 4, 5)
    assert record(step, (x, y), {}).external_calls() == []
    compiled(x, y)
    x.normal_(), y.normal_()  # values frozen while recording would now show
    torch.testing.assert_close(compiled(x, y), step(x, y), rtol=1e-4, atol=2e-5, equal_nan=True)


def test_long_reductions_match_eager(strict):
    def step(*tensors):
        return [(x.sum(), x.sum(0), x.square().sum(1), x.amax(1), x.argmin(1)) for x in tensors]

    tensors = torch.randn(3, 37), torch.randn(5, 1000), scrambled(70, 45)
    torch.testing.assert_close(strict(step, "sums")(*tensors), step(*tensors), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("threads", [1, 2])
def test_matrix_products_match_eager(threads):
    def operand(batch, rows, columns, layout):
        if layout == "transposed":
            return torch.randn(batch, columns, rows).mT
        return (
            torch.randn(batch, rows, 2 * columns)[..., ::2] if layout == "gaps" else torch.randn(batch, rows, columns)
        )

    def step(pairs):
        return [a @ b for a, b in pairs]

    sizes = [1, 2, 3, 4, 6, 8, 17, 23, 64, 131, 300]
    shapes = [[sizes[i] for i in draw] for draw in torch.randint(len(sizes), (50, 3))]
    shapes += [[300, 300, 131], [131, 64, 300]]
    layouts = [*itertools.product(["plain", "transposed"], repeat=2), ("gaps", "gaps")]
    pairs = [
        (operand(1 + number % 3, m, k, left), operand(1 + number % 3, k, n, right))
        for number, (m, k, n) in enumerate(shapes)
        for left, right in layouts
    ]
    compiled = StepCompiler(threads, pytest.fail)(step, "products")
    torch.testing.assert_close(compiled(pairs), step(pairs), rtol=1e-4, atol=2e-4)


def test_reductions_shared_between_threads_give_the_bits_of_one_thread(strict):
    def step(x):
        return [(x * (x > 0)).sum(dims) for dims in (0, 1, 2, (0, 1), (1, 2), (0, 2))] + [x.mT.amax(2), x.amin(1)]

    x = torch.randn(3, 130, 257)
    threaded = StepCompiler(2, pytest.fail)(step, "reductions")
    for _ in range(2):  # The second call starts from the first one's results.
        torch.testing.assert_close(threaded(x), strict(step, "reductions")(x), rtol=0, atol=0)
    torch.testing.assert_close(threaded(x), step(x), rtol=1e-4, atol=1e-4)


def test_special_functions_are_within_a_few_ulp(strict):
    def step(x):
        return {name: getattr(x, name)() for name in ("exp", "expm1", "log", "log1p", "tanh", "erf", "sigmoid")}

    x = torch.cat([torch.logspace(-30, 30, 5000), torch.linspace(0, 100, 20000)])
    x = torch.cat([x, -x])
    exact = {name: value.float() for name, value in step(x.double()).items()}
    torch.testing.assert_close(strict(step, "functions")(x), exact, rtol=1e-6, atol=2e-38, equal_nan=True)


def test_nan_and_infinity_propagate_as_in_eager(strict):
    def step(x, y):
        unary = ["relu", "exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf", "sqrt", "abs", "sign"]
        results = {name: getattr(x, name)() for name in [*unary, *(p for p in PREDICATES if p.startswith("is"))]}
        results |= {name: getattr(functional, name)(x) for name in ("elu", "leaky_relu", "softplus")}
        pairs = torch.stack([x, y])
        results |= {name: getattr(pairs, name)(0) for name in ("amax", "amin", "argmax", "logsumexp", "softmax")}
        return results, x.clamp(-1, 1), x.maximum(y), x.minimum(y), functional.huber_loss(x, y, "none")

    values = torch.tensor([math.nan, math.inf, -math.inf, 0, -1, 2, 1e30, -1e30])
    x, y = torch.cartesian_prod(values, values).T.contiguous()
    torch.testing.assert_close(strict(step, "specials")(x, y), step(x, y), equal_nan=True)
