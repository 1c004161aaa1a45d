"""A run's part in `data`: the spaces of a run without an env, filling the replay, and going on from offline weights.

The data is read once, at the start. Checkpoints then hold it as they hold any replay, so a resume is exact even if
the data set has since been changed, moved or deleted.
"""

from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rlrun.config import registry
from rlrun.config.trees import Tree, lookup
from rlrun.data.base import DataSet
from rlrun.data.census import Census
from rlrun.data.locating import open_data
from rlrun.envs.absent import SpacesOnly
from rlrun.errors import Refusal
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.storage.folder import RunFolder

if TYPE_CHECKING:
    from rlrun.interfaces import Learner, State

# What an online policy may have besides an offline one's weights, and the other way round.
_OF_THE_CRITIC = ("critic_torso.", "value_head.")
_OF_THE_NOISE = "log_std"


def spaces_of_data(settings: RunSettings, cwd: Path, saved: dict[str, Any] | None = None) -> SpacesOnly:
    """What a run with `env=none` has for envs. `saved` are the spaces in its checkpoint, if it has one."""
    if saved:
        return SpacesOnly(ObservationSpec.from_json(saved["observation"]), ActionSpec.from_json(saved["action"]))
    return SpacesOnly(*open_data(str(settings.data), cwd, settings.tracking.uri).specs(settings.env))


def require_data_for_sweep(
    settings: RunSettings, cwd: Path, observations: ObservationSpec, actions: ActionSpec
) -> None:
    """Refuse `data` that is missing, that does not fit these spaces, or that is still growing. No episode is read."""
    if settings.data is not None:
        source = RunFolder(_open_fitting(settings, cwd, observations, actions).path)
        if source.holds_run() and source.read_summary()["status"] == "running":
            raise Refusal(f"data={source.path} is still training, so each job would get other data. Wait for it.")


def _open_fitting(settings: RunSettings, cwd: Path, observations: ObservationSpec, actions: ActionSpec) -> DataSet:
    data = open_data(str(settings.data), cwd, settings.tracking.uri)
    data.require_fit(settings.env, observations, actions)
    if settings.replay.name == "hindsight" and not data.has_terminal_observations:
        raise Refusal(
            f"{data.named} lacks the goals that its episodes ended in, which replay=hindsight needs. "
            "Name a run with replay=hindsight, or record this one's policy with `rlrun record`."
        )
    return data


def survey_data(settings: RunSettings, cwd: Path, observations: ObservationSpec, actions: ActionSpec) -> Census:
    """For `rlrun check`: read all of `data` as a run would, and refuse what it would refuse, but keep nothing."""
    data, census = _open_fitting(settings, cwd, observations, actions), Census()
    deque(census.read(data, observations, actions), maxlen=0)
    _require_usable_size(data, census, settings)
    return census


def fill_from_data(
    algorithm: "Learner", settings: RunSettings, cwd: Path, observations: ObservationSpec, actions: ActionSpec
) -> str:
    """Carry out `data`: store its steps in the algorithm's replay. Return a line on what it held."""
    from rlrun.data.dealing import as_rollouts  # Only now, as it imports torch.

    data, census = _open_fitting(settings, cwd, observations, actions), Census()
    trajectories = census.read(data, observations, actions)
    if settings.env.clip_reward:
        trajectories = (replace(each, reward=np.sign(each.reward)) for each in trajectories)
    rollouts = as_rollouts(trajectories, observations, settings.env.num_envs)
    algorithm.fill_replay(rollout.to(algorithm.device) for rollout in rollouts)

    _require_usable_size(data, census, settings)
    capacity = getattr(settings.replay, "capacity", 0)
    surplus = f" The replay keeps the newest {capacity:,}." * (census.steps > capacity)
    return f"{data.named} has {census.describe()}.{surplus}"


def _require_usable_size(data: DataSet, census: Census, settings: RunSettings) -> None:
    """An offline run has no other steps than these, and must not lose any."""
    if not settings.algo.supports.offline:
        return
    if census.steps > (capacity := getattr(settings.replay, "capacity", 0)):
        raise Refusal(
            f"{data.named} has {census.steps:,} steps, and replay.capacity={capacity} would leave some out. "
            f"Set replay.capacity={census.steps}."
        )
    if census.steps < (n_step := getattr(settings.algo, "n_step", 1)):
        raise Refusal(f"{data.named} has only {census.steps} steps, too few for algo.n_step={n_step}. Lower that.")


def is_offline(config: Tree) -> bool:
    """Whether a saved config is that of an offline algorithm."""
    entry = registry.algorithms().get(lookup(config, "algo.extends") or lookup(config, "algo.name"))
    return entry is not None and entry.settings.supports.offline


def fitted_offline_policy(weights: "State", own: "State") -> "State":
    """An offline policy's weights, made to fit a policy with the weights `own` that acts in the same way.

    An actor-critic keeps its own critic, and a policy that explores with other noise does without the deviation.
    """
    critic = {name: tensor for name, tensor in own.items() if any(part in name for part in _OF_THE_CRITIC)}
    return critic | {
        name: tensor for name, tensor in weights.items() if name in own or not name.endswith(_OF_THE_NOISE)
    }
