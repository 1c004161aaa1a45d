"""Records a step on a GPU. No operator is translated: each becomes a call of PyTorch's own kernel."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels import recorder, schemas
from rlrun.kernels.elementwise import Arguments
from rlrun.kernels.generators import GeneratorWatch
from rlrun.kernels.graph import Graph, NotCompilableError, Role, View
from rlrun.kernels.lowering import digest
from rlrun.kernels.refusals import Refusals
from rlrun.kernels.trees import tensors_in

_COPIES = {"_to_copy", "copy_"}
_ON_THE_CPU = "it uses a tensor that is on the CPU, which a CUDA graph would read only once"


def record_on_gpu(step: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], device: torch.device) -> Graph:
    """As `record`, for a step whose tensors are on `device`."""
    # PyTorch would run a GPU's backward pass on another thread, where the guards do not watch.
    with torch.cuda.device(device), torch.autograd.set_multithreading_enabled(False):
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        return recorder.record(step, args, kwargs, partial(_DeviceRecorder, device, generator), [generator])


class _DeviceRecorder(recorder.Recorder):
    def __init__(
        self, device: torch.device, generator: torch.Generator, generators: GeneratorWatch, refusals: Refusals
    ) -> None:
        super().__init__(generators, refusals)
        self._device, self._default_generator = device, generator

    def _alias(self, tensor: Tensor) -> Tensor:
        """A graph reads fixed addresses, so each call's argument will be copied into this."""
        return tensor.detach().clone()

    def _view(self, tensor: Tensor, role_if_new: Role = Role.PERSISTENT) -> View:
        view = super()._view(tensor, role_if_new)
        if tensor.is_cpu and view.buffer.role in (Role.PERSISTENT, Role.ARGUMENT):
            raise NotCompilableError(_ON_THE_CPU)
        return view

    def _check(self, tensor: Tensor) -> None:
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested or tensor.is_neg():
            raise NotCompilableError("it uses tensors that are not dense")

    def _literal(self, tensor: Tensor) -> Tensor:
        """A constant goes to the GPU now, since a graph cannot wait for that copy."""
        if tensor.numel() and not tensor.untyped_storage().resizable():
            raise NotCompilableError("it makes a tensor of a NumPy array, which a CUDA graph would read only once")
        constant = tensor.to(self._device)
        self._view(constant).buffer.digest = digest(tensor.cpu())
        copy: Tensor = self._primitive("clone", torch.ops.aten.clone.default, (constant,), {})
        return copy

    def _translated(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return NotImplemented

    def _lowered(self, name: str, out: Any, arguments: Arguments) -> bool:
        return False

    def _generator_of(self, arguments: Arguments) -> torch.Generator | None:
        if arguments.get("generator") is not None:
            raise NotCompilableError("it draws from a random generator of its own")
        return self._default_generator

    def _external(self, func: Any, args: Any, kwargs: dict[str, Any], written: list[Tensor], out: Any) -> Any:
        """The CPU may only compute constants, and hand the GPU single numbers."""
        inputs, outputs = tensors_in((args, kwargs)), [*tensors_in(out), *written]
        if any(tensor.is_cpu for tensor in outputs):
            is_allowed = not schemas.may_draw(func) and all(tensor.is_cpu for tensor in inputs)
        else:
            is_copy = schemas.name_of(func) in _COPIES
            is_allowed = not any(tensor.is_cpu and (tensor.ndim or is_copy) for tensor in inputs)
        if not is_allowed:
            raise NotCompilableError(_ON_THE_CPU)
        return super()._external(func, args, kwargs, written, out)
