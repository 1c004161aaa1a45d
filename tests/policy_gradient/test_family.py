"""What holds for every policy-gradient algorithm."""

import math

import pytest
import torch
from commands import metrics

import rlrun

SMALL = "model.hidden=[16] env.num_envs=8 algo.rollout_steps=5"
QUICK = {
    "a2c": "optimizer.lr=linear:0.01:0",
    "vpg": "optimizer.lr=linear:0.03:0 algo.critic_epochs=3",
    "reinforce": "optimizer.lr=linear:0.03:0",
    "trpo": "optimizer.lr=linear:0.03:0 algo.critic_epochs=2 algo.cg_steps=3",
    "acktr": "optimizer.lr=linear:0.25:0 optimizer.momentum=0 algo.max_kl=0.01 algo.critic_max_kl=0.5",
    "acer": "optimizer.lr=linear:0.01:0 algo.learning_starts=0 algo.replay_ratio=1",
    "sil": "optimizer.lr=linear:0.01:0 algo.imitation_updates=1 algo.batch_size=16",
}
WITH_CRITIC = [name for name in QUICK if name != "reinforce"]


@pytest.mark.parametrize(
    ("name", "continuous"), [(name, each) for name in QUICK for each in (False, True) if (name, each) != ("acer", True)]
)
def test_it_learns_a_bandit_on_the_fast_path(train, name, continuous):
    env = f"env=tiny_envs:Bandit-v0 env.kwargs.continuous={continuous}"
    # With more noise, most of it is clipped, and the best mean lies beyond the bounds.
    noise = "algo.log_std_init=-1.5" if continuous else ""
    run = train(f"algo={name} {SMALL} {QUICK[name]} {env} {noise} steps=3000 eval.episodes=20")
    assert run.summary["eval_return"] == pytest.approx(0 if continuous else 1, abs=0.02)
    (log,) = run.run_dir.glob("*.log")
    assert "runs as plain PyTorch" not in log.read_text()


@pytest.mark.parametrize("name", WITH_CRITIC)
@pytest.mark.parametrize(("terminate", "value"), [(False, 10), (True, 2.63)])
def test_values_bootstrap_through_a_time_limit_unless_the_episode_also_terminated(train, name, terminate, value):
    env = f"env=tiny_envs:Constant-v0 env.kwargs.terminate={terminate} algo.gamma=0.9"
    trace = "" if name == "acer" else "algo.gae_lambda=1"
    run = train(f"algo={name} {SMALL} {QUICK[name]} {env} {trace} steps=8000")
    # Terminated, it is the mean over the five steps of 1 + 0.9 + ... to the episode's end.
    learned = rlrun.load(run.run_dir).network.value({"vector": torch.ones(1, 1)}, None).item()
    assert learned == pytest.approx(value, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK)
def test_it_learns_from_images(train, name):
    rate = "" if name == "acktr" else "optimizer.lr=0.002"
    env = "env=tiny_envs:Bandit-v0 env.kwargs.image=true model.convs=[[4,8,4],[4,3,2]]"
    run = train(f"algo={name} {SMALL} {QUICK[name]} {env} {rate} steps=2000 eval.episodes=20")
    assert run.summary["eval_return"] == 1


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        *((f"algo={name} model=lstm", "cannot be recurrent.*a2c") for name in ("reinforce", "trpo", "acktr", "acer")),
        ("algo=acer env=pendulum", "takes discrete actions"),
        ("algo=acer replay=prioritized", "Use replay=uniform"),
        ("algo=acer env.num_envs=4 replay.capacity=50", "replay.capacity=50.*at least 80"),
        ("algo=sil replay=uniform", "replay=uniform"),
        ("algo=acktr optimizer=rmsprop", "Use optimizer=sgd"),
        ("algo=acktr algo.shared=true algo.critic_max_kl=1", "algo.shared=false"),
        ("algo=a2c algo.shared=true algo.critic_epochs=3", "algo.critic_epochs=3.*algo.shared=false"),
        ("algo=reinforce model.critic.hidden=[8]", "no separate critic"),
        ("algo=trpo optimizer.actor.lr=0.1", "optimizer.actor.lr=0.1 has no effect"),
    ],
)
def test_what_cannot_work_is_refused(train, project, overrides, said):
    with pytest.raises(rlrun.Refusal, match=said):
        train(f"preset=none steps=1 {overrides}")
    assert not (project / "run0").exists()


ATARI = "env.num_envs=2 algo.rollout_steps=4 steps=24"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "updates"),
    [
        (f"algo=sil env=breakout {ATARI} env.max_episode_steps=6 algo.batch_size=4 replay.capacity=100", 11),
        (f"algo=a2c env=breakout model=lstm {ATARI}", 3),
    ],
    ids=lambda value: str(value).split()[0].rpartition("=")[2],
)
def test_atari_presets_train_through_their_first_updates(train, overrides, updates):
    run = train(f"{overrides} eval.episodes=0 log.every=1")
    assert run.summary["updates"] == updates
    norms = [row["diagnostics/gradient_norm"] for row in metrics(run.run_dir) if "diagnostics/gradient_norm" in row]
    assert norms and all(0 < norm < math.inf for norm in norms)
