import zlib
from pathlib import Path

import numpy as np
import pytest
import yaml

from rlrun.envs import make_envs
from rlrun.settings.env import AtariSettings, EnvSettings

CONF = Path(__file__).parents[2] / "conf" / "env"


def _defaults(*names):
    merged = {}
    for name in names:
        merged |= yaml.safe_load((CONF / f"{name}.yaml").read_text())
    return {key: value for key, value in merged.items() if key != "defaults"}


@pytest.fixture
def settings():
    """The shipped defaults with some overridden. A `game` makes them Atari's."""

    def build(id=None, **options):
        if "game" in options:
            return AtariSettings(**_defaults("_common", "atari") | options)
        return EnvSettings(**_defaults("_common", "gym") | {"id": id} | options)

    return build


@pytest.fixture
def make(settings):
    """Makes envs that are closed after the test."""
    made = []

    def build(id=None, training=True, **options):
        made.append(make_envs(settings(id, **options), training=training))
        return made[-1]

    yield build
    for envs in made:
        envs.close()


@pytest.fixture
def play():
    """Takes random actions drawn from `seed`. Returns all that the envs answered, in a form that compares."""

    def digest(obs):
        return {key: zlib.crc32(value.tobytes()) for key, value in obs.items()}

    def run(envs, steps, seed=0):
        random, spec, answers = np.random.default_rng(seed), envs.action_spec, []
        for _ in range(steps):
            shape = (envs.num_envs, *spec.shape)
            action = random.integers(spec.choices, size=shape) if spec.choices else random.uniform(-1, 1, shape)
            step = envs.step(action)
            final_obs = {index: digest(obs) for index, obs in step.final_obs.items()}
            outcome = np.stack([step.reward, step.terminated, step.truncated]).tolist()
            answers.append((digest(step.obs), outcome, final_obs, step.episodes))
        return answers

    return run
