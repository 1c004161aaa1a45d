"""Whatever a callback changes acts as with fast=false, and one that only watches leaves the run compiled."""

import copy
import io
from typing import ClassVar

import pytest
import torch
from every_algorithm import CASES
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import rlrun
from rlrun.algorithms import ppo
from rlrun.kernels.program import Program
from rlrun.ops.distributions import Categorical
from rlrun.training.checkpoints import Checkpoints

PPO = f"{CASES['ppo-discrete']} stop.steps=160"
PIXELS = f"{PPO} env=tiny_envs:Bandit-v0 env.kwargs.image=true"
WATCHED = {case.split("-")[0]: overrides for case, overrides in CASES.items()}
WATCHED |= {"pixels": PIXELS, "lstm": f"{PPO} model=lstm model.memory=8"}


class Meddler(rlrun.Callback):
    """Calls `action` once: in the first `hook` at or after `step`."""

    action: ClassVar = None

    def __init__(self, hook="on_iteration", step=64):
        self.done = False

        def act(trainer, *_):
            if trainer.step >= step and not self.done:
                self.done = True
                Meddler.action(trainer)

        setattr(self, hook, act)

    def state_dict(self):
        return {"done": self.done}

    def load_state_dict(self, state):
        self.done = state["done"]


class Watcher(rlrun.Callback):
    def on_start(self, trainer):
        trainer.algorithm.norms = []

    def on_iteration(self, trainer, metrics):
        policy = trainer.algorithm.policy
        trainer.algorithm.norms.append(sum(p.norm().item() for p in policy.parameters()))
        trainer.algorithm.last_seen = trainer.step
        policy.register_forward_hook(print).remove()
        torch.save(copy.deepcopy(policy.eval()), io.BytesIO())
        trainer.log({"norm": trainer.algorithm.norms[-1]})

    def on_evaluation(self, trainer, evaluation):
        trainer.log({"seen": 1})


@pytest.fixture
def meddle(train):
    """Trains with a `Meddler`, whose action is given the trainer and a `monkeypatch` that lasts for that run."""

    def run(action, overrides, hook="on_iteration", step=64):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Meddler, "action", lambda trainer: action(trainer, patch))
            return train(f"{overrides} callbacks=[{{_target_:{__name__}.Meddler,hook:{hook},step:{step}}}]")

    return run


def weights(run):
    return Checkpoints(run.run_dir / "checkpoints").load_policy("last")["weights"]


def log_of(run):
    return (run.run_dir / "run.log").read_text()


def assert_acts_as_on_the_plain_path(meddle, action, overrides, **when):
    fast, plain = meddle(action, overrides, **when), meddle(action, f"{overrides} fast=false", **when)
    torch.testing.assert_close(weights(fast), weights(plain), rtol=1e-3, atol=2e-5)
    assert fast.summary["eval_returns"] == pytest.approx(plain.summary["eval_returns"], rel=1e-3)
    return fast


def rewrite_weights(trainer, patch):
    parameters = list(trainer.algorithm.policy.parameters())
    vector_to_parameters(parameters_to_vector(parameters), parameters)


def halve_by_rebinding(trainer, patch):
    for parameter in trainer.algorithm.policy.parameters():
        parameter.data = parameter.data / 2


def change_settings(trainer, patch):
    trainer.algorithm.settings = trainer.algorithm.settings.model_copy(update={"gamma": 0.1, "value_coef": 0.0})


def fading_hook(trainer, patch):
    trainer.algorithm.policy.action_head.register_forward_hook(lambda _, __, out: out * (trainer.step % 64))


def patch_loss(trainer, patch):
    loss = trainer.algorithm.loss
    trainer.algorithm.loss = lambda *args: {"policy": (trainer.step % 64 - 16) * loss(*args)["policy"]}


def patch_class(trainer, patch):
    trainer.algorithm.entropy_coef.fill_(0.1)
    patch.setattr(Categorical, "entropy", lambda self: (trainer.step % 64) * 100 * self.log_probs[..., 0])


def patch_optimizer(trainer, patch):
    for rule in trainer.algorithm.optimizer.rules.values():
        rule.settings = rule.settings.model_copy(update={"beta1": 0.0})


def freeze_torso(trainer, patch):
    trainer.algorithm.policy.torso.requires_grad_(False)


def add_dropout(trainer, patch):
    trainer.algorithm.policy.critic_torso.layers.append(nn.Dropout(0.5))


def global_hook(trainer, patch):
    handle = nn.modules.module.register_module_forward_hook(lambda m, _, out: -out if type(m) is nn.Tanh else out)
    patch.setattr(trainer.callbacks[0], "on_checkpoint", lambda trainer: trainer.step == 160 and handle.remove())


