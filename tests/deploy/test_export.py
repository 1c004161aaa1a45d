import sys

import numpy as np
import pytest
import torch
from deploy.exported import assert_same_actions, export
from every_algorithm import CASES, POLICY_CASES
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st
from own_envs import with_spaces
from random_spaces import flat_spaces, observation_spaces

import rlrun
from rlrun.cli import main
from rlrun.config.registry import ALGORITHMS
from rlrun.ops.encoding import decode, encode
from rlrun.spaces import ActionSpec, ObservationSpec

BRIEF = "preset=none steps=32 algo.rollout_steps=16 algo.epochs=1 model.hidden=[8] fast=false eval.episodes=0"
MASKED = "env=own_envs:Masked-v0 fast=false"

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@seeded
@given(observation_spaces)
def test_tensors_are_encoded_as_arrays_are(space):
    spec = ObservationSpec(space)
    space.seed(0)
    batch = [space.sample() for _ in range(3)]
    encoded = encode(spec, [torch.from_numpy(np.stack([leaf.pick(raw) for raw in batch])) for leaf in spec.leaves])
    assert encoded.keys() == spec.shapes.keys()
    for key, tensor in encoded.items():
        np.testing.assert_array_equal(tensor.numpy(), np.stack([spec.encode(raw)[key] for raw in batch]), strict=True)


@seeded
@given(flat_spaces, st.sampled_from([1, 300]))
def test_tensors_are_decoded_as_arrays_are(space, reach):
    spec, rng = ActionSpec(space), np.random.default_rng(0)
    shape = (3, *spec.shape)
    actions = (rng.integers(spec.choices, size=shape) if spec.choices else rng.normal(0, reach, shape)).astype(
        spec.dtype
    )
    decoded = decode(spec, torch.from_numpy(actions)).numpy()
    np.testing.assert_array_equal(decoded, spec.decode_batch(actions), strict=True)


def exported_cases():
    """Algorithms that act in any space share one policy, whose discrete form the test of masks exports."""
    shared = {name for name, entry in ALGORITHMS.items() if "multi_discrete" in entry.settings.supports.actions}
    return [case for case in POLICY_CASES if case.removesuffix("-discrete") not in shared]


@pytest.mark.slow
@pytest.mark.parametrize("case", exported_cases())
def test_every_algorithm_exports_the_actions_of_its_policy(train, case):
    run = train(f"{CASES[case]} steps=96 env.normalize_obs=true fast=false eval.episodes=0")
    session = export(run.run_dir)
    assert [end.name for end in (*session.get_inputs(), *session.get_outputs())] == ["obs", "action"]
    assert_same_actions(session, run.run_dir)


@pytest.mark.parametrize("algo", ["ppo", "a2c", "dqn"])
def test_a_mask_is_honoured_in_training_and_in_both_kinds_of_evaluation(train, algo):
    run = train(f"{CASES[f'{algo}-discrete']} {MASKED} eval.both=true")  # The env fails on a masked action.
    assert run.summary["status"] == "finished" and run.summary["updates"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["ppo", "a2c", "dqn"])
def test_a_mask_is_honoured_in_an_export(train, algo):
    session = export(train(f"{CASES[f'{algo}-discrete']} {MASKED} steps=64").run_dir)
    only = {"obs.time": np.zeros((6, 1), np.float32), "obs.action_mask": np.eye(6, dtype=np.int8)}
    assert session.run(None, only)[0].tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.slow
def test_encoding_stacking_normalisation_memory_and_scaling_are_all_inside(train):
    space = Dict(
        camera=Box(0, 255, (18, 20, 3), np.uint8),
        parts=Tuple([Discrete(3, start=-1), MultiDiscrete([[2, 3]]), MultiBinary(2), Box(-9, 9, (), np.int16)]),
        position=Box(990, 1010, (2,), np.float64),
        remark=Text(5),
    )
    env = with_spaces(space, Box(np.array([[-100.0, 3]]), np.array([[300.0, 4]]), dtype=np.float64))
    model = "model=lnlstm model.memory=4 model.readout=[4]"
    run = train(f"{env} {BRIEF} env.frame_stack=3 env.hide=[1] env.normalize_obs=true {model}")
    session = export(run.run_dir)
    assert [end.name for end in session.get_inputs()] == [
        *("obs.camera", "obs.parts.0", "obs.parts.1", "obs.parts.2", "obs.parts.3", "obs.position"),
        "state",
    ]
    assert [end.name for end in session.get_outputs()] == ["action", "next_state"]
    assert assert_same_actions(session, run.run_dir)[..., 0].std() > 0.1  # far above the tolerance
    assert_same_actions(session, run.run_dir, episodes=1)


@pytest.mark.slow
def test_an_atari_policy_takes_the_env_s_own_stack(train):
    run = train(f"env=pong {BRIEF} model.convs=[[4,8,8]] fast=true")
    session = export(run.run_dir)
    assert [(end.name, end.shape) for end in session.get_inputs()] == [("obs", ["N", 4, 84, 84])]
    assert_same_actions(session, run.run_dir, episodes=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("x if x.sum() > 0 else -x", "cannot be written as ONNX"),
        ("x + 1000 * float(np.random.normal())", "chose another action than the policy"),
    ],
)
def test_a_model_that_onnx_would_get_wrong_leaves_no_file(train, project, capsys, features, message):
    (project / "odd.py").write_text(
        "import numpy as np, rlrun\nclass Odd(rlrun.Torso):\n    features = 3\n"
        "    def __init__(self, inputs, settings):\n        super().__init__()\n"
        f"    def forward(self, obs):\n        x = obs['vector']\n        return {features}\n"
    )
    run = train(f"env=pendulum {BRIEF} model._target_=odd.Odd")
    assert main(["export", str(run.run_dir), "out=odd.onnx"]) == 1
    assert message in capsys.readouterr().err
    assert not list(project.glob("*.onnx"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "out is missing"),
        ("run out=policy.pt", "must name a file that ends in .onnx"),
        ("run out=mine.onnx", "add --force to replace it"),
        ("run out=mine.onnx/policy.onnx", "is not a folder that can be written to"),
        ("run out=mine.onnx --force checkpoint=first", "must be last or best"),
        ("nowhere out=mine.onnx --force", "nowhere"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(project, capsys, arguments, message):
    (project / "mine.onnx").write_text("precious")
    assert main(["export", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {file.name: file.read_text() for file in project.iterdir()} == {"mine.onnx": "precious"}


def test_a_missing_extra_is_answered_with_its_install_command(train, project, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert main(["export", "run", "out=policy.onnx"]) == 2
    assert 'pip install ".[onnx]"' in capsys.readouterr().err
    with pytest.raises(rlrun.Refusal, match=r"log\.model=true needs the onnx extra"):
        train("log.model=true")
    assert not list(project.iterdir())
