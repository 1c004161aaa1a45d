"""Finds the methods of a user's algorithm, replay or callback that nothing will call, by reading their bytecode."""

import difflib
import dis
import functools
import gc
import inspect
import logging
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import CodeType, FunctionType, ModuleType

from rlrun.algorithms.name_clashes import built_in_base
from rlrun.config.registry import ALGORITHMS
from rlrun.errors import Refusal
from rlrun.importing import import_object
from rlrun.replay.base import Replay
from rlrun.training.callbacks import Callback

_LIBRARIES = {"rlrun", "torch", "numpy", "gymnasium", "pydantic", *sys.stdlib_module_names}
# Names that are meant as hooks, here or in other RL libraries. Any other may be a helper for use after the run.
_CALLBACK_HOOK = re.compile(r"_*(on|before|after|pre|post)(_|[A-Z])|_*(init_callback|step|setup|teardown)$|__call__$")
_ALGORITHM_HOOK = re.compile(
    r"_*on_|make_(actor|policy|critic|model|net|q|head|value)|"
    r"(.*_)?(loss|losses|objective|update|learn|train|step|forward|act|action|actions|advantages?|returns"
    r"|rewards?|targets?|gae)(_|$)"
)

log = logging.getLogger(__name__)


def refuse_dead_methods(algorithm: object, callbacks: Sequence[Callback]) -> None:
    """Refuse a method that looks like a hook and is never called. Warn of any other unused public method."""
    owners = [algorithm, *callbacks]
    if isinstance(replay := getattr(algorithm, "replay", None), Replay):
        owners.append(replay)
    for owner in owners:
        kind = type(owner)
        for name, definer in _uncalled_methods(kind, [type(other) for other in owners]).items():
            problem = f"{definer.__name__}.{name} would never be called"
            if inspect.getattr_static(kind, name) is not vars(definer)[name]:
                raise Refusal(
                    f"{problem}, because that of {built_in_base(kind).__name__} comes before it. "
                    f"Put {definer.__name__} first among the bases of {kind.__name__}."
                )
            hooks = _hooks(kind)
            if _is_meant_as_hook(name, kind, hooks):
                near = "".join(f" Did you mean {hook}?" for hook in difflib.get_close_matches(name, hooks, 1, 0.7))
                raise Refusal(
                    f"{problem}: {built_in_base(kind).__name__} has no such method, and your own code does not use "
                    f"it.{near}\nCall it from a method that you override, or remove it. "
                    f"You can override {', '.join(hooks)}."
                )
            if not name.startswith("_"):
                log.warning("%s: neither rlrun nor your own code uses it.", problem)


def _uncalled_methods(kind: type, in_run: list[type]) -> dict[str, type]:
    """By name, each with the class that defines it."""
    inherited = {name for base in kind.__mro__ if not _is_own(base) for name in vars(base)}
    uncalled = {}
    for definer in filter(_is_own, kind.__mro__):
        for name, member in vars(definer).items():
            is_special = name.startswith("__") and name != "__call__"
            if is_special or isinstance(member, property | functools.cached_property) or not _functions(member):
                continue
            # A class may give a method a second name, as in `on_start = on_end = _report`, or list it in a table.
            has_alias = sum(other is member for other in _with_items(vars(definer).values())) > 1
            first = next(base for base in kind.__mro__ if name in vars(base))
            is_new = first is definer and name not in inherited and not has_alias
            is_hidden = not _is_own(first) and not getattr(member, "__isabstractmethod__", False)
            if (is_new or is_hidden) and not _is_used(name, kind, in_run):
                uncalled[name] = definer
    return uncalled


def _is_used(name: str, kind: type, in_run: list[type]) -> bool:
    """Whether the user's code that this run can reach reads a method of `kind`, from outside that method."""
    own_methods = {
        function: attribute
        for definer in filter(_is_own, kind.__mro__)
        for attribute, member in vars(definer).items()
        for function in _functions(member)
    }
    for function in _reachable_functions(in_run):
        if own_methods.get(function) == name:
            continue
        if any(_reads(code, name, function in own_methods) for code in _with_nested(function.__code__)):
            return True
    return False


def _reads(code: CodeType, name: str, is_method: bool) -> bool:
    """Whether code may read the attribute `name`. In a class's own method, `self.settings.loss` is not its `loss`."""
    if "getattr" in code.co_names and any(_may_spell(text, name) for text in code.co_consts):
        return True
    steps = list(dis.get_instructions(code))
    for before, source, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            if step.argval == name and not (is_method and source.opname == "LOAD_ATTR"):
                return True
        elif (before.argval, source.argval) == ("getattr", "self") and step.opname != "LOAD_CONST":
            return True  # The name is only known at run time.
    return False


def _may_spell(text: object, name: str) -> bool:
    """Whether a constant may be a name for `getattr`, or the start of one."""
    return isinstance(text, str) and (text == name or (text.endswith("_") and name.startswith(text)))


def _reachable_functions(roots: Iterable[object]) -> set[FunctionType]:
    """The user's functions in these classes, and in whatever those name or close over."""
    functions: set[FunctionType] = set()
    waiting, seen = list(roots), set()
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, type):
            waiting += [member for base in part.__mro__ if _is_own(base) for member in vars(base).values()]
        for function in _functions(part):
            functions.add(function)
            names = {name for code in _with_nested(function.__code__) for name in code.co_names}
            named = [function.__globals__[name] for name in names & function.__globals__.keys()]
            modules = [module for module in [*named, *map(sys.modules.get, names)] if isinstance(module, ModuleType)]
            waiting += [*named, *gc.get_referents(*function.__closure__ or ())]  # A cell may be empty.
            waiting += [vars(module)[name] for module in modules for name in names & vars(module).keys()]
    return functions


def _functions(member: object) -> list[FunctionType]:
    """The user's functions behind a class's member, through decorators and descriptors."""
    if isinstance(member, property):
        inner: list[object] = [member.fget, member.fset]
    elif isinstance(member, functools.cached_property | functools.partial | functools.partialmethod):
        inner = [member.func]
    elif isinstance(member, staticmethod | classmethod):
        inner = [member.__func__]
    else:
        inner = [getattr(member, "__wrapped__", None)] if isinstance(member, FunctionType) else []
    own = [member] if isinstance(member, FunctionType) and _is_own(member) else []
    return own + [function for each in inner if each is not None for function in _functions(each)]


def _with_items(members: Collection[object]) -> list[object]:
    return [*members, *gc.get_referents(*(member for member in members if isinstance(member, dict | list | tuple)))]


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _is_own(definition: type | FunctionType) -> bool:
    return str(definition.__module__).partition(".")[0] not in _LIBRARIES


def _hooks(kind: type) -> list[str]:
    """The public methods that a class inherits from rlrun."""
    members = (item for base in built_in_base(kind).__mro__ for item in vars(base).items())
    return sorted({name for name, member in members if inspect.isfunction(member) and name[0] != "_"})


def _is_meant_as_hook(name: str, kind: type, hooks: list[str]) -> bool:
    if difflib.get_close_matches(name.strip("_"), hooks, cutoff=0.8):
        return True
    if issubclass(kind, Callback):
        return bool(_CALLBACK_HOOK.match(name))
    others = (import_object(str(entry.target), "algo._target_") for entry in ALGORITHMS.values())
    return bool(_ALGORITHM_HOOK.match(name)) or any(name in _hooks(other) for other in others)