CHANGES = {
    "vector_to_parameters": rewrite_weights,
    "p.data": halve_by_rebinding,
    "settings": change_settings,
    "coefficient": lambda trainer, _: setattr(trainer.algorithm, "entropy_coef", -50.0),
    "unset option": lambda trainer, _: setattr(trainer.algorithm, "value_clip", torch.tensor(1e-4)),
    "parameter": lambda t, _: setattr(t.algorithm.policy.action_head, "bias", nn.Parameter(torch.tensor([3.0, -3.0]))),
    "module": lambda trainer, _: trainer.algorithm.policy.torso.layers.__setitem__(1, nn.ReLU()),
    "dropout": add_dropout,
    "requires_grad": freeze_torso,
    "forward hook": fading_hook,
    "tensor hook": lambda t, _: t.algorithm.policy.value_head.weight.register_hook(lambda g: g * (t.step % 64 - 16)),
    "global hook": global_hook,
    "method": patch_loss,
    "class": patch_class,
    "function": lambda _, patch: patch.setattr(ppo, "value_loss", lambda value, *_: value.mean()),
    "optimizer": patch_optimizer,
    "rate": lambda trainer, _: setattr(trainer.algorithm.optimizer.rules["actor"], "lr", torch.tensor(0.01)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_during_the_run_acts_as_on_the_plain_path(meddle, change):  # case 35
    run = assert_acts_as_on_the_plain_path(meddle, CHANGES[change], PPO)
    is_code = change in ("forward hook", "tensor hook", "global hook", "method", "class", "function")
    assert log_of(run).count("plain PyTorch") == is_code


def test_writing_the_same_weights_back_changes_nothing(meddle, train):  # case 35
    assert meddle(rewrite_weights, PPO).summary["weights_sha256"] == train(PPO).summary["weights_sha256"]


@pytest.mark.parametrize("change", ["forward hook", "tensor hook", "method", "class", "dropout"])
def test_code_that_is_installed_at_the_start_runs_in_every_step(meddle, change):  # case 35
    assert_acts_as_on_the_plain_path(meddle, CHANGES[change], PPO, hook="on_start", step=0)


@pytest.mark.parametrize("hook", ["on_log", "on_evaluation", "on_checkpoint"])
def test_a_change_acts_from_any_hook(meddle, hook):  # case 35
    assert_acts_as_on_the_plain_path(meddle, halve_by_rebinding, f"{PPO} eval.every=64 checkpoint.every=64", hook=hook)


@pytest.mark.parametrize("case", ["dqn-discrete", "sac-continuous", "acktr-discrete", "trpo-discrete"])
@pytest.mark.parametrize("action", [halve_by_rebinding, lambda t, _: next(t.algorithm.policy.parameters()).detach_()])
def test_a_change_acts_in_every_family(meddle, case, action):  # case 35
    assert_acts_as_on_the_plain_path(meddle, action, f"{CASES[case]} stop.steps=128 eval.episodes=1")


def test_a_parameter_that_is_frozen_during_the_run_stays_where_it_is(meddle):
    at_freezing = {}

    def freeze(trainer, patch):
        at_freezing.update(copy.deepcopy(trainer.algorithm.policy.state_dict()))
        freeze_torso(trainer, patch)

    last = weights(meddle(freeze, f"{PPO} preset=plain optimizer=adamw optimizer.weight_decay=0.1"))
    moved = {name.split(".")[0] for name in last if not torch.equal(last[name], at_freezing[name])}
    assert moved == {"action_head", "critic_torso", "value_head"}


def hook_activation(trainer, patch):
    trainer.algorithm.policy.torso.towers[0].layers[1].register_forward_hook(lambda _, __, out: out.flip(-1))


def replace_activation(trainer, patch):
    trainer.algorithm.policy.torso.towers[0].layers[1] = nn.Softmax(dim=-1)


def rescale_pixels(trainer, patch):
    trainer.algorithm.policy.torso.towers[0].layers[0].scale = 0.1


@pytest.mark.parametrize("action", [hook_activation, replace_activation, rescale_pixels, halve_by_rebinding])
@pytest.mark.parametrize(("hook", "step"), [("on_start", 0), ("on_iteration", 64)])
def test_a_change_acts_on_convolutions(meddle, action, hook, step):  # case 35
    assert_acts_as_on_the_plain_path(meddle, action, f"{PIXELS} optimizer=sgd optimizer.lr=0.05", hook=hook, step=step)


def test_a_change_that_a_hook_undoes_acts_meanwhile(meddle):  # case 35
    lengths = []

    def evaluate_always_left(trainer, patch):
        bias = trainer.algorithm.policy.action_head.bias
        own, bias.data = bias.data, torch.tensor([100.0, 0.0])
        lengths.append(trainer.evaluator.evaluate("selection", "sample").lengths)
        bias.data = own

    run = meddle(evaluate_always_left, f"{PPO} eval.every=32 eval.greedy=false")
    assert max(lengths[0]) <= 11 and "plain PyTorch" not in log_of(run)


KEEPS_CHANGING = "PPO's update runs as plain PyTorch: it reads PPO.policy."


class Shrinks(rlrun.Callback):
    def on_iteration(self, trainer, metrics):
        for parameter in trainer.algorithm.policy.parameters():
            parameter.data = parameter.data * 0.9


@pytest.mark.parametrize("stop", [64, 224], ids=["before it", "after it"])
def test_a_run_that_left_the_fast_path_resumes_exactly(train, stop):  # case 35
    overrides = f"{CASES['ppo-discrete']} callbacks=[{__name__}.Shrinks]"
    unbroken = train(overrides)
    assert log_of(unbroken).count(KEEPS_CHANGING) == 1
    torch.testing.assert_close(weights(unbroken), weights(train(f"{overrides} fast=false")), rtol=1e-3, atol=2e-5)
    resumed = rlrun.resume(train(f"{overrides} stop.steps={stop}").run_dir, quiet=True)
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]
    assert resumed.summary["resumes"][0]["exact"]


@pytest.mark.parametrize("overrides", WATCHED.values(), ids=WATCHED)
def test_a_callback_that_only_watches_leaves_the_run_compiled(train, monkeypatch, overrides):
    calls, run_program = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *args: (calls.append(1), run_program(*args))[1])
    overrides += " stop.steps=96 eval.every=64 env.normalize_obs=true env.normalize_reward=true"
    alone = train(overrides)
    calls_alone = len(calls)
    watched = train(f"{overrides} callbacks=[{__name__}.Watcher]")
    assert "plain PyTorch" not in log_of(watched) and len(calls) == 2 * calls_alone
    assert watched.summary["weights_sha256"] == alone.summary["weights_sha256"]
