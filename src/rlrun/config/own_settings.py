"""The settings that a user's algorithm, model or replay declares as its `Settings` attribute."""

from pathlib import Path

from rlrun.config.trees import Tree
from rlrun.errors import Refusal
from rlrun.importing import import_object
from rlrun.settings.algorithm import AlgorithmSettings
from rlrun.settings.base import Part, plain_value
from rlrun.settings.model import ModelSettings
from rlrun.settings.replay import UniformSettings
from rlrun.system.own_code import import_from_working_folder

BASES: dict[str, type[Part]] = {"algo": AlgorithmSettings, "model": ModelSettings, "replay": UniformSettings}


def own_settings(group: str, target: object) -> type[Part] | None:
    """The `Settings` class of what `group._target_` names, if it has one. This imports the user's module."""
    if group not in BASES or not isinstance(target, str):
        return None
    import_from_working_folder(Path.cwd())
    declared = getattr(import_object(target, f"{group}._target_"), "Settings", None)
    if declared is not None and not (isinstance(declared, type) and issubclass(declared, BASES[group])):
        raise Refusal(f"{group}._target_={target}: its Settings is not a subclass of rlrun.{BASES[group].__name__}.")
    return declared


def own_defaults(group: str, target: object) -> Tree:
    """The default values of `own_settings`, as a YAML file would give them."""
    declared = own_settings(group, target)
    return {
        name: plain_value(field.get_default(call_default_factory=True))
        for name, field in (declared.model_fields if declared else {}).items()
        if not field.is_required()
    }
