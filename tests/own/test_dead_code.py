"""Nothing that a user adds to an algorithm or a callback is silently dead."""

import copy
import re
import textwrap

import pytest
import torch
from every_algorithm import CASES
from torch import nn

import rlrun
from rlrun.algorithms.sac import SAC
from rlrun.config.registry import ALGORITHMS
from rlrun.training.checkpoints import Checkpoints

PPO = f"{CASES['ppo-discrete']} stop.steps=96"
ONE_CASE_EACH = {case.split("-")[0]: f"{overrides} stop.steps=96" for case, overrides in CASES.items()}


def log_of(run):
    return (run.run_dir / "run.log").read_text()


def saved(run):
    return Checkpoints(run.run_dir / "checkpoints").peek()["algorithm"]


def write_subclass(project, module, algo, body):
    home, _, name = ALGORITHMS[algo].target.rpartition(".")
    head = f"import torch\nfrom torch import nn\nfrom {home} import {name} as Base\n\nclass Own(Base):\n"
    (project / f"{module}.py").write_text(head + textwrap.indent(textwrap.dedent(body), "    "))
    return f"{ONE_CASE_EACH[algo]} algo._target_={module}.Own"


WITH_HEAD = """
def __init__(self, settings, context):
    super().__init__(settings, context)
    self.head = nn.Linear(1, 1)
    self.first_bias = self.head.bias.item()
    {remedy}

def term(self):
    return (self.head(torch.ones(1)) - 5).square().sum()
"""
IN_LOSS = "def loss(self, *args):\n    return super().loss(*args) | {'head': self.term()}\n"
IN_CRITIC_STEP = """
def minimize(self, optimizer, terms, roles=None):
    super().minimize(optimizer, terms | ({'head': self.term()} if roles == ['critic'] else {}), roles)
"""


@pytest.mark.parametrize("algo", ["ppo", "sil", "reinforce", "trpo", "acktr", "acer", "dqn", "sac", "td3", "vae"])
def test_a_network_that_cannot_be_trained_is_refused_with_a_way_out_that_works(train, project, algo):  # case 36
    in_a_list = WITH_HEAD.replace("self.head = nn.Linear(1, 1)", "self.heads = [nn.Linear(1, 1)]")
    in_a_list = in_a_list.replace("self.head.", "self.heads[0].").replace("self.head(", "self.heads[0](")
    use = IN_CRITIC_STEP if algo in ("sac", "td3") else IN_LOSS
    with pytest.raises(rlrun.Refusal, match=r"depends on self\.heads\[0\], but it is in no optimizer") as refusal:
        train(write_subclass(project, "forgets", algo, in_a_list.format(remedy="") + use))
    assert not (project / "run0").exists()

    remedy = re.search("add (.*) to the constructor", str(refusal.value))[1].replace("heads[0]", "head")
    state = saved(train(write_subclass(project, "mended", algo, WITH_HEAD.format(remedy=remedy) + use)))
    assert state["head"]["bias"].item() > state["first_bias"]


def test_a_network_that_was_added_to_the_optimizer_resumes_exactly(train, project):
    body = WITH_HEAD.format(remedy="self.optimizer.add(self.head.parameters())") + IN_LOSS
    overrides = write_subclass(project, "mended", "ppo", body)
    resumed = rlrun.resume(train(overrides).run_dir, quiet=True)
    assert torch.equal(saved(resumed)["head"]["bias"], saved(train(f"{overrides} stop.steps=320"))["head"]["bias"])


class LayersInAList(rlrun.Torso):
    def __init__(self, inputs, settings):
        super().__init__()
        self.layers, self.features = [nn.Linear(inputs.vector_size, 4)], 4

    def forward(self, obs):
        return self.layers[0](obs["vector"])


