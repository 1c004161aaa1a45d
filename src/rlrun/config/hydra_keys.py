"""The keys under `hydra`: those that take effect, those that are refused, and those that references can read."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from rlrun.config.hydra_adapter import BASIC_LAUNCHER, NO_SWEEPERS, env_override, hydra_version
from rlrun.config.overrides import key_of, parse_override, unknown_key
from rlrun.config.trees import ABSENT, MISSING, Tree, differences, is_under, lookup, map_leaves, merge, nest, replaced
from rlrun.config.validation import checked
from rlrun.errors import Refusal
from rlrun.settings.base import Settings

_OWN_LOG = "rlrun sets up its own logging, to the terminal and to run.log. Configure yours in your own module."
_SET_BY_RLRUN = "rlrun fills it in, for ${hydra:...} to read. Leave the key out."

ACTING = (
    *("mode", "run.dir", "sweep.dir", "sweep.subdir", "launcher", "sweeper.params"),
    *("job.chdir", "job.name", "job.env_set", "job.env_copy"),
    *(f"job.config.override_dirname.{name}" for name in ("kv_sep", "item_sep", "exclude_keys")),
)
# Each with what to do instead.
REFUSED = {
    "searchpath": "give each folder with --config-dir DIR, or as config_dir in rlrun.train.",
    "callbacks": "Hydra's callbacks are never called. Give an rlrun.Callback as callbacks=[module.Class].",
    "sweeper.max_batch_size": "set how many jobs run at once with jobs=N.",
    "sweeper": NO_SWEEPERS,
    "output_subdir": "no .hydra folder is written. The run's config is its config.yaml. Leave the key out.",
    **dict.fromkeys(["job_logging", "hydra_logging", "verbose"], _OWN_LOG),
    **dict.fromkeys(["help", "hydra_help"], "`rlrun --help` is fixed. Leave the key out."),
    **dict.fromkeys(["job.num", "job.id", "job.override_dirname", "job.config_name"], _SET_BY_RLRUN),
    **dict.fromkeys(["runtime", "overrides"], _SET_BY_RLRUN),
}

_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Name = Annotated[_Text, Field(min_length=1)]
_Variable = Annotated[str, Field(pattern=r"^[^=\x00]+$")]


class _Run(Settings):
    dir: _Name | None = None


class _Sweep(_Run):
    subdir: _Name | None = None


class _OverrideDirname(Settings):
    kv_sep: str = "="
    item_sep: str = ","
    exclude_keys: list[str] = Field(default_factory=list)


class _JobConfig(Settings):
    override_dirname: _OverrideDirname = Field(default_factory=_OverrideDirname)


class _Job(Settings):
    chdir: bool | None = None
    name: _Name | None = None
    env_set: dict[_Variable, _Text] = Field(default_factory=dict)
    env_copy: list[_Variable] = Field(default_factory=list)
    config: _JobConfig = Field(default_factory=_JobConfig)


class _Sweeper(Settings):
    params: dict[str, Any] | None = None


class HydraSettings(Settings):
    """The keys under `hydra` that take effect, as far as the user has set them."""

    mode: Annotated[Literal["RUN", "MULTIRUN"] | None, BeforeValidator(lambda mode: mode and str(mode).upper())] = None
    run: _Run = Field(default_factory=_Run)
    sweep: _Sweep = Field(default_factory=_Sweep)
    job: _Job = Field(default_factory=_Job)
    sweeper: _Sweeper = Field(default_factory=_Sweeper)
    launcher: dict[str, Any] = Field(default_factory=dict)  # Its keys depend on the launcher, which checks them.


def changed_hydra_keys(node: Tree, defaults: Tree) -> Tree:
    """The part of the `hydra` node that differs from Hydra's defaults. A key that would have no effect is refused."""
    asked: Tree = {}
    for key, (usual, value) in differences(defaults, node).items():
        if usual is MISSING and value is None:  # as `--cfg all` prints it
            continue
        if acting := next((known for known in ACTING if is_under(key, (known,))), None):
            asked = merge(asked, nest(acting, lookup(node, acting)))
        elif refused := next((known for known in REFUSED if is_under(key, (known,))), None):
            if not _asks_for_nothing(refused, node):
                raise unsupported(refused)
        elif lookup(defaults, key, ABSENT) is ABSENT:
            raise unknown_key(f"hydra.{key}", {"hydra": defaults})
        elif value is not None:
            raise Refusal(f"hydra.{key}={value} must hold keys. `rlrun --cfg hydra` shows them.")
    return asked


def unsupported(key: str) -> Refusal:
    """The refusal for one of the `REFUSED` keys."""
    return Refusal(f"hydra.{key} is not supported: {REFUSED[key]}")


