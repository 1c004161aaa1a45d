"""What a recording must refuse although no operator shows it, and how a refusal gets past the step's own handlers."""

import ast
import functools
import linecache
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rlrun.kernels import bfloat16
from rlrun.kernels.decompositions import one_hot
from rlrun.kernels.graph import NotCompilableError
from rlrun.kernels.trees import tensors_in

READS_VALUES = "it reads a tensor's value in Python"

_READERS = {Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__dlpack__, Tensor.data_ptr}
_READERS |= {Tensor.__repr__, Tensor.__format__, Tensor.__reduce_ex__, Tensor.untyped_storage, Tensor.storage}
_FROM_DATA = {torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor}
_HOOKS = {Tensor.register_hook, Tensor.register_post_accumulate_grad_hook}
_SET_DATA, _SET_GRAD, _SET_REQUIRES_GRAD = (getattr(Tensor, name).__set__ for name in ("data", "grad", "requires_grad"))


class Refusals:
    """Surrounds a step, and refuses it if its code has caught an error from PyTorch or from the recording.

    What the step did next was the answer to an error that its later calls may not meet.
    """

    def __init__(self) -> None:
        self._first: Exception | None = None

    def note(self, error: Exception) -> None:
        """Tell of an error that is on its way into the step's code."""
        if self._first is None:
            self._first = error

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, raised: BaseException | None, _: object) -> None:
        first = self._first
        if first is None or raised is first or not isinstance(raised, Exception | None):
            return
        if isinstance(first, NotCompilableError):
            raise first
        if raised is None:
            refusal = NotCompilableError(f"it catches an error from PyTorch ({type(first).__name__})")
            raise refusal.with_traceback(first.__traceback__)


def refuse_under_except(what: str) -> None:
    """Refuse an operator that may raise in a later call, if the step's code stands ready to catch that."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if (module, frame.f_code.co_name) == ("rlrun.kernels.recorder", "record"):
            return
        if module.partition(".")[0] not in ("torch", "rlrun"):
            source = "".join(linecache.getlines(frame.f_code.co_filename))
            if any(frame.f_code.co_firstlineno < first <= line <= last for first, last in _tried_lines(source)):
                raise NotCompilableError(f"its except clause could not catch an error from {what} once compiled")


@functools.lru_cache(maxsize=32)
def _tried_lines(source: str) -> list[tuple[int, int]]:
    """The first and last line of each `try` block that has an `except`."""
    with suppress(SyntaxError):  # The file may have been edited since it was imported.
        bodies = [node.body for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Try) and node.handlers]
        return [(body[0].lineno, body[-1].end_lineno or 0) for body in bodies]
    return []


class FunctionGuard(TorchFunctionMode):
    """Catches the ways of reading or changing a tensor that bypass the dispatcher, and would happen only once."""

    def __init__(self, refusals: Refusals, outlives_step: Callable[[Tensor], bool]) -> None:
        super().__init__()
        self._refusals, self._outlives_step = refusals, outlives_step
        self._flags: list[tuple[Tensor, bool]] = []  # each `requires_grad` that the step has set, as it was

    def verify(self) -> None:
        """Refuse the step if it has frozen or thawed a parameter for good."""
        first = {id(tensor): (tensor, flag) for tensor, flag in reversed(self._flags)}
        if any(tensor.requires_grad != flag and isinstance(tensor, nn.Parameter) for tensor, flag in first.values()):
            raise NotCompilableError("it leaves a parameter's requires_grad changed")

    def roll_back(self) -> None:
        for tensor, flag in reversed(self._flags):
            if tensor.is_leaf:
                tensor.requires_grad_(flag)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if cause := self._objection(func, args, kwargs):
            self._refusals.note(refusal := NotCompilableError(cause))
            raise refusal
        if func in (Tensor.requires_grad_, _SET_REQUIRES_GRAD) and args[0].is_leaf:
            self._flags.append((args[0], args[0].requires_grad))
        if func is torch.nn.functional.one_hot:  # PyTorch's own reads the values to check them
            func = one_hot
        if func is torch.lstm:
            func = _lstm_from_cells
        if func is torch.autograd.grad and hasattr(torch.overrides, "redispatch_function"):
            with self:  # A backward pass may run hooks and functions of the user's.
                return torch.overrides.redispatch_function(func, types, args, kwargs)
        return bfloat16.in_place_of(func, args, kwargs)(*args, **kwargs)

    def _objection(self, func: Any, args: Any, kwargs: dict[str, Any]) -> str | None:
        if func in _READERS:
            return READS_VALUES
        if func in _FROM_DATA and tensors_in([x for x in (*args, *kwargs.values()) if isinstance(x, (list, tuple))]):
            return READS_VALUES
        if func in (Tensor.backward, torch.autograd.backward):
            return "it calls backward() rather than torch.autograd.grad()"
        if func == _SET_DATA and self._outlives_step(args[0]):
            return "it rebinds a tensor's .data"
        if func == _SET_GRAD and self._outlives_step(args[0]) and args[1] is not args[0].grad:
            return "it sets a tensor's .grad"
        if func in _HOOKS and args[0].is_leaf and self._outlives_step(args[0]):
            return "it adds a hook to a parameter"
        return None


def _lstm_from_cells(*args: Any, **kwargs: Any) -> Any:
    """PyTorch's LSTM as matrix products and gates. oneDNN's would hide them in one operator."""
    enabled = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(False)
    try:
        return torch.lstm(*args, **kwargs)
    finally:
        torch._C._set_mkldnn_enabled(enabled)
