"""The jobs of a sweep. A job's state is read from its files alone, so every process on every machine agrees on it."""

import errno
import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlrun.config.trees import Tree, lookup, merge, replaced, same
from rlrun.config.validation import validate
from rlrun.errors import Refusal
from rlrun.files import write_atomically
from rlrun.run.plan import Plan, plan_run
from rlrun.storage.folder import RunFolder
from rlrun.storage.metric_rows import parse_row
from rlrun.sweeps.sweep import Sweep

_LONGEST_FOLDER_NAME = 80
_LONGEST_RUN_NAME = 250
_TAIL_BYTES = 8192

log = logging.getLogger(__name__)


def is_disk_full_error(cause: object) -> bool:
    """Whether an error says that the disk is full. Only the text of a job's error survives, so this reads that."""
    return any(os.strerror(number) in str(cause) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))


def folder_name(*words: str) -> str:
    """A short, portable folder name made of these words."""
    name = "_".join(filter(None, words)).replace(" ", "_")
    return re.sub(r"[^\w.]+", "-", name, flags=re.ASCII)[:_LONGEST_FOLDER_NAME].strip("-.")


def job_config(config: Tree, run_name: str | None) -> Tree:
    """A job's config as it is saved: without credentials, and without where and how the sweep runs."""
    tracking = {"uri": None, "run_name": run_name and run_name[:_LONGEST_RUN_NAME]}
    return merge(config, {"run_dir": None, "resume": "never", "jobs": "auto", "tracking": tracking})


@dataclass(frozen=True, eq=False)
class Job:
    """One run of a sweep: its config, its folder, and how far it has come."""

    sweep: Sweep
    name: str  # of its folder
    label: str
    config: Tree
    env_set: dict[str, str] = field(default_factory=dict)  # its environment variables
    path_keys: tuple[str, ...] = ()  # the keys whose values refer to the sweep's folder or the working folder

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.sweep.path / self.name)

    def file(self, suffix: str) -> Path:
        """The job's log, notices or error. It is outside the run's folder, which a job that cannot start never gets."""
        return self.sweep.path / "logs" / f"{self.name}.{suffix}"

    def plan(self) -> Plan:
        """The plan that starts the job's run, or resumes it."""
        experiment = self.config["tracking"].get("experiment") or self.sweep.experiment
        tracking = {"uri": self.sweep.uri, "experiment": experiment}
        placement = {"run_dir": str(self.folder.path), "resume": "auto", "tracking": tracking}
        return replace(plan_run(validate(merge(self.config, placement)), self.sweep.cwd), variables=list(self.env_set))

    @property
    def budget(self) -> int:
        return int(min(self.config["steps"], self.config["stop"]["steps"] or self.config["steps"]))

    def summary(self) -> dict[str, Any]:
        """The run's summary.json, or a stand-in if the run has not started or could not write one."""
        summary: dict[str, Any] = {"status": "not started", "steps": 0, "eval_return": None}
        try:
            summary |= self.folder.read_summary() if self.folder.holds_run() else {}
        except Refusal as damage:
            summary |= {"status": "failed", "error": str(damage)}
        with suppress(FileNotFoundError):
            summary |= {"status": "failed", "error": self.file("error").read_text(errors="replace")}
        return summary

    def is_done(self) -> bool:
        """Whether the run has come as far as this job asks."""
        summary = self.summary()
        if summary["status"] == "stopped":
            with suppress(Refusal):
                saved = self.folder.read_config()
                return all(saved.get(key) == self.config[key] for key in ("steps", "stop"))
        return bool(summary["status"] == "finished" and summary["steps"] >= self.config["steps"])

    def has_outcome(self) -> bool:
        """Whether it is done or has failed, and was not merely cut short."""
        return self.is_done() or self.summary()["status"] == "failed"

    def last_step(self) -> int:
        """The newest step in metrics.jsonl, which is written far more often than the summary."""
        with suppress(OSError), self.folder.metrics_file.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            for row in filter(None, map(parse_row, reversed(file.readlines()))):
                return int(row["step"])
        return 0

    def prepare(self) -> None:
        self.file("log").parent.mkdir(parents=True, exist_ok=True)
        for suffix in ("error", "notices"):
            self.file(suffix).unlink(missing_ok=True)
        if damage := self.damage():
            self._repair(damage)
        if self.path_keys and self.folder.holds_run() and not self.damage():
            self._update_paths()

    def damage(self) -> str | None:
        """What is wrong with its run's files, if that would have the run refused."""
        try:
            if self.folder.holds_run():
                self.folder.read_config()
                self.folder.read_summary()
        except Refusal as refusal:
            return str(refusal).partition("\n")[0].rstrip(".")
        return None

    def _repair(self, damage: str) -> None:
        """Restore a damaged run's config. Unlike a single run, a sweep has its own copy."""
        folder = self.folder
        if any(folder.checkpoints.glob("step-*")):
            log.warning("%s. The run goes on with a copy of its settings.", damage)
            folder.write_config(folder.config_at_checkpoint() or self.config)
        elif not folder.checkpoints.exists():
            log.warning("%s. The run starts again.", damage)
            for file in (folder.config_file, folder.summary_file, folder.metrics_file):
                file.unlink(missing_ok=True)

    def _update_paths(self) -> None:
        """Write today's paths into the run's config.yaml. A resume accepts an edit there, but not a changed command."""
        config = saved = self.folder.read_config()
        for key in self.path_keys:
            config = replaced(config, key, lookup(self.config, key))
        if not same(config, saved):
            self.folder.write_config(config)

    def record_interruption(self) -> None:
        """Mark the run as interrupted, in case it was stopped before it could do so."""
        with suppress(Refusal):
            self.folder.correct_stale_status()

    def record_failure(self, cause: str) -> None:
        """Record a failure that the run could not record itself: it never began, or its process died."""
        with suppress(Refusal):
            if self.folder.holds_run() and self.folder.correct_stale_status():
                self.folder.write_summary(self.folder.read_summary() | {"status": "failed", "error": cause})
                return
        write_atomically(self.file("error"), cause.encode(errors="replace"))
