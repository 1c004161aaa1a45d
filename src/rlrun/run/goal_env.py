"""Finds the `compute_reward` and `compute_terminated` that `replay=hindsight` calls.

They are taken from a copy of the env that is opened for them alone, so it does not matter where the training envs are
stepped.
"""

from contextlib import ExitStack, suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs import make_env
from rlrun.envs.building import close_quietly, read_spaces, wrappers_of
from rlrun.envs.checks import read_reset, read_step
from rlrun.envs.kinds import backend_name
from rlrun.errors import FAULTS, Refusal
from rlrun.importing import import_object
from rlrun.replay.goal_rules import GoalRule, GoalRules
from rlrun.seeding import derive_seed, generator
from rlrun.settings.env import EnvSettings
from rlrun.settings.hindsight import HindsightSettings
from rlrun.spaces import ACTION_MASK
from rlrun.spaces.goals import ACHIEVED, DESIRED

REWARD, TERMINATED = "compute_reward", "compute_terminated"

_STEPS_TO_WATCH_WRAPPERS = 20


def open_goal_rules(replay: HindsightSettings, env: EnvSettings, space: Any, stack: ExitStack) -> GoalRules:
    """The functions that the replay's settings name, or else the env's. A copy of the env is closed with `stack`."""
    if env.action_repeat > 1:
        raise Refusal(
            f"env.action_repeat={env.action_repeat} sums the rewards of steps that replay=hindsight never sees, so it "
            "cannot recompute them. Repeat actions in a wrapper of your own that returns the last step's reward."
        )
    rules = {
        name: GoalRule(import_object(path, f"replay.{name}"), name, f"replay.{name}={path}")
        for name in (REWARD, TERMINATED)
        if (path := getattr(replay, name))
    }
    pair = [_example(space[key]) for key in (ACHIEVED, DESIRED)]
    obstacle = _why_no_copy(env)
    if not obstacle and (wanted := [name for name in (REWARD, TERMINATED) if name not in rules]):
        copy = make_env(env)
        stack.callback(close_quietly, copy, "The copy of the env that judges goals")
        rules |= _methods(copy, wanted, env, pair)
    if REWARD not in rules:
        raise Refusal(
            f"replay=hindsight needs {REWARD}(achieved_goal, desired_goal, info), and env={env.label} "
            f"{obstacle or 'has no such method. Add it to the env or to a wrapper'}. "
            f"You can also name a function, as in replay.{REWARD}=my_module.{REWARD}, or use replay=uniform."
        )
    for rule in rules.values():
        rule(*pair)  # so that what cannot work is refused before the run exists
    return GoalRules(rules[REWARD], rules.get(TERMINATED), env.clip_reward)


def _example(space: gym.Space) -> np.ndarray:
    space = deepcopy(space)
    space.seed(0)
    return np.asarray(space.sample())[None]


def _why_no_copy(env: EnvSettings) -> str | None:
    if env.is_absent:
        return "has no env to take it from"
    if (backend := backend_name(env)) != "gymnasium":
        return f"is stepped by env.backend={backend}, from which no such method is taken"
    if env.copies == "one" or (env.copies == "one_per_process" and not env.workers):
        return f"allows no further copy to call it on (env.copies={env.copies})"
    return None


def _methods(env: gym.Env, names: list[str], settings: EnvSettings, pair: list[np.ndarray]) -> dict[str, GoalRule]:
    """Each method of the outermost wrapper that has it, or of the env itself."""
    rules = {}
    for name in names:
        owner = next((layer for layer in (*wrappers_of(env), env.unwrapped) if hasattr(layer, name)), None)
        if owner is None:
            continue
        changed = _changed_by_wrappers(env, owner, settings)  # It also resets the env, which the method may need.
        rule = GoalRule(getattr(owner, name), name, f"{type(owner).__name__}.{name}")
        if rule.is_abstract(*pair):
            continue
        if changed := changed - ({"reward"} if name == TERMINATED else set()):
            raise Refusal(
                f"A wrapper changes the {' and the '.join(sorted(changed))} of env={settings.label}, so {rule.source} "
                f"does not describe what replay=hindsight stores. Give that wrapper a {name} of its own, or name one "
                f"with replay.{name}=my_module.{name}."
            )
        rules[name] = rule
    return rules


def _changed_by_wrappers(env: gym.Env, inner: gym.Env, settings: EnvSettings) -> set[str]:
    """Take a few random steps, and name those of the reward and the goals that differ between `inner` and `env`."""
    step, inside, changed = inner.step, {}, set()

    def outcome(answer: Any) -> dict[str, Any]:
        obs, reward, *_ = read_step(answer)
        goals = {key: np.array(obs[key]) for key in (ACHIEVED, DESIRED) if isinstance(obs, dict) and key in obs}
        return goals | {"reward": np.array(reward)}

    def watched_step(action: Any) -> Any:
        inside.update(outcome(answer := step(action)))
        return answer

    (observations, actions), rng = read_spaces(env, settings), generator(0, "goals")
    inner.step = watched_step  # type: ignore[method-assign]
    with suppress(*FAULTS):  # The env's own errors are left to the run.
        obs, _ = read_reset(env.reset(seed=derive_seed(0, "goals")))
        for _ in range(_STEPS_TO_WATCH_WRAPPERS):
            action = actions.random(1, observations.encode(obs).get(ACTION_MASK), rng)[0]
            obs, _, terminated, truncated, _ = answer = read_step(env.step(actions.decode(action)))
            outside = outcome(answer)
            changed |= {key for key, value in inside.items() if not _same(value, outside[key])}
            if terminated or truncated:
                obs, _ = read_reset(env.reset())
    inner.step = step  # type: ignore[method-assign]
    return changed


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=1e-6)
