"""SimBa, IMPALA's network and layer norm over channels: their sizes, their arithmetic, and runs that use them."""

import pytest
import torch
from deploy.exported import assert_same_actions, export
from every_algorithm import CASES, quick
from gymnasium.spaces import Box
from torch.nn import functional as F

import rlrun
from rlrun.config import registry
from rlrun.config.compose import Composer
from rlrun.models.inputs import Inputs
from rlrun.run.resolve import resolve
from rlrun.spaces import ObservationSpec
from rlrun.training.checkpoints import Checkpoints

PIXELS = "env=tiny_envs:Bandit-v0 env.kwargs.image=true"
RUNS = {
    "simba": f"{CASES['sac-continuous']} model=simba model.hidden=[8,8,4]",
    # With a norm over four channels, even PyTorch's own two kinds of convolution drift apart.
    "impala": f"{quick('td7', 'continuous', pixels=True)} model=impala model.channels=[8,8] model.layer_norm=all",
    "channel norm": quick("pqn", "discrete", pixels=True),
}


def settings_of(overrides):
    return resolve(Composer().compose(["preset=none", *overrides.split()]).settings, ObservationSpec(Box(0, 1, (3,))))


def torso(overrides, vector=0, image=None, role=None, **members):
    model = settings_of(overrides).model
    inputs = Inputs(vector, {"image": image}, {"image": 1 / 255}) if image else Inputs(vector, {}, {})
    torch.manual_seed(0)
    return registry.load("model", model)(inputs, model.for_role(role), **members)


def size(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize(("role", "width", "blocks"), [("actor", 128, 1), ("critic", 512, 2)])
def test_simba_has_the_paper_s_size(role, width, blocks):
    block = 2 * width + (width + 1) * 4 * width + (4 * width + 1) * width
    network = torso("algo=sac model=simba model.init=uniform", vector=17, role=role)
    assert size(network) == 18 * width + blocks * block + 2 * width


@pytest.mark.parametrize(
    ("overrides", "actor", "critic"),
    [
        ("algo=dqn", [512, 512], [512, 512]),
        ("algo=sac model.hidden=[32]", [32], [32]),
        ("algo=sac model.critic.hidden=[32]", [128], [32]),
        ("algo=sac model.actor.hidden=[32]", [32], [512, 512]),
    ],
)
def test_simba_s_widths_give_way_to_the_user_s(overrides, actor, critic):
    settings = settings_of(f"model=simba {overrides}")
    assert [settings.model.for_role(role).hidden for role in ("actor", "critic")] == [actor, critic]
    assert settings.env.normalize_obs


@pytest.mark.parametrize("members", [None, 2])
def test_simba_normalises_before_each_branch_and_after_the_last(members):
    network, x = torso("model=simba model.hidden=[64]", vector=3, members=members), torch.randn(5, 3)
    embed, block, _ = network.layers
    _, up, _, down = block.branch
    expected = F.layer_norm(embed(x) + down(up(F.layer_norm(embed(x), [64])).relu()), [64])
    torch.testing.assert_close(network({"vector": x}), expected)
    assert [up.weight.var().item(), down.weight.var().item()] == pytest.approx([2 / 64, 2 / 256], rel=0.1)


def test_impala_has_the_paper_s_size():
    network = torso("model=impala model.init=uniform", image=(3, 72, 96))
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in network.modules()) == 15
    assert size(network.towers) == 97_600 and network.towers[0].features == 32 * 9 * 12
    # The paper's 1.6 million include an LSTM of 256, which also reads an instruction's 64, 9 actions and a reward.
    assert round(size(network) + 4 * 256 * (256 + 64 + 9 + 1 + 256 + 1), -5) == 1_600_000


def test_impala_pads_pools_and_adds_as_in_the_paper():
    (tower,) = torso("model=impala model.activation=relu", image=(4, 21, 30)).towers
    image = torch.randint(256, (2, 4, 21, 30), dtype=torch.uint8)
    convs = (layer for layer in tower.modules() if isinstance(layer, torch.nn.Conv2d))

    def conv(x):
        layer = next(convs)
        return F.conv2d(x, layer.weight, layer.bias, padding=1)

    x = image / 255
    for _ in range(3):
        x = F.max_pool2d(conv(x), 3, 2, 1)
        for _ in range(2):
            x = x + conv(conv(x.relu()).relu())
    torch.testing.assert_close(tower(image), x.relu().permute(0, 2, 3, 1).flatten(1), rtol=1e-4, atol=1e-4)
    assert tower.features == x[0].numel()


def test_only_all_brings_layer_norm_to_the_convolutions():
    sizes = [size(torso(f"model=cnn model.layer_norm={on}", image=(1, 8, 8)).towers) for on in ("false", "true", "all")]
    assert sizes == [160, 160, 160 + 2 * 16]


@pytest.mark.parametrize(("side", "width"), [(7, 64), (10, 128), (20, 256), (84, 512)])
def test_the_dense_layer_after_the_convolutions_fits_the_image(side, width):
    images = ObservationSpec(Box(0, 255, (side, side + 30, 3), "uint8"))
    assert resolve(Composer().compose(["preset=none"]).settings, images).model.hidden == [width]


@pytest.mark.parametrize("case", RUNS)
def test_a_run_agrees_with_the_plain_path_and_resumes_exactly(train, case):
    # Adam would blow the rounding of a gradient that is nearly 0 up into a whole step.
    overrides = f"{RUNS[case]} optimizer=sgd optimizer.lr=1e-3 steps=128 eval.episodes=0"
    fast, plain = train(overrides), train(f"{overrides} fast=false")
    assert any("update" in step for step in fast.summary["compiled"]) and not fast.summary["not_compiled"]
    weights = [Checkpoints(run.run_dir / "checkpoints").load_policy("last")["weights"] for run in (fast, plain)]
    torch.testing.assert_close(*weights, rtol=1e-3, atol=1e-4)
    resumed = rlrun.resume(train(f"{overrides} stop.steps=64").run_dir, quiet=True)
    assert resumed.summary["weights_sha256"] == fast.summary["weights_sha256"]


@pytest.mark.slow
@pytest.mark.parametrize("case", RUNS)
def test_a_run_exports(train, case):
    run = train(f"{RUNS[case]} steps=96 fast=false eval.episodes=0")
    assert_same_actions(export(run.run_dir), run.run_dir, steps=1)


@pytest.mark.parametrize(
    "overrides",
    ["model=simba model.hidden=[16] env=tiny_envs:Bandit-v0", f"model=impala model.channels=[4,4] {PIXELS}"],
)
def test_each_model_learns_a_tiny_task(train, overrides):
    ppo = "algo=ppo algo.shared=true algo.rollout_steps=16 algo.batch_size=32 algo.epochs=2 env.num_envs=4"
    assert train(f"{ppo} {overrides} optimizer.lr=1e-3 steps=640 eval.episodes=20").summary["eval_return"] == 1
