import pytest
import torch
from commands import series
from torch.testing import assert_close

from rlrun.algorithms.on_policy import as_batch, values_at_time_limits

SMALL = "model.hidden=[16] model.memory=16 env.num_envs=3"
RECALL = f"{SMALL} env=tiny_envs:Recall-v0 env.num_envs=16 algo.rollout_steps=6 algo.shared=true eval.episodes=100"


def test_the_core_is_pytorchs_lstm(build):
    core = build(f"model=lstm {SMALL}")[0].policy.torso
    reference = torch.nn.LSTM(16, 16)
    reference.weight_ih_l0, reference.bias_ih_l0 = core.from_input.weight, core.from_input.bias
    reference.weight_hh_l0 = core.from_memory.weight
    torch.nn.init.zeros_(reference.bias_hh_l0)
    obs, first = {"vector": torch.randn(5, 2, 4)}, torch.zeros(5, 2, dtype=torch.bool)
    assert_close(core.unroll(obs, first, torch.zeros(2, 32)), reference(core.encoder.unroll(obs, first, None))[0])


def test_the_readout_follows_the_core_and_is_no_part_of_its_memory(build):
    plain, read = (build(f"model=lstm {SMALL} model.readout={widths}")[0].policy.torso for widths in ("[]", "[5]"))
    assert read.load_state_dict(plain.state_dict(), strict=False).missing_keys == ["readout.0.weight", "readout.0.bias"]
    obs, carry = {"vector": torch.randn(2, 4)}, torch.randn(2, 32)
    output, next_carry = plain.step(obs, carry)
    assert_close(read.step(obs, carry), (read.readout[0](output).tanh(), next_carry))


@pytest.mark.parametrize(
    "overrides",
    [
        "model=lstm",
        "model=lstm model.readout=[8] model.critic.readout=[4,4]",
        "model=lnlstm algo.shared=true env=pendulum",
        "model=lnlstm env=tiny_envs:NumberedFrames-v0",
    ],
)
@pytest.mark.parametrize("longest", [6, 3])
def test_learning_sees_what_acting_saw_across_rollouts_and_episodes(build, overrides, longest):
    ppo, collect = build(f"{SMALL} {overrides} env.max_episode_steps=4")
    collect(6)
    rollout = collect(6)
    assert rollout.carry[0].any() and rollout.first[2].all() and not rollout.carry[2].any()
    batch = as_batch(rollout, ppo.advantages(rollout), longest)
    pi, value = ppo.policy.unroll(batch.obs, batch.first, batch.carry)
    assert len(value) == longest
    assert_close((pi.log_prob(batch.action), value), (batch.log_prob, batch.value))


def test_a_time_limit_is_valued_with_the_memory_of_the_episode_that_it_cut(build):
    cut, collect_cut = build(f"model=lstm {SMALL} env=tiny_envs:Endless-v0 env.max_episode_steps=4")
    _, collect_whole = build(f"model=lstm {SMALL} env=tiny_envs:Endless-v0")
    at_limit = values_at_time_limits(collect_cut(6), cut.policy)
    assert_close(at_limit[3], collect_whole(6).extras["value"][4])


def test_the_ratio_is_one_before_ppos_first_update(train):
    run = train(f"{RECALL} model=lstm algo.epochs=1 algo.batch_size=96 optimizer.lr=0.03 steps=960 log.every=1")
    assert len(kl := series(run.run_dir, "diagnostics/kl")) == 10 and max(kl.values()) < 1e-6


@pytest.mark.parametrize(
    "overrides",
    [
        "algo=ppo model=lstm algo.epochs=2 algo.batch_size=96 optimizer.lr=0.01",
        "algo=a2c model=lnlstm optimizer.lr=0.003",
        "algo=sil model=lstm optimizer.lr=0.003 algo.imitation_updates=1 algo.batch_size=32",
    ],
    ids=["ppo", "a2c", "sil"],
)
def test_a_bit_is_recalled_three_steps_later(train, overrides):
    assert train(f"{RECALL} {overrides} steps=6000").summary["eval_return"] > 0.9


def test_without_memory_it_is_not(train):
    overrides = RECALL.replace("model.memory=16", "")
    assert train(f"{overrides} algo=a2c optimizer.lr=0.003 steps=6000").summary["eval_return"] < 0.7
