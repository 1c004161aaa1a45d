"""QR-DQN, IQN, Rainbow and Munchausen: their losses against numbers worked out apart, and envs with known returns."""

import itertools
import math
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from commands import series
from every_algorithm import CASES
from off_policy.test_losses import COMPOSER, build, gradient, random_batch
from test_fast_path import learner_state
from tiny_envs import Tiny
from torch import nn, tensor

import rlrun
from rlrun.algorithms import munchausen
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.config.trees import flatten
from rlrun.deploy.export import to_onnx
from rlrun.models.noisy import NoisyLinear, factorised_noise
from rlrun.ops.atoms import Support, cross_entropy
from rlrun.ops.quantiles import quantile_huber
from rlrun.system.notices import NOTICE_LOG

close = torch.testing.assert_close
FAMILY = ["qrdqn", "iqn", "rainbow"]
MANUAL = Path(__file__).parents[2] / "docs/value-based.md"


def test_the_quantile_loss_of_a_small_case():
    # The fractions are 1/4 and 3/4. The errors are 0.5 and 3 for the first quantile, and -1.5 and 1 for the second.
    quantiles = tensor([0.0, 2.0], requires_grad=True)
    loss = quantile_huber(quantiles, tensor([0.5, 3.0]))
    close(loss, tensor([0.25 * 0.125 + 0.25 * 2.5, 0.25 * 1.0 + 0.75 * 0.5]) / 2)
    close(gradient(loss.sum(), quantiles), tensor([-0.25 * 0.5 - 0.25, 0.25 - 0.75]) / 2)


def test_the_quantile_loss_broadcasts_critics_over_targets_and_fractions():
    torch.manual_seed(0)
    quantiles, targets, fractions = (2 * torch.randn(2, 3, 4)).requires_grad_(), 2 * torch.randn(3, 5), torch.rand(3, 4)
    expected = torch.zeros(2, 3, 4)
    for k, n, i, j in itertools.product(*map(range, (2, 3, 4, 5))):
        theta, y = quantiles[k, n, i], targets[n, j]
        expected[k, n, i] += abs(fractions[n, i] - float(y < theta)) * nn.functional.huber_loss(theta, y) / 5
    loss, weights = quantile_huber(quantiles, targets, fractions), torch.rand(2, 3, 4)
    close(loss, expected)
    close(*(gradient((weights * each).sum(), quantiles) for each in (loss, expected)))


def test_a_projection_splits_between_atoms_keeps_an_exact_hit_and_clips():
    support = Support(-2, 4, 4)  # -2, 0, 2, 4
    projected = support.project(tensor([0.5, 2.0, -7.0, 9.0]), tensor([0.4, 0.3, 0.2, 0.1]))
    close(projected, tensor([0.2, 0.4 * 0.75, 0.4 * 0.25 + 0.3, 0.1]))
    close(support.mean(projected.log()), tensor(0.8))
    close(cross_entropy(tensor([1.0, 3.0]).log(), tensor([0.5, 0.5])), tensor(0.5 * math.log(4 * 4 / 3)))


def test_rounding_at_the_last_atom_does_not_count_as_clipping():
    returns, probs = tensor([-0.1, 0.0, 100.00001, 100.1]), tensor([0.1, 0.2, 0.3, 0.4])
    close(Support(0, 100, 51).share_outside(returns, probs), tensor(0.5))


def test_a_noisy_layer_is_the_linear_layer_of_its_perturbed_weights():
    torch.manual_seed(0)
    layer, inputs, noise = NoisyLinear(nn.Linear(4, 3), 0.5, offset=2), torch.randn(5, 4), torch.randn(5, 11)
    assert {*layer.weight_sigma.flatten().tolist(), *layer.bias_sigma.tolist()} == {0.25}
    nn.init.normal_(layer.weight_sigma)
    for x, row, output in zip(inputs, noise, layer(inputs, noise), strict=True):
        weight = layer.weight + layer.weight_sigma * torch.outer(row[6:9], row[2:6])
        close(output, weight @ x + layer.bias + layer.bias_sigma * row[6:9])
    close(layer(inputs), inputs @ layer.weight.T + layer.bias)
    drawn = factorised_noise(np.random.default_rng(0), 100, 100)
    assert (drawn.mean(), (drawn**4).mean()) == pytest.approx((0, 1), abs=0.06)


class Fixed(nn.Module):
    """A network that has one answer for the state 0 and another for the state 1."""

    def __init__(self, *outputs):
        super().__init__()
        self.outputs = tensor(outputs)

    def forward(self, obs, *_):
        return self.outputs[obs["vector"]]


