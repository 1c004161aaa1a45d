import shutil

import pytest
import torch
from commands import command
from deploy.exported import assert_same_actions, export
from every_algorithm import POLICY_CASES, quick

import rlrun
from rlrun.errors import Refusal
from rlrun.models.encoder import Encoder
from rlrun.storage.folder import RunFolder
from rlrun.training.checkpoints import Checkpoints

ON_VAE = "model=encoder model.source=vae"
PPO = f"{quick('ppo', 'discrete', pixels=True)} {ON_VAE}"
DQN = f"{quick('dqn', 'discrete', pixels=True)} {ON_VAE}"
SPATIAL = "algo.spatial=true algo.subtract_mean=true algo.latent_size=2"
# Each algorithm once, and SAC in both of its forms.
ALGORITHMS = [*dict(case.split("-") for case in POLICY_CASES).items(), ("sac", "discrete")]


def encoders(run):
    return [module for module in rlrun.load(run.run_dir).network.modules() if isinstance(module, Encoder)]


@pytest.mark.parametrize("frozen", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("algo", "kind"), ALGORITHMS)
def test_every_algorithm_learns_on_it_and_resumes_once_the_source_is_gone(train, source, algo, kind, frozen):
    overrides = f"{quick(algo, kind, pixels=True)} {ON_VAE} model.frozen={frozen} steps=160 env.normalize_obs=true"
    unbroken, stopped = train(overrides), train(f"{overrides} stop.steps=70")
    original = rlrun.load(source, "best").network.encoder_for_agents(normalize=False)
    shutil.rmtree(source)
    resumed = rlrun.resume(stopped.run_dir, quiet=True)
    assert resumed.summary["updates"] > 0
    assert all(resumed.summary[key] == unbroken.summary[key] for key in ("weights_sha256", "eval_returns"))
    assert torch.equal(encoders(resumed)[0].mean.weight, original.mean.weight) == frozen
    assert rlrun.load(resumed.run_dir).evaluate(2).returns == unbroken.summary["eval_returns"]


def test_fine_tuning_starts_actor_critics_and_targets_from_the_source(train, source):
    run = train(f"{quick('td3', 'continuous', pixels=True)} {ON_VAE} model.frozen=false steps=8")
    original = rlrun.load(source, "best").network.encoder.mean.weight
    state = Checkpoints(run.run_dir / "checkpoints").peek()["algorithm"]
    for network in ("policy", "critics", "target_actor", "target_critics"):
        (weight,) = (tensor for name, tensor in state[network].items() if name.endswith("encoder.mean.weight"))
        assert torch.equal(weight, original), network


def test_frozen_each_frame_is_encoded_once_and_the_replay_holds_latents(train, source, monkeypatch):
    frames, forward = [], Encoder.forward
    monkeypatch.setattr(Encoder, "forward", lambda self, image: (frames.append(len(image)), forward(self, image))[1])
    run = train(f"{DQN} eval.episodes=0 fast=false")  # A compiled step would not call `forward`.
    assert sum(frames) == run.summary["steps"] + run.summary["episodes"] + 2  # and each episode's first
    rows = Checkpoints(run.run_dir / "checkpoints").peek()["algorithm"]["replay"]["store"]["newest_rows"]
    assert {name: column.shape[2:] for name, column in rows.items() if "frame/" in name} == {"frame/vector": (4,)}


def test_a_normalised_state_has_unit_variance_on_the_frames_of_the_vae(train):
    train(f"{quick('vae', 'discrete')} steps=2k algo.loss=none optimizer.lr=linear:1e-2:0:0.3 run_dir=vae")
    run = train(f"{DQN} model.normalize=true steps=1k replay.capacity=1k algo.random_steps=1k algo.learning_starts=1k")
    pieces = Checkpoints(run.run_dir / "checkpoints").load()["algorithm"]["replay"]["store"]["rows"]
    latents = torch.cat([torch.from_numpy(rows["frame/vector"]).flatten(0, 1) for _, rows in pieces])
    assert latents.mean(0).abs().max() < 0.4 and 0.7 < latents.std(0).median() < 1.3


