"""Random factories as ATen defines them: an empty tensor, filled in place. That is the cheapest call to make."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor


def _filled(empty: Callable[..., Tensor], fill: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    generator = kwargs.pop("generator", None)
    return fill(empty(*args, **kwargs), generator=generator)


DRAWS: dict[str, Callable[..., Tensor]] = {
    "rand": partial(_filled, torch.ops.aten.empty, Tensor.uniform_),
    "rand_like": partial(_filled, torch.ops.aten.empty_like, Tensor.uniform_),
    "randn": partial(_filled, torch.ops.aten.empty, Tensor.normal_),
    "randn_like": partial(_filled, torch.ops.aten.empty_like, Tensor.normal_),
}
