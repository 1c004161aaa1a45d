import json
import math
import shutil

import numpy as np
import pytest
import torch
from commands import command, metrics, series
from every_algorithm import CASES, PIXEL_ENVS, quick
from hypothesis import given, settings
from hypothesis import strategies as st
from mlflow import MlflowClient
from PIL import Image

import rlrun
from rlrun.algorithms.vae import VAE, kl_from_prior, kl_penalty, squared_error
from rlrun.cli import main
from rlrun.errors import Refusal, RunFailure
from rlrun.models.autoencoder import Autoencoder
from rlrun.models.cnn import map_shapes
from rlrun.models.encoder import without_padding
from rlrun.models.inputs import Inputs
from rlrun.settings.model import Architecture
from rlrun.training.checkpoints import Checkpoints

SMALL = CASES["vae-discrete"]
DOT = (
    "algo=vae env=tiny_envs:Dot-v0 env.pixels=6 env.num_envs=8 steps=6k model.hidden=[64] algo.latent_size=8 "
    "algo.predict=next_frame algo.batch_size=32 algo.train_every=8 algo.learning_starts=200 eval.episodes=20 "
    "optimizer.lr=1e-3"
)
SPATIAL = "algo.spatial=true algo.subtract_mean=true"


def test_the_losses_by_hand():
    mean, log_variance = torch.tensor([[0.0, 2.0, 0.0]]), torch.tensor([[0.0, 0.0, math.log(4)]])
    torch.testing.assert_close(kl_from_prior(mean, log_variance), torch.tensor([[0.0, 2.0, 1.5 - math.log(2)]]))
    assert squared_error(torch.full((1, 2, 3, 3), 0.5), torch.zeros(1, 2, 3, 3)).tolist() == [4.5]
    kl, beta = torch.tensor(3.0), torch.tensor(2.0)
    assert [kl_penalty(kl, beta, capacity).item() for capacity in (None, 1.0, 7.0)] == [6.0, 4.0, 8.0]


@pytest.mark.parametrize(("loss", "penalty"), [("none", None), ("beta", 3), ("capacity", 3)])
def test_each_loss_is_made_of_the_logged_error_and_kl(train, loss, penalty):
    run = train(f"{SMALL} algo.loss={loss} algo.beta=3 algo.capacity=1000 algo.pixel_std=0.5 optimizer.lr=0")
    row = [row for row in metrics(run.run_dir) if "diagnostics/kl" in row][-1]
    assert row["loss/reconstruction"] == pytest.approx(2 * row["diagnostics/error"], rel=1e-5)
    distance = 1000 - row["diagnostics/kl"] if loss == "capacity" else row["diagnostics/kl"]
    assert row.get("loss/kl") == (penalty and pytest.approx(penalty * distance, rel=1e-5))
    assert ("schedule/capacity" in row) == (loss == "capacity")


def test_the_blank_frames_before_a_game_repeat_its_first():
    stacks = torch.tensor([[0, 0, 0, 0, 5, 0], [0, 0, 3, 4, 5, 6], [1, 2, 0, 0, 5, 6]], dtype=torch.uint8)
    filled = without_padding(stacks[..., None, None], frames=3).flatten(1)
    assert filled.tolist() == [[5, 0, 5, 0, 5, 0], [3, 4, 3, 4, 5, 6], [1, 2, 0, 0, 5, 6]]


