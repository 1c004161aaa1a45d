"""`checkpoint=STEP`, and the policies that `checkpoint.policies_every` keeps."""

import json

import pytest
from every_algorithm import quick

import rlrun
from rlrun.cli import main
from rlrun.training.weights import weights_sha256

RUN = "algo=ppo env=cartpole fast=false env.num_envs=2 algo.rollout_steps=16 algo.batch_size=32 algo.epochs=1 steps=320"
RUN += " env.normalize_obs=true"


def weights(run, checkpoint):
    return weights_sha256(rlrun.load(run.run_dir, checkpoint=checkpoint).network.state_dict())


def kept(run):
    return sorted(int(file.stem[7:]) for file in run.run_dir.glob("checkpoints/policy-*"))


def test_a_kept_policy_is_that_of_a_run_stopped_at_its_step(train, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    run, stopped = train(f"{RUN} checkpoint.policies_every=100"), train(f"{RUN} stop.steps=200")
    assert kept(run) == [128, 224, 320]
    assert weights(run, 224) == weights(run, 200) == weights(run, "0.2k") == stopped.summary["weights_sha256"]
    assert weights(run, 128) != weights(run, 224)
    assert main(["eval", str(run.run_dir), "checkpoint=200", "--json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert (result["step"], result["mean"]) == (224, stopped.summary["eval_return"]) and "224" in printed.err
    # Keeping them changes nothing that the run learns.
    assert rlrun.resume(stopped.run_dir, quiet=True).summary["weights_sha256"] == run.summary["weights_sha256"]


def test_a_full_checkpoint_gives_its_policy_and_other_steps_are_refused(train):
    run = train(f"{RUN} checkpoint.every=64 checkpoint.keep=3")
    assert weights(run, 192) == train(f"{RUN} stop.steps=192").summary["weights_sha256"]
    for step in (128, 190, 640):
        with pytest.raises(rlrun.Refusal, match=r"those of steps 192, 256, 320\."):
            rlrun.load(run.run_dir, checkpoint=step)
    (run.run_dir / "checkpoints/step-000000000192.safetensors").write_bytes(b"junk")
    with pytest.raises(rlrun.RunFailure, match="damaged"):
        rlrun.load(run.run_dir, checkpoint=192)


def test_a_resume_drops_the_policies_of_steps_that_it_trains_again(train):
    run = train(f"{RUN} checkpoint.policies_every=64 checkpoint.every=128 stop.steps=200")
    before = weights(run, 192)
    (run.run_dir / "checkpoints/step-000000000224.safetensors").unlink()  # as if it had been killed before that
    assert kept(rlrun.resume(run.run_dir, ["stop.steps=160"], quiet=True)) == [64, 128]
    assert kept(rlrun.resume(run.run_dir, quiet=True)) == [64, 128, 192, 256, 320]
    assert weights(run, 192) == before


def test_an_off_policy_run_keeps_policies_too(train):
    overrides = quick("sac", "continuous") + " fast=false"
    run, stopped = train(f"{overrides} checkpoint.policies_every=100"), train(f"{overrides} stop.steps=200")
    assert weights(run, 200) == stopped.summary["weights_sha256"]
