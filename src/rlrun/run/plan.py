"""Decides, before anything is built or written, where a run is stored and whether it starts or resumes."""

import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from rlrun.config.compose import Composer
from rlrun.config.overrides import key_of
from rlrun.config.trees import Tree, differences, is_under, lookup, merge, same
from rlrun.data.locating import find_data, minari_root
from rlrun.errors import Refusal
from rlrun.files import obstacle_to_writing, typed_path
from rlrun.run.passed_objects import config_with_objects
from rlrun.settings.run import OTHER_RUNS, RunSettings
from rlrun.storage.folder import RunFolder
from rlrun.storage.imports import import_from
from rlrun.storage.sweep_file import holds_sweep
from rlrun.tracking import Address, address_of_run, check_tracking, choose_experiment, find_run, resolve_address

# What a resumed run may change: its length, how it is watched, and the machine that it runs on.
CHANGEABLE = (
    *("steps", "stop", "eval", "checkpoint", "log", "tracking", "callbacks"),
    *("device", "threads", "fast", "precision", "jobs", "env.workers", "env.worker_timeout", "env.copies"),
)
# Where a run is kept and how it was asked for, which is no part of what it is.
_INCIDENTAL = ("run_dir", "resume", "jobs", "tracking.uri")

Changes = dict[str, tuple[Any, Any]]  # the old and the new value, by key


@dataclass(frozen=True)
class Plan:
    """What `launch` is to do: the run's settings, its folder, its MLflow store, and whether it is a resume."""

    settings: RunSettings
    folder: RunFolder
    address: Address | None  # of the MLflow store
    cwd: Path  # where the command was typed
    notes: Sequence[str] = ()
    resuming: bool = False
    changes: Changes = field(default_factory=dict)  # when resuming
    variables: Sequence[str] = ()  # the environment variables that were set for it, by name
    inherits_device: bool = False  # whether `device` is only what the run had before, and may give way


def new_folder_name(*words: str) -> str:
    """A name for a run's or a sweep's folder: the time, these words, and a random suffix."""
    bare = (word.removeprefix("__main__.").strip("<>") for word in words)
    label = "_".join("".join(c if c.isalnum() else "-" for c in word[-60:]) for word in bare)
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{label}_{secrets.token_hex(2)}"


def plan_run(
    settings: RunSettings, cwd: Path, notes: Sequence[str] = (), as_begun: Callable[[Tree], RunSettings] | None = None
) -> Plan:
    """Plan a new run or, with `resume=auto`, the rest of the one in `run_dir`. `as_begun` is a `Composition`'s."""
    check_tracking(settings.tracking)
    address = resolve_address(settings.tracking.uri, cwd)
    name = settings.run_dir or f"runs/{new_folder_name(settings.algo.name, settings.env.title)}"
    folder = RunFolder(typed_path(name, cwd).resolve())
    if folder.holds_run() and settings.resume == "auto":
        return _plan_repeat(as_begun or (lambda _: settings), folder, cwd)
    require_vacant(folder)
    for key, reference in settings.other_runs().items():
        settings = settings.replacing(key, _located(key, reference, settings, cwd))
    settings = settings.replacing("tracking.experiment", choose_experiment(settings.tracking.experiment, address))
    return Plan(_placed(settings, folder, address), folder, address, cwd, notes)


def plan_resume(folder: RunFolder, overrides: Sequence[str], cwd: Path) -> Plan:
    """Plan the rest of a run, without its earlier `stop.*` limits. Overrides outside `CHANGEABLE` are refused."""
    composer, saved = Composer(), config_with_objects(folder, overrides)
    import_from(cwd, folder)  # for a class of the user's own that declares its settings
    before = composer.revive(saved).settings
    # Only an address that is typed now is known to be the user's.
    after = composer.revive(merge(saved, {"tracking": {"uri": None}}) | {"stop": {}}, overrides).settings
    plan = _plan_with_changes(before, after, folder, after.tracking.uri, cwd)
    return replace(plan, inherits_device="device" not in map(key_of, overrides))


