"""Envs of which two copies cannot be open at once."""

import json

import everyday_envs
import pytest

import rlrun
from rlrun.cli import main
from rlrun.envs import trial

SHARED, CLIENT = "env=everyday_envs:Shared-v0", "env=everyday_envs:Client-v0 env.kwargs.path=simulator"


def test_copies_that_share_a_world_are_refused_and_train_in_workers(brief, project):  # case 45
    with pytest.raises(rlrun.Refusal, match=r"share state(?s:.*)env\.workers=2"):
        brief(f"{SHARED} env.num_envs=2")
    assert not list(project.iterdir())
    run = brief(f"{SHARED} env.num_envs=2 env.workers=2 eval.num_envs=3 eval.episodes=3 eval.every=16")
    assert run.summary["train_return"] == 6 and run.summary["eval_returns"] == [6, 6, 6]


def test_a_simulator_with_one_client_is_refused_and_trains_without_evaluation(brief, capsys):  # case 45
    with pytest.raises(rlrun.Refusal, match=r"one copy at a time(?s:.*)eval\.episodes=0(?s:.*)fcntl\.flock"):
        brief(CLIENT)
    run = brief(f"{CLIENT} env.num_envs=1 eval.episodes=0")
    assert main(["eval", str(run.run_dir), "env.num_envs=4", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["returns"] == [3] * 10


@pytest.mark.slow
def test_a_second_client_that_waits_for_ever_is_found_too(brief, monkeypatch):  # case 45
    monkeypatch.setattr(trial, "_SLOWDOWN", 0)
    monkeypatch.setattr(trial, "_SECONDS_OF_PATIENCE", 4)
    with pytest.raises(rlrun.Refusal, match=r"one copy at a time(?s:.*)still waiting"):
        brief(f"{CLIENT} env.kwargs.waits=true")


@pytest.mark.parametrize(("env", "copies"), [(SHARED, "one_per_process"), (CLIENT, "one")])
def test_check_sees_it(project, capsys, env, copies):  # case 45
    assert main(["check", "--json", "episodes=1", *env.split()]) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["copies"] == copies and len(report["faults"]) == 1 and report["resume_is_exact"]


def test_the_trial_leaves_no_trace_and_only_warns_of_what_it_cannot_tell(brief, monkeypatch, capsys):  # case 45
    monkeypatch.setattr(everyday_envs.Numbered, "made", 0)
    run = brief("env=everyday_envs:Numbered-v0")
    assert (run.summary["train_return"], run.summary["eval_return"]) == (1, 2)
    assert "played different episodes" in capsys.readouterr().err


def test_the_trial_can_be_overruled(brief):  # case 45
    assert brief(f"{SHARED} env.copies=independent").summary["status"] == "finished"


def test_memory_that_evaluation_would_lack_is_warned_of(brief, capsys):  # case 43
    brief("env=own_envs:Careless-v0 env.kwargs.mistake=memory")
    assert capsys.readouterr().err.count("memory that reset(seed=...) does not clear") == 1


def test_a_module_that_only_one_process_can_import_trains_with_a_warning(brief, project, capsys):  # case 45
    (project / "connected.py").write_text(
        "import gymnasium, everyday_envs, tiny_envs\n"
        "simulator = everyday_envs.Client('simulator')\n"
        "class Connected(tiny_envs.Ragged): pass\n"
        "gymnasium.register('Connected-v0', Connected)\n"
    )
    assert brief("env=connected:Connected-v0").summary["status"] == "finished"
    assert "cannot be loaded in a second process" in capsys.readouterr().err
