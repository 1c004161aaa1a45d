"""`precision=bf16` on the CPU. tests/cuda has it on a GPU."""

import pytest
import torch
from every_algorithm import CASES, quick

import rlrun

MODELS = {
    "cnn": quick("ppo", "discrete", pixels=True),
    "lstm": f"{CASES['a2c-continuous']} model=lnlstm",
    "ensemble": f"{CASES['sac-continuous']} model.layer_norm=true algo.critic_dropout=0.1",
    "renormalised": CASES["crossq-continuous"],
    "simba": f"{CASES['td3-continuous']} model=simba",
    "noisy": CASES["rainbow-discrete"],
}


class Types(rlrun.Callback):
    def on_start(self, trainer):
        Types.seen = {}
        for name, layer in trainer.algorithm.policy.named_modules():
            layer.register_forward_hook(
                lambda _, __, out, name=name: Types.seen.update({name: getattr(out, "dtype", 0)})
            )


@pytest.mark.parametrize("model", MODELS)
def test_a_run_in_bfloat16_keeps_float32_weights_and_resumes_exactly(train, model):
    overrides = f"{MODELS[model]} steps=96 eval.episodes=1"
    exact, unbroken, stopped = (
        train(f"{overrides} {more}") for more in ("fast=false", "precision=bf16", "precision=bf16 stop.steps=50")
    )
    assert unbroken.summary["weights_sha256"] == rlrun.resume(stopped, quiet=True).summary["weights_sha256"]
    coarse, fine = (dict(rlrun.load(run).network.named_parameters()) for run in (unbroken, exact))
    torch.testing.assert_close(coarse, fine, atol=0.05, rtol=0)
    assert max((coarse[name] - fine[name]).abs().max() for name in fine) > 1e-6


def test_a_torso_computes_in_bfloat16_and_its_heads_in_float32(project):
    overrides = f"{MODELS['cnn']} steps=32 precision=bf16 tracking.uri=none eval.episodes=0"
    rlrun.train(overrides.split(), callbacks=[Types()], quiet=True)
    assert Types.seen["torso.towers.0.layers.0"] == Types.seen["torso.layers.0"] == torch.bfloat16
    assert Types.seen["torso"] == Types.seen["action_head"] == torch.float32


def test_it_learns_from_pictures(train):
    run = train(
        "env=tiny_envs:Bandit-v0 env.kwargs.image=true precision=bf16 steps=2k algo.rollout_steps=32 eval.episodes=20"
    )
    assert run.summary["eval_return"] == 1


@pytest.mark.parametrize(("case", "words"), [("acktr-discrete", "too coarse"), ("vae-discrete", "builds none")])
def test_it_is_refused_where_it_would_harm_or_do_nothing(train, case, words):
    with pytest.raises(rlrun.Refusal, match=words):
        train(f"{CASES[case]} precision=bf16")


def test_a_processor_without_it_gets_a_warning(train, monkeypatch, capsys):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    train(f"{CASES['a2c-discrete']} steps=1 precision=bf16")
    assert "only emulates precision=bf16" in capsys.readouterr().err
