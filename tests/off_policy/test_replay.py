import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from replay_bench import Bench

from rlrun.errors import Refusal
from rlrun.replay.sum_tree import SumTree
from rlrun.replay.uniform import Sample
from rlrun.training.checkpoints import Checkpoints


def test_numbered_frames_past_the_wrap_equal_those_of_a_naive_buffer():
    bench = Bench("env=tiny_envs:NumberedFrames-v0 env.frame_stack=4 replay.capacity=12")
    for step in range(1, 41):
        bench.collect(1)
        assert len(bench.replay) == min(step, 12)
        bench.check_every_window()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    env=st.sampled_from(
        ["NumberedFrames-v0", "Counter-v0", "Lives-v0 env.life_loss=true", "Recall-v0 env.max_episode_steps=3"]
    ),
    kind=st.sampled_from(["uniform", "prioritized"]),
    num_envs=st.integers(1, 3),
    stack=st.integers(1, 4),
    window=st.integers(1, 4),
    capacity=st.integers(12, 40),
    lengths=st.lists(st.integers(1, 30), min_size=2, max_size=5),
)
def test_any_windows_equal_those_of_a_naive_buffer(env, kind, num_envs, stack, window, capacity, lengths):
    options = f"env.num_envs={num_envs} env.frame_stack={stack} replay={kind} replay.capacity={capacity}"
    bench = Bench(f"env=tiny_envs:{env} {options}", window)
    for length in lengths:
        bench.collect(length)
        bench.check_every_window()


def test_a_counters_replay_holds_no_reset_as_a_step():
    bench = Bench("env=tiny_envs:Counter-v0 env.num_envs=2")
    bench.collect(30)
    batch = bench.replay.transitions(bench.replay.sample(500), 1)
    obs, next_obs, goes_on = batch.obs["vector"][:, 0], batch.next_obs["vector"][:, 0], ~batch.terminated[0]
    assert len(bench.replay) == 60 and batch.reward.eq(1).all() and set(obs.tolist()) == {0, 1, 2}
    assert goes_on.equal(obs < 2) and next_obs[goes_on].equal(obs[goes_on] + 1)


def test_real_atari_stacks_are_rebuilt_across_lost_lives_and_time_limits_from_one_frame_a_step():
    bench = Bench("env=breakout env.num_envs=2 env.max_episode_steps=70 replay=prioritized replay.capacity=10k", 2)
    bench.collect(160)
    assert all(any(step[flag].any() for step in bench.naive) for flag in (3, 4))
    bench.check_every_window()
    store = bench.replay.store
    arrays = [*store.rows.columns.values(), *store.endings.ring.columns.values(), bench.replay.tree.leaves]
    assert sum(array.nbytes for array in arrays) == pytest.approx(71e6, rel=0.01)
    assert 84 * 84 < store.transition_bytes <= 7300


def test_a_capacity_that_cannot_fit_is_refused_with_the_estimate(train, project):
    with pytest.raises(Refusal, match=r"7,0\d\d GB of that is for the replay, with replay.capacity=1000000000"):
        train("algo=dqn env=breakout replay.capacity=1G")
    assert not list(project.iterdir())


def test_an_episode_abandoned_by_a_fresh_start_counts_as_truncated():
    bench = Bench("env=tiny_envs:NumberedFrames-v0 env.frame_stack=3 env.num_envs=2", window=2)
    bench.collect(7)
    bench.collector.reset()
    bench.naive[-1][4][:] = True
    bench.collect(4)
    bench.check_every_window()


@pytest.mark.parametrize("capacity", [10, 30, 90])
def test_a_prefill_keeps_the_newest_steps_that_fit(tmp_path, capacity):
    bench = Bench("env=tiny_envs:NumberedFrames-v0 env.frame_stack=4 replay=prioritized replay.capacity=30")
    bench.collect(48)
    Checkpoints(tmp_path).save(48, bench.replay.state_dict())
    bench.replay = bench.new_replay(capacity=capacity)
    bench.replay.prefill(Checkpoints(tmp_path).load(), "the other run")
    assert len(bench.replay) == min(capacity, 30)
    bench.check_every_window()
    bench.collect(5)
    bench.check_every_window()


def test_checkpoints_write_only_new_rows_and_delete_those_no_longer_needed(tmp_path):
    bench, checkpoints = (
        Bench("env=tiny_envs:NumberedFrames-v0 env.frame_stack=2 replay.capacity=25"),
        Checkpoints(tmp_path),
    )
    seen = {}
    for step in range(10, 101, 10):
        bench.collect(10)
        checkpoints.save(step, bench.replay.state_dict())
        now = {path.name: path.stat().st_ino for path in tmp_path.glob("chunks/store.rows-*")}
        assert set(now) - set(seen) == {f"store.rows-{max(step - 11, 0)}-{step - 1}.safetensors"}
        assert all(seen.get(name, inode) == inode for name, inode in now.items()) and len(now) <= 4
        seen = now
    bench.replay = bench.new_replay()
    bench.replay.load_state_dict(Checkpoints(tmp_path).load())
    bench.check_every_window()


def prioritized(overrides):
    """Four steps with priorities 1, 4, 9 and 16."""
    bench = Bench(f"env=tiny_envs:Endless-v0 replay=prioritized replay.floor=1e-12 replay.capacity=8 {overrides}")
    bench.collect(4)
    bench.replay.update(Sample(np.array([0, 1, 2, 3, 3]), np.zeros(5, int), None), torch.tensor([1.0, -4, 9, 16, 16]))
    return bench


@pytest.mark.parametrize(
    ("overrides", "counts", "weights"),
    [
        ("replay.alpha=0.5 replay.beta=1", [2, 4, 6, 8], [1, 1 / 2, 1 / 3, 1 / 4]),
        ("replay.alpha=0.5 replay.beta=0.5", [2, 4, 6, 8], [1, 0.707107, 0.577350, 0.5]),
        ("replay.alpha=0 replay.beta=1", [5, 5, 5, 5], [1, 1, 1, 1]),
    ],
)
def test_priorities_give_exact_shares_and_weights(overrides, counts, weights):
    sample = prioritized(overrides).replay.sample(20)
    assert np.bincount(sample.row).tolist() == counts
    assert sample.weight == pytest.approx(np.array(weights)[sample.row], abs=1e-6)


def test_a_new_step_gets_the_largest_priority_with_the_exponent_applied_once():
    bench = prioritized("replay.alpha=0.5")
    bench.collect(1)
    assert bench.replay.tree.leaves[:6] == pytest.approx([1, 2, 3, 4, 4, 0])


@pytest.mark.parametrize("size", [1, 31, 33, 1025, 40_000])
def test_the_sum_tree_finds_what_a_cumulative_sum_does_and_never_an_empty_leaf(size):
    rng, tree = np.random.default_rng(size), SumTree(size)
    for _ in range(5):
        tree.set(rng.integers(size, size=size // 3 + 1), 10.0 ** rng.uniform(-8, 3, size // 3 + 1))
    positions = rng.random(1000) * tree.total
    assert tree.total == pytest.approx(tree.leaves.sum())
    assert tree.find(positions).tolist() == np.searchsorted(tree.leaves.cumsum(), positions, "right").tolist()
    assert tree.leaves[tree.find(np.array([0, tree.total, 2 * tree.total]))].all()
