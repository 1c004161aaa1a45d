"""The table of backends, and the rules that all of them share."""

import math
from dataclasses import replace

import numpy as np

from rlrun.envs import backends, local
from rlrun.envs.lookup import spec_of
from rlrun.envs.shaping import clip_reward, lost_life


class DoubledScores(local.LocalEnvs):
    def step(self, action):
        step = super().step(action)
        return step._replace(episodes=[replace(each, score=2 * each.score) for each in step.episodes])


def make_batch(settings, num_envs, *, threads, restorable, watched):
    return DoubledScores(spec_of(settings), settings, range(num_envs), restorable=restorable)


def test_one_entry_gives_training_and_evaluation_a_new_backend(train, monkeypatch):
    entry = backends.Backend(lambda settings: settings.id == "Pendulum-v1", f"{__name__}:make_batch")
    brief = "preset=none steps=16 algo.rollout_steps=16 algo.epochs=1 model.hidden=[8] fast=false"
    overrides = f"env=pendulum env.max_episode_steps=4 {brief}"
    usual = train(overrides).summary
    monkeypatch.setattr(backends, "BACKENDS", {"doubled": entry} | backends.BACKENDS)
    doubled = train(overrides).summary
    for key in ("train_return", "eval_return"):
        assert doubled[key] == 2 * usual[key] != 0


def test_the_last_life_and_a_gained_one_do_not_count_as_lost():
    before, after, expected = [3, 3, 1, 2], [2, 3, 0, 3], [True, False, False, False]
    assert list(map(lost_life, before, after)) == expected
    assert lost_life(np.array(before), np.array(after)).tolist() == expected


def test_clipping_keeps_what_is_not_finite():
    assert list(map(clip_reward, [-7, 0, 1e-60, math.inf])) == [-1, 0, 1, math.inf]
    assert math.isnan(clip_reward(math.nan))
