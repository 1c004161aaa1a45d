"""Runs a step once on real tensors, notes every operator, and undoes its effects."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from rlrun.kernels.decompositions import DECOMPOSITIONS, one_hot
from rlrun.kernels.graph import C_TYPES, Buffer, Graph, NotCompilableError, Role, View, recording_threads
from rlrun.kernels.lowering import MUTATIONS, Lowering
from rlrun.kernels.trees import leaves, map_tensors

# Operators that only make a view although their schema does not say so, or that change a view in place.
_UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"}
_IN_PLACE_VIEWS = {"squeeze_", "unsqueeze_", "t_", "transpose_", "as_strided_", "detach_"}
_READS_VALUES = "it reads a tensor's value in Python"


def record(step: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Graph:
    """Run `step` once and return its graph. Any tensor that it changed in place gets its values back."""
    recorder = _Recorder()
    args, kwargs = map_tensors(recorder.argument, (args, kwargs))
    recording_threads.add(threading.get_ident())
    try:
        with _ValueGuard(), recorder:
            result = step(*args, **kwargs)
            if not all(isinstance(leaf, (Tensor, int, float, str, type(None))) for leaf in leaves(result)):
                raise NotCompilableError("it returns something other than tensors in tuples and dicts")
            result = map_tensors(recorder.result, result)
    finally:
        recording_threads.discard(threading.get_ident())
        recorder.roll_back()
    return Graph(recorder.lowering.nodes, recorder.arguments, result)


class _ValueGuard(TorchFunctionMode):
    """Catches the ways of reading a tensor that bypass the dispatcher, and would be frozen as constants."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.tolist, Tensor.numpy, Tensor.__array__):
            raise NotCompilableError(_READS_VALUES)
        from_list = func in (torch.tensor, torch.as_tensor) and args and isinstance(args[0], (list, tuple))
        if from_list and any(isinstance(leaf, Tensor) for leaf in leaves(args[0])):
            raise NotCompilableError(_READS_VALUES)
        if func in (Tensor.backward, torch.autograd.backward):
            raise NotCompilableError("it calls backward() rather than torch.autograd.grad()")
        if func is torch.nn.functional.one_hot:  # PyTorch's own reads the values to check them
            func = one_hot
        return func(*args, **(kwargs or {}))


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.lowering = Lowering(self._view, self._temporary)
        self.arguments: list[Buffer] = []
        self._buffers: dict[int, Buffer] = {}  # by storage, which each buffer keeps alive
        self._overwritten: list[tuple[Tensor, Tensor]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default wraps the mode in a guard whose import takes seconds

    def argument(self, tensor: Tensor) -> Tensor:
        """The same memory under a storage of its own, so the graph holds whatever later arguments alias."""
        _check(tensor)
        alias = torch.from_numpy(tensor.detach().numpy()).requires_grad_(tensor.requires_grad)
        self.arguments.append(self._view(alias, Role.ARGUMENT).buffer)
        return alias

    def result(self, tensor: Tensor) -> Tensor:
        tensor = tensor.detach()
        if self._view(tensor).buffer.role is Role.ARGUMENT:
            tensor = tensor.clone()
        buffer = self._view(tensor).buffer
        if buffer.role is Role.TEMPORARY:
            buffer.role = Role.RESULT
        return tensor

    def roll_back(self) -> None:
        for tensor, before in reversed(self._overwritten):
            tensor.copy_(before)

    def _view(self, tensor: Tensor, role_if_new: Role = Role.PERSISTENT) -> View:
        _check(tensor)
        storage = tensor.untyped_storage()
        buffer = self._buffers.setdefault(storage._cdata, Buffer(role_if_new, storage))
        return View(buffer, tensor.dtype, int(tensor.storage_offset()), tuple(tensor.shape), tensor.stride())

    def _temporary(self, tensor: Tensor) -> View:
        return self._view(tensor, Role.TEMPORARY)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__
        if torch.Tag.nondeterministic_seeded in func.tags and not _is_composite(func):
            raise NotCompilableError(f"it draws random numbers ({name})")
        if name == "_local_scalar_dense":
            raise NotCompilableError(_READS_VALUES)
        if name == "lift_fresh":  # torch.tensor(...): copied in each call, as the step may write to it
            return self._primitive("clone", torch.ops.aten.clone.default, args, {})
        if _is_composite(func):
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if func.is_view or name in _UNDECLARED_VIEWS or name in _IN_PLACE_VIEWS:
            return func(*args, **kwargs)
        if name.startswith("_foreach_"):
            return self._for_each(name.removeprefix("_foreach_"), args, kwargs)
        if func._schema.is_mutable and name not in MUTATIONS:
            return self._mutation(name, func, args, kwargs)
        if name in DECOMPOSITIONS:
            expected = func(*args, **kwargs)
            with _translating(func):
                with self:
                    actual = DECOMPOSITIONS[name](*args, **kwargs)
                if actual is not NotImplemented:
                    return self._conform(actual, expected)
        return self._primitive(name, func, args, kwargs)

    def _primitive(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not self.lowering.supports(name):
            raise NotCompilableError(f"it uses {name}")
        if name in MUTATIONS and self._view(args[0]).buffer.role is not Role.TEMPORARY:
            self._overwritten.append((args[0].data, args[0].detach().clone()))
        out = func(*args, **kwargs)
        self._temporary(out)
        parameters = func._schema.arguments
        named = {parameter.name: parameter.default_value for parameter in parameters}
        named.update(zip(named, args, strict=False), **kwargs)
        with _translating(func):
            self.lowering.lower(name, out, named)
        return out

    def _mutation(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """An in-place or `out=` operator as its pure form and a copy, which fusion puts back together."""
        target = kwargs["out"] if "out" in kwargs else args[0]
        pure = name.removesuffix("_")
        with self:
            if name in DECOMPOSITIONS and name != pure:
                return DECOMPOSITIONS[name](*args, **kwargs)
            known = pure in DECOMPOSITIONS or self.lowering.supports(pure)
            if not known or (name == pure and "out" not in kwargs):
                raise NotCompilableError(f"it uses {func}")
            value = getattr(torch.ops.aten, pure)(*args, **{k: v for k, v in kwargs.items() if k != "out"})
            if value.shape != target.shape:
                raise NotCompilableError(f"it resizes a tensor ({name})")
            return target.copy_(value)

    def _for_each(self, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        if not hasattr(Tensor, name):
            raise NotCompilableError(f"it uses _foreach_{name}")
        operator = torch.ops.aten.linalg_vector_norm if name == "norm" else getattr(Tensor, name)
        results = []
        with self:
            for position in range(len(args[0])):
                own = [arg[position] if isinstance(arg, (list, tuple)) else arg for arg in args]
                scaled = {"value": own.pop()} if name.startswith("addc") and len(own) == 4 else {}
                results.append(operator(*own, **scaled, **kwargs))
        return None if name.endswith("_") else results

    def _conform(self, actual: Any, expected: Any) -> Any:
        """Gives a decomposition's results the dtypes and strides that the code after it relies on."""
        if isinstance(expected, tuple):
            return tuple(map(self._conform, actual, expected))
        if expected is None:
            return None
        if actual.dtype == expected.dtype and _layout(actual) == _layout(expected):
            return actual
        self._temporary(expected)
        with self:
            return expected.copy_(actual)


@contextmanager
def _translating(func: Any) -> Iterator[None]:
    """PyTorch has accepted the call by now, so an error means a form of it that is not handled here."""
    try:
        yield
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise NotCompilableError(f"it uses an unsupported form of {func}") from error


def _layout(tensor: Tensor) -> list[tuple[int, int]]:
    return [(size, stride if size > 1 else 0) for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]


def _is_composite(func: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd"))


def _check(tensor: Tensor) -> None:
    if not tensor.is_cpu or tensor.layout != torch.strided:
        raise NotCompilableError("it uses tensors that are not dense and on the CPU")
    if tensor.dtype not in C_TYPES:
        raise NotCompilableError(f"it uses {tensor.dtype}")
