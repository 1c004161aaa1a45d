"""Finds, before any job starts, the bad input that a single run would be refused for."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from rlrun.config.compatibility import check_fit
from rlrun.config.hydra_adapter import env_override
from rlrun.config.trees import lookup
from rlrun.config.validation import validate
from rlrun.envs import make_envs
from rlrun.envs.opening import prepare_env
from rlrun.errors import Refusal
from rlrun.importing import import_object
from rlrun.run.memory import require_memory
from rlrun.run.recorded_data import require_data_for_sweep, spaces_of_data
from rlrun.settings.run import NETWORK_SOURCES, RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.storage.folder import RunFolder
from rlrun.sweeps.grid import in_job
from rlrun.sweeps.job import Job
from rlrun.sweeps.launchers import choose_launcher
from rlrun.sweeps.saved_code import find_code_of_runs, find_own_code
from rlrun.sweeps.worker import in_own_process, preload
from rlrun.system.logs import messages

# An env's two specs, pickled: they may hold classes of the user's, which the sweep's own process must not import.
Spaces = bytes

_KEYS_OF_MEMORY = ("env", "algo", "model", "replay", "optimizer.name", "steps", "device")
_MORE_THAN_ANY_NODE_HAS = 2**43  # bytes


def check_plans(jobs: Sequence[Job]) -> None:
    """Refuse the sweep if any job could not be started or resumed in its folder."""
    for job in jobs:
        try:
            if not job.damage():  # That is repaired when the job starts.
                job.plan()
        except Refusal as refusal:
            raise in_job(job.label, refusal) from None


def check_jobs(jobs: Sequence[Job]) -> None:
    """Refuse the sweep if any job has a bad launcher, folder, env, class or source run, or cannot fit in memory."""
    choose_launcher(jobs[0].sweep, len(jobs), "auto")  # for its refusals, which need not wait for the envs
    find_code_of_runs(jobs[0].sweep)
    check_plans(jobs)
    new = [job for job in jobs if not job.folder.holds_run()]
    if any(job.config["env"].get("backend") == "tensor" for job in new):
        preload()  # Those envs need torch, which would otherwise be imported twice.
    # In processes of their own: whatever an env or torch starts (a GL context, threads) must not be forked into the
    # jobs. Code that takes such a process down is left to fail its own job.
    if spaces := in_own_process(_check_envs, new):
        preload()
        in_own_process(_check_networks, new, spaces)


def _check_envs(jobs: Sequence[Job]) -> dict[str, Spaces]:
    """Run the checks that need no torch. Returns the spaces of each env that could be made."""
    spaces: dict[str, Spaces] = {}
    for job in jobs:
        with _checking(job):
            settings = validate(job.config)
            if _runs_here(job):
                _import_own_classes(settings)
                settings = prepare_env(settings)
            elif ":" in str(settings.env.id) or settings.env.target or settings.env.wrappers:
                continue
            if (env := _values(job, "env", "data")) not in spaces:
                spaces[env] = pickle.dumps(_read_spaces(job, settings))
            check_fit(settings, *pickle.loads(spaces[env]))
    return spaces


def _read_spaces(job: Job, settings: RunSettings) -> tuple[ObservationSpec, ActionSpec]:
    """The spaces of the job's env, once its `data` is known to fit them."""
    cwd, env = job.plan().cwd, settings.env.model_copy(update={"workers": 0})
    with closing(spaces_of_data(settings, cwd) if env.is_absent else make_envs(env, num_envs=1)) as envs:
        specs = envs.observation_spec, envs.action_spec
    require_data_for_sweep(settings, cwd, *specs)
    return specs


def _check_networks(jobs: Sequence[Job], spaces: dict[str, Spaces]) -> None:
    for job in {_values(job, *_KEYS_OF_MEMORY): job for job in jobs}.values():
        if specs := spaces.get(_values(job, "env", "data")):
            with _checking(job):
                observations, actions = pickle.loads(specs)
                require_memory(validate(job.config), observations, actions, _memory_on_node(job))
    for job in {_values(job, "env", "model", *NETWORK_SOURCES): job for job in jobs}.values():
        if specs := spaces.get(_values(job, "env", "data")):
            with _checking(job):
                # Another run's policy may need code or a device that only the cluster's nodes have.
                if _runs_here(job) or not validate(job.config).algo.behavior_policy_source():
                    _check_sources(job, *pickle.loads(specs))


@contextmanager
def _checking(job: Job) -> Iterator[None]:
    """Run a check with the job's own modules and environment variables."""
    try:
        find_own_code(job)
        with env_override(job.env_set):
            yield
    except Refusal as refusal:
        raise in_job(job.label, refusal) from None
    except Exception:
        pass  # No fault of the input: the job meets it again, and reports it as its own failure.


def _values(job: Job, *keys: str) -> str:
    """The same text for jobs that agree on these keys, so that only one of them is checked."""
    return repr([job.env_set, *(lookup(job.config, key) for key in keys)])


def _runs_here(job: Job) -> bool:
    """Whether the job runs on this machine. If not, the user's code may need what only a cluster's nodes have."""
    return job.sweep.launcher.name != "slurm"


def _memory_on_node(job: Job) -> int | None:
    if _runs_here(job):
        return None
    return int(float(job.sweep.launcher.settings.get("mem_gb") or 0) * 2**30) or _MORE_THAN_ANY_NODE_HAS


def _check_sources(job: Job, observations: ObservationSpec, actions: ActionSpec) -> None:
    if not any(lookup(job.config, key) for key in NETWORK_SOURCES):
        return
    from rlrun.run.sources import open_sources  # Only now, as it imports torch.

    plan = job.plan()
    config = plan.settings.plain()
    for key in NETWORK_SOURCES:
        source = RunFolder(Path(lookup(config, key) or job.folder.path))
        if source.holds_run() and source.read_summary()["status"] == "running":
            raise Refusal(f"{key}={source.path} is still training, so each job would get other weights. Wait for it.")
    with messages(quiet=True):
        open_sources(plan, observations, actions)


def _import_own_classes(settings: RunSettings) -> None:
    paths = [("algo._target_", settings.algo.target), ("model._target_", settings.model.target)]
    paths += [("replay._target_", getattr(settings.replay, "target", None))]
    paths += [("callbacks", entry if isinstance(entry, str) else entry.get("_target_")) for entry in settings.callbacks]
    for key, path in paths:
        if isinstance(path, str):
            import_object(path, key)
