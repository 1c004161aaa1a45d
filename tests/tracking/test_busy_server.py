"""A real MLflow server behind a proxy that is busy, loses answers, or asks for a password."""

import base64
import itertools
import json
import signal
import socket
from contextlib import closing

import pytest
from commands import command, start, summary
from tracking.made_runs import (
    TINY,
    add_returns,
    all_runs,
    artifacts_in_mlflow,
    client_of,
    make_run,
    set_status,
    steps_in_mlflow,
    wait_until,
)
from tracking.servers import Proxy, Server

from rlrun.cli import main
from rlrun.errors import RunFailure
from rlrun.tracking import Tracker, resolve_address, sync

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    def listens():
        with socket.socket() as caller:
            return caller.connect_ex(("127.0.0.1", server.port)) == 0

    with closing(Server(tmp_path_factory.mktemp("server"))) as server:
        server.start()
        wait_until(listens)
        yield server


@pytest.fixture
def direct(server, project):
    return resolve_address(f"http://127.0.0.1:{server.port}", project)


@pytest.fixture
def proxy(server):
    with closing(Proxy(server.port)) as proxy:
        yield proxy


def once(status, path_end):
    statuses = iter([status])
    return lambda request: next(statuses, None) if request.path.endswith(path_end) else None


def steps_passed_on(proxy):
    batches = [json.loads(request.body) for request in proxy.passed_on if request.path.endswith("log-batch")]
    return [point["step"] for batch in batches for point in batch.get("metrics", [])]


@pytest.mark.parametrize("status", [429, 502])
def test_sync_gets_through_a_busy_server_and_sends_nothing_twice(status, project, proxy, direct):  # case 64
    folder, numbers = make_run(project / "run", steps=range(1500)), itertools.count(1)
    proxy.rule = lambda request: status if next(numbers) % 6 == 0 else None
    arguments = ["sync", str(folder.path), f"tracking.uri={proxy.url}"]

    assert main(arguments) == main(arguments) == 0

    run_id = folder.read_summary()["mlflow_run_id"]
    assert len(proxy.requests) > len(proxy.passed_on)
    assert steps_passed_on(proxy) == steps_in_mlflow(direct, run_id) == list(range(1500))
    assert sorted(proxy.uploads()) == sorted(artifacts_in_mlflow(direct, run_id))
    assert len(proxy.uploads()) == 7


@pytest.mark.parametrize("path_end", ["max_results=1", "runs/create", "run.log"])
def test_retry_after_is_honoured(path_end, project, proxy):  # case 64
    proxy.rule, proxy.retry_after = once(429, path_end), 1
    sync(make_run(project / "run", steps=()), resolve_address(proxy.url, project))
    ((refused, following),) = [pair for pair in itertools.pairwise(proxy.requests) if pair[0] not in proxy.passed_on]
    assert following.time - refused.time >= 1


@pytest.mark.parametrize("path_end", ["experiments/create", "runs/create"])
def test_a_creation_whose_answer_is_lost_makes_one_run(path_end, project, proxy, direct):  # case 64
    proxy.rule_afterwards = once(503, path_end)
    run_id = sync(make_run(project / "run", experiment=path_end), resolve_address(proxy.url, project))
    assert [run.info.run_id for run in all_runs(direct, path_end)] == [run_id]


def test_a_sync_that_failed_goes_on_where_it_stopped(project, proxy):  # case 64
    folder, address = make_run(project / "run"), resolve_address(proxy.url, project)
    proxy.rule = once(413, "best.safetensors")
    with pytest.raises(RunFailure, match="413"):
        sync(folder, address)
    sync(folder, address)
    assert len(proxy.uploads()) == len(set(proxy.uploads())) == 7


def test_at_its_end_a_run_waits_for_a_server_that_asks_it_to(project, proxy, direct):  # case 64
    folder = make_run(project / "run", "running")
    tracker = Tracker(folder, resolve_address(proxy.url, project))
    tracker.start()
    wait_until(lambda: "checkpoints/best.safetensors" in proxy.uploads())
    proxy.rule, proxy.retry_after = once(429, "log-batch"), 8  # longer than it waits for a silent one
    add_returns(folder, [400])
    set_status(folder, "finished")

    assert tracker.finish() is None
    assert steps_passed_on(proxy) == [100, 200, 300, 400]
    assert client_of(direct).get_run(tracker.run_id).info.status == "FINISHED"


def test_a_wrong_password_is_told_while_the_run_lasts(project, proxy, monkeypatch):  # case 65
    right = "Basic " + base64.b64encode(b"ann:right").decode()
    proxy.rule = lambda request: None if request.headers.get("Authorization") == right else 401
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ann")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "wr0ng")
    with start(f"{TINY} steps=1G stop.minutes=2 run_dir=run tracking.uri={proxy.url}", project) as run:
        told = next(line for line in run.stdout if "rejects the credentials" in line)
        status = summary(project / "run")["status"]
        run.send_signal(signal.SIGINT)
        rest = run.stdout.read()
    assert status == "running"
    assert "MLFLOW_TRACKING_PASSWORD" in told and "rlrun sync" in rest and "wr0ng" not in told + rest

    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "right")
    assert f"in {proxy.url}" in command("sync run", project).stdout


def test_a_plain_resume_goes_on_tracking_to_the_server_that_the_user_gave(project, proxy, direct):  # case 56
    command(f"{TINY} stop.steps=64 run_dir=run tracking.uri={proxy.url}", project)
    assert "MLflow" not in command("resume run", project).stderr
    run = client_of(direct).get_run(summary(project / "run")["mlflow_run_id"])
    assert run.data.tags["rlrun.status"] == "finished"
    assert not (project / "mlflow.db").exists()


@pytest.mark.parametrize("uri", ["databricks", "databricks://team"])
def test_databricks_gets_a_run(uri, project, proxy, direct, monkeypatch):  # case 65
    # With a host and a token given, its SDK looks for credentials nowhere else.
    (project / "profiles").write_text(f"[team]\nhost = {proxy.url}\ntoken = s3cret\nauth_type = pat\n")
    settings = {"HOST": proxy.url, "TOKEN": "s3cret", "AUTH_TYPE": "pat", "CONFIG_FILE": str(project / "profiles")}
    for name, value in settings.items():
        monkeypatch.setenv(f"DATABRICKS_{name}", value)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    client_of(direct).create_experiment(f"/Shared/{uri}", (project / "volume").as_uri())
    make_run(project / "run", experiment=f"/Shared/{uri}")

    printed = command("sync run", project).stdout

    (run,) = all_runs(direct, f"/Shared/{uri}")
    assert (run.info.status, run.data.metrics) == ("FINISHED", {"train/return": 30.0})
    assert f"In {uri}: experiment {run.info.experiment_id}, run {run.info.run_id}" in printed
    assert {r.headers["Authorization"] for r in proxy.requests if "/mlflow/" in r.path} == {"Bearer s3cret"}
