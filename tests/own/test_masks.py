import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from own_envs import with_spaces

import rlrun
from rlrun.deploy.export import to_onnx
from rlrun.errors import RunFailure

CHOOSY = "env=everyday_envs:Choosy-v0"


@pytest.mark.parametrize("mask_in", ["tuple", "method", "info"])
def test_a_mask_holds_in_training_evaluation_and_a_loaded_policy(brief, mask_in):  # case 41
    run = brief(f"{CHOOSY} env.kwargs.mask_in={mask_in}")
    policy = rlrun.load(run.run_dir)
    assert run.summary["train_return"] == run.summary["eval_return"] == policy.evaluate(2).mean == 4
    env = policy.make_env()
    for seed in range(10):
        assert env.step(policy.act(env.reset(seed=seed)[0]))[1] == 1


def test_an_export_keeps_to_a_mask_in_parts(brief):  # case 41
    model = to_onnx(rlrun.load(brief(f"{CHOOSY} env.kwargs.mask_in=tuple").run_dir))  # checked against the policy
    assert {end.name for end in model.graph.input} == {"obs.time", "obs.action_mask.0", "obs.action_mask.1"}


def test_dqn_explores_within_a_mask_from_a_worker(train):  # case 41
    options = "algo=dqn steps=64 algo.learning_starts=32 model.hidden=[8] fast=false env.workers=1"
    assert train(f"{CHOOSY} env.kwargs.choices=[5] {options}").summary["train_return"] == 4


def test_a_loaded_policy_asks_for_the_mask_that_it_was_trained_with(brief):  # case 41
    policy = rlrun.load(brief(CHOOSY).run_dir)
    with pytest.raises(ValueError, match=r"\['observation', 'action_mask'\]"):
        policy.act(np.zeros(1))
    assert policy.act({"observation": np.zeros(1), "action_mask": [0, 0, 1, 0, 0, 1, 0]}).tolist() == [2, 1]


def test_a_mask_can_be_ignored(brief):  # case 41
    assert brief(f"{CHOOSY} env.kwargs.strict=false env.action_mask=none").summary["train_return"] < 4


def test_taxi_trains_as_published_and_is_told_of_its_mask(brief, capsys):  # case 41
    assert "action_mask" not in rlrun.load(brief("env=gym env.id=Taxi eval.episodes=0").run_dir).observation_spec.shapes
    assert capsys.readouterr().err.count("Set env.action_mask=info") == 1
    masked = brief("env=gym env.id=Taxi env.action_mask=info eval.episodes=1")
    assert masked.summary["eval_return"] >= -200  # An illegal pickup would cost 10.
    assert "action_mask" not in capsys.readouterr().err


def test_a_list_of_indices_is_not_taken_for_a_mask(brief):  # case 41
    with pytest.raises(RunFailure, match=r"only 0 and 1.*env\.action_mask=none"):
        brief(f"{CHOOSY} env.kwargs.mask_in=indices")


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (Tuple([MultiBinary(3), MultiBinary(4)]), "", r"has 3 \+ 4 entries"),
        (Dict(a=MultiBinary(4), b=MultiBinary(3)), "", "is a Dict"),
        (MultiBinary(7), "env.action_mask=info", "has an action_mask already"),
        (None, "env.action_mask=method", "has a method action_masks"),
    ],
)
def test_a_mask_that_cannot_hold_is_refused(brief, mask, options, message):  # case 41
    space = Discrete(2) if mask is None else Dict(state=Discrete(2), action_mask=mask)
    with pytest.raises(rlrun.Refusal, match=message):
        brief(f"{with_spaces(space, MultiDiscrete([4, 3]))} {options}")
