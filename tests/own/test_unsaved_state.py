"""A resume that lacks some state of the user's own is not called exact, and one that lacks none is."""

import json

import pytest
from commands import command, summary
from every_algorithm import CASES

import rlrun
from rlrun.cli import main

PPO, DQN = CASES["ppo-discrete"], CASES["dqn-discrete"]
OWN = """
import collections, numpy as np, rlrun, torch

class Running:
    total = 0.0

class Keeps(rlrun.PPO):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.kept = eval(self.settings.kept)

    def transform_rewards(self, rollout):
        kept = self.kept
        if isinstance(kept, torch.Generator):
            return rollout.reward + torch.rand(rollout.reward.shape, generator=kept)
        if isinstance(kept, Running):
            kept.total += 1
            return rollout.reward * kept.total
        kept[0] += 1
        return rollout.reward * float(kept[0])

class Cycling(rlrun.UniformReplay):
    calls = 0
    def sample(self, count):
        self.calls += 1
        return self.numbered((np.arange(count) + self.calls) % len(self))

class Outside(rlrun.UniformReplay):
    def sample(self, count):
        return self.numbered(np.arange(count) + len(self))

class Changes(rlrun.Callback):
    def __init__(self, how, repeat=False):
        self.how, self.repeat = how, repeat
    def on_start(self, trainer):
        if self.repeat and trainer.step >= 64:
            self.change(trainer.algorithm)
    def on_iteration(self, trainer, metrics):
        if trainer.step == 64:
            self.change(trainer.algorithm)
    def change(self, algorithm):
        first = next(algorithm.policy.parameters())
        if self.how == "freeze":
            first.requires_grad_(False)
        elif self.how == "settings":
            algorithm.settings = algorithm.settings.replacing("gamma", 0.5)
        elif self.how == "hook":
            first.register_hook(torch.neg)
        else:
            for parent in list(algorithm.policy.modules()):
                for name, child in parent.named_children():
                    if isinstance(child, torch.nn.Tanh):
                        setattr(parent, name, torch.nn.ReLU())

class Counts(rlrun.Callback):
    count = 0
    def on_iteration(self, trainer, metrics):
        self.count += 1
        trainer.algorithm.entropy_coef.fill_(self.count)

class Timer(rlrun.Callback):
    def on_start(self, trainer):
        self.first_step = trainer.step

class Malformed(rlrun.PPO):
    def loss(self, batch, pi, value):
        return eval(self.settings.returns)
"""
KEEPS = f"{PPO} algo._target_=stateful.Keeps +algo.kept="


@pytest.fixture(autouse=True)
def own(project):
    (project / "stateful.py").write_text(OWN)


def changing(how, repeat="false"):
    return f"{PPO} callbacks=[{{_target_:stateful.Changes,how:{how},repeat:{repeat}}}]"


@pytest.mark.parametrize(
    ("overrides", "lost"),
    [
        (f"{KEEPS}'torch.Generator().manual_seed(0)'", "algorithm.kept"),
        (f"{KEEPS}'Running()'", "algorithm.kept"),
        (f"{KEEPS}'collections.Counter()'", "algorithm.kept"),
        (f"{KEEPS}'[np.zeros(1)[0]]'", "algorithm.kept"),
        (f"{KEEPS}'np.zeros(1)'", None),
        (f"{DQN} replay._target_=stateful.Cycling", "algorithm.replay"),
        (f"{PPO} callbacks=[stateful.Counts]", "Counts.count"),
        (f"{PPO} callbacks=[stateful.Timer]", None),
        (changing("freeze"), "algorithm.policy"),
        (f"{changing('hook')} fast=false", "algorithm.policy"),
        (changing("layer"), "algorithm.policy"),
        (changing("settings"), "algorithm.settings"),
        (f"{changing('freeze', repeat='true')} fast=false", None),
    ],
)
def test_a_resume_is_exact_only_if_the_weights_are_the_same(train, overrides, lost):  # cases 32 and 35
    resumed = rlrun.resume(train(f"{overrides} stop.steps=160").run_dir, quiet=True).summary
    (record,) = resumed["resumes"]
    assert record["exact"] == (resumed["weights_sha256"] == train(overrides).summary["weights_sha256"]) == (not lost)
    assert not lost or lost in record["reasons"][0]


def test_eval_says_that_it_lacks_the_layers_that_a_callback_put_in(train):
    run = train(changing("layer"))
    assert "A callback changed the policy's layers" in command(f"eval {run.run_dir}").stderr
    assert train(changing("freeze")).summary["altered_layers"] == []


def test_a_run_of_code_that_was_edited_after_its_import_is_like_neither_version(train, project, capsys):  # case 33
    overrides = f"{KEEPS}'np.zeros(1)' steps=32"
    before = train(f"{overrides} run_dir=runs/before")
    (project / "stateful.py").write_text(OWN.replace("float(kept[0])", "-50"))
    stale = train(f"{overrides} run_dir=runs/stale")
    assert "stateful.py was edited after it was imported" in capsys.readouterr().err
    command(f"--config-path {before.run_dir} run_dir=runs/after")
    assert (
        before.summary["weights_sha256"] == stale.summary["weights_sha256"] != summary("runs/after")["weights_sha256"]
    )
    assert main(["compare", "runs", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["groups"]) == 3


@pytest.mark.parametrize(
    ("returns", "said"),
    [
        ("value.mean()", "must return a dict"),
        ("dict(v=value)", "term v has the shape"),
        ("dict(v=1.0)", "v is a float"),
    ],
)
def test_a_malformed_loss_is_named(train, returns, said):
    with pytest.raises(rlrun.RunFailure, match=said):
        train(f"{PPO} algo._target_=stateful.Malformed +algo.returns='{returns}'")


def test_a_replay_cannot_sample_what_it_does_not_hold(train):
    with pytest.raises(IndexError, match="numbered 0 to"):
        train(f"{DQN} replay._target_=stateful.Outside")
