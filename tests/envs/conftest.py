from pathlib import Path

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
