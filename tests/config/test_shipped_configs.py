"""Every shipped option, preset and experiment builds into an algorithm for its env's real spaces."""

from contextlib import closing

import pytest

from rlrun.config.compatibility import check_fit
from rlrun.config.compose import Composer
from rlrun.config.registry import ALGORITHMS
from rlrun.envs import make_envs
from rlrun.errors import Refusal
from rlrun.run.build import Compilers, build_algorithm
from rlrun.run.resolve import resolve

COMPOSER = Composer()
options = COMPOSER.library.options
# For each family, an env that has no preset of its own to go before the family's.
FAMILIES = {"atari": "pong", "mujoco": "Walker2d-v5", "box2d": "LunarLanderContinuous-v3"}
FAMILIES["mpe"] = "pettingzoo env.id=mpe2.simple_spread_v3"
NEEDS = {
    "env=pettingzoo": "env.id=mpe2.simple_spread_v3",
    "env=atari": "env.game=seaquest",
    "env=gym": "env.id=FrozenLake-v1",
    "model=cnn": "env=pong",
    "model=two_tower": "env=pong",
    "model=impala": "env=pong",
    "replay=lap": "algo=td7 env=pendulum",
    "replay=disagreement": "algo=dqn_ensemble",
    "algo=vae": "env=pong",
    **{f"algo={name}": "data=unread-v0" for name, entry in ALGORITHMS.items() if entry.settings.supports.offline},
    "replay=uniform": "algo=dqn",
    "replay=prioritized": "algo=dqn",
    "replay=hindsight": "algo=dqn env=bit_flip",
}
_spaces = {}


def build(overrides):
    settings = COMPOSER.compose(overrides.split()).settings
    key = settings.env.id, getattr(settings.env, "game", None), settings.env.frame_stack, str(settings.env.hide)
    if key not in _spaces:
        with closing(make_envs(settings.env, num_envs=1)) as envs:
            _spaces[key] = envs.observation_spec, envs.action_spec
    check_fit(settings, *_spaces[key])
    algorithm = build_algorithm(resolve(settings, _spaces[key][0]), *_spaces[key], Compilers(), learning=False)
    assert algorithm.rollout_steps >= 1 and list(algorithm.policy.parameters())
    return settings


@pytest.mark.parametrize(
    "choice",
    [f"{group}={name}" for group in ("env", "model", "optimizer", "replay", "experiment") for name in options(group)],
)
def test_option(choice):
    if choice == "model=encoder":  # It has no layers but those of a source.
        with pytest.raises(Refusal, match=r"needs model\.source"):
            build(choice)
        return
    if choice == "env=none":  # It has no spaces but those of the data.
        assert COMPOSER.compose([choice, "algo=bc", "data=unread-v0"]).settings.env.is_absent
        return
    build(f"{choice} {NEEDS.get(choice, '')}")


@pytest.mark.parametrize("algo", options("algo"))
def test_algorithm(algo):
    env = "cartpole" if "discrete" in ALGORITHMS[algo].settings.supports.actions else "pendulum"
    assert build(f"algo={algo} env={env} preset=none {NEEDS.get(f'algo={algo}', '')}").algo.name == algo


@pytest.mark.parametrize("preset", options("preset"))
def test_preset_applies_by_itself(preset):
    algo = max((name for name in ALGORITHMS if preset.startswith(f"{name}_")), key=len)
    env = preset.removeprefix(f"{algo}_")
    assert build(f"algo={algo} env={FAMILIES.get(env, env)}").preset == preset
