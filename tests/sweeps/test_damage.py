"""A sweep or a search whose files are damaged, or whose disk is full."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import optuna
import pytest
from commands import RLRUN, summary
from sweeps.props import SMALL, calling, started_seeds

from rlrun.sweeps.journal import Journal

SEARCH = (
    f"tune {SMALL} env.id=sweeps.props:Payout-v0 steps=32 'algo.gamma=interval(0.3,1)' tracking.uri=none "
    "seeds=1 rungs=2 finalists=1 final_seeds=1"
)


def cut(file):
    os.truncate(file, file.stat().st_size // 2)


DAMAGES = {
    "cut": cut,
    "emptied": lambda file: file.write_text(""),
    "{}": lambda file: file.write_text("{}"),
    "a letter wrong": lambda file: file.write_text(re.sub(r'"(steps|status|op_code)"', '"x"', file.read_text())),
    "deleted": Path.unlink,
    "garbled": lambda file: file.write_bytes(b"\xff[" + file.read_bytes()),
}


def trials(search):
    with (search / "artifacts/trials.csv").open(newline="") as file:
        return [(row["state"], row["score"], row["algo.gamma"]) for row in csv.DictReader(file)]


def test_a_sweep_goes_on_whatever_befalls_its_own_files(multirun, rlrun_here, project, caplog):  # case 52
    (project / "raise-2").touch()
    multirun(f"seed=1,2 {calling('Trouble')}", expect=1)
    (project / "raise-2").unlink()
    shutil.rmtree(project / "sweep/1_seed-2")  # Only the sweep's files know of that job now.
    for name in ("sweep.json", "summary.json"):
        for damage in DAMAGES.values():
            damage(project / "sweep" / name)
            caplog.clear()
            assert f"sweep/{name} is damaged or missing" in rlrun_here("resume sweep") + caplog.text
            assert summary(project / "sweep")["status"] == "finished"
    assert started_seeds(project) == [1, 2, 2]


def test_with_no_whole_sweep_json_the_refusals_way_out_works(multirun, rlrun_here, project):  # case 52
    multirun(f"seed=1,2 {calling('Noted')}")
    (project / "sweep/sweep.json.bak").unlink()
    cut(project / "sweep/sweep.json")
    assert json.loads(rlrun_here("compare sweep --json"))["groups"][0]["runs"] == 2
    assert "repeat the sweep's command" in rlrun_here("resume sweep", expect=2)
    (project / "sweep/sweep.json").unlink()
    assert "repeat the sweep's command" in rlrun_here("resume sweep", expect=2)
    multirun(f"seed=1,2 {calling('Noted')}")
    assert started_seeds(project) == [1, 2]


def test_jobs_with_damaged_files_end_with_the_weights_of_an_unbroken_run(multirun, rlrun_here, project):  # case 52
    multirun("tracking.tags.job=0,1,2,3 stop.steps=64")
    whole, *jobs = sorted(project.glob("sweep/[0-9]*"))
    DAMAGES["{}"](jobs[0] / "summary.json")
    DAMAGES["garbled"](jobs[1] / "config.yaml")
    cut(jobs[2] / "summary.json")
    shutil.rmtree(jobs[2] / "checkpoints")
    rlrun_here("resume sweep stop.steps=null")
    assert {summary(job)["weights_sha256"] for job in jobs} == {summary(whole)["weights_sha256"]}
    assert [len(summary(job)["resumes"]) for job in jobs] == [1, 1, 0]


def test_a_search_goes_on_from_what_is_whole_of_its_journal(rlrun_here, project):  # case 52
    rlrun_here(f"{SEARCH} {calling('Worth')} trials=2 run_dir=search")
    search, journal = project / "search", project / "search/optuna.journal"
    before, lines = trials(search), journal.read_text().splitlines(keepends=True)
    for damage in DAMAGES.values():
        damage(journal)
        assert "optuna.journal is damaged or missing" in rlrun_here("resume search")
        assert trials(search) == before and len(started_seeds(project)) == 5

    # With no backup, and cut before the second trial's first rung: its run, which has done both, cannot stand for it.
    (search / "optuna.journal.bak").unlink()
    journal.write_text("".join(lines[:-2]) + lines[-2][:20])
    assert "has lost the results of 1 trial (1)" in rlrun_here("resume search")
    assert trials(search) == before and len(started_seeds(project)) == 7


def test_a_journal_cut_anywhere_opens_with_whole_trials_only(tmp_path):  # case 52
    file, space = tmp_path / "journal", dict.fromkeys("ab", optuna.distributions.FloatDistribution(0, 1))

    def study():
        storage = optuna.storages.JournalStorage(Journal.open(file, space))
        return optuna.create_study(storage=storage, study_name="rlrun", load_if_exists=True)

    first = study()
    for score in range(3):
        first.tell(first.ask(space), score)
    text, counts = file.read_bytes(), set()
    for size in range(0, len(text), 23):
        file.write_bytes(text[:size])
        (tmp_path / "journal.bak").unlink()
        kept = [trial.params for trial in study().trials]
        assert kept == [trial.params for trial in first.trials[: len(kept)]]
        counts.add(len(kept))
    assert counts == {0, 1, 2, 3}


def test_a_job_that_cannot_write_ends_the_search_and_costs_no_trial(rlrun_here, project):  # case 53
    (project / "cramped").touch()
    printed = rlrun_here(f"{SEARCH} {calling('Cramped')} trials=2 run_dir=search", expect=1)
    assert "Free some space" in printed and "rlrun resume" in printed and "Traceback" not in printed
    assert len(started_seeds(project)) == 1
    (project / "cramped").unlink()
    rlrun_here("resume search")
    assert [state for state, *_ in trials(project / "search")] == ["complete"] * 2


def test_a_resume_tries_failed_trials_again(rlrun_here, project):  # case 53
    (project / "kill-0").touch()
    rlrun_here(f"{SEARCH} {calling('Trouble')} trials=1 run_dir=search", expect=1)
    ((state, _, gamma),) = trials(project / "search")
    (project / "kill-0").unlink()
    rlrun_here("resume search")
    assert (state, trials(project / "search")) == ("fail", [("complete", "0.0", gamma)])


@pytest.mark.slow
@pytest.mark.parametrize("kind", [f"-m {SMALL} seed=1,2,3 tracking.uri=none", f"{SEARCH} trials=2"], ids=["-m", "tune"])
def test_on_a_disk_that_fills_all_goes_on_once_there_is_room(kind, project):  # case 53
    in_namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mkdir -p disk && mount -t tmpfs -o size=8m tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*in_namespace, mount]).returncode:
        pytest.skip("a small disk cannot be mounted here")
    rlrun = shlex.quote(RLRUN)
    script = f"""{mount}
        {rlrun} {kind} {calling("FillDisk")} jobs=2 run_dir=disk/sweep >full 2>&1; echo $?
        {rlrun} resume disk/sweep >>full 2>&1; echo $?
        rm disk/ballast
        {rlrun} resume disk/sweep >freed 2>&1; echo $?
        cp -r disk/sweep sweep"""
    statuses = subprocess.check_output([*in_namespace, script], text=True, timeout=600).split()
    full, freed = (project / "full").read_text(), (project / "freed").read_text()
    assert statuses == ["1", "1", "0"], full + freed
    assert full.count("Free some space") >= 2 and "rlrun resume" in full and "Traceback" not in full
    assert [summary(run)["status"] for run in project.glob("sweep/*seed-?")] == ["finished"] * 3
