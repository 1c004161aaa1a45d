"""Each hook of an algorithm acts when a user's subclass overrides it, and the released base classes still serve."""

import pytest
import torch
from commands import series
from every_algorithm import CASES, POLICY_CASES
from own.test_dead_code import ONE_CASE_EACH, log_of, saved, write_subclass

import rlrun
from rlrun.algorithms.a2c import A2CDescent, A2CObjective
from rlrun.algorithms.cadence import LearnsInRounds
from rlrun.algorithms.dqn import greedy_value
from rlrun.algorithms.value_based import ValueBased
from rlrun.config.registry import ALGORITHMS
from rlrun.importing import import_object
from rlrun.settings.off_policy import DQNSettings
from rlrun.settings.on_policy import A2CSettings

ALGOS = sorted({case.split("-")[0] for case in POLICY_CASES})
OFF_POLICY = ["dqn", "dqn_ensemble", "sarsa", "qac", "td3", "sac"]


@pytest.fixture
def train_own(train, project, request):
    """Trains a subclass of `algo` that has this body."""
    module = "own_" + "".join(letter if letter.isalnum() else "_" for letter in request.node.name)
    return lambda algo, body, more="": train(f"{write_subclass(project, module, algo, body)} eval.episodes=0 {more}")


def values(run, name):
    return list(series(run.run_dir, name).values())


def tensors_named(state, suffix):
    """Every tensor in a checkpoint's networks whose name ends so."""
    networks = (part for part in state.values() if isinstance(part, dict))
    return [tensor for network in networks for name, tensor in network.items() if name.endswith(suffix)]


@pytest.mark.parametrize("algo", [algo for algo in ALGOS if not ALGORITHMS[algo].settings.supports.offline])
def test_make_policy_builds_the_policy_that_acts(train_own, algo):
    body = """
    def make_policy(self):
        policy = super().make_policy()
        policy.register_buffer("calls", torch.zeros(()))
        policy.register_forward_hook(self.count_call)
        return policy

    def count_call(self, policy, *_):
        policy.calls += 1
    """
    random_steps = 24 if "random_steps" in ALGORITHMS[algo].settings.model_fields else 0
    assert saved(train_own(algo, body))["policy"]["calls"] == (96 - random_steps) / 2


@pytest.mark.parametrize("algo", OFF_POLICY)
def test_the_critic_of_make_critic_is_trained_and_has_a_target(train_own, algo):
    body = """
    class Shifted(nn.Module):
        def __init__(self, critic):
            super().__init__()
            self.critic, self.shift = critic, nn.Parameter(torch.tensor(500.0))

        def forward(self, *inputs):
            return self.critic(*inputs) + self.shift

    def make_critic(self):
        return self.Shifted(super().make_critic())
    """
    run = train_own(algo, body)
    assert values(run, "diagnostics/mean_q")[-1] == pytest.approx(500, abs=5)
    online, target = tensors_named(saved(run), "shift")
    assert online != 500 and target == pytest.approx(500, abs=1)


@pytest.mark.parametrize(
    ("algo", "hook", "trained"),
    [
        *((algo, "actor_loss", "policy") for algo in ("sac", "td3", "qac")),
        *((algo, "critic_loss", "critics") for algo in ("sac", "td3")),
        ("qac", "critic_loss", "critic"),
        ("trpo", "critic_loss", "policy.value_head"),
        ("sil", "imitation_loss", "policy"),
        ("dqn", "loss", "policy"),
        ("sarsa", "loss", "policy"),
    ],
)
def test_a_term_added_to_a_loss_is_logged_and_descended(train_own, algo, hook, trained):
    body = f"""
    def {hook}(self, *args):
        *_, bias = self.{trained}.parameters()
        self.before = getattr(self, "before", bias.detach().clone())
        self.moved = (bias.detach() - self.before).min()
        return super().{hook}(*args) | {{"push": -1e4 * bias.sum()}}
    """
    run = train_own(algo, body)
    assert values(run, "loss/push") and saved(run)["moved"] > 0


LOSS_HOOKS = [
    (algo, hook)
    for algo, entry in ALGORITHMS.items()
    for hook in ("loss", "actor_loss", "critic_loss", "imitation_loss")
    if hasattr(import_object(entry.target, "algo"), hook)
]


def test_every_algorithm_has_a_hook_for_its_loss():
    assert {algo for algo, _ in LOSS_HOOKS} == ALGORITHMS.keys()


@pytest.mark.parametrize(("algo", "hook"), LOSS_HOOKS)
def test_every_algorithm_descends_the_loss_that_its_hook_returns(train_own, algo, hook):
    """With the loss's sign turned, the same run must end elsewhere."""
    body = f"""
    def {hook}(self, *args):
        return {{f"own_{{name}}": self.settings.sign * term for name, term in super().{hook}(*args).items()}}
    """
    env = "env=cartpole" if algo == "sil" else ""  # Where every reward is negative, it finds nothing to imitate.
    runs = [train_own(algo, body, f"{env} fast=false +algo.sign={sign}") for sign in (1, -1)]
    assert runs[0].summary["weights_sha256"] != runs[1].summary["weights_sha256"]
    assert '"loss/own_' in (runs[0].run_dir / "metrics.jsonl").read_text()


