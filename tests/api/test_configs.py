"""The forms that a config takes in Python."""

from pathlib import Path

import numpy as np
import pytest
from commands import metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf
from tiny_envs import Constant

import rlrun
from rlrun import passed
from rlrun.config.compose import Composer
from rlrun.config.from_python import as_overrides
from rlrun.importing import build_arguments

COMPOSER = Composer()
TYPED = ["algo=dqn", "env=acrobot", "steps=50k", "optimizer.lr=1e-3", "model.hidden=[8,4]", "tracking.tags.a=b"]
NESTED = {
    "algo": {"name": "dqn"},
    "env": "acrobot",
    "steps": 5e4,
    "optimizer": {"lr": 1e-3},
    "model": {"hidden": [8, 4]},
    "tracking": {"tags": {"a": "b"}},
}
FLAT = {"algo": "dqn", "env": "acrobot", "steps": "50k", "optimizer.lr": np.float64(1e-3), "tracking.tags.a": "b"}


def composed(config, **arguments):
    with passed.within(passed.Scope()):
        return COMPOSER.compose(as_overrides(config, COMPOSER.library, **arguments)).settings.plain()


@pytest.mark.parametrize("config", [FLAT | {"model.hidden": (8, 4)}, NESTED, OmegaConf.create(NESTED)], ids=repr)
def test_every_form_gives_the_settings_of_the_command_line(config):
    assert composed(config) == composed(TYPED)


def test_a_dict_config_has_its_references_filled_in():
    assert composed(OmegaConf.create({"seed": 4, "eval": {"episodes": "${seed}"}}))["eval"]["episodes"] == 4


@pytest.mark.parametrize("typed", ["algo=sac env=pendulum", "env=pong", "env=atari env.game=alien", "env=Taxi-v3"])
def test_a_whole_config_gives_itself(typed):
    whole = composed(typed.split())
    assert composed(OmegaConf.create(whole)) == whole


def test_a_class_as_the_target_of_algo_brings_the_option_that_it_subclasses():
    class Own(rlrun.SAC):
        pass

    assert composed({"algo._target_": Own})["algo"] == composed({"algo": "sac", "algo._target_": Own})["algo"]
    whole = composed({"algo": Own, "env": "pendulum"})
    assert composed(whole | {"algo": whole["algo"] | {"_target_": Own}}) == whole


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("ab1.,:'\"\\${}[]=? ")
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=6,
)


@given(VALUES)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
def test_the_env_gets_each_argument_in_its_own_type(value):
    kwargs = composed({"env.kwargs.x": value})["env"]["kwargs"]
    assert repr(build_arguments(kwargs, "env.kwargs", dict)) == repr({"x": value})


@pytest.mark.parametrize(
    ("config", "arguments", "words"),
    [
        ("algo=ppo steps=1", {}, "Overrides are a list"),
        (3, {}, "A config is a dict or a list"),
        ([("algo", "ppo")], {}, "not a key=value string"),
        ({"algo.gama": 0.9}, {}, "Did you mean algo.gamma"),
        ({"algo": {"gamma": 0.9}, "algo.gamma": 0.8}, {}, "algo.gamma is set twice"),
        ({1: 2}, {}, "Keys are strings"),
        ({"seed=3": 1}, {}, "not a valid key"),
        ({"optimizer.lr": lambda progress: 1e-3}, {}, "linear:3e-4:0"),
        ({"algo": ["ppo", "a2c"]}, {}, "must be an option's name"),
        ({"algo": rlrun.TD3}, {}, "the class of ddpg and td3"),
        (OmegaConf.create({"seed": "???"}), {}, "seed cannot be resolved"),
        ({}, {"env": Constant()}, "env=lambda"),
        ({"env": "cartpole"}, {"env": lambda: Constant()}, "both name the env"),
        ({}, {"callbacks": [object()]}, "must be an rlrun.Callback"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(project, config, arguments, words):
    with pytest.raises(rlrun.Refusal, match=words):
        rlrun.train(config, **arguments)
    assert list(project.iterdir()) == []


def test_what_has_an_import_path_is_saved_by_it():
    config = composed({"algo": rlrun.SAC, "env.kwargs": {"file": Path("a"), "goal": np.ones(2)}}, env=Constant)
    assert (config["algo"]["name"], config["env"]["_target_"]) == ("sac", "tiny_envs.Constant")
    assert passed.names_in(config) == {}
    kwargs = build_arguments(config["env"]["kwargs"], "env.kwargs", dict)
    assert kwargs["file"] == Path("a") and kwargs["goal"].tolist() == [1, 1]


def test_metrics_are_a_table_with_a_row_for_each_step(tiny):
    result = rlrun.train(tiny | {"eval.every": 32}, quiet=True)
    table = result.metrics()
    assert table["step"].tolist() == [16, 32, 48, 64]
    for row in metrics(result.run_dir):
        assert table.set_index("step").loc[row.pop("step"), list(row)].to_dict() == row
    assert table["eval/return"].isna().tolist() == [True, False, True, False]
