import json
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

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
from rlrun.errors import RunFailure
from rlrun.storage.folder import RunFolder
from rlrun.tracking import resolve_address, sweep_sender, sync, sync_sweep
from rlrun.tracking.metric_feed import MetricFeed
from rlrun.tracking.record import read_record, update_record
from rlrun.tracking.sender import Sender
from rlrun.tracking.store import Store


def test_mlflow_gets_all_of_a_run(project, address):
    folder = make_run(project / "run", tags={"team": "a", "size": 3})
    (folder.artifacts / "videos").mkdir(parents=True)
    (folder.artifacts / "videos" / "play.gif").write_text("gif")

    run_id = sync(folder, address)

    (run,) = all_runs(address)
    assert (run.info.run_name, run.info.status) == ("ppo-cartpole-seed7", "FINISHED")
    assert run.data.params.items() >= {"algo.gamma": "0.99", "model.hidden": "[64, 64]", "seed": "7"}.items()
    assert run.data.tags.items() >= {"team": "a", "size": "3"}.items()
    assert run.data.metrics == {"train/return": 30.0}
    assert artifacts_in_mlflow(address, run_id) == {
        *("config.yaml", "summary.json", "run.log", "learning_curve.png", "result.html", "videos/play.gif"),
        *("checkpoints/last.safetensors", "checkpoints/best.safetensors"),
    }
    assert run.info.artifact_uri.startswith((project / "mlruns").as_uri())
    assert folder.read_summary()["mlflow_run_id"] == run_id == run.info.run_id


def test_each_status_has_its_counterpart(project, address):
    folder = make_run(project / "run", steps=())
    sender = Sender(folder, Store(address))
    for status, expected in [
        *(("stopped", "FINISHED"), ("running", "RUNNING"), ("interrupted", "KILLED")),
        *(("failed", "FAILED"), ("finished", "FINISHED")),
    ]:
        set_status(folder, status, error="NaN" if status == "failed" else None)
        run = client_of(address).get_run(sender.send())
        assert (run.info.status, run.data.tags["rlrun.status"]) == (expected, status)
        assert bool(run.data.tags.get("rlrun.error")) == (status == "failed")


@pytest.mark.parametrize("same_sender", [True, False])
def test_a_resume_continues_the_curves_and_puts_changed_values_in_tags(project, address, same_sender):
    folder = make_run(project / "run", "running")
    sender = Sender(folder, Store(address))
    run_id = sender.send()

    folder.metrics_file.write_text(folder.metrics_file.read_text().splitlines(keepends=True)[0])
    add_row(folder, 200, {"eval/return": 1.0})
    add_returns(folder, [200, 300, 400])
    folder.write_config(folder.read_config() | {"steps": 2000})

    assert (sender if same_sender else Sender(folder, Store(address))).send() == run_id
    assert steps_in_mlflow(address, run_id) == [100, 200, 300, 400]
    assert steps_in_mlflow(address, run_id, "eval/return") == [200]
    data = client_of(address).get_run(run_id).data
    assert (data.params["steps"], data.tags["resumed.steps"]) == ("1000", "2000")


def test_bad_keys_values_and_lines_lose_nothing_else(project, address):
    folder = make_run(project / "run", "running", steps=[1])
    add_row(folder, 2, {"train/return": 2, "hit@5 (%)": 3, "note": "text", "none": None, "nan": math.nan})
    with folder.metrics_file.open("a") as file:
        file.write('{"step": 3, "ti\n[]\n')
    add_returns(folder, [4])
    with folder.metrics_file.open("a") as file:
        file.write('{"step": 5, "time": 1, "train/return": 1')
    sender = Sender(folder, Store(address))

    run_id = sender.send()
    assert steps_in_mlflow(address, run_id) == [1, 2, 4]
    assert client_of(address).get_run(run_id).data.metrics.keys() == {"train/return", "hit_5 ___", "nan"}

    with folder.metrics_file.open("a") as file:
        file.write("2.5}\n")
    assert client_of(address).get_run(sender.send()).data.metrics["train/return"] == 12.5


def test_the_feed_reads_each_row_once_unless_its_batch_was_not_sent(project):
    folder = make_run(project / "run", steps=range(2500))
    feed = MetricFeed(folder.metrics_file)
    next(feed.batches({}))
    assert [len(batch) for batch in feed.batches({})] == [1000, 1000, 500]
    add_returns(folder, [2500])
    assert [point.step for batch in feed.batches({}) for point in batch] == [2500]


def test_only_what_changed_is_sent_again(project, address, monkeypatch):
    folder = make_run(project / "run")
    store = Store(address)
    sender = Sender(folder, store)
    sender.send()
    assert not sender.has_news()

    uploaded = []
    monkeypatch.setattr(store, "upload", lambda _run, file, _path: uploaded.append(file))
    monkeypatch.setattr(store.client(), "log_batch", lambda *_, **__: pytest.fail("nothing is new"))
    (folder.checkpoints / "best.safetensors").write_text("better")
    sender.send()
    assert uploaded == [folder.checkpoints / "best.safetensors"]


def test_artifacts_that_cannot_be_stored_hold_back_neither_metrics_nor_status(project, address):
    (project / "mlruns").write_text("a file in the way")
    with pytest.raises(RunFailure, match="mlruns"):
        sync(make_run(project / "run"), address)
    (run,) = all_runs(address)
    assert (run.info.status, run.data.metrics) == ("FINISHED", {"train/return": 30.0})


def test_senders_at_once_make_one_run(project, address):
    folder = make_run(project / "run", "running", steps=range(50))
    with ThreadPoolExecutor() as pool:
        run_ids = set(pool.map(lambda _: Sender(folder, Store(address)).send(), range(4)))
    assert run_ids == {run.info.run_id for run in all_runs(address)}
    assert steps_in_mlflow(address, *run_ids) == list(range(50))


