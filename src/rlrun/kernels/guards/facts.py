"""Pieces of Python state that a step has read. Each can say whether it has changed, and put itself back."""

import pickle
import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, IntEnum
from operator import attrgetter
from types import CellType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

ABSENT: Any = object()
SCALARS = (bool, int, float, complex, str, bytes, type(None), np.generic, Enum)
RandomGenerator = np.random.Generator | np.random.RandomState | np.random.BitGenerator | random.Random

_requires_grad, _tensor_hooks, _attributes = map(attrgetter, ("requires_grad", "_backward_hooks", "__dict__"))


class Test(IntEnum):
    """The tests that `csrc/guards.c` makes, numbered as it numbers them."""

    DICT_ITEM = 0  # holder[key] is expected
    LIST_ITEM = 1  # the same
    LENGTH = 2  # len(holder) == key
    SAME = 3  # key(holder) is expected
    EQUAL = 4  # key(holder) == expected


class Check(NamedTuple):
    """A quick test. If all of a fact's checks pass, it holds. If one fails, it may hold all the same."""

    test: Test
    holder: object
    key: Any
    expected: object = None


class Change(NamedTuple):
    """A difference from what a step read."""

    path: str  # such as PPO.policy.torso.scale
    attribute: str | None = None  # of the fact's holder, if it is one that has changed
    is_switch: bool = False  # from one bool to the other, as between train and eval mode


class Fact(ABC):
    """What `holder` held when a step first read it."""

    def __init__(self, holder: Any, path: str) -> None:
        self.holder, self.path = holder, path

    @abstractmethod
    def holds(self) -> bool:
        """Whether a step would read the same now."""

    @abstractmethod
    def restore(self) -> None:
        """Undo any change."""

    @abstractmethod
    def checks(self) -> list[Check]:
        """The checks that pass for as long as nothing changes from now on. Their number is always the same."""

    def changes(self) -> Iterator[Change]:
        """Each difference from what was read."""
        if not self.holds():
            yield Change(self.path)

    def covers(self, attribute: str | None) -> bool:
        """Whether a change to this attribute of the holder, or with None to the holder itself, would matter."""
        return attribute is None

    def path_of(self, attribute: str | None) -> str:
        """The path of an attribute of the holder, or with None of the holder itself."""
        return ".".join(filter(None, [self.path, attribute]))


class Attributes(Fact):
    """Some entries in the dict of an object's, a class's or a module's attributes. It may matter that one is absent."""

    def __init__(self, holder: dict[str, Any], path: str) -> None:
        super().__init__(holder, path)
        self.read: dict[str, Any] = {}
        self._before = dict(holder)
        self._is_whole = False

    def note(self, names: Iterable[str] | None) -> dict[str, Any]:
        """Add these names, or with None all. Return the entries among them that the step found, by path."""
        self._is_whole |= names is None
        found = {name: self._before.get(name, ABSENT) for name in (self._before if names is None else names)}
        self.read |= found
        return {self.path_of(name): value for name, value in found.items() if value is not ABSENT}

    def holds(self) -> bool:
        return not self._changed()

    def changes(self) -> Iterator[Change]:
        for name in self._changed():
            is_switch = type(self.read.get(name)) is type(self.holder.get(name)) is bool
            yield Change(self.path_of(name), name, is_switch)

    def covers(self, attribute: str | None) -> bool:
        return attribute in self.read

    def restore(self) -> None:
        for name in self._changed():
            self._put(name, self.read.get(name, ABSENT))

    def checks(self) -> list[Check]:
        present = [entry for entry in self.holder.items() if self.read.get(entry[0], ABSENT) is not ABSENT]
        items = [Check(Test.DICT_ITEM, self.holder, *entry) for entry in present]
        return [*items, Check(Test.LENGTH, self.holder, len(self.holder))]

    def _changed(self) -> list[str]:
        read = dict.fromkeys(self.holder, ABSENT) | self.read if self._is_whole else self.read
        now = ((name, before, self.holder.get(name, ABSENT)) for name, before in read.items())
        # A package gains an attribute when one of its modules is first imported.
        return [name for name, old, new in now if not (same(old, new) or (old is ABSENT and type(new) is ModuleType))]

    def _put(self, name: str, value: object) -> None:
        if value is ABSENT:
            del self.holder[name]
        else:
            self.holder[name] = value


class ClassAttributes(Attributes):
    """`Attributes` of a class, which must be told of a change, because it caches them."""

    def __init__(self, holder: dict[str, Any], owner: type) -> None:
        super().__init__(holder, owner.__name__)
        self._owner = owner

    def _put(self, name: str, value: object) -> None:
        if value is ABSENT:
            delattr(self._owner, name)
        else:
            setattr(self._owner, name, value)


class Identity(Fact):
    """An object's class, and the dict that holds its attributes."""

    def __init__(self, holder: object, path: str) -> None:
        super().__init__(holder, path)
        self._class, self._dict = type(holder), vars(holder)

    def holds(self) -> bool:
        return type(self.holder) is self._class and vars(self.holder) is self._dict

    def restore(self) -> None:
        object.__setattr__(self.holder, "__class__", self._class)
        object.__setattr__(self.holder, "__dict__", self._dict)

    def checks(self) -> list[Check]:
        return [
            Check(Test.SAME, self.holder, type, self._class),
            Check(Test.SAME, self.holder, _attributes, self._dict),
        ]


