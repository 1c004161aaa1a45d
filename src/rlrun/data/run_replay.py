"""Reads the replay in a run's last checkpoint as a data set."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from rlrun.config.trees import Tree, lookup
from rlrun.data.base import DataSet, Trajectory
from rlrun.data.fitting import other_actions, other_observations, other_settings, step_length_keys
from rlrun.errors import Refusal
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.storage.folder import RunFolder

if TYPE_CHECKING:
    from rlrun.replay.store import StepStore

# A replay holds observations as these keys of `env` have encoded them, and that cannot be undone.
_ENCODING_KEYS = ("frame_stack", "hide", "channels", "critic_only")


class RunReplay(DataSet):
    """The steps that a run's replay held. Its rewards are those that the run learned from, before normalising."""

    def __init__(self, reference: str, folder: RunFolder) -> None:
        super().__init__(reference, folder.path)
        self.folder, self._config = folder, folder.read_config()
        if lookup(self._config, "replay.name") == "none":
            raise self._without_steps(f"is a run of algo={lookup(self._config, 'algo.name')}, which has no replay")
        if not (spaces := folder.saved_spaces()):
            raise self._without_steps("has no checkpoint that can be read, and so no replay")
        self.has_terminal_observations = lookup(self._config, "replay.name") == "hindsight"
        self._observations = ObservationSpec.from_json(spaces["observation"])
        self._actions = ActionSpec.from_json(spaces["action"])

    def env_config(self) -> Tree:
        return self._config["env"]

    def specs(self, env: EnvSettings) -> tuple[ObservationSpec, ActionSpec]:
        return self._observations, self._actions

    def misfits(self, env: EnvSettings, observations: ObservationSpec, actions: ActionSpec) -> Iterator[str]:
        found = list(other_observations(self._observations.space, observations))
        # Without an env the run takes the replay's own specs, and so its scale of images too.
        keys = (*_ENCODING_KEYS, *step_length_keys(env), *["image_max"] * env.is_absent)
        found += other_settings(self._config["env"], env, keys)
        if not found and self._observations.shapes != observations.shapes:
            found.append(f"its networks see {self._observations.shapes}, and this run's {observations.shapes}")
        yield from found
        yield from other_actions(self._actions.space, actions)

    def trajectories(self, observations: ObservationSpec, actions: ActionSpec) -> Iterator[Trajectory]:
        store = self._load_store()
        spans = [(stop, env, start) for env in range(store.num_envs) for start, stop in _episodes_of(store, env)]
        for stop, env, start in sorted(spans):
            yield _read(store, env, start, stop)

    def _load_store(self) -> "StepStore":
        from rlrun.replay.store import StepStore  # Only now, as they import torch.
        from rlrun.training.checkpoints import Checkpoints

        if self.folder.read_config().get("processes", 1) != 1:
            raise self._without_steps("has its replay in several processes' parts")
        checkpoints = Checkpoints(self.folder.checkpoints)
        saved = lookup(checkpoints.load() or {}, "algorithm.replay.store")
        if checkpoints.lost:
            raise self.damaged(f"files of its replay in {checkpoints.folder / 'chunks'} cannot be read")
        if not saved or not (rows := saved["written"] - saved["oldest"]):
            raise self._without_steps("has no steps in its last checkpoint that rlrun can read")
        if saved["frames"] != self._observations.frames:
            raise self._without_steps("kept an encoder's latents in its replay, which only replay.prefill can take")
        num_envs = saved["newest_rows"]["reward"].shape[1]
        store = StepStore(self._observations, self._actions, {}, num_envs, rows * num_envs)
        store.load_state_dict(saved)
        return store

    def _without_steps(self, problem: str) -> Refusal:
        return Refusal(f"{self.named} {problem}. Name another run, or record this one's policy with `rlrun record`.")


def _episodes_of(store: "StepStore", env: int) -> Iterator[tuple[int, int]]:
    """The first row of each of an env's episodes, and the row after its last."""
    rows = np.arange(store.oldest + 1, store.written)
    starts = rows[store.column("first", rows, np.array(env))]
    return pairwise([store.oldest, *starts.tolist(), store.written])


def _read(store: "StepStore", env: int, start: int, stop: int) -> Trajectory:
    rows, envs = np.arange(start, stop + 1), np.full(stop + 1 - start, env)
    obs = store.observation(rows, envs)
    steps = {name: store.column(name, rows[:-1], envs[:-1]) for name in ("action", "reward", "terminated", "truncated")}
    terminated, truncated = bool(steps["terminated"][-1]), bool(steps["truncated"][-1])
    if truncated:
        for key, last in store.last_observation(rows[-2:-1], envs[:1]).items():
            obs[key][-1] = last[0]
    is_whole = bool(store.column("first", rows[0], envs[0])) and (terminated or truncated)
    return Trajectory(obs, steps["action"], steps["reward"], terminated, not terminated, is_whole)