def test_a_run_whose_id_was_never_noted_is_found_again(project, address):
    folder = make_run(project / "run", steps=())
    run_id = sync(folder, address)
    update_record(folder.path, run_id=None, experiment_id=None)
    assert sync(folder, address) == run_id


def test_a_copied_config_makes_a_run_of_its_own(project, address):
    first, second = make_run(project / "first", steps=()), make_run(project / "second", steps=())
    first_id = sync(first, address)
    shutil.copy(first.config_file, second.config_file)
    assert sync(second, address) != first_id


def test_another_store_gets_the_whole_history_and_the_first_keeps_its_run(project, address):
    folder = make_run(project / "run")
    first_id = sync(folder, address)
    other = resolve_address("other.db", project)
    assert steps_in_mlflow(other, sync(folder, other)) == [100, 200, 300]
    assert sync(folder, address) == first_id


def test_a_name_given_in_the_ui_stays_until_the_config_gives_another(project, address):
    folder, client = make_run(project / "run", steps=()), client_of(address)
    client.update_run(sync(folder, address), name="my favourite")
    assert client.get_run(sync(folder, address)).info.run_name == "my favourite"
    config = folder.read_config()
    config["tracking"]["run_name"] = "longer"
    folder.write_config(config)
    assert client.get_run(sync(folder, address)).info.run_name == "longer"


def test_a_deleted_run_or_experiment_is_explained(project, address):
    folder, client = make_run(project / "run", steps=()), client_of(address)
    run_id = sync(folder, address)
    client.delete_run(run_id)
    with pytest.raises(RunFailure, match=r"was deleted.*delete .*tracking\.json"):
        sync(folder, address)
    (folder.path / "tracking.json").unlink()
    assert sync(folder, address) != run_id

    client.delete_experiment(client.get_run(run_id).info.experiment_id)
    with pytest.raises(RunFailure, match="experiment 'tests' was deleted"):
        sync(make_run(project / "new"), address)


def test_a_damaged_cached_store_is_not_copied(project, address, tmp_path, monkeypatch):
    from mlflow.version import VERSION

    monkeypatch.setenv("RLRUN_CACHE", str(tmp_path))
    (tmp_path / f"empty-mlflow-{VERSION}.db").write_text("damaged")
    assert sync(make_run(project / "run", steps=()), address) == all_runs(address)[0].info.run_id


def test_the_command_sends_an_untracked_sweep_under_one_parent(project, address, monkeypatch, capsys):
    sweep = project / "sweep"
    for seed, status in enumerate(["finished", "failed", "running"]):
        make_run(sweep / f"seed={seed}", status, steps=(), uri="none")
    (sweep / "sweep.json").write_text(json.dumps({"name": "ablation"}))
    (sweep / "artifacts").mkdir()
    (sweep / "artifacts" / "table.csv").write_text("a,b")
    monkeypatch.chdir(project)

    assert main(["sync", "sweep"]) == main(["sync", "sweep"]) == 0

    (parent,) = [run.info for run in all_runs(address) if run.info.run_name == "ablation"]
    children = [run for run in all_runs(address) if run.data.tags.get("mlflow.parentRunId") == parent.run_id]
    assert sorted(run.info.status for run in children) == ["FAILED", "FINISHED", "KILLED"]
    assert (parent.status, artifacts_in_mlflow(address, parent.run_id)) == ("FAILED", {"table.csv", "result.html"})
    assert f"/#/experiments/{parent.experiment_id}/runs?" in capsys.readouterr().out
    assert client_of(address).get_run(sync_sweep(sweep, address, "running")).info.status == "RUNNING"


def test_jobs_in_nested_folders_are_children_of_their_sweep(project, address, monkeypatch):
    monkeypatch.chdir(project)
    assert main(f"-m {TINY} run_dir=sweep tracking.uri=none seed=1 hydra.sweep.subdir=ppo/1".split()) == 0
    assert main(["sync", "sweep"]) == 0
    parents = {run.info.run_id: run.data.tags.get("mlflow.parentRunId") for run in all_runs(address, "rlrun")}
    assert parents[read_record(project / "sweep/ppo/1").run_id] == read_record(project / "sweep").run_id


@pytest.mark.parametrize(
    ("args", "named"),
    [(["sync"], "Usage"), (["sync", "typo"], "typo"), (["sync", "run", "tracking.uri=none"], "no store")],
)
def test_the_command_refuses_bad_input(args, named, project, monkeypatch, capsys):
    make_run(project / "run")
    monkeypatch.chdir(project)
    assert main(args) == 2
    assert named in capsys.readouterr().err
    assert not (project / "mlflow.db").exists()


def test_a_job_that_has_just_started_waits_for_a_later_turn_unless_its_sweep_has_ended(project, address, monkeypatch):
    monkeypatch.setattr(sweep_sender, "_SECONDS_JUST_STARTED", 3600)
    sweep = RunFolder(project / "sweep")
    young, old, done = (make_run(sweep.path / f"{n}", s) for n, s in enumerate(["running", "running", "finished"]))
    os.utime(old.config_file, (1, 1))
    (sweep.path / "sweep.json").write_text('{"name": "seeds", "experiment": "tests"}')
    sender = sweep_sender.SweepSender(sweep.path, Store(address))

    for status, sent in (("running", [False, True, True]), ("interrupted", [True, True, True])):
        sweep.write_summary({"status": status})
        sender.send()
        assert [bool(read_record(job.path).run_id) for job in (young, old, done)] == sent
