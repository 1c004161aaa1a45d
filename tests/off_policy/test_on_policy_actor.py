"""`algo.on_policy_actor`: QAC's actor learns from each new rollout, and from nothing else."""

import pytest

import rlrun
from rlrun.algorithms.qac import QAC

SMALL = (
    "algo=qac algo.on_policy_actor=true model.hidden=[32] env.num_envs=2 algo.batch_size=32 algo.train_every=20 "
    "algo.gradient_steps=10 algo.tau=0.2 optimizer.lr=linear:0.01:0"
)
actor_batches, rollouts = [], {}


class Watched(QAC):
    def actor_loss(self, batch, pi, noise):
        actor_batches.append(batch)
        return super().actor_loss(batch, pi, noise)


class KeepRollouts(rlrun.Callback):
    def on_start(self, trainer):
        actor_batches.clear()
        rollouts.clear()

    def on_iteration(self, trainer, metrics):
        rollouts[trainer.step] = trainer.rollout


@pytest.mark.parametrize(("random_steps", "learning_starts", "first"), [(60, 0, 80), (0, 80, 100)])
def test_the_actor_steps_once_on_each_rollout_of_its_own(train, random_steps, learning_starts, first):
    waits = f"algo.random_steps={random_steps} algo.learning_starts={learning_starts}"
    own = f"algo._target_={__name__}.Watched callbacks=[{__name__}.KeepRollouts] fast=false"
    train(f"{SMALL} {waits} {own} env=cartpole preset=none env.max_episode_steps=7 steps=140")
    for batch, step in zip(actor_batches, range(first, 141, 20), strict=True):
        rollout, next_obs = rollouts[step], batch.next_obs["vector"].unflatten(0, (10, 2))
        final, goes_on = rollout.final_obs, ~rollout.first[1:]
        assert batch.obs["vector"].equal(rollout.obs["vector"][:-1].flatten(0, 1))
        assert batch.action.equal(rollout.action.flatten()) and batch.reward.equal(rollout.reward.flatten())
        assert next_obs[goes_on].equal(rollout.obs["vector"][1:][goes_on])
        assert len(final.time) and next_obs[final.time, final.env].equal(final.obs["vector"])


@pytest.mark.parametrize(("continuous", "best"), [(False, 1), (True, 0)])
def test_it_solves_a_bandit(train, continuous, best):
    bandit = f"env=tiny_envs:Bandit-v0 env.kwargs.continuous={continuous}"
    run = train(f"{SMALL} {bandit} algo.random_steps=100 algo.learning_starts=100 steps=3000")
    assert run.summary["eval_return"] == pytest.approx(best, abs=0.02)
