"""Gymnasium's vector envs as a backend: what they answer in each autoreset mode, and what is refused."""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from vector_envs import is_truncated, length_of

from rlrun.config.compose import Composer
from rlrun.config.env_ids import env_values
from rlrun.envs import make_env
from rlrun.envs.base import NotRestorable
from rlrun.envs.vector import action_log, batch
from rlrun.envs.vector.arrays import encode_batch, observation_row
from rlrun.errors import Refusal, RunFailure
from rlrun.spaces import ObservationSpec

COUNTERS, GYMNASIUMS = "vector_envs.Counters", "vector_envs.gymnasiums"
ASYNC = {"kind": "AsyncVectorEnv", "copies": True}
BY_MASK = {
    "disabled": (COUNTERS, {"mode": "Disabled"}),
    "disabled-torch": (COUNTERS, {"mode": "Disabled", "tensors": True}),
    "next-mask": (COUNTERS, {"mask": True}),
    "same-mask": (COUNTERS, {"mode": "SameStep", "mask": True}),
    "sync-next": (GYMNASIUMS, {}),
    "sync-same": (GYMNASIUMS, {"mode": "SameStep"}),
    "async-next": (GYMNASIUMS, ASYNC),
    "async-same": (GYMNASIUMS, ASYNC | {"mode": "SameStep"}),
}
KINDS = BY_MASK | {
    "next": (COUNTERS, {}),
    "next-torch": (COUNTERS, {"tensors": True}),
    "same": (COUNTERS, {"mode": "SameStep"}),
    "same-torch": (COUNTERS, {"mode": "SameStep", "tensors": True}),
    "async-piped": (GYMNASIUMS, ASYNC | {"shared_memory": False}),
}
SEEDS = {0: 1, 1: 2, 2: 3}


@pytest.fixture
def open_kind(make):
    return lambda kind, **options: make(_target_=KINDS[kind][0], kwargs=KINDS[kind][1], num_envs=3, **options)


def real_steps(envs, count):
    """Each env's steps but for its reset steps, as (obs, reward, terminated, truncated, next obs, episode)."""
    obs, steps, resetting = envs.reset(SEEDS)["vector"].tolist(), [[], [], []], [False] * 3
    for _ in range(count):
        step = envs.step(np.zeros(3, int))
        episodes = {episode.env_index: episode for episode in step.episodes}
        assert sorted(step.final_obs) == np.flatnonzero(step.terminated | step.truncated).tolist()
        for env in np.flatnonzero(np.logical_not(resetting)):
            after = step.final_obs[env]["vector"] if env in step.final_obs else step.obs["vector"][env]
            outcome = step.reward[env], step.terminated[env], step.truncated[env]
            steps[env].append((obs[env], *outcome, after.tolist(), episodes.pop(env, None)))
        assert not episodes
        obs, resetting = step.obs["vector"].tolist(), envs.late_resets[-1] if envs.late_resets else resetting
    return steps


@pytest.mark.parametrize("kind", KINDS)
def test_every_mode_gives_the_true_steps_and_last_observations(open_kind, kind):
    envs = open_kind(kind, frame_stack=2, info_keys=["time"])
    assert (envs.late_resets is not None) == (kind in ("next", "next-torch", "async-piped"))
    for _ in range(2):  # A reset also clears what is pending.
        for env, steps in enumerate(real_steps(envs, 25)):
            episode = time = 0
            for obs, reward, terminated, truncated, after, finished in steps:
                assert obs == ([env, episode, time - 1] if time else [0, 0, 0]) + [env, episode, time]
                assert (reward, after) == (time + 1, [env, episode, time, env, episode, time + 1])
                time, cut = time + 1, is_truncated(env, episode)
                if time < length_of(env, episode):
                    assert not (terminated or truncated or finished)
                    continue
                assert (terminated, truncated) == (not cut, cut)
                assert (finished.score, finished.length, finished.info) == (sum(range(time + 1)), time, {"time": time})
                episode, time = episode + 1, 0
            assert episode >= 3


@pytest.mark.parametrize("kind", [kind for kind in BY_MASK if kind != "async-same"])
def test_action_repeat_sums_the_rewards_of_one_episode_and_keeps_to_a_time_limit(open_kind, kind):
    envs = open_kind(kind, action_repeat=3, max_episode_steps=5)
    assert envs.time_limit == 2
    for env, steps in enumerate(real_steps(envs, 12)):
        time = 0
        for (_, episode, start), reward, terminated, truncated, after, finished in steps:
            length = length_of(env, int(episode))
            stop = min(time + 3, length, 5)
            assert (start, after, reward) == (time, [env, episode, stop], sum(range(time + 1, stop + 1)))
            assert terminated == (stop == length and not is_truncated(env, episode))
            assert bool(finished) == (terminated or truncated) == (stop in (length, 5))
            time = 0 if finished else stop


@pytest.mark.parametrize("kind", ["next", "same-torch", "sync-next"])
def test_lost_lives_and_clipping_change_only_what_is_learned(open_kind, kind):
    for steps in real_steps(open_kind(kind, life_loss=True, clip_reward=True), 20):
        for (_, _, time), reward, terminated, _, after, finished in steps:
            assert reward == 1 and after[2] == time + 1
            assert finished.score == sum(range(finished.length + 1)) if finished else terminated == (after[2] % 3 == 0)


