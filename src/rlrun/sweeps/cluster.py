"""Jobs sent to Slurm through submitit, with the settings of Hydra's launcher for it."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from rlrun.errors import Refusal, RunFailure
from rlrun.reports.text import counted
from rlrun.run.cores import available_cores
from rlrun.run.tracking import Address
from rlrun.sweeps.display import say
from rlrun.sweeps.job import Job
from rlrun.sweeps.sweep import Sweep
from rlrun.sweeps.worker import JobProcess

# The plug-in's default is never to requeue, since it cannot know that a job resumes.
DEFAULT_REQUEUES = 20
_SECONDS_BETWEEN_QUEUE_READS = 5.0
_KEYS_OF_ANY_CLUSTER = ("timeout_min", "cpus_per_task", "gpus_per_node", "mem_gb", "name", "stderr_to_stdout")


class Task:
    """What runs on the node. Every start is the same: the run goes on from its folder's newest checkpoint."""

    def __init__(self, job: Job, cores: int | None) -> None:
        self.job, self.cores = job, cores
        self._process: JobProcess | None = None

    def __call__(self) -> None:
        self._process = JobProcess(self.job, self.cores)
        self._wait()
        if self.job.is_done() or self.job.summary()["status"] == "failed":
            return
        # SIGTERM stopped it. If Slurm still counts it as running, this is the grace time before a pre-emption.
        task = submitit.JobEnvironment()
        if task.cluster == "slurm" and (_read_queue(f"--jobs={task.job_id}") or {}).get(task.job_id) == "RUNNING":
            signal.raise_signal(signal.Signals[f"SIG{task.USR_SIG}"])
        sys.exit(128 + signal.SIGTERM)  # Returning would record a result, though Slurm may start the job again.

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this when it is warned of a time limit or a pre-emption, and then requeues the job."""
        if self._process is not None:
            self._process.stop()
            self._wait()
        return submitit.helpers.DelayedSubmission(Task(self.job, self.cores))

    def _wait(self) -> None:
        while self._process is not None and not self._process.has_ended():
            time.sleep(0.1)


class Queue:
    """The user's jobs that Slurm has not done with. Unlike submitit's view, it needs no accounting database."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._next_read = 0.0

    def add(self, slurm_id: str) -> None:
        self._ids.add(slurm_id)

    def __contains__(self, slurm_id: str) -> bool:
        if time.monotonic() >= self._next_read:
            if (states := _read_queue("--me")) is not None:  # A controller that does not answer has ended nothing.
                self._ids = set(states)
            self._next_read = time.monotonic() + _SECONDS_BETWEEN_QUEUE_READS
        return slurm_id in self._ids


def _read_queue(selection: str) -> dict[str, str] | None:
    """Each job's state by its id."""
    command = ["squeue", selection, "--array", "--noheader", "--format=%i %T"]
    answer = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    return None if answer.returncode else dict(line.split() for line in answer.stdout.splitlines())


class Submission:
    def __init__(self, job: Job, submitted: submitit.Job[None], queue: Queue | None) -> None:
        self.job, self._submitted, self._queue = job, submitted, queue
        self._cancelled = False

    def has_ended(self) -> bool:
        submitted = self._submitted
        # On Slurm only the queue can tell. Requeuing may kill the very `scontrol` that asked for it, and
        # submitit then writes a result for a job that is about to run again.
        is_over = submitted.done() if self._queue is None else submitted.job_id not in self._queue
        if not is_over:
            return False
        if self._cancelled:
            with suppress(Refusal):
                self.job.folder.correct_stale_status()
        elif not self.job.is_done() and self.job.summary()["status"] != "failed":
            self.job.record_failure(
                f"Job {submitted.job_id} left the queue before its run had ended: it was cancelled, its node was lost "
                f"or would not start it, or it timed out more than hydra.launcher.max_num_timeout times. "
                f"See {submitted.paths.stderr}."
            )
        self.job.file("slurm").unlink(missing_ok=True)
        return True

    def stop(self) -> None:
        self._cancelled = True
        self._submitted.cancel(check=False)

    kill = stop


