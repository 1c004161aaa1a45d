"""Launches jobs through submitit, on Slurm or on this machine, with the settings of Hydra's submitit launchers."""

import os
import shutil
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError, environment_variables

from rlrun.errors import Refusal, RunFailure
from rlrun.reports.text import counted
from rlrun.sweeps.cluster_settings import DEFAULT_REQUEUES, ClusterSettings
from rlrun.sweeps.display import say
from rlrun.sweeps.gpus import GPUDealer
from rlrun.sweeps.job import Job
from rlrun.sweeps.processes import holding_back
from rlrun.sweeps.slurm import SlurmQueue, largest_array, read_queue
from rlrun.sweeps.sweep import Sweep
from rlrun.sweeps.worker import JobProcess
from rlrun.system.cores import available_cores
from rlrun.system.parcels import with_objects
from rlrun.system.process_tree import ProcessTree
from rlrun.tracking import Address

# submitit starts with `python -m`, which would otherwise import from the working folder, whoever's that is.
_SAFE_PATH = {"PYTHONSAFEPATH": "rlrun"}


class Task:
    """The callable that submitit runs on a node. Every start resumes the run from its newest checkpoint."""

    def __init__(self, job: Job, cores: int | None, gpus: str | None = None) -> None:
        self.job, self.cores, self.gpus = job, cores, gpus
        self._start = with_objects(JobProcess)
        self._process: JobProcess | None = None

    def __call__(self) -> None:
        os.environ.pop("PYTHONSAFEPATH", None)  # An env may start scripts that import their neighbours.
        task = submitit.JobEnvironment()
        cores = self._allotted_cores() if task.cluster == "slurm" else self.cores
        self._process = self._start(self.job, cores, self.gpus)
        self._wait()
        if self.job.has_outcome():
            return
        # SIGTERM stopped it. If Slurm still counts it as running, this is the grace time before a pre-emption.
        if task.cluster == "slurm" and (read_queue(f"--jobs={task.job_id}") or {}).get(task.job_id) == "RUNNING":
            signal.raise_signal(signal.Signals[f"SIG{task.USR_SIG}"])
        sys.exit(128 + signal.SIGTERM)  # Returning would record a result, though Slurm may start the job again.

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this when it is warned of a time limit or a pre-emption, and then requeues the job."""
        if self._process is not None:
            self._process.stop()
            self._wait()
        return submitit.helpers.DelayedSubmission(Task(self.job, self.cores, self.gpus))

    def _allotted_cores(self) -> int:
        """Slurm knows best, since cores can also come with each GPU, or with a whole node."""
        allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or 1
        return max(int(allotted), self.cores or 1)

    def _wait(self) -> None:
        while self._process is not None and not self._process.has_ended():
            time.sleep(0.1)


class Submission:
    """A job that has been submitted to Slurm."""

    def __init__(self, job: Job, submitted: submitit.Job[None], queue: SlurmQueue) -> None:
        self.job, self._submitted, self._queue = job, submitted, queue
        self._cancelled = self._given_up = False

    def has_ended(self) -> bool:
        # Only the queue can tell. Requeuing may kill the very `scontrol` that asked for it, and
        # submitit then writes a result for a job that is about to run again.
        if self._submitted.job_id in self._queue:
            return self._given_up
        self.job.file("slurm").unlink(missing_ok=True)
        if self._cancelled:
            self.job.record_interruption()
        elif not self.job.has_outcome():
            self.job.record_failure(
                f"Job {self._submitted.job_id} left the queue before its run had ended: it was cancelled, its node "
                "was lost or would not start it, or it timed out more than hydra.launcher.max_num_timeout times. "
                f"See {self._submitted.paths.stderr}."
            )
        return True

    def stop(self) -> None:
        self._cancelled = True
        self._queue.cancel(self._submitted.job_id)

    def kill(self) -> None:
        """Slurm ends a cancelled job by itself, so there is no need to wait for that."""
        self._given_up = True


class LocalSubmission:
    """A job in submitit's local executor. That gives up after a few time limits, so this class resubmits it."""

    def __init__(self, task: Task, executor: submitit.AutoExecutor) -> None:
        self.job, self._task, self._executor = task.job, task, executor
        self._stopping: ProcessTree | None = None
        self._submit()

    def has_ended(self) -> bool:
        if not self._submitted.done():
            return False
        if self._stopping:
            self._stopping.kill()  # what the run has left behind
            self.job.record_interruption()
        elif not self.job.has_outcome():
            has_timed_out = self._submitted.paths.result_pickle.exists()
            if has_timed_out and self.job.summary()["steps"] > self._steps_at_start:
                self._submit()
                return False
            cause = "reached hydra.launcher.timeout_min before it had trained at all" if has_timed_out else "was killed"
            self.job.record_failure(f"It {cause}. See {self._submitted.paths.stderr}.")
        return True

    def stop(self) -> None:
        self._stopping = ProcessTree(int(self._submitted.job_id))
        self._stopping.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        (self._stopping or ProcessTree(int(self._submitted.job_id))).kill()

    def _submit(self) -> None:
        self._steps_at_start = self.job.summary()["steps"]
        # From the terminal, these would end submitit's processes before the run had its checkpoint.
        with environment_variables(**_SAFE_PATH), holding_back([signal.SIGINT, signal.SIGHUP]):
            self._submitted = self._executor.submit(self._task)


