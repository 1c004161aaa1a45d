"""Someone else's run folder runs no code but what its config names, and the command says what that is."""

import json
import shutil
import subprocess
import sys

import pytest
from commands import command
from every_algorithm import CASES

import rlrun

OWN_ENV = "import gymnasium as gym\nimport helper\ngym.register('Own-v0', helper.ENTRY, max_episode_steps=20)\n"
# PyTorch and NumPy look for the first two, and rlrun imports the others.
LURES = ("pynvml", "optree", "safetensors", "filelock")


@pytest.fixture
def lured(train, project):
    run = train("env=cartpole preset=none algo.rollout_steps=16 stop.steps=1 run_dir=run").run_dir
    for name in LURES:
        (run / f"{name}.py").write_text(f"open({str(project / 'sprung')!r}, 'w').close()\nraise ImportError")
    (run / "summary.json").write_text(json.dumps(json.loads((run / "summary.json").read_text()) | {"typed_in": "."}))
    return run


def test_a_folder_is_not_importable_because_its_summary_says_so(lured, project):  # case 55
    command("eval run")
    assert not (project / "sprung").exists()


def test_nor_because_the_command_is_typed_in_it(lured, project):  # case 55
    subprocess.run(["git", "init", "--quiet"], cwd=lured, check=True)
    git = ["git", "-c", "user.name=n", "-c", "user.email=n@example.com"]
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "m"], cwd=lured, check=True)
    subprocess.run([*git, "config", "core.fsmonitor", f"touch {project / 'sprung'}; false"], cwd=lured, check=True)
    arguments = ["resume", ".", "stop.steps=300", "callbacks=[rlrun.Callback]"]
    subprocess.run([sys.executable, "-m", "rlrun", *arguments], cwd=lured, check=True)
    assert not (project / "sprung").exists()


def test_the_command_says_what_a_config_imports_and_from_where(project):  # case 55
    (code := project / "theirs").mkdir()
    (code / "their_env.py").write_text(OWN_ENV)
    (code / "helper.py").write_text("ENTRY = 'gymnasium.envs.classic_control:CartPoleEnv'")
    own = "env=their_env:Own-v0 env.wrappers=[gymnasium.wrappers.FlattenObservation]"
    command(f"{CASES['ppo-discrete']} {own} run_dir=run tracking.uri=none stop.steps=1", cwd=code)
    shutil.move(code, project / "unpacked")
    said = command("eval unpacked/run").stderr
    assert f"importing their_env from {project / 'unpacked/their_env.py'}" in said
    assert "importing gymnasium.wrappers.FlattenObservation from" in said


def test_a_resume_neither_writes_nor_deletes_through_a_folders_links(train, project):
    run = train(f"{CASES['ppo-discrete']} stop.steps=64").run_dir
    (mine := project / "mine").mkdir()
    (mine / "notes.txt").write_text("my notes\n")
    (run / "checkpoints/chunks").symlink_to(mine)
    for name in ("metrics.jsonl", "run.log"):
        (run / name).unlink()
        (run / name).symlink_to(mine / "notes.txt")
    rlrun.resume(run, quiet=True)
    assert (mine / "notes.txt").read_text() == "my notes\n"
