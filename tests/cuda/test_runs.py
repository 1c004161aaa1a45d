"""Whole runs on a GPU: a real one if there is one, and else the pretend one."""

import pytest
import torch
from commands import series
from every_algorithm import CASES, OPTION_CASES, quick

import rlrun

PIXELS = "env=tiny_envs:Dot-v0 env.pixels=6"
SHORT = "steps=96 env.normalize_obs=true env.normalize_reward=true eval.episodes=1 eval.max_steps=5"
ALL = CASES | {
    **OPTION_CASES,
    "stacked_pixels": f"{CASES['dqn-discrete']} {PIXELS} env.frame_stack=3 algo.n_step=3 replay=prioritized",
    "impala": f"{quick('ppo', 'discrete', pixels=True)} model=impala",
    "tensor_ppo": f"{CASES['ppo-continuous']} env.backend=tensor algo.target_kl=0.01",
    "tensor_dqn": f"{CASES['dqn-discrete']} env.backend=tensor",
    "lstm": f"{CASES['ppo-discrete']} model=lstm",
    "dropout": f"{CASES['sac-continuous']} algo.critic_dropout=0.1",
    "bf16": f"{quick('ppo', 'discrete', pixels=True)} precision=bf16",
}


@pytest.mark.parametrize("case", ALL)
def test_every_algorithm_trains_as_graphs_and_resumes_exactly(gpu, train, case):
    overrides = f"{ALL[case]} {SHORT} device=cuda"
    unbroken, stopped = train(overrides), train(f"{overrides} stop.steps=50")
    assert unbroken.summary["updates"] > 0
    assert unbroken.summary["not_compiled"] == []
    resumed = rlrun.resume(stopped.run_dir, quiet=True)
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]
    assert next(rlrun.load(resumed, device="cpu").network.parameters()).is_cpu


@pytest.mark.parametrize("case", ["ppo-continuous", "sac-continuous", "stacked_pixels", "tensor_dqn", "dropout"])
def test_graphs_give_the_results_of_plain_pytorch(gpu, train, case):
    fast, plain = (train(f"{ALL[case]} {SHORT} device=cuda fast={fast}") for fast in ("true", "false"))
    assert fast.summary["compiled"] and not plain.summary["compiled"]
    torch.testing.assert_close(weights(fast), weights(plain), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("case", ["ppo-continuous", "td3-continuous", "acer-discrete", "sil-discrete"])
def test_a_gpu_learns_what_the_cpu_does(gpu, train, case):
    on_gpu, on_cpu = (train(f"{ALL[case]} {SHORT} device={device} fast=false") for device in ("cuda", "cpu"))
    torch.testing.assert_close(weights(on_gpu), weights(on_cpu), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("frozen", [True, False])
def test_an_agent_trains_on_an_encoder(gpu, train, frozen):
    train(f"{CASES['vae-discrete']} {SHORT} device=cuda run_dir=vae")
    encoder = f"model=encoder model.source=vae model.frozen={frozen}"
    run = train(f"{quick('dqn', 'discrete', pixels=True)} {SHORT} {encoder} device=cuda")
    assert "dqn's update" in run.summary["compiled"]


def test_a_users_loss_runs_as_a_graph_and_follows_what_a_callback_changes(gpu, project):
    class Penalised(rlrun.PPO):
        compilable, scale = True, 0.0

        def loss(self, batch, pi, value):
            normal = torch.distributions.Normal(value, 1.0)
            weights = torch.tensor([1.0, 2.0]).to(value.device)
            penalty = -normal.log_prob(torch.zeros_like(value)).mean() * weights.sum()
            return super().loss(batch, pi, value) | {"penalty": self.scale * penalty}

    class Raise(rlrun.Callback):
        def on_iteration(self, trainer, metrics):
            trainer.algorithm.scale = 5.0

    def run(fast):
        config = dict(word.split("=") for word in f"{CASES['ppo-discrete']} {SHORT} tracking.uri=none".split())
        config |= {"algo": Penalised, "device": "cuda", "fast": fast, "model.hidden": [16], "log.every": 32}
        return rlrun.train({**config, "eval.every": 0}, callbacks=[Raise()], quiet=True)

    fast, plain = run(True), run(False)
    assert "PPO's update" in fast.summary["compiled"] and fast.summary["not_compiled"] == []
    penalties, expected = (list(series(each, "loss/penalty").values()) for each in (fast, plain))
    assert penalties[0] == 0 and penalties[1] > 10
    assert penalties == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("case", ["sac-continuous", "tensor_ppo"])
def test_a_run_moves_between_the_cpu_and_a_gpu(gpu, train, case):
    run = train(f"{ALL[case]} {SHORT} device=cpu fast=false stop.steps=32")
    rlrun.resume(run, ["device=cuda", "stop.steps=64"], quiet=True)
    summary = rlrun.resume(run, ["device=cpu"], quiet=True).summary
    assert summary["status"] == "finished"
    reasons = [resume["reasons"] for resume in summary["resumes"]]
    assert reasons == [["device changed from cpu to cuda"], ["device changed from cuda to cpu"]]
    scores = [rlrun.load(run, device=device).evaluate(1).score for device in ("cpu", "cuda")]
    assert scores[1] == pytest.approx(scores[0], rel=1e-3)


def test_auto_takes_the_gpu_for_images_once_an_update_agrees(gpu, train):
    run = train(f"{quick('ppo', 'discrete', pixels=True)} {SHORT}")
    assert rlrun.load(run).settings.device == "cuda"
    assert "agrees with the CPU's" in (run.run_dir / "run.log").read_text()
    named = train(f"{quick('ppo', 'discrete', pixels=True)} {SHORT} device=cuda")
    assert named.summary["weights_sha256"] == run.summary["weights_sha256"]


def weights(run):
    return rlrun.load(run, device="cpu", overrides=["fast=false"]).network.state_dict()
