import pytest
import torch
from commands import series

import rlrun

SMALL = "algo=ppo model.hidden=[16] env.num_envs=4 algo.rollout_steps=16 algo.epochs=4 optimizer.lr=0.01"


@pytest.mark.parametrize(("terminate", "value"), [(False, 10), (True, 2.63)])
def test_values_bootstrap_through_a_time_limit_unless_the_episode_also_terminated(train, terminate, value):
    env = f"env=tiny_envs:Constant-v0 env.kwargs.terminate={terminate}"
    run = train(f"{SMALL} {env} preset=plain algo.gamma=0.9 algo.gae_lambda=1 steps=12k optimizer.lr=linear:0.03:0")
    # Terminated, it is the mean over the five steps of 1 + 0.9 + ... to the episode's end.
    assert rlrun.load(run.run_dir).network.value({"vector": torch.ones(1, 1)}, None).item() == pytest.approx(
        value, abs=0.2
    )


@pytest.mark.parametrize(
    ("overrides", "best"),
    [
        ("", 1),
        ("env.kwargs.continuous=true", 0),
        ("algo.shared=true model.layer_norm=true algo.value_clip=0.2", 1),
        ("env.kwargs.image=true algo.shared=true optimizer.lr=1e-3 steps=1000", 1),
    ],
)
def test_it_learns_a_bandit(train, overrides, best):
    run = train(f"{SMALL} env=tiny_envs:Bandit-v0 steps=3000 eval.episodes=20 {overrides}")
    assert run.summary["eval_return"] == pytest.approx(best, abs=0.02)


def test_a_last_minibatch_of_one_step_leaves_the_weights_finite(train):
    run = train("algo=ppo env=cartpole preset=none algo.rollout_steps=65 algo.batch_size=64 steps=130 algo.epochs=3")
    assert run.summary["updates"] == 2 * 3 * 2
    assert all(weights.isfinite().all() for weights in rlrun.load(run.run_dir).network.parameters())


def test_the_ratio_is_one_before_the_first_update_even_with_normalisation(train):
    run = train(f"{SMALL} env=pendulum preset=none env.normalize_obs=true algo.epochs=1 steps=640 log.every=1")
    assert max(series(run.run_dir, "diagnostics/kl").values()) < 1e-6


def test_the_actor_stops_past_the_kl_limit_while_a_separate_critic_finishes_its_passes(train):
    base = f"{SMALL} env=cartpole preset=none steps=64 algo.epochs=6"
    limited, single = train(f"{base} algo.target_kl=1e-6 algo.critic_epochs=9"), train(f"{base} algo.epochs=1")
    assert limited.summary["updates"] == 9
    ours, theirs = (rlrun.load(run.run_dir).network for run in (limited, single))
    torch.testing.assert_close(ours.action_head.weight, theirs.action_head.weight)
    assert not torch.allclose(ours.value_head.weight, theirs.value_head.weight)
    assert train(f"{base} algo.target_kl=1e-6 algo.shared=true").summary["updates"] == 1


def test_actor_and_critic_have_their_own_sizes_and_rates(train):
    run = train(f"{SMALL} env=cartpole preset=none steps=64 model.critic.hidden=[5,7] optimizer.critic.lr=0.5")
    network = rlrun.load(run.run_dir).network
    assert (network.torso.features, network.critic_torso.features) == (16, 7)
    assert (series(run.run_dir, "schedule/lr"), series(run.run_dir, "schedule/critic_lr")) == ({64: 0.01}, {64: 0.5})


def test_an_env_gets_only_actions_of_its_own_space(train):
    assert train(f"{SMALL} env=tiny_envs:Strict-v0 steps=640 algo.log_std_init=1").summary["status"] == "finished"
