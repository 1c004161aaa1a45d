"""Starts or resumes a multirun, and ends it with a table of results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rlrun.config.compose import Composer
from rlrun.config.trees import Tree, differences, is_under, same
from rlrun.errors import Refusal
from rlrun.reports.text import counted
from rlrun.run.passed_objects import require_objects
from rlrun.run.plan import CHANGEABLE
from rlrun.storage.sweep_file import holds_sweep, read_sweep
from rlrun.sweeps import overview
from rlrun.sweeps.conclusion import conclude
from rlrun.sweeps.display import say
from rlrun.sweeps.grid import Point
from rlrun.sweeps.job import Job, job_config
from rlrun.sweeps.launchers import choose_launcher, threads_of
from rlrun.sweeps.preflight import check_jobs, check_plans
from rlrun.sweeps.runner import running
from rlrun.sweeps.sweep import Sweep
from rlrun.tracking import Tracker
from rlrun.tracking.names import job_name


def start_multirun(points: Sequence[Point], cwd: Path) -> int:
    """Check and run a job for each point. Returns the exit status."""
    first, swept = points[0].composition, list(points[0].swept)
    # One name for all jobs names the sweep; names that differ, through a ${reference}, are the jobs' own.
    names = [point.composition.settings.tracking.run_name for point in points]
    are_own_names = len(set(names)) > 1
    name = (None if are_own_names else names[0]) or f"sweep of {', '.join(swept) or 'one job'}"
    sweep = Sweep.new("multirun", first, name, cwd)
    is_repeat = first.settings.resume == "auto" and holds_sweep(sweep.path)
    saved = _saved_jobs(sweep, Sweep.load(sweep.path, cwd, sweep.uri)[1]) if is_repeat else []
    begun = {job.name: job.config for job in saved}
    jobs = []
    for index, point in enumerate(points):
        composition = point.composition
        settings = composition.as_begun(begun[point.folder]) if point.folder in begun else composition.settings
        config = job_config(settings.plain(), (are_own_names and names[index]) or job_name(index, point.swept))
        jobs.append(
            Job(sweep, point.folder, point.label or "the only job", config, composition.hydra["job"]["env_set"])
        )
    if is_repeat:
        _require_same_jobs(jobs, saved)
    else:
        sweep.require_vacant()
    with Tracker(sweep.folder, sweep.address).getting_ready() as tracker:
        check_jobs(jobs)
        return _run(sweep, jobs, swept, overview.what_differs(points), tracker)


def resume_multirun(sweep: Sweep, work: Tree, overrides: Sequence[str]) -> int:
    """Run the unfinished jobs, with the overrides applied to each. Returns the exit status.

    The `stop.*` limits stay, since they say when a job is done.
    """
    jobs = _saved_jobs(sweep, work)
    if overrides:
        composer = Composer()
        changed = [replace(job, config=composer.revive(job.config, overrides).settings.plain()) for job in jobs]
        _require_same_jobs(changed, jobs)
        check_plans([job for job in changed if not job.is_done()])
        jobs = changed
    require_objects(sweep.path, [job.config for job in jobs if not job.is_done()])
    return _run(sweep, jobs, read_sweep(sweep.path)["swept"])


def _saved_jobs(sweep: Sweep, work: Tree) -> list[Job]:
    return [Job(sweep, **saved) for saved in work["jobs"]]


def _require_same_jobs(jobs: Sequence[Job], saved: Sequence[Job]) -> None:
    where = f"The sweep in {saved[0].sweep.path}"
    if [job.name for job in jobs] != [job.name for job in saved]:
        raise Refusal(f"{where} has other jobs than this command. Choose another run_dir.")
    composer = Composer()
    for job, before in zip(jobs, saved, strict=True):
        if same(before.config, job.config):
            continue
        # Revived, so that the keys that rlrun has gained since are no change.
        for key, (old, new) in differences(composer.revive(before.config).settings.plain(), job.config).items():
            if not is_under(key, CHANGEABLE):
                raise Refusal(
                    f"{where} cannot go on with {key}={new} (it has {old}).\n"
                    f"A resume may change only {', '.join(CHANGEABLE)} and the launcher."
                )


def _run(
    sweep: Sweep, jobs: Sequence[Job], swept: list[str], introduction: str = "", tracker: Tracker | None = None
) -> int:
    left = [job for job in jobs if not job.is_done()]
    launcher = choose_launcher(sweep, len(left), max(threads_of(job.config) for job in jobs))
    amount = counted(len(jobs), "job") + ("" if len(left) == len(jobs) else f", {len(left)} left")
    say(f"{amount}, {launcher.describe()}.\n{introduction}".strip())

    work = {"jobs": [{key: getattr(job, key) for key in ("name", "label", "config", "env_set")} for job in jobs]}
    with running(sweep, launcher, work, swept, tracker) as runner:
        with runner.display:
            runner.run(jobs)
        say(f"\n{overview.results(jobs)}")
        if runner.signals:
            status, exit_status = "interrupted", 128 + runner.signals[0]
        else:
            status, exit_status = ("finished", 0) if all(job.is_done() for job in jobs) else ("failed", 1)
            conclude(sweep, jobs, swept)
        sweep.write_summary(status)
    return exit_status
