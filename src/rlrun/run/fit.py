"""Refuses an algorithm or a model that does not fit the env's spaces."""

from rlrun.errors import Refusal
from rlrun.run.config.pairings import algorithms_that
from rlrun.settings.run import RunSettings
from rlrun.spaces import ACTION_MASK, ActionSpec, ObservationSpec


def check_fit(settings: RunSettings, observations: ObservationSpec, actions: ActionSpec) -> None:
    algo, supports = f"algo={settings.algo.name}", settings.algo.supports
    env = f"env={settings.env.id or settings.env.name}"
    if actions.kind not in supports.actions:
        raise Refusal(
            f"{algo} takes {' or '.join(supports.actions)} actions, but {env} has {actions.kind} ones: "
            f"{actions.space}. Use {algorithms_that(lambda other: actions.kind in other.actions)}."
        )
    if actions.kind == "continuous" and not actions.bounded and not supports.unbounded_actions:
        others = algorithms_that(lambda other: "continuous" in other.actions and other.unbounded_actions)
        raise Refusal(
            f"{algo} needs finite bounds on actions, but {env} has {actions.space}. Bound them, or use {others}."
        )
    if ACTION_MASK in observations.shapes and not supports.action_masks:
        raise Refusal(
            f"{algo} cannot honour the {ACTION_MASK} of {env}. Ignore it with env.hide=[{ACTION_MASK}], "
            f"or use {algorithms_that(lambda other: other.action_masks and actions.kind in other.actions)}."
        )
    if settings.model.needs_images and not observations.images:
        raise Refusal(
            f"model={settings.model.name} needs images, but {env} observes {observations.space}. "
            "Use model=mlp or model=auto."
        )
