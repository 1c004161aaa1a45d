"""Training, evaluation, `rlrun play` and a loaded policy all play alike."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import rlrun
from rlrun.cli import main

GUIDE = Path(__file__).parents[2] / "docs" / "environments.md"
BRIEF = "preset=plain steps=24 algo.rollout_steps=12 algo.epochs=1 model.hidden=[8] fast=false"
LIVES = (
    f"env=deploy.scored_envs:PaysTheAction-v0 env.life_loss=true model=lstm model.memory=4 {BRIEF} optimizer.lr=0.05"
)
BREAKOUT = f"env=breakout env.num_envs=1 env.kwargs.img_height=40 env.kwargs.img_width=40 {BRIEF}"


def scores_of_the_guides_loop(run_dir, capsys):
    section = GUIDE.read_text().partition("## Playing a loaded policy")[2]
    capsys.readouterr()
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1].replace("runs/my_run", str(run_dir)), {})
    return [float(line) for line in capsys.readouterr().out.split()]


def printed_by(arguments, capsys):
    capsys.readouterr()
    assert main(arguments.split()) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("envs", ["", "eval.num_envs=2 env.workers=1"])
def test_a_lost_life_clears_the_memory_wherever_the_policy_plays(train, capsys, envs):  # case 38
    run = train(f"{LIVES} {envs}")
    policy = rlrun.load(run.run_dir)
    one_life = sum(float(policy.act([t], info={"lives": 3})[0]) for t in (1, 2, 3, 4))

    assert run.summary["eval_return"] == pytest.approx(3 * one_life)
    assert scores_of_the_guides_loop(run.run_dir, capsys) == run.summary["eval_returns"]
    assert f"return {3 * one_life:.2f} in 12 steps" in printed_by(f"play {run.run_dir} video=game.gif", capsys)
    remembering = json.loads(printed_by(f"eval {run.run_dir} env.life_loss=false --json", capsys))
    assert abs(remembering["mean"] - 3 * one_life) > 0.02


def test_a_policy_that_is_not_told_of_lost_lives_says_so(train):  # case 38
    policy = rlrun.load(train(LIVES).run_dir)
    with pytest.warns(UserWarning, match=r"act\(obs, info=info\)"):
        policy.act([1])


def test_an_export_says_how_to_clear_its_memory_at_a_lost_life(train, capsys):  # case 38
    run = train(f"{LIVES} env.frame_stack=2")
    printed = printed_by(f"export {run.run_dir} out=policy.onnx", capsys)
    memory = int(re.search(r"At a lost life, set the last (\d+) entries of state to zero", printed)[1])
    session = onnxruntime.InferenceSession("policy.onnx")
    state, score = np.zeros((1, session.get_inputs()[1].shape[1]), np.float32), 0.0
    for t in range(12):
        if t % 4 == 0:
            state[:, -memory:] = 0
        action, state = session.run(None, {"obs": np.float32([[1 + t % 4]]), "state": state})
        score += action.item()
    assert score == pytest.approx(run.summary["eval_return"], abs=1e-4)


def test_a_recurrent_policy_starts_each_life_of_breakout_with_no_memory(train):  # case 38
    policy = rlrun.load(train(f"{BREAKOUT} model=lstm model.memory=4 eval.episodes=0").run_dir)
    blank = []
    policy.network.register_forward_pre_hook(lambda _, inputs: blank.append(not inputs[1].any()))
    policy.evaluate(1)
    in_evaluation = np.flatnonzero(blank).tolist()

    blank.clear()
    env, over = policy.make_env(), False
    obs, info = env.reset(seed=policy.start_episode(0))
    while not over:
        obs, _, over, _, info = env.step(policy.act(obs, policy.greedy, info))
    assert len(in_evaluation) == 5 and np.flatnonzero(blank).tolist() == in_evaluation


@pytest.mark.parametrize(
    "overrides",
    [
        f"{BREAKOUT} eval.episodes=4",
        f"env=pendulum {BRIEF} env.frame_stack=2 env.normalize_obs=true eval.max_steps=9 eval.greedy=false seed=3",
        f"env=bipedal_walker env.num_envs=1 {BRIEF} eval.max_steps=30",
        f"env=deploy.scored_envs:Lottery-v0 {BRIEF}",
    ],
    ids=["breakout", "sampled-and-cut", "walker", "global-rng"],
)
def test_the_guides_loop_earns_the_reported_score(train, capsys, overrides):  # case 39
    run = train(overrides)
    assert len(set(run.summary["eval_returns"])) > 1
    assert scores_of_the_guides_loop(run.run_dir, capsys) == pytest.approx(run.summary["eval_returns"])
