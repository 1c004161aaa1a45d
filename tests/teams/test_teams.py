"""Several agents with one policy, through real runs."""

import json
from contextlib import closing

import numpy as np
import onnxruntime
import pytest
import team_envs
import torch
from commands import metrics, series
from own.test_dead_code import log_of

import rlrun
from rlrun.cli import main
from rlrun.config.compose import Composer
from rlrun.config.registry import ALGORITHMS
from rlrun.envs import make_envs
from rlrun.errors import Refusal

SMALL = "preset=none env.num_envs=2 algo.rollout_steps=8 algo.batch_size=24 algo.epochs=2 model.hidden=[8]"
WANDER = f"algo=mappo env=pettingzoo env.id=team_envs:Wander {SMALL} env.normalize_obs=true steps=160"
BRIEF = f"env=pettingzoo {SMALL} steps=32 fast=false"
VALUES = (
    "preset=plain env=pettingzoo env.num_envs=2 algo.rollout_steps=16 algo.batch_size=96 algo.epochs=10 "
    "model.hidden=[16] optimizer.lr=linear:2e-2:0 algo.gamma=0.5 steps=1500"
)


def value_of(policy, **obs):
    with torch.no_grad():
        return policy.network.value({key: torch.tensor(entry).float() for key, entry in obs.items()}, None).numpy()


