"""A module of the user's as an option of `algo`, so that `algo=my_ppo` needs my_ppo.py and no config file."""

import inspect
import re
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from rlrun import passed
from rlrun.config import registry
from rlrun.config.own_settings import own_defaults
from rlrun.config.references import escaped
from rlrun.config.yaml_files import dump
from rlrun.errors import Refusal
from rlrun.importing import import_module, import_object
from rlrun.system.own_code import import_from_working_folder

_ALGORITHM = "rlrun.algorithms.base.Algorithm"  # by name, since importing it would load torch


def is_module_option(path: str) -> bool:
    """Whether a config's path, such as algo/my_ppo, names a module in the working folder, or a class in any module."""
    group, _, option = path.partition("/")
    if group == "algo" and passed.is_name(option):
        return True
    if group != "algo" or not all(word.isidentifier() for word in option.split(".")):
        return False
    if option.endswith((".py", ".yaml", ".yml")):
        return False
    return "." in option or getattr(PathFinder.find_spec(option, [str(Path.cwd())]), "origin", None) is not None


def module_option_text(path: str) -> str:
    """The config file that such an option stands for. This imports the user's module."""
    option = path.removeprefix("algo/")
    import_from_working_folder(Path.cwd())
    target = option if "." in option or passed.is_name(option) else f"{option}.{_only_algorithm_in(option)}"
    extended = extended_option(import_object(target, "algo"), option)
    # Where its Settings give an inherited key a new default, that is the option's own value.
    built_in = registry.entry("algo", extended).settings.model_fields
    defaults = own_defaults("algo", target)
    values = {
        key: value
        for key, value in defaults.items()
        if key in built_in and (built_in[key].is_required() or value != built_in[key].default)
    }
    algo = {"name": option.removeprefix("__main__."), "_target_": target, **escaped(values)}
    return "# @package _global_\n" + dump({"defaults": [extended, "_self_"], "algo": algo})


def _only_algorithm_in(module: str) -> str:
    members = vars(import_module(module, f"algo={module}")).items()
    own = {name: kind for name, kind in members if isinstance(kind, type) and kind.__module__.split(".")[0] == module}
    names = [name for name, kind in own.items() if _ALGORITHM in map(_path, kind.__mro__)]
    if not names:
        raise Refusal(f"algo={module}: that module defines no algorithm. See `rlrun list algo` for the built-in ones.")
    if len(names) > 1:
        choices = " or ".join(f"algo={module}.{name}" for name in names)
        raise Refusal(f"algo={module}: that module defines several algorithms. Name one: {choices}.")
    return names[0]


def extended_option(kind: object, option: str) -> str:
    """The registered option whose class is the nearest base of `kind`."""
    bases = kind.__mro__ if isinstance(kind, type) else ()
    for position, base in enumerate(bases):
        if sharing := registry.options_built_by("algo", _path(base)):
            # Options may share a class: rlrun.DDPG is rlrun.TD3. Only the subclass's source tells which was meant.
            words = [*_written_bases(bases[:position]), base.__name__]
            meant = (name for word in words for name in sharing if name.replace("_", "") == word.lower())
            return next(meant, sharing[0])
    raise Refusal(
        f"algo={option} is not a subclass of a built-in algorithm such as rlrun.PPO, so it has no keys to inherit. "
        "Give it a file algo/NAME.yaml with its keys, in a folder that --config-dir names."
    )


def _written_bases(kinds: tuple[type, ...]) -> list[str]:
    words: list[str] = []
    for kind in kinds:
        with suppress(OSError, TypeError):  # A class that was typed at a prompt has no source.
            header = re.search(r"class \w+\(([^)]*)", inspect.getsource(kind))
            words += re.findall(r"\w+", header[1]) if header else []
    return words


def _path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
