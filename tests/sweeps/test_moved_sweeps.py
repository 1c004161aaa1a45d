"""Sweeps that are resumed somewhere else, and sweeps that someone else has made."""

import json
import shutil

import pytest
from commands import command, summary
from sweeps.props import SMALL

pytestmark = pytest.mark.slow  # Each needs a process that has imported nothing yet.

OWN_ENV = """
from pathlib import Path
from tiny_envs import Tiny, registered

@registered
class Shop(Tiny):
    def play(self, action):
        return float(Path("price.txt").read_text()), True, False
"""
TRAP = "open({!r}, 'w').close()\nraise ImportError\n"
HALF_DONE = f"-m {SMALL} seed=1 stop.steps=32 tracking.uri=none run_dir=runs/sweep"


def edit_sweep(sweep, **changes):
    saved = json.loads((sweep / "sweep.json").read_text())
    (sweep / "sweep.json").write_text(json.dumps(saved | changes))
    return saved


def test_a_sweep_with_an_own_env_goes_on_wherever_it_or_its_project_is_moved(tmp_path):  # case 54
    project, far = tmp_path / "project", tmp_path / "far/away"
    project.mkdir()
    far.mkdir(parents=True)
    (project / "shop.py").write_text(OWN_ENV)
    (project / "price.txt").write_text("7")
    command(f"{HALF_DONE} env.id=shop:Shop-v0", project)

    moved = shutil.copytree(project / "runs/sweep", far / "sweep")
    assert "no module shop" in command("resume sweep stop.steps=64", far, expect=1).stdout
    command(f"resume {moved} stop.steps=64", project)
    assert (summary(moved / "0")["steps"], summary(moved / "0")["eval_return"]) == (64, 7)

    project = project.rename(tmp_path / "renamed")
    assert f"from {project}/shop.py" in command(f"resume {project}/runs/sweep stop.steps=64", far).stderr
    assert summary(project / "runs/sweep/0")["steps"] == 64


def test_a_strangers_sweep_runs_no_code_that_its_config_does_not_name(tmp_path):  # case 55
    command(HALF_DONE, tmp_path)
    sweep, sprung = tmp_path / "runs/sweep", tmp_path / "sprung"
    for module in ("pynvml", "torch", "submitit", "sympy"):
        (sweep / f"{module}.py").write_text(TRAP.format(str(sprung)))
    edit_sweep(sweep, typed_in=".", typed_in_absolute=str(sweep))
    command("resume runs/sweep stop.steps=64", tmp_path)
    command("resume . stop.steps=96 hydra/launcher=submitit_local", sweep)
    assert summary(sweep / "0")["steps"] == 96 and not sprung.exists()
