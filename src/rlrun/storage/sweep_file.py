"""sweep.json, which makes a folder a sweep's. It has a backup, since nothing else knows the jobs that never started."""

import functools
import json
import logging
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt

from rlrun.files import write_atomically
from rlrun.storage.folder import RunFolder

SWEEP_FILE = "sweep.json"

log = logging.getLogger(__name__)


def _inside(name: str) -> str:
    if (path := PurePath(name)).is_absolute() or not path.parts or ".." in path.parts:
        raise ValueError("a job's folder must lie inside the sweep's")
    return name


class _Shape(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Stop(_Shape):
    steps: PositiveInt | None


class _Config(_Shape):
    """The keys that the sweep itself reads. The job checks the rest."""

    steps: PositiveInt
    stop: _Stop
    threads: PositiveInt | Literal["auto"]
    tracking: dict[str, Any]


class _Job(_Shape):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, AfterValidator(_inside)]
    label: str
    config: _Config | str
    env_set: dict[str, str] = {}


class _Jobs(_Shape):
    jobs: Annotated[list[_Job], Field(min_length=1)]


class _Search(_Shape):
    size: dict[str, int]
    fixed: list[str]
    spanning: list[str]
    config_dirs: list[str]
    config_name: str


class _Launcher(_Shape):
    name: Literal["basic", "joblib", "local", "slurm"]
    settings: dict[str, Any]


class _Sweep(_Shape):
    kind: Literal["multirun", "search"]
    name: str
    experiment: str
    uri: str
    typed_in: str
    typed_in_absolute: str | None = None
    chdir: bool
    launcher: _Launcher
    jobs: PositiveInt | Literal["auto"]
    swept: list[str]
    work: dict[str, Any]


def backup_of(file: Path) -> Path:
    """The path of a file's backup, beside it."""
    return file.with_name(f"{file.name}.bak")


def holds_sweep(path: Path) -> bool:
    """Whether a folder has a sweep.json or its backup."""
    return bool(copies_in(path))


def held_sweep(path: Path) -> bool:
    """Whether a folder has the lock and the jobs' logs that a sweep leaves, and is not a run's folder."""
    folder = RunFolder(path)
    return folder.lock_file.is_file() and (path / "logs").is_dir() and not folder.holds_run()


def copies_in(path: Path) -> list[Path]:
    """Those of sweep.json and its backup that exist in a folder."""
    return [file for file in (path / SWEEP_FILE, backup_of(path / SWEEP_FILE)) if file.is_file()]


def write_sweep(path: Path, saved: dict[str, Any]) -> None:
    """Write sweep.json and its backup, each atomically."""
    for file in (path / SWEEP_FILE, backup_of(path / SWEEP_FILE)):
        write_atomically(file, json.dumps(saved, indent=1) + "\n")


def read_sweep(path: Path) -> dict[str, Any]:
    """Read sweep.json, or its backup if it is damaged. If both are, return at most the sweep's name."""
    return _read(path, tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in copies_in(path)))


@functools.lru_cache(maxsize=1)  # The mirror asks every few seconds, and a large sweep's file has megabytes.
def _read(path: Path, stamped_copies: tuple[tuple[Path, int, int], ...]) -> dict[str, Any]:
    remains: dict[str, Any] = {}
    for file, *_ in stamped_copies:
        saved = None
        try:
            saved = json.loads(file.read_bytes())
            (_Jobs if _Sweep.model_validate(saved).kind == "multirun" else _Search).model_validate(saved["work"])
        except (OSError, ValueError, RecursionError):
            remains |= {"name": saved["name"]} if isinstance(saved, dict) and "name" in saved else {}
            continue
        if file.name != SWEEP_FILE:
            log.warning("%s is damaged or missing. Its backup is whole, so nothing is lost.", path / SWEEP_FILE)
        return dict(saved)
    if stamped_copies:
        log.warning("%s is damaged, and with it the list of the sweep's jobs is lost.", path / SWEEP_FILE)
    return remains


def job_names(path: Path) -> list[str]:
    """The folders of a multirun's jobs, which hydra.sweep.subdir may have nested."""
    return [job["name"] for job in read_sweep(path).get("work", {}).get("jobs", [])]


def sweep_holding(run: Path) -> Path | None:
    """The folder of the sweep that a run is a job of."""
    run = run.resolve()
    sweep = next(filter(holds_sweep, run.parents), None)
    is_its_job = sweep and (sweep == run.parent or run in (sweep / name for name in job_names(sweep)))
    return sweep if is_its_job else None