def step(discount=0.5, **next_obs):
    """Action 1 in the state 0 pays 1, and leads to the state 1."""
    obs, after = {"vector": tensor([0])}, {"vector": tensor([1])} | next_obs
    return ReplayBatch(obs, tensor([1]), tensor([1.0]), tensor([discount]), after, tensor([1.0]))


def target_of(options, batch, target, online=None):
    algorithm = build(options)
    algorithm.target_q, algorithm.policy.q = target, online
    return algorithm.td_target(batch, *[None, None] * options.startswith("algo=iqn"))[0]


@pytest.mark.parametrize("algo", ["qrdqn", "iqn"])
def test_a_quantile_target_takes_the_allowed_action_of_the_highest_mean(algo):
    target, online = Fixed([[0.0, 0], [0, 0]], [[-8, 10], [2, 4]]), Fixed([[0.0, 0], [0, 0]], [[1, 1], [0, 0]])
    assert target_of(f"algo={algo}", step(), target).tolist() == [2, 3]
    assert target_of(f"algo={algo}", step(discount=0), target).tolist() == [1, 1]
    assert target_of(f"algo={algo}", step(action_mask=tensor([[True, False]])), target).tolist() == [-3, 6]
    assert target_of(f"algo={algo} algo.double=true", step(), target, online).tolist() == [-3, 6]


def test_rainbows_target_is_the_shifted_distribution_of_the_online_networks_choice():
    options = "algo=rainbow algo.atoms=3 algo.v_min=0 algo.v_max=4"
    logits = np.log([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]).tolist()
    target, online = Fixed(logits, logits), Fixed(logits, logits[::-1])
    # The atoms 0, 2 and 4 move to 1, 2 and 3.
    close(target_of(options, step(), target, online), tensor([0.25, 0.25 + 0.3 + 0.1, 0.1]))
    close(target_of(f"{options} algo.double=false", step(), target), tensor([0.05, 0.05 + 0.1 + 0.4, 0.4]))
    close(target_of(options, step(discount=0), target, online), tensor([0.5, 0.5, 0]))


SOFT = "algo.munchausen=true algo.munchausen_temperature=2 algo.munchausen_alpha=0.5 algo.munchausen_clip=3"
GAP = 2 * math.log(3)  # At this temperature, it makes the chances 3/4 and 1/4.


def test_munchausens_bonus_is_clipped_and_its_value_is_a_soft_maximum():
    settings, q = build(f"algo=dqn {SOFT}").settings, tensor([[GAP, 0]])
    close(munchausen.bonus(q, step(), settings), tensor([math.log(1 / 4)]))
    close(munchausen.bonus(100 * q, step(), settings), tensor([-1.5]))
    close(munchausen.soft_value(q, q, None, settings), tensor([2 * math.log(3 + 1)]))
    only_second = tensor([[False, True]])
    assert munchausen.soft_value(q, q, only_second, settings) == 0
    assert munchausen.bonus(q, step()._replace(obs={"action_mask": only_second}), settings) == 0


@pytest.mark.parametrize("algo", ["qrdqn", "iqn"])
def test_munchausens_quantile_target_keeps_the_bonus_at_a_termination(algo):
    target = Fixed([[GAP, GAP], [0, 0]], [[-4, 4], [GAP, GAP]])
    reward, log_pi = 1 + math.log(1 / 4), tensor([1 / 4, 3 / 4]).log()
    soft = (tensor([-4.0, 4]) - 2 * log_pi[0]) / 4 + (GAP - 2 * log_pi[1]) * 3 / 4
    close(target_of(f"algo={algo} {SOFT}", step(), target), reward + 0.5 * soft)
    close(target_of(f"algo={algo} {SOFT}", step(discount=0), target), tensor([reward, reward]))


def test_rainbow_without_its_parts_takes_dqns_step():
    parts = "algo.distributional=false algo.noisy=false algo.dueling=false algo.double=false algo.head_hidden=[]"
    dqn, rainbow = build("algo=dqn"), build(f"algo=rainbow {parts}")
    close(rainbow.update(random_batch()), dqn.update(random_batch()))
    close(list(rainbow.policy.parameters()), list(dqn.policy.parameters()))


