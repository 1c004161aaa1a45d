"""Runs a step once on real tensors, notes every operator, and undoes its effects."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from rlrun.kernels import schemas
from rlrun.kernels.decompositions import DECOMPOSITIONS, DRAWS
from rlrun.kernels.elementwise import Arguments
from rlrun.kernels.external import tensor_at
from rlrun.kernels.generators import GeneratorWatch
from rlrun.kernels.graph import (
    C_TYPES,
    Buffer,
    Check,
    External,
    Graph,
    NotCompilableError,
    Role,
    View,
    recording_threads,
)
from rlrun.kernels.lowering import MUTATIONS, Lowering, digest
from rlrun.kernels.refusals import READS_VALUES, FunctionGuard, Refusals, refuse_under_except
from rlrun.kernels.trees import leaves, map_tensors, tensors_in
from rlrun.kernels.validation import is_seeking_a_shortcut, validation_under_way

# PyTorch has accepted a call by the time it is translated, so these mean a form of it that is not handled here.
_UNHANDLED_FORM = (NotCompilableError, LookupError, TypeError, ValueError, RuntimeError)


def record(
    step: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    make_recorder: "Callable[[GeneratorWatch, Refusals], Recorder] | None" = None,
    known: Sequence[torch.Generator] = (),
) -> Graph:
    """Run `step` and return its graph. The tensors that it changed and the generators that it drew from are restored.

    It runs once, or twice if it has generators of its own: the first run finds them, and the second shows that they
    are neither made nor seeded by the step. The default generator and the `known` ones need no finding.
    """
    first = GeneratorWatch(known)
    graph = _record(step, args, kwargs, first, make_recorder or Recorder)
    if first.discovered:
        second = GeneratorWatch([*known, *first.discovered])
        graph = _record(step, args, kwargs, second, make_recorder or Recorder)
        if second.discovered:
            raise NotCompilableError("it makes a new random generator in each call")
    return graph


def _record(
    step: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    generators: GeneratorWatch,
    make_recorder: Callable[..., "Recorder"],
) -> Graph:
    refusals = Refusals()
    recorder = make_recorder(generators, refusals)
    guard = FunctionGuard(refusals, recorder.outlives_step)
    recording_threads.add(threading.get_ident())
    try:
        aliases, keyword_aliases = map_tensors(recorder.argument, (args, kwargs))
        with refusals, recorder:
            with guard:
                result = step(*aliases, **keyword_aliases)
            if not all(isinstance(leaf, (Tensor, int, float, str, type(None))) for leaf in leaves(result)):
                raise NotCompilableError("it returns something other than tensors in tuples and dicts")
            result = map_tensors(recorder.result, result)
        guard.verify()
        generators.verify()
        return recorder.graph(result)
    finally:
        recording_threads.discard(threading.get_ident())
        recorder.roll_back()
        guard.roll_back()
        generators.roll_back()


class Recorder(TorchDispatchMode):
    """Notes each operator as nodes for the C generator, or as an external call if it has no C."""

    def __init__(self, generators: GeneratorWatch, refusals: Refusals) -> None:
        super().__init__()
        self._generators, self._refusals = generators, refusals
        self._in_operator = False  # whether a call comes from the translation of another, which may recover from it
        self._lowering = Lowering(self._view, self._temporary)
        self._nodes = self._lowering.nodes
        self._arguments: list[View] = []
        self._buffers: dict[int, Buffer] = {}  # by storage, which each buffer keeps alive
        self._overwritten: list[tuple[Tensor, Tensor]] = []
        self._from_numpy: dict[Buffer, tuple[Tensor, bytes]] = {}  # each copy's original, with its digest then

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default wraps the mode in a guard whose import takes seconds

    def argument(self, tensor: Tensor) -> Tensor:
        """What the step is given for an argument. Its storage is its own, so later arguments may alias anything."""
        self._check(tensor)
        if tensor.is_conj():
            raise NotCompilableError("an argument is a conjugated view")
        alias = self._alias(tensor)
        self._arguments.append(self._view(alias, Role.ARGUMENT))
        return alias.requires_grad_(tensor.requires_grad)

    def result(self, tensor: Tensor) -> Tensor:
        tensor = tensor.detach()
        if self._view(tensor).buffer.role is Role.ARGUMENT:
            tensor = tensor.clone()
        buffer = self._view(tensor).buffer
        if buffer.role is Role.TEMPORARY:
            buffer.role = Role.RESULT
        return tensor

    def graph(self, result: Any) -> Graph:
        if any(digest(original) != before for original, before in self._from_numpy.values()):
            raise NotCompilableError("it changes a NumPy array that it has made a tensor of")
        buffers = [view.buffer for view in self._arguments]
        return Graph(self._nodes, buffers, result, map_tensors(self._view, result), self._arguments)

    def roll_back(self) -> None:
        for tensor, before in reversed(self._overwritten):
            with torch.inference_mode(tensor.is_inference()):
                tensor.copy_(before)

    def outlives_step(self, tensor: Tensor) -> bool:
        """Whether the tensor's memory was there before the step."""
        return self._view(tensor).buffer.role is not Role.TEMPORARY

    def _alias(self, tensor: Tensor) -> Tensor:
        return tensor_at(tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), 0)

    def _check(self, tensor: Tensor) -> None:
        if not tensor.is_cpu or tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise NotCompilableError("it uses tensors that are not dense and on the CPU")
        if tensor.is_neg():
            raise NotCompilableError("it takes the imaginary part of a conjugated view")

    def _view(self, tensor: Tensor, role_if_new: Role = Role.PERSISTENT) -> View:
        self._check(tensor)
        storage = tensor.untyped_storage()
        buffer = self._buffers.setdefault(storage._cdata, Buffer(role_if_new, storage))
        offset = int(tensor.storage_offset())
        return View(buffer, tensor.dtype, offset, tuple(tensor.shape), tensor.stride(), tensor.is_conj())

    def _temporary(self, tensor: Tensor) -> View:
        return self._view(tensor, Role.TEMPORARY)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._in_operator:
            return self._operator(func, args, kwargs or {})
        self._in_operator = True
        try:
            with torch._C.DisableTorchFunction():  # The guard is for the step's code, not for this.
                return self._operator(func, args, kwargs or {})
        except Exception as error:
            self._refusals.note(error)
            raise
        finally:
            self._in_operator = False

    def _operator(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = schemas.name_of(func)
        if name == "_local_scalar_dense":
            return self._validation(*args)
        if name == "lift_fresh":
            return self._literal(*args)
        if name.startswith(("prim::", "profiler::")):
            return func(*args, **kwargs)
        if schemas.is_composite(func):
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if name == "resize_" and list(args[0].shape) == list(args[1]):  # as `out=` does, to no effect
            return args[0]
        if torch.Tag.inplace_view in func.tags and name != "detach_" and self.outlives_step(args[0]):
            raise NotCompilableError(f"it reshapes a tensor in place ({name})")
        if schemas.is_view(func) or (name == "resize_" and self._is_unsized(args[0])):
            return func(*args, **kwargs)
        if torch.Tag.inplace_view in func.tags:
            raise NotCompilableError(f"it resizes or moves a tensor ({name})")
        result = self._translated(name, func, args, kwargs)
        return self._primitive(name, func, args, kwargs) if result is NotImplemented else result

    def _translated(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Runs the operator as simpler ones, or returns NotImplemented."""
        if name.startswith("_foreach_") and hasattr(Tensor, name.removeprefix("_foreach_")):
            return self._for_each(name.removeprefix("_foreach_"), args, kwargs)
        if not _has_c_types((args, kwargs)):
            return NotImplemented
        return (self._mutation if func._schema.is_mutable else self._decomposition)(name, func, args, kwargs)

    def _validation(self, tensor: Tensor) -> bool:
        if is_seeking_a_shortcut():
            return False
        if tensor.dtype != torch.bool or not (validation := validation_under_way()):
            raise NotCompilableError(READS_VALUES)
        valid, complaint = validation
        if tensor.item() != valid:
            raise ValueError(complaint)
        refuse_under_except("a check of its arguments")
        self._nodes.append(Check((self._view(tensor),), valid, complaint))
        return valid

    def _literal(self, tensor: Tensor) -> Tensor:
        """torch.tensor(...) and torch.from_numpy(...): copied in each call, as the step may write to the first."""
        self._lowering.constant(tensor)
        copy: Tensor = self._primitive("clone", torch.ops.aten.clone.default, (tensor,), {})
        if not tensor.untyped_storage().resizable():
            self._from_numpy[self._view(copy).buffer] = tensor, digest(tensor)
        return copy

    def _is_unsized(self, tensor: Tensor) -> bool:
        """Whether the step has made this tensor empty, for an operator to give it its size."""
        return tensor.numel() == 0 and not self.outlives_step(tensor)

    def _decomposition(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if name in DRAWS:
            with self:
                return DRAWS[name](*args, **kwargs)
        if name not in DECOMPOSITIONS:
            return NotImplemented
        written = set(map(id, schemas.written(func, schemas.by_name(func, args, kwargs))))
        expected = func(*map_tensors(lambda x: x.clone() if id(x) in written else x, args), **kwargs)
        count = len(self._nodes)
        with suppress(*_UNHANDLED_FORM):
            with self:
                actual = DECOMPOSITIONS[name](*args, **kwargs)
            if actual is not NotImplemented:
                return self._conform(actual, expected)
        del self._nodes[count:]
        return NotImplemented

    def _primitive(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Runs the operator, and notes it as C if there is any for this form of it, or else as an external call."""
        arguments = schemas.by_name(func, args, kwargs)
        if schemas.has_dynamic_shape(func, arguments):
            cause = "it indexes with a mask" if name == "index" else f"it uses {name}"
            raise NotCompilableError(f"{cause}, so a shape depends on the data")
        written = schemas.written(func, arguments)
        shapes = [None if self._is_unsized(tensor) else tensor.shape for tensor in written]
        for tensor in written:
            self._keep_values(tensor)
        with self._generators.drawing(self._generator_of(arguments)) if schemas.may_draw(func) else nullcontext():
            out = func(*args, **kwargs)
        if any(shape not in (None, tensor.shape) for shape, tensor in zip(shapes, written, strict=True)):
            raise NotCompilableError(f"it resizes a tensor ({name})")
        if (not written or name in MUTATIONS) and self._lowered(name, out, arguments):
            return out
        return self._external(func, args, kwargs, written, out)

    def _generator_of(self, arguments: Arguments) -> torch.Generator | None:
        return arguments.get("generator")

    def _keep_values(self, tensor: Tensor) -> None:
        buffer = self._view(tensor).buffer
        if buffer in self._from_numpy:
            raise NotCompilableError("it writes to a NumPy array through a tensor")
        if buffer.role is not Role.TEMPORARY:
            self._overwritten.append((tensor.data, tensor.detach().clone()))

    def _lowered(self, name: str, out: Any, arguments: Arguments) -> bool:
        if not (self._lowering.supports(name) and isinstance(out, Tensor) and _has_c_types((out, arguments))):
            return False
        self._temporary(out)
        count = len(self._nodes)
        with suppress(*_UNHANDLED_FORM):
            self._lowering.lower(name, out, arguments)
            return True
        del self._nodes[count:]
        return False

    def _external(self, func: Any, args: Any, kwargs: dict[str, Any], written: list[Tensor], out: Any) -> Any:
        if not all(leaf is None or isinstance(leaf, Tensor) for leaf in leaves(out)):
            raise NotCompilableError(f"{READS_VALUES} ({schemas.name_of(func)})")
        refuse_under_except(schemas.name_of(func))
        in_place = set(map(id, written))
        # Each result gets memory of its own, whatever the operator has it share.
        out = map_tensors(lambda tensor: tensor if id(tensor) in in_place else tensor.clone(), out)
        results = [None if leaf is None or id(leaf) in in_place else self._temporary(leaf) for leaf in leaves(out)]
        args, kwargs = map_tensors(self._view, (tuple(args), kwargs))
        inputs = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, View)]
        mutated = [self._view(tensor) for tensor in written]
        has_effects = schemas.may_draw(func) or not (mutated or any(results))  # One without outputs is a check.
        operands = tuple(inputs), tuple(mutated), tuple(results)
        self._nodes.append(External(func._schema.name, func, args, kwargs, *operands, has_effects))
        return out

    def _mutation(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """An in-place or `out=` operator as its pure form and a copy, which fusion puts back together."""
        pure = name.removesuffix("_")
        known = pure in DECOMPOSITIONS or self._lowering.supports(pure)
        with suppress(*_UNHANDLED_FORM), self:
            if name != pure and name in DECOMPOSITIONS:
                return DECOMPOSITIONS[name](*args, **kwargs)
            if known and name not in MUTATIONS and (name != pure or "out" in kwargs):
                target = kwargs["out"] if "out" in kwargs else args[0]
                value = getattr(torch.ops.aten, pure)(*args, **{k: v for k, v in kwargs.items() if k != "out"})
                if value.shape == target.shape and torch.can_cast(value.dtype, target.dtype):
                    return target.copy_(value)
        return NotImplemented

    def _for_each(self, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        operator = torch.ops.aten.linalg_vector_norm if name == "norm" else getattr(Tensor, name)
        results = []
        try:
            with self:
                for position in range(len(args[0])):
                    own = [arg[position] if isinstance(arg, (list, tuple)) else arg for arg in args]
                    scaled = {"value": own.pop()} if name.startswith("addc") and len(own) == 4 else {}
                    results.append(operator(*own, **scaled, **kwargs))
        except TypeError:  # a form that the method lacks, which shows at the first tensor
            return NotImplemented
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


def _layout(tensor: Tensor) -> list[tuple[int, int]]:
    return [(size, stride if size > 1 else 0) for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]


def _has_c_types(tree: Any) -> bool:
    return all(tensor.dtype in C_TYPES for tensor in tensors_in(tree))
