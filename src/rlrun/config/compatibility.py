"""Refuses an algorithm or a model that does not fit the env's spaces."""

from functools import partial

from rlrun.config import registry
from rlrun.config.pairings import algorithms_that
from rlrun.errors import Refusal
from rlrun.settings.algorithm import Supports
from rlrun.settings.run import RunSettings
from rlrun.spaces import ACTION_MASK, ActionSpec, ObservationSpec
from rlrun.spaces.privileged import CRITIC


def check_fit(settings: RunSettings, observations: ObservationSpec, actions: ActionSpec) -> None:
    """Refuse an algorithm or a model that cannot handle these observations and actions."""
    if misfit := _misfit(settings.algo.supports, f"env={settings.env.label}", observations, actions):
        raise Refusal(f"algo={settings.algo.name} {misfit}")
    if actions.kind != "continuous" and (key := settings.algo.needs_continuous_actions()):
        raise Refusal(
            f"{key}=true needs continuous actions, but env={settings.env.label} has {actions.kind} ones: "
            f"{actions.space}. Set {key}=false."
        )
    _check_images(settings, observations)


def algorithms_for(observations: ObservationSpec, actions: ActionSpec, offline: bool = False) -> list[str]:
    """The names of the algorithms that can learn by playing, or else `offline`, with these observations and actions."""
    return [
        name
        for name, entry in registry.algorithms().items()
        if entry.settings.supports.offline == offline
        and not _misfit(entry.settings.supports, "the env", observations, actions)
        and (not entry.settings.takes_one_image or len(observations.images) == 1)
        and not (observations.agents and entry.settings.keeps_steps)
        and ("critic" in entry.settings.supports.roles or not any(k.startswith(CRITIC) for k in observations.shapes))
    ]


def _misfit(supports: Supports, env: str, observations: ObservationSpec, actions: ActionSpec) -> str | None:
    """Why an algorithm cannot act in these spaces, as the words that follow its name."""
    alternatives = partial(algorithms_that, offline=supports.offline)
    if actions.kind not in supports.actions:
        return (
            f"takes {' or '.join(supports.actions)} actions, but {env} has {actions.kind} ones: "
            f"{actions.space}. Use {alternatives(lambda other: actions.kind in other.actions)}."
        )
    if actions.kind == "continuous" and not actions.bounded and not supports.unbounded_actions:
        others = alternatives(lambda other: "continuous" in other.actions and other.unbounded_actions)
        return f"needs finite bounds on actions, but {env} has {actions.space}. Bound them, or use {others}."
    if ACTION_MASK in observations.shapes and not supports.action_masks:
        return (
            f"cannot honour the {ACTION_MASK} of {env}. Ignore it with env.hide=[{ACTION_MASK}], "
            f"or use {alternatives(lambda other: other.action_masks and actions.kind in other.actions)}."
        )
    return None


def _check_images(settings: RunSettings, observations: ObservationSpec) -> None:
    env, for_algorithm = f"env={settings.env.label}", settings.algo.takes_one_image
    part = f"algo={settings.algo.name}" if for_algorithm else f"model={settings.model.name}"
    if (for_algorithm or settings.model.needs_images) and not observations.images:
        other_way = "" if for_algorithm else "model=mlp or model=auto, or "
        raise Refusal(
            f"{part} needs images, but {env} observes {observations.space}. "
            f"Use {other_way}env.pixels=true to observe what it draws."
        )
    if (for_algorithm or settings.model.loads_encoder) and len(observations.images) > 1:
        raise Refusal(f"{part} takes one image, but {env} has several: {observations.space}. Use env.hide.")