@pytest.mark.parametrize("algo", FAMILY)
def test_importance_weights_scale_the_loss_and_leave_the_priorities(algo):
    def update(weight):
        algorithm = build(f"algo={algo}")
        inputs = algorithm.update_inputs(rlrun.Sample(*np.zeros((3, 5))))
        priorities = algorithm.update(random_batch()._replace(weight=weight), *inputs)
        return priorities, algorithm.meter.drain()["loss/td"]

    (priorities, _), (weighted, loss) = update(torch.ones(5)), update(torch.eye(5)[2])
    assert torch.equal(priorities, weighted) and loss == pytest.approx(priorities[2].item() / 5)


def test_dueling_centres_the_advantages_of_each_atom():
    head = build("algo=rainbow algo.atoms=5").policy.q.head
    features = torch.randn(3, 8)
    close(head(features).mean(1), head.value(features))


def test_rainbow_explores_by_noise_or_by_epsilon_and_is_evaluated_with_neither():
    def share_of_first_action(options, mode):
        policy = build(f"algo=rainbow algo.noisy_std=50 algo.eval_epsilon=0 {options}").policy
        noise = torch.from_numpy(policy.sample_noise(np.random.default_rng(0), 200))
        return policy({"vector": torch.ones(200, 3)}, None, noise, mode).action.float().mean().item()

    assert all(0.2 < share_of_first_action(f"algo.noisy={noisy}", "explore") < 0.8 for noisy in ("true", "false"))
    assert share_of_first_action("algo.noisy=false algo.epsilon=0", "explore") in (0, 1)
    assert share_of_first_action("", "sample") == share_of_first_action("", "greedy") in (0, 1)
    assert build("algo=rainbow").context.schedules.values["epsilon"] == 0


def test_rainbow_names_the_keys_that_an_ablation_leaves_unused(caplog):
    caplog.set_level("INFO", NOTICE_LOG.name)
    build("algo=rainbow")
    assert caplog.messages == []
    build("algo=rainbow algo.distributional=false algo.noisy=false")
    assert "algo.v_max unused" in caplog.text and "algo.noisy_std unused" in caplog.text


def test_each_option_of_without_changes_one_key_of_rainbow():
    def config(part):
        return flatten(COMPOSER.compose(["algo=rainbow", "env=cartpole", f"without={part}"]).settings.plain())

    whole = config("nothing")
    changed = [[key for key, value in config(part).items() if value != whole[key]] for part in PARTS]
    assert changed == [["replay.alpha" if part == "priorities" else f"algo.{part}"] for part in PARTS]


