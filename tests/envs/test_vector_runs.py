"""Whole runs on vector envs. No algorithm is given a reset step, a resume is exact, and every command works."""

import json
from itertools import pairwise

import numpy as np
import pytest
import torch
from commands import command, metrics, summary
from every_algorithm import PLAYING_CASES, quick
from vector_envs import is_truncated, length_of

import rlrun
from rlrun.algorithms.base import Algorithm
from rlrun.config.registry import ALGORITHMS
from rlrun.errors import Refusal
from rlrun.training import without_reset_steps

COUNTERS = "env=vector_envs:Counters-v0"
ONE_CASE_EACH = {case.rpartition("-")[0]: case for case in reversed(PLAYING_CASES)}


def on_counters(name, kind="discrete"):
    others = " ".join(word for word in quick(name, kind).split() if not word.startswith("env"))
    return f"{others} {COUNTERS} env.num_envs=3 env.kwargs.continuous={kind == 'continuous'} fast=false"


@pytest.fixture
def rollouts(monkeypatch):
    """Each rollout that an algorithm was given, with its policy's values of the observations at that moment."""
    seen, train_on = [], Algorithm.train_on

    def spy(self, rollout, step):
        values = None
        if "value" in rollout.extras and not self.policy.carry_size:
            obs, is_pqn = {"vector": rollout.obs["vector"][:-1].flatten(0, 1)}, isinstance(self, rlrun.PQN)
            with torch.no_grad():
                values = self.policy.allowed_q(obs).amax(-1) if is_pqn else self.policy.value(obs, None)
        seen.append((rollout, values))
        return train_on(self, rollout, step)

    monkeypatch.setattr(Algorithm, "train_on", spy)
    return seen


def assert_true_steps(rollout):
    obs = rollout.obs["vector"].numpy()
    env, episode, time = np.moveaxis(obs[:-1], -1, 0)
    ended = time + 1 == length_of(env, episode)
    assert np.array_equal(rollout.reward, time + 1) and (time < length_of(env, episode)).all()
    assert np.array_equal(rollout.truncated, ended & is_truncated(env, episode))
    assert np.array_equal(rollout.terminated, ended & ~is_truncated(env, episode))
    assert np.array_equal(obs[1:], np.stack([env, episode + ended, (time + 1) * ~ended], -1))
    assert np.array_equal(rollout.first, obs[..., 2] == 0)
    final = rollout.final_obs
    assert np.array_equal(np.stack([final.time, final.env]), np.nonzero(ended))
    assert np.array_equal(final.obs["vector"], obs[:-1][ended] + [0, 0, 1])


@pytest.mark.parametrize("name", ONE_CASE_EACH)
def test_no_algorithm_is_given_a_reset_step(train, rollouts, name):
    result = train(f"{on_counters(*ONE_CASE_EACH[name].rsplit('-', 1))} steps=150").summary
    assert result["updates"] > 0 and len(rollouts) > 1
    for rollout, _ in rollouts:
        assert_true_steps(rollout)
    if ALGORITHMS[name].settings.keeps_steps:
        assert result["steps"] == sum(rollout.size for rollout, _ in rollouts)
        for (before, _), (after, _) in pairwise(rollouts):
            assert torch.equal(before.obs["vector"][-1], after.obs["vector"][0])
    else:  # Every step is the latest policy's.
        for rollout, values in rollouts:
            torch.testing.assert_close(rollout.extras["value"].flatten(), values)


def test_steps_counts_the_real_steps_of_the_envs(train, monkeypatch):
    import vector_envs

    made, init = [], vector_envs.Counters.__init__
    monkeypatch.setattr(vector_envs.Counters, "__init__", lambda self, **kw: made.append(self) or init(self, **kw))
    assert train(on_counters("ppo")).summary["steps"] == made[0].real_steps


def test_a_recurrent_policy_starts_each_episode_without_memory(train, rollouts):
    train(f"{on_counters('ppo')} model=lstm model.memory=4 steps=150")
    for rollout, _ in rollouts:
        assert_true_steps(rollout)
        assert torch.equal((rollout.carry == 0).all(-1), rollout.first)
        assert rollout.final_obs.carry[rollout.final_obs.env > 0].any(-1).all()


def test_an_env_that_gets_far_ahead_makes_all_start_afresh(train, rollouts, monkeypatch):
    monkeypatch.setattr(without_reset_steps, "LONGEST_LEAD", 5)
    train(f"{on_counters('dqn')} algo.n_step=3")
    breaks = 0
    for (before, _), (after, _) in pairwise(rollouts):
        assert_true_steps(after)
        if not torch.equal(before.obs["vector"][-1], after.obs["vector"][0]):
            breaks += 1
            assert after.first[0].all()
    assert breaks >= 2


