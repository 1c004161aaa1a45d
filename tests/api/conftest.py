import subprocess
import sys

import pytest


@pytest.fixture
def tiny(project):
    """The config of a run of 64 steps, with no MLflow. It names no env."""
    sizes = {"env.num_envs": 2, "algo.rollout_steps": 8, "algo.batch_size": 16, "algo.epochs": 1, "model.hidden": [8]}
    return {"steps": 64, "fast": False, "tracking.uri": "none", "eval.every": 0, "eval.episodes": 2, **sizes}


@pytest.fixture
def untried(tiny):
    """The same, without the trial of a user's env, which starts a process."""
    return tiny | {"env.copies": "independent", "env.action_mask": "none"}


@pytest.fixture
def script(project):
    """Runs a text as a script in a new process, and returns what it printed."""

    def run(text, name="study.py"):
        (project / name).write_text(text)
        done = subprocess.run([sys.executable, name], capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run
