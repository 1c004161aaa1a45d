"""Plays a run's policy, and writes its episodes as a Minari data set."""

import copy
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlrun import passed
from rlrun.data.census import Census
from rlrun.data.locating import is_minari_id, minari_root
from rlrun.data.minari_data import RLRUN_ENV
from rlrun.envs.lookup import find_spec
from rlrun.errors import FAULTS, Refusal, RunFailure, explain
from rlrun.files import obstacle_to_writing
from rlrun.seeding import derive_seed, generator
from rlrun.settings.env import AtariSettings, EnvSettings
from rlrun.settings.run import RunSettings

if TYPE_CHECKING:
    from minari.data_collector import EpisodeBuffer

    from rlrun.deploy.agent import Agent


def vacant_folder(dataset_id: str) -> Path:
    """The folder that Minari would keep this data set in, if it can be written and nothing is there."""
    folder = minari_root() / dataset_id
    if not is_minari_id(dataset_id) or len(dataset_id.rpartition("/")[0]) == 1:  # Minari reads no such namespace.
        raise Refusal(
            f"out={dataset_id} is not a Minari id. Write it as name-v0 or namespace/name-v0. "
            "MINARI_DATASETS_PATH chooses the folder that it goes in."
        )
    if os.path.lexists(folder):
        raise Refusal(f"out={dataset_id} already exists, in {folder}. Choose another name or version.")
    if existing := obstacle_to_writing(folder):
        raise Refusal(f"out={dataset_id}: {existing} is not a folder that can be written to. Set MINARI_DATASETS_PATH.")
    return folder


def record(agent: "Agent", env: gym.Env, settings: RunSettings, dataset_id: str, description: str) -> Census:
    """Write `settings.eval.episodes` episodes under this id. The data set appears whole, or not at all."""
    import minari
    from minari.dataset.minari_storage import MinariStorage

    spaces, census = (_storable(env.observation_space, agent), env.action_space), Census()
    metadata = {"dataset_id": dataset_id, "algorithm_name": settings.algo.name, "description": description}
    metadata["minari_version"] = minari.__version__
    with _whole_folder(dataset_id) as partial:
        storage = MinariStorage.new(partial / "data", *spaces, _gymnasium_spec(settings.env), jpeg_encoding=False)
        storage.update_metadata(metadata | _own_settings(settings.env))
        for number in range(settings.eval.episodes):
            episode = _play(agent, env, spaces[0], settings, number)
            storage.update_episodes([episode])
            census.steps += len(episode.rewards)
            census.returns.append(float(np.sum(episode.rewards)))
    return census


@contextmanager
def _whole_folder(dataset_id: str) -> Iterator[Path]:
    """Yields a hidden folder to write, which gets the data set's name only if all goes well."""
    from minari import namespace

    folder, root = vacant_folder(dataset_id), minari_root()
    try:
        root.mkdir(parents=True, exist_ok=True)
        hidden = Path(tempfile.mkdtemp(prefix=".rlrun.", dir=root))
        try:
            (partial := hidden / "partial").mkdir()
            yield partial
            if (name := dataset_id.rpartition("/")[0]) and not folder.parent.exists():
                with suppress(ValueError):  # Another process has just made it.
                    namespace.create_namespace(name)
            partial.rename(vacant_folder(dataset_id))
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
    except OSError as error:
        raise RunFailure(f"{folder} cannot be written: {error.strerror or error}.") from None


def _play(agent: "Agent", env: gym.Env, space: gym.Space, settings: RunSettings, number: int) -> "EpisodeBuffer":
    from minari.data_collector import EpisodeBuffer

    # Not the episodes of an evaluation: a policy that learns from these must not be scored on the same starts.
    seed, agent.rng = derive_seed(settings.seed, "record", number), generator(settings.seed, "record", "noise", number)
    agent.reset()
    steps = []
    try:
        obs, info = env.reset(seed=seed)
        observations, over = [copy.deepcopy(obs)], False  # An env may write each one into the same array.
        while not over:
            action = agent.act(obs, bool(settings.eval.greedy), info)
            obs, reward, terminated, truncated, info = env.step(copy.deepcopy(action))
            observations.append(copy.deepcopy(obs))
            steps.append((action, float(np.asarray(reward).item()), bool(terminated), bool(truncated)))
            over = terminated or truncated
    except FAULTS as error:
        raise RunFailure(f"Recording failed in episode {number}: {explain(error)}") from error
    actions, rewards, terminations, truncations = map(list, zip(*steps, strict=True))
    return EpisodeBuffer(
        seed=seed,
        observations=_stacked(space, observations),
        actions=_stacked(env.action_space, actions),
        rewards=rewards,
        terminations=terminations,
        truncations=truncations,
        infos={},
    )


def _stacked(space: gym.Space, members: Sequence[Any]) -> Any:
    """Members of a space as Minari stores them: with time as the first axis of each innermost part."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _stacked(part, [member[key] for member in members]) for key, part in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(_stacked(part, [member[index] for member in members]) for index, part in enumerate(space))
    if isinstance(space, gym.spaces.Text):
        return list(members)
    return np.stack([np.asarray(member, space.dtype).reshape(space.shape or ()) for member in members])


def _storable(space: gym.Space, agent: "Agent") -> gym.Space:
    """The observation space without the entries that Minari has no format for, such as MiniGrid's mission."""
    from minari.serialization import serialize_space

    def has_format(part: gym.Space) -> bool:
        with suppress(NotImplementedError):
            return bool(serialize_space(part))
        return False

    if isinstance(space, gym.spaces.Dict):
        seen = {leaf.path[0] for leaf in agent.observation_spec.leaves}
        space = gym.spaces.Dict([(key, part) for key, part in space.items() if key in seen or has_format(part)])
    if not has_format(space):
        raise Refusal(f"Minari cannot store observations of {space}. Convert them with env.wrappers.")
    return space


def _gymnasium_spec(env: EnvSettings) -> EnvSpec | None:
    """The spec from which Minari can make this very env again. There is none if rlrun has changed the env."""
    is_changed = env.wrappers or env.pixels or env.action_repeat > 1 or env.action_mask in ("method", "info")
    if is_changed or not env.id or isinstance(env, AtariSettings) or env.backend not in ("gymnasium", "tensor"):
        return None
    with suppress(Refusal, TypeError, ValueError), warnings.catch_warnings(action="ignore"):
        spec = find_spec(env.id)
        limit = env.max_episode_steps or spec.max_episode_steps
        spec = replace(spec, kwargs=spec.kwargs | env.kwargs, max_episode_steps=limit)
        if spec.entry_point and "_target_" not in spec.to_json():  # That raises for a class or a function.
            return spec
    return None


def _own_settings(env: EnvSettings) -> dict[str, Any]:
    """The metadata from which rlrun makes the env again, unless it was an object that a script had passed."""
    config = env.plain()
    with suppress(ValueError):
        if not passed.names_in(config, "env") and json.loads(json.dumps(config)) == config:
            return {RLRUN_ENV: config}
    return {}
