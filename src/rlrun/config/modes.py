"""Hydra's keys that only a single run, or only a sweep, can act on.

One file often serves both, so its keys for the other kind get a note. Typed on the command line, they are refused.
"""

from collections.abc import Sequence
from dataclasses import replace

from rlrun.config.compose import Composer, Composition
from rlrun.config.hydra_keys import is_multirun
from rlrun.config.overrides import key_of, parse_override
from rlrun.config.trees import Tree, is_under, lookup
from rlrun.errors import Refusal

_BASIC_LAUNCHER = {"_target_": "hydra._internal.core_plugins.basic_launcher.BasicLauncher"}


def compose_single_run(composer: Composer, overrides: Sequence[str]) -> Composition:
    if is_multirun(composer.hydra_node(overrides)):
        raise Refusal("hydra.mode=MULTIRUN asks for a sweep. Start it with the rlrun command, or add hydra.mode=RUN.")
    composition = composer.compose(overrides)
    hydra = composition.hydra
    if hydra["launcher"] != _BASIC_LAUNCHER and hydra["mode"] is None:
        raise Refusal(
            "hydra/launcher and hydra.launcher.* apply to sweeps only, so this run would train on this machine. "
            "Add -m to launch it, or hydra.mode=RUN to train it here."
        )
    unused = _unused(hydra, overrides, ("sweep.dir", "sweep.subdir", "sweeper.params"), "applies only with -m")
    return replace(composition, notes=composition.notes + unused)


def as_sweep(overrides: Sequence[str]) -> list[str]:
    """The overrides of a command that is a sweep, whatever its files say."""
    modes = [text for text in overrides if key_of(text) == "hydra.mode"]
    for text in modes:
        if not is_multirun({"mode": parse_override(text).value()}):
            raise Refusal(f"{text} is typed, but this command is a sweep. Leave the key out.")
    return list(overrides) if modes else ["hydra.mode=MULTIRUN", *overrides]


def check_sweep_keys(hydra: Tree, overrides: Sequence[str]) -> list[str]:
    """Notes on the keys that a sweep leaves unused."""
    for name in hydra["job"]["env_set"]:
        if name.startswith("MLFLOW_"):
            raise Refusal(f"hydra.job.env_set.{name}: a sweep tracks its jobs itself. Export it in the shell instead.")
    if lookup(hydra, "sweep.dir"):
        return []
    return _unused(hydra, overrides, ("run.dir",), "is for a single run, and a sweep's folder is hydra.sweep.dir")


def _unused(hydra: Tree, overrides: Sequence[str], keys: Sequence[str], reason: str) -> list[str]:
    given = [f"hydra.{key}" for key in keys if lookup(hydra, key)]
    for text in overrides:
        if is_under(key_of(text), tuple(given)):
            raise Refusal(f"{text} {reason}.")
    return [f"{key} is not used: it {reason}." for key in given]