class Cluster:
    def __init__(self, sweep: Sweep, capacity: int) -> None:
        self.capacity = capacity
        self._sweep, self._name = sweep, sweep.launcher.name
        self._queue = Queue() if self._name == "slurm" else None
        settings: dict[str, Any] = {"name": "rlrun", **sweep.launcher.settings}
        self._settings = settings
        self._folder = settings.pop("submitit_folder", sweep.path / ".submitit/%j")
        for key in ("nodes", "tasks_per_node"):
            if (count := settings.pop(key)) != 1:
                raise Refusal(f"hydra.launcher.{key}={count}: a run is one process. Raise cpus_per_task instead.")
        for key in ("timeout_min", "cpus_per_task", "max_num_timeout", "signal_delay_s", "array_parallelism"):
            if not isinstance(settings.get(key) or 0, int):
                raise Refusal(f"hydra.launcher.{key}={settings[key]} must be a whole number.")
        if self._name == "slurm" and not shutil.which("sbatch"):
            raise Refusal("hydra/launcher=submitit_slurm: there is no sbatch here. Type the command on the cluster.")

    def describe(self) -> str:
        return "on Slurm" if self._name == "slurm" else f"{self.capacity} at a time, through submitit"

    def start(self, jobs: Sequence[Job]) -> list[Submission]:
        """Jobs that an earlier command left in the queue are watched again, not sent twice."""
        adopted = {job: submission for job in jobs if (submission := self._still_queued(job))}
        if adopted:
            say(f"Watching {counted(len(adopted), 'job')} that Slurm still has.")
        new = [job for job in jobs if job not in adopted]
        return [*adopted.values(), *(self._submit(new) if new else [])]

    def _still_queued(self, job: Job) -> Submission | None:
        if self._queue is None or not job.file("slurm").exists():
            return None
        if (slurm_id := job.file("slurm").read_text()) not in self._queue:
            return None
        return Submission(job, submitit.SlurmJob(self._folder, slurm_id), self._queue)

    def _submit(self, jobs: Sequence[Job]) -> list[Submission]:
        sweep = self._sweep
        if sweep.address and sweep.jobs_track:
            # Credentials travel in the jobs' environment; a task is written to disk.
            os.environ["MLFLOW_TRACKING_URI"] = sweep.address.private
        sweep = replace(sweep, address=sweep.address and Address(sweep.uri))
        share = 1 if self._name == "slurm" else max(available_cores() // self.capacity, 1)
        cores = self._settings["cpus_per_task"] or share
        try:
            submitted = self._executor().submit_array([Task(replace(job, sweep=sweep), cores) for job in jobs])
        except (FailedJobError, ValueError, AssertionError) as error:
            raise RunFailure(
                f"The jobs could not be submitted: {str(error).strip()}\n"
                f"Correct the setting with: rlrun resume {sweep.path} hydra.launcher.KEY=VALUE"
            ) from None
        if self._queue is not None:
            for job, entry in zip(jobs, submitted, strict=True):
                self._queue.add(entry.job_id)
                job.file("slurm").write_text(entry.job_id)
        return [Submission(job, entry, self._queue) for job, entry in zip(jobs, submitted, strict=True)]

    def _executor(self) -> submitit.AutoExecutor:
        settings: dict[str, Any] = dict(self._settings)
        requeues = settings.pop("max_num_timeout", 0) or DEFAULT_REQUEUES
        executor = submitit.AutoExecutor(self._folder, self._name, slurm_max_num_timeout=requeues)
        named = {k if k in _KEYS_OF_ANY_CLUSTER else f"slurm_{k}": v for k, v in settings.items() if v is not None}
        executor.update_parameters(**named)
        return executor
