"""The parser of the `rlrun` command: which command runs, with which flags and words."""

import os
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
from commands import RLRUN

from rlrun.aliases import COMMAND_MODULES
from rlrun.cli import main
from rlrun.cli.arguments import Arguments, parse_arguments
from rlrun.cli.parser import parse_command, split_command
from rlrun.errors import Refusal


@pytest.mark.parametrize(
    ("line", "command", "flags", "words"),
    [
        ("algo=ppo -m seed=1,2 --cfg job ~x", "train", {"multirun": True, "cfg": "job"}, "algo=ppo seed=1,2 ~x"),
        ("algo=ppo eval", "train", {}, "algo=ppo eval"),
        ("-cn list seed=1", "train", {"config_name": "list"}, "seed=1"),
        ("--cfg=job -- seed=1", "train", {"cfg": "job"}, "seed=1"),
        ("-cd a x=1 -cp b --config-dir c", "train", {"config_dir": [Path("a"), Path("b"), Path("c")]}, "x=1"),
        ("-cd list -cd b list algo", "list", {"config_dir": [Path("list"), Path("b")]}, "algo"),
        ("list", "list", {"config_dir": []}, ""),
        ("--json eval eval episodes=2", "eval", {"json": True}, "eval episodes=2"),
        ("compare a --json b by=seed", "compare", {"json": True}, "a b by=seed"),
    ],
)
def test_flags_stand_anywhere_and_training_is_the_default(line, command, flags, words):
    parsed, rest = parse_command(*split_command(line.split()))
    assert (parsed.command, rest) == (command, words.split())
    assert flags.items() <= vars(parsed).items()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--multi seed=1,2", "Unknown flag --multi. Did you mean --multirun?"),
        ("eval run --jsn", "Did you mean --json?"),
        ("--json sync run", "Unknown flag --json."),
        ("-m list", "Unknown flag -m."),
        ("check env=cartpole -cp folder", "Unknown flag -cp."),
        ("--cfg", "expected one argument"),
        ("--cfg jobs", "invalid choice"),
        ("--resolve", "go with --cfg"),
        ("list algo env", "at most one group"),
        ("ui prt=1", "Did you mean port?"),
    ],
)
def test_a_mistake_is_refused_in_one_line_unless_help_is_asked_for(line, said, capsys):
    assert main(line.split()) == 2
    (complaint,) = capsys.readouterr().err.splitlines()
    assert said in complaint
    assert main([*line.split(), "--help"]) == 0
    assert "Usage: rlrun" in capsys.readouterr().out


def test_no_arguments_print_the_help(capsys):
    assert main([]) == 0
    assert "Other commands" in capsys.readouterr().out


@pytest.mark.parametrize("name", [module.removeprefix("rlrun.cli.") for module in COMMAND_MODULES])
def test_a_released_commands_own_main_parses_its_arguments_and_runs_it(name, monkeypatch):
    module, calls = import_module(f"rlrun.cli.{name}"), []
    monkeypatch.setattr(module, "run", lambda flags, words: calls.append((flags.command, words)) or 7)
    assert module.main(["list", "x=1"]) == 7
    assert calls == [(name, ["list", "x=1"])]


def test_parse_arguments_sorts_words_keys_flags_and_overrides():
    parsed = parse_arguments(["runs/a=1", "--json", "out=x", "seed=2"], ["out"], ["--json", "--force"], overrides=True)
    assert parsed == Arguments(["runs/a=1"], {"out": "x"}, {"--json"}, ["seed=2"])
    with pytest.raises(Refusal, match="Unknown flag --force"):
        parse_arguments(["--force"])


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_help_into_a_pipe_that_nobody_reads_ends_in_silence(unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    variables = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run([RLRUN, "--help"], stdout=writing, stderr=subprocess.PIPE, env=variables)
    os.close(writing)
    assert done.stderr == b"" and done.returncode in (0, 141)
