"""TQC, CrossQ and DroQ: their pieces against numbers worked out separately, and whole runs on tiny envs."""

import copy
import math

import pytest
import torch
from commands import metrics, series
from every_algorithm import CASES
from gymnasium.spaces import Box
from off_policy.test_losses import build, random_batch
from torch import nn, tensor
from torch.nn import functional as F

import rlrun
from rlrun.algorithms.crossq import joint_pass
from rlrun.algorithms.tqc import quantile_critic_loss, truncated
from rlrun.config.compose import Composer
from rlrun.models.batch_renorm import BatchRenorm, batch_statistics
from rlrun.models.dropout import dropout
from rlrun.training.checkpoints import Checkpoints

close = torch.testing.assert_close
DROQ = "algo.critic_dropout=0.1 model.critic.layer_norm=true algo.policy_delay=3 algo.actor_value=mean"
QUICK = {
    "tqc": f"{CASES['tqc-continuous']} replay=prioritized algo.n_step=2",
    # Runs are stopped after 14 updates of the critics and 4 of the actor, which so warms up after the resume.
    "crossq": f"{CASES['crossq-continuous']} replay=prioritized algo.renorm_warmup=6 optimizer=sgd optimizer.lr=1e-3",
    "droq": f"{CASES['sac-continuous']} {DROQ}",
    "discrete-droq": f"{CASES['sac-discrete']} {DROQ}",
}
SMALL = (
    "preset=plain model.hidden=[32] env.num_envs=2 algo.batch_size=32 algo.random_steps=100 algo.learning_starts=100 "
    "algo.train_every=20 algo.gradient_steps=20 optimizer.lr=linear:0.01:0 algo.gamma=0.9 steps=2000 "
    "env.kwargs.continuous=true"
)
LEARNERS = {
    "tqc": "algo=tqc algo.tau=0.2",
    "crossq": "algo=crossq algo.renorm_warmup=200",
    "droq": f"algo=sac algo.tau=0.2 {DROQ} algo.critic_dropout=0.01",
}


def continuous(overrides):
    """An algorithm, a batch of 5 transitions, and noise for an update of the critics and the actor."""
    algorithm = build(overrides, actions=Box(-1, 1, (2,)))
    algorithm.advance(0)
    return algorithm, random_batch()._replace(action=torch.rand(5, 2)), torch.randn(2, 5, 2)


def saved(run):
    return Checkpoints(run.run_dir / "checkpoints").peek()["algorithm"]


class Fixed(nn.Module):
    """Critics that give these values, whatever they are asked."""

    def __init__(self, values):
        super().__init__()
        self.values = values

    def forward(self, obs, action):
        return self.values


def test_quantiles_are_dropped_from_the_pool_and_not_from_each_critic():
    quantiles = tensor([[[3.0, 1, 2], [9, 0, 4]], [[30, 10, 20], [5, 8, 1]]])  # 2 critics, 2 transitions
    assert truncated(quantiles, 1).tolist() == [[1, 2, 3, 10], [0, 1, 4, 5]]
    assert truncated(quantiles, 0).tolist() == [[1, 2, 3, 10, 20, 30], [0, 1, 4, 5, 8, 9]]


def test_tqc_s_loss_is_a_weighted_mean_over_every_axis():
    # Quantile 0, at 1/4, has the errors 0.5 and 3. Quantile 1, at 3/4, has -0.5 and 2.
    each = (0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 0.125 + 0.75 * 1.5) / 4
    quantiles, target = tensor([0.0, 1]).expand(3, 2, 2), tensor([0.5, 3]).expand(2, 2)
    assert quantile_critic_loss(quantiles, target, tensor([1, 0.5])).item() == pytest.approx(0.75 * each)


def test_tqc_s_target_takes_the_entropy_bonus_on_each_quantile_that_is_kept():
    tqc, batch, noise = continuous("algo=tqc algo.quantiles=2 algo.dropped_quantiles=1 algo.temperature=0.5")
    tqc.target_critics = Fixed(tensor([[[2.0, 1]], [[7, 5]]]).expand(2, 5, 2))
    log_prob = tqc.policy.gaussian(batch.next_obs).squashed_sample(noise[0])[1]
    expected = [batch.reward + 0.9 * (kept - 0.5 * log_prob) for kept in (1, 2)]
    close(tqc.td_target(batch, noise[0]), torch.stack(expected, 1))


