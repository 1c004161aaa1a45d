"""Checks a recording's facts before each call, in microseconds."""

import ctypes
import functools
from collections.abc import Iterable
from typing import Any

from rlrun.kernels.build import load_kernels, read_source
from rlrun.kernels.guards.facts import Change, Check, Fact, Test

_PYTHON_FUNCTIONS = (  # `struct python` in guards.c
    *("PyDict_Next", "PyList_GetItem", "PyObject_Size", "PyObject_CallOneArg"),
    *("PyObject_RichCompareBool", "Py_DecRef", "PyErr_Clear"),
)


@functools.cache
def _library() -> tuple[Any, Any]:
    """`first_failure`, called with the GIL held, and the table of Python's functions that it needs."""
    address = ctypes.cast(load_kernels(read_source("guards.c")).first_failure, ctypes.c_void_p).value or 0
    functions = [ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p) for name in _PYTHON_FUNCTIONS]
    return ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(address), (ctypes.c_void_p * len(functions))(*functions)


class Guard:
    """The facts that a recording rests on. They must hold when this is made."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        self._first_failure, python = _library()
        self._checks: dict[Fact, list[Check]] = {}  # They keep alive the objects that the table points to.
        self._starts: dict[Fact, int] = {}
        self._owners: list[Fact] = []  # of each row in the table
        for fact in facts:
            if checks := fact.checks():
                self._checks[fact], self._starts[fact] = checks, len(self._owners)
                self._owners += [fact] * len(checks)
        self._table = (ctypes.c_ssize_t * 5 * len(self._owners))()
        for fact in self._checks:
            self._write(fact)
        self._header = (ctypes.c_ssize_t * 3)(
            ctypes.addressof(python), ctypes.addressof(self._table), len(self._owners)
        )
        self._address = ctypes.c_void_p(ctypes.addressof(self._header))

    def holds(self) -> bool:
        """Whether the step would read the same as it did when it was recorded."""
        if not (failure := self._first_failure(self._address)):
            return True
        fact = self._owners[failure - 1]
        if not fact.holds():
            return False
        # Something harmless has happened: an equal number has taken a number's place, or an unread attribute has come.
        self._checks[fact] = fact.checks()
        self._write(fact)
        return self.holds()

    def changes(self) -> list[Change]:
        """All that differs from what the step read."""
        return [change for fact in self._checks for change in fact.changes()]

    def _write(self, fact: Fact) -> None:
        for row, (test, holder, key, expected) in enumerate(self._checks[fact], self._starts[fact]):
            number = key if test in (Test.LIST_ITEM, Test.LENGTH) else id(key)
            self._table[row][:] = [test, id(holder), number, id(expected), 0]