class ReplacedHead(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.policy.value_head = nn.Linear(16, 1)


class OwnBackward(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.heads = {"aux": nn.Linear(1, 1)}

    def learn(self, rollout, step):
        self.heads["aux"](torch.ones(1)).sum().backward()
        super().learn(rollout, step)


@pytest.mark.parametrize(
    ("own", "path"),
    [
        (f"model._target_={__name__}.LayersInAList", "self.policy.torso.layers[0]"),
        (f"algo._target_={__name__}.ReplacedHead", "self.policy.value_head"),
        (f"algo._target_={__name__}.OwnBackward", "self.heads['aux']"),
    ],
)
def test_it_is_found_wherever_it_is_kept(train, project, own, path):  # case 36
    with pytest.raises(rlrun.Refusal, match=re.escape(f"depends on {path}, but")):
        train(f"{PPO} {own}")
    assert not (project / "run0").exists()


class LateHead(rlrun.PPO):
    def loss(self, batch, pi, value):
        if not hasattr(self, "head"):
            self.head = nn.Linear(1, 1)
        return super().loss(batch, pi, self.head(value[..., None])[..., 0])


def test_one_that_learning_creates_ends_the_run(train):  # case 36
    with pytest.raises((rlrun.Refusal, rlrun.RunFailure), match=r"depends on self\.head"):
        train(f"{PPO} algo._target_={__name__}.LateHead")


class WellKept(rlrun.PPO):
    """Its extra networks are fixed on purpose, or trained in ways of its own."""

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.anchor = copy.deepcopy(self.policy.value_head)
        self.random_features = nn.Linear(1, 1)
        self.prior = nn.Linear(1, 1).requires_grad_(False)
        self.by_hand = nn.Parameter(torch.zeros(()))
        self.predictor = nn.Linear(1, 1)
        self.predictor_optimizer = context.optimizer({"actor": self.predictor.parameters()})

    def loss(self, batch, pi, value):
        with torch.no_grad():
            fixed = self.anchor.bias + self.random_features.bias
        return super().loss(batch, pi, value + 0 * (fixed + self.prior.bias + self.by_hand + self.predictor.bias))

    def learn(self, rollout, step):
        super().learn(rollout, step)
        self.by_hand.data += 1
        self.minimize(self.predictor_optimizer, {"predictor": self.predictor.bias.square().sum()})


def test_networks_that_are_fixed_or_trained_otherwise_are_left_alone(train):
    assert "WARNING" not in log_of(train(f"{PPO} algo._target_={__name__}.WellKept"))
    run = train(f"{PPO} algo._target_={__name__}.WellKept fast=false")  # Compiled steps round differently.
    assert run.summary["weights_sha256"] == train(f"{PPO} fast=false").summary["weights_sha256"]


class AttachedCopy(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.slow = copy.deepcopy(self.policy.value_head)

    def loss(self, batch, pi, value):
        return super().loss(batch, pi, value) | {"pull": (self.policy.value_head.weight - self.slow.weight).norm()}


class NeverStepped(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.head = nn.Linear(1, 1)
        self.head_optimizer = context.optimizer({"actor": self.head.parameters()})

    def loss(self, batch, pi, value):
        return super().loss(batch, pi, value + self.head.bias)


class NewHead(rlrun.Callback):
    def on_iteration(self, trainer, metrics):
        if trainer.step == 96:
            trainer.algorithm.policy.value_head = nn.Linear(16, 1)


@pytest.mark.parametrize(
    ("own", "warning"),
    [
        (f"algo._target_={__name__}.AttachedCopy", "depends on self.slow, but it is in no optimizer"),
        (f"algo._target_={__name__}.NeverStepped", "self.head.bias, which its optimizer has not moved"),
        (f"callbacks=[{__name__}.NewHead]", "depends on self.policy.value_head, but it is in no optimizer"),
    ],
)
def test_what_may_be_meant_gets_one_warning(train, own, warning):
    assert log_of(train(f"{CASES['ppo-discrete']} {own}")).count(warning) == 1


@pytest.mark.parametrize(
    ("algo", "method"),
    [
        *((algo, "loss") for algo in ("sac", "td3", "ddpg", "qac")),
        ("ppo", "critic_loss"),
        ("ppo", "value_loss"),
        ("ppo", "_update"),
        ("ppo", "advantage"),
        ("dqn", "advantages"),
        ("dqn", "soft_value"),
        ("trpo", "update"),
    ],
)
def test_a_method_that_nothing_calls_is_refused(train, project, algo, method):  # case 37
    body = f"""
    @torch.enable_grad()
    def {method}(self, *args):
        return super().{method}(*args)

    def settle(self):
        getattr(self.settings, "gamma", None) or self.settings.{method}
    """
    with pytest.raises(rlrun.Refusal, match=rf"Own\.{method} would never be called"):
        train(write_subclass(project, "dead", algo, body))
    assert not (project / "run0").exists()


class LossMixin:
    def loss(self, batch, pi, value):
        return {"policy": value.sum()}


class MixinLast(rlrun.PPO, LossMixin):
    pass


def test_a_mixin_behind_the_algorithm_is_refused(train):  # case 37
    with pytest.raises(rlrun.Refusal, match="Put LossMixin first"):
        train(f"{PPO} algo._target_={__name__}.MixinLast")


def ask(algorithm):
    return algorithm.actor_loss()


def counted(method):
    return lambda *args: method(*args)


class WithHelpers(SAC):
    @counted
    def update(self, batch, *inputs):
        self.helped = sum(self.loss() for _ in range(1)) + ask(self) + getattr(self, f"loss_{self.settings.name}")()
        return super().update(batch, *inputs)

    def loss(self):
        return 1

    def actor_loss(self):
        return 10

    def loss_sac(self):
        return 100

    def update_later(self):
        self.helped += 1000

    def describe(self):
        return "for a notebook"


class UsesHelpers(rlrun.Callback):
    def on_iteration(self, trainer, metrics):
        if trainer.step == 96:
            self._on_last_step(trainer)

    def _on_last_step(self, trainer):
        trainer.algorithm.update_later()


def test_helpers_that_own_code_calls_are_fine_and_an_idle_one_gets_a_warning(train):
    run = train(f"{ONE_CASE_EACH['sac']} algo._target_={__name__}.WithHelpers callbacks=[{__name__}.UsesHelpers]")
    assert saved(run)["helped"] == 1111
    assert re.findall(r"\w+\.\w+ would never be called", log_of(run)) == ["WithHelpers.describe would never be called"]


@pytest.mark.parametrize("hook", ["on_step", "_on_step", "on_iteraton", "onStart", "after_update", "statedict"])
def test_a_misspelt_hook_is_refused(train, project, hook):  # case 37
    (project / "hooks.py").write_text(f"import rlrun\nclass Own(rlrun.Callback):\n    def {hook}(self, *args): pass\n")
    with pytest.raises(rlrun.Refusal, match=rf"(?s)Own\.{hook} would never be called.*on_iteration"):
        train(f"{PPO} callbacks=[hooks.Own]")
    assert not (project / "run0").exists()