@pytest.mark.parametrize(
    ("overrides", "values", "ascended"),
    [
        ("algo=sac", [[1.0], [5]], 1),
        ("algo=sac algo.actor_value=mean", [[1.0], [5]], 3),
        ("algo=tqc", [[[0.0, 2]], [[4, 10]]], 4),
        ("algo=tqc algo.actor_value=min", [[[0.0, 2]], [[4, 10]]], 1),
    ],
)
def test_what_the_actor_ascends(overrides, values, ascended):
    algorithm, batch, noise = continuous(f"{overrides} algo.temperature=0 algo.tune_temperature=false")
    algorithm.critics = Fixed(tensor(values).repeat_interleave(5, 1))
    algorithm._improve_policy(batch, noise[1])
    assert algorithm.meter.drain()["loss/actor"] == pytest.approx(-ascended)


def test_during_its_warm_up_renormalisation_is_batch_norm_for_each_member():
    torch.manual_seed(0)
    layer, x = BatchRenorm(3, momentum=0.1, warmup=1, members=2), (3 * torch.randn(2, 6, 3) + 1).requires_grad_()
    with batch_statistics(layer):
        ours = layer(x)
    theirs, direction = torch.stack([F.batch_norm(each, None, None, training=True, eps=1e-3) for each in x]), x.sin()
    close(ours, theirs)
    close(*(torch.autograd.grad(each, x, direction) for each in (ours, theirs)))
    close(layer.running_mean[:, 0], 0.1 * x.mean(1))
    close(layer.running_var[:, 0], 0.9 + 0.1 * x.var(1, correction=0))


def test_past_its_warm_up_renormalisation_corrects_within_limits_and_passes_no_gradient_through_that():
    layer = BatchRenorm(3, momentum=0.1, warmup=1)
    layer.passes += 1
    layer.running_var.fill_(1 - 1e-3)  # With eps, the deviation is 1.
    # The columns' means are 1, 20 and -20, and their deviations 2, 10 and 0.1.
    signs, std = tensor([[-1.0], [-1], [1], [1]]), tensor([2, 10, 0.1])
    x = (tensor([1.0, 20, -20]) + signs * std).requires_grad_()
    with batch_statistics(layer):
        y = layer(x)
    ratio, offset = tensor([math.sqrt(4.001), 3, 1 / 3]), tensor([1, 5, -5])
    close(y, ratio * signs * std / (std.square() + 1e-3).sqrt() + offset, atol=1e-4, rtol=0)
    close(y[:, 0], x[:, 0])  # Within the limits, it is the running statistics that count.
    direction, plain = torch.arange(12.0).view(4, 3).cos(), F.batch_norm(x, None, None, training=True, eps=1e-3)
    close(torch.autograd.grad(y, x, direction), torch.autograd.grad(ratio * plain, x, direction), atol=1e-3, rtol=0)


def test_outside_a_loss_renormalisation_uses_its_running_statistics_and_leaves_them_alone():
    layer = BatchRenorm(1, momentum=0.1, warmup=0).train()
    layer.load_state_dict(
        {"weight": tensor([2.0]), "bias": tensor([1.0]), "running_mean": tensor([3.0]), "running_var": tensor([3.999])},
        strict=False,
    )
    before = copy.deepcopy(layer.state_dict())
    close(layer(tensor([[7.0], [3]])), tensor([[5.0], [1]]))
    close(layer.state_dict(), before)


def test_crossq_s_two_halves_share_their_statistics_and_only_the_first_is_trained():
    crossq, batch, noise = continuous("algo=crossq algo.renorm_momentum=1")
    q, next_q = joint_pass(crossq.critics, batch, noise[0])
    rows = [[batch.obs["vector"], batch.action], [batch.next_obs["vector"], noise[0]]]
    first = next(layer for layer in crossq.critics.modules() if isinstance(layer, BatchRenorm))
    close(first.running_mean[0, 0], torch.cat([torch.cat(row, 1) for row in rows]).mean(0))
    # At a momentum of 1, the running statistics are now that batch's.
    close((q, next_q), (crossq.critics(batch.obs, batch.action), crossq.critics(batch.next_obs, noise[0])))
    assert q.requires_grad and not next_q.requires_grad


def test_each_of_crossq_s_layers_takes_statistics_once_in_an_update_of_its_own_network(train):
    run = train(f"{CASES['crossq-continuous']} model.hidden=[8,8] fast=false")
    passes = {
        name: [int(n) for key, n in saved(run)[name].items() if key.endswith("passes")]
        for name in ("policy", "critics")
    }
    assert run.summary["updates"] == 72 and passes == {"policy": [24] * 3, "critics": [72] * 3}


def test_dropout_keeps_the_mean_and_drops_values_independently():
    torch.manual_seed(0)
    masks = torch.stack([dropout(torch.ones(2, 64, 64), 0.2) for _ in range(50)])
    assert masks.unique().tolist() == [0, 1.25]
    dropped = (masks == 0).float()
    assert dropped.mean() == pytest.approx(0.2, abs=0.005)
    for axis in range(4):  # calls, critics, rows and columns
        assert (dropped * dropped.roll(1, axis)).mean() == pytest.approx(0.04, abs=0.003)


