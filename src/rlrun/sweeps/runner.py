"""Keeps a launcher supplied with jobs, and winds them all down on Ctrl-C or SIGTERM."""

import shlex
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rlrun.run.config.trees import Tree
from rlrun.run.process import caught_signals
from rlrun.run.tracking import Tracker, open_sweep_instructions
from rlrun.sweeps.display import Display, describe_ending, say
from rlrun.sweeps.job import Job
from rlrun.sweeps.launchers import Launcher, Started
from rlrun.sweeps.sweep import Sweep

_SECONDS_BETWEEN_POLLS = 0.05


class Runner:
    def __init__(self, launcher: Launcher) -> None:
        self.display = Display()
        self.signals: list[int] = []
        self._launcher = launcher
        self._waiting: deque[Job] = deque()
        self._started: list[Started] = []
        self._stopping = False

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._started)

    @property
    def has_room(self) -> bool:
        return not self.signals and len(self._waiting) + len(self._started) < self._launcher.capacity

    def run(self, jobs: Sequence[Job]) -> None:
        """Those that are not done yet, with a line for each as it ends."""
        left = [job for job in jobs if not job.is_done()]
        done = len(jobs) - len(left)
        self.submit(left)
        while self.is_busy:
            self.display.count(done, len(jobs), "job")
            for job in self.wait():
                done += 1
                say(f"[{done}/{len(jobs)}] {describe_ending(job)}")

    def submit(self, jobs: Iterable[Job]) -> None:
        self._waiting.extend(jobs)

    def wait(self) -> list[Job]:
        """The next jobs to end; none if there are no more."""
        while self.is_busy:
            if self.signals:
                self.stop()
            self._fill()
            if ended := [started for started in self._started if started.has_ended()]:
                self._started = [started for started in self._started if started not in ended]
                return [started.job for started in ended]
            self.display.refresh([started.job for started in self._started])
            time.sleep(_SECONDS_BETWEEN_POLLS)
        return []

    def stop(self) -> None:
        self._waiting.clear()
        if self._started and not self._stopping:
            self._stopping = True
            say("Stopping: each job writes a checkpoint. Ctrl-C again ends them at once.")
            for started in self._started:
                started.stop()

    def kill(self) -> None:
        for started in self._started:
            started.kill()

    def _fill(self) -> None:
        room = min(self._launcher.capacity - len(self._started), len(self._waiting))
        if jobs := [self._waiting.popleft() for _ in range(room)]:
            for job in jobs:
                job.prepare()
            self._started += self._launcher.start(jobs)


@contextmanager
def running(sweep: Sweep, launcher: Launcher, work: Tree, swept: list[str]) -> Iterator[Runner]:
    """Hold the sweep's folder and mirror it to MLflow. The block ends by writing the sweep's summary."""
    sweep.path.mkdir(parents=True, exist_ok=True)
    runner, tracker = Runner(launcher), Tracker(sweep.folder, sweep.address)

    def end_at_once() -> None:
        runner.kill()
        tracker.abandon()
        runner.display.__exit__()

    with sweep.folder.locked(), caught_signals(first=lambda: None, second=end_at_once) as runner.signals:
        sweep.write_summary("running")
        sweep.save(work, swept)
        say(f"Sweep folder: {sweep.path}")
        tracker.start()
        try:
            yield runner
        except BaseException:
            runner.stop()
            while runner.wait():
                pass
            sweep.write_summary("failed")
            raise
        finally:
            if warning := tracker.finish():
                say(warning)
    say("\n".join(["", f"Sweep folder: {sweep.path}", *open_sweep_instructions(sweep.path, sweep.address)]))
    if sweep.folder.read_summary()["status"] != "finished":
        say(f"Run what is left with: rlrun resume {shlex.quote(str(sweep.path))}")
