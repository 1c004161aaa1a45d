"""What a release left half finished, today's code evaluates, resumes and compares as that release would have."""

import json
import os
import sys
from pathlib import Path

import pytest
import torch
from commands import command, metrics, summary
from compatibility.freeze_names import output
from compatibility.store_runs import SWEEPS, observe_comparison, observe_run, runs_of
from filelock import FileLock
from installing import install, run

from rlrun.training.checkpoints import Checkpoints

pytestmark = pytest.mark.slow

# A release is a commit, with its list in names/.
RELEASES = [
    "5fa1352",
]
TESTS = Path(__file__).parents[1]
RESULTS = ("status", "steps", "episodes", "updates", "weights_sha256", "eval_returns", "best_step", "best_eval_returns")


def store_runs(release, folder):
    """Install the release from this repository's history, which a shallow clone lacks, and store runs with it."""
    # Only the tests' own helpers may be imported from the checkout.
    env = os.environ | {"PYTHONPATH": str(TESTS)}
    run("git", "archive", "--output", folder / "source.tar.gz", "--prefix=source/", release, cwd=TESTS.parent)
    python, site = folder / "venv/bin/python", install(folder / "source.tar.gz", folder / "venv")
    assert run(python, "-c", "import rlrun; print(rlrun.__file__)", env=env).startswith(str(site))
    run(python, "-m", "compatibility.store_runs", release, env=env, cwd=folder)


@pytest.fixture
def stored(release, tmp_path_factory, monkeypatch):
    """The folder of `store_runs.py`, which all of xdist's workers share. Commands are typed in its `half`."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"release-{release}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            folder.mkdir()
            store_runs(release, folder)
    assert (folder / "observed.json").exists(), "The release did not store its runs: see the first failure."
    monkeypatch.chdir(folder / "half")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    sys.modules.pop("users_code", None)


def observed(stored, name):
    return json.loads((stored / "observed.json").read_text())[name]


def within(today, released):
    """Today's document without the keys that were added since the release."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {key: within(value, released[key]) for key, value in today.items() if key in released}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(within, today, released))
    return today


def assert_same(today, released):
    assert within(today, released) == released


def assert_ended_alike(ours, theirs):
    assert_same(summary(ours), {key: value for key, value in summary(theirs).items() if key in RESULTS})
    assert_same(metrics(ours), metrics(theirs))
    resumes = summary(ours)["resumes"]
    assert [each["step"] for each in resumes] == [each["step"] for each in summary(theirs)["resumes"]]
    assert all(each["exact"] for each in resumes), resumes


def assert_ended_alike_but_for_rounding(ours, theirs):
    """The quick convolutions of version 1 added up in another order, and the resume has to say so."""
    results = {key: value for key, value in summary(theirs).items() if key in RESULTS and key != "weights_sha256"}
    assert_same(summary(ours), results)
    for own, released in zip(metrics(ours), metrics(theirs), strict=True):
        assert within(own, released) == pytest.approx(released, rel=1e-3, abs=1e-5)
    weights = [Checkpoints(Path(each, "checkpoints")).load_policy("last")["weights"] for each in (ours, theirs)]
    torch.testing.assert_close(*weights, rtol=0, atol=1e-5)
    (resume,) = summary(ours)["resumes"]
    (reason,) = resume["reasons"]
    assert not resume["exact"] and not resume["lost"] and "convolutions round differently" in reason


def mlflow_store():
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")


def mlflow_runs(experiment):
    store = mlflow_store()
    runs = store.search_runs([store.get_experiment_by_name(experiment).experiment_id])
    return {each.info.run_id: each for each in runs}


def points_in_mlflow(run_id):
    store = mlflow_store()
    keys = [key for key in store.get_run(run_id).data.metrics if not key.startswith("system/")]
    histories = [store.get_metric_history(run_id, key) for key in keys]
    return sorted((point.key, point.step, point.value) for history in histories for point in history)


