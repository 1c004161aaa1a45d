"""Lazy loading of the names that `rlrun/__init__.py` imports under `TYPE_CHECKING`."""

import ast
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from rlrun.system.platforms import require_supported_system


def lazy_getattr(file: str) -> Callable[[str], Any]:
    """A module-level `__getattr__` that makes one of the static imports in `file` when its name is asked for."""

    def load(name: str) -> Any:
        if name not in (imports := static_imports(file)):
            raise AttributeError(f"module 'rlrun' has no attribute {name!r}")
        module, original_name = imports[name]
        if module != "rlrun.errors":
            require_supported_system()
        return getattr(import_module(module), original_name)

    return load


@cache
def static_imports(file: str) -> dict[str, tuple[str, str]]:
    """For each name that `file` imports under `if TYPE_CHECKING`, its module and its name in that module."""
    (block,) = (node for node in ast.parse(Path(file).read_bytes()).body if isinstance(node, ast.If))
    imports = (node for node in block.body if isinstance(node, ast.ImportFrom))
    return {alias.asname or alias.name: (str(node.module), alias.name) for node in imports for alias in node.names}
