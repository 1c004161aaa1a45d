"""Two ranks, as threads joined by gloo, against one process that has the data of both."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.distributed as dist
from every_algorithm import CASES

from rlrun.config.compose import Composer
from rlrun.config.shares import share_of
from rlrun.distributed.group import Group
from rlrun.envs import make_envs
from rlrun.interfaces import eager
from rlrun.kernels.trees import map_tensors
from rlrun.ranks import ALONE
from rlrun.replay.base import Transitions
from rlrun.rollout import FinalObs, map_obs
from rlrun.run.build import build_algorithm
from rlrun.run.compilers import Compilers
from rlrun.run.resolve import resolve
from rlrun.training.collector import Collector

# With this rule and rate, the change of the weights is the clipped gradient itself.
PLAIN_DESCENT = "optimizer=sgd optimizer.lr=1 optimizer.max_grad_norm=0.5 env.num_envs=4 env.max_episode_steps=5"


def side_by_side(*functions):
    with ThreadPoolExecutor(len(functions)) as pool:
        return [future.result() for future in [pool.submit(function) for function in functions]]


@pytest.fixture
def groups(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = dist.HashStore()
    pair = side_by_side(lambda: Group(store, 0, 2), lambda: Group(store, 1, 2))
    yield pair
    for group in pair:
        group.close()


def algorithms(overrides, groups):
    """One that learns alone, one for each rank, and a rollout of the first."""
    settings = Composer().compose(f"{overrides} processes=2 device=cpu".split()).settings
    envs = make_envs(settings.env)
    settings, specs = resolve(settings, envs.observation_spec), (envs.observation_spec, envs.action_spec)
    alone = build_algorithm(settings, *specs, Compilers(), ranks=ALONE)
    shares = [build_algorithm(share_of(settings), *specs, Compilers(), ranks=group) for group in groups]
    collector = Collector(envs, alone.policy, 0, eager)
    collector.reset()
    return alone, shares, collector.collect(16)[0]


def half_of(rollout, rank):
    own, final = rollout.final_obs.env // 2 == rank, rollout.final_obs
    steps = {name: value for name, value in vars(rollout).items() if name != "final_obs"}
    final_obs = FinalObs(final.time[own], final.env[own] % 2, map_obs(final.obs, own), None)
    return replace(rollout, final_obs=final_obs, **map_tensors(lambda rows: rows[:, 2 * rank : 2 * rank + 2], steps))


def networks(algorithm):
    return {name: part.state_dict() for name, part in vars(algorithm).items() if isinstance(part, torch.nn.Module)}


@pytest.mark.parametrize(
    "case", [f"{CASES['ppo-continuous']} algo.batch_size=64 algo.target_kl=1e-4 algo.epochs=3", CASES["a2c-discrete"]]
)
def test_on_policy_ranks_take_the_step_of_one_process_on_the_joined_rollout(groups, case):
    normalised = "algo.normalize_advantages=true env.normalize_obs=true env.normalize_reward=unclipped"
    alone, shares, rollout = algorithms(f"{case} {PLAIN_DESCENT} {normalised}", groups)
    before = map_tensors(torch.clone, alone.policy.state_dict())
    expected = alone.train_on(rollout, 64)
    found = side_by_side(*(lambda rank=rank: shares[rank].train_on(half_of(rollout, rank), 64) for rank in (0, 1)))
    assert not alone.policy.action_head.weight.allclose(before["action_head.weight"], atol=1e-3)
    for share, metrics in zip(shares, found, strict=True):
        torch.testing.assert_close(share.policy.state_dict(), alone.policy.state_dict(), atol=1e-5, rtol=1e-4)
        torch.testing.assert_close(share.reward_normalizer.moments.variance, alone.reward_normalizer.moments.variance)
        assert share.reward_normalizer.largest == rollout.reward.abs().max()
        assert share.updates == alone.updates
        for name in ("loss/value", "diagnostics/gradient_norm"):
            assert metrics[name] == pytest.approx(expected[name], rel=1e-3)


@pytest.mark.parametrize("case", ["dqn-discrete", "sac-continuous"])
def test_off_policy_ranks_take_the_step_of_one_process_on_the_joined_batch(groups, case):
    alone, shares, rollout = algorithms(f"{CASES[case]} {PLAIN_DESCENT}", groups)
    alone.replay.add(rollout)
    sample = alone.replay.sample(16)
    batch, inputs = alone.replay.transitions(sample, 1), alone.update_inputs(sample)

    def update(rank):
        own = slice(8 * rank, 8 * rank + 8)
        rows = (map_obs(batch.obs, own), batch.action[own], *(column[:, own] for column in batch[2:5]))
        half = Transitions(*rows, map_obs(batch.next_obs, own), batch.weight[own])
        shares[rank]._update(half, *(noise[:, own] for noise in inputs))

    alone._update(batch, *inputs)
    side_by_side(lambda: update(0), lambda: update(1))
    for share in shares:
        for name in ("policy", *["critics"] * (case == "sac-continuous")):
            torch.testing.assert_close(networks(share)[name], networks(alone)[name], atol=1e-5, rtol=1e-4)


def test_values_of_any_length_are_gathered(groups):
    values = ["short", np.arange(5000)]
    for gathered in side_by_side(lambda: groups[0].gather(values[0]), lambda: groups[1].gather(values[1])):
        assert gathered[0] == "short" and (gathered[1] == values[1]).all()
