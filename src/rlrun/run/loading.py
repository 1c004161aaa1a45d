"""Finds the run that a command names, applies its overrides, and loads the policy."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.config.compose import Composer
from rlrun.config.overrides import key_of
from rlrun.config.trees import differences, is_under
from rlrun.errors import Refusal
from rlrun.run.kept_steps import kept_step, parse_checkpoint
from rlrun.run.passed_objects import config_with_objects, gather_for_policy
from rlrun.storage.imports import import_from
from rlrun.system.own_code import import_from_working_folder
from rlrun.tracking import find_run

if TYPE_CHECKING:
    from rlrun.run.saved_policy import SavedPolicy

# The other keys shaped the networks or their training, which is over.
_CHANGEABLE = ("seed", "eval", "env", "device", "threads", "fast", "tracking.uri")
_PART_OF_THE_POLICY = ("env.normalize_obs", "env.normalize_reward")


def load_policy(
    reference: str, checkpoint: str | int = "last", overrides: Sequence[str] = (), *, to_act: bool = False
) -> "SavedPolicy":
    """Load the last or the best policy of a run, or that of a step, given its folder or MLflow id.

    Overrides may change how it is evaluated, but not its networks. `to_act` refuses a run that learned no policy.
    """
    name = parse_checkpoint(checkpoint)
    uri = next((text.partition("=")[2] for text in overrides if text.startswith("tracking.uri=")), None)
    folder = find_run(reference, Path.cwd(), uri)
    composer, saved = Composer(), config_with_objects(folder, overrides)
    import_from(Path.cwd(), folder)
    settings = composer.revive(saved, overrides).settings
    import_from_working_folder(Path.cwd(), settings.plain())  # An override may name a module too.
    if to_act and not settings.algo.supports.learns_policy:
        advice = f" Train one on it with model=encoder model.source={reference}." * settings.algo.provides_encoder
        raise Refusal(f"{reference} is a run of algo={settings.algo.name}, which has no policy.{advice}")
    for key, (old, new) in differences(composer.revive(saved).settings.plain(), settings.plain()).items():
        if not is_under(key, _CHANGEABLE) or key in _PART_OF_THE_POLICY:
            raise Refusal(f"{key}={new}: the policy was trained with {old}, and that cannot change afterwards.")

    # Only now, as torch takes seconds to import.
    from rlrun.run.callbacks.unsaved_state import warn_of_altered_layers
    from rlrun.run.resolve import require_device
    from rlrun.run.saved_policy import SavedPolicy
    from rlrun.training.checkpoints import Checkpoints

    if isinstance(name, int):
        name = kept_step(name, list(Checkpoints(folder.checkpoints).files_by_step()), settings)
    gather_for_policy(folder, settings.plain())
    if "device" in map(key_of, overrides) and settings.device != "auto":
        require_device(settings.device)  # Only the run's own GPU gives way to the CPU.
    if altered := folder.read_summary().get("altered_layers"):
        warn_of_altered_layers(altered)
    return SavedPolicy(folder, settings, name)
