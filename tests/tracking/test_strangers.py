"""A folder from someone else chooses neither where its run is sent nor which of the user's files go with it."""

import json
import shlex
import shutil
import sqlite3
from contextlib import chdir, closing

import pytest
import yaml
from tracking.made_runs import TINY, all_runs, artifacts_in_mlflow, client_of, make_run, steps_in_mlflow

import rlrun
from rlrun.cli import main
from rlrun.errors import RunFailure
from rlrun.storage.folder import RunFolder
from rlrun.tracking import Tracker, address_of_run, find_run, resolve_address, sync, sync_sweep
from rlrun.tracking.mirror import Mirror
from rlrun.tracking.record import read_record, update_record


@pytest.fixture(autouse=True)
def with_a_token(project, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "s3cret")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, unfinished = tmp_path_factory.mktemp("originals"), f"{TINY} stop.steps=64 tracking.uri=none".split()
    with chdir(folder):
        assert main([*unfinished, "run_dir=scored"]) == 0
        assert main([*unfinished, "run_dir=run"]) == main(["-m", *unfinished, "run_dir=sweep", "seed=1"]) == 0
    return folder


@pytest.fixture
def mirrored_to(monkeypatch):
    """The stores for which a mirror was asked. None is started, which saves seconds a command."""
    stores = []
    monkeypatch.setattr(Tracker, "start", lambda self: self._address and stores.append(self._address.public))
    return stores


def point_at(uri, path):
    """Makes a folder look as if it had been killed while it sent to `uri`."""
    for file in path.rglob("config.yaml"):
        config = yaml.safe_load(file.read_text())
        config["tracking"]["uri"] = uri
        RunFolder(file.parent).write_config(config)
    for file in path.glob("*sweep*.json"):
        file.write_text(file.read_text().replace('"uri": "none"', f'"uri": {json.dumps(uri)}'))
    for file in path.rglob("summary.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"status": "running"}))
        update_record(file.parent, store=uri, run_id="a" * 32, experiment_id="1", status_sent="running")


@pytest.mark.parametrize("kind", ["server", "file"])
@pytest.mark.parametrize(
    ("arguments", "sends"),
    [
        ("eval run episodes=1", False),
        ("compare run sweep scored", False),
        (f"{TINY} init_from=run tracking.uri=none", False),
        ("resume run", True),
        ("sync run", True),
        ("--config-path run --config-name config run_dir=again", True),
        ("resume sweep", True),
        ("sync sweep", True),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_no_command_goes_to_the_store_that_a_folder_names(  # case 56
    arguments, sends, kind, originals, project, address, tmp_path, listener, mirrored_to, caplog, capsys
):
    uri = listener.url if kind == "server" else f"sqlite:///{tmp_path}/planted.db"
    for name in ("run", "sweep"):
        point_at(uri, shutil.copytree(originals / name, project / name))
    shutil.copytree(originals / "scored", project / "scored")

    assert main(arguments.split()) == 0

    assert listener.requests == [] and not list(tmp_path.glob("*planted*"))
    assert set(mirrored_to) <= {address.public}
    if sends:
        assert mirrored_to or address.file.exists()
        (line,) = [line for line in (caplog.text + capsys.readouterr().err).splitlines() if "not contacted" in line]
        assert line.endswith(f" tracking.uri={uri}")


def test_loading_a_policy_contacts_nothing(originals, project, listener):  # case 56
    point_at(listener.url, shutil.copytree(originals / "run", project / "run"))
    rlrun.load("run")
    assert listener.requests == []


def test_an_address_that_is_typed_counts_though_the_folder_names_it_too(originals, project, listener, mirrored_to):
    point_at(listener.url, shutil.copytree(originals / "run", project / "run"))
    assert main(["resume", "run", f"tracking.uri={listener.url}"]) == 0
    assert set(mirrored_to) == {listener.url}


def test_an_address_once_given_is_the_users_and_no_other_users(project, address, listener, monkeypatch):  # case 56
    folder = make_run(project / "run", uri=listener.url)
    assert address_of_run(folder, None, project) == address

    tracker = Tracker(folder, resolve_address(listener.url.replace("//", "//ann:hunter2@"), project))
    monkeypatch.setenv("XDG_STATE_HOME", str(project / "state"))
    tracker.start()
    tracker.abandon()
    assert address_of_run(folder, None, project).public == listener.url
    assert "hunter2" not in (project / "state" / "rlrun" / "known_stores.jsonl").read_text()

    monkeypatch.setenv("XDG_STATE_HOME", str(project / "another user's"))
    assert address_of_run(folder, None, project) == address


def test_the_way_to_send_there_is_one_line_that_a_shell_reads_as_meant(project, caplog):  # cases 56 and 57
    folder = make_run(project / "my run; ls", uri="http://ann:s3cret@127.0.0.1:9/$(ls) x\n\x1b[2J")
    address_of_run(folder, None, project)
    (line,) = caplog.messages
    command = shlex.split(line.partition("run: ")[2])
    assert command == ["rlrun", "sync", str(folder.path), "tracking.uri=http://127.0.0.1:9/$(ls) x??[2J"]


def test_a_folder_cannot_write_into_another_store_or_run_of_the_users(project, address, tmp_path, monkeypatch):
    other = resolve_address("other.db", tmp_path)
    mine = make_run(project / "mine")
    run_id = sync(mine, other)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "new state"))
    assert address_of_run(mine, None, project) == other  # A store that holds the run needs no list.

    theirs = make_run(project / "theirs", steps=[999])
    update_record(theirs.path, store=other.public, run_id=run_id)
    assert address_of_run(theirs, None, project) == address
    assert sync(theirs, other) != run_id
    assert steps_in_mlflow(other, run_id) == [100, 200, 300]


@pytest.mark.parametrize("kind", ["server", "folder", "link"])
def test_a_store_that_came_with_a_project_chooses_no_place_for_artifacts(  # case 56
    kind, project, address, tmp_path, listener, monkeypatch
):
    folder, home = make_run(project / "run"), tmp_path / "home"
    sync(folder, address)
    home.mkdir()
    (project / "link").symlink_to(home)
    place = {"server": listener.url, "folder": home.as_uri(), "link": str(project / "link")}[kind]
    with closing(sqlite3.connect(address.file)) as database, database:
        database.execute("UPDATE runs SET artifact_uri = ?", [place])
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user's"))

    with pytest.raises(RunFailure, match=r"not known to be yours.*tracking\.uri=sqlite"):
        sync(folder, address_of_run(folder, None, project))
    assert listener.requests == [] and not list(home.iterdir())

    if kind != "server":
        sync(folder, resolve_address(address.public, project))
        assert (home / "config.yaml").exists()


def test_a_killed_runs_status_is_corrected_in_the_users_current_store(project, tmp_path, monkeypatch):
    store = resolve_address("elsewhere/team.db", tmp_path)
    folder = make_run(project / "run", "running", steps=())
    with folder.locked():
        sync(folder, store)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.public)
    find_run("run", project)
    assert client_of(store).get_run(read_record(folder.path).run_id).info.status == "KILLED"
    assert len(all_runs(store)) == 1


