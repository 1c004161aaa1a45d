"""A run that cannot fit in memory is refused before anything large is allocated."""

import pytest
from commands import command

import rlrun
from rlrun.replay import memory
from rlrun.system import cgroups


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ("algo.rollout_steps=1e12", "a rollout, with algo.rollout_steps=1000000000000"),
        ("algo=dqn algo.train_every=1e12", "a rollout, with algo.train_every=1000000000000"),
        ("algo=dqn replay.capacity=1e12", "the replay, with replay.capacity=1000000000000"),
        ("algo=dqn_ensemble algo.members=256 model.hidden=[4096,4096]", "the networks, with algo.members=256"),
        ("algo=sil algo.batch_size=1e12", "a minibatch, with algo.batch_size=1000000000000"),
        ("env=breakout env.num_envs=65536", "a rollout, .*env.num_envs=65536"),
        ("env=breakout model.convs=[[16384,8,4],[16384,8,1]]", "the networks, .*model.convs"),
        ("eval.episodes=1e12 eval.num_envs=1e12", "the envs, .*eval.num_envs=1000000000000"),
    ],
)
def test_a_size_past_the_memory_is_refused_by_its_keys(train, project, monkeypatch, overrides, named):  # case 58
    monkeypatch.setattr(memory, "memory_headrooms", lambda: [16 * 10**9])
    with pytest.raises(rlrun.Refusal, match=f"needs at least .* GB of memory.* is for {named}"):
        train(f"env=cartpole {overrides}")
    assert not list(project.iterdir())


def test_a_sweep_with_such_a_job_starts_none(project):  # case 58
    said = command("-m algo=dqn env=cartpole replay.capacity=1k,1e12", expect=2).stderr
    assert "replay.capacity=1000000000000" in said and "No job was started" in said and not list(project.iterdir())


def test_the_parts_count_together(train, monkeypatch):  # case 58
    monkeypatch.setattr(memory, "memory_headrooms", lambda: [50 * 10**6])
    base = "algo=dqn env=cartpole replay.capacity=1M stop.steps=1 eval.episodes=0"
    replay, networks = "steps=1M", "model.hidden=[1250,1250]"
    train(f"{base} {replay}")
    train(f"{base} {networks}")
    with pytest.raises(rlrun.Refusal, match="GB of memory"):
        train(f"{base} {replay} {networks}")


@pytest.mark.parametrize(
    ("membership", "top", "limit", "usage"),
    [
        ("0::/slurm/job/step", ".", "memory.max", "anon"),
        ("4:memory:/slurm/job/step", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_the_limit_of_every_enclosing_cgroup_counts(tmp_path, membership, top, limit, usage):  # case 58
    (tmp_path / "own").write_text(f"3:cpu:/other\n{membership}\n")
    for group, most, used in (("slurm", 9000, 8500), ("slurm/job", 2000, 300), ("slurm/job/step", "max", 300)):
        (folder := tmp_path / top / group).mkdir(parents=True)
        (folder / limit).write_text(f"{most}\n")
        (folder / "memory.stat").write_text(f"file 700\n{usage} {used}\n")
    assert cgroups.memory_headrooms(tmp_path, tmp_path / "own") == [1700, 500]
