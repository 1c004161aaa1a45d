"""A config file means what the same words mean on the command line."""

import os
from pathlib import Path

import pytest
import yaml
from commands import command
from config.witnesses import write
from hypothesis import given, settings
from hypothesis import strategies as st

import rlrun
from rlrun.config.compose import Composer
from rlrun.config.overrides import parse_override
from rlrun.config.trees import lookup
from rlrun.config.yaml_scalars import scalar_value

pytestmark = pytest.mark.usefixtures("project")


def from_file(text, *overrides):
    write("mine/experiment/a.yaml", text)
    return Composer([Path("mine")]).compose(["experiment=a", *overrides])


def typed(*overrides):
    return Composer().compose(overrides).settings


def assert_alike(composition, expected):
    assert repr(composition.settings.plain() | {"experiment": None}) == repr(expected.plain())


@pytest.mark.parametrize(
    ("key", "word", "meant"),
    [
        ("run_dir", "2026_01_05", "2026_01_05"),
        ("run_dir", "null", None),
        ("tracking.run_name", "1.10", "1.10"),
        ("tracking.run_name", "true", "true"),
        ("init_from", "12e45", "12e45"),
        ("seed", "012", 12),
        ("fast", "off", False),
    ],
)
def test_a_setting_gets_what_the_command_line_would_give(key, word, meant):  # case 28
    nested = "".join(f"\n{'  ' * depth}{part}:" for depth, part in enumerate(key.split(".")))
    composition = from_file(f"{nested} {word}")
    assert_alike(composition, typed(f"{key}={word}"))
    assert lookup(composition.settings.plain(), key) == meant


@pytest.mark.parametrize("word", ["-.5", "1e3", "012", "0x10", "1:30", "inf", "-inf", "1_000", "2026-01-05", "1."])
def test_a_kwarg_and_a_key_get_what_the_command_line_would_give(word):  # case 28
    key = word.replace(":", "")
    expected = typed(f"env.kwargs.x=[{word},{{{key}:1}}]")
    assert_alike(from_file(f"env:\n  kwargs:\n    x:\n    - {word}\n    - {key}: 1"), expected)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.text("0019._eE+-", min_size=1, max_size=6) | st.sampled_from(["TRUE", "False", "Null", "+Inf", "NaN"]))
def test_numbers_are_those_of_hydras_grammar(word):
    assert repr(scalar_value(word)) == repr(parse_override(f"x={word}").value())


def test_names_stay_text_in_a_file_of_any_package():  # case 28
    write("mine/paper/a.yaml", "# @package tracking\nrun_name: 1.10\ntags: {version: 007}")
    tracking = Composer([Path("mine")]).compose(["+paper=a"]).settings.tracking
    assert (tracking.run_name, tracking.tags) == ("1.10", {"version": "007"})


def test_an_unquoted_no_is_false_as_in_any_yaml_and_is_pointed_out():
    composition = from_file("fast: no\nenv: {kwargs: {windy: no, country: 'no'}}")
    assert composition.settings.env.kwargs == {"windy": False, "country": "no"}
    (note,) = composition.notes
    assert note.startswith("env.kwargs.windy: no is read as false")


@pytest.mark.parametrize(
    ("text", "overrides"),
    [
        ("optimizer.lr: 1e-3", ["optimizer.lr=1e-3"]),
        ("optimizer: {critic.lr: 1e-3}\noptimizer.eps: 0.1", ["optimizer.critic.lr=1e-3", "optimizer.eps=0.1"]),
        ("tracking.run_name: 1.10", ["tracking.run_name=1.10"]),
        ("env.kwargs: {a.b: 1}", ["env.kwargs={a.b:1}"]),
        ("seed: 3\t\nsteps:\t5\t# few\n", ["seed=3", "steps=5"]),
        ("algo:\n  # epochs: 3\nseed: 3", ["seed=3"]),
        ("env: {kwargs: {a: &a {x: 1, y: 2}, b: {<<: *a, y: 3}}}", ["env.kwargs={a:{x:1,y:2},b:{x:1,y:3}}"]),
        ("size: 3\nenv.kwargs.size: ${size}", ["env.kwargs.size=3"]),
        ("env:\n  kwargs:\nhydra:\n  job:\n    env_set:\n  sweep:", []),
        ("{}", []),
    ],
)
def test_a_file_is_read_as_meant(text, overrides):  # case 29
    assert_alike(from_file(text), typed(*overrides))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# @package _global_\n# steps: 5\n", r"a\.yaml is empty, or holds only comments"),
        ("---\n", "only comments"),
        ("seed: 1\n---\nseed: 2", "line 2: a second document"),
        ("seed: [1\t\n", r"did not find expected[^.]*\.$"),
        ("optimizer.lr: 1\noptimizer: {lr: 2}", r"a\.yaml: optimizer\.lr is set twice"),
        ("env: {kwargs: {x: {1: a, 1.0: b}}}", "duplicate key 1.0"),
        ("env: {kwargs: {size:5}}", "size:5 has no value.*a space after the colon"),
        ("algo: dqn", "Write `- override /algo: dqn` under `defaults:`"),
        ("hydra/launcher: joblib", "under `defaults:`"),
        ("defaults: {algo: dqn}", "`defaults` is a list"),
        ("env.kwargs.path: ???", r"env\.kwargs\.path is \?\?\?, which means that it must be given"),
        ("seed: !!int x", "cannot be read"),
        ("env.kwargs.x: !!set {a}", "line 1: .*set"),
        ("env.kwargs.x: [1, ${seed}]", "reference} in quotes"),
        ("5: 1", "Keys should be strings"),
    ],
)
def test_any_other_is_refused_with_its_true_cause(text, cause):  # case 29
    with pytest.raises(rlrun.Refusal, match=cause):
        from_file(text)


def test_a_reference_in_a_whole_config_is_pointed_out(rlrun_here):
    write("mine/whole.yaml", rlrun_here("--cfg job").replace("run_name: null", "run_name: ${seed}"))
    assert "tracking.run_name stays text" in rlrun_here("-cd mine -cn whole --cfg job")


def test_a_config_is_shown_whole_in_a_terminal_that_has_only_ascii():
    shown = command("tracking.run_name=größe --cfg job", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert yaml.safe_load(shown)["tracking"]["run_name"] == "größe"


def test_a_top_config_of_the_users_beats_the_preset():
    write("mine/top.yaml", "defaults: [config, _self_]\nsteps: 77\noptimizer.lr: 0.5")
    assert_alike(Composer([Path("mine")], "top").compose([]), typed("steps=77", "optimizer.lr=0.5"))


@pytest.mark.parametrize(
    ("value", "meant"),
    [('{"a": 1e-3, "b": [null]}', {"a": 0.001, "b": [None]}), ("{'0': 'x'}", {"0": "x"}), ("[größe,1]", ["größe", 1])],
)
def test_json_and_yaml_can_be_typed_on_the_command_line(value, meant):
    assert typed(f"env.kwargs.x={value}").env.kwargs["x"] == meant


@pytest.mark.parametrize("value", ["[1,2", "{größe:1}"])
def test_a_broken_list_or_dict_is_not_taken_for_text(value):
    with pytest.raises(rlrun.Refusal, match="cannot be read as a list or a dict"):
        typed(f"env.kwargs.x={value}")
