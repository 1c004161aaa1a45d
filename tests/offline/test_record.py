"""`rlrun record` writes what the env gave and took, in a form that Minari opens."""

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from recorded_envs import KEEP, KeepAlgorithm

import rlrun
from rlrun.spaces.nesting import map_parts

ANY_POLICY = (
    "algo=ppo preset=none fast=false model.hidden=[8] steps=8 algo.rollout_steps=8 algo.batch_size=8 algo.epochs=1"
)
LEDGER = "env=recorded_envs:Ledger-v0"


def row(batch, index):
    return map_parts(lambda part: part[index], batch)


def assert_repeats_in(env, data):
    """The env, given each episode's seed and actions, gives exactly what was recorded."""
    seeds = [entry["seed"] for entry in data.storage.get_episode_metadata(range(len(data)))]
    assert len(set(seeds)) == len(data)
    for seed, episode in zip(seeds, data.iterate_episodes(), strict=True):
        assert data_equivalence(env.reset(seed=seed)[0], row(episode.observations, 0), exact=True)
        for t in range(len(episode)):
            obs, *outcome, _ = env.step(row(episode.actions, t))
            assert data_equivalence(obs, row(episode.observations, t + 1), exact=True)
            assert outcome == [episode.rewards[t], episode.terminations[t], episode.truncations[t]]
        assert any(outcome[1:])


@pytest.mark.filterwarnings("ignore:.*share an object")  # The env does so on purpose.
def test_minari_opens_the_episodes_and_makes_their_env(train, cli):
    run = train(
        f"{ANY_POLICY} {LEDGER} env.kwargs.high=8 env.normalize_obs=true env.normalize_reward=true env.frame_stack=2"
    )
    printed = cli(f"record {run.run_dir} out=lab/ledger-v0 episodes=8 greedy=false")
    data = minari.load_dataset("lab/ledger-v0")
    assert list(minari.list_local_datasets()) == ["lab/ledger-v0"] and data.total_episodes == 8
    assert_repeats_in(data.recover_environment(), data)
    assert data.recover_environment().action_space == data.action_space == gym.spaces.Box(2, 8, (1,))

    endings = {(len(each.observations), each.terminations[-1], each.truncations[-1]) for each in data}
    assert endings == {(4, True, False), (6, False, True)}
    actions = np.concatenate([episode.actions for episode in data])
    assert 2 <= actions.min() < 4 and 6 < actions.max() <= 8
    assert f"{data.total_steps} steps; 8 episodes with a return of {actions.sum() / 8:.2f}" in printed


def test_the_actions_are_the_policys_and_the_episodes_depend_on_the_seed_alone(train, cli):
    run = train(f"{ANY_POLICY} {LEDGER}")
    for name, more in {"a": "", "b": "", "c": "seed=1", "cut": "max_steps=2"}.items():
        cli(f"record {run.run_dir} out={name}-v0 episodes=1 {more}")
    a, b, c, cut = (minari.load_dataset(f"{name}-v0")[0] for name in ("a", "b", "c", "cut"))
    assert np.array_equal(a.observations, b.observations) and a.observations[0, 0] != c.observations[0, 0]
    assert (cut.terminations.tolist(), cut.truncations.tolist()) == ([False, False], [False, True])
    policy = rlrun.load(run)
    assert np.array_equal([policy.act(obs) for obs in a.observations[:-1]], a.actions)
    assert policy.make_env().reset(seed=policy.start_episode(0))[0][0] != a.observations[0, 0]


def test_pictures_lose_nothing_on_the_way_out_or_in(train, learn, cli):
    run = train(f"{ANY_POLICY} env=own_envs:Pictures-v0 model=mlp")
    cli(f"record {run.run_dir} out=pictures-v0 episodes=2")
    data = minari.load_dataset("pictures-v0")
    assert_repeats_in(gym.make("Pictures-v0"), data)
    learn(f"algo=bc data=pictures-v0 model=mlp steps=1 algo.batch_size=2 replay.capacity=8 {KEEP}")
    recorded = np.concatenate([episode.observations[:-1] for episode in data])
    assert np.array_equal(KeepAlgorithm.held.obs["image"].permute(0, 2, 3, 1), recorded)


def test_masks_and_mixed_actions_are_recorded_and_cloned(train, learn, cli):
    run = train(f"{ANY_POLICY} env=mixed_envs:Machine-v0")
    cli(f"record {run.run_dir} out=machine-v0 episodes=2 greedy=false")
    clone = learn(f"algo=bc data=machine-v0 eval.episodes=1 {KEEP}")  # The env fails on an action that is masked.
    assert clone.summary["status"] == "finished"
    decoded = rlrun.load(run).action_spec.decode_batch(KeepAlgorithm.held.action.numpy()[:7])
    assert data_equivalence(decoded, minari.load_dataset("machine-v0")[0].actions)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("out=taken-v0 episodes=1", "out=taken-v0 already exists"),
        ("out=unversioned episodes=1", "not a Minari id"),
        ("episodes=1", "out is missing"),
        ("out=new-v0", "episodes is missing"),
        ("out=new-v0 episodes=0", "at least 1"),
    ],
)
def test_a_bad_request_is_refused(cli, minari_root, arguments, cause):
    (minari_root / "taken-v0").mkdir(parents=True)
    assert cause in cli(f"record run {arguments}", expect=2)


def test_an_env_that_fails_leaves_no_data_set(train, cli, minari_root):
    run = train(f"{ANY_POLICY} env=tiny_envs:Faulty-v0 env.kwargs.at=25 eval.episodes=0")
    assert "the gearbox fell out" in cli(f"record {run.run_dir} out=lab/faulty-v0 episodes=5", expect=1)
    assert not list(minari_root.iterdir())


def test_several_agents_are_refused(train, cli):
    run = train(f"{ANY_POLICY} env=pettingzoo env.id=team_envs:Coin")
    assert "a run of several agents" in cli(f"record {run.run_dir} out=team-v0 episodes=1", expect=2)
