"""Prints the names that the importable rlrun offers. Run it once for each release, with that release installed.

python tests/compatibility/freeze_names.py > tests/compatibility/names/COMMIT.yaml
"""

import ast
import inspect
import io
import json
import logging
import pkgutil
import re
import signal
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, TypeVar
from unittest import mock

import yaml

import rlrun
import rlrun.cli

GROUPS_WITH_KEYS = ("algo", "env", "model", "replay", "optimizer")
# What an option needs beside it to make a whole config.
COMPANIONS = {
    "env=atari": ["env.game=pong"],
    "env=gym": ["env.id=CartPole-v1"],
    "model=encoder": ["model.source=run"],
    "replay=uniform": ["algo=dqn"],
    "replay=prioritized": ["algo=dqn"],
}


class Answer(NamedTuple):
    status: int
    out: str
    err: str


def command(*args):
    """`rlrun ARGS`, in this process."""
    out, err, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            status = rlrun.cli.main(list(args))
    except SystemExit as ending:
        status = ending.code
    finally:
        signal.signal(signal.SIGTERM, handler)
    return Answer(status, out.getvalue(), err.getvalue())


def output(*args):
    answer = command(*args)
    assert answer.status == 0, f"rlrun {' '.join(args)}\n{answer.err}"
    return answer.out


def python_names():
    """By module, what each public name is: see `described`."""
    names = ["rlrun", *(found.name for found in pkgutil.walk_packages(rlrun.__path__, "rlrun."))]
    modules = [import_module(name) for name in names if "._" not in name]
    return {
        module.__name__: {name: described(value, module) for name, value in public_values(module).items()}
        for module in modules
    }


def public_values(module):
    """What the module defines or lists in `__all__`, and not what it only imports."""
    names = list(vars(module).get("__all__", []))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names += [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    values = {name: getattr(module, name) for name in names if not name.startswith("_") and hasattr(module, name)}
    return {name: value for name, value in values.items() if not isinstance(value, logging.Logger | TypeVar)}


def described(value, module):
    """A function is its arguments, a class its own members, its constructor `()` and its bases, and all else empty."""
    if not (inspect.isclass(value) and is_ours(value)):
        return arguments(value)
    if value.__module__ != module.__name__:
        return {"bases": [full_name(value)]}
    members = {name: arguments(getattr(value, name, None)) for name in own_members(value)}
    if any(is_ours(vars(value).get(name)) for name in ("__init__", "__new__")) or hasattr(value, "_fields"):
        members["()"] = bare_signature(value)
    bases = [full_name(base) for base in value.__bases__ if is_ours(base)]
    return members | ({"bases": bases} if bases else {})


def own_members(cls):
    names = [*inspect.get_annotations(cls), *vars(cls)]
    return [name for name in names if name == "__call__" or not name.startswith(("_", "model_"))]


def arguments(value):
    return bare_signature(value) if inspect.isroutine(inspect.unwrap(value)) and is_ours(value) else ""


def bare_signature(function):
    """As in `(run, checkpoint=..., *, quiet=...)`."""
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("rlrun")


def full_name(cls):
    return f"{cls.__module__}.{cls.__name__}"


def commands():
    """By command, the flags and keys that it takes, each with a value if it needs one."""
    return {name: {"takes": taken_by(name), "help": words_of_help(name)} for name in ["train", *rlrun.cli.COMMANDS]}


def taken_by(name):
    """The command's flags from the parser's table, and its keys as it sorts its words."""
    words = [
        flag + ("" if options.get("action") == "store_true" else f" {next(iter(options.get('choices', '.')))}")
        for spellings, commands, options in import_module("rlrun.cli.parser")._FLAGS
        if name in commands
        for flag in spellings
    ]

    def note_keys(_words, keys=(), **_):
        words.extend(f"{key}=1" for key in keys)
        raise StopIteration

    module = import_module(f"rlrun.cli.{name}")
    if hasattr(module, "Arguments"):
        with mock.patch.object(module.Arguments, "from_words", note_keys), suppress(StopIteration):
            module.main([])
    return words


def typed(name):
    return [] if name == "train" else [name]


def words_of_help(name):
    """The flags and keys in the command's line of usage, and in the first column of its table."""
    text = output(*typed(name), "--help").partition("Other commands")[0]
    usage = re.findall(r"([a-z][\w.]*)=", re.search(r"^Usage: .*", text, re.MULTILINE)[0])
    column = re.findall(r"^  (?!rlrun )([a-z][\w.]*\w)(?:=\S+)?  ", text, re.MULTILINE)
    flags = re.findall(r"(?<![\w-])(?<!`rlrun )--?[a-z][a-z-]*", text)
    return sorted({*usage, *column, *flags} - {"key", "env.key"})


def options():
    """By group, what `rlrun list` shows."""
    groups = re.findall(r"^(\w+):\n((?:  .*\n)*)", output("list"), re.MULTILINE)
    return {group: re.findall(r"^  (\S+)", lines, re.MULTILINE) for group, lines in groups}


def config_keys():
    """By choice of options, an override for each key that the choice brings, with its default value."""

    def printed(*choice):
        return yaml.safe_load(output(*choice, "--cfg", "job"))

    def overrides(tree, prefix=""):
        for key, value in tree.items():
            if isinstance(value, dict) and value:
                yield from overrides(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}=" + json.dumps(value, separators=(",", ":")).replace('"', "")

    groups = (*GROUPS_WITH_KEYS, "experiment")
    run = {key: value for key, value in printed("preset=none").items() if key not in groups}
    keys, listed = {"preset=none": list(overrides(run))}, options()
    for group in GROUPS_WITH_KEYS:
        for option in listed[group]:
            choice = [f"{group}={option}", *COMPANIONS.get(f"{group}={option}", [])]
            keys[" ".join(choice)] = list(overrides({group: printed(*choice)[group]}))
    return keys


def result_keys():
    """The keys of what a run leaves and what the commands print as JSON. It trains in the current folder."""
    job = "steps=128 algo.rollout_steps=16 env.num_envs=2 preset=none eval.episodes=1 fast=false tracking.uri=none"
    for seed in (0, 1):
        rlrun.train([*job.split(), f"seed={seed}", f"run_dir=runs/{seed}", "stop.steps=64"], quiet=True)
        rlrun.resume(f"runs/{seed}", quiet=True)
    summary = json.loads(Path("runs/0/summary.json").read_text())
    rows = map(json.loads, Path("runs/0/metrics.jsonl").read_text().splitlines())
    comparison = json.loads(output("compare", "runs", "--json"))
    documents = {
        "summary.json": summary,
        "summary.json: resumes": summary["resumes"][0],
        "metrics.jsonl": {name for row in rows for name in row},
        "eval --json": json.loads(output("eval", "runs/0", "--json")),
        "check --json": json.loads(output("check", "env=cartpole", "episodes=1", "--json")),
        "compare --json": comparison,
        "compare --json: groups": comparison["groups"][0],
    }
    return {name: sorted(keys) for name, keys in documents.items()}


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        names = {
            "python": python_names(),
            "commands": commands(),
            "options": options(),
            "config": config_keys(),
            "results": result_keys(),
        }
    print("# Written by freeze_names.py from the release itself. Never edit it.")
    yaml.safe_dump(names, sys.stdout, default_flow_style=None, sort_keys=False, width=120)


if __name__ == "__main__":
    main()
