"""The `rlrun` command. Each subcommand is a module whose docstring is its help and which has a `main`."""

import signal
import sys
from importlib import import_module
from types import FrameType

from rlrun.errors import Refusal, RunFailure, explain

COMMANDS = {
    "resume": "continue a run, or what is left of a sweep",
    "eval": "score a run's policy",
    "play": "watch a run's policy, or record it",
    "export": "write a run's policy as ONNX",
    "tune": "search for hyperparameters",
    "compare": "tell which settings score better, with intervals",
    "check": "look an env over before training on it",
    "sync": "send to MLflow what it lacks",
    "ui": "open the MLflow UI on this store",
    "list": "show what can be chosen",
}
_FLAGS_WITH_A_VALUE = (
    *("-cd", "--config-dir", "-cp", "--config-path", "-cn", "--config-name"),
    *("-c", "--cfg", "-p", "--package"),
)


def main(argv: list[str] | None = None) -> int:
    args = [*(sys.argv[1:] if argv is None else argv)]  # Not `list`, which here may name the submodule.
    signal.signal(signal.SIGTERM, _exit_cleanly)
    try:
        return _dispatch(args)
    except Refusal as refusal:
        print(f"rlrun: {refusal}", file=sys.stderr)
        return 2
    except RunFailure as failure:
        print(f"rlrun: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except SystemExit as ending:  # rlrun's own passes through `explain`.
        print(f"rlrun: your code ended the command: {explain(ending)}", file=sys.stderr)
        return 1


def _dispatch(args: list[str]) -> int:
    words = [i for i, arg in enumerate(args) if arg[:1] != "-" and not (i and args[i - 1] in _FLAGS_WITH_A_VALUE)]
    name = args.pop(words[0]) if words and args[words[0]] in COMMANDS else "train"
    command = import_module(f"rlrun.cli.{name}")
    if "--help" in args or "-h" in args or (name == "train" and not args):
        print(str(command.__doc__).strip())
        if name == "train":
            print("\nOther commands, each with its own --help:")
            print("\n".join(f"  rlrun {word:<8} {summary}" for word, summary in COMMANDS.items()))
        return 0
    return int(command.main(args))


def _exit_cleanly(number: int, _frame: FrameType | None) -> None:
    """Python's default for SIGTERM skips `finally` blocks, which would leave processes behind."""
    raise SystemExit(128 + number)
