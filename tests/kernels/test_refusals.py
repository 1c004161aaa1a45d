"""What a recording refuses, and that it leaves no trace."""

import contextlib
import io

import pytest
import torch
from torch import nn

from rlrun.kernels.graph import NotCompilableError
from rlrun.kernels.recorder import record


@pytest.mark.parametrize("read", [torch.Tensor.item, torch.Tensor.tolist, torch.Tensor.nonzero, str])
@pytest.mark.parametrize("answer", [None, RuntimeError])
def test_a_step_cannot_swallow_a_refusal(read, answer):
    def step(x):
        try:
            read(x)
        except Exception:
            if answer:
                raise answer from None
        return x + 1

    with pytest.raises(NotCompilableError) as refusal:
        record(step, (torch.ones(1),), {})
    assert "read(x)" in [str(entry.statement).strip() for entry in refusal.traceback]


def test_a_step_that_recovers_from_an_operator_s_error_is_refused():
    def step(x):
        with contextlib.suppress(torch.linalg.LinAlgError):
            return torch.linalg.cholesky(x)
        return x

    with pytest.raises(NotCompilableError, match="catches an error"):
        record(step, (-torch.eye(2),), {})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: setattr(p, "data", p.data * 2), r"\.data"),
        (lambda p: setattr(p, "grad", p.detach() * 2), r"\.grad"),
        (lambda p: p.register_hook(lambda gradient: 2 * gradient), "hook"),
        (lambda p: p.requires_grad_(False), "requires_grad"),
        (lambda p: setattr(p, "requires_grad", False), "requires_grad"),
        (lambda p: torch.no_grad()(p.unsqueeze_)(0), "in place"),
        (lambda p: f"{p}", "value"),
        (lambda p: torch.save(p, io.BytesIO()), "value"),
        (lambda p: p.new_tensor([p[0], p[1]]), "value"),
        (lambda p: torch.tensor(data=[p[0], p[1]]), "value"),
    ],
)
def test_what_no_operator_shows_is_refused_and_not_done(change, cause):
    parameter = nn.Parameter(torch.ones(2))
    with pytest.raises(NotCompilableError, match=cause):
        record(lambda: (change(parameter), None)[1], (), {})
    assert parameter.tolist() == [1, 1] and parameter.requires_grad
    assert parameter.grad is None and not parameter._backward_hooks


def test_a_parameter_may_be_frozen_for_a_part_of_the_step(strict):
    layer = nn.Linear(2, 1)

    def step(x):
        layer.requires_grad_(False)
        x = x.detach().requires_grad_()
        (slope,) = torch.autograd.grad(layer(x).square().sum(), x)
        layer.requires_grad_(True)
        return slope

    compiled = strict(step, "step")
    for x in torch.randn(2, 2):
        torch.testing.assert_close(compiled(x), step(x))


def test_an_interrupted_recording_leaves_no_trace():
    norm, own, x = nn.BatchNorm1d(2), torch.Generator().manual_seed(1), torch.randn(4, 2)

    def step(x):
        norm(x.mul_(torch.rand(4, 2, generator=own)) + torch.randn(4, 2))
        norm.requires_grad_(False).weight.add_(1)
        raise KeyboardInterrupt

    def state():
        return [each.clone() for each in (x, *norm.state_dict().values(), own.get_state(), torch.get_rng_state())]

    before = state()
    with pytest.raises(KeyboardInterrupt):
        record(step, (x,), {})
    torch.testing.assert_close(state(), before, rtol=0, atol=0)
    assert norm.weight.requires_grad


@pytest.mark.skipif(not hasattr(torch.overrides, "redispatch_function"), reason="needs a newer PyTorch")
def test_a_backward_pass_that_reads_values_is_refused():
    def step(x):
        doubled = 2 * x
        doubled.register_hook(lambda gradient: torch.from_numpy(gradient.numpy().clip(-1, 1)))
        return torch.autograd.grad(doubled.square().sum(), x)

    with pytest.raises(NotCompilableError, match="value"):
        record(step, (torch.ones(2, requires_grad=True),), {})


@pytest.mark.parametrize("fallible", [torch.linalg.cholesky, lambda x: torch.distributions.Normal(x, x + 1).mean])
def test_a_step_that_would_recover_from_a_later_error_is_refused(fallible):
    def step(x):
        try:
            return fallible(x)
        except Exception:
            return x

    with pytest.raises(NotCompilableError, match="except clause"):
        record(step, (torch.eye(2),), {})


def test_a_constraint_that_the_step_itself_asks_is_no_check():
    with pytest.raises(NotCompilableError, match="value"):
        record(torch.distributions.constraints.positive_definite.check, (torch.eye(2),), {})
