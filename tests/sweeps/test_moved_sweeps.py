"""Sweeps that are resumed somewhere else, and sweeps that someone else has made."""

import json
import shutil

import pytest
from commands import command, summary
from sweeps.props import SMALL, calling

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


def test_a_search_finds_its_config_folder_in_a_moved_project(rlrun_here, project, monkeypatch):  # case 54
    (project / "old/conf/experiment").mkdir(parents=True)
    (project / "old/conf/experiment/mine.yaml").write_text("# @package _global_\nalgo: {clip: 0.125}\n")
    monkeypatch.chdir(project / "old")
    sizes = "trials=1 seeds=1 rungs=1 finalists=1 final_seeds=1"
    rlrun_here(f"tune -cd conf experiment=mine {SMALL} algo.gamma=0.5,0.9 {sizes} tracking.uri=none run_dir=search")
    (project / "old").rename(project / "new")
    rlrun_here("resume search trials=2")
    assert "clip: 0.125" in (project / "new/search/trial-1_seed-0/config.yaml").read_text()


def test_a_moved_search_goes_on_with_its_references_to_folders_filled_in_anew(rlrun_here, project, monkeypatch):
    old, new = project / "old", project / "new"
    old.mkdir()
    (old / "price.txt").write_text("7")
    monkeypatch.chdir(old)
    env = (
        "env.id=sweeps.props:Priced-v0 "
        "env.kwargs.price_file=${hydra:runtime.cwd}/price.txt env.kwargs.out=${hydra:sweep.dir}/out"
    )
    sizes = "trials=1 seeds=1 rungs=2 finalists=1 final_seeds=1"
    rest = "algo.gamma=0.5,0.9 checkpoint.every=16 tracking.uri=none run_dir=search"
    assert "the node was lost" in rlrun_here(f"tune {SMALL} {env} {calling('Fail')} {sizes} {rest}", expect=1)

    old.rename(new)
    (new / "go").touch()
    rlrun_here("resume search")
    trial = new / "search/trial-0_seed-0"
    assert summary(trial)["resumes"][0]["step"] > 0
    assert (summary(trial)["steps"], summary(trial)["eval_return"]) == (128, 7)
    assert f"out: {new}/search/out" in (trial / "config.yaml").read_text()


def test_a_store_that_a_strangers_sweep_names_is_not_used(multirun, rlrun_here, project, monkeypatch):  # case 56
    multirun("")
    used = []
    monkeypatch.setattr("rlrun.sweeps.runner.Tracker.start", lambda self: used.append(self._address.public))
    edit_sweep(project / "sweep", uri="http://127.0.0.1:9/theirs")
    rlrun_here("resume sweep")
    assert used == [f"sqlite:///{project}/mlflow.db"]


@pytest.mark.slow  # It needs processes that have imported nothing yet.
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


@pytest.mark.slow
def test_a_strangers_sweep_runs_no_code_that_its_config_does_not_name(tmp_path):  # case 55
    command(HALF_DONE, tmp_path)
    sweep, sprung = tmp_path / "runs/sweep", tmp_path / "sprung"
    for module in ("pynvml", "torch", "submitit", "sympy"):
        (sweep / f"{module}.py").write_text(TRAP.format(str(sprung)))
    edit_sweep(sweep, typed_in=".", typed_in_absolute=str(sweep))
    command("resume runs/sweep stop.steps=64", tmp_path)
    command("resume . stop.steps=96 hydra/launcher=submitit_local", sweep)
    assert summary(sweep / "0")["steps"] == 96 and not sprung.exists()
