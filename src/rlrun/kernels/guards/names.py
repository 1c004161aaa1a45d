"""The names that a function's code can read or write, found from its bytecode."""

import dis
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

_LOOKUPS_BY_NAME = {"getattr", "hasattr", "setattr", "delattr"}
_LOOKUPS_OF_ANY = {"vars", "dir", "__dict__", "attrgetter", "methodcaller", "__getattribute__"}
# What follows `getattr` in getattr(owner.part, "name"), with the name written out.
_WITH_CONSTANT_NAME = re.compile(
    r"LOAD_(FAST(_BORROW)?|DEREF|GLOBAL) (LOAD_ATTR )*LOAD_CONST (LOAD_(CONST|SMALL_INT|FAST(_BORROW)?) )?(PRE)?CALL"
)


@dataclass(frozen=True, eq=False)
class Names:
    """The names in one function's code."""

    attributes: frozenset[str] | None  # None if it works their names out as it runs, and so may read any
    globals: frozenset[str] = frozenset()
    modules: frozenset[str] = frozenset()  # that it imports
    is_foreign: bool = False  # whether the code is neither rlrun's nor PyTorch's


@functools.cache
def names_in(code: CodeType, is_foreign: bool) -> Names:
    """The names in `code` and in the comprehensions and functions inside it."""
    codes = list(_with_nested(code))
    constants = [constant for each in codes for constant in each.co_consts]
    constants += [part for constant in constants if isinstance(constant, tuple | frozenset) for part in constant]
    words = {word for text in constants if isinstance(text, str) for word in text.split(".") if word.isidentifier()}
    # Its own name is how it was found, where Python did the finding, as for `__call__`.
    attributes = frozenset({code.co_name, *words, *(name for each in codes for name in each.co_names)})
    if not is_foreign:  # Reading the bytecode is slow, and this code has few globals.
        return Names(attributes, frozenset(code.co_names))
    instructions = [instruction for each in codes for instruction in dis.get_instructions(each)]
    return Names(
        None if attributes & _LOOKUPS_OF_ANY or _computes_a_name(instructions) else attributes,
        frozenset(each.argval for each in instructions if each.opname.endswith("_GLOBAL")),
        frozenset(each.argval for each in instructions if each.opname == "IMPORT_NAME"),
        is_foreign=True,
    )


def lines_that_use(code: CodeType, name: str) -> Iterator[tuple[int, bool]]:
    """Each line of `code` on which `name` stands, and whether it is assigned to there."""
    for instruction in dis.get_instructions(code):
        if instruction.argval == name and instruction.positions and instruction.positions.lineno:
            yield instruction.positions.lineno, instruction.opname.startswith(("STORE", "DELETE"))


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _computes_a_name(instructions: list[dis.Instruction]) -> bool:
    for position, instruction in enumerate(instructions):
        if instruction.opname == "LOAD_GLOBAL" and instruction.argval in _LOOKUPS_BY_NAME:
            following = " ".join(each.opname for each in instructions[position + 1 : position + 12])
            if not _WITH_CONSTANT_NAME.match(following):
                return True
    return False