PARTS = ["distributional", "noisy", "dueling", "double", "n_step", "priorities"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("algo=iqn algo.munchausen_alpha=0.5", "munchausen_alpha=0.5 has no effect. Set algo.munchausen=true"),
        ("algo=dqn algo.munchausen=true algo.munchausen_temperature=0", "munchausen_temperature=0 must be greater"),
        ("algo=rainbow algo.v_min=5 algo.v_max=5", "v_min=5 must be below algo.v_max=5"),
        ("algo=rainbow algo.atoms=1", "algo.atoms=1"),
        ("algo=qrdqn algo.loss=squared", "algo.loss"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(options, said):
    with pytest.raises(rlrun.Refusal, match=said):
        COMPOSER.compose(options.split())


class PlainRainbow(rlrun.Rainbow):
    def make_critic(self):
        return PlainCritic(self.context.model.torso(), self.settings.atoms)


class PlainCritic(nn.Module):
    def __init__(self, torso, atoms):
        super().__init__()
        self.layers = nn.Sequential(torso, nn.Linear(torso.features, 2 * atoms), nn.Unflatten(1, (2, atoms)))

    def forward(self, obs):
        return self.layers(obs)


def test_a_critic_of_one_s_own_is_refused_the_noise_that_it_does_not_have(train):
    overrides = f"{CASES['rainbow-discrete']} algo._target_={__name__}.PlainRainbow steps=48"
    with pytest.raises(rlrun.Refusal, match="nothing would explore"):
        train(overrides)
    assert train(f"{overrides} algo.noisy=false").summary["updates"]


class TwoDraws(Tiny):
    """Two steps. The first pays 0 or 20. On the second, action 0 pays 5, and action 1 pays 0 or 40."""

    def play(self, action):
        wins = float(self.np_random.integers(2))
        return 20 * wins if self.t == 1 else 40 * wins if action else 5.0, self.t == 2, False


gym.register("TwoDraws-v0", entry_point=TwoDraws)
SMALL = (
    "preset=plain model.hidden=[32] env.num_envs=2 algo.batch_size=32 algo.learning_starts=100 algo.train_every=20 "
    "algo.n_step=1 algo.gradient_steps=10 algo.target_every=null algo.tau=0.2 optimizer.lr=linear:0.01:0 "
    "algo.epsilon=1"
)
SIZES = {
    "dqn": "",
    "qrdqn": "algo.quantiles=4",
    "iqn": "algo.head_hidden=[32] algo.cosines=8 algo.acting_quantiles=8",
    "rainbow": "algo.head_hidden=[] algo.atoms=9",
}
START = {"vector": torch.zeros(1, 1)}


def learn_the_lottery(train, algo, more=""):
    """With a discount of 1/2, the best policy's return is 0, 20 or 40, with the chances 1/4, 1/2 and 1/4."""
    run = train(f"algo={algo} {SMALL} {SIZES[algo]} env=TwoDraws-v0 algo.gamma=0.5 steps=6k {more}")
    return run, rlrun.load(run.run_dir).network.q


@pytest.mark.parametrize("algo", FAMILY)
def test_the_manual_s_way_to_read_a_distribution(train, algo):
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    run, names = train(f"{CASES[f'{algo}-discrete']} env.normalize_obs=true steps=48 fast=false"), {}
    exec(code.replace("runs/my_run", str(run.run_dir)), names)
    assert names["outputs"].shape[:2] == names["values"].shape == (1, 2)
    assert names["values"].argmax() == rlrun.load(run.run_dir).act([0.0, 0.0, 0.1, 0.0])


def test_qrdqn_recovers_a_known_return_distribution(train):
    _, q = learn_the_lottery(train, "qrdqn")
    close(q(START), tensor([0.0, 20, 20, 40]).expand(1, 2, 4), atol=2, rtol=0)


def test_iqn_recovers_a_known_return_distribution(train):
    _, q = learn_the_lottery(train, "iqn")
    close(q(START, tensor([[0.1, 0.5, 0.9]])), tensor([0.0, 20, 40]).expand(1, 2, 3), atol=3, rtol=0)


def test_rainbow_recovers_a_known_return_distribution(train):
    run, q = learn_the_lottery(train, "rainbow", "algo.v_min=0 algo.v_max=40")
    close(q(START).softmax(-1), tensor([0.25, 0, 0, 0, 0.5, 0, 0, 0, 0.25]).expand(1, 2, 9), atol=0.08, rtol=0)
    assert list(series(run.run_dir, "diagnostics/clipped_returns").values())[-1] < 0.02


@pytest.mark.parametrize("algo", SIZES)
def test_munchausen_widens_the_gap_between_actions_by_its_clipped_bonus(train, algo):
    support = "algo.v_min=-2 algo.v_max=2" * (algo == "rainbow")
    run = train(f"algo={algo} {SMALL} {SIZES[algo]} {support} env=tiny_envs:Bandit-v0 algo.munchausen=true steps=2k")
    policy = rlrun.load(run.run_dir).network
    q = policy.q({"vector": torch.eye(2)})
    close(q if algo == "dqn" else policy.mean(q), tensor([[1, -0.9], [-0.9, 1]]), atol=0.1, rtol=0)


@pytest.mark.parametrize(
    ("algo", "options"),
    [
        ("dqn_ensemble", "algo.double=true"),
        ("qrdqn", "algo.double=true algo.dueling=true algo.n_step=3 replay=prioritized"),
        ("iqn", "algo.double=true algo.dueling=true replay=prioritized"),
        ("rainbow", "algo.distributional=false replay=uniform"),
    ],
)
def test_with_every_option_and_a_mask_it_compiles_resumes_and_exports(train, algo, options):
    masked = "env=everyday_envs:Choosy-v0 env.kwargs.choices=[5]"
    overrides = f"{CASES[f'{algo}-discrete']} {masked} algo.munchausen=true {options} steps=96"
    plain, fast = train(f"{overrides} fast=false"), train(overrides)
    assert f"{algo}'s update" in fast.summary["compiled"]
    assert fast.summary["train_return"] == fast.summary["eval_return"] == 4
    close(learner_state(fast), learner_state(plain), rtol=1e-3, atol=1e-4)
    resumed = rlrun.resume(train(f"{overrides} stop.steps=64").run_dir, ["stop.steps=null"], quiet=True)
    assert resumed.summary["weights_sha256"] == fast.summary["weights_sha256"]
    assert "obs.action_mask" in {end.name for end in to_onnx(rlrun.load(fast.run_dir)).graph.input}