def autoencoder(shape, convs, batch_norm, positions=1, **options):
    layers = {"hidden": [8], "activation": "tanh", "init": "uniform", "layer_norm": False, "convs": convs, "frames": 1}
    architecture = Architecture(**layers, latent_size=3 * positions, positions=positions, **options)
    inputs = Inputs(0, {"image": shape}, {"image": 1 / 255})
    return Autoencoder(inputs, architecture, batch_norm, shape[0], action_size=0)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    st.tuples(st.integers(1, 4), st.integers(21, 30), st.integers(21, 30)),
    st.lists(st.tuples(st.integers(1, 4), st.integers(1, 5), st.integers(1, 3)), min_size=1, max_size=2),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_any_layers_draw_the_whole_picture_and_fold_into_an_equal_encoder(shape, convs, options):
    torch.manual_seed(0)
    batch_norm, spatial, subtract_mean = options
    positions = math.prod(map_shapes(shape, convs)[-1][1:]) if spatial else 1
    network = autoencoder(shape, convs, batch_norm, positions, subtract_mean=subtract_mean)
    images = torch.randint(256, (5, *shape), dtype=torch.uint8)
    network.note_frames(images / 255)
    mean = network.encode(images)[0]  # This moves the batch statistics off 0 and 1.
    assert network.decode(mean, torch.zeros(5, 0)).shape == images.shape
    mean = network.eval().encode(images)[0]
    torch.testing.assert_close(network.encoder_for_agents(normalize=False).train()(images), mean)
    network.latent_mean = torch.randn(3 * positions)
    network.latent_variance = torch.tensor([4.0, 1, 0]).repeat(positions)
    standard = (mean - network.latent_mean) / torch.tensor([2, 1, 0.2]).repeat(positions)
    torch.testing.assert_close(network.encoder_for_agents(normalize=True)(images), standard)


def test_at_first_a_spatial_latent_and_its_drawing_move_with_the_picture():
    torch.manual_seed(0)
    network = autoencoder((1, 6, 8), [(4, 2, 2)], batch_norm=False, positions=12)
    torch.nn.init.normal_(network.decoder.deconvolutions[-1].conv.weight)
    image = torch.randint(256, (2, 1, 6, 8), dtype=torch.uint8)
    latent, moved = (network.encode(each)[0] for each in (image, image.roll((2, 4), (2, 3))))
    torch.testing.assert_close(moved.view(2, 3, 4, 3), latent.view(2, 3, 4, 3).roll((1, 2), (1, 2)))
    drawn, drawn_moved = (network.decode(each, torch.zeros(2, 0)) for each in (latent, moved))
    torch.testing.assert_close(drawn_moved, drawn.roll((2, 4), (2, 3)))
    assert not torch.allclose(drawn_moved, drawn)


def test_with_the_mean_frame_subtracted_the_background_changes_no_latent():
    def latents(background, subtract_mean):
        torch.manual_seed(0)
        network = autoencoder((1, 6, 6), [(4, 2, 2)], batch_norm=False, subtract_mean=subtract_mean)
        images = background + torch.randint(100, (5, 1, 6, 6), dtype=torch.uint8)
        network.note_frames(images / 255)
        return network.encode(images)[0]

    maze = 4 * torch.arange(36, dtype=torch.uint8).view(6, 6)
    torch.testing.assert_close(latents(maze, subtract_mean=True), latents(0, subtract_mean=True))
    assert not torch.allclose(latents(maze, subtract_mean=False), latents(0, subtract_mean=False), atol=1e-3)


@pytest.mark.parametrize("frame_stack", [1, 3])
def test_no_pair_spans_the_end_of_an_episode(train, monkeypatch, frame_stack):
    """The dot's rules give each action's next frame. A reset, after the goal or the time limit, would break them."""
    seen, loss, assess = [], VAE.loss, VAE.assess
    monkeypatch.setattr(VAE, "loss", lambda self, examples: (seen.append(examples), loss(self, examples))[1])
    monkeypatch.setattr(VAE, "assess", lambda self, examples: (seen.append(examples), assess(self, examples))[1])
    run = train(f"{SMALL} algo.predict=next_frame env.max_episode_steps=4 env.frame_stack={frame_stack}")
    image, action, target = (torch.cat([each[name] for each in seen]) for name in ("image", "action", "target"))
    before, after = (red.nonzero()[:, 1:].numpy() for red in (image[:, -3], target[:, 0]))
    moves = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])[action.argmax(1)]
    np.testing.assert_array_equal(after, np.clip(before + moves, 0, 5))
    assert len(after) > 1000 and run.summary["episodes"] > 80 and run.summary["train_return"] > -0.4