def _plan_repeat(as_begun: Callable[[Tree], RunSettings], folder: RunFolder, cwd: Path) -> Plan:
    """The command of a requeued job: whatever it leaves to `auto` is what the run recorded."""
    composer, saved = Composer(), folder.read_config()
    before = composer.revive(saved).settings
    asked = as_begun(before.plain())
    config = asked.plain()
    for key, (recorded, value) in differences(before.plain(), config).items():
        is_source = key in OTHER_RUNS and recorded and value
        if value == "auto" or (is_source and _may_be(key, value, recorded, asked, cwd)):
            section, _, name = key.rpartition(".")
            (lookup(config, section) if section else config)[name] = lookup(before.plain(), key)
    plan = _plan_with_changes(before, composer.revive(config).settings, folder, asked.tracking.uri, cwd)
    return replace(plan, inherits_device=asked.device == "auto")


def _located(key: str, reference: str, settings: RunSettings, cwd: Path) -> str:
    """What a key of `OTHER_RUNS` is saved as: a folder, or the id of a data set."""
    if key == "data":
        return find_data(reference, cwd, settings.tracking.uri)
    return str(find_run(reference, cwd, settings.tracking.uri).path)


def _may_be(key: str, reference: str, recorded: str, settings: RunSettings, cwd: Path) -> bool:
    """Whether a run that was read at the start is the one named now. It may since have been moved or deleted."""
    try:
        return _located(key, reference, settings, cwd) == recorded or not _still_exists(recorded, cwd)
    except Refusal:
        return True


def _still_exists(located: str, cwd: Path) -> bool:
    return (minari_root(cwd) / located).exists()  # An absolute path replaces the root.


def _plan_with_changes(before: RunSettings, after: RunSettings, folder: RunFolder, uri: str | None, cwd: Path) -> Plan:
    if after.tracking.experiment is None:
        after = after.replacing("tracking.experiment", before.tracking.experiment)
    check_tracking(after.tracking)
    changes = _changes(before.plain(), after.plain())
    if fixed := [f"{key}={new} (it has {old})" for key, (old, new) in changes.items() if not is_under(key, CHANGEABLE)]:
        raise Refusal(
            f"The run in {folder.path} cannot go on with {', '.join(fixed[:5])}.\n"
            f"A resume may change only {', '.join(CHANGEABLE)}.\n"
            "For other settings start a new run in another run_dir, with init_from=RUN to keep the weights."
        )
    changes = _with_edits(changes, folder, after.plain())
    if "steps" in changes and after.steps <= (done := folder.read_summary()["steps"]):
        raise Refusal(f"steps={after.steps}: the run has already done {done:,} steps. Give a larger number.")
    address = address_of_run(folder, uri, cwd)
    return Plan(_placed(after, folder, address), folder, address, cwd, resuming=True, changes=changes)


def _changes(before: Tree, after: Tree) -> Changes:
    return {key: change for key, change in differences(before, after).items() if not is_under(key, _INCIDENTAL)}


def _with_edits(typed: Changes, folder: RunFolder, config: Tree) -> Changes:
    """All of `config` that differs from the newest checkpoint: through an override, or an edit to config.yaml."""
    at_checkpoint = folder.config_at_checkpoint()
    edits = _changes(at_checkpoint, folder.read_config()) if at_checkpoint else {}
    edited = {key: (old, lookup(config, key)) for key, (old, _) in edits.items()}
    return {key: change for key, change in (typed | edited).items() if key not in edited or not same(*change)}


def _placed(settings: RunSettings, folder: RunFolder, address: Address | None) -> RunSettings:
    """The settings as they are saved: with the folder, and the store's address without its credentials."""
    return settings.replacing("run_dir", str(folder.path)).replacing(
        "tracking.uri", address.public if address else "none"
    )


def require_vacant(folder: RunFolder) -> None:
    """Refuse a folder that cannot be written to, or that holds files which a new run would overwrite."""
    path = folder.path
    if folder.holds_run():
        raise Refusal(
            f"run_dir={path} already holds a run. Continue it with `rlrun resume` or resume=auto, "
            "or choose another run_dir."
        )
    if existing := obstacle_to_writing(path):
        raise Refusal(f"run_dir={path}: {existing} is not a folder that can be written to. Choose another run_dir.")
    if holds_sweep(path):
        raise Refusal(f"run_dir={path} holds a sweep. Continue it with `rlrun resume`, or choose another run_dir.")
    # A run that died as it was being created left a lock file and perhaps some of these, but no checkpoint.
    early_files = (folder.config_file, folder.summary_file, folder.metrics_file)
    precious = (folder.checkpoints, *(() if os.path.exists(folder.lock_file) else early_files))  # noqa: PTH110
    if clash := next(filter(os.path.exists, precious), None):
        raise Refusal(f"run_dir={path} holds {clash.name}, which the run would overwrite. Choose another run_dir.")