def _asks_for_nothing(key: str, node: Tree) -> bool:
    """Whether it only turns off something of Hydra's that rlrun does not do anyway."""
    switches = {"job_logging": "job_logging.root", "hydra_logging": "hydra_logging.root.handlers"}
    can_be_off = key in (*switches, "output_subdir", "callbacks", "searchpath", "verbose")
    return can_be_off and not lookup(node, switches.get(key, key))


def check_hydra(asked: Tree) -> HydraSettings:
    """Validate the keys that the user set under `hydra`."""
    settings = checked(HydraSettings, asked, "hydra", {"hydra": asked})
    for name in settings.job.env_copy:  # Every launcher passes the whole environment on.
        if name not in os.environ:
            raise Refusal(f"hydra.job.env_copy names {name}, which is not set here. Export it, or leave it out.")
    return settings


def with_settings(node: Tree, settings: HydraSettings) -> Tree:
    """Hydra's default node with the values of the keys that were set, and None for those that have no default."""
    given = settings.model_dump(exclude_unset=True)
    for key in ACTING:
        if (value := lookup(given, key, ABSENT)) is not ABSENT:
            node = replaced(node, key, value)
    return map_leaves(lambda value: None if value is MISSING else value, node)


def is_multirun(node: Tree) -> bool:
    """Whether a `hydra` node asks for a sweep."""
    return str(node.get("mode")).upper() == "MULTIRUN"


def job_facts(asked: Tree, overrides: Sequence[str], choices: Mapping[str, Any], config_name: str) -> Tree:
    """The read-only part of the `hydra` node, such as `job.override_dirname`, apart from the folders."""
    typed = {key_of(text): text for text in overrides}
    task = {key: text for key, text in typed.items() if not re.match(r"hydra[./]", key)}
    key = "job.config.override_dirname"
    naming = checked(_OverrideDirname, lookup(asked, key, {}), f"hydra.{key}")
    dirname = naming.item_sep.join(sorted(text for key, text in task.items() if key not in naming.exclude_keys))
    return {
        "job": {"num": 0, "config_name": config_name, "override_dirname": dirname.replace("=", naming.kv_sep)},
        "runtime": {"cwd": str(Path.cwd()), "choices": dict(choices), "version": hydra_version},
        "overrides": {"task": list(task.values()), "hydra": [typed[key] for key in typed if key not in task]},
    }


def job_environment(node: Tree) -> AbstractContextManager[None]:
    """A context in which the variables of hydra.job.env_set are set."""
    return env_override(lookup(node, "job.env_set", {}))


def check_single_run_keys(node: Tree, overrides: Sequence[str]) -> list[str]:
    """Refuse the sweep-only keys of a single run if they were typed. Returns notes on those from a file."""
    if node["launcher"] != BASIC_LAUNCHER and node["mode"] is None:
        raise Refusal(
            "hydra/launcher and hydra.launcher.* apply to sweeps only, so this run would train on this machine. "
            "Add -m to launch it, or hydra.mode=RUN to train it here."
        )
    return _unused(node, overrides, ("sweep.dir", "sweep.subdir", "sweeper.params"), "applies only with -m")


def as_sweep(overrides: Sequence[str]) -> list[str]:
    """The overrides with hydra.mode=MULTIRUN, for a command that is a sweep whatever its files say."""
    modes = [text for text in overrides if key_of(text) == "hydra.mode"]
    for text in modes:
        if not is_multirun({"mode": parse_override(text).value()}):
            raise Refusal(f"{text} is typed, but this command is a sweep. Leave the key out.")
    return list(overrides) if modes else ["hydra.mode=MULTIRUN", *overrides]


def check_sweep_keys(node: Tree, overrides: Sequence[str]) -> list[str]:
    """Refuse the keys that a sweep cannot use if they were typed. Returns notes on those from a file."""
    for name in node["job"]["env_set"]:
        if name.startswith("MLFLOW_"):
            raise Refusal(f"hydra.job.env_set.{name}: a sweep tracks its jobs itself. Export it in the shell instead.")
    if lookup(node, "sweep.dir"):
        return []
    return _unused(node, overrides, ("run.dir",), "is for a single run, and a sweep's folder is hydra.sweep.dir")


def _unused(node: Tree, overrides: Sequence[str], keys: Sequence[str], reason: str) -> list[str]:
    """One file often serves both runs and sweeps, so its unused keys get a note. A typed one is refused."""
    given = [f"hydra.{key}" for key in keys if lookup(node, key)]
    for text in overrides:
        if is_under(key_of(text), tuple(given)):
            raise Refusal(f"{text} {reason}.")
    return [f"{key} is not used: it {reason}." for key in given]
