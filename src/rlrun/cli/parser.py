"""The command-line parser: one argparse subcommand for each command, with training as the default."""

from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from rlrun.cli.arguments import FlagParser, refuse_unknown_flags

DEFAULT_COMMAND = "train"
COMMANDS = {
    "resume": "continue a run, or what is left of a sweep",
    "eval": "score a run's policy",
    "play": "watch a run's policy, or record it",
    "export": "write a run's policy as ONNX",
    "record": "write a run's episodes as a Minari data set",
    "tune": "search for hyperparameters",
    "compare": "tell which settings score better, with intervals",
    "check": "look an env over before training on it",
    "zoo": "turn an RL Zoo hyperparameter entry into an experiment",
    "sync": "send to MLflow what it lacks",
    "ui": "open the MLflow UI on this store",
    "list": "show what can be chosen",
}

_SWITCH: dict[str, Any] = {"action": "store_true"}
_CONFIG_DIRS: dict[str, Any] = {"action": "append", "type": Path, "default": [], "dest": "config_dir"}

# Each flag's spellings, the commands that take it, and its arguments for `add_argument`.
_FLAGS: list[tuple[list[str], list[str], dict[str, Any]]] = [
    (["-m", "--multirun"], ["train"], _SWITCH),
    (["-c", "--cfg"], ["train"], {"choices": ["job", "hydra", "all"]}),
    (["-p", "--package"], ["train"], {}),
    (["--resolve"], ["train"], _SWITCH),  # Hydra's flag; --cfg job always resolves here.
    (["-sc", "--shell-completion"], ["train"], _SWITCH),
    (["--version"], ["train"], _SWITCH),
    (["-cd", "--config-dir"], ["train", "tune", "check", "list"], _CONFIG_DIRS),
    (["-cp", "--config-path"], ["train", "tune"], _CONFIG_DIRS),
    (["-cn", "--config-name"], ["train", "tune"], {"default": "config"}),
    (["--json"], ["eval", "compare", "check"], _SWITCH),
    (["--force"], ["play", "export", "zoo"], _SWITCH),
]


def build_parser() -> FlagParser:
    """The parser of every command's flags. It declares no positionals, so that flags may stand between them."""
    parser = FlagParser()
    subcommands = parser.add_subparsers(dest="command", required=True)
    subparsers = {name: subcommands.add_parser(name) for name in (DEFAULT_COMMAND, *COMMANDS)}
    for spellings, commands, options in _FLAGS:
        for name in commands:
            subparsers[name].add_argument(*spellings, **options)
    return parser


def split_command(args: Sequence[str]) -> tuple[str, list[str]]:
    """The command's name and its arguments. argparse has no default subcommand, and allows no flag before one."""
    takes_value = {flag for spellings, _, options in _FLAGS if options is not _SWITCH for flag in spellings}
    for index, (previous, arg) in enumerate(zip(["", *args], args, strict=False)):
        if not arg.startswith("-") and previous not in takes_value:
            if arg in COMMANDS:
                return arg, [*args[:index], *args[index + 1 :]]
            break
    return DEFAULT_COMMAND, list(args)


def parse_command(name: str, args: Sequence[str]) -> tuple[Namespace, list[str]]:
    """A command's flags, and its other arguments in the order typed: runs, `key=value` pairs and overrides."""
    flags, words = build_parser().parse_known_args([name, *args])
    end_of_flags = words.index("--") if "--" in words else len(words)
    known = [flag for spellings, commands, _ in _FLAGS if name in commands for flag in spellings]
    refuse_unknown_flags(words[:end_of_flags], known)
    return flags, words[:end_of_flags] + words[end_of_flags + 1 :]


def run_command(name: str, args: Sequence[str]) -> int:
    """Run one command, or print its help, and return its exit status. Only that command's module is imported."""
    module = import_module(f"rlrun.cli.{name}")
    if "--help" not in args and "-h" not in args:  # Help wins over any mistake beside it.
        return int(module.run(*parse_command(name, args)))
    print(str(module.__doc__).strip())
    if name == DEFAULT_COMMAND:
        print("\nOther commands, each with its own --help:")
        print("\n".join(f"  rlrun {other:<8} {summary}" for other, summary in COMMANDS.items()))
    return 0
