"""What a config can pass to an env, a wrapper or a callback."""

from collections.abc import Sequence

import pytest
import yaml
from everyday_envs import Camera

import rlrun
from rlrun.importing import build_arguments, instantiate


def test_an_env_that_pops_its_settings_spoils_them_for_no_other(brief):  # case 27
    run = brief("env=everyday_envs:Configured-v0 env.kwargs.config.pay=9 env.num_envs=2")
    assert run.summary["train_return"] == run.summary["eval_return"] == 9
    assert yaml.safe_load((run.run_dir / "config.yaml").read_text())["env"]["kwargs"] == {"config": {"pay": 9}}


def test_wrappers_and_callbacks_get_copies_too():  # case 27
    entry = {"_target_": "builtins.dict", "nested": {"list": [1]}}
    instantiate(entry, "callbacks")["nested"]["list"].clear()
    assert entry["nested"] == {"list": [1]}


def test_a_wrapper_gets_the_tuple_that_it_asks_for():  # case 30
    env = instantiate({"_target_": "gymnasium.wrappers.ReshapeObservation", "shape": [3, 8, 8]}, "w", Camera())
    assert env.observation_space.shape == (3, 8, 8)


class Base:
    def __init__(self, inherited: tuple[int, ...] = ()):
        pass


class Callee(Base):
    def __init__(
        self,
        pair: "tuple[int, int] | None",
        walls: list[tuple[int, int]],
        named: dict[str, tuple],
        either: Sequence[int] | tuple,
        unknown: "NotImported" = (1,),  # noqa: F821
        by_default=((0, 0),),
        plain=None,
        **rest,
    ):
        super().__init__(**rest)


@pytest.mark.parametrize(
    ("name", "written", "given"),
    [
        ("pair", [1, 2], (1, 2)),
        ("walls", [[1, 2], [3, 4]], [(1, 2), (3, 4)]),
        ("named", {"a": [1]}, {"a": (1,)}),
        ("either", [1], [1]),
        ("unknown", [1], (1,)),
        ("by_default", [[1, 2]], ((1, 2),)),
        ("inherited", [1, 2, 3], (1, 2, 3)),
        ("plain", [[1]], [[1]]),
        ("plain", {"_target_": "builtins.tuple", "_args_": [[1, 2]]}, (1, 2)),
        ("plain", [{"deep": {"_target_": "builtins.complex", "imag": 1}}], [{"deep": 1j}]),
    ],
)
def test_tuples_and_nested_objects_can_be_written(name, written, given):  # case 30
    assert build_arguments({name: written}, "env.kwargs", Callee) == {name: given}


def test_a_partial_in_kwargs_reaches_training_and_a_later_evaluation(brief):  # case 30
    run = brief("env=everyday_envs:Configured-v0 env.kwargs.pay={_target_:builtins.pow,_partial_:true,_args_:[3]}")
    assert run.summary["train_return"] == rlrun.load(run.run_dir).evaluate(1).mean == 9


def test_targets_stay_dicts_where_recursion_is_off():  # case 30
    inner = {"_target_": "builtins.int"}
    assert build_arguments({"_recursive_": False, "inner": inner}, "env.kwargs", Callee) == {"inner": inner}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"_target_": "math.sqrtt"}, r"env\.kwargs\.x=math\.sqrtt.*Did you mean sqrt"),
        ({"_partial_": True}, "names no class"),
        ({"_target_": "math.sqrt", "_args_": 4}, "must be a list"),
        ({"_target_": "math.sqrt", "_partial_": "maybe"}, "must be true or false"),
    ],
)
def test_a_bad_nested_target_is_refused_by_its_key(written, message):  # case 30
    with pytest.raises(rlrun.Refusal, match=message):
        build_arguments({"x": written}, "env.kwargs", Callee)
