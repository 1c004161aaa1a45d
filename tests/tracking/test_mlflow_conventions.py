"""Addresses and variables as MLflow's own documentation has them."""

import os
import sqlite3
from contextlib import closing

import pytest
from commands import command
from tracking.made_runs import TINY, all_runs, artifacts_in_mlflow, client_of, make_run, steps_in_mlflow

from rlrun.cli import main
from rlrun.errors import Refusal
from rlrun.storage.folder import RunFolder
from rlrun.tracking import Tracker, address_of_run, choose_experiment, resolve_address, sync


@pytest.mark.parametrize("uri", ["./my runs@home", "file://{project}/my%20runs@home"])
def test_a_folder_is_a_store_where_mlflow_allows_it(uri, project, tmp_path, monkeypatch):  # case 65
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(project=project))
    address = resolve_address(None, project)
    assert address.folder == project / "my runs@home" and not address.folder.exists()

    folder = make_run(project / "run")
    run_id = sync(folder, address)
    assert sync(folder, address) == run_id
    assert steps_in_mlflow(address, run_id) == [100, 200, 300]
    assert "checkpoints/last.safetensors" in artifacts_in_mlflow(address, run_id)
    assert (address.folder / all_runs(address)[0].info.experiment_id / run_id).is_dir()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("uri", "reason"), [("./mlruns", "MLFLOW_ALLOW_FILE_STORE=true"), ("s4://bucket", "Supported URI schemes")]
)
def test_what_mlflow_rejects_is_refused_with_its_reason(uri, reason, project, monkeypatch):  # case 65
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    refusal = command(TINY, project, expect=2).stderr
    assert f"tracking.uri={uri} (from MLFLOW_TRACKING_URI)" in refusal and reason in refusal
    assert not list(project.iterdir())


@pytest.mark.parametrize("uri", ["sqlite:///a.db?timeout=60", "sqlite+pysqlite:///a.db"])
def test_a_sqlite_address_may_have_options_and_a_driver(uri, project, tmp_path):  # case 65
    address, folder = resolve_address(uri, project), make_run(project / "run", steps=())
    sync(folder, address)
    assert [file.name for file in project.glob("a.db*")] == ["a.db"]
    assert client_of(address).tracking_uri.endswith(uri.partition("///")[2])
    assert address_of_run(folder, None, tmp_path) == address


@pytest.mark.slow
def test_a_plug_ins_store_gets_a_run(project, tmp_path, monkeypatch):  # case 65
    (tmp_path / "site" / "vault-1.dist-info").mkdir(parents=True)
    (tmp_path / "site/vault-1.dist-info/METADATA").write_text("Name: vault\nVersion: 1\n")
    (tmp_path / "site/vault-1.dist-info/entry_points.txt").write_text("[mlflow.tracking_store]\nvault = vault:open\n")
    (tmp_path / "site/vault.py").write_text(
        "def open(store_uri, artifact_uri):\n"
        "    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore\n"
        f"    return SqlAlchemyStore(store_uri.replace('vault:', 'sqlite:'), {str(tmp_path / 'artifacts')!r})\n"
    )
    behind = resolve_address("vault.db", tmp_path)
    client_of(behind)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    tracker = Tracker(make_run(project / "run"), resolve_address(f"vault:///{behind.file}", project))
    tracker.start()
    assert tracker.finish() is None
    assert steps_in_mlflow(behind, tracker.run_id) == [100, 200, 300]


@pytest.mark.slow
def test_an_experiments_id_is_looked_up_unless_a_name_is_chosen(address, monkeypatch):  # case 65
    assert choose_experiment(None, address) == "rlrun"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "1")
    with pytest.raises(Refusal, match=r"MLFLOW_EXPERIMENT_ID=1 .*no such store"):
        choose_experiment(None, address)
    assert not address.file.exists()

    assert client_of(address).create_experiment("größe") == "1"
    assert choose_experiment(None, address) == "größe"
    assert choose_experiment("rlrun", address) == "rlrun"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "other")
    with pytest.raises(Refusal, match="'größe', but MLFLOW_EXPERIMENT_NAME is 'other'"):
        choose_experiment(None, address)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "7")
    with pytest.raises(Refusal, match="No Experiment with id=7"):
        choose_experiment(None, address)


@pytest.mark.parametrize(
    ("first", "again", "run"),
    [
        ("stop.steps=64", "resume out", "out"),
        ("stop.steps=64", f"{TINY} run_dir=out resume=auto tracking.uri=none", "out"),
        ("-m seed=1 stop.steps=32", "resume out stop.steps=64", "out/0*"),
    ],
    ids=["resume", "requeue", "sweep"],
)
def test_the_experiment_comes_from_the_environment_once(first, again, run, project, monkeypatch):  # case 65
    monkeypatch.chdir(project)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "ablations")
    assert main(f"{TINY} run_dir=out tracking.uri=none {first}".split()) == 0
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "something else")
    assert main(again.split()) == 0

    (folder,) = map(RunFolder, project.glob(run))
    assert folder.read_config()["tracking"]["experiment"] == "ablations"
    (resume,) = folder.read_summary()["resumes"]
    assert "tracking.experiment" not in resume["changes"]


def test_a_run_goes_to_the_workspace_that_is_set(project, address, monkeypatch):  # case 65
    monkeypatch.chdir(project)
    monkeypatch.setenv("MLFLOW_ENABLE_WORKSPACES", "true")
    monkeypatch.setenv("MLFLOW_WORKSPACE", "team")
    sync(make_run(project / "run", steps=()), address)
    with closing(sqlite3.connect(address.file)) as database:
        assert database.execute("SELECT workspace FROM experiments WHERE name = 'tests'").fetchall() == [("team",)]


@pytest.mark.parametrize("name", ["MLFLOW_RUN_ID", "MLFLOW_WORKSPACE"])
def test_a_variable_that_has_no_effect_is_said_to_have_none(name, project, address, monkeypatch, caplog):  # case 65
    monkeypatch.setenv(name, "a" * 32)
    monkeypatch.setenv("MLFLOW_ENABLE_SYSTEM_METRICS_LOGGING", "false")
    tracker = Tracker(make_run(project / "run"), address)
    tracker.start()
    tracker.abandon()
    (note,) = caplog.messages
    assert note.startswith(f"{name} is set, but rlrun does not use it")
