"""Dict and Tuple action spaces, from their decoding to an exported policy."""

import json
import math
import pickle

import numpy as np
import pytest
import torch
from commands import command, summary
from deploy.exported import export, part, play
from every_algorithm import quick
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple
from gymnasium.vector.utils import batch_space
from hypothesis import given, settings
from mixed_envs import machine_actions
from own.conftest import EXAMPLES
from random_spaces import nested_spaces
from test_fast_path import learner_state
from test_resume import assert_same

import rlrun
from rlrun.cli import main
from rlrun.config.registry import ALGORITHMS
from rlrun.envs.masks import check_mask
from rlrun.ops.distributions import Categorical, Gaussian, Hybrid, MultiCategorical
from rlrun.ops.encoding import decode
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.spaces.nesting import map_parts, parts_of

pytestmark = pytest.mark.filterwarnings("ignore:.*Casting input x")  # of a scalar Box in a vector env

MACHINE = "env._target_=mixed_envs.Machine env.action_mask=info env.copies=independent"
OBSERVED = "env._target_=mixed_envs.Machine env.kwargs.mask=observed env.action_mask=none env.copies=independent"
TAKE_THEM = ["ppo", "a2c", "vpg", "reinforce", "trpo", "acktr", "sil"]


def brief(algo, env=MACHINE):
    return quick(algo, "discrete").replace("env=cartpole env.max_episode_steps=23", env) + " steps=96"


def test_a_row_holds_the_choices_and_then_the_numbers():
    action = ActionSpec(machine_actions()).decode([2, 1, 0, -0.5, 7, 0.25])
    assert map_parts(lambda array: array.tolist(), action) == {"gear": 1, "pump": ([3, 6], [1, 0]), "angle": 0.25}
    assert action in machine_actions()


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(nested_spaces)
def test_any_nesting_decodes_to_members_of_its_space(part):
    spec = ActionSpec(space := Tuple([part]))
    actions = spec.random(3, None, np.random.default_rng(0))
    batch = spec.decode_batch(actions)
    assert all(row in space for row in spec.rows(batch))
    saved = ActionSpec.from_json(json.loads(json.dumps(spec.to_json())))
    for copy in (saved, pickle.loads(pickle.dumps(spec))):
        np.testing.assert_equal(copy.decode_batch(actions), batch)
    np.testing.assert_equal(map_parts(torch.Tensor.numpy, decode(spec, torch.from_numpy(actions))), batch)


def test_the_parts_are_independent():
    def hybrid(probs, mean, std):
        choice = Categorical(torch.tensor([probs]).log())
        return Hybrid(MultiCategorical((choice,)), Gaussian(torch.tensor([[mean]]), torch.tensor([std]).log()))

    pi, other = hybrid([0.25, 0.75], 1.0, 2.0), hybrid([0.5, 0.5], 0.0, 1.0)
    assert pi.mode().tolist() == [[1, 1]]
    assert pi.sample(torch.tensor([[2.0, 0.0, -1.0]])).tolist() == [[0, pytest.approx(-1)]]
    density = 0.25 * math.exp(-0.5) / (2 * math.sqrt(2 * math.pi))
    assert pi.log_prob(torch.tensor([[0.0, 3.0]])).item() == pytest.approx(math.log(density))
    assert pi.entropy().item() == pytest.approx(0.562335 + 2.112086, rel=1e-5)
    assert pi.detach().kl(other).item() == pytest.approx(0.130812 + (2 - math.log(2)), rel=1e-5)


def test_ppo_learns_a_task_that_needs_both_parts_right(train, monkeypatch):
    """The right tool with a force that ignores the thickness would score 4.2, and the right force with any tool 5."""
    monkeypatch.syspath_prepend(EXAMPLES)
    env = "env._target_=my_workshop.Workshop env.action_mask=method env.copies=independent env.num_envs=8"
    fast_learner = "algo.rollout_steps=64 algo.gamma=0 optimizer.lr=3e-3 algo.batch_size=128 model.hidden=[32,32]"
    assert train(f"algo=ppo {env} {fast_learner} steps=16k eval.episodes=10").summary["eval_return"] > 8


VARIANTS = {
    **{algo: brief(algo) for algo in ("reinforce", "trpo", "acktr", "sil")},  # SIL includes A2C's update.
    "lstm": f"{brief('ppo', OBSERVED)} model=lstm model.memory=4",
    "vector": brief("ppo", "env._target_=mixed_envs.machines"),
    "tensor": brief("ppo", "env._target_=mixed_envs.TensorMachine"),
}