@pytest.mark.parametrize("kind", ["next", "same-torch", "disabled", "sync-same", "async-piped"])
def test_a_batch_of_one_is_an_ordinary_env(settings, kind):
    with make_env(settings(_target_=KINDS[kind][0], kwargs=KINDS[kind][1])) as env:
        for _ in range(2):
            assert env.reset(seed=1)[0].tolist() == [0, 0, 0]
            obs, *outcome, info = env.step(1)
            assert (obs.tolist(), outcome, info["time"]) == ([0, 0, 1], [1.0, True, False], 1)


def test_a_batch_is_encoded_as_its_rows_are():
    parts = {
        "colour": spaces.Box(0, 255, (5, 6, 3), np.uint8),
        "stack": spaces.Box(0, 1, (2, 6, 6, 3)),
        "grey": spaces.Box(0, 255, (16, 17), np.uint8),
        "pair": spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(-1, 1, ()), spaces.Box(-1, 1, (2, 2))]),
        "dials": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [0, 5]]),
        "action_mask": spaces.Tuple([spaces.MultiBinary(2), spaces.MultiBinary(3)]),
        "name": spaces.Text(4),
    }
    for space, hide in [(spaces.Dict(parts), [1, "grey"]), *((parts[key], []) for key in list(parts)[:5])]:
        spec, batched = ObservationSpec(space, hide=hide), batch_space(space, 3)
        batched.seed(0)
        frames = encode_batch(spec, raw := batched.sample(), 3)
        for index, row in enumerate(iterate(batched, raw)):
            expected = spec.encode(row)
            np.testing.assert_equal({key: frame[index] for key, frame in frames.items()}, expected)
            np.testing.assert_equal(spec.encode(observation_row(raw, space, index)), expected)


RESTORED = {
    "cartpole": {"id": "CartPole-v1", "backend": "vector", "frame_stack": 2},
    "reseeded": {"id": "CartPole-v1", "backend": "vector", "max_episode_steps": 4},
    "global-generator": {"_target_": "vector_envs.Noisy"},
    "sync": {"_target_": "gymnasium.make_vec", "kwargs": {"id": "Pendulum-v1"}, "max_episode_steps": 7},
    "envpool": {"id": "CartPole-v1", "backend": "envpool", "action_repeat": 2},
    "envpool-reseeded": {"id": "Pendulum-v1", "backend": "envpool", "max_episode_steps": 7},
}


@pytest.mark.parametrize("options", RESTORED.values(), ids=RESTORED)
def test_a_restore_in_mid_episode_is_exact(make, play, monkeypatch, options):
    monkeypatch.setattr(batch, "RESEED_AFTER", 20)
    used, new = make(num_envs=3, **options), make(num_envs=3, **options)
    used.reset(SEEDS)
    play(used, 75)
    state = used.state_dict()
    if "max_episode_steps" in options:  # Their episodes end together.
        assert len(state["logs"]) == 2 and sum(len(log["actions"]) for log in state["logs"]) < 50
    new.load_state_dict(state)
    assert play(new, 40, seed=1) == play(used, 40, seed=1)


def test_what_cannot_be_restored_says_why(make, play, monkeypatch):
    monkeypatch.setattr(action_log, "MOST_STEPS", 30)
    for steps, count, reason in [(10, 3, "randomness or memory"), (11, 3, "too many to keep"), (1, 2, "3 envs were")]:
        used, new = (make(_target_="vector_envs.Noisy", kwargs={"seeded": False}, num_envs=n) for n in (3, count))
        used.reset(SEEDS)
        play(used, steps)
        with pytest.raises(NotRestorable, match=reason):
            new.load_state_dict(used.state_dict())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("mask", "changed the observations of envs outside the mask"),
        ("final_obs", r'must give its last observations in info\["final_obs"\]'),
        ("undeclared", "AutoresetMode.SAME_STEP"),
        ("reward", "one number for each of the 3 envs"),
        ("obs", r"has shape \(3, 2\), but should have \(3, 3\)"),
        ("raises", r"(?s)KeyError: 'no such joint'.*vector_envs\.py"),
    ],
)
def test_an_env_that_breaks_the_api_fails_with_the_cause(make, fault, message):
    with pytest.raises(RunFailure, match=message):
        real_steps(make(_target_="vector_envs.Broken", kwargs={"fault": fault}, num_envs=3), 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "Pendulum-v1", "backend": "vector"}, "has no vector entry point"),
        ({"_target_": "vector_envs.Counter", "backend": "vector"}, "must take the argument num_envs"),
        ({"_target_": "vector_envs.without_argument"}, "must take the argument num_envs"),
        ({"_target_": "vector_envs.Broken", "kwargs": {"fault": "size"}}, "its self.num_envs is 4"),
        ({"_target_": COUNTERS, "kwargs": {"num_envs": 2}}, "Use env.num_envs"),
        ({"_target_": COUNTERS, "kwargs": {"tensor": True}}, "Did you mean tensors"),
        ({"_target_": COUNTERS, "workers": 2}, "env.workers=2 does not apply"),
        ({"_target_": COUNTERS, "worker_timeout": 5}, "env.worker_timeout=5"),
        ({"_target_": COUNTERS, "pixels": True}, "env.pixels=true does not apply"),
        ({"_target_": COUNTERS, "action_mask": "info"}, "Dict observation"),
        ({"_target_": COUNTERS, "action_repeat": 2}, "env.action_repeat=2 needs to reset single envs"),
        ({"_target_": COUNTERS, "max_episode_steps": 2}, "Give it an argument max_episode_steps"),
        ({"_target_": COUNTERS, "wrappers": ["gymnasium.wrappers.FlattenObservation"]}, "takes vector wrappers"),
        (
            {"_target_": "gymnasium.make_vec", "kwargs": {"id": "Acrobot-v1"}, "max_episode_steps": 600},
            "after 500 steps",
        ),
        ({"_target_": COUNTERS, "backend": "envpool"}, "steps EnvPool's own envs"),
        ({"id": "CheetahRun-v0", "backend": "envpool"}, "Did you mean CheetahRun-v1"),
        ({"id": "CartPole-v1", "backend": "envpool", "kwargs": {"batch_size": 1}}, "Use env.num_envs"),
        ({"id": "Hopper-v5", "backend": "envpool", "kwargs": {"frameskip": 1}}, "Did you mean frame_skip"),
        ({"id": "CartPole-v1", "backend": "envpool", "workers": 1}, "env.workers=1 does not apply"),
    ],
)
def test_what_cannot_act_is_refused(make, options, message):
    with pytest.raises(Refusal, match=message):
        make(**options)