class Cluster:
    """The launcher for hydra/launcher=submitit_slurm and submitit_local. Slurm gets the jobs as arrays."""

    def __init__(self, sweep: Sweep, capacity: int) -> None:
        self.capacity = capacity
        self.outlives_command = self._is_slurm = sweep.launcher.name == "slurm"
        self._sweep = sweep
        self._settings = ClusterSettings.of(sweep.launcher.settings)
        self._folder = self._settings.folder(sweep.path)
        self._queue, self._gpus = SlurmQueue(), GPUDealer()
        if self._is_slurm and not shutil.which("sbatch"):
            raise Refusal("hydra/launcher=submitit_slurm: there is no sbatch here. Type the command on the cluster.")

    def describe(self) -> str:
        return "on Slurm" if self._is_slurm else f"{self.capacity} at a time, through submitit"

    def start(self, jobs: Sequence[Job]) -> Sequence[Submission | LocalSubmission]:
        """Jobs that an earlier command left in the queue are watched again, not sent twice."""
        if not self._is_slurm:
            return self._start_here(jobs)
        adopted = {job: submission for job in jobs if (submission := self._still_queued(job))}
        if adopted:
            say(f"Watching {counted(len(adopted), 'job')} that Slurm still has.")
        new = [job for job in jobs if job not in adopted]
        return [*adopted.values(), *(self._submit(new) if new else [])]

    def _start_here(self, jobs: Sequence[Job]) -> list[LocalSubmission]:
        executor = submitit.AutoExecutor(self._folder, "local", local_max_num_timeout=0)
        executor.update_parameters(**self._settings.for_this_machine())
        cores = self._settings.cores or max(available_cores() // self.capacity, 1)
        # submitit itself would hide all GPUs, or show every job the same ones.
        tasks = (self._task(job, cores, self._gpus.deal(job, self._settings.gpus_per_node)) for job in jobs)
        return [LocalSubmission(task, executor) for task in tasks]

    def _still_queued(self, job: Job) -> Submission | None:
        with suppress(FileNotFoundError):
            if self._queue.still_has(slurm_id := job.file("slurm").read_text(errors="replace")):
                return Submission(job, submitit.SlurmJob(self._folder, slurm_id), self._queue)
        return None

    def _submit(self, jobs: Sequence[Job]) -> list[Submission]:
        size = largest_array() if len(jobs) > 1 else 1
        arrays = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        requeues = self._settings.max_num_timeout or DEFAULT_REQUEUES
        executor = submitit.AutoExecutor(self._folder, "slurm", slurm_max_num_timeout=requeues)
        executor.update_parameters(**self._settings.for_slurm(len(arrays)))
        submissions: list[Submission] = []
        try:
            for array in arrays:
                submissions += self._submit_array(executor, array)
        except (FailedJobError, FailedSubmissionError) as error:
            sent = f"The {counted(len(submissions), 'job')} before them will run. " if submissions else ""
            raise RunFailure(
                f"The jobs could not be submitted: {str(error).strip()}\n"
                f"{sent}Correct the setting with: {self._sweep.resume_command} hydra.launcher.KEY=VALUE\n"
                "If the site limits how many jobs you may queue, give jobs=N there."
            ) from None
        return submissions

    def _submit_array(self, executor: submitit.AutoExecutor, jobs: Sequence[Job]) -> list[Submission]:
        address = self._sweep.address if self._sweep.jobs_track else None
        # Credentials travel in the jobs' environment; a task is written to disk.
        with environment_variables(**_SAFE_PATH, **({"MLFLOW_TRACKING_URI": address.private} if address else {})):
            submitted = executor.submit_array([self._task(job, self._settings.cores) for job in jobs])
        for job, entry in zip(jobs, submitted, strict=True):
            self._queue.add(entry.job_id)
            job.file("slurm").write_text(entry.job_id)
        return [Submission(job, entry, self._queue) for job, entry in zip(jobs, submitted, strict=True)]

    def _task(self, job: Job, cores: int | None, gpus: str | None = None) -> Task:
        sweep = replace(self._sweep, address=self._sweep.address and Address(self._sweep.uri))
        return Task(replace(job, sweep=sweep), cores, gpus)
