"""The fast paths compute what plain PyTorch does."""

import contextlib
import sys

import numpy as np
import pytest
import torch
from every_algorithm import CASES

import rlrun
from rlrun.config.compose import Composer
from rlrun.config.trees import flatten
from rlrun.envs import make_envs
from rlrun.kernels import StepCompiler
from rlrun.kernels.patches import PatchConvolutions, convolve_distinct_patches
from rlrun.kernels.program import Program
from rlrun.kernels.schemas import is_composite
from rlrun.models.cnn import ImageTower
from rlrun.training.checkpoints import Checkpoints

NORMALISED = "env.normalize_obs=true env.normalize_reward=true"
VARIANTS = {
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


def tower(shape, overrides=""):
    settings = Composer().compose(f"model=cnn model.init=uniform model.activation=relu {overrides}".split()).settings
    torch.manual_seed(0)
    return ImageTower(shape, 1 / 255, settings.model)


def assert_shortcut_agrees(tower, images):
    dense, quick = tower(images), convolve_distinct_patches(tower.layers, images, tower.pixel_scale).flatten(1)
    torch.testing.assert_close(quick, dense)
    direction, parameters, results = torch.randn_like(dense), list(tower.parameters()), []
    for features in (quick, dense):
        gradients = torch.autograd.grad((features.square() * direction).mean(), parameters, create_graph=True)
        results.append((gradients, torch.autograd.grad(sum(each.square().sum() for each in gradients), parameters)))
    for ours, theirs in zip(*([*first, *second] for first, second in results), strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4 * theirs.abs().max().item())


def test_distinct_patches_of_real_frames_give_the_dense_features_and_derivatives():
    envs = make_envs(Composer().compose(["env=breakout"]).settings.env, num_envs=1)
    envs.reset({0: 0})
    frames = [envs.step(np.array([step % 4])).obs["image"].copy() for step in range(24)]
    assert_shortcut_agrees(tower((4, 84, 84)), torch.from_numpy(np.concatenate(frames)))


@pytest.mark.parametrize(
    ("shape", "convs"),
    [((3, 41, 67), "auto"), ((1, 7, 9), "auto"), ((2, 30, 23), "[[5,6,4],[3,2,3]]"), ((5, 20, 20), "[[4,3,6]]")],
)
def test_any_shape_and_stride_does(shape, convs):
    rng = np.random.default_rng(0)
    images = np.repeat(rng.integers(256, size=(1, *shape), dtype=np.uint8), 12, 0)
    images.reshape(12, -1)[range(12), rng.integers(images[0].size, size=12)] ^= 1  # one bit of one pixel in each
    assert_shortcut_agrees(tower(shape, f"model.convs={convs} model.activation=tanh"), torch.from_numpy(images))


def test_pictures_that_do_not_repeat_take_the_dense_way():
    noise = torch.randint(256, (4, 3, 40, 40), dtype=torch.uint8, generator=torch.manual_seed(0))
    assert convolve_distinct_patches(tower((3, 40, 40)).layers, noise, 1 / 255) is None


class Shifted(torch.nn.Conv2d):
    def forward(self, x):
        return super().forward(x) + 1


@pytest.mark.parametrize(
    "change",
    [
        lambda layers: setattr(layers[2], "__class__", Shifted),
        lambda layers: setattr(layers[0], "__class__", torch.nn.Conv2d),
        lambda layers: setattr(layers[2], "forward", lambda x: x),
        lambda layers: setattr(layers, "forward", lambda x: x),
        lambda layers: layers.register_forward_hook(lambda *_: None),
        lambda layers: layers.register_forward_pre_hook(lambda *_: None),
        lambda layers: layers[0].register_full_backward_hook(lambda *_: None),
        lambda layers: layers[1].register_full_backward_pre_hook(lambda *_: None),
        lambda layers: torch.nn.utils.parametrizations.weight_norm(layers[2]),
        lambda layers: torch.nn.modules.module.register_module_forward_hook(lambda *_: None),
        lambda layers: layers.double(),
    ],
)
def test_layers_that_a_user_has_changed_take_the_dense_way(change):
    layers, images = tower((3, 40, 40)).layers, torch.zeros(4, 3, 40, 40, dtype=torch.uint8)
    assert convolve_distinct_patches(layers, images, 1 / 255) is not None
    handle = change(layers)
    with handle if isinstance(handle, torch.utils.hooks.RemovableHandle) else contextlib.nullcontext():
        assert convolve_distinct_patches(layers, images, 1 / 255) is None


def test_a_tower_inside_a_compiled_step_takes_the_dense_way():
    compiler, network = StepCompiler(1, pytest.fail), tower((3, 40, 40))
    network.fast_path = PatchConvolutions(compiler)
    compiled, images = compiler(lambda x: network(x), "step"), torch.zeros(4, 3, 40, 40, dtype=torch.uint8)
    compiled(images)
    assert not network.fast_path.ran
    torch.testing.assert_close(compiled(images.random_()), network(images))
