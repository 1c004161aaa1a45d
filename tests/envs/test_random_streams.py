"""Envs that draw from `np.random`, `random` or torch."""

import random

import numpy as np
import pytest
import torch
from commands import summary

import rlrun
from rlrun.envs.base import NotRestorable

GAMBLER = "everyday_envs:Gambler-v0"
BRIEF = f"env={GAMBLER} env.num_envs=2 steps=1200 algo.rollout_steps=300 algo.epochs=1 model.hidden=[8] fast=false"


@pytest.mark.parametrize("stream", ["numpy", "python", "torch"])
def test_draws_follow_the_seed_whatever_else_draws_and_replay_exactly(make, play, stream):  # case 34
    first, second, restored = (make(GAMBLER, kwargs={"stream": stream}, num_envs=2) for _ in range(3))
    obs = first.reset({0: 0, 1: 1})["vector"].copy()
    assert (obs[0] != obs[1]).all()
    expected = play(first, 600)
    np.random.rand(), random.random(), torch.rand(1)
    second.reset({0: 0, 1: 1})
    assert play(second, 600) == expected
    restored.load_state_dict(first.state_dict())
    assert play(restored, 300) == play(first, 300)


def test_an_env_leaves_the_streams_of_its_process_alone(make, play):  # case 34
    np.random.seed(1)
    expected = np.random.rand()
    np.random.seed(1)
    envs = make(GAMBLER)
    envs.reset({0: 0})
    play(envs, 300)
    assert np.random.rand() == expected


def test_what_a_module_draws_on_import_is_the_same_in_every_worker(make):  # case 34
    obs = make("everyday_envs:Imported-v0", num_envs=2, workers=2).reset({0: 0, 1: 1})["vector"]
    assert obs[0] == obs[1]


def test_a_first_draw_that_comes_late_is_noticed_by_a_restore(make, play):  # case 34
    used, restored = (make(GAMBLER, kwargs={"first_draw": 260}) for _ in range(2))
    used.reset({0: 0})
    play(used, 270)
    with pytest.raises(NotRestorable):
        restored.load_state_dict(used.state_dict())


def test_one_seed_gives_one_result_with_workers_and_over_a_resume(train):  # case 34
    unbroken, other_seed = train(BRIEF), train(f"{BRIEF} seed=5")
    stopped = train(f"{BRIEF} env.workers=1 stop.steps=600")
    rlrun.resume(stopped.run_dir, ["env.workers=0"], quiet=True)
    resumed = summary(stopped.run_dir)
    assert resumed["resumes"][0]["exact"]
    assert resumed["weights_sha256"] == unbroken.summary["weights_sha256"]
    assert (
        resumed["eval_returns"] == unbroken.summary["eval_returns"] == rlrun.load(unbroken.run_dir).evaluate(2).returns
    )
    biases = [rlrun.load(run.run_dir).make_env().unwrapped.bias for run in (unbroken, stopped, other_seed)]
    assert biases[0] == biases[1] != biases[2]
