"""An option of the user's own, such as algo=my_ppo, inherits the keys and presets of the algorithm that it extends."""

import json
from pathlib import Path

import pytest
from own.test_own_configs import write

import rlrun
from rlrun.cli import main
from rlrun.config.compose import Composer
from rlrun.config.trees import flatten

NAMED = "# @package _global_\ndefaults: [ppo, _self_]\nalgo: {name: short, epochs: 3}"


def compose(overrides):
    Path("mine").mkdir(exist_ok=True)
    return Composer([Path("mine")]).compose(overrides.split())


def differences(one, other):
    one, other = (flatten(compose(overrides).settings.plain()) for overrides in (one, other))
    return {key: value for key, value in other.items() if key not in one or one[key] != value}


@pytest.mark.parametrize(
    "rest", ["env=cartpole", "env=pong", "env=Acrobot-v1", "experiment=qbert_ppo", "optimizer=sgd"]
)
@pytest.mark.parametrize("option", ["my_ppo", "my_ppo.PenalizedPPO"])
def test_a_module_differs_from_its_base_only_by_its_class_and_its_keys(examples, option, rest):
    own = {"algo.name": option, "algo.extends": "ppo", "algo._target_": "my_ppo.PenalizedPPO", "algo.kl_coef": 1.0}
    assert differences(f"algo=ppo {rest}", f"algo={option} {rest}") == own


@pytest.mark.parametrize(
    ("base", "option"),
    [("TD3", "td3"), ("DDPG", "ddpg"), ("A2C", "a2c"), ("VPG", "vpg"), ("DQNEnsemble", "dqn_ensemble"), ("SIL", "sil")],
)
def test_it_extends_the_option_that_its_base_class_is_named_for(project, base, option):
    write("variant.py", f"import rlrun\nclass Variant(rlrun.{base}):\n    pass")
    assert differences(f"algo={option}", "algo=variant").keys() == {"algo.name", "algo.extends", "algo._target_"}


def test_a_new_default_in_its_settings_beats_the_preset(project):
    write(
        "few.py", "import rlrun\nclass Few(rlrun.PPO):\n    class Settings(rlrun.PPOSettings):\n        epochs: int = 3"
    )
    algo = compose("algo=few env=cartpole").settings.algo
    assert (algo.epochs, algo.rollout_steps) == (3, 32)
    assert compose("algo=few algo.epochs=4").settings.algo.epochs == 4


def test_a_file_with_a_name_of_its_own_keeps_its_values_and_inherits_the_rest(project):
    write("mine/algo/short.yaml", NAMED)
    assert differences("algo=ppo", "algo=short") == {"algo.name": "short", "algo.extends": "ppo", "algo.epochs": 3}
    write("mine/preset/short_cartpole.yaml", "algo: {epochs: 5}")
    settings = compose("algo=short").settings
    assert (settings.preset, settings.algo.epochs) == ("short_cartpole", 5)


def test_the_preset_s_optimizer_values_stay_out_of_an_optimizer_that_the_file_chose(project):
    write("mine/algo/short.yaml", NAMED.replace("_self_]", "_self_, {override /optimizer: sgd}]"))
    assert compose("algo=short").settings.optimizer == compose("algo=ppo optimizer=sgd").settings.optimizer


def test_a_file_that_keeps_the_name_is_told_what_the_preset_replaces(project):
    write("mine/algo/short.yaml", NAMED.replace("name: short, ", ""))
    composition = compose("algo=short")
    assert composition.settings.algo.epochs == 20
    assert "replaces the values that algo=short gives algo.epochs" in composition.notes[0]
    assert compose("algo=ppo").notes == []


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        ("from rlrun import PPO", "algo=mod", "defines no algorithm"),
        ("import rlrun\nclass A(rlrun.PPO): ...\nclass B(A): ...", "algo=mod", "algo=mod.A or algo=mod.B"),
        ("import rlrun\nclass A(rlrun.Algorithm): ...", "algo=mod", "no keys to inherit"),
        ("1 / 0", "algo=mod", "importing mod failed: .*ZeroDivisionError"),
        ("", "algo=mod.Missing", "mod has no Missing"),
        ("", "algo=mood", "algo=mood is not an option"),
        ("", "algo=mod.py", r"algo=mod\.py is not an option"),
        ("import rlrun\nclass A(rlrun.PPO): ...", "algo=mod algo.epoch=1", r"Did you mean algo\.epochs"),
        ("import rlrun\nclass A(rlrun.PPO): ...", "algo=mod algo.epochs=0", r"algo\.epochs=0 must"),
        (
            "import rlrun\nclass A(rlrun.PPO):\n    class Settings(rlrun.PPOSettings):\n        c: float = 1",
            "algo=mod algo.c=linear:1:0",
            r"has the type rlrun\.Scheduled",
        ),
    ],
)
def test_mistakes_are_refused(project, source, overrides, message):
    write("mod.py", source)
    with pytest.raises(rlrun.Refusal, match=message):
        compose(overrides)


def test_a_module_cannot_take_a_built_in_option_s_place(project):
    write("ppo.py", "1 / 0")
    assert compose("algo=ppo").settings.algo.target is None


@pytest.mark.parametrize("option", ["my_ppo", "short"])
def test_its_run_resumes_and_loads_from_another_folder(examples, monkeypatch, option):
    write("mine/algo/short.yaml", NAMED)
    common = [
        "--config-dir",
        "mine",
        f"algo={option}",
        "steps=512",
        "tracking.uri=none",
        "eval.episodes=0",
        "fast=false",
    ]
    assert main([*common, "run_dir=whole"]) == main([*common, "run_dir=half", "stop.steps=256"]) == 0
    monkeypatch.chdir(examples / "mine")
    whole = json.loads((examples / "whole/summary.json").read_text())
    assert rlrun.resume(examples / "half", quiet=True).summary["weights_sha256"] == whole["weights_sha256"]
    assert rlrun.load(examples / "half").act([0, 0, 0, 0]) in (0, 1)


@pytest.mark.slow
def test_the_study_of_a_baseline_and_a_variant_has_two_groups(examples, capsys):
    study = "-m algo=ppo,my_ppo seed=1,2 steps=512 eval.episodes=2 fast=false tracking.uri=none hydra.sweep.dir=study"
    assert main(study.split()) == 0
    capsys.readouterr()
    assert main(["compare", "study", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    groups = report["groups"]
    assert not [flag for flag in report["flags"] if "differ" in flag]
    assert sorted((group["settings"]["algo.name"], group["runs"]) for group in groups) == [("my_ppo", 2), ("ppo", 2)]
