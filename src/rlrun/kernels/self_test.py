"""A small step with a known result. Recording rests on private parts of PyTorch, which any release may change."""

import torch
from torch import Tensor
from torch.nn import functional as F

from rlrun.devices import CPU
from rlrun.interfaces import Compile, eager


def gives_known_result(compile: Compile, device: torch.device = CPU) -> bool:
    """Whether a few steps of gradient descent end where plain PyTorch's do."""
    with torch.inference_mode(False), torch.enable_grad():
        return torch.allclose(_descend(compile, device), _descend(eager, device), atol=1e-4)


def _descend(compile: Compile, device: torch.device) -> Tensor:
    weight = torch.linspace(-1, 1, 6, dtype=torch.float32, device=device).view(2, 3).requires_grad_()

    def step(inputs: Tensor) -> None:
        (gradient,) = torch.autograd.grad(F.linear(inputs, weight).tanh().square().mean(), weight)
        weight.detach().sub_(gradient)

    compiled = compile(step, "the self-test")
    for inputs in torch.linspace(-2, 1, 36, dtype=torch.float32, device=device).view(3, 4, 3):
        compiled(inputs)
    return weight.detach()