@pytest.mark.parametrize("algo", ["ppo", "a2c", "vpg", "acer"])
@pytest.mark.parametrize(("term", "still", "moving"), [("policy", "action", "value"), ("value", "value", "action")])
def test_the_actor_s_and_the_critic_s_terms_are_replaced_apart(train_own, algo, term, still, moving):
    body = f"""
    def value_loss(self, batch, value):
        return {float(term != "value")} * super().value_loss(batch, value)
    """ * (algo in ("a2c", "vpg"))
    body += f"""
    def loss(self, *args):
        terms = super().loss(*args)
        return terms | {{"{term}": 0 * terms["{term}"]}}
    """
    policy = saved(train_own(algo, body, "fast=false env=cartpole algo.entropy_coef=0 model.init=orthogonal"))["policy"]
    assert not policy[f"{still}_head.bias"].any() and policy[f"{moving}_head.bias"].any()  # They start at 0.


@pytest.mark.parametrize(
    ("algo", "hook", "loss", "expected"),
    [
        ("td3", "td_target", "critic", 2 * 1e8),  # two critics
        ("sac", "td_target", "critic", 2 * 1e8 / 2),
        ("qac", "td_target", "critic", 1e8),
        ("dqn", "next_value", "td", 0.99 * 1e4),  # Huber's loss is linear out here.
        ("sarsa", "next_value", "td", 0.99 * 1e4),
    ],
)
def test_the_critic_is_fitted_to_an_own_target(train_own, algo, hook, loss, expected):
    body = f"def {hook}(self, batch, *inputs):\n    return torch.full_like(batch.reward, 1e4)"
    env = "env=pendulum" if algo in ("td3", "sac", "qac") else "env=tiny_envs:Constant-v0"
    run = train_own(algo, body, f"{env} preset=plain")
    assert values(run, f"loss/{loss}")[-1] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("algo", ["ppo", "a2c", "acktr", "trpo"])
def test_own_advantages_weigh_the_policy_gradient(train_own, algo):
    body = "def advantages(self, rollout):\n    return torch.zeros_like(rollout.reward)"
    assert set(values(train_own(algo, body), "loss/policy")) == {0}


@pytest.mark.parametrize("algo", ["ppo", "reinforce", "sil", "acer", "dqn", "sac"])
def test_transformed_rewards_teach_as_the_envs_own_would_and_are_not_logged(train, train_own, algo):
    env = "env=cartpole env.max_episode_steps=23 env.normalize_reward=true fast=false"
    own = train_own(algo, "def transform_rewards(self, rollout):\n    return -rollout.reward.double()", env)
    negated = "env.wrappers=[{_target_:gymnasium.wrappers.TransformReward,func:{_target_:operator.neg,_partial_:true}}]"
    wrapped = train(f"{ONE_CASE_EACH[algo]} {env} eval.episodes=0 {negated}")
    assert own.summary["weights_sha256"] == wrapped.summary["weights_sha256"]
    assert min(values(own, "train/return")) > 0


def test_transformed_rewards_of_another_shape_end_the_run(train_own):
    with pytest.raises(rlrun.RunFailure, match=r"transform_rewards must .* \[16, 2\], and returned shape \[16\]"):
        train_own("ppo", "def transform_rewards(self, rollout):\n    return rollout.reward.mean(1)")


@pytest.mark.parametrize(("algo", "method"), [("ppo", "make_critic"), ("sac", "make_actor"), ("dqn", "td_target")])
def test_a_hook_that_this_algorithm_lacks_is_refused(train_own, algo, method):
    with pytest.raises(rlrun.Refusal, match=rf"Own\.{method} would never be called"):
        train_own(algo, f"def {method}(self):\n    pass")


def test_a_method_that_cannot_take_its_hooks_arguments_gets_a_warning(train_own):
    run = train_own("td3", "def actor_loss(self, batch):\n    pass")
    assert "Own.actor_loss does not take (self, batch, action)" in log_of(run)


class OwnQLearning(ValueBased[DQNSettings]):
    def update_inputs(self, draw):
        return (torch.ones(len(draw.row)),)

    def next_value(self, batch, *inputs):
        target_q = self.target_q(batch.next_obs)
        return inputs[0] * greedy_value(target_q, target_q)


class Marked(ValueBased):
    def loss(self, batch, q, error):
        self.marked = True
        return super().loss(batch, q, error)


class MarkedDQN(Marked, rlrun.DQN):
    pass


class MarkedSARSA(Marked, rlrun.SARSA):
    pass


class OwnA2C(A2CDescent[A2CSettings]):
    def learn(self, rollout, step):
        self.learn_on_policy(rollout)


class SameLoss(A2CObjective):
    def loss(self, batch, pi, value):
        self.marked = True
        return super().loss(batch, pi, value)


class MarkedACKTR(SameLoss, rlrun.ACKTR):
    pass


class SameRounds(LearnsInRounds):
    def updates_due(self, rollout, step):
        self.marked = True
        return super().updates_due(rollout, step)


class MarkedRounds(SameRounds, rlrun.DQN):
    pass


@pytest.mark.parametrize(
    ("algo", "own"),
    [
        ("dqn", "OwnQLearning"),
        ("dqn", "MarkedDQN"),
        ("dqn", "MarkedRounds"),
        ("sarsa", "MarkedSARSA"),
        ("a2c", "OwnA2C"),
        ("acktr", "MarkedACKTR"),
    ],
)
def test_subclasses_of_the_released_base_classes_learn_as_the_built_in_ones(train, algo, own):
    overrides = f"{CASES[f'{algo}-discrete']} stop.steps=96 fast=false eval.episodes=0"
    overrides += " algo.double=false" if algo == "dqn" else ""
    run = train(f"{overrides} algo._target_={__name__}.{own}")
    assert run.summary["weights_sha256"] == train(overrides).summary["weights_sha256"]
    assert saved(run).get("marked", False) == own.startswith("Marked")
