"""Keeps a launcher supplied with jobs, and winds them all down after a signal or a failure."""

import math
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rlrun.config.trees import Tree
from rlrun.errors import Refusal, RunFailure
from rlrun.storage.sweep_file import holds_sweep
from rlrun.sweeps.display import Display, describe_ending, say
from rlrun.sweeps.job import Job, is_disk_full_error
from rlrun.sweeps.launchers import Launcher, Started
from rlrun.sweeps.notices import NoticeBoard
from rlrun.sweeps.saved_code import find_own_code
from rlrun.sweeps.sweep import Sweep
from rlrun.system.process import caught_signals
from rlrun.tracking import Tracker, open_sweep_instructions

_SECONDS_BETWEEN_POLLS = 0.05
_SECONDS_BETWEEN_NOTICES = 1.0
SECONDS_TO_STOP = 60.0  # A run that hangs ends itself sooner; this is for one that cannot.


class Runner:
    """A queue of jobs, which are started as the launcher has room for them."""

    def __init__(self, launcher: Launcher, after_jobs: Callable[[], None] = lambda: None) -> None:
        self.display = Display()
        self.notices = NoticeBoard()
        self.signals: list[int] = []
        self._launcher, self._after_jobs = launcher, after_jobs
        self._waiting: deque[Job] = deque()
        self._started: list[Started] = []
        self._kill_time = math.inf
        self._notices_time = -math.inf

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._started)

    @property
    def has_room(self) -> bool:
        return not self.signals and len(self._waiting) + len(self._started) < self._launcher.capacity

    def run(self, jobs: Sequence[Job]) -> None:
        """Run the jobs that are not done yet, and print a line for each as it ends."""
        left = [job for job in jobs if not job.is_done()]
        done = len(jobs) - len(left)
        self.submit(left)
        while self.is_busy:
            self.display.count(done, len(jobs), "job")
            for job in self.wait():
                done += 1
                say(f"[{done}/{len(jobs)}] {describe_ending(job)}")
        self._after_jobs()

    def submit(self, jobs: Iterable[Job]) -> None:
        self._waiting.extend(jobs)

    def wait(self) -> list[Job]:
        """Wait for the next jobs to end, and return them. The list is empty if none are left."""
        while self.is_busy:
            if self.signals:
                self.stop()
            # After Ctrl-C alone, someone is there to decide.
            if time.monotonic() > self._kill_time and self.signals != [signal.SIGINT]:
                self.kill()
            self._fill()
            if ended := self._take_ended():
                self.notices.show_new(ended)
                return ended
            self._show_progress()
            time.sleep(_SECONDS_BETWEEN_POLLS)
        return []

    def stop(self) -> None:
        self._waiting.clear()
        if not self._started or self._kill_time < math.inf:
            return
        self._kill_time = time.monotonic() + SECONDS_TO_STOP
        if self.signals[:1] == [signal.SIGHUP] and self._launcher.outlives_command:
            say("The terminal has closed, and the jobs go on without it.")
            self._started.clear()
            return
        say("Stopping: each job writes a checkpoint. Ctrl-C again ends them at once.")
        for started in self._started:
            started.stop()

    def wind_down(self) -> None:
        """Stop all jobs and wait for them, even if a failure keeps their results from being written."""
        self.stop()
        while self.is_busy:
            with suppress(OSError):
                self.wait()

    def kill(self) -> None:
        for started in self._started:
            started.kill()

    def _show_progress(self) -> None:
        jobs = [started.job for started in self._started]
        self.display.refresh(jobs)
        if time.monotonic() > self._notices_time + _SECONDS_BETWEEN_NOTICES:
            self.notices.show_new(jobs)
            self._notices_time = time.monotonic()

    def _take_ended(self) -> list[Job]:
        ended = []
        for started in list(self._started):
            has_ended = True  # also if it raises: only an ending writes files
            try:
                has_ended = started.has_ended()
            finally:
                if has_ended:
                    self._started.remove(started)
                    ended.append(started.job)
        return ended

    def _fill(self) -> None:
        room = min(self._launcher.capacity - len(self._started), len(self._waiting))
        if jobs := [self._waiting.popleft() for _ in range(room)]:
            for job in jobs:
                find_own_code(job)
                job.prepare()
            self._started += self._launcher.start(jobs)


@contextmanager
def running(
    sweep: Sweep, launcher: Launcher, work: Tree, swept: list[str], tracker: Tracker | None = None
) -> Iterator[Runner]:
    """Lock the sweep's folder, mirror it to MLflow, and yield a runner. The block must write the sweep's summary."""
    tracker = tracker or Tracker(sweep.folder, sweep.address)
    runner = Runner(launcher, tracker.send_now)  # The last runs are then sent while they are being compared.

    def end_at_once() -> None:
        runner.kill()
        tracker.abandon()
        runner.display.__exit__()

    with _holding(sweep), caught_signals(first=lambda: None, second=end_at_once) as runner.signals:
        _report_damaged_summary(sweep)
        sweep.save(work, swept)
        sweep.write_summary("running")
        say(f"Sweep folder: {sweep.path}")
        tracker.start()
        try:
            yield runner
            runner.notices.show_repeats()
        except BaseException:
            runner.wind_down()
            with suppress(OSError):
                sweep.write_summary("failed")
            raise
        finally:
            if warning := tracker.finish():
                say(warning)
    say("\n".join(["", f"Sweep folder: {sweep.path}", *open_sweep_instructions(sweep.path, sweep.address)]))
    if sweep.folder.read_summary()["status"] != "finished":
        say(f"Run what is left with: {sweep.resume_command}")


def cannot_go_on(sweep: Sweep, cause: object) -> RunFailure:
    """The failure of a whole sweep, such as a full disk, with the command that resumes it."""
    remedy = "Free some space" if is_disk_full_error(cause) else "Put that right"
    then = f"run what is left with: {sweep.resume_command}" if holds_sweep(sweep.path) else "repeat the command."
    return RunFailure(f"The sweep in {sweep.path} cannot go on. {cause}\n{remedy}, and then {then}")


@contextmanager
def _holding(sweep: Sweep) -> Iterator[None]:
    try:
        sweep.path.mkdir(parents=True, exist_ok=True)
        with sweep.folder.locked():
            yield
    except OSError as error:
        raise cannot_go_on(sweep, error) from None


def _report_damaged_summary(sweep: Sweep) -> None:
    try:
        if holds_sweep(sweep.path):
            sweep.folder.read_summary()
    except Refusal:
        say(f"{sweep.folder.summary_file} is damaged or missing. It is made again from the runs, so nothing is lost.")