@pytest.mark.parametrize("frozen", [True, False])
def test_vectors_beside_the_image_reach_the_agent(train, frozen):
    env = "env=navigation env.pixels=false steps=64 eval.episodes=0"
    train(
        f"{quick('vae', 'continuous').replace(' env.kwargs.continuous=true', '')} {env} algo.latent_size=4 run_dir=vae"
    )
    network = rlrun.load(train(f"{PPO} {env} model.frozen={frozen}").run_dir).network
    assert (network.on_latents if frozen else network).torso.layers[0].in_features == 4 + 2


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (
            "env.pixels=12",
            r"env.pixels=\[6,6\], not \[12,12\]; its images have the shape \[3, 6, 6\], not \[3, 12, 12\]",
        ),
        ("env.frame_stack=2", "env.frame_stack=1, not 2"),
        ("env.grayscale=true env.frame_stack=3", "env.frame_stack=1, not 3; it has env.grayscale=false, not true"),
        ("env.wrappers=[gymnasium.wrappers.RecordEpisodeStatistics]", r"env.wrappers=\[\], not"),
        ("env.pixels=false", "model=encoder needs images"),
        ("model.source=null", "needs model.source"),
        ("model.source=nowhere", "nowhere"),
        ("model.actor.frozen=false", "cannot differ between actor and critic"),
    ],
)
def test_a_source_that_does_not_fit_is_refused_with_the_difference(train, source, project, overrides, said):
    with pytest.raises(Refusal, match=said):
        train(f"{PPO} {overrides} run_dir=run")
    assert not (project / "run").exists()


def test_the_same_size_written_another_way_fits(train, source):
    assert train(f"{PPO} env.pixels=[6,6] env.channels=last steps=32").summary["status"] == "finished"


def test_a_source_that_has_learned_nothing_is_refused(train):
    train(f"{quick('vae', 'discrete')} steps=8 run_dir=vae")
    with pytest.raises(Refusal, match="had learned nothing"):
        train(PPO)


def test_a_sweep_refuses_a_source_that_does_not_fit_or_still_trains_before_any_job(source, project):
    sweep = f"-m {PPO} seed=1,2 tracking.uri=none run_dir=sweep"
    assert "env.frame_stack=1, not 2" in command(f"{sweep} env.frame_stack=2", expect=2).stderr
    folder = RunFolder(source)
    folder.write_summary(folder.read_summary() | {"status": "running"})
    with folder.locked():
        assert "is still training" in command(sweep, expect=2).stderr
    assert not (project / "sweep").exists()


def test_a_run_of_another_algorithm_is_no_source(train, source):
    train(f"{PPO} steps=32 run_dir=agent")
    with pytest.raises(Refusal, match=r"is a run of algo=ppo\. Name a run of algo=vae"):
        train(f"{PPO} model.source=agent")


def test_a_requeued_command_goes_on_without_its_source(train, source):
    overrides = f"{PPO} run_dir=run resume=auto"
    train(f"{overrides} stop.steps=100")
    shutil.rmtree(source)
    assert train(overrides).summary["resumes"][0]["exact"]


def test_latents_prefill_only_a_replay_behind_the_same_encoder(train, source):
    train(f"{DQN} run_dir=first")
    assert train(f"{DQN} replay.prefill=first algo.learning_starts=0 steps=8").summary["updates"] == 2
    with pytest.raises(Refusal, match="did not store this encoder's latents"):
        train(f"{DQN} replay.prefill=first model.normalize=true")


def test_init_from_brings_the_encoder_that_the_networks_learned_on(train, source):
    first = train(f"{DQN} preset=plain run_dir=first")
    second = train(f"{DQN} init_from=first model.normalize=true steps=8")
    assert second.summary["weights_sha256"] == first.summary["weights_sha256"]


@pytest.mark.slow
@pytest.mark.parametrize(("frozen", "latent"), [(True, ""), (False, ""), (True, SPATIAL)])
def test_an_export_takes_pictures(train, frozen, latent):
    stacked = "env.frame_stack=2 steps=64"
    train(f"{quick('vae', 'discrete')} {stacked} {latent} run_dir=vae")
    run = train(f"{quick('sac', 'continuous', pixels=True)} {stacked} {ON_VAE} model.frozen={frozen}")
    session = export(run.run_dir)
    assert session.get_inputs()[0].shape == ["N", 6, 6, 3]
    assert_same_actions(session, run.run_dir)


@pytest.mark.parametrize("frozen", [True, False])
def test_an_agent_on_a_spatial_latent_resumes_with_its_statistics(train, frozen):
    train(f"{quick('vae', 'discrete')} {SPATIAL} run_dir=vae")
    overrides = f"{PPO} model.frozen={frozen} model.normalize=true"
    unbroken, stopped = train(overrides), train(f"{overrides} stop.steps=70")
    original = rlrun.load("vae", "best").network.encoder_for_agents(normalize=True)
    shutil.rmtree("vae")
    resumed = rlrun.resume(stopped.run_dir, quiet=True)
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]
    for name, buffer in original.named_buffers():
        assert buffer.any() and torch.equal(encoders(resumed)[0].get_buffer(name), buffer), name
