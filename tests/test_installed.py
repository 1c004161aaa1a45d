"""The main job runs from an installed copy, away from the checkout."""

import os
import sys
from pathlib import Path

import pytest
from commands import summary
from installing import install, run

ROOT = Path(__file__).parents[1]


def wheel_from_sdist(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)  # The sdist, then its wheel.
    return next(folder.glob("*.whl"))


def git_url(_folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel_from_sdist, git_url])
def test_breakout_trains(project, source):
    venv = project / "venv"
    site = install(source(project / "dist"), venv)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    where = "from rlrun.config.library import BUILT_IN; print(BUILT_IN)"
    assert run(venv / "bin/python", "-c", where, env=env).startswith(str(site))

    job = "algo=ppo env=breakout stop.steps=1 algo.rollout_steps=16 eval.episodes=1 eval.max_steps=20 run_dir=run"
    printed = run(venv / "bin/rlrun", *job.split(), env=env)
    assert "preset=ppo_atari" in printed and "plain PyTorch" not in printed
    assert summary("run")["updates"] == 4 and summary("run")["mlflow_run_id"] in printed