class Contents(Fact):
    """All that a dict, list, set or deque holds."""

    def __init__(self, holder: dict[Any, Any] | list[Any] | set[Any] | deque[Any], path: str) -> None:
        super().__init__(holder, path)
        self.items = _items(holder)

    def holds(self) -> bool:
        return same(self.items, _items(self.holder))

    def restore(self) -> None:
        self.holder.clear()
        if isinstance(self.holder, dict):
            for key, value in self.items:
                self.holder[key] = value
        else:
            (self.holder.update if isinstance(self.holder, set) else self.holder.extend)(self.items)

    def checks(self) -> list[Check]:
        holder = self.holder
        if isinstance(holder, dict | list):
            test = Test.DICT_ITEM if isinstance(holder, dict) else Test.LIST_ITEM
            entries = dict.items(holder) if isinstance(holder, dict) else enumerate(holder)
            return [Check(Test.LENGTH, holder, len(holder)), *(Check(test, holder, *entry) for entry in entries)]
        return [Check(Test.SAME, self, Contents.holds, True)]


class Variable(Fact):
    """A variable that a function closes over, or an attribute in one of an object's `__slots__`."""

    def __init__(self, holder: object, path: str, slot: MemberDescriptorType | None = None) -> None:
        super().__init__(holder, path)
        self._descriptor = slot or vars(CellType)["cell_contents"]
        self.value = self._get(holder)

    def holds(self) -> bool:
        return same(self.value, self._get(self.holder))

    def restore(self) -> None:
        if self.value is ABSENT:
            self._descriptor.__delete__(self.holder)
        else:
            self._descriptor.__set__(self.holder, self.value)

    def checks(self) -> list[Check]:
        return [Check(Test.SAME, self.holder, self._get, self._get(self.holder))]

    def _get(self, holder: object) -> Any:
        try:
            return self._descriptor.__get__(holder)
        except (AttributeError, ValueError):
            return ABSENT


class TensorLayout(Fact):
    """Where a tensor's values are, and whether it takes gradients. The values themselves are read in each call."""

    def __init__(self, holder: Tensor, path: str) -> None:
        super().__init__(holder, path)
        self._data = holder.data  # It keeps the memory, so that no other tensor gets this address.
        self._aspects: list[Callable[[Tensor], Any]] = [Tensor.data_ptr, _requires_grad]
        if holder.ndim > 1:
            self._aspects.append(Tensor.stride)
        self._values = [aspect(holder) for aspect in self._aspects]
        self._requires_grad, self._hooks = holder.requires_grad, _tensor_hooks(holder)

    def holds(self) -> bool:
        hooks = _tensor_hooks(self.holder)
        is_hooked_alike = hooks is self._hooks or not (hooks or self._hooks)
        return is_hooked_alike and self._values == [aspect(self.holder) for aspect in self._aspects]

    def restore(self) -> None:
        if self.holder.grad_fn is not None and not self._requires_grad:
            self.holder.detach_()
        self.holder.data = self._data
        self.holder.requires_grad_(self._requires_grad)
        if self._hooks is None and _tensor_hooks(self.holder):
            _tensor_hooks(self.holder).clear()

    def checks(self) -> list[Check]:
        checks = [Check(Test.EQUAL, self.holder, *aspect) for aspect in zip(self._aspects, self._values, strict=True)]
        if self._requires_grad:
            hooks = _tensor_hooks(self.holder)  # PyTorch makes this dict for the first hook, and then keeps it.
            checks.append(Check(Test.SAME, self.holder, _tensor_hooks, hooks))
            checks.append(Check(Test.LENGTH, () if hooks is None else hooks, len(hooks or ())))
        return checks


class ArrayValues(Fact):
    """The values of a NumPy array, which a recording takes as constants."""

    def __init__(self, holder: np.ndarray, path: str) -> None:
        super().__init__(holder, path)
        self._copy, self._bytes = holder.copy(), holder.tobytes()

    def holds(self) -> bool:
        return bool(self.holder.tobytes() == self._bytes)

    def restore(self) -> None:
        self.holder[...] = self._copy

    def checks(self) -> list[Check]:
        return [Check(Test.EQUAL, self.holder, np.ndarray.tobytes, self._bytes)]


class RandomState(Fact):
    """The state of a generator of NumPy's or Python's. A step that leaves it as it was does not depend on it."""

    def __init__(self, holder: RandomGenerator, path: str) -> None:
        super().__init__(holder, path)
        self._state = self._get()

    def holds(self) -> bool:
        return pickle.dumps(self._state) == pickle.dumps(self._get())  # A state may hold arrays.

    def restore(self) -> None:
        if isinstance(self.holder, random.Random):
            self.holder.setstate(self._state)
        elif isinstance(self.holder, np.random.RandomState):
            self.holder.set_state(self._state)
        else:
            getattr(self.holder, "bit_generator", self.holder).state = self._state

    def checks(self) -> list[Check]:
        return []

    def _get(self) -> Any:
        if isinstance(self.holder, random.Random):
            return self.holder.getstate()
        if isinstance(self.holder, np.random.RandomState):
            return self.holder.get_state(legacy=False)
        return getattr(self.holder, "bit_generator", self.holder).state


def same(old: object, new: object) -> bool:
    """Whether two values are one object, or are equal and cannot change."""
    if old is new or type(old) is not type(new):
        return old is new
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(same, old, new))
    return isinstance(old, SCALARS) and bool(old == new)


def _items(container: Any) -> tuple[Any, ...]:
    return tuple(container.items() if isinstance(container, dict) else container)
