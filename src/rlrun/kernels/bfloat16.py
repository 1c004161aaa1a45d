"""Dense layers under `torch.autocast`, as a compiled step computes them on a CPU that multiplies in bfloat16.

Autocast would convert every weight and activation in a pass of its own. This rounds them as the product reads them,
and keeps the result in float32, so the loops around it stay in C.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from rlrun.kernels.handwritten import BFLOAT16, multiplies_bfloat16, run_kernel
from rlrun.kernels.program import matmul_problem


def in_place_of(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The function for a recording to call with these arguments: `func`, unless it is a layer under autocast."""
    if func not in _LAYERS or kwargs or not torch.is_autocast_enabled("cpu"):
        return func
    is_usual = all(each is None or (each.is_cpu and each.dtype == torch.float32 and each.numel()) for each in args)
    is_usual = is_usual and args[1].ndim > 1 and torch.get_autocast_dtype("cpu") == torch.bfloat16
    return _LAYERS[func] if is_usual and multiplies_bfloat16() else func


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = _product(inputs.reshape(1, -1, inputs.shape[-1]), weight.T[None]).view(*inputs.shape[:-1], -1)
    return product if bias is None else product + bias


_LAYERS = {F.linear: _linear, torch.baddbmm: lambda bias, a, b: _product(a, b) + bias}


def _product(a: Tensor, b: Tensor) -> Tensor:
    return _RoundedProduct.apply(a, b)


class _RoundedProduct(torch.autograd.Function):
    """[K, M, depth] by [K, depth, N]."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        a, b = (
            each if 1 in each.stride()[1:] else each.clone(memory_format=torch.contiguous_format) for each in (a, b)
        )
        batch, rows, columns = *a.shape[:2], b.shape[2]
        strides = [*a.stride(), *b.stride(), rows * columns, columns, 1]
        problem = matmul_problem((batch, rows, columns), a.shape[2], strides, torch.get_num_threads())
        result = run_kernel(BFLOAT16 + "rounded_matmul", [a, b], problem, problem[0], batch * rows * columns)
        return result.view(batch, rows, columns).detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (gradient,), (a, b), (of_a, of_b) = gradients, ctx.saved_tensors, ctx.needs_input_grad
        # A weight's gradient comes in the weight's own layout, which the optimizer's loop reads quickest.
        is_transposed = b.stride(1) == 1
        return (
            _product(gradient, b.mT) if of_a else None,
            (_product(gradient.mT, a).mT if is_transposed else _product(a.mT, gradient)) if of_b else None,
        )
