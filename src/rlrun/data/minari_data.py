"""Reads a Minari data set, whose observations, actions and rewards are as the env gave and took them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from itertools import pairwise
from operator import getitem
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import gymnasium as gym
import numpy as np

from rlrun.config.trees import Tree
from rlrun.data.base import DataSet, Trajectory
from rlrun.data.fitting import other_actions, other_observations, other_settings, step_length_keys
from rlrun.envs.building import read_spaces
from rlrun.envs.lookup import find_spec
from rlrun.errors import Refusal
from rlrun.extras import require_extra
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ACTION_MASK, VECTOR, ActionSpec, Observation, ObservationSpec

RLRUN_ENV = "rlrun_env"  # the key of the metadata under which `rlrun record` keeps its run's env settings


class MinariData(DataSet):
    """The data set in a folder. Opening it runs no code that the data set names."""

    def __init__(self, reference: str, folder: Path) -> None:
        super().__init__(reference, folder)
        require_extra("offline", self.named)
        from minari.dataset.minari_storage import MinariStorage

        with self._reading("it"):
            self._metadata = MinariStorage.read_raw_metadata(folder / "data")
            if not {"observation_space", "action_space"} <= self._metadata.keys():  # Minari would make its env.
                raise ValueError("its metadata.json lacks the spaces")
            self._storage = MinariStorage.read(folder / "data")

    def env_config(self) -> Tree:
        if isinstance(own := self._metadata.get(RLRUN_ENV), dict):
            return own
        if not (text := self._metadata.get("eval_env_spec") or self._metadata.get("env_spec")):
            return {"name": "none"}
        with self._reading("its env_spec"):
            spec = json.loads(text)
            env_id, wrappers = str(spec["id"]), [wrapper["name"] for wrapper in spec.get("additional_wrappers", ())]
            kwargs = {key: value for key, value in spec.get("kwargs", {}).items() if key != "render_mode"}
        recorded, way_out = f"{self.named} was recorded in {env_id}", "or learn without an env, with env=none."
        if wrappers:
            found = f"{recorded}, with the wrappers {', '.join(wrappers)}"
            raise Refusal(f"{found}. Give env={env_id} and its env.wrappers, {way_out}")
        try:
            find_spec(env_id.rpartition(":")[2])
        except Refusal:
            module = str(spec.get("entry_point") or "my_module").replace(":", ".").partition(".")[0]
            named = "a version that it has" if module == "gymnasium" else f"its module, as in env={module}:{env_id}"
            raise Refusal(f"{recorded}, which Gymnasium does not know here. Name {named}, {way_out}") from None
        return {"id": env_id, "kwargs": kwargs, "max_episode_steps": spec.get("max_episode_steps")}

    def specs(self, env: EnvSettings) -> tuple[ObservationSpec, ActionSpec]:
        spaces = SimpleNamespace(
            observation_space=self._storage.observation_space, action_space=self._storage.action_space
        )
        return read_spaces(cast(gym.Env, spaces), env)

    def misfits(self, env: EnvSettings, observations: ObservationSpec, actions: ActionSpec) -> Iterator[str]:
        yield from other_observations(self._storage.observation_space, observations)
        yield from other_actions(self._storage.action_space, actions)
        if isinstance(own := self._metadata.get(RLRUN_ENV), dict):
            yield from other_settings(own, env, step_length_keys(env))

    def trajectories(self, observations: ObservationSpec, actions: ActionSpec) -> Iterator[Trajectory]:
        with self._reading("its metadata.json"):
            count, promised = int(self._metadata["total_episodes"]), int(self._metadata["total_steps"])
        episodes, steps = iter(self._storage.get_episodes(range(count))), 0
        for number in range(count):
            with self._reading(f"its episode {number}"):
                parts = list(_trajectories_of(next(episodes), observations, actions))
            steps += sum(map(len, parts))
            yield from parts
        if steps != promised:
            raise self.damaged(f"its episodes have {steps:,} steps, and its metadata.json counts {promised:,}")

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except ImportError as error:  # Each of Minari's formats has an extra of its own.
            raise Refusal(f"{self.named} cannot be read: {error}") from None
        except Exception as error:  # Minari, h5py and pyarrow raise all kinds, and assert as well.
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error) or type(error).__name__
            raise self.damaged(f"{what} cannot be read ({' '.join(cause.split())[:300].rstrip('.')})") from None


def _trajectories_of(episode: Mapping[str, Any], spec: ObservationSpec, actions: ActionSpec) -> Iterator[Trajectory]:
    """An episode, in several parts if it goes on after a flag. One that ends with no flag counts as truncated."""
    reward = _finite(np.ravel(episode["rewards"]).astype(np.float32), "rewards")
    terminated, truncated = (np.ravel(episode[key]).astype(bool) for key in ("terminations", "truncations"))
    if not (length := len(reward)):
        return
    counts = {"terminations": len(terminated), "truncations": len(truncated), "actions": _rows(episode["actions"])}
    for name, count in counts.items():
        if count != length:
            raise ValueError(f"it has {count} {name} for {length} rewards")
    if (count := _rows(episode["observations"])) != length + 1:
        raise ValueError(f"it has {count} observations for {length} steps, and needs one more than it has steps")

    action = _in_policy_form(episode["actions"], actions)
    ends = np.flatnonzero((terminated | truncated)[:-1]) + 1
    for start, stop in pairwise([0, *ends.tolist(), length]):
        obs = _encoded(episode["observations"], range(start, stop + 1), spec)
        if ACTION_MASK in obs:
            _require_allowed(action[start:stop], obs[ACTION_MASK][:-1], actions)
        is_over = bool(terminated[stop - 1])
        yield Trajectory(obs, action[start:stop], reward[start:stop], is_over, not is_over)


def _rows(batch: Any) -> int:
    """The length of a batch, which is an array, or a dict or a tuple of batches."""
    if not isinstance(batch, dict | tuple):
        return len(batch)
    counts = {_rows(part) for part in (batch.values() if isinstance(batch, dict) else batch)}
    if len(counts) != 1:
        raise ValueError(f"the parts of a Dict or a Tuple have different lengths, {sorted(counts)}")
    return counts.pop()


def _row(batch: Any, index: int) -> Any:
    if isinstance(batch, dict):
        return {key: _row(part, index) for key, part in batch.items()}
    return tuple(_row(part, index) for part in batch) if isinstance(batch, tuple) else batch[index]


def _encoded(raw: Any, times: range, spec: ObservationSpec) -> Observation:
    """The observations at these times of an episode, encoded and stacked as the run's envs would have them."""
    is_plain = isinstance(spec.space, gym.spaces.Box) and spec.frames == {VECTOR: 1} and spec.visible is None
    if is_plain and np.shape(raw)[1:] == spec.shapes[VECTOR]:  # Nothing is to be done, so it is done all at once.
        obs = {VECTOR: np.asarray(raw[times.start : times.stop], np.float32)}
    else:
        observe = spec.observer()
        rows = [observe(_row(raw, time)) for time in times]
        obs = {key: np.stack([row[key] for row in rows]) for key in spec.shapes}
    return {key: _finite(entry, "observations") for key, entry in obs.items()}


