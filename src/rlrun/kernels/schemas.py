"""What the recorder needs to know about a PyTorch operator, from its schema and its tags."""

import functools
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.elementwise import Arguments
from rlrun.kernels.trees import map_tensors, tensors_in

# What these operators do is missing from their schemas or their tags.
_UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"}
_UNDECLARED_WRITES = dict.fromkeys(
    ["native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm", "batch_norm_update_stats"],
    ("running_mean", "running_var"),
)
_UNDECLARED_DYNAMIC_SHAPES = {"_pack_padded_sequence", "_nested_tensor_from_mask", "_unique"}

_IN_PLACE_VIEWS = {"squeeze_", "unsqueeze_", "t_", "transpose_", "as_strided_", "detach_"}


@functools.cache
def name_of(func: Any) -> str:
    """`add` for any form of ATen's add, and `library::add` for a custom operator."""
    return str(func._schema.name).removeprefix("aten::")


def is_custom(func: Any) -> bool:
    """Whether the operator is not ATen's, and so may do more than its schema says."""
    return bool(func.namespace != "aten")


@functools.cache
def is_composite(func: Any) -> bool:
    """Whether PyTorch defines the operator by other operators."""
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd"))


@functools.cache
def is_view(func: Any) -> bool:
    """Whether the operator only makes a view, or changes one in place."""
    return bool(func.is_view) or name_of(func) in _UNDECLARED_VIEWS or name_of(func) in _IN_PLACE_VIEWS


@functools.cache
def may_draw(func: Any) -> bool:
    """Whether the operator may take numbers from a random generator."""
    return torch.Tag.nondeterministic_seeded in func.tags or is_custom(func)


def by_name(func: Any, args: Any, kwargs: dict[str, Any]) -> Arguments:
    """All arguments of a call, defaults included, by their names in the schema."""
    named = {parameter.name: parameter.default_value for parameter in func._schema.arguments}
    named.update(zip(named, args, strict=False), **kwargs)
    return named


def written(func: Any, arguments: Arguments) -> list[Tensor]:
    """The tensors that a call changes in place."""
    declared = [each.name for each in func._schema.arguments if each.alias_info and each.alias_info.is_write]
    undeclared = _UNDECLARED_WRITES.get(name_of(func), ()) if arguments.get("training", True) else ()
    return tensors_in([arguments[name] for name in (*declared, *undeclared)])


def has_dynamic_shape(func: Any, arguments: Arguments) -> bool:
    """Whether the shape of a call's result depends on the values of its arguments."""
    name = name_of(func)
    if name == "index":
        return any(index.dtype in (torch.bool, torch.uint8) for index in tensors_in(arguments["indices"]))
    if name == "repeat_interleave":
        return arguments["output_size"] is None
    if torch.Tag.dynamic_output_shape in func.tags or name in _UNDECLARED_DYNAMIC_SHAPES:
        return True
    return is_custom(func) and _declares_dynamic_size(func, arguments)


def _declares_dynamic_size(func: Any, arguments: Arguments) -> bool:
    """A custom operator's fake kernel, if it has one, says so by calling `torch.library.get_ctx`."""
    if not tensors_in(dict(arguments)):
        return False  # With no tensor to send it to the meta device, the operator itself would run.
    if not torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "Meta"):
        return False
    try:
        func(**map_tensors(lambda tensor: torch.empty_like(tensor, device="meta"), dict(arguments)))
    except Exception as error:
        return "get_ctx" in str(error)
    return False
