"""What a run with no preset gets, and what beats that."""

import pytest
from gymnasium.spaces import Box

from rlrun.config.compose import Composer
from rlrun.config.trees import differences
from rlrun.errors import Refusal
from rlrun.run.resolve import resolve
from rlrun.spaces import ObservationSpec


def compose(overrides, *folders):
    return Composer(folders).compose(overrides.split()).settings


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.mark.parametrize("algo", ["ppo", "dqn", "sac"])
@pytest.mark.parametrize("env", ["FrozenLake-v1", "acrobot preset=none"])
def test_they_apply_where_no_preset_does(algo, env):
    settings = compose(f"algo={algo} env={env}")
    assert (settings.preset, settings.env.normalize_obs, settings.env.normalize_reward) == ("none", True, "unclipped")


@pytest.mark.parametrize(
    "overrides", ["env=cartpole", "env=FrozenLake-v1 preset=plain", "env=FrozenLake-v1 preset=ppo_cartpole"]
)
def test_a_preset_takes_their_place(overrides):
    assert not compose(overrides).env.normalize_obs


def test_a_file_that_turns_presets_off_is_a_whole_recipe(tmp_path):
    write(tmp_path / "experiment/whole.yaml", "# @package _global_\npreset: none\n")
    write(tmp_path / "experiment/part.yaml", "# @package _global_\nsteps: 1M\n")
    plain, general = (compose(f"env=FrozenLake-v1 preset={name}").plain() for name in ("plain", "none"))
    whole, part = (compose(f"env=FrozenLake-v1 experiment={name}", tmp_path).plain() for name in ("whole", "part"))
    assert differences(plain, whole).keys() == {"preset", "experiment"}
    assert differences(general, part).keys() == {"experiment"}


def test_whatever_the_user_sets_beats_them(tmp_path):
    write(tmp_path / "env/own.yaml", "defaults: [gym, _self_]\nname: own\nid: FrozenLake-v1\nnormalize_obs: false\n")
    write(tmp_path / "algo/own.yaml", "# @package _global_\ndefaults: [ppo, _self_]\nalgo: {name: own, epochs: 10}\n")
    settings = compose("algo=own env=own optimizer.eps=1e-8", tmp_path)
    assert (settings.env.normalize_obs, settings.algo.epochs, settings.optimizer.eps) == (False, 10, 1e-8)
    assert settings.env.normalize_reward == "unclipped"


def test_they_give_way_rather_than_get_a_run_refused():
    composition = Composer().compose(["env=FrozenLake-v1", "algo.shared=true", "algo.critic_epochs=10"])
    assert (composition.settings.algo.epochs, composition.defaulted) == (10, ())
    assert "general defaults are left out" in composition.notes[-1]
    with pytest.raises(Refusal, match="critic_epochs=3 needs a separate critic"):
        compose("env=FrozenLake-v1 algo.shared=true algo.critic_epochs=3")


def test_they_do_not_leak_into_another_optimizer():
    assert (
        compose("env=FrozenLake-v1 optimizer=sgd").optimizer
        == compose("env=FrozenLake-v1 optimizer=sgd preset=plain").optimizer
    )


@pytest.mark.parametrize(
    ("space", "model", "epochs"),
    [
        (Box(0, 1, (3,)), "auto", 10),
        (Box(0, 255, (45, 61, 3), "uint8"), "auto", 4),
        (Box(0, 255, (9, 9, 3), "uint8"), "mlp", 10),
    ],
)
def test_convolutions_get_fewer_passes(space, model, epochs):
    algo = resolve(compose(f"env=FrozenLake-v1 model={model}"), ObservationSpec(space)).algo
    assert (algo.epochs, algo.rollout_steps) == (epochs, {4: 512, 10: 2048}[epochs])
