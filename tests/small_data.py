"""Small Minari data sets, written with Minari's own functions."""

import warnings
from copy import deepcopy

import numpy as np
from every_algorithm import ENVS, PIXEL_ENVS, data_set

from rlrun.config.compose import Composer
from rlrun.envs import make_env


def play(env, steps, policy=None):
    """Whole episodes, of at most `steps` steps in all, as Minari's buffers. The default policy is random."""
    from minari.data_collector import EpisodeBuffer

    episodes = []
    env.action_space.seed(0)
    while True:
        obs, _ = env.reset(seed=len(episodes))
        rows, observations = [], [deepcopy(obs)]
        while not (rows and any(rows[-1][2:])):
            action = policy(obs) if policy else env.action_space.sample()
            obs, reward, terminated, truncated, _ = env.step(action)
            rows.append((action, float(reward), terminated, truncated))
            observations.append(deepcopy(obs))
        if (steps := steps - len(rows)) < 0:
            return episodes
        columns = dict(zip(("actions", "rewards", "terminations", "truncations"), zip(*rows, strict=True), strict=True))
        columns["observations"] = observations
        episodes.append(EpisodeBuffer(**{name: _stacked(column) for name, column in columns.items()}))


def _stacked(rows):
    return (
        {key: _stacked([row[key] for row in rows]) for key in rows[0]} if isinstance(rows[0], dict) else np.array(rows)
    )


def save(dataset_id, episodes, like=None, **options):
    """Writes a data set with the spaces of the env `like`, or with those of the option `env`, which it then names."""
    import minari

    spaces = {"observation_space": like.observation_space, "action_space": like.action_space} if like else {}
    with warnings.catch_warnings(action="ignore"):  # about the author, the licence and so on
        return minari.create_dataset_from_buffers(dataset_id, episodes, **{"jpeg_encoding": False} | spaces | options)


def record_data_sets():
    """The data of the offline algorithms' quick runs. It fits in their replays."""
    for pixels, envs in ((False, ENVS), (True, PIXEL_ENVS)):
        for kind, overrides in envs.items():
            with make_env(Composer().compose(overrides.split()).settings.env) as env:
                save(data_set(kind, pixels), play(env, steps=120), like=env)
