"""An entry's settings of the env, and its wrappers, as rlrun's `env.*` keys."""

from collections.abc import Iterator
from typing import Any

from rlrun.envs.atari_ids import atari_protocol
from rlrun.zoo.algorithms import Values
from rlrun.zoo.entry import Entry
from rlrun.zoo.literals import holds_code, literal

# Wrappers from these packages need the Zoo, SB3 or the old Gym to be installed.
_OTHER_FRAMEWORKS = ("rl_zoo3", "rl_zoo", "utils", "stable_baselines3", "sb3_contrib", "gym")


def env_values(entry: Entry, env_id: str) -> Values:
    """The env, which `atari` leaves to be named later, and all that is done to its observations and rewards."""
    protocol = {} if env_id == "atari" else atari_protocol(env_id)
    values: Values = {"env": "gym", "env.id": env_id}
    if protocol is not None:
        values = {"env": "atari"} | {f"env.{key}": value for key, value in protocol.items()}
    values |= {"env.num_envs": entry.number("n_envs", 1), "env.frame_stack": entry.number("frame_stack", None) or 1}
    if values["env.num_envs"] < 1:
        raise entry.refusal("n_envs", values["env.num_envs"], "must be at least 1")
    values |= _normalization(entry) | _wrapping(entry, is_atari=protocol is not None)
    if kwargs := entry.take("env_kwargs"):
        if holds_code(parsed := literal(kwargs) if isinstance(kwargs, str) else kwargs):
            entry.drop("env_kwargs", kwargs, "it is Python code, which is never run")
        else:
            values["env.kwargs"] = parsed
    if info_keys := entry.section("monitor_kwargs").take("info_keywords"):
        values["env.info_keys"] = info_keys
    return values


def _normalization(entry: Entry) -> Values:
    written = entry.take("normalize", False)
    is_on = isinstance(written, str | dict) or bool(written)
    options = entry.section("normalize", written if isinstance(written, str | dict) else None)
    observations, rewards = options.flag("norm_obs", is_on), options.flag("norm_reward", is_on)
    return {"env.normalize_obs": observations, "env.normalize_reward": rewards}


def _wrapping(entry: Entry, is_atari: bool) -> Values:
    values: Values = {}
    kept: list[Any] = []
    for name, arguments in _wrappers(entry):
        is_of_a_framework = name.partition(".")[0] in _OTHER_FRAMEWORKS
        if is_atari and name.endswith(".AtariWrapper"):
            values |= _atari(entry.section("AtariWrapper", arguments))
        elif is_atari:
            entry.drop("env_wrapper", name, "Atari games are stepped natively, with no wrappers")
        elif is_of_a_framework and name.endswith(".FrameSkip"):
            values["env.action_repeat"] = entry.section("FrameSkip", arguments).number("skip", 4)
        elif is_of_a_framework:
            entry.drop("env_wrapper", name, "it is part of another framework; add it to env.wrappers if you have that")
        else:
            kept.append({"_target_": name} | arguments if arguments else name)
    if is_atari and not values:
        entry.drop("env_wrapper", "no AtariWrapper", "rlrun preprocesses Atari's frames all the same")
    return values | ({"env.wrappers": kept} if kept else {})


def _wrappers(entry: Entry) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each wrapper's name and arguments. The Zoo takes one or a list, each a name or `{name: arguments}`."""
    written = entry.take("env_wrapper") or []
    for wrapper in written if isinstance(written, list) else [written]:
        match list(wrapper.items()) if isinstance(wrapper, dict) else wrapper:
            case str():
                yield wrapper, {}
            case [(str() as name, dict() as arguments)]:
                yield name, arguments
            case _:
                raise entry.refusal("env_wrapper", wrapper, "must be a name, with any arguments indented below it")


def _atari(arguments: Entry) -> Values:
    if (size := arguments.number("screen_size", 84)) != 84:
        arguments.drop("screen_size", size, "frames are 84 by 84")
    sticky = arguments.number("action_repeat_probability", 0)
    return ({"env.sticky_actions": sticky} if sticky else {}) | {
        "env.noop_max": arguments.number("noop_max", 30),
        "env.frame_skip": arguments.number("frame_skip", 4),
        "env.life_loss": arguments.flag("terminal_on_life_loss", True),
        "env.clip_reward": arguments.flag("clip_reward", True),
    }
