"""The CUDA path. These skip without a GPU."""

import pytest
import torch
from every_algorithm import CASES, quick

import rlrun

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

PIXELS = "env=tiny_envs:Bandit-v0 env.kwargs.image=true"
ALL = CASES | {
    "pixels": f"{CASES['dqn-discrete']} {PIXELS} replay=prioritized",
    "tensor_ppo": f"{CASES['ppo-continuous']} env.backend=tensor",
    "tensor_dqn": f"{CASES['dqn-discrete']} env.backend=tensor",
    "lstm": f"{CASES['ppo-discrete']} model=lstm",
}


@pytest.mark.parametrize("case", ALL)
def test_every_algorithm_trains_and_resumes_on_cuda_and_loads_on_the_cpu(train, monkeypatch, case):
    overrides = f"{ALL[case]} device=cuda env.normalize_obs=true env.normalize_reward=true"
    unbroken, stopped = train(overrides), train(f"{overrides} stop.steps=100")
    resumed = rlrun.resume(stopped.run_dir, quiet=True)
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert next(rlrun.load(resumed.run_dir).network.parameters()).device.type == "cpu"


@pytest.mark.parametrize("frozen", [True, False])
def test_an_agent_trains_on_an_encoder_on_cuda(train, frozen):
    train(f"{CASES['vae-discrete']} device=cuda run_dir=vae")
    run = train(
        f"{quick('dqn', 'discrete', pixels=True)} model=encoder model.source=vae model.frozen={frozen} device=cuda"
    )
    assert run.summary["updates"] > 0


def test_auto_picks_the_gpu_for_images(train):
    assert rlrun.load(train(f"{CASES['ppo-discrete']} {PIXELS}").run_dir).settings.device == "cuda"
