"""Nested dicts, lists, tuples and NamedTuples of tensors."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor


def map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    """A copy of the tree with `function` applied to each tensor."""
    return map_instances(Tensor, function, tree)


def map_instances(kind: type, function: Callable[[Any], Any], tree: Any) -> Any:
    """A copy of the tree with `function` applied to each leaf of this type."""
    if isinstance(tree, kind):
        return function(tree)
    if isinstance(tree, dict):
        return {key: map_instances(kind, function, value) for key, value in tree.items()}
    if isinstance(tree, (tuple, list)):
        items = [map_instances(kind, function, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return tree


def leaves(tree: Any) -> list[Any]:
    """Everything in the tree that is not a container, in order."""
    if isinstance(tree, (dict, tuple, list)):
        return [leaf for item in (tree.values() if isinstance(tree, dict) else tree) for leaf in leaves(item)]
    return [tree]


def tensors_in(tree: Any) -> list[Tensor]:
    """The tree's tensors, in order."""
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def describe(items: Iterable[Any], signature: list[Any], addresses: list[int]) -> None:
    """Appends all that a program is specialised on to `signature`, and each tensor's address to `addresses`.

    This runs on every call of a compiled step, hence the single pass and the flat lists.
    """
    for item in items:
        if isinstance(item, Tensor):
            signature.append((item.shape, item.stride(), item.dtype, item.is_cpu))
            addresses.append(item.data_ptr())
        elif isinstance(item, dict):
            signature.append((dict, *item))
            describe(item.values(), signature, addresses)
        elif isinstance(item, (tuple, list)):
            signature.append((type(item), len(item)))
            describe(item, signature, addresses)
        else:
            signature.append((type(item), item))  # the type tells True from 1 from 1.0


def with_fresh_containers(tree: Any) -> Any:
    """The same tensors in new dicts and lists, so that a caller who edits a result does not edit the next."""
    kind = type(tree)
    if kind is dict:
        return {key: v if type(v) is Tensor else with_fresh_containers(v) for key, v in tree.items()}
    if tree is None or kind is Tensor or not isinstance(tree, (tuple, list)):
        return tree
    items = [item if type(item) is Tensor else with_fresh_containers(item) for item in tree]
    return kind._make(items) if hasattr(kind, "_make") else kind(items)