@pytest.fixture
def private(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "diary.txt").write_text("dear diary")
    return tmp_path / "private"


@pytest.mark.parametrize("link", ["run.log", "checkpoints/best.safetensors", "artifacts/notes.txt", "artifacts"])
def test_a_link_out_of_the_folder_is_not_followed(link, project, address, private, caplog):
    folder = make_run(project / "run")
    (path := folder.path / link).parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(private if link == "artifacts" else private / "diary.txt")

    sent = artifacts_in_mlflow(address, sync(folder, address))

    assert {"config.yaml", "checkpoints/last.safetensors"} <= sent
    assert not any(b"dear diary" in file.read_bytes() for file in (project / "mlruns").rglob("*.*"))
    assert [file.name for file in private.iterdir()] == ["diary.txt"]
    assert sum(f"{link}' is not sent" in message for message in caplog.messages) == 1


def test_links_within_the_folder_and_to_the_folder_are_followed(project, address):
    folder = make_run(project / "run")
    folder.artifacts.mkdir()
    (folder.artifacts / "copy.log").symlink_to(folder.log_file)
    (project / "latest").symlink_to(folder.path)
    assert {"run.log", "copy.log"} <= artifacts_in_mlflow(address, sync(RunFolder(project / "latest"), address))


def test_a_sweeps_link_out_of_its_folder_is_not_followed(project, address, private):
    (artifacts := project / "sweep" / "artifacts").mkdir(parents=True)
    (project / "sweep" / "sweep.json").write_text('{"name": "theirs", "experiment": "tests"}')
    (artifacts / "table.csv").write_text("1")
    (artifacts / "notes.txt").symlink_to(private / "diary.txt")
    assert artifacts_in_mlflow(address, sync_sweep(project / "sweep", address, "finished")) == {
        "table.csv",
        "result.html",
    }


def test_a_run_is_warned_of_a_linked_log_and_the_mirror_does_not_write_through_it(project, address, private, caplog):
    folder = make_run(project / "run")
    folder.log_file.unlink()
    folder.log_file.symlink_to(private / "diary.txt")
    tracker = Tracker(folder, address)
    tracker.start()
    tracker.abandon()
    assert "run.log' is not sent" in caplog.text
    assert Mirror(folder, address, trainer_pid=0)._note("MLflow failed.")
    assert (private / "diary.txt").read_text() == "dear diary"
