"""Damaged and odd files cost MLflow neither a row nor a second run."""

import json
import math
import shutil

import pytest
from tracking.made_runs import (
    TINY,
    add_returns,
    add_row,
    all_runs,
    artifacts_in_mlflow,
    client_of,
    make_run,
    set_status,
    steps_in_mlflow,
)

from rlrun.cli import main
from rlrun.storage.folder import RunFolder
from rlrun.tracking import address_of_run, find_run, sync
from rlrun.tracking.record import claim
from rlrun.tracking.sender import Sender
from rlrun.tracking.store import Store

DAMAGE = {
    "cut": lambda text: text[:60],
    "empty": lambda text: "",
    "no keys": lambda text: "{}",
    "a list": lambda text: "[]",
    "a number for a store": lambda text: json.dumps(json.loads(text) | {"store": 5}),
    "another token": lambda text: json.dumps(json.loads(text) | {"token": "0" * 32}),
    "a query for a token": lambda text: json.dumps(json.loads(text) | {"token": "' or '"}),
    "another run id": lambda text: json.dumps(json.loads(text) | {"run_id": "0" * 32}),
}


@pytest.mark.parametrize("summary_has_id", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_run_with_a_damaged_record_goes_on_in_its_mlflow_run(damage, summary_has_id, project, address):  # case 52
    folder = make_run(project / "it's a 100% run", "running", uri=address.public)
    run_id = Sender(folder, Store(address)).send()
    set_status(folder, "running", mlflow_run_id=run_id if summary_has_id else None)
    record = folder.path / "tracking.json"
    record.write_text(DAMAGE[damage](record.read_text()))

    assert address_of_run(folder, None, project) == address
    claim(folder.path, address)
    add_returns(folder, [400])
    Sender(folder, Store(address)).send()

    assert [run.info.run_id for run in all_runs(address)] == [run_id]
    assert steps_in_mlflow(address, run_id) == [100, 200, 300, 400]


def test_a_run_without_its_record_is_found_by_its_id_and_after_a_move(project, address):  # case 52
    run_id = sync(make_run(project / "run"), address)
    (project / "run" / "tracking.json").unlink()
    assert find_run(run_id, project).path == project / "run"
    assert sync(RunFolder(shutil.move(project / "run", project / "moved")), address) == run_id


def test_a_new_run_in_the_folder_of_a_deleted_one_is_a_new_mlflow_run(project, address):
    first_id = sync(make_run(project / "run"), address)
    shutil.rmtree(project / "run")
    assert sync(make_run(project / "run"), address) != first_id


def test_a_sweep_with_a_damaged_record_keeps_its_parent_run(project, address, monkeypatch):  # case 52
    make_run(project / "sweep" / "0", steps=())
    (project / "sweep" / "sweep.json").write_text(json.dumps({"name": "ablation"}))
    monkeypatch.chdir(project)
    assert main(["sync", "sweep"]) == 0
    (project / "sweep" / "tracking.json").write_text("{")
    assert main(["sync", "sweep"]) == 0
    assert len(all_runs(address)) == 2


def test_a_run_that_has_only_its_checkpoint_to_tell_of_it_is_sent(project, address, monkeypatch):  # case 52
    monkeypatch.chdir(project)
    assert main(f"{TINY} run_dir=run tracking.uri=none".split()) == 0
    for name in ("config.yaml", "summary.json", "metrics.jsonl"):
        (project / "run" / name).unlink()
    assert main(["sync", "run"]) == 0
    assert [run.data.params["steps"] for run in all_runs(address, "rlrun")] == ["128"]


@pytest.mark.parametrize("same_sender", [True, False])
def test_metrics_that_were_cut_and_grew_again_arrive_once_each(same_sender, project, address):  # case 52
    folder = make_run(project / "run", "running", steps=[100, 200, 900])  # 900 is a 300 with a wrong digit.
    sender = Sender(folder, Store(address))
    sender.send()
    folder.metrics_file.write_text(folder.metrics_file.read_text().splitlines(keepends=True)[0])
    sender.send()
    add_returns(folder, [200, 300, 400])
    run_id = (sender if same_sender else Sender(folder, Store(address))).send()
    assert steps_in_mlflow(address, run_id) == [100, 200, 300, 400, 900]


@pytest.mark.parametrize("damage", [{"time": math.nan}, {"time": 1e300}, {"time": -1}, {"step": 10**30}])
def test_a_row_that_mlflow_would_reject_holds_back_no_other(damage, project, address):  # case 52
    folder = make_run(project / "run", "running", steps=())
    add_row(folder, 1, {"train/return": 1} | damage)
    add_returns(folder, [2])
    assert steps_in_mlflow(address, Sender(folder, Store(address)).send()) == [2]


def test_a_later_process_sends_only_files_that_changed_or_that_the_store_lost(project, address, monkeypatch):  # case 64
    folder = make_run(project / "run", steps=())
    folder.artifacts.mkdir()
    for number in range(200):  # more than one tag can list
        (folder.artifacts / f"{number}.txt").write_text("a picture")
    run_id = sync(folder, address)
    next((project / "mlruns").rglob("run.log")).unlink()
    (folder.checkpoints / "best.safetensors").write_text("BEST.safetensors")

    uploaded, upload = [], Store.upload
    monkeypatch.setattr(Store, "upload", lambda *args: uploaded.append(args[2].name) or upload(*args))
    sync(folder, address)
    assert uploaded == ["run.log", "best.safetensors"]
    assert "run.log" in artifacts_in_mlflow(address, run_id)


def test_any_value_of_a_config_becomes_a_param(project, address):  # cases 25 and 26
    folder = make_run(project / "run", steps=())
    kwargs = {"range": [0.7, math.inf], "gap": math.nan, "prices": {0: 5, None: 1, 0.5: -math.inf, "a@b": b"\xff"}}
    folder.write_config(folder.read_config() | {"env": {"name": "gym", "kwargs": kwargs}})
    set_status(folder, "finished", lost=["a row"], machine={"cores": [1]})
    params = client_of(address).get_run(sync(folder, address)).data.params
    assert {key.removeprefix("env.kwargs."): value for key, value in params.items() if "kwargs" in key} == {
        **{"range": "[0.7, inf]", "gap": "nan", "prices.0": "5"},
        **{"prices.None": "1", "prices.0.5": "-inf", "prices.a_b": "b'\\xff'"},
    }