@pytest.mark.parametrize("case", VARIANTS)
def test_it_runs_compiled_within_the_mask_and_resumes_exactly(train, case):
    fast, plain = (train(f"{VARIANTS[case]} fast={each}") for each in ("true", "false"))
    assert any("acting" in name for name in fast.summary["compiled"]) and not fast.summary["not_compiled"]
    torch.testing.assert_close(learner_state(fast), learner_state(plain), rtol=1e-3, atol=1e-4)
    half = train(f"{VARIANTS[case]} stop.steps=40")
    assert_same(rlrun.resume(half.run_dir, ["stop.steps=null"], quiet=True).run_dir, fast.run_dir)


def test_every_form_of_the_mask_and_env_workers_train_to_the_same_weights(train):
    ways = [f"{MACHINE} env.kwargs.mask={form}" for form in ("flat", "tuple", "nested")]
    runs = [train(f"{brief('ppo', env)} fast=false") for env in [*ways, OBSERVED, f"{MACHINE} env.workers=2"]]
    assert len({run.summary["weights_sha256"] for run in runs}) == 1


def test_a_repeated_action_is_a_fresh_copy_each_time(train):
    run = train(f"{brief('ppo')} env.kwargs.mask=null env.action_repeat=2 fast=false")
    assert math.isfinite(run.summary["eval_return"])


@pytest.mark.parametrize(
    ("form", "message"), [("misspelt", "has the key 'gears'"), ("short", r"has 2 \+ 2 \+ 3 entries")]
)
def test_a_mask_that_does_not_fit_is_named(train, form, message):
    with pytest.raises((rlrun.Refusal, rlrun.RunFailure), match=message):
        train(f"{brief('ppo')} env.kwargs.mask={form} fast=false")


def test_an_observed_mask_with_its_keys_in_another_order_is_refused():
    actions = ActionSpec(Dict([("b", Discrete(2)), ("x", Box(0, 1)), ("a", Discrete(2))]))
    space = Dict(state=Discrete(2), action_mask=Dict(a=MultiBinary(2), b=MultiBinary(2)))
    with pytest.raises(rlrun.Refusal, match="in the same order: b of size 2, a of size 2"):
        check_mask(ObservationSpec(space), actions)


@pytest.mark.parametrize("algo", ["sac", "dqn", "td3", "acer", "qac"])
def test_other_algorithms_refuse_them_by_name(train, project, algo):
    assert "mixed" not in ALGORITHMS[algo].settings.supports.actions
    with pytest.raises(rlrun.Refusal, match=rf"algo={algo} takes .* has mixed ones: Dict.* Use algo=ppo, mappo, a2c"):
        train(f"algo={algo} {MACHINE}")
    assert not list(project.iterdir())


def test_a_loaded_and_an_exported_policy_give_actions_of_the_envs_space(train, capsys):
    run = train(f"{brief('ppo')} env.frame_stack=2 optimizer.lr=1e-2 fast=false")
    policy, space = rlrun.load(run.run_dir), machine_actions()
    observations = [play(policy, seed, steps=1)[0][0] for seed in range(3)]
    alone = []
    for obs in observations:
        policy.reset()
        alone.append(policy.act(obs))
    assert all(action in space for action in [*alone, policy.act(observations[0], greedy=False)])
    batch = policy.act_batch(observations)
    assert batch in batch_space(space, 3)
    assert policy.act_batch([])["pump"][0].shape == (0, 2)

    session = export(run.run_dir)
    names = [end.name for end in session.get_outputs()]
    assert names == ["action.gear", "action.pump.0", "action.pump.1", "action.angle", "next_state"]
    inputs = {end.name: np.stack([part(o, end.name) for o in observations]) for end in session.get_inputs()[:-1]}
    outputs = session.run(None, inputs | {"state": np.zeros((3, 3), np.float32)})
    for number, (exported, together) in enumerate(zip(outputs[:-1], parts_of(batch), strict=True)):
        expected = np.stack([list(parts_of(action))[number] for action in alone])
        np.testing.assert_allclose(exported, expected, atol=1e-5, strict=True)
        np.testing.assert_allclose(together, expected, atol=1e-5, strict=True)

    capsys.readouterr()
    assert main(["eval", str(run.run_dir), "episodes=2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["returns"] == run.summary["eval_returns"]


@pytest.mark.slow
def test_it_is_checked_and_swept_through_the_real_command(project):
    report = json.loads(command("check env._target_=mixed_envs.Machine --json").stdout)
    assert set(TAKE_THEM) <= set(report["algorithms"]) and "sac" not in report["algorithms"]
    command(f"-m {brief('ppo')} seed=1,2 fast=false tracking.uri=none eval.every=0 jobs=1")
    assert [summary(file.parent)["status"] for file in project.rglob("metrics.jsonl")] == ["finished"] * 2
