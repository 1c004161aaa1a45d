"""Where a sweep's jobs run: in processes on this machine, or wherever submitit sends them."""

from collections.abc import Sequence
from typing import Protocol

from rlrun.config.trees import Tree
from rlrun.errors import Refusal
from rlrun.extras import require_extra
from rlrun.sweeps.gpus import GPUDealer
from rlrun.sweeps.job import Job
from rlrun.sweeps.sweep import Sweep
from rlrun.sweeps.worker import JobProcess, preload
from rlrun.system.cores import available_cores
from rlrun.system.torchrun import torchrun_place


class Started(Protocol):
    """A job that a launcher has started."""

    job: Job

    def has_ended(self) -> bool:
        """Whether the job is over. Once it is, its files say how it ended."""

    def stop(self) -> None: ...

    def kill(self) -> None: ...


class Launcher(Protocol):
    """Starts jobs somewhere, and returns a handle for each."""

    capacity: int  # how many jobs it takes at once
    outlives_command: bool  # whether its jobs go on when the terminal is closed

    def describe(self) -> str: ...

    def start(self, jobs: Sequence[Job]) -> Sequence[Started]: ...


class ThisMachine:
    """The default launcher: a process for each job, with the cores and the GPUs divided among them."""

    outlives_command = False

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._cores = max(available_cores() // capacity, 1)
        self._gpus = GPUDealer()

    def describe(self) -> str:
        return f"{self.capacity} at a time, on {self._cores} of this machine's cores each"

    def start(self, jobs: Sequence[Job]) -> list[JobProcess]:
        preload()
        return [JobProcess(job, self._cores, self._gpus.deal(job)) for job in jobs]


def choose_launcher(sweep: Sweep, job_count: int, threads: int | str) -> Launcher:
    """The sweep's launcher, sized for this many jobs. `threads` is what a job takes in all of its processes."""
    if torchrun_place():
        raise Refusal("torchrun starts the processes of one run, not a sweep. Run the sweep itself with processes=N.")
    choice = sweep.launcher
    if choice.name == "slurm" and sweep.parallel == "auto":
        capacity = job_count
    elif sweep.parallel != "auto":
        capacity = sweep.parallel
    elif choice.name == "joblib":
        capacity = _joblib_capacity(choice.settings.get("n_jobs"))
    else:
        capacity = available_cores() // (threads if isinstance(threads, int) else 1)
    capacity = max(min(capacity, job_count), 1)
    # Hydra's joblib launcher means processes on this machine too, but in its pool one killed job ends them all.
    if choice.name in ("basic", "joblib"):
        return ThisMachine(capacity)
    require_extra("cluster", "This sweep's launcher")
    from rlrun.sweeps.cluster import Cluster

    return Cluster(sweep, capacity)


def threads_of(config: Tree) -> int:
    """The threads of all of a job's processes. `threads=auto` makes do with one each."""
    return int(config.get("processes", 1)) * (1 if config["threads"] == "auto" else int(config["threads"]))


def _joblib_capacity(n_jobs: object) -> int:
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise Refusal(f"hydra.launcher.n_jobs={n_jobs} must be a number of jobs, or -1 for one to each core.")
    return n_jobs if n_jobs > 0 else available_cores() + 1 + n_jobs
