"""`rlrun.sweep`, and `rlrun.resume` for a sweep."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.config.compose import Composer
from rlrun.config.overrides import key_of
from rlrun.config.trees import Tree, lookup, written
from rlrun.errors import Refusal, RunFailure
from rlrun.files import typed_path
from rlrun.run.launch import Result
from rlrun.run.passed_objects import confirm_copies, gather, present_checksums, recall, remember
from rlrun.run.plan import new_folder_name
from rlrun.storage.folder import RunFolder
from rlrun.storage.sweep_file import SWEEP_FILE, holds_sweep, read_sweep
from rlrun.sweeps.fresh_process import run_in_fresh_process
from rlrun.sweeps.grid import expand
from rlrun.sweeps.job import Job
from rlrun.sweeps.multirun import start_multirun
from rlrun.sweeps.resume import resume_sweep
from rlrun.sweeps.saved_work import decode_work
from rlrun.sweeps.sweep import Sweep
from rlrun.system.logs import messages
from rlrun.system.notebook import NotebookBar, in_notebook
from rlrun.tracking.address import OFF
from rlrun.tracking.sweep import runs_of_sweep

if TYPE_CHECKING:
    from pandas import DataFrame

_SECONDS_BETWEEN_REDRAWS = 1.0


@dataclass(frozen=True, repr=False)
class SweepResult(Result):
    """The outcome of a sweep: its folder `run_dir`, and in `runs` a `Result` for each job, in the grid's order."""

    runs: list[Result] = field(default_factory=list)

    def metrics(self) -> "DataFrame":
        """The metrics of all runs in one table, with a column `run` for each one's name and one for each swept key."""
        import pandas as pd

        swept, tables = read_sweep(self.run_dir)["swept"], []
        for run in self.runs:
            if (folder := RunFolder(run.run_dir)).holds_run():
                config, table = folder.read_config(), run.metrics()
                labels = {"run": str(run.run_dir.relative_to(self.run_dir))} | {k: _label(config, k) for k in swept}
                tables.append(pd.DataFrame(labels, index=table.index).join(table, rsuffix=" (logged)"))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["run", *swept, "step"])

    def __repr__(self) -> str:
        return f"SweepResult(run_dir={str(self.run_dir)!r}, status={self.summary['status']!r}, {len(self.runs)} runs)"


class SweepFailure(RunFailure):
    """Some jobs of a sweep failed. The others have run to their end, and the attribute `sweep` has all the results."""

    sweep: SweepResult


def _label(config: Tree, key: str) -> Any:
    value = lookup(config, key)
    if isinstance(value, dict) and "name" in value:  # a group
        own = None if value.get("extends") else value.get("_target_")
        value = own or (value["name"] == "gym" and value.get("id")) or value["name"]
    return written(value) if isinstance(value, dict | list) else value


def start_sweep(composer: Composer, shared: Sequence[str], axes: Sequence[str], *, quiet: bool) -> SweepResult:
    """Run every combination of `axes` on top of the `shared` overrides, with the current scope's objects."""
    swept = set(map(key_of, axes))
    points = expand(composer, [*(text for text in shared if key_of(text) not in swept), *axes])
    for point in points:
        gather(point.composition.settings.plain())
    first = points[0].composition
    place = first.settings.run_dir or f"runs/{new_folder_name('multirun')}"
    points[0] = replace(points[0], composition=replace(first, settings=first.settings.replacing("run_dir", place)))
    return _run(typed_path(place).resolve(), partial(start_multirun, points, Path.cwd()), quiet)


def continue_sweep(path: Path, overrides: Sequence[str], *, quiet: bool) -> SweepResult:
    """Run what is left of a sweep, with the current scope's objects and those that this process still has."""
    configs = saved_configs(path)
    recall(path, configs)
    for config in configs:
        with suppress(Refusal):  # A job that is done needs nothing, and the others are checked before any starts.
            gather(config)
    return _run(path, partial(resume_sweep, path, overrides, Path.cwd()), quiet)


def saved_configs(path: Path) -> list[Tree]:
    """The config of each job of a multirun. A search has none."""
    work = decode_work(read_sweep(path).get("work", {}), path / SWEEP_FILE)
    return [job["config"] for job in work.get("jobs", [])]


def _run(path: Path, command: Callable[[], int], quiet: bool) -> SweepResult:
    progress = _Progress(path) if in_notebook() and not quiet else None
    command = partial(_with_copies_confirmed, command, present_checksums())
    status = run_in_fresh_process(command, progress.refresh if progress else lambda: None, quiet=quiet)
    signal = status - 128 if status > 128 else None
    if not holds_sweep(path):  # It was interrupted before it began.
        return SweepResult(path, {"status": "interrupted"}, signal=signal)
    remember(path)
    if progress:
        progress.draw()
    runs = [Result(job.folder.path, job.summary()) for job in _jobs(path)]
    runs = runs or [Result(run.path, run.read_summary()) for run in runs_of_sweep(path)]
    result = SweepResult(path, RunFolder(path).read_summary(), signal=signal, runs=runs)
    return replace(result, error=_failure(result)) if status == 1 else result


def _with_copies_confirmed(command: Callable[[], int], checksums: dict[str, str]) -> int:
    confirm_copies(checksums)
    return command()


def _failure(result: SweepResult) -> SweepFailure:
    failed = [run for run in result.runs if run.summary["status"] not in ("finished", "stopped")]
    causes = [f"{run.run_dir.name}: {run.summary.get('error') or run.summary['status']}" for run in failed[:1]]
    count = f"{len(failed)} of the {len(result.runs)} jobs in {result.run_dir} did not finish."
    failure = SweepFailure("\n".join([count, *causes]))
    failure.sweep = result
    return failure


def _jobs(path: Path) -> list[Job]:
    with messages(quiet=True):
        sweep, work = Sweep.load(path, Path.cwd(), OFF)
    return [Job(sweep, **saved) for saved in work.get("jobs", [])]


class _Progress:
    """A notebook's bar for a whole sweep, drawn from the files of its jobs."""

    def __init__(self, path: Path) -> None:
        self._path, self._bar = path, NotebookBar()
        self._jobs: list[Job] = []
        self._done: set[Job] = set()
        self._shown_time, self._saved_time = time.monotonic(), 0.0

    def refresh(self) -> None:
        if time.monotonic() - self._shown_time >= _SECONDS_BETWEEN_REDRAWS:
            self.draw()

    def draw(self) -> None:
        with suppress(Refusal, OSError):  # There is no sweep yet.
            if (saved_time := (self._path / SWEEP_FILE).stat().st_mtime) != self._saved_time:  # A resume rewrites it.
                self._jobs, self._done, self._saved_time = _jobs(self._path), set(), saved_time
        if jobs := self._jobs:
            self._done.update(job for job in jobs if job not in self._done and job.is_done())
            steps = sum(job.budget if job in self._done else min(job.last_step(), job.budget) for job in jobs)
            total = sum(job.budget for job in jobs)
            self._bar.show(steps / total, f"{len(self._done)}/{len(jobs)} jobs done  {steps:,}/{total:,} steps")
        self._shown_time = time.monotonic()
