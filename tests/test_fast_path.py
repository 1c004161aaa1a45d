"""The fast paths compute what plain PyTorch does."""

import sys

import pytest
import torch
from every_algorithm import CASES, OPTION_CASES

import rlrun
from rlrun.config.trees import flatten
from rlrun.kernels.program import Program
from rlrun.kernels.schemas import is_composite
from rlrun.training.checkpoints import Checkpoints

NORMALISED = "env.normalize_obs=true env.normalize_reward=true"
VARIANTS = {
    **OPTION_CASES,
    # Under batch norm a bias has no gradient but rounding, which Adam would blow up into whole steps.
    **{
        case: f"{CASES[case]} optimizer=sgd optimizer.lr=1e-4 optimizer.momentum=0.9"
        for case in ("vae-discrete", "vae-continuous", "crossq-continuous")
    },
    "lnlstm": f"{CASES['ppo-discrete']} model=lnlstm model.memory=8 model.readout=[8] algo.rollout_steps=4",
    "ppo-options": f"{CASES['ppo-continuous']} algo.shared=true algo.value_clip=0.1 algo.target_kl=1 optimizer=adamw",
    "dqn-options": f"{CASES['dqn-discrete']} replay=prioritized algo.double=true algo.dueling=true algo.n_step=3 "
    "algo.selector=softmax model.layer_norm=true optimizer=sgd",
    "pixels": f"{CASES['ppo-discrete']} env=tiny_envs:Bandit-v0 env.kwargs.image=true",
}


def learner_state(run):
    """The weights, and the optimizer's running means of the gradients and their squares."""
    state = Checkpoints(run.run_dir / "checkpoints").peek()["algorithm"]
    return {
        key: value
        for key, value in flatten(state).items()
        if torch.is_tensor(value) or (isinstance(value, list) and value and torch.is_tensor(value[0]))
    }


@pytest.mark.parametrize("case", CASES | VARIANTS)
def test_gradients_and_weights_agree(train, monkeypatch, case):
    calls, run_program = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *args: (calls.append(1), run_program(*args))[1])
    overrides = f"{NORMALISED} {(CASES | VARIANTS)[case]} stop.steps=96 eval.episodes=0"
    plain = train(f"{overrides} fast=false")
    assert not calls
    fast = train(overrides)
    assert calls and "plain PyTorch" not in (fast.run_dir / "run.log").read_text()
    assert fast.summary["updates"] == plain.summary["updates"] > 0
    torch.testing.assert_close(learner_state(fast), learner_state(plain), rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("command", ["no-such-compiler", "false"])
def test_without_a_compiler_the_run_says_so_once_and_keeps_its_setting(train, monkeypatch, command):  # case 31
    monkeypatch.setenv("CC", command)
    run = train(CASES["ppo-discrete"])
    log = (run.run_dir / "run.log").read_text()
    assert "no C compiler" in log and log.count("plain PyTorch") == 1
    assert rlrun.load(run.run_dir).settings.fast is True


def gone_at_import(patch):
    patch.delitem(sys.modules, "rlrun.kernels.recorder", raising=False)
    patch.setitem(sys.modules, "torch.utils._python_dispatch", None)


@pytest.mark.parametrize(
    "change_pytorch",
    [
        gone_at_import,
        lambda patch: patch.delattr(torch._C, "_dispatch_has_kernel_for_dispatch_key"),
        lambda patch: patch.setattr(torch._C, "_dispatch_has_kernel_for_dispatch_key", lambda only_one: True),
        lambda patch: patch.setattr(torch.UntypedStorage, "_cdata", 0),
    ],
    ids=["import", "gone", "other arguments", "other meaning"],
)
def test_a_changed_private_name_of_pytorch_gives_the_plain_path_with_one_line(train, change_pytorch):  # case 51
    overrides = f"{CASES['ppo-discrete']} stop.steps=64"
    plain = train(f"{overrides} fast=false")
    with pytest.MonkeyPatch.context() as patch:
        change_pytorch(patch)
        is_composite.cache_clear()  # A new process would have asked nothing yet.
        run = train(overrides)
    assert (run.run_dir / "run.log").read_text().count("plain PyTorch") == 1
    assert run.summary["weights_sha256"] == plain.summary["weights_sha256"]


def test_a_private_name_that_only_a_real_step_needs_does_too(train, monkeypatch):  # case 51
    monkeypatch.setattr("rlrun.kernels.recorder.Recorder.result", lambda self, tensor: tensor._gone)
    run = train(f"{CASES['ppo-discrete']} stop.steps=64")
    assert run.summary["updates"] and (run.run_dir / "run.log").read_text().count("plain PyTorch") == 1
