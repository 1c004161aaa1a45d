"""What MLflow shows of a run and a sweep: descriptions, result pages, views, system metrics and models."""

import getpass
import html
import json
import re
import shlex
import subprocess
import sys
import urllib.request
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import psutil
import pytest
from browser import free_port
from commands import summary
from tracking.made_runs import TINY, add_returns, all_runs, client_of, make_run, set_status, wait_until

import rlrun
from rlrun.cli import main
from rlrun.storage.folder import RunFolder
from rlrun.tracking import resolve_address, sync, sync_sweep
from rlrun.tracking.names import job_name
from rlrun.tracking.sender import Sender
from rlrun.tracking.store import Store

NOTE = "mlflow.note.content"
MARKUP = "<iframe src=x></iframe> *a* [b](c) `d` &amp; </p>"


class Page(HTMLParser):
    """The tags and the text that a browser would find."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def both_pages(address, run_id):
    """The description and result.html, as MLflow has them."""
    run = client_of(address).get_run(run_id)
    file = Path(urllib.request.url2pathname(run.info.artifact_uri.removeprefix("file://")), "result.html")
    return Page(run.data.tags[NOTE]), Page(file.read_text())


def make_sweep(path, labels, winner=None):
    make_run(path / "0", steps=())
    (path / "sweep.json").write_text(json.dumps({"name": "ablation"}))
    (path / "artifacts").mkdir()
    groups = [
        {"label": label, "n": 5, "iqm": 90 - rank, "ci": [1, 2], "enough_seeds": True}
        for rank, label in enumerate(labels)
    ]
    pairs = [{"a": labels[0], "b": b, "p_value": 0.01, "winner": winner, "verdict": "unsure"} for b in labels[1:]]
    comparison = {"groups": groups, "pairs": pairs, "scale": "Scores are returns.", "flags": [labels[-1]]}
    (path / "artifacts/comparison.json").write_text(json.dumps(comparison))
    return path


def test_a_run_shows_its_score_curve_warnings_and_user_with_text_as_text(project, address):
    folder = make_run(project / "<b>run & *co*")
    warnings = [{"kind": "kl", "step": 9, "message": f"{MARKUP}\n\n# title"}]
    set_status(folder, "finished", steps=300, eval_return=41.5, warnings=warnings)
    run_id = sync(folder, address)
    for page in both_pages(address, run_id):
        assert "Score: 41.5" in page.text and MARKUP in page.text and f"'{folder.path}'" in page.text
        assert "img" in page.tags and "iframe" not in page.tags
    run = client_of(address).get_run(run_id)
    # Only a line that starts with a block's tag is left alone by Markdown.
    assert all(re.match(r"<(p|pre|table|blockquote)>|$", line) for line in run.data.tags[NOTE].splitlines())
    assert (run.info.user_id, run.data.tags["rlrun.warnings"]) == (getpass.getuser(), "kl")


def test_the_description_follows_the_run_until_the_user_edits_it(project, address):
    folder, client = make_run(project / "run", "running"), client_of(address)

    def note_after(status, **more):
        set_status(folder, status, **more)
        return client.get_run(Sender(folder, Store(address)).send()).data.tags[NOTE]

    assert "Training" in note_after("running")
    assert "the fuse blew" in note_after("failed", error="Traceback\n" * 999 + "the fuse blew")
    client.set_tag(run_id := sync(folder, address), NOTE, "my own words")
    assert note_after("finished", eval_return=7) == "my own words"
    assert "Score: 7" in both_pages(address, run_id)[1].text
    client.set_tag(run_id, NOTE, "")
    assert "Score: 7" in note_after("finished", eval_return=7)


def test_the_curve_of_a_long_run_is_drawn_as_it_goes(project, address, monkeypatch):
    monkeypatch.setattr("rlrun.tracking.sender._SECONDS_BETWEEN_UPLOADS", 0)
    folder = make_run(project / "run", "running")
    sender = Sender(folder, Store(address))
    assert "img" not in both_pages(address, sender.send())[1].tags
    add_returns(folder, [400])
    assert all("img" in page.tags for page in both_pages(address, sender.send()))


def test_the_command_in_the_description_repeats_the_run(project, address, monkeypatch):
    monkeypatch.chdir(project)
    first = rlrun.train([*TINY.split(), "seed=5", "resume=auto", "tracking.uri=none", "run_dir=it's here"], quiet=True)
    run = client_of(address).get_run(sync(RunFolder(first.run_dir), address))
    assert main(shlex.split(html.unescape(re.search("<code>rlrun (.*)</code>", run.data.tags[NOTE])[1]))) == 0
    assert summary(*project.glob("runs/*"))["weights_sha256"] == first.summary["weights_sha256"]
    assert run.data.metrics["system/process_memory_megabytes"] > 50


def test_no_command_is_offered_for_a_run_that_was_passed_an_object(project, address):
    folder = make_run(project / "run", steps=())
    folder.write_config(folder.read_config() | {"env": {"_target_": "<lambda>"}})
    assert all("passed it <lambda>" in page.text for page in both_pages(address, sync(folder, address)))


def test_system_metrics_can_be_turned_off(train, project, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.setenv("MLFLOW_ENABLE_SYSTEM_METRICS_LOGGING", "false")
    assert not (train(f"{TINY} run_dir=run").run_dir / "system.jsonl").exists()


@pytest.mark.parametrize("wins", [True, False])
def test_a_sweep_shows_its_verdict_and_table_with_labels_as_text(project, address, wins):
    sweep = make_sweep(project / "sweep", [MARKUP, "algo=a2c"], winner=MARKUP if wins else None)
    for page in both_pages(address, sync_sweep(sweep, address, "finished")):
        assert (f"Verdict: {MARKUP} is better" if wins else "Verdict: inconclusive") in page.text
        assert re.search(rf"algo=a2c\s5\s89\s1 to 2\s{'worse' if wins else 'unsure'}", page.text)
        assert "table" in page.tags and "iframe" not in page.tags


def test_a_description_too_long_for_mlflow_loses_whole_blocks(project, address):
    sweep = make_sweep(project / "sweep", [f"{number}{'&' * 200}" for number in range(30)])
    note, file = both_pages(address, sync_sweep(sweep, address, "finished"))
    assert "Verdict" in note.text and "does not fit" in note.text
    assert "the best 8 of 30 groups" in file.text and "table" in file.tags


@pytest.mark.parametrize("damaged", [None, "{", '{"groups": []}'])
def test_a_sweep_with_only_the_text_of_its_comparison_shows_that(project, address, damaged):
    sweep = make_sweep(project / "sweep", ["a"])
    file = sweep / "artifacts/comparison.json"
    file.write_text(damaged) if damaged else file.unlink()
    file.with_suffix(".txt").write_text(f"group n\n{MARKUP} 5\n")
    assert all(MARKUP in page.text for page in both_pages(address, sync_sweep(sweep, address, "finished")))


def test_a_link_out_of_a_folder_puts_no_file_in_a_page(project, address):
    sweep, secret = make_sweep(project / "sweep", ["a"]), project / "secret"
    secret.write_text("hunter2")
    (sweep / "artifacts/comparison.json").unlink()
    for name in ("comparison.txt", "comparison.png"):
        (sweep / "artifacts" / name).symlink_to(secret)
    for page in both_pages(address, sync_sweep(sweep, address, "finished")):
        assert "hunter2" not in page.text and "img" not in page.tags


def test_the_names_of_jobs_differ_at_once_and_keep_their_keys_apart():
    assert job_name(3, {"experiment": "qbert_ppo", "optimizer.lr": "0.1", "seed": "2"}) == "#3 qbert_ppo lr=0.1 seed=2"
    assert job_name(0, {"optimizer.lr": "1", "optimizer.actor.lr": "2"}) == "#0 optimizer.lr=1 optimizer.actor.lr=2"
    assert job_name(0, {}) is None


def test_each_saved_model_is_listed_once_and_follows_its_store(project, address, tmp_path):
    folder = make_run(project / "run", run_name="a/b: 1.0")
    (weights := folder.artifacts / "model/model.onnx").parent.mkdir(parents=True)
    for content in ("first", "first", "extended"):
        weights.write_text(content)
        sync(folder, address)
    moved = resolve_address(None, project.rename(tmp_path / "moved"))
    (run,) = all_runs(moved)
    models = client_of(moved).search_logged_models([run.info.experiment_id])
    files = [Path(model.artifact_location.removeprefix("file://"), "model.onnx") for model in models]
    assert sorted(file.read_text() for file in files) == ["extended", "first"]
    assert {(str(model.status), model.source_run_id) for model in models} == {("READY", run.info.run_id)}


@pytest.mark.slow
def test_mlflow_registers_and_serves_the_model(project, address, monkeypatch):
    monkeypatch.chdir(project)
    bandit = "env.id=tiny_envs:Bandit-v0 steps=512 optimizer.lr=0.02 log.model=true tracking.uri=none"
    result = rlrun.train([*TINY.split(), *bandit.split()], quiet=True)
    run = client_of(address).get_run(sync(RunFolder(result.run_dir), address))
    (output,) = run.outputs.model_outputs
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", address.public)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    mlflow.register_model(f"models:/{output.model_id}", "bandit")
    port = free_port()
    serve = f"mlflow models serve -m models:/bandit/1 --env-manager local --host 127.0.0.1 --port {port}"
    body = json.dumps({"inputs": {"obs": np.eye(2).tolist()}}).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"})

    def answer():
        assert server.poll() is None
        with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    with subprocess.Popen(serve.split()) as server:
        try:
            assert wait_until(answer, seconds=300, pause=0.5) == {"predictions": {"action": [0, 1]}}
        finally:
            for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                process.kill()
