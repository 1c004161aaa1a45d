"""The runs to compare, read from their folders."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlrun.config.trees import flatten
from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.reports.history import History
from rlrun.settings.score import Score
from rlrun.storage.folder import RunFolder, score_of, scored_by
from rlrun.storage.provenance import code_of_run
from rlrun.storage.sweep_file import holds_sweep, job_names, read_sweep
from rlrun.tracking import find_run, resolve_address
from rlrun.tracking.experiments import folders_of_experiment
from rlrun.tracking.lookup import is_run_id
from rlrun.tracking.sweep import runs_of_sweep

_ENDED = ("finished", "stopped")


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A run as its folder records it: its settings, status and score."""

    folder: RunFolder
    settings: dict[str, Any]  # by dotted key
    status: str
    steps: int
    score: float | None  # of the last policy; None unless the run came to its end and was evaluated
    score_is_negated: bool = False  # as an error is, so that higher is always better
    code: dict[str, str] = field(default_factory=dict)  # the checksums of the user's modules
    summary: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    why_unscored: str | None = None  # if it ended, but lacks what the comparison ranks by
    fell_short: bool = False  # of a threshold, so that its score only stands in for the steps that it would need
    name: str = ""  # in a report; by default, that of its folder
    history: History = None  # type: ignore[assignment]  # Copies share it, so that the file is not read again.

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or _name_of(self.folder))
        object.__setattr__(self, "history", self.history or History(self.folder, self.steps))

    @classmethod
    def read(cls, folder: RunFolder) -> "StoredRun":
        summary = folder.read_summary()
        config = folder.read_config()
        settings = {key: value for key, value in flatten(config).items() if value != {}}
        score = score_of(summary) if summary["status"] in _ENDED else None
        score = float(score) if score is not None and math.isfinite(score) else None
        code, negated = code_of_run(folder, summary, config), scored_by(summary).lower_is_better
        return cls(folder, settings, summary["status"], summary["steps"], score, negated, code, summary, config)

    @property
    def has_ended(self) -> bool:
        return self.status in _ENDED

    @property
    def scored_by(self) -> Score:
        return scored_by(self.summary)

    @property
    def env(self) -> str:
        names = (self.settings.get(f"env.{key}") for key in ("game", "id", "_target_", "name"))
        return str(next(filter(None, names), None))


@dataclass
class Collection:
    """The runs that a comparison was asked for, and the names of those that could not be read."""

    runs: list[StoredRun] = field(default_factory=list)
    swept: list[str] = field(default_factory=list)  # the keys that the user varied, where a sweep says so
    missing: list[str] = field(default_factory=list)  # runs that should be here, but cannot be read

    def add(self, folders: Sequence[RunFolder]) -> None:
        known = {run.folder for run in self.runs}
        for folder in dict.fromkeys(folders):
            try:
                self.runs += [] if folder in known else [StoredRun.read(folder)]
            except (Refusal, OSError, AttributeError, KeyError, TypeError):
                self.missing.append(_name_of(folder))

    def add_sweep(self, path: Path) -> None:
        sweep, folder = read_sweep(path), RunFolder(path)
        self.swept += sweep.get("swept", [])
        # A search's trials were cut short and chosen for their luck; only its finalists' fresh seeds compare fairly.
        names = job_names(path) or (folder.summary_file.exists() and folder.read_summary().get("final_runs")) or []
        if not names and sweep.get("kind") == "search":
            raise Refusal(f"The search in {path} has no finalists to compare yet. Finish it with `rlrun resume`.")
        self.add([RunFolder(path / name) for name in names] or runs_of_sweep(path))


def _name_of(folder: RunFolder) -> str:
    """A job's bare number would read as a count, so its sweep's name goes with it."""
    path = folder.path
    return f"{path.parent.name}/{path.name}" if path.name.isdigit() else path.name


def named_apart(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """The runs, with as much of their paths in their names as tells them apart."""
    if len({run.name for run in runs}) == len(runs):
        return list(runs)
    shared = os.path.commonpath([run.folder.path.absolute() for run in runs])
    return [replace(run, name=os.path.relpath(run.folder.path, shared)) for run in runs]


def collect(references: Sequence[str], cwd: Path, uri: str | None) -> Collection:
    """Read the runs of each reference: a run, a sweep, a folder of those, an MLflow run id or an experiment's name."""
    collection = Collection()
    for reference in references:
        path = typed_path(reference, cwd).resolve()
        inner = sorted(path.iterdir()) if os.path.isdir(path) else []  # noqa: PTH112 (never raises)
        is_one = bool(inner) and _holds_runs(path)
        if places := [path] if is_one else list(filter(_holds_runs, inner)):
            collection.add([RunFolder(place) for place in places if not holds_sweep(place)])
            for place in filter(holds_sweep, places):
                collection.add_sweep(place)
        elif is_run_id(reference):
            collection.add([find_run(reference, cwd, uri)])
        else:
            collection.add(folders_of_experiment(reference, resolve_address(uri, cwd)))
    return collection


def _holds_runs(path: Path) -> bool:
    return holds_sweep(path) or RunFolder(path).holds_run()