@pytest.mark.parametrize(("ending", "score"), [("", 10 / 3), ("env.kwargs.close=3", 7 / 3)])
def test_values_of_agents_that_arrive_and_leave(train, ending, score):
    result = train(f"algo=ppo env.id=team_envs {VALUES} env.info_keys=[left_at] {ending}")
    steps_left = np.arange(1, 6)
    values = value_of(rlrun.load(result), vector=np.eye(6)[steps_left])
    assert values == pytest.approx(2 * (1 - 0.5**steps_left), abs=0.05)
    assert result.summary["eval_return"] == pytest.approx(score)
    assert list(series(result.run_dir, "train/return").values())[-1] == pytest.approx(score)
    assert list(series(result.run_dir, "train/info/left_at").values())[-1] == pytest.approx(8 / 3 if ending else 11 / 3)
    length = 3 if ending else 5  # A step is one of the whole env.
    assert result.summary["episodes"] == 2 * (result.summary["steps"] // 2 // length)


def test_returns_are_the_mean_over_agents_that_took_part(train):
    shifts = f"env=pettingzoo env.id=team_envs {SMALL} steps=16 fast=false env.kwargs.shifts=[[0,4],[1,2],[9,10]]"
    assert train(shifts).summary["eval_return"] == pytest.approx((4 + 1) / 2)
    assert train(f"{shifts} eval.max_steps=3").summary["eval_return"] == pytest.approx((3 + 1) / 2)
    assert train(f"{shifts} env.max_episode_steps=2").summary["eval_return"] == pytest.approx((2 + 1) / 2)


@pytest.mark.parametrize(("env", "heads"), [("Coin", [0, 1]), ("CoinInState", [1, 0, 0])])
def test_mappos_critic_knows_what_the_agent_cannot_see(train, env, heads):
    policy = rlrun.load(train(f"algo=mappo env.id=team_envs:{env} {VALUES}"))
    values = value_of(policy, vector=[[0], [0]], state_vector=np.outer([-1, 1], heads))
    assert values == pytest.approx([0, 1], abs=0.05)
    assert policy.act(np.zeros(1)).shape == (1,)


def test_agents_learn_different_actions_by_their_ids_and_keep_to_masks(train):
    result = train(f"algo=ppo env.id=team_envs:Wander env.agent_id=true {VALUES} algo.gamma=0")
    policy, observations = rlrun.load(result), dict.fromkeys(range(3), np.zeros(2))
    assert policy.act(observations) == {0: 0, 1: 1, 2: 2}
    assert policy.act({1: np.zeros(2)}, info={1: {"action_mask": [0, 0, 1]}}) == {1: 2}


@pytest.mark.parametrize("extra", ["env.frame_stack=2", "model=lstm model.memory=4 fast=false"])
def test_resume_is_exact(train, extra):
    whole = train(f"{WANDER} {extra} steps=640 env.num_envs=1")
    half = train(f"{WANDER} {extra} steps=640 env.num_envs=1 stop.steps=400")
    resumed = rlrun.resume(half.run_dir, ["stop.steps=null"], quiet=True)
    assert resumed.summary["weights_sha256"] == whole.summary["weights_sha256"]


def test_workers_and_the_plain_path_give_the_same_run(train):
    local, plain = train(WANDER), train(f"{WANDER} fast=false")
    assert "PPO's update" in local.summary["compiled"]
    for name, weights in rlrun.load(local).network.state_dict().items():
        assert weights.numpy() == pytest.approx(rlrun.load(plain).network.state_dict()[name].numpy(), abs=1e-3)
    half = train(f"{WANDER} env.workers=2 stop.steps=80 eval.episodes=0")
    resumed = rlrun.resume(half.run_dir, ["stop.steps=null"], quiet=True)
    assert resumed.summary["weights_sha256"] == local.summary["weights_sha256"]


def test_a_recurrent_policy_learns_from_the_memory_that_it_acted_with(train):
    frozen = "optimizer.lr=0 algo.epochs=1 env.normalize_obs=false fast=false model=lstm model.memory=4"
    result = train(f"algo=ppo env=pettingzoo env.id=team_envs {SMALL} steps=160 {frozen} model.init=uniform")
    assert max(row.get("diagnostics/kl", 0) for row in metrics(result.run_dir)) < 1e-7


@pytest.mark.parametrize("algo", [name for name, entry in ALGORITHMS.items() if not entry.settings.keeps_steps])
def test_every_algorithm_that_is_offered_trains(train, algo):
    env = "env=pettingzoo env.id=team_envs:Wander env.kwargs.mask=observation"
    assert train(f"algo={algo} {env} algo.rollout_steps=8 steps=32 fast=false").summary["updates"]


def test_mixed_actions_keep_to_a_nested_mask(train):
    result = train(f"algo=mappo env.id=team_envs:Tools {BRIEF} eval.greedy=false")
    assert result.summary["train_return"] == result.summary["eval_return"] == 1
    actions = rlrun.load(result).act({"blind": np.zeros(1)}, info={"blind": {"action_mask": {"tool": [0, 0, 1]}}})
    assert actions["blind"]["tool"] == 2


def test_the_joined_state_forgets_an_agent_as_soon_as_it_is_truncated():
    overrides = "algo=mappo env=pettingzoo env.id=team_envs:Recalled env.kwargs.shifts=[[0,3],[0,1]]"
    with closing(make_envs(Composer().compose(overrides.split()).settings.env, num_envs=1)) as envs:
        envs.reset({0: 0})
        step = envs.step(np.zeros(2, int))
    assert step.truncated.tolist() == [False, True]
    assert np.flatnonzero(step.final_obs[1]["state_vector"]).tolist() == [2, 6 + 0]  # steps left, one-hot
    assert np.flatnonzero(step.obs["state_vector"][0]).tolist() == [2]


def test_an_image_as_the_state_brings_no_warning(train):
    result = train(f"algo=mappo env.id=team_envs:Filmed {BRIEF}")
    assert rlrun.load(result).act({"worker_0": 5}).keys() == {"worker_0"}
    assert "pixels" not in log_of(result)


def test_an_unknown_agent_is_named(train):
    policy = rlrun.load(train(f"env.id=team_envs {BRIEF}"))
    with pytest.raises(ValueError, match="'worker_7' is not one of this policy's agents"):
        policy.act({"worker_0": 5, "worker_7": 5})


def test_a_sweep_compares_ippo_with_mappo(project):
    base = f"env.id=team_envs {BRIEF} tracking.uri=none eval.episodes=2 jobs=1"
    sweep = rlrun.sweep(base.split(), over={"algo": ["ppo", "mappo"]})
    assert rlrun.compare(sweep.run_dir).table["iqm"].tolist() == pytest.approx([10 / 3] * 2)


def test_eval_play_and_export_agree(train, capsys):
    run = train(f"{WANDER} env.frame_stack=2 eval.greedy=false").run_dir
    returns = json.loads((run / "summary.json").read_text())["eval_returns"]
    capsys.readouterr()
    assert main(["eval", str(run), "episodes=2", "env.num_envs=2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["returns"] == returns
    assert main(["play", str(run), "episodes=2", "video=team.gif"]) == 0
    assert f"Episode 2: return {returns[1]:.2f}" in capsys.readouterr().out

    policy, env = rlrun.load(run), team_envs.Wander()
    observations, infos = env.reset(seed=policy.start_episode(0))
    earned = {}
    while env.agents:
        observations, rewards, _, _, infos = env.step(policy.act(observations, greedy=False, info=infos))
        earned |= {agent: earned.get(agent, 0) + rewards.get(agent, 0) for agent in {*rewards, *env.agents}}
    assert np.mean(list(earned.values())) == pytest.approx(returns[0])

    assert main(["export", str(run), "out=team.onnx"]) == 0
    inputs = [each.name for each in onnxruntime.InferenceSession("team.onnx").get_inputs()]
    assert inputs == ["obs.observation", "obs.action_mask", "state"]  # the frame stack's, and not the env's


def test_an_env_that_only_returns_pictures_plays_in_a_window(train, capsys, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert main(["play", str(train(f"env.id=team_envs {BRIEF}").run_dir)]) == 0
    assert "return 3.33 in 5 steps" in capsys.readouterr().out


def test_check(project, capsys):
    assert main(["check", "env=pettingzoo", "env.id=team_envs:Wander", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["seeding_works"] and report["resume_is_exact"] and not report["faults"]
    assert report["agents"] == ["0", "1", "2"]
    assert "mappo" in report["algorithms"] and "dqn" not in report["algorithms"]


def test_simple_spread_trains(train):
    result = train(f"algo=mappo env=pettingzoo env.id=mpe2.simple_spread_v3 {SMALL} steps=64 fast=false")
    assert list(series(result.run_dir, "train/length").values()) == [25]
    assert rlrun.load(result).act(np.zeros(18)) in range(5)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("env.id=team_envs:Turns", "turn-based.*aec_to_parallel"),
        ("env.id=pettingzoo.classic.tictactoe_v3", "turn-based"),
        ("env.id=team_envs:Unequal", "(?s)blind has Discrete.2. and seeing has Discrete.3.*PadActionSpace"),
        ("env.id=mpe2.simple_spread_v2", "Did you mean mpe2.simple_spread_v3"),
        ("env.id=team_envs env.kwargs.speed=1", "takes no such argument"),
        ("env.id=team_envs algo=dqn", "Use algo=ppo, mappo"),
        ("env.id=team_envs algo=mappo algo.shared=true", "would show the actor the global state"),
        ("env.id=team_envs env.action_repeat=2", "does not apply to several agents"),
        ("", "needs an id"),
        ("env=gym env._target_=team_envs.Shifts", "Add env=pettingzoo"),
        ("env=gym env.id=mpe2.simple_spread_v3", "Write env=pettingzoo"),
    ],
)
def test_refusals(train, project, overrides, words):
    with pytest.raises(Refusal, match=words):
        train(overrides if overrides.startswith("env=") else f"env=pettingzoo {overrides}")
    assert not list(project.glob("run*"))


def test_the_ways_out_of_the_refusals_work(train):
    assert train(f"env.id=team_envs:rounds_in_parallel {BRIEF}").summary["eval_return"] == 4
    padded = "env.wrappers=[pettingzoo.utils.wrappers.PadActionSpaceParallelV1] env.agent_id=true"
    assert train(f"env.id=team_envs:Unequal {padded} {BRIEF}").summary["updates"]
    padded = "env.wrappers=[pettingzoo.utils.wrappers.PadObservationsParallelV1]"
    assert train(f"env.id=mpe2.simple_adversary_v3 {padded} {BRIEF}").summary["updates"]
