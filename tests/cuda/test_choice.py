"""Which device a run takes, on machines that differ from the one that it began on or whose GPU is faulty."""

import subprocess
import sys

import pretend_cuda as pretending
import pytest
import torch
from commands import summary
from every_algorithm import CASES, quick
from pretend_cuda import pretend_cuda

import rlrun

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU cannot be replaced by a pretend one")
SHORT = "steps=64 eval.episodes=1 eval.max_steps=3"
PIXELS = f"{quick('dqn', 'discrete', pixels=True)} {SHORT}"


def device_of(run):
    return next(rlrun.load(run).network.parameters()).device


def test_a_run_of_the_second_gpu_loads_and_resumes_with_one_gpu_and_with_none(train):
    with pretend_cuda(gpus=2):
        run = train(f"{CASES['dqn-discrete']} {SHORT} device=cuda:1 stop.steps=40")
        assert run.summary["not_compiled"] == [] and device_of(run) == torch.device("cuda:1")
    with pretend_cuda(gpus=1):
        assert device_of(run) == torch.device("cuda:0")
        with pytest.raises(rlrun.Refusal, match="finds 1 CUDA devices"):
            rlrun.resume(run, ["device=cuda:1"])
        rlrun.resume(run, ["stop.steps=52"], quiet=True)
    assert device_of(run) == torch.device("cpu")
    resumes = rlrun.resume(run, quiet=True).summary["resumes"]
    assert [each["reasons"] for each in resumes] == [
        ["device changed from cuda:1 to cuda"],
        ["device changed from cuda to cpu"],
    ]


def no_kernel(name, result):
    if name == "convolution":
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
    return result


FAULTS = {
    "no kernel image": no_kernel,
    "on the GPU, and at": lambda name, result: result + 1 if name == "addmm" else result,
    "changed the weights in another way": lambda name, result: result.neg_() if name == "lerp_" else result,
}


@pytest.mark.parametrize("symptom", FAULTS)
def test_auto_leaves_a_gpu_whose_update_is_wrong(pretend, train, capsys, symptom):
    pretend.tamper = FAULTS[symptom]
    run = train(f"{PIXELS} preset=plain")  # With a negated variance, a normaliser would show another symptom.
    warning = capsys.readouterr().err
    assert "training on the CPU" in warning and symptom in warning
    assert run.summary["status"] == "finished" and rlrun.load(run).settings.device == "cpu"


def test_auto_leaves_the_gpu_when_a_users_loss_forgets_its_device(pretend, project, capsys):
    class Forgetful(rlrun.DQN):
        def loss(self, batch, q, error):
            return {"td": (error.square() * torch.ones(len(error))).mean()}

    config = {"algo": Forgetful, "env": "cartpole", "model.hidden": [300], "steps": 8, "tracking.uri": "none"}
    run = rlrun.train(config | {"eval.episodes": 0}, quiet=True)
    assert "same device" in capsys.readouterr().err and run.summary["machine"]["gpu"] is None


@pytest.mark.parametrize(
    "case", ["sac-continuous", "td7-continuous", "iql-continuous", "trpo-discrete", "vae-discrete"]
)
def test_auto_keeps_a_sound_gpu(pretend, train, case):
    dropout = "algo.critic_dropout=0.3" * (case == "sac-continuous")  # Its numbers are not the CPU's.
    run = train(f"{CASES[case]} {dropout} steps=1 eval.episodes=0 model.hidden=[260]")
    assert "agrees with the CPU's" in (run.run_dir / "run.log").read_text()


SEEING = """
import os, pathlib, rlrun

class Seeing(rlrun.Callback):
    def on_start(self, trainer):
        pathlib.Path(trainer.settings.run_dir, "gpus").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
"""


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["basic", "submitit_local"])
def test_a_sweep_spreads_its_jobs_over_the_gpus(project, launcher):
    (project / "seeing.py").write_text(SEEING)
    overrides = f"-m hydra/launcher={launcher} seed=1,2,3,4 jobs=4 run_dir=sweep callbacks=[seeing.Seeing] fast=false"
    arguments = f"{overrides} {CASES['ppo-discrete']} {SHORT} tracking.uri=none".split()
    subprocess.run([sys.executable, pretending.__file__, "2", *arguments], check=True)
    assert summary("sweep")["status"] == "finished"
    assert sorted(file.read_text() for file in project.glob("sweep/*/gpus")) == ["0", "0", "1", "1"]