CARTPOLE = "env.num_envs=4 env.normalize_obs=true env.normalize_reward=true fast=false"
RESUMED = {
    "ppo-lstm": f"{quick('ppo', 'discrete')} model=lstm model.memory=8 algo.rollout_steps=4 env.backend=vector",
    "dqn-n-step": f"{quick('dqn', 'discrete')} replay=prioritized algo.n_step=3 env.frame_stack=3 env.backend=vector",
    "reinforce": f"{quick('reinforce', 'discrete')} env.backend=vector",
    "ppo-envpool": f"{quick('ppo', 'discrete')} env.backend=envpool env.action_repeat=2",
}


@pytest.mark.parametrize("overrides", RESUMED.values(), ids=RESUMED)
def test_a_resume_is_exact(train, overrides):
    unbroken = train(f"{overrides} {CARTPOLE}").run_dir
    resumed = train(f"{overrides} {CARTPOLE} stop.steps=90").run_dir
    rlrun.resume(resumed, ["stop.steps=200"], quiet=True)
    rlrun.resume(resumed, quiet=True)
    assert [resume["exact"] for resume in summary(resumed)["resumes"]] == [True, True]
    assert summary(resumed)["weights_sha256"] == summary(unbroken)["weights_sha256"]
    assert metrics(resumed) == metrics(unbroken)


def test_a_resume_says_so_when_the_envs_cannot_be_restored(train, rollouts):
    overrides = on_counters("dqn").replace(COUNTERS, "env._target_=vector_envs.Noisy env.kwargs.seeded=false")
    run_dir = train(f"{overrides.replace('env.kwargs.continuous=False', '')} stop.steps=90").run_dir
    before = len(rollouts)
    result = rlrun.resume(run_dir, quiet=True).summary
    assert result["status"] == "finished" and not result["resumes"][0]["exact"]
    assert "randomness or memory" in json.dumps(result["resumes"]) and rollouts[before][0].first[0].all()


@pytest.mark.parametrize("backend", ["vector", "envpool"])
def test_a_loaded_policy_plays_the_episodes_of_the_evaluation(train, backend):
    result = train(f"{quick('ppo', 'discrete')} env.max_episode_steps=200 env.backend={backend} eval.episodes=4")
    policy, returns = rlrun.load(result.run_dir), []
    with policy.make_env() as env:
        for episode in range(4):
            (obs, _), score, over = env.reset(seed=policy.start_episode(episode)), 0.0, False
            while not over:
                obs, reward, terminated, truncated, _ = env.step(policy.act(obs))
                score, over = score + reward, terminated or truncated
            returns.append(score)
    assert returns == result.summary["eval_returns"] and len(set(returns)) > 1


def test_a_simulator_that_can_be_open_once_trains_without_evaluation(train):
    with pytest.raises(Refusal, match=r"Train with eval\.episodes=0"):
        train(f"{on_counters('ppo')} env.copies=one")
    assert train(f"{on_counters('ppo')} env.copies=one eval.episodes=0 steps=1").summary["status"] == "finished"


def test_training_warns_of_what_check_would(train, capsys):
    wrapper = "env.wrappers=[gymnasium.wrappers.vector.NormalizeReward] env.info_keys=[laps] env.kwargs.mode=null"
    train(f"{on_counters('ppo')} {wrapper}")
    log = capsys.readouterr().err
    assert all(text in log for text in ("set env.normalize_reward=true", "names laps", 'no metadata["autoreset_mode"]'))


@pytest.mark.slow
@pytest.mark.parametrize("env", [f"{COUNTERS} env.kwargs.tensors=true", "env=CartpoleSwingup-v1"])
def test_check_play_and_export(train, project, env):
    report = json.loads(command(f"check {env} episodes=1 --json").stdout)
    assert report["seeding_works"] and report["resume_is_exact"] and len(report["returns"]) == 1
    run_dir = train(f"algo=ppo {env} preset=none steps=1 algo.rollout_steps=16 eval.max_steps=9 fast=false").run_dir
    command(f"play {run_dir} video=seen.gif")
    assert (project / "seen.gif").stat().st_size
    if COUNTERS in env:  # An export does not make the env, so one backend stands for both.
        command(f"export {run_dir} out=policy.onnx")
        assert (project / "policy.onnx").stat().st_size