def test_dropout_is_in_the_critics_and_their_targets_and_not_in_the_actor_or_a_head():
    sac, batch, _ = continuous("algo=sac algo.critic_dropout=0.5")
    for critics in (sac.critics, sac.target_critics):
        first, second = critics(batch.obs, batch.action), critics(batch.obs, batch.action)
        assert not torch.equal(first, second) and first.all()
    assert torch.equal(sac.policy.network(batch.obs), sac.policy.network(batch.obs))


def test_the_delay_holds_back_the_actor_and_the_temperature_but_not_the_targets(train):
    state = saved(train(f"{QUICK['droq']} fast=false"))
    steps = {role: int(rule["count"][0]) for role, rule in state["optimizer"].items()}
    assert steps == {"critic": 72, "actor": 24, "temperature": 24} and state["target_updates"] == 72


@pytest.mark.parametrize("case", QUICK)
def test_it_is_compiled_agrees_with_plain_pytorch_and_resumes_exactly(train, case):
    whole, stopped, plain = (
        train(f"{QUICK[case]} {more}") for more in ("", "stop.steps=90", "stop.steps=90 fast=false")
    )
    assert any(name.endswith("c's update") or name == "crossq's update" for name in whole.summary["compiled"])
    assert "plain PyTorch" not in (whole.run_dir / "run.log").read_text()
    for network in ("policy", "critics"):
        close(saved(stopped)[network], saved(plain)[network], rtol=1e-3, atol=1e-4)
    torch.manual_seed(123)  # as a new process would have another state
    resumed = rlrun.resume(stopped.run_dir, quiet=True)
    assert resumed.summary["weights_sha256"] == whole.summary["weights_sha256"]
    assert metrics(resumed.run_dir) == metrics(whole.run_dir)


@pytest.mark.parametrize("case", ["tqc", "crossq", "droq"])
def test_a_subclass_is_compiled_too(train, project, case):
    base = {"tqc": "TQC", "crossq": "CrossQ", "droq": "SAC"}[case]
    (project / f"own_{case}.py").write_text(f"import rlrun\n\nclass Own(rlrun.{base}):\n    compilable = True\n")
    own, stock = (train(f"{QUICK[case]} stop.steps=90 {more}") for more in (f"algo._target_=own_{case}.Own", ""))
    assert "plain PyTorch" not in (own.run_dir / "run.log").read_text()
    assert own.summary["compiled"] == stock.summary["compiled"]
    assert own.summary["weights_sha256"] == stock.summary["weights_sha256"]


@pytest.mark.parametrize("case", LEARNERS)
def test_values_bootstrap_through_a_time_limit(train, case):
    run = train(f"{LEARNERS[case]} {SMALL} env=tiny_envs:Constant-v0 algo.temperature=0 algo.tune_temperature=false")
    assert list(series(run.run_dir, "diagnostics/mean_q").values())[-1] == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize("case", LEARNERS)
def test_it_learns_a_bandit(train, case):
    run = train(f"{LEARNERS[case]} {SMALL} env=tiny_envs:Bandit-v0 replay=prioritized eval.episodes=20")
    print(case, run.summary["eval_return"])
    assert run.summary["eval_return"] == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("algo", ["tqc", "crossq", f"sac {DROQ}"])
def test_it_trains_on_pixels(train, algo):
    pixels = "env=tiny_envs:Dot-v0 env.pixels=6 env.kwargs.continuous=true"
    run = train(f"{CASES['sac-continuous']} {pixels} algo={algo} steps=64 eval.episodes=1")
    assert min(series(run.run_dir, "diagnostics/gradient_norm").values()) > 0


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ("algo=tqc algo.quantiles=2", "algo.dropped_quantiles=2 leaves none"),
        ("algo=tqc env=cartpole", "continuous"),
        ("algo=crossq algo.tau=0.005", "algo.tau=0.005 has no effect"),
        ("algo=crossq algo.target_every=10", "algo.target_every=10 has no effect"),
        ("algo=crossq algo.batch_size=1", "algo.batch_size=1"),
        ("algo=sac algo.critic_dropout=1", "algo.critic_dropout=1"),
        ("algo=sac algo.critic_dropout=0.1 model.hidden=[]", "no dense layer"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(train, project, overrides, said):
    with pytest.raises(rlrun.Refusal, match=said):
        train(f"env=pendulum {overrides}")
    assert not (project / "run0").exists()


def test_droq_is_laid_over_sac_s_preset_for_any_env():
    settings = Composer().compose(["experiment=droq", "env=pendulum"]).settings
    assert (settings.preset, settings.algo.gradient_steps, settings.algo.policy_delay) == ("sac_pendulum", 20, 20)
    assert settings.model.for_role("critic").layer_norm and not settings.model.for_role("actor").layer_norm
