"""Finds, before any job starts, the bad input that a single run would be refused for."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from pathlib import Path

from rlrun.envs import make_envs
from rlrun.errors import Refusal
from rlrun.importing import import_object
from rlrun.run.config.trees import lookup
from rlrun.run.config.validation import validate
from rlrun.run.fit import check_fit
from rlrun.run.folder import RunFolder
from rlrun.run.logs import messages
from rlrun.run.process import import_from
from rlrun.settings.run import NETWORK_SOURCES, RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.sweeps.grid import in_job
from rlrun.sweeps.job import Job
from rlrun.sweeps.worker import PROCESSES


def check_plans(jobs: Sequence[Job]) -> None:
    for job in jobs:
        try:
            job.plan()
        except Refusal as refusal:
            raise in_job(job.label, refusal) from None


def check_jobs(jobs: Sequence[Job]) -> None:
    check_plans(jobs)
    # In a process of its own: whatever an env starts (a GL context, threads) must not be forked into the jobs.
    # An env that takes that process down is left to fail its own job.
    with suppress(BrokenProcessPool), ProcessPoolExecutor(1, PROCESSES) as pool:
        pool.submit(_check_parts, jobs).result()


def _check_parts(jobs: Sequence[Job]) -> None:
    spaces: dict[str, tuple[ObservationSpec, ActionSpec]] = {}
    sound_sources: set[str] = set()
    for job in jobs:
        import_from(job.sweep.cwd)
        settings = validate(job.config)
        # The user's own code may need what only a cluster's nodes have.
        runs_here = job.sweep.launcher.name != "slurm"
        try:
            if runs_here:
                _import_own_classes(settings)
            if runs_here or not (":" in str(settings.env.id) or settings.env.wrappers):
                if (env := repr(job.config["env"])) not in spaces:
                    with closing(make_envs(settings.env.model_copy(update={"workers": 0}), num_envs=1)) as envs:
                        spaces[env] = envs.observation_spec, envs.action_spec
                check_fit(settings, *spaces[env])
                if runs_here or not getattr(settings.algo, "collect_with", None):
                    _check_sources(job, *spaces[env], sound_sources)
        except Refusal as refusal:
            raise in_job(job.label, refusal) from None
        except Exception:
            continue  # No fault of the input: the job meets it again, and reports it as its own failure.


def _check_sources(job: Job, observations: ObservationSpec, actions: ActionSpec, sound: set[str]) -> None:
    """`sound` holds what has passed, since many jobs name one source."""
    if not any(lookup(job.config, key) for key in NETWORK_SOURCES) or job.folder.holds_run():
        return
    from rlrun.run.sources import open_sources  # Only now, as it imports torch.

    plan = job.plan()
    config = plan.settings.plain()
    for key in NETWORK_SOURCES:
        source = RunFolder(Path(lookup(config, key) or job.folder.path))
        if source.holds_run() and source.read_summary()["status"] == "running":
            raise Refusal(f"{key}={source.path} is still training, so each job would get other weights. Wait for it.")
    if (case := str([config["env"], config["model"], *(lookup(config, key) for key in NETWORK_SOURCES)])) not in sound:
        with messages(quiet=True):
            open_sources(plan, observations, actions)
        sound.add(case)


def _import_own_classes(settings: RunSettings) -> None:
    paths = [("algo._target_", settings.algo.target), ("model._target_", settings.model.target)]
    paths += [("callbacks", entry if isinstance(entry, str) else entry.get("_target_")) for entry in settings.callbacks]
    for key, path in paths:
        if isinstance(path, str):
            import_object(path, key)