def points_in_folder(run_dir):
    rows = metrics(run_dir, timings=True)
    return sorted(
        (key, row["step"], value) for row in rows for key, value in row.items() if key not in ("step", "time")
    )


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release in RELEASES for name in runs_of(release) if name != "own-code"]
)
def test_a_run_acts_scores_and_ends_as_in_its_release(stored, name):
    assert 0 < summary(name)["updates"] < summary(f"../resumed/{name}")["updates"]
    assert_same(observe_run(name), observed(stored, name))
    output("resume", name)
    convolves = "convolutions" in summary(name)["compiled"]
    (assert_ended_alike_but_for_rounding if convolves else assert_ended_alike)(name, f"../resumed/{name}")


@pytest.mark.parametrize("release", RELEASES)
def test_a_run_of_own_code_goes_on_by_its_mlflow_id(stored):
    run_id = summary("own-code")["mlflow_run_id"]
    assert summary("own-code")["status"] == "interrupted"
    assert_same(observe_run(run_id), observed(stored, "own-code"))
    before = points_in_mlflow(run_id)
    command(f"resume {run_id}")

    assert_ended_alike("own-code", "../resumed/own-code")
    assert [row["own/count"] for row in metrics("own-code") if "own/count" in row] == list(range(1, 11))
    assert before and set(before) < set(points_in_folder("own-code"))
    assert points_in_mlflow(run_id) == points_in_folder("own-code")
    assert {key: each.info.status for key, each in mlflow_runs("own").items()} == {run_id: "FINISHED"}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_ends_as_in_its_release(stored, name):
    def jobs(sweep):
        return sorted(str(file.parent.relative_to(sweep)) for file in Path(sweep).glob("*/**/metrics.jsonl"))

    theirs, begun = f"../resumed/{name}", jobs(name)
    assert "interrupted" in [summary(f"{name}/{job}")["status"] for job in begun] and len(begun) < len(jobs(theirs))
    before = {run_id: points_in_mlflow(run_id) for run_id in mlflow_runs(name)}
    command(f"resume {name}")

    assert jobs(name) == jobs(theirs)
    assert_same(summary(name).get("best"), summary(theirs).get("best"))
    assert_same(observe_comparison(name), observed(stored, name))
    runs = mlflow_runs(name)
    assert len(runs) == len(jobs(name)) + 1 and {each.info.status for each in runs.values()} == {"FINISHED"}
    assert all(set(points) <= set(points_in_mlflow(run_id)) for run_id, points in before.items())
    for job in jobs(name):
        assert_ended_alike(f"{name}/{job}", f"{theirs}/{job}")
        # By key and step: where a trial paused at a rung, MLflow keeps the value with which it closed.
        sent = points_in_mlflow(json.loads(Path(name, job, "tracking.json").read_text())["run_id"])
        assert {point[:2] for point in points_in_folder(f"{name}/{job}")} <= {point[:2] for point in sent}


@pytest.mark.parametrize("release", RELEASES)
def test_finished_runs_and_sweeps_compare_as_in_their_release(stored, monkeypatch):
    monkeypatch.chdir("../resumed")
    assert_same(observe_comparison("ppo", "a2c", "dqn", "prioritized-dqn"), observed(stored, "comparison"))
    for name in SWEEPS:
        assert_same(observe_comparison(name), observed(stored, name))


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["ppo", "prioritized-dqn", "continuous-sac", "recurrent"])
def test_a_new_run_repeats_a_released_one_and_its_other_seeds_join_it(stored, release, name, tmp_path):
    theirs = f"../resumed/{name}"
    for seed in (0, 1):
        command = runs_of(release)[name].replace("preset=none", "preset=plain")  # The release had no general defaults.
        output(*command.split(), f"seed={seed}", f"run_dir={tmp_path / str(seed)}", "tracking.uri=none")
    assert summary(tmp_path / "0")["weights_sha256"] == summary(theirs)["weights_sha256"]
    groups = observe_comparison(theirs, str(tmp_path / "1"))["groups"]
    assert [group["runs"] for group in groups] == [2], [group["label"] for group in groups]