def test_on_the_last_frame_the_decoder_starts_as_the_copy_and_learns_the_move(train):
    untrained = train(f"{SMALL} algo.predict=next_frame algo.backdrop=last_frame env.frame_stack=2 optimizer.lr=0")
    assert untrained.summary["held_out_error"] == untrained.summary["held_out_last_frame_error"] > 0
    errors = train(f"{DOT} algo.backdrop=last_frame").summary
    assert errors["held_out_error"] < 0.25 * errors["held_out_last_frame_error"]
    assert errors["held_out_error"] < 0.5 * errors["held_out_shuffled_action_error"]
    with pytest.raises(Refusal, match="leaves nothing to learn"):
        train(f"{SMALL} algo.backdrop=last_frame")


@pytest.mark.parametrize("latent", ["", pytest.param(SPATIAL, marks=pytest.mark.slow)])
def test_the_action_tells_the_next_frame_and_ppo_solves_the_task_on_the_frozen_encoder(train, latent):
    errors = train(f"{DOT} {latent} run_dir=vae").summary
    assert errors["held_out_error"] < 0.25 * errors["held_out_mean_frame_error"]
    assert errors["held_out_error"] < 0.25 * errors["held_out_shuffled_action_error"]
    agent = train(
        f"{PIXEL_ENVS['discrete']} model=encoder model.source=vae steps=12k env.num_envs=8 algo.rollout_steps=64 "
        "optimizer.lr=1e-3 eval.episodes=50"
    )
    assert list(series(agent.run_dir, "eval/success_rate").values()) == [1.0]
    assert agent.summary["eval_return"] > 0.7  # The shortest ways give 0.79, and random play -1.2.


def test_the_kl_follows_the_capacity(train):
    run = train(f"{DOT} steps=4k algo.loss=capacity algo.beta=750 algo.capacity=linear:0:12 log.every=400")
    kl, capacity = (series(run.run_dir, name) for name in ("diagnostics/kl", "schedule/capacity"))
    # The KL starts at 20, and meets C on its way down. The margin is C's growth within a row.
    assert max(abs(kl[step] - capacity[step]) for step in range(1600, 4001, 400)) < 1.2


def test_the_best_checkpoint_has_the_least_held_out_error(train):
    run = train(f"{SMALL} steps=640 eval.every=64 optimizer.lr=linear:0:3")  # The rate grows until it does harm.
    errors = series(run.run_dir, "eval/error")
    del errors[640]  # That one is from the report's episodes.
    assert run.summary["best_step"] == min(errors, key=errors.get) == rlrun.load(run.run_dir, "best").step
    assert run.summary["best_held_out_error"] < run.summary["held_out_error"]
    assert run.summary["eval_return"] is None


def test_a_saved_encoder_has_the_batch_statistics_of_its_own_weights(train):
    runs = [train(f"{SMALL} optimizer.lr=0.03 {extra}") for extra in ("", "eval.every=40 checkpoint.every=30")]
    assert runs[0].summary["weights_sha256"] == runs[1].summary["weights_sha256"]
    state = Checkpoints(runs[0].run_dir / "checkpoints").load()["algorithm"]["replay"]["store"]
    frames = torch.cat([torch.from_numpy(rows["frame/image"]).flatten(0, 1) for _, rows in state["rows"]])[-150:]
    network = rlrun.load(runs[0].run_dir).network
    saved, true = network.encode(frames)[0], network.train().encode(frames)[0]
    assert (saved - true).std() < 0.2 * true.std()


