"""What `data` puts into a replay: every recorded transition, and nothing else."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
from every_algorithm import quick
from recorded_envs import KEEP, Detour, KeepAlgorithm, Ledger
from small_data import play, save

import rlrun
from rlrun.config.registry import ALGORITHMS
from rlrun.settings.off_policy import OffPolicySettings

LEDGER = "env=recorded_envs:Ledger-v0"
COLLECT = f"algo=td3 {LEDGER} algo.random_steps=10k algo.learning_starts=10k"  # at random, with no update


def held():
    """The replay's observations, actions in the env's units, rewards, flags and next observations."""
    all_of = KeepAlgorithm.held
    columns = all_of.obs["vector"], 6 + 4 * all_of.action[:, 0], all_of.reward[0]
    return [each.numpy() for each in (*columns, all_of.terminated[0], all_of.truncated[0], all_of.next_obs["vector"])]


def assert_steps_of_the_ledger(count, cuts=0):
    """Each is one that the env takes, and none is there twice. At most `cuts` episodes are truncated early."""
    stack, action, reward, terminated, truncated, next_stack = held()
    name, time, _ = stack[:, -3:].T
    assert len({*zip(name, time, strict=True)}) == len(name) == count
    np.testing.assert_allclose(action, reward, rtol=1e-6)
    assert np.array_equal(terminated, (name < 0.5) & (time == 2)) and terminated.any()
    assert truncated[time == 4].all() and truncated[time < 4].sum() <= cuts
    expected = np.column_stack([stack[:, 3:], name, time + 1, reward])
    assert np.array_equal(next_stack[~terminated], expected[~terminated])
    if stack.shape[1] > 3:  # An earlier frame is the episode's own, or padding.
        is_own = (stack[:, -6] == name) & (stack[:, -5] == time - 1)
        assert not stack[~is_own, :-3].any() and (~is_own).sum() <= (time == 0).sum() + cuts


@pytest.mark.parametrize(("learner", "lanes", "frames"), [("algo=iql", 1, 1), ("algo=td3 env.num_envs=7", 7, 3)])
def test_a_minari_data_set_arrives_step_for_step(learn, learner, lanes, frames):
    steps = save("ledger-v0", play(Ledger(), 1200), like=Ledger()).total_steps
    learn(f"{learner} {LEDGER} data=ledger-v0 env.frame_stack={frames} {KEEP}")
    assert_steps_of_the_ledger(steps - steps % lanes, cuts=2 * (lanes - 1))


def test_a_replay_that_has_wrapped_round_arrives_step_for_step(learn):
    source = learn(f"{COLLECT} env.num_envs=3 steps=402 replay.capacity=300 env.frame_stack=2")
    learn(f"algo=iql data={source.run_dir} {KEEP}")
    assert_steps_of_the_ledger(300, cuts=3)


def test_a_data_set_is_named_by_its_id_folder_or_file_and_brings_its_env(learn, minari_root):
    steps = save("lab/ledger-v0", play(Ledger(), 40), env=gym.make("Ledger-v0", high=10)).total_steps
    for name in ("lab/ledger-v0", minari_root / "lab/ledger-v0", minari_root / "lab/ledger-v0/data/main_data.hdf5"):
        run = learn(f"algo=bc data={name} {KEEP}")
        assert_steps_of_the_ledger(steps)
    env = rlrun.load(run).settings.env
    assert (env.id, env.kwargs) == ("Ledger-v0", {"high": 10})


def test_states_are_standardised_by_the_data_alone(learn):
    episodes = play(Ledger(), 1500)
    save("ledger-v0", episodes, like=Ledger())
    moments = rlrun.load(learn("algo=td3_bc data=ledger-v0")).network.normalizer.moments
    seen = np.concatenate([episode.observations[:-1] for episode in episodes]).astype(float)
    np.testing.assert_allclose(moments.mean, seen.mean(0), rtol=1e-5)
    np.testing.assert_allclose(moments.deviation(), seen.std(0), rtol=1e-5)


def test_the_range_of_returns_leaves_out_episodes_that_a_replay_holds_in_part(learn):
    source = learn(f"{COLLECT} env.num_envs=8 steps=400 replay.capacity=300")
    learn(f"algo=iql data={source.run_dir} algo.return_range=1000 {KEEP}")
    obs, _, reward, *_ = held()
    episodes = {name: reward[obs[:, 0] == name] for name in obs[:, 0]}
    returns = [rewards.sum() for name, rewards in episodes.items() if len(rewards) == (3 if name < 0.5 else 5)]
    assert min(map(sum, episodes.values())) < min(returns)
    assert float(KeepAlgorithm.algorithm.advantage_scale) == pytest.approx(1000 / np.ptp(returns))


def test_rewards_are_clipped_as_an_envs_are(learn):
    save("ledger-v0", play(Ledger(), 50), like=Ledger())
    learn(f"algo=iql data=ledger-v0 env.clip_reward=true {KEEP}")
    assert set(held()[2]) == {1}


def test_an_online_replay_keeps_the_newest_and_says_so(cli):
    episodes = play(Ledger(), 200)
    save("ledger-v0", episodes, like=Ledger())
    tiny = "fast=false steps=2 replay.capacity=20 eval.episodes=0 tracking.uri=none"
    assert "keeps the newest 20." in cli(f"{COLLECT} data=ledger-v0 {tiny} {KEEP}")
    assert np.array_equal(held()[0], np.concatenate([episode.observations[:-1] for episode in episodes])[-20:])


ONLINE = [
    name
    for name, entry in ALGORITHMS.items()
    if issubclass(entry.settings, OffPolicySettings) and not entry.settings.supports.offline
]


@pytest.mark.slow
@pytest.mark.parametrize("name", ONLINE)
def test_every_off_policy_algorithm_starts_with_the_data(train, name):
    continuous = "discrete" not in ALGORITHMS[name].settings.supports.actions
    save("detour-v0", play(Detour(continuous), 60), like=Detour(continuous))
    small = quick(name, "discrete").replace("env=cartpole", "env=recorded_envs:Detour-v0")
    run = train(f"{small} env.kwargs.continuous={continuous} data=detour-v0 steps=48 fast=false eval.episodes=0")
    assert run.summary["status"] == "finished" and run.summary["updates"] > 0
    assert run.metrics()["count/replay_size"].iloc[-1] > 100  # The run has only 48 steps of its own.


@pytest.mark.slow
def test_hindsight_gets_the_goals_that_episodes_ended_in(learn):
    goals = "env._target_=goal_envs.Corridor env.max_episode_steps=6 replay=hindsight"
    source = learn(f"algo=dqn {goals} steps=200")
    learn(f"algo=iql data={source.run_dir} replay=hindsight replay.share=1 replay.strategy=final {KEEP}")
    relabelled = KeepAlgorithm.held
    first, second = relabelled.next_obs["vector"].T
    assert len(first) == 200 and (first == second).sum() >= source.summary["episodes"]
    assert relabelled.terminated[0, first == second].all()

    plain = learn(f"algo=dqn {goals} replay=uniform")
    with pytest.raises(rlrun.Refusal, match="lacks the goals that its episodes ended in"):
        learn(f"algo=iql data={plain.run_dir} replay=hindsight")
    with pytest.raises(rlrun.Refusal, match="env=none has no env to take it from"):
        learn(f"algo=iql data={source.run_dir} replay=hindsight env=none")


@pytest.mark.parametrize(
    "learner", ["algo=iql env=none algo.return_range=5 replay=prioritized", f"algo=td3 {LEDGER} algo.learning_starts=0"]
)
def test_a_resume_is_exact_after_the_data_has_gone(learn, minari_root, learner):
    save("ledger-v0", play(Ledger(), 100), like=Ledger())
    unbroken, stopped = (learn(f"{learner} data=ledger-v0 steps=35 {stop}") for stop in ("", "stop.steps=20"))
    shutil.rmtree(minari_root)
    resumed = rlrun.resume(stopped.run_dir, quiet=True).summary
    assert stopped.summary["updates"] == 20 and resumed["updates"] == 35 and resumed["resumes"][0]["exact"]
    assert resumed["weights_sha256"] == unbroken.summary["weights_sha256"]
