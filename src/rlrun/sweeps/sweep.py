"""A sweep's folder: sweep.json says what is to be run, and a run folder for each job says how far that has come."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.run.config.compose import Composition
from rlrun.run.config.trees import Tree, lookup
from rlrun.run.folder import RunFolder
from rlrun.run.plan import new_folder_name, require_vacant
from rlrun.run.sweep_file import SWEEP_FILE, holds_sweep, read_sweep, write_sweep
from rlrun.run.tracking import Address, address_of_run, choose_experiment, resolve_address
from rlrun.run.tracking.address import OFF
from rlrun.sweeps.hydra_node import LauncherChoice, launcher_of, sweep_dir_of
from rlrun.sweeps.saved_work import decode_work, encode_work

Kind = Literal["multirun", "search"]


@dataclass(frozen=True)
class Sweep:
    path: Path
    kind: Kind
    name: str  # of the parent run in MLflow
    experiment: str
    address: Address | None
    cwd: Path  # where the command was first typed: jobs start there, and import from there
    chdir: bool  # whether each job then works in its own folder
    launcher: LauncherChoice
    parallel: int | Literal["auto"]

    @classmethod
    def new(cls, kind: Kind, composition: Composition, name: str, cwd: Path) -> "Sweep":
        """Where and how a command's jobs will run. Nothing is written yet."""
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
                f"{path / SWEEP_FILE} is damaged, and has no whole backup. Delete what is left of both, and repeat "
                "the sweep's command with this run_dir: each run goes on from its checkpoint. Or resume them one by one."
            )
        typed_in = Path(os.path.normpath(path / saved["typed_in"]))
        sweep = cls(
            path=path,
            kind=saved["kind"],
            name=saved["name"],
            experiment=saved["experiment"],
            address=address_of_run(RunFolder(path), uri, cwd),
            cwd=typed_in if typed_in.is_dir() else cwd,
            chdir=saved["chdir"],
            launcher=LauncherChoice(saved["launcher"]["name"], saved["launcher"]["settings"]),
            parallel=saved["jobs"],
        )
        return sweep, decode_work(saved["work"])

    def save(self, work: Tree, swept: list[str]) -> None:
        saved = {
            "kind": self.kind,
            "name": self.name,
            "experiment": self.experiment,
            "uri": self.uri,
            "typed_in": os.path.relpath(self.cwd, self.path),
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

    @property
    def folder(self) -> RunFolder:
        """Like a run, a sweep has a lock, a summary.json and artifacts."""
        return RunFolder(self.path)

    @property
    def uri(self) -> str:
        return self.address.public if self.address else OFF

    @property
    def jobs_track(self) -> bool:
        """Whether each job logs to MLflow itself, which lets it outlive the command that submitted it.

        Otherwise one process sends for all: that saves seconds a job, and SQLite cannot be shared between machines.
        """
        return self.launcher.name == "slurm" and self.address is not None and self.address.file is None
