"""Refuses combinations of config options that cannot work, and names one that would."""

from collections.abc import Callable
from operator import attrgetter

from rlrun.config import registry
from rlrun.config.recorded_data import check_data_settings
from rlrun.config.shares import check_shares
from rlrun.config.trees import written
from rlrun.errors import Refusal
from rlrun.settings.algorithm import AlgorithmSettings, Supports
from rlrun.settings.env import AtariSettings
from rlrun.settings.run import RunSettings
from rlrun.settings.teams import TeamSettings


def algorithms_that(fits: Callable[[Supports], bool], offline: bool = False) -> str:
    """The algorithms that learn a policy by playing, or else `offline`, and whose `Supports` pass a test, in words."""
    names = [
        name
        for name, entry in registry.algorithms().items()
        if (can := entry.settings.supports).learns_policy and can.offline == offline and fits(can)
    ]
    return f"algo={', '.join(names)}" if names else "another algorithm"


def algorithms_with_encoders() -> str:
    """The algorithms whose runs `model.source` can name, as words for a refusal."""
    names = [name for name, entry in registry.algorithms().items() if entry.settings.provides_encoder]
    return f"algo={', '.join(names)}"


def check_options(settings: AlgorithmSettings, replay: str, optimizer: str) -> None:
    """Refuse a replay or an optimizer that the algorithm cannot use.

    This goes by name, before validation: under the wrong option, the algorithm's defaults would be unknown keys.
    """
    algo, supports = f"algo={settings.name}", settings.supports
    if replay not in supports.replays:
        raise Refusal(
            f"{algo} cannot use replay={replay}. Use replay={' or '.join(supports.replays)}, "
            f"or {algorithms_that(lambda other: replay in other.replays, supports.offline)}."
        )
    if supports.optimizers is not None and optimizer not in supports.optimizers:
        raise Refusal(f"{algo} cannot use optimizer={optimizer}. Use optimizer={' or '.join(supports.optimizers)}.")


def check_pairings(settings: RunSettings) -> None:
    """Refuse settings that contradict each other. `check_fit` later checks them against the env's spaces."""
    algo, supports = f"algo={settings.algo.name}", settings.algo.supports
    if settings.model.recurrent and not supports.recurrent:
        raise Refusal(
            f"{algo} cannot be recurrent, as model={settings.model.name} is. Use env.frame_stack for memory, "
            f"or {algorithms_that(lambda other: other.recurrent)}."
        )
    if supports.models is not None and (settings.model.name not in supports.models or settings.model.target):
        chosen = f"model._target_={settings.model.target}" if settings.model.target else f"model={settings.model.name}"
        raise Refusal(f"{algo} cannot use {chosen}. Use model={' or '.join(supports.models)}.")
    if settings.model.loads_encoder and "model.source" not in settings.other_runs():
        raise Refusal(
            f"model={settings.model.name} needs model.source=RUN: the folder or the MLflow id of a run of "
            f"{algorithms_with_encoders()}."
        )
    check_shares(settings)
    settings.algo.check_run(settings)
    check_data_settings(settings)
    if settings.precision == "bf16" and not settings.algo.allows_bfloat16:
        raise Refusal(f"precision=bf16 is too coarse for the curvature that {algo} estimates. Use precision=float32.")
    if not supports.learns_policy:
        if settings.algo.evaluator_factory == AlgorithmSettings.evaluator_factory:
            raise Refusal(f"{algo} learns no policy, so its Settings must name an evaluator_factory of its own.")
        for key in ("eval.both", "log.video", "log.video_every", "log.model", "stop.reward"):
            if (value := attrgetter(key)(settings)) or (key == "stop.reward" and value is not None):
                raise Refusal(f"{key}={written(value)} needs a policy, and {algo} learns none. Drop it.")
    if settings.eval.best_by == "train_return" and (supports.offline or not supports.learns_policy):
        raise Refusal(f"eval.best_by=train_return needs a policy that plays in training, and {algo} has none. Drop it.")
    for role in supports.without_optimizer:
        for key, value in getattr(settings.optimizer, role).items():
            raise Refusal(
                f"optimizer.{role}.{key}={value} has no effect: {algo} has no optimizer for its {role}. Drop it."
            )
    for group, part in (("model", settings.model), ("optimizer", settings.optimizer)):
        for role in part.roles:
            if (overrides := getattr(part, role)) and role not in settings.algo.roles_in_use():
                key, value = next(iter(overrides.items()))
                separate = ", or algo.shared=false" if getattr(settings.algo, "shared", False) else ""
                raise Refusal(
                    f"{group}.{role}.{key}={value} has no effect: {algo} has no separate {role} here. "
                    f"Set {group}.{key}{separate}."
                )
    env = settings.env
    _check_agents(settings)
    _check_critic_inputs(settings)
    if isinstance(env, AtariSettings) and not env.game:
        raise Refusal(f"env={env.name} needs a game, such as env.game=space_invaders.")
    if not isinstance(env, AtariSettings) and not (env.id or env.target or env.is_absent):
        raise Refusal(
            f"env={env.name} needs an id, such as env.id=Acrobot-v1 or env.id=my_envs:Inventory-v0, "
            "or a function that makes the env, such as env._target_=my_envs.make."
        )
    if env.grayscale and not env.pixels:
        raise Refusal("env.grayscale=true has no effect without env.pixels. Set env.pixels=true, or drop it.")
    if settings.resume == "auto" and settings.run_dir is None:
        raise Refusal("resume=auto needs a run_dir in which to look for the run, such as run_dir=runs/my_run.")


def _check_agents(settings: RunSettings) -> None:
    """Agents come and go, so their rollouts do not follow on from each other."""
    if isinstance(settings.env, TeamSettings) and settings.algo.keeps_steps:
        names = [name for name, entry in registry.algorithms().items() if not entry.settings.keeps_steps]
        raise Refusal(
            f"algo={settings.algo.name} cannot train the several agents of env={settings.env.name}, because it keeps "
            f"steps from one rollout to the next. Use algo={', '.join(names)}."
        )


def _check_critic_inputs(settings: RunSettings) -> None:
    algo, env = settings.algo, settings.env
    asked = f"env.critic_only={written(env.critic_only)}" if env.critic_only else f"algo={algo.name}"
    if env.critic_only and "critic" not in algo.roles_in_use():
        others = algorithms_that(lambda other: "critic" in other.roles, algo.supports.offline)
        way_out = "Set algo.shared=false" if getattr(algo, "shared", False) else f"Use {others}"
        raise Refusal(
            f"{asked} needs a separate critic, and algo={algo.name} has none here. {way_out}, or leave those keys "
            "out with env.hide."
        )
    if settings.model.loads_encoder and (env.critic_only or (isinstance(env, TeamSettings) and env.with_state)):
        raise Refusal(
            f"{asked} gives the critic more inputs, which model={settings.model.name} cannot take. Use model=auto."
        )
