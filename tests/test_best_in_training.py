"""`eval.best_by=train_return`."""

import gymnasium as gym
import pytest
from every_algorithm import CASES
from tiny_envs import Tiny, vector

import rlrun
from rlrun.training.weights import weights_sha256


class Hill(Tiny):
    """Episodes of one step. The first pays 5, numbers 151 to 250 pay 1, and the rest pay nothing."""

    def __init__(self):
        super().__init__()
        self.episodes = 0

    def observe(self):
        return vector(0)

    def play(self, action):
        self.episodes += 1
        return 5.0 * (self.episodes == 1) + (150 < self.episodes <= 250), True, False


gym.register("Hill-v0", entry_point=Hill)
RUN = f"algo=a2c env={__name__}:Hill-v0 env.num_envs=1 algo.rollout_steps=2 algo.entropy_coef=0.1 steps=400 fast=false"


def best_weights(run):
    return weights_sha256(rlrun.load(run.run_dir, checkpoint="best").network.state_dict())


@pytest.mark.parametrize("episodes", [0, 2])
def test_the_best_policy_is_that_of_the_highest_training_return(train, episodes):
    run = train(f"{RUN} eval.best_by=train_return eval.episodes={episodes}")
    at_the_top = train(f"{RUN} stop.steps=250").summary
    assert at_the_top["train_return"] == 1
    assert best_weights(run) == at_the_top["weights_sha256"] != run.summary["weights_sha256"]
    assert run.summary.get("best_step") == (250 if episodes else None)


def test_the_rule_can_change_on_a_resume(train):
    run = train(f"{RUN} stop.steps=100")
    assert rlrun.resume(run.run_dir, ["eval.best_by=train_return", "stop.steps=300"]).summary["best_step"] == 250
    assert rlrun.resume(run.run_dir, ["eval.episodes=3", "stop.steps=340"]).summary["best_step"] == 250


@pytest.mark.parametrize("case", ["bc-discrete", "vae-discrete"])
def test_it_is_refused_where_no_policy_plays_in_training(train, case):
    with pytest.raises(rlrun.Refusal, match="best_by=train_return needs a policy that plays"):
        train(f"{CASES[case]} eval.best_by=train_return")
