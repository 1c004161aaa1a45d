import json
import os
import pty
import re
import shlex
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
from browser import browser_page, running_ui
from commands import RLRUN, command, start, summary, wait_for
from playwright.sync_api import expect
from sweeps.props import SMALL, calling, started_seeds
from tracking.made_runs import all_runs, artifacts_in_mlflow

from rlrun.sweeps import launchers
from rlrun.tracking import resolve_address


def statuses(sweep):
    return [summary(job)["status"] for job in sorted(sweep.glob("[0-9]*"))]


def meeting(project, count):
    return shlex.quote(f"callbacks=[{{_target_:sweeps.props.Meet,place:'{project}',count:{count}}}]")


def test_a_job_gives_the_weights_of_its_single_run(multirun, train, project):
    printed = multirun("seed=1,2")
    alone = train(f"{SMALL} seed=2").summary
    assert summary(project / "sweep/1_seed-2")["weights_sha256"] == alone["weights_sha256"]
    assert summary(project / "sweep/0_seed-1")["weights_sha256"] != alone["weights_sha256"]
    assert "2 jobs" in printed
    assert re.search(rf"seed=2 +finished +128 +{alone['eval_return']:.0f} ", printed)


@pytest.mark.parametrize(("trouble", "cause"), [("raise", "the [bold]gearbox[/bold] fell out"), ("kill", "signal 9")])
def test_one_bad_job_spares_the_rest_and_resume_runs_it_alone(trouble, cause, multirun, rlrun_here, project):
    (project / f"{trouble}-2").touch()
    printed = multirun(f"seed=1,2,3 {calling('Trouble')}", expect=1)
    assert statuses(project / "sweep") == ["finished", "failed", "finished"]
    assert "Failed: seed=2" in printed and cause in printed and "rlrun resume" in printed

    (project / f"{trouble}-2").unlink()
    rlrun_here("resume sweep")
    assert statuses(project / "sweep") == ["finished"] * 3
    assert started_seeds(project) == [1, 2, 3, 2]


def test_a_job_that_cannot_start_is_a_failure_with_its_cause(multirun, project):
    printed = multirun("device=cpu,cuda:99", expect=1)
    assert re.search(r"Failed: device=cuda:99\n.*CUDA devices", printed)
    assert statuses(project / "sweep") == ["finished"]


@pytest.mark.parametrize("how", ["jobs=auto", "hydra/launcher=joblib hydra.launcher.n_jobs=2"])
def test_jobs_run_at_once_and_share_the_cores(how, multirun, project, monkeypatch):
    monkeypatch.setattr(launchers, "available_cores", lambda: 6)
    multirun(f"seed=1,2 {how} {meeting(project, 2)} hydra.job.chdir=true")
    assert (project / "met-0_seed-1").read_text() == f"3 {project / 'sweep/0_seed-1'}"


def test_a_moved_sweep_goes_on_with_what_a_resume_may_change(multirun, rlrun_here, project):
    multirun(f"seed=1,2 stop.steps=32 {calling('Noted')}")
    moved = (project / "sweep").rename(project / "moved")
    rlrun_here("resume moved")
    assert started_seeds(project) == [1, 2]
    for override, named in [("algo.gamma=0.5", "algo.gamma=0.5"), ("steps=16", "already done"), ("run_dir=x", "fixed")]:
        assert named in rlrun_here(f"resume moved {override}", expect=2)
    rlrun_here("resume moved stop.steps=null steps=160 jobs=2")
    assert [summary(job)["steps"] for job in moved.glob("[0-9]*")] == [160, 160]


