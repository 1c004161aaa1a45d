"""The validate stage: turns a composed config into `RunSettings`, or refuses it with a line for each bad key."""

from typing import Any, TypeVar

from pydantic import ValidationError

from rlrun.config import registry
from rlrun.config.library import GROUPS
from rlrun.config.overrides import unknown_key
from rlrun.config.own_settings import own_settings
from rlrun.config.pairings import check_options, check_pairings
from rlrun.config.trees import Tree, lookup, nest
from rlrun.errors import Refusal
from rlrun.settings.algorithm import AlgorithmSettings
from rlrun.settings.base import Part, ReplaceablePart, Settings
from rlrun.settings.env import AtariSettings, EnvSettings
from rlrun.settings.run import RunSettings
from rlrun.settings.schedules import SHAPES
from rlrun.settings.teams import TeamSettings

S = TypeVar("S", bound=Settings)

_MOST_PROBLEMS_SHOWN = 5


def validate(config: Tree) -> RunSettings:
    """Validate each group against its settings class, and then the groups against each other."""
    algo = _validate_part("algo", config)
    assert isinstance(algo, AlgorithmSettings)
    check_options(algo, lookup(config, "replay.name"), lookup(config, "optimizer.name"))
    parts = {group: algo if group == "algo" else _validate_part(group, config) for group in GROUPS}
    if isinstance(env := parts["env"], TeamSettings):
        parts["env"] = env.for_critic(algo.sees_state)
    settings = checked(RunSettings, config | parts, config=config)
    check_pairings(settings)
    return settings


def _validate_part(group: str, config: Tree) -> Part:
    values = config.get(group)
    if not isinstance(values, dict):
        raise Refusal(f"{group} must hold keys, but is {values!r}.")
    if group == "replay" and values.get("name") == "none" and (target := values.get("_target_")):
        raise Refusal(
            f"replay._target_={target} has no effect with replay=none. "
            "Drop it, or choose an algorithm that has a replay."
        )
    kind: type[Part]
    declared = own_settings(group, values.get("_target_"))
    if group == "env":
        kind = AtariSettings if "game" in values else TeamSettings if "agent_id" in values else EnvSettings
    elif declared:
        kind = declared
    else:
        kind = registry.entry(group, str(values.get("extends") or values.get("name"))).settings
    part = checked(kind, values, group, config)
    # A class of the user's that declares no settings may read any key.
    if isinstance(part, ReplaceablePart) and part.model_extra and (declared or part.target is None):
        inherited = registry.keys_of(group, part.registered_name)
        if unknown := [key for key in part.model_extra if key not in inherited]:
            known = {key: value for key, value in values.items() if key not in (*unknown, "_target_")}
            raise unknown_key(f"{group}.{unknown[0]}", config | {group: known})
    for role in part.roles:
        overridable = {key: value for key, value in values.items() if key not in (*part.roles, "name", "_target_")}
        for key in values[role].keys() - overridable.keys():
            raise unknown_key(f"{group}.{role}.{key}", nest(f"{group}.{role}", overridable))
        checked(kind, values | values[role], f"{group}.{role}", config)
    return part


def checked(kind: type[S], values: Tree, section: str = "", config: Tree | None = None) -> S:
    """Validate `values` as settings of this kind. `section` is their dotted key in `config`, for the refusal."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems: dict[str, list[Any]] = {}
        for problem in error.errors():
            key = _key_at(problem["loc"], values, problem["type"] == "missing")
            problems.setdefault(".".join(filter(None, [section, key])), []).append(problem)
        lines = [_describe(key, found, config or values) for key, found in problems.items()]
        raise Refusal("\n".join(lines[:_MOST_PROBLEMS_SHOWN])) from None


def _key_at(location: tuple[int | str, ...], values: Any, missing: bool) -> str:
    """Pydantic's location also names list items and the members of unions; keep the part that is a key."""
    parts = []
    for part in location:
        if not isinstance(values, dict) or (part not in values and not missing):
            break
        parts.append(str(part))
        values = values.get(part)
    return ".".join(parts)


def _describe(key: str, problems: list[Any], config: Tree) -> str:
    value = lookup(config, key, problems[0]["input"])
    if problems[0]["type"] == "extra_forbidden":
        return str(unknown_key(key, config))
    if problems[0]["type"] == "missing" and lookup(config, key) is None:
        return f"{key} is missing. An option of your own can take it from a built-in one through `defaults`."
    reasons = dict.fromkeys(p["msg"].removeprefix("Value error, ").replace("Input should", "must") for p in problems)
    if isinstance(value, dict) and problems[0]["type"] == "value_error" and key in ("", *GROUPS):
        return f"{next(iter(reasons))}."  # A rule between keys names them itself.
    shown = "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)[:100]
    line = f"{key}={shown} {', or '.join(reasons).replace(', or must be', ', or')}"
    if problems[0]["type"] == "float_parsing" and str(value).partition(":")[0] in SHAPES:
        line += ". A key of your own takes a schedule if its field has the type rlrun.Scheduled"
    return line if line.endswith((".", "?")) else f"{line}."
