"""An error in a user's code is shown where it happened, and never passes for success."""

import pytest
from commands import command, summary

import rlrun
from rlrun.cli import main
from rlrun.errors import RunFailure

BROKEN = "env=everyday_envs:Broken-v0 env.kwargs.fault="


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (f"{BROKEN}key", 'self.size = {}["size"]'),
        (f"{BROKEN}key env.workers=1", 'self.size = {}["size"]'),
        (f"{BROKEN}type", 'self.size = 1 + "1"'),
        (f"{BROKEN}assert", 'assert fault != "assert"'),
        (f"{BROKEN}exit_in_constructor", "sys.exit()"),  # case 48
        ("env.wrappers=[everyday_envs.BrokenWrapper]", 'self.gain = {}["gain"]'),
        ("callbacks=[{_target_:everyday_envs.Broken,fault:key}]", 'self.size = {}["size"]'),
    ],
)
def test_a_constructors_error_shows_its_traceback(project, capsys, arguments, line):  # case 47
    assert main([*arguments.split(), "tracking.uri=none", "env.copies=independent", "env.action_mask=none"]) == 2
    said = capsys.readouterr().err
    assert 'everyday_envs.py", line' in said and line in said and "building.py" not in said
    assert not list(project.iterdir())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("size = {}['size']", "KeyError: 'size'"),
        ("assert 1 == 2", "assert 1 == 2"),
        ("def broken(:", "SyntaxError"),
        ("import no_such_library", "no_such_library"),
        ("raise SystemExit(0)", "it called sys.exit(0)"),  # case 48
    ],
)
def test_a_modules_error_shows_its_traceback(project, capsys, source, cause):  # case 47
    (project / "mine.py").write_text(f"\n{source}\n")
    assert main(["env=mine:Mine-v0"]) == 2
    said = capsys.readouterr().err
    assert 'mine.py", line 2' in said and cause in said


def test_a_mistaken_argument_for_gymnasium_gets_no_traceback(project, capsys):
    assert main(["env.wrappers=[{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:0}]"]) == 2
    assert "Traceback" not in capsys.readouterr().err


def test_a_sweep_shows_the_traceback(project):  # case 47
    said = command(f"-m {BROKEN}key seed=1,2 tracking.uri=none", expect=2).stderr
    assert 'everyday_envs.py", line' in said


def test_a_module_that_parses_the_command_line_is_named(project):  # case 48
    (project / "mine.py").write_text("import argparse\nargparse.ArgumentParser().parse_args()\n")
    said = command("env=mine:Mine-v0", expect=2).stderr
    assert "env.id=mine:Mine-v0" in said and "parsed sys.argv" in said and "usage: rlrun" not in said


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("exit", r"it called sys\.exit\(\)(?s:.*)everyday_envs\.py"),
        ("exit env.workers=1", r"it called sys\.exit\(\)(?s:.*)everyday_envs\.py"),
        ("no_reward", r"The reward must be one number, not None\.$"),
        ("two_rewards", r"The reward must be one number, not array\(\[1\., 1\.\]\)\.$"),
        ("two_flags", "terminated must be one bool"),
    ],
)
def test_a_step_that_exits_or_answers_amiss_fails_the_run(brief, fault, cause):  # case 48
    with pytest.raises(RunFailure, match=f"env=everyday_envs:Broken-v0: env 0 failed in step: {cause}"):
        brief(f"{BROKEN}{fault} run_dir=run")
    assert summary("run")["status"] == "failed"
    assert main(["check", *f"{BROKEN}{fault}".split()]) == 1


def test_an_exit_on_closing_spoils_nothing(brief, capsys):  # case 48
    assert brief(f"{BROKEN}exit_in_close").summary["status"] == "finished"
    assert "failed as it was closed: it called sys.exit()" in capsys.readouterr().err


def test_an_env_without_a_space_is_refused(brief):  # case 48
    with pytest.raises(rlrun.Refusal, match=r"must set self\.action_space"):
        brief(f"{BROKEN}no_space")