def test_a_sweeps_folder_is_reused_only_by_the_same_command_with_resume_auto(rlrun_here, project):
    sweep = f"-m {SMALL} tracking.uri=none {calling('Noted')}"
    rlrun_here(f"{sweep} seed=1,2 hydra.sweep.dir=mine")
    sweep += " run_dir=mine"
    assert "already holds a sweep" in rlrun_here(f"{sweep} seed=1,2", expect=2)
    assert "other jobs" in rlrun_here(f"{sweep} seed=1,3 resume=auto", expect=2)
    assert "algo.gamma=0.5" in rlrun_here(f"{sweep} seed=1,2 algo.gamma=0.5 resume=auto", expect=2)
    rlrun_here(f"{sweep} seed=1,2 resume=auto")
    assert started_seeds(project) == [1, 2]
    assert statuses(project / "mine") == ["finished"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_checkpoints_every_job_and_leaves_no_process(ending, rlrun_here, train, project):
    sweep = start(f"-m {SMALL} seed=1,2,3 jobs=2 {calling('Pause')} tracking.uri=none run_dir=sweep", project)
    wait_for(lambda: len(list(project.glob("paused-*"))) == 2)
    assert "in use" in rlrun_here("resume sweep", expect=2)
    processes = psutil.Process(sweep.pid).children(recursive=True)

    def survivors():
        return [process for process in processes if process.is_running() and process.status() != "zombie"]

    if ending == "Ctrl-C":
        os.killpg(sweep.pid, signal.SIGINT)
    else:
        sweep.send_signal(signal.Signals[ending])
    sweep.communicate(timeout=300)
    assert sweep.returncode == {"Ctrl-C": 130, "SIGTERM": 143, "SIGHUP": 129, "SIGKILL": -9}[ending]
    if ending == "SIGKILL":  # The jobs find out by themselves.
        wait_for(lambda: not survivors())
    assert not survivors()
    assert statuses(project / "sweep") == ["interrupted"] * 2

    (project / "go").touch()
    rlrun_here("resume sweep")
    resumed = summary(project / "sweep/1_seed-2")
    assert [resume["step"] for resume in resumed["resumes"]] == [64]
    assert resumed["weights_sha256"] == train(f"{SMALL} seed=2").summary["weights_sha256"]
    assert statuses(project / "sweep") == ["finished"] * 3


@pytest.mark.slow
def test_a_terminal_shows_a_bar_for_each_running_job(project):
    ours, theirs = pty.openpty()
    arguments = f"-m {SMALL} seed=1,2 jobs=2 {calling('Pause')} tracking.uri=none".split()
    screen = bytearray()

    def shows_both():
        screen.extend(os.read(ours, 4096))
        return all(b"48/128 steps  seed=%d" % seed in screen for seed in (1, 2))

    with subprocess.Popen([RLRUN, *arguments], stdout=theirs, env=os.environ | {"TERM": "xterm"}) as sweep:
        os.close(theirs)
        try:
            wait_for(shows_both)
        finally:
            sweep.terminate()
            with suppress(OSError):  # It ends only if what it prints is read.
                while os.read(ours, 4096):
                    pass
            os.close(ours)
    assert b"0/2 jobs done" in screen


@pytest.mark.slow
def test_submitit_runs_jobs_on_this_machine_too(multirun, project):
    multirun("hydra/launcher=submitit_local")
    assert statuses(project / "sweep") == ["finished"]
    assert list(project.glob("sweep/.submitit/*/*result.pkl"))


@pytest.mark.slow
def test_a_failed_job_is_failed_in_mlflow_until_it_is_resumed(rlrun_here, project):
    def seen():
        return {run.info.run_name: run.info.status for run in all_runs(resolve_address(None, project), "rlrun")}

    (project / "raise-2").touch()
    rlrun_here(f"-m {SMALL} seed=1,2,3 {calling('Trouble')} run_dir=sweep tracking.run_name=mine", expect=1)
    assert seen() == {"mine": "FAILED", "#0 seed=1": "FINISHED", "#1 seed=2": "FAILED", "#2 seed=3": "FINISHED"}
    (project / "raise-2").unlink()
    rlrun_here("resume sweep")
    assert seen() == dict.fromkeys(["mine", "#0 seed=1", "#1 seed=2", "#2 seed=3"], "FINISHED")
    assert len(all_runs(resolve_address(None, project), "rlrun")) == 4


def test_a_password_is_never_written_down(multirun, project, monkeypatch):
    monkeypatch.setattr("rlrun.sweeps.runner.Tracker.start", lambda self: None)
    printed = multirun("tracking.uri=http://me:hunter2@127.0.0.1:9")
    assert "hunter2" not in printed
    assert not [file for file in project.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


@pytest.mark.slow
def test_eight_jobs_at_once_on_a_new_store_show_in_the_ui_with_their_figure(project, tmp_path_factory):
    jobs = f"algo.gamma=0.5,0.9 'seed=range(4)' jobs=8 {meeting(project, 8)} hydra.job.chdir=true"
    printed = command(f"-m {SMALL} {jobs} run_dir=sweep", project).stdout
    address = resolve_address(None, project)
    names = [f"#{number} gamma={(0.5, 0.9)[number // 4]} seed={number % 4}" for number in range(8)]
    runs = {run.info.run_name: run for run in all_runs(address, "rlrun")}
    parent = runs.pop("sweep of algo.gamma, seed").info
    assert sorted(runs) == names and parent.status == "FINISHED"
    assert statuses(project / "sweep") == ["finished"] * 8
    assert list(project.rglob("*.db")) == [address.file]
    for job, name in zip(sorted(project.glob("sweep/[0-9]*")), names, strict=True):
        run = runs[name]
        assert (run.info.status, run.data.tags["mlflow.parentRunId"]) == ("FINISHED", parent.run_id)
        assert summary(job)["mlflow_run_id"] == run.info.run_id
        assert {"config.yaml", "checkpoints/last.safetensors"} <= artifacts_in_mlflow(address, run.info.run_id)
    groups = json.loads(command("compare rlrun --json", project).stdout)["groups"]
    assert sorted((group["settings"]["algo.gamma"], group["runs"]) for group in groups) == [(0.5, 4), (0.9, 4)]

    elsewhere = tmp_path_factory.mktemp("elsewhere")
    ui_arguments = shlex.split(re.search(r"rlrun ui (.*)", printed)[1])
    with running_ui(elsewhere, ui_arguments) as ui, browser_page() as page:
        answer, table = map(ui.on_its_port, re.findall(r"http://\S+", printed))
        assert ui.link == answer
        page.goto(answer)
        shown = page.frame_locator("iframe")
        for part in (
            shown.get_by_text("Verdict:"),
            shown.get_by_role("cell", name="algo.gamma=0.9"),
            shown.locator("img"),
        ):
            expect(part).to_be_in_viewport(ratio=1, timeout=60_000)
        expect(shown.get_by_role("cell", name="too few seeds: ")).to_have_count(2)
        page.screenshot(path=elsewhere / "answer.png")

        page.goto(table)
        for name in names:
            page.get_by_role("link", name=name).wait_for()
        for column in ("eval/return", "algo.gamma", "seed"):
            expect(page.get_by_role("columnheader", name=column).first).to_be_in_viewport()
        page.screenshot(path=elsewhere / "children.png")
