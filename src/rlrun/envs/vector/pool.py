"""EnvPool's envs, made to follow Gymnasium's `VectorEnv` API where they depart from it."""

import difflib
import warnings
from typing import Any

import envpool
import numpy as np
from envpool.registration import registry
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlrun.envs.vector.opengl import load_opengl
from rlrun.errors import Refusal, suggest
from rlrun.settings.env import EnvSettings

_SET_BY_RLRUN = {
    "seed": "seed",
    "env_seed": "seed",
    "num_threads": "threads",
    "batch_size": "env.num_envs",
    "max_episode_steps": "env.max_episode_steps",
}
_FOR_DRAWING = ("from_pixels", "render_width", "render_height", "render_camera_id")
_NO_LIMIT = 2**31 - 1
_MUJOCO = "envpool.mujoco"


def pool_spec(settings: EnvSettings, threads: int) -> EnvSpec:
    """The spec of a `Pool` of `env.id`. Refuses an id or a kwarg that EnvPool does not have."""
    if settings.target:
        raise Refusal(f"env.backend=envpool steps EnvPool's own envs, not {settings.named_by}. Drop one of the two.")
    task = str(settings.id).removeprefix("minigrid:")
    if task not in (known := envpool.list_all_envs()):
        guess = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(task, known, n=1))
        raise Refusal(f"{settings.named_by} is not one of EnvPool's envs, which envpool.list_all_envs() names.{guess}")
    options = {*envpool.make_spec(task).config._fields, *_FOR_DRAWING} - _SET_BY_RLRUN.keys()
    for key, value in settings.kwargs.items():
        if key in _SET_BY_RLRUN:
            raise Refusal(f"env.kwargs.{key}={value} is set by rlrun. Use {_SET_BY_RLRUN[key]} instead.")
        if key not in options:
            raise Refusal(f"env.kwargs.{key}={value}: EnvPool's {task} has no such option. {suggest(key, options)}")
    return EnvSpec("Pool", entry_point=f"{__name__}:Pool", kwargs={"task": task, "threads": threads})


class Pool(VectorEnv):
    """`num_envs` copies of an EnvPool task. A pool is seeded only as it is made, so a seeded reset makes a new one."""

    def __init__(self, task: str, threads: int, num_envs: int, render_mode: str | None = None, **options: Any) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "reset_mask": True, "render_modes": ["rgb_array"]}
        self.num_envs, self.render_mode = num_envs, render_mode
        self._task = task
        self._options = options | {"num_envs": num_envs, "num_threads": min(threads, num_envs)}
        if render_mode:
            self._options["render_mode"] = render_mode
        draws_mujoco = (render_mode or options.get("from_pixels")) and registry.specs[task][0].startswith(_MUJOCO)
        if draws_mujoco and (obstacle := load_opengl()):  # MuJoCo would end the process.
            raise Refusal(f"EnvPool cannot draw {task}, because {obstacle}.")
        with warnings.catch_warnings(action="ignore"):  # Gymnasium complains of the dtype of EnvPool's bounds.
            spec = envpool.make_spec(task, **self._options)
            observations, self.single_action_space = spec.gymnasium_observation_space, spec.gymnasium_action_space
        if spec.config.max_num_players > 1:
            raise Refusal(f"env.id={task} is a game of several players, and rlrun trains one agent in each env.")
        self.single_observation_space = _corrected(observations)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.max_episode_steps = spec.config.max_episode_steps if spec.config.max_episode_steps < _NO_LIMIT else None
        self._pool: Any = None
        self._obs: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if options and "reset_mask" in options:
            obs, info = self._pool.reset(np.flatnonzero(options["reset_mask"]))
            self._obs = _with_rows(self._obs, info["env_id"], obs)
            return self._obs, _with_rows(None, info["env_id"], info, self.num_envs)
        if seed is not None or self._pool is None:
            self._pool = None  # so that its threads end first
            with warnings.catch_warnings(action="ignore"):
                self._pool = envpool.make_gymnasium(self._task, seed=seed or 0, **self._options)
                self._pool.observation_space  # noqa: B018  It would otherwise be built, and warn, in the reset.
        obs, info = self._pool.reset()
        return self._keep(obs), info

    def step(self, actions: Any) -> Any:
        obs, *rest = self._pool.step(actions)
        return self._keep(obs), *rest

    def render(self) -> Any:
        return tuple(self._pool.render(np.arange(self.num_envs)))

    def close_extras(self, **_: Any) -> None:
        self._pool = None

    def _keep(self, obs: Any) -> Any:
        space = self.single_observation_space
        self._obs = {key: obs[key] for key in space} if isinstance(space, spaces.Dict) else obs
        return self._obs


def _corrected(space: spaces.Space) -> spaces.Space:
    """EnvPool writes the smallest positive float for "no lower bound", and MiniGrid's mission text as bytes."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _corrected(part)) for key, part in space.items() if key != "mission"])
    if isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
        limits = np.finfo(space.low.dtype)
        low = np.where((space.low == limits.tiny) | (space.low == limits.min), -np.inf, space.low)
        return spaces.Box(low, np.where(space.high == limits.max, np.inf, space.high), dtype=space.low.dtype.type)
    return space


def _with_rows(batch: Any, indices: np.ndarray, rows: Any, size: int = 0) -> Any:
    """A copy of `batch`, or `size` rows of zeros in place of None, with these rows replaced."""
    if isinstance(rows, dict):
        return {key: _with_rows(batch and batch[key], indices, rows[key], size) for key in batch or rows}
    whole = np.zeros((size, *rows.shape[1:]), rows.dtype) if batch is None else batch.copy()
    whole[indices] = rows
    return whole
