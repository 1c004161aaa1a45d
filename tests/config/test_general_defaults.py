"""What a run with no preset gets, what beats that, and that stored work keeps its own settings."""

import json
import shutil

import pytest
from commands import summary
from gymnasium.spaces import Box

import rlrun
from rlrun.config.compose import Composer
from rlrun.config.trees import differences
from rlrun.errors import Refusal
from rlrun.run.resolve import resolve
from rlrun.spaces import ObservationSpec

BRIEF = "env=Taxi-v4 steps=64 algo.batch_size=16 model.hidden=[8] fast=false eval.episodes=1 eval.max_steps=5"


def compose(overrides, *folders):
    return Composer(folders).compose(overrides.split()).settings


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.mark.parametrize("algo", ["ppo", "dqn", "sac"])
@pytest.mark.parametrize("env", ["Taxi-v4", "acrobot preset=none"])
def test_they_apply_where_no_preset_does(algo, env):
    settings = compose(f"algo={algo} env={env}")
    assert (settings.preset, settings.env.normalize_obs, settings.env.normalize_reward) == ("none", True, "unclipped")


@pytest.mark.parametrize("overrides", ["env=cartpole", "env=Taxi-v4 preset=plain", "env=Taxi-v4 preset=ppo_cartpole"])
def test_a_preset_takes_their_place(overrides):
    assert not compose(overrides).env.normalize_obs


def test_a_file_that_turns_presets_off_is_a_whole_recipe(tmp_path):
    write(tmp_path / "experiment/whole.yaml", "# @package _global_\npreset: none\n")
    write(tmp_path / "experiment/part.yaml", "# @package _global_\nsteps: 1M\n")
    plain, general = (compose(f"env=Taxi-v4 preset={name}").plain() for name in ("plain", "none"))
    whole, part = (compose(f"env=Taxi-v4 experiment={name}", tmp_path).plain() for name in ("whole", "part"))
    assert differences(plain, whole).keys() == {"preset", "experiment"}
    assert differences(general, part).keys() == {"experiment"}


def test_whatever_the_user_sets_beats_them(tmp_path):
    write(tmp_path / "env/own.yaml", "defaults: [gym, _self_]\nname: own\nid: Taxi-v4\nnormalize_obs: false\n")
    write(tmp_path / "algo/own.yaml", "# @package _global_\ndefaults: [ppo, _self_]\nalgo: {name: own, epochs: 10}\n")
    settings = compose("algo=own env=own optimizer.eps=1e-8", tmp_path)
    assert (settings.env.normalize_obs, settings.algo.epochs, settings.optimizer.eps) == (False, 10, 1e-8)
    assert settings.env.normalize_reward == "unclipped"


def test_they_give_way_rather_than_get_a_run_refused():
    composition = Composer().compose(["env=Taxi-v4", "algo.shared=true", "algo.critic_epochs=10"])
    assert (composition.settings.algo.epochs, composition.defaulted) == (10, ())
    assert "general defaults are left out" in composition.notes[-1]
    with pytest.raises(Refusal, match="critic_epochs=3 needs a separate critic"):
        compose("env=Taxi-v4 algo.shared=true algo.critic_epochs=3")


def test_they_do_not_leak_into_another_optimizer():
    assert compose("env=Taxi-v4 optimizer=sgd").optimizer == compose("env=Taxi-v4 optimizer=sgd preset=plain").optimizer


@pytest.mark.parametrize(
    ("space", "model", "epochs"),
    [
        (Box(0, 1, (3,)), "auto", 10),
        (Box(0, 255, (45, 61, 3), "uint8"), "auto", 4),
        (Box(0, 255, (9, 9, 3), "uint8"), "mlp", 10),
    ],
)
def test_convolutions_get_fewer_passes(space, model, epochs):
    algo = resolve(compose(f"env=Taxi-v4 model={model}"), ObservationSpec(space)).algo
    assert (algo.epochs, algo.rollout_steps) == (epochs, {4: 512, 10: 2048}[epochs])


@pytest.fixture
def retune(project):
    """Gives a folder of options whose general defaults for PPO are these, as another release's would be."""

    def with_defaults(text):
        write(project / "conf/preset/_ppo.yaml", text)
        return project / "conf"

    return with_defaults


def test_a_repeated_command_goes_on_with_the_defaults_that_its_run_began_with(retune):
    command = [*BRIEF.split(), "tracking.uri=none", "resume=auto"]
    earlier = retune("algo: {rollout_steps: 16}")
    whole = rlrun.train([*command, "run_dir=whole"], config_dir=earlier, quiet=True)
    rlrun.train([*command, "run_dir=cut", "stop.steps=32"], config_dir=earlier, quiet=True)
    with pytest.raises(Refusal, match=r"cannot go on with env\.normalize_obs=True"):
        rlrun.train([*command, "run_dir=cut", "env.normalize_obs=true"], quiet=True)
    assert (
        rlrun.train([*command, "run_dir=cut"], quiet=True).summary["weights_sha256"] == whole.summary["weights_sha256"]
    )


def test_so_does_a_repeated_sweep(retune, rlrun_here):
    command = f"-m {BRIEF} seed=1,2 tracking.uri=none resume=auto run_dir=sweep jobs=1"
    rlrun_here(f"{command} stop.steps=32 --config-dir {retune('algo: {rollout_steps: 16}')}")
    rlrun_here(command)
    assert [summary(job)["steps"] for job in sorted(retune("{}").parent.glob("sweep/*seed*"))] == [64, 64]


def test_a_search_that_was_stored_without_them_goes_on_without_them(project, retune, rlrun_here):
    size = "seeds=1 rungs=1 finalists=1 final_seeds=1 tracking.uri=none jobs=1 algo.rollout_steps=16"
    command = f"tune {BRIEF} 'algo.gamma=interval(0.9,0.99)' {size} run_dir=search resume=auto"
    rlrun_here(f"{command} trials=1 --config-dir {retune('{}')}")
    stored = json.loads((file := project / "search/sweep.json").read_text())
    del stored["work"]["general_defaults"]
    file.write_text(json.dumps(stored))
    shutil.rmtree(project / "conf/preset")
    rlrun_here(f"{command} trials=2 --config-dir conf")
    configs = [config.read_text() for config in project.glob("search/trial*/config.yaml")]
    assert ["normalize_obs: false" in config for config in configs] == [True, True]