def test_eval_repeats_the_reported_error_and_compare_ranks_by_it(train, capsys):
    runs = [train(f"{SMALL} optimizer.lr={lr}") for lr in (0, 0.01)]
    assert main(["eval", str(runs[1].run_dir), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["error"] == runs[1].summary["held_out_error"]
    assert main(["compare", *(str(run.run_dir) for run in runs), "--json"]) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert [group["iqm"] for group in groups] == sorted((-run.summary["held_out_error"] for run in runs), reverse=True)


@pytest.mark.slow
def test_pictures_and_errors_reach_mlflow(project):
    command(f"{SMALL} algo.predict=next_frame eval.every=160 eval.episodes=2 run_dir=run")
    client = MlflowClient(f"sqlite:///{project}/mlflow.db")
    run_id = json.loads((project / "run/summary.json").read_text())["mlflow_run_id"]
    assert {"eval/error", "eval/kl", "diagnostics/kl"} <= client.get_run(run_id).data.metrics.keys()
    for name, rows in (("predictions", 3), ("traversals", 6)):
        files = [file.path for file in client.list_artifacts(run_id, name)]
        assert files == [f"{name}/step-{step:012d}.png" for step in (160, 320)]
        assert Image.open(project / "run/artifacts" / files[-1]).height // 84 == rows


def test_another_run_s_policy_collects_and_a_resume_needs_only_the_copy(train):
    train(f"{quick('ppo', 'discrete', pixels=True)} steps=4k env.num_envs=8 optimizer.lr=3e-3 run_dir=agent")
    overrides = f"{SMALL} algo.collect_with=agent eval.every=100"
    random, unbroken, stopped = train(SMALL), train(overrides), train(f"{overrides} stop.steps=150")
    assert unbroken.summary["train_return"] > 0 > random.summary["train_return"]
    shutil.rmtree("agent")
    resumed = rlrun.resume(stopped.run_dir, quiet=True)
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]
    assert metrics(resumed.run_dir) == metrics(unbroken.run_dir)
    assert -rlrun.load(resumed.run_dir).evaluate(2).score == unbroken.summary["held_out_error"]


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ("env=cartpole env.pixels=false", "needs images.*env.pixels=true"),
        ("model=mlp", "cannot use model=mlp"),
        ("replay=prioritized", "cannot use replay=prioritized"),
        ("log.video=true", "log.video=true needs a policy"),
        ("stop.reward=0", "stop.reward=0.0 needs a policy"),
        ("algo.batch_size=1", "algo.batch_size=1"),
        ("algo.spatial=true algo.latent_size=2000", "4x4 positions of algo.latent_size=2000.*16,384 latents"),
        ("algo.spatial=true model.convs=[[4,9,1]]", "does not fit images of 6x6"),
        ("algo.collect_with=nowhere", "nowhere"),
        ("algo.collect_with=vae", "has no policy to play with"),
    ],
)
def test_what_cannot_work_is_refused(train, source, project, overrides, said):
    with pytest.raises(Refusal, match=said):
        train(f"{SMALL} {overrides} run_dir=run")
    assert not (project / "run").exists()


def test_a_collecting_policy_of_other_spaces_is_refused(train):
    train(f"{quick('ppo', 'continuous', pixels=True)} steps=32 run_dir=agent")
    with pytest.raises(Refusal, match=r"acts in Box.*Discrete\(4\)"):
        train(f"{SMALL} algo.collect_with=agent")


def test_episodes_of_one_step_have_frames_to_reconstruct_but_none_to_predict(train):
    bandit = f"{SMALL} env=tiny_envs:Bandit-v0 env.kwargs.image=true env.pixels=false steps=64"
    assert train(bandit).summary["updates"] > 0
    with pytest.raises(RunFailure, match="none has a next frame"):
        train(f"{bandit} algo.predict=next_frame")


@pytest.mark.parametrize("arguments", ["play vae video=v.gif", "export vae out=v.onnx"])
def test_commands_that_need_a_policy_say_how_to_get_one(source, capsys, arguments):
    assert main(arguments.split()) == 2
    assert "model=encoder model.source=vae" in capsys.readouterr().err
