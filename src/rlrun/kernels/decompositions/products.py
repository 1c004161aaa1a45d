"""Matrix products, all as `bmm`."""

from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.decompositions.table import decomposes


@decomposes("bmm")
def bmm(a: Tensor, b: Tensor) -> Any:
    """Multiply and sum where the float32 kernel does not apply: for other dtypes, and for outer products."""
    if a.dtype == torch.float32 and a.shape[2] > 1:
        return NotImplemented
    return a * b if a.shape[2] == 1 else (a[..., None] * b[:, None]).sum(2)


@decomposes("mm")
def mm(a: Tensor, b: Tensor) -> Tensor:
    """A `bmm` with a batch of one."""
    return torch.bmm(a[None], b[None])[0]


@decomposes("mv")
def mv(matrix: Tensor, vector: Tensor) -> Tensor:
    """A matrix product with one column."""
    return mm(matrix, vector[:, None])[:, 0]


@decomposes("dot", "vdot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    """sum(a * b)."""
    return (a * b).sum()


@decomposes("addmm", "addmv", "baddbmm")
def add_product(bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Any:
    """beta * bias + alpha * (a @ b)."""
    if not a.is_floating_point():  # ATen would truncate beta and alpha.
        return NotImplemented
    product = a @ b if alpha == 1 else alpha * (a @ b)
    return product if beta == 0 else torch.add(product, bias, alpha=beta)