def test_vector_wrappers_apply_in_training_and_in_evaluation(make):
    wrappers = [{"_target_": "gymnasium.wrappers.vector.ClipReward", "max_reward": 0.5}]
    for training in (True, False):
        envs = make("vector_envs:Counters-v0", training, wrappers=wrappers)
        envs.reset({0: 0})
        assert envs.step(np.zeros(1, int)).episodes[0].score == 0.5


def test_envpool_steps_as_gymnasium_does_from_the_same_state(make):
    import gymnasium as gym

    envs, reference = make("CartPole-v1", backend="envpool", num_envs=3, max_episode_steps=14), gym.make("CartPole-v1")
    obs, rng, endings = envs.reset(SEEDS)["vector"].copy(), np.random.default_rng(0), set()
    for _ in range(60):
        step = envs.step(actions := rng.integers(2, size=3))
        for env in range(3):
            reference.reset(seed=0)
            reference.unwrapped.state = obs[env].astype(float)
            after = step.final_obs[env]["vector"] if env in step.final_obs else step.obs["vector"][env]
            assert after == pytest.approx(reference.step(actions[env])[0], abs=1e-5) and step.reward[env] == 1
        for episode in step.episodes:
            assert abs(step.obs["vector"][episode.env_index]).max() <= 0.05 and episode.score == episode.length
            assert step.truncated[episode.env_index] == (episode.length == 14)
            endings.add(episode.length == 14)
        obs = step.obs["vector"].copy()
    assert endings == {False, True}


def test_envpool_follows_the_seed(make):
    envs = make("Pendulum-v1", backend="envpool", num_envs=3)
    one, other, again = (envs.reset(dict.fromkeys(range(3), seed))["vector"].copy() for seed in (1, 1000, 1))
    assert np.array_equal(one, again) and len(np.unique(np.concatenate([one, other]), axis=0)) == 6


def test_each_id_of_a_suite_gets_its_option_and_no_other_of_envpools_does():
    from envpool.registration import registry

    library = Composer().library
    selection = library.select("config", {"env": "gym"})
    for task, (module, *_) in registry.specs.items():
        values = env_values(library, selection, task)
        assert (values["family"] == "dm_control") == (module == "envpool.mujoco.dmc"), task
        assert (values["family"] == "minigrid") == task.startswith("MiniGrid-"), task


def test_minigrid_looks_the_same_to_a_network_on_both_backends(make):
    ours, theirs = (make("MiniGrid-Empty-5x5-v0", backend=backend) for backend in ("envpool", "gymnasium"))
    np.testing.assert_equal(ours.reset({0: 0}), theirs.reset({0: 0}))
    for action in (2, 2, 1, 2, 2):
        step, expected = ours.step(np.array([action])), theirs.step(np.array([action]))
        np.testing.assert_equal([step.obs, step.final_obs], [expected.obs, expected.final_obs])
    assert step.terminated[0] and step.reward == pytest.approx(expected.reward)


def test_dm_control_ends_by_truncation_after_500_agent_steps(make, play):
    envs = make("CartpoleSwingup-v1", backend="envpool", action_repeat=2)
    envs.reset({0: 0})
    _, (_, terminated, truncated), _, (episode,) = play(envs, 500)[-1]
    assert (envs.time_limit, episode.length, terminated, truncated) == (500, 500, [0], [1])
    assert envs.observation_spec.space["velocity"].low[0] == -np.inf
