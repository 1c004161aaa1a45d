"""Many short rows are sorted in C, and exactly as ATen's stable sort does it."""

import math

import pytest
import torch

from rlrun.kernels.recorder import record

VALUES = torch.tensor([math.nan, math.inf, -math.inf, 0.0, -0.0, 1, 2, -3])


@pytest.mark.parametrize("dim", [0, -2, -1])
def test_values_indices_and_gradients_are_eager_s(strict, dim):
    def step(x, stable=False):
        x = x.detach().requires_grad_()
        rising, falling = x.sort(dim=dim, stable=stable), x.sort(dim=dim, descending=True, stable=True)
        (gradient,) = torch.autograd.grad(rising.values, x, torch.arange(x.numel()).view_as(x).float())
        return tuple(rising), tuple(falling), gradient

    compiled = strict(step, "step")
    for x in VALUES[torch.randint(len(VALUES), (3, 4, 5, 20))]:
        # Where it need not be stable, the order of ATen's ties depends on the processor.
        torch.testing.assert_close(compiled(x), step(x, stable=True), rtol=0, atol=0, equal_nan=True)
    assert not record(step, (x,), {}).external_calls()


@pytest.mark.parametrize("x", [torch.zeros(16, 129), torch.zeros(15, 8), torch.zeros(16, 8).long(), torch.zeros(())])
def test_any_other_sort_is_left_to_pytorch(x):
    assert record(lambda x: x.sort().values, (x,), {}).external_calls() == ["aten::sort"]