def _in_policy_form(recorded: Any, spec: ActionSpec) -> np.ndarray:
    """The inverse of `ActionSpec.decode_batch`. Continuous actions are clipped to their bounds, as an env gets them."""
    if spec.kind == "mixed":
        rows = np.empty((_rows(recorded), *spec.shape), spec.dtype)
        for path, part, columns in spec.parts:
            rows[:, columns] = _in_policy_form(reduce(getitem, path, recorded), part).reshape(len(rows), -1)
        return rows
    values = _finite(np.asarray(recorded, np.float64), "actions")
    if values[0].size != np.prod(spec.shape):
        raise ValueError(f"its actions have the shape {values.shape[1:]}, which does not fit {spec.space}")
    values = values.reshape(len(values), -1)
    if spec.kind == "continuous":
        offset = values.clip(spec.low, spec.high) - spec.centre
        return np.divide(offset, spec.scale, out=np.zeros_like(offset), where=spec.scale != 0).astype(spec.dtype)
    choices = values - spec.start
    if (wrong := (choices < 0) | (choices >= spec.choices) | (choices % 1 != 0)).any():
        raise ValueError(f"its action {values[wrong][0]:g} is not in {spec.space}")
    return choices.astype(spec.dtype).reshape(len(values), *spec.shape)


def _require_allowed(action: np.ndarray, allowed: np.ndarray, spec: ActionSpec) -> None:
    chosen = action.reshape(len(action), -1)[:, : len(spec.choices)].astype(np.int64)
    columns = chosen + np.cumsum([0, *spec.choices[:-1]])
    if not np.take_along_axis(allowed, columns, 1).all():
        raise ValueError(f"it takes an action that its {ACTION_MASK} forbids; env.hide=[{ACTION_MASK}] ignores masks")


def _finite(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(f"its {name} hold {values[~np.isfinite(values)][0]}")
    return values
