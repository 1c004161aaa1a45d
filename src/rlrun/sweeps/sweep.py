"""A sweep's folder: sweep.json says what is to be run, and a run folder for each job says how far that has come."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rlrun.config.compose import Composition
from rlrun.config.trees import Tree, lookup
from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.run.calls import how_to_resume
from rlrun.run.plan import new_folder_name, require_vacant
from rlrun.storage.folder import RunFolder
from rlrun.storage.sweep_file import SWEEP_FILE, holds_sweep, read_sweep, write_sweep
from rlrun.sweeps.hydra_node import LauncherChoice, launcher_of, sweep_dir_of
from rlrun.sweeps.saved_work import decode_work, encode_work
from rlrun.tracking import Address, address_of_run, choose_experiment, resolve_address
from rlrun.tracking.address import OFF
from rlrun.tracking.sweep import runs_of_sweep

Kind = Literal["multirun", "search"]


@dataclass(frozen=True)
class Origin:
    """The folder in which a sweep's command was first typed."""

    relative: str  # to the sweep's folder: still true when a project is moved as a whole
    absolute: str | None

    def seen_from(self, sweep_path: Path) -> Path:
        return Path(os.path.normpath(sweep_path / self.relative))


@dataclass(frozen=True)
class Sweep:
    """What all jobs of a multirun or a search share: the folder, the MLflow store and the launcher."""

    path: Path
    kind: Kind
    name: str  # of the parent run in MLflow
    experiment: str
    address: Address | None
    cwd: Path  # where its jobs start: where it was first typed or, if it has been moved, where it is resumed
    chdir: bool  # whether each job then works in its own folder
    launcher: LauncherChoice
    parallel: int | Literal["auto"]
    origin: Origin | None = None  # of a sweep that was read from its folder

    @classmethod
    def new(cls, kind: Kind, composition: Composition, name: str, cwd: Path) -> "Sweep":
        """The sweep that a command describes. Nothing is written yet."""
        settings, hydra = composition.settings, composition.hydra
        place = settings.run_dir or sweep_dir_of(hydra) or f"runs/{new_folder_name(kind)}"
        address = resolve_address(settings.tracking.uri, cwd)
        return cls(
            path=typed_path(place, cwd).resolve(),
            kind=kind,
            name=name,
            experiment=choose_experiment(settings.tracking.experiment, address),
            address=address,
            cwd=cwd,
            chdir=bool(lookup(hydra, "job.chdir")),
            launcher=launcher_of(hydra),
            parallel=settings.jobs,
        )

    @classmethod
    def load(cls, path: Path, cwd: Path, uri: str | None = None) -> tuple["Sweep", Tree]:
        """The sweep in a folder, and the work that was saved with it. `uri` is the tracking.uri typed now, if any."""
        if "work" not in (saved := read_sweep(path)):
            raise Refusal(
                f"{path / SWEEP_FILE} is damaged or missing, and so is its backup. Delete what is left of them, and "
                "repeat the sweep's command with this run_dir: the runs go on from their checkpoints."
            )
        typed_in = saved["typed_in"]
        origin = Origin(typed_in, saved.get("typed_in_absolute") or _first_cwd_of_runs(path, typed_in))
        project = origin.seen_from(path)
        has_moved = origin.absolute not in (None, str(project)) or not project.is_dir()
        sweep = cls(
            path=path,
            kind=saved["kind"],
            name=saved["name"],
            experiment=saved["experiment"],
            address=address_of_run(RunFolder(path), uri, cwd),
            cwd=cwd if has_moved else project,
            chdir=saved["chdir"],
            launcher=LauncherChoice(saved["launcher"]["name"], saved["launcher"]["settings"]),
            parallel=saved["jobs"],
            origin=origin,
        )
        return sweep, decode_work(saved["work"], path / SWEEP_FILE)

    def save(self, work: Tree, swept: list[str]) -> None:
        origin = self.origin or Origin(os.path.relpath(self.cwd, self.path), str(self.cwd))
        saved = {
            "kind": self.kind,
            "name": self.name,
            "experiment": self.experiment,
            "uri": self.uri,
            "typed_in": origin.relative,
            "typed_in_absolute": origin.absolute,
            "chdir": self.chdir,
            "launcher": vars(self.launcher),
            "jobs": self.parallel,
            "swept": swept,
            "work": encode_work(work),
        }
        write_sweep(self.path, saved)

    def require_vacant(self) -> None:
        if holds_sweep(self.path):
            raise Refusal(
                f"run_dir={self.path} already holds a sweep. Continue it with `rlrun resume` or resume=auto, "
                "or choose another run_dir."
            )
        require_vacant(self.folder)

    def write_summary(self, status: str, **results: Any) -> None:
        self.folder.write_summary({"status": status, "jobs_track": self.jobs_track} | results)

    def relocated(self, folder: Path) -> Path:
        """Where a folder of the project is now, if the project has been moved."""
        first_cwd = self.origin and self.origin.absolute
        if first_cwd and not folder.is_dir() and folder.is_relative_to(first_cwd):
            moved = (project / folder.relative_to(first_cwd) for project in (self.cwd, self.project))
            return next(filter(Path.is_dir, moved), folder)
        return folder

    @property
    def folder(self) -> RunFolder:
        """Like a run, a sweep has a lock, a summary.json and artifacts."""
        return RunFolder(self.path)

    @property
    def project(self) -> Path:
        """Where the user's own modules are expected."""
        return self.origin.seen_from(self.path) if self.origin else self.cwd

    @property
    def resume_command(self) -> str:
        return how_to_resume(self.path)

    @property
    def uri(self) -> str:
        return self.address.public if self.address else OFF

    @property
    def jobs_track(self) -> bool:
        """Whether each job logs to MLflow itself, which lets it outlive the command that submitted it.

        Otherwise one process sends for all: that saves seconds a job, and SQLite cannot be shared between machines.
        """
        return self.launcher.name == "slurm" and self.address is not None and self.address.file is None


def _first_cwd_of_runs(path: Path, typed_in: str) -> str | None:
    """Where the sweep was first typed, if sweep.json does not say: a run's saved `run_dir` shows it."""
    for run in runs_of_sweep(path):
        with suppress(Refusal, KeyError, TypeError):
            return os.path.normpath(Path(run.read_config()["run_dir"]).parent / typed_in)
    return None
