"""What crosses between the CPU and the GPU in each step, and how often the CPU waits."""

from collections import Counter

import pytest
from every_algorithm import CASES, quick

import rlrun


class Counting(rlrun.Callback):
    """Takes the pretend GPU's counts during the last rollout, when every graph has long been captured."""

    def __init__(self, machine):
        self._machine, self._before = machine, Counter()

    def on_iteration(self, trainer, metrics):
        Counting.last = self._machine.counts - self._before
        self._before = self._machine.counts.copy()


@pytest.fixture
def traffic(pretend, project):
    def count(overrides):
        quietly = "device=cuda tracking.uri=none eval.episodes=0 log.every=1M env.normalize_obs=true"
        run = rlrun.train(f"{overrides} {quietly} env.normalize_reward=true".split(), callbacks=[Counting(pretend)])
        assert run.summary["not_compiled"] == []
        return Counting.last

    return count


def test_ppo_waits_once_for_each_action_and_once_for_a_rollouts_metrics(traffic):
    few, many = (traffic(f"{CASES['ppo-continuous']} steps=96 algo.epochs={epochs}") for epochs in (1, 4))
    assert few["waits"] == many["waits"] == 16 + 1
    assert few["downloads"] == many["downloads"] == 16 * 3 + 1  # an action, its log-probability and its value
    assert few["replays"] == 16 + 1 + 2  # acting, bootstrapping and the minibatches
    assert many["uploads"] - few["uploads"] == 3  # each epoch's order


def test_a_tensor_env_waits_no_more_for_a_long_rollout_than_for_a_short_one(traffic):
    overrides = f"{CASES['ppo-continuous']} env.backend=tensor env.max_episode_steps=8 steps=192"
    short, long = (traffic(f"{overrides} algo.rollout_steps={length}") for length in (8, 32))
    assert short["waits"] == long["waits"] == 7  # the checks, the episodes and the metrics
    assert short["downloads"] == long["downloads"]


@pytest.mark.parametrize("case", ["sac-continuous", "td3-continuous", "dqn-discrete", "rainbow-discrete"])
def test_an_update_from_a_uniform_replay_neither_waits_nor_downloads(traffic, case):
    overrides = f"{CASES[case]} replay=uniform steps=64"
    few, many = (traffic(f"{overrides} algo.gradient_steps={updates}") for updates in (2, 6))
    assert few["waits"] == many["waits"] == 2 + 2  # two actions, the replay's original, and the metrics
    assert few["downloads"] == many["downloads"]


def test_priorities_cost_one_wait_after_each_update(traffic):
    overrides = f"{CASES['dqn-discrete']} replay=prioritized steps=64"
    few, many = (traffic(f"{overrides} algo.gradient_steps={updates}") for updates in (1, 3))
    assert many["waits"] - few["waits"] == 2


def test_a_batch_of_pictures_is_gathered_on_the_gpu_if_the_replay_fits(pretend, traffic, capsys):
    overrides = f"{quick('dqn', 'discrete', pixels=True)} env.pixels=24 env.max_episode_steps=1000 steps=64"

    def bytes_an_update():
        few, many = (traffic(f"{overrides} algo.gradient_steps={updates}") for updates in (1, 2))
        return many["upload_bytes"] - few["upload_bytes"]

    assert bytes_an_update() == 16 * (8 + 8 + 4)  # where a step and the next are, and its weight
    pretend.free_bytes = 1000
    assert bytes_an_update() > 2 * 16 * 24 * 24
    assert "The replay stays in the CPU's memory" in capsys.readouterr().out
