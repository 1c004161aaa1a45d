"""Makes the PettingZoo env that the settings name, with its kwargs and wrappers, or refuses it."""

import pkgutil
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import gymnasium as gym

from rlrun.envs.building import close_quietly
from rlrun.envs.random_streams import OwnRandomStreams, RandomStreams, streams_for_imports
from rlrun.envs.teams.team import Team
from rlrun.errors import FAULTS, Refusal, explain, suggest
from rlrun.extras import require_extra
from rlrun.importing import build_arguments, import_module, import_object, instantiate
from rlrun.seeding import derive_seed
from rlrun.settings.teams import TeamSettings

_TURN_BASED = (
    "is turn-based, and rlrun steps all agents at once. If the world moves only after every agent has chosen, return "
    "pettingzoo.utils.aec_to_parallel(env) from a function, and name it in env.id=my_envs:make. Otherwise write a "
    "Gymnasium env that plays the other side's moves itself."
)
_PADDING = {"observation": "PadObservationsParallelV1", "action": "PadActionSpaceParallelV1"}


def make_team(settings: TeamSettings, render_mode: str | None = None, *, index: int = 0) -> gym.Env:
    """Make copy number `index`: a `Team` that has its own state of the global random generators."""
    require_extra("pettingzoo", f"env={settings.name}")
    with streams_for_imports():
        creator = _creator(settings)
    streams = RandomStreams(derive_seed(settings.run_seed, "constructor", index))
    with streams, ExitStack() as unless_made:
        env = _called(creator, settings, render_mode)
        unless_made.callback(close_quietly, env, "The env")
        for wrapper in settings.wrappers:
            env = _parallel(instantiate(wrapper, "env.wrappers", env), f"env.wrappers: {wrapper}")
        try:
            _require_same_spaces(env, settings)
            team = Team(env, settings, render_mode)
        except Refusal:
            raise
        except FAULTS as error:
            raise Refusal(f"{settings.named_by} failed as it was looked over: {explain(error)}") from error
        unless_made.pop_all()
    modes = team.metadata.get("render_modes", ())
    if render_mode == "human" and "human" not in modes and "rgb_array" in modes:
        team.close()
        drawing = make_team(settings, "rgb_array", index=index)
        drawing.metadata.setdefault("render_fps", 30)  # The window needs it, and PettingZoo's API does not.
        return gym.wrappers.HumanRendering(drawing)
    return OwnRandomStreams(team, streams)


def _creator(settings: TeamSettings) -> Callable[..., Any]:
    if settings.target or ":" in str(settings.id):
        creator = import_object(str(settings.target or settings.id), "env._target_" if settings.target else "env.id")
    else:
        module = _module(str(settings.id), settings.named_by)
        if (creator := getattr(module, "parallel_env", None)) is None:
            if hasattr(module, "raw_env") or callable(getattr(module, "env", None)):
                raise Refusal(f"{settings.named_by} has no parallel_env. It {_TURN_BASED}")
            raise Refusal(f"{settings.named_by} has no parallel_env. Name what makes the env: {settings.id}:MyEnv.")
    if not callable(creator):
        raise Refusal(
            f"{settings.named_by} is a {type(creator).__name__}. Name a function or class that makes the env."
        )
    return creator


def _module(name: str, source: str) -> Any:
    if not re.fullmatch(r"\w+(\.\w+)*", name):
        raise Refusal(f"{source} is not a module. Write it as mpe2.simple_spread_v3, or as my_envs:make.")
    try:
        return import_module(name, source)
    except Refusal as refusal:
        missing = getattr(refusal.__cause__, "name", None)
        if missing == "mpe2":
            raise Refusal(f'{source} needs the package mpe2. Run: pip install "mpe2<1.2"') from None
        package = name.rpartition(".")[0]
        if missing == name and (folders := getattr(sys.modules.get(package), "__path__", None)):
            others = [f"{package}.{module.name}" for module in pkgutil.iter_modules(folders)]
            raise Refusal(f"{source}: the installed {package} has no such env. {suggest(name, others)}") from None
        raise


def _called(creator: Callable[..., Any], settings: TeamSettings, render_mode: str | None) -> Any:
    kwargs = build_arguments(settings.kwargs, "env.kwargs", creator)
    try:
        env = creator(**kwargs | ({"render_mode": render_mode} if render_mode else {}))
    except FAULTS as error:
        for key, value in settings.kwargs.items():
            if isinstance(error, TypeError) and f"unexpected keyword argument '{key}'" in str(error):
                raise Refusal(
                    f"env.kwargs.{key}={value}: {settings.label} takes no such argument. Remove it."
                ) from None
        if "is_parallelizable" in str(error):
            raise Refusal(f"{settings.named_by} {_TURN_BASED}") from None
        given = f" with env.kwargs={settings.kwargs}" if settings.kwargs else ""
        raise Refusal(f"{settings.named_by} could not be made{given}: {explain(error)}") from error
    return _parallel(env, settings.named_by)


def _parallel(env: Any, source: str) -> Any:
    from pettingzoo import AECEnv, ParallelEnv

    if isinstance(env, ParallelEnv):
        return env
    if isinstance(env, AECEnv):
        raise Refusal(f"{source} gave an AECEnv. Name its parallel_env if it has one. If not, it {_TURN_BASED}")
    way_out = "For one agent, use env=gym." if isinstance(env, gym.Env) else "It must return one."
    raise Refusal(f"{source} gave a {type(env).__name__}, not a pettingzoo.ParallelEnv. {way_out}")


def _require_same_spaces(env: Any, settings: TeamSettings) -> None:
    if not (agents := list(getattr(env, "possible_agents", ()))):
        raise Refusal(f"{settings.named_by} must list every agent that can ever take part in self.possible_agents.")
    for kind, space_of in (("observation", env.observation_space), ("action", env.action_space)):
        first = space_of(agents[0])
        if not isinstance(first, gym.Space):
            raise Refusal(f"{settings.named_by}: {kind}_space(agent) must be a gymnasium.Space, not {first!r:.100}.")
        for agent in agents[1:]:
            if space_of(agent) != first:
                raise Refusal(
                    f"{settings.named_by}: all agents share one policy, so they need the same {kind} space, but "
                    f"{agents[0]} has {first} and {agent} has {space_of(agent)}.\n"
                    f"Pad them to one size by adding pettingzoo.utils.wrappers.{_PADDING[kind]} to env.wrappers, "
                    "and set env.agent_id=true if the agents must tell themselves apart."
                )
