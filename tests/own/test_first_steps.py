"""Spaces that are read as they were meant, and what training warns of."""

import numpy as np
import pytest
from gymnasium.spaces import Box

import rlrun
from rlrun.cli import main
from rlrun.deploy.export import to_onnx
from rlrun.envs import opening
from rlrun.spaces import ActionSpec, ObservationSpec

CAMERA, BOUNDLESS = "env=everyday_envs:Camera-v0", "env=everyday_envs:Boundless-v0"
STACKED = f"{CAMERA} env.wrappers=[{{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:2}}]"


def test_a_stack_of_colour_frames_is_one_image():  # case 40
    frames = np.random.default_rng(0).integers(256, size=(2, 3, 36, 40), dtype=np.uint8)
    for raw in (frames, frames.transpose(0, 2, 3, 1)):
        spec = ObservationSpec(Box(0, 255, raw.shape, np.uint8))
        np.testing.assert_equal(spec.encode(raw), {"image": frames.reshape(6, 36, 40)})


def test_stacked_colour_frames_train_and_export_as_an_image(brief):  # case 40
    policy = rlrun.load(brief(STACKED).run_dir)
    assert policy.observation_spec.shapes == {"image": (6, 8, 8)}
    assert to_onnx(policy).graph.input[0].name == "obs"  # checked against the policy


@pytest.mark.parametrize(("dtype", "bound"), [("f4", "f4"), ("f8", "f4"), ("f8", "f8"), ("f2", "f2")])
def test_bounds_at_a_floats_limit_are_none(dtype, bound):  # case 42
    most = np.finfo(bound).max
    spec = ActionSpec(Box(np.array([-most, 0, 2], dtype), np.array([most, most, 6], dtype), dtype=dtype))
    assert not spec.bounded and spec.decode([0.5, -3, 0.5]).tolist() == [0.5, 0, 5]


def test_ppo_takes_such_actions_unscaled_and_sac_is_refused(brief, train):  # case 42
    assert brief(BOUNDLESS).summary["train_return"] > -5
    with pytest.raises(rlrun.Refusal, match="needs finite bounds"):
        train(f"algo=sac {BOUNDLESS}")


@pytest.mark.parametrize(
    "env", [STACKED, BOUNDLESS, "env=everyday_envs:Choosy-v0 env.kwargs={mask_in:tuple,strict:false}"]
)
def test_a_run_keeps_the_reading_of_spaces_that_it_was_trained_with(brief, monkeypatch, env):  # cases 40 to 42
    def as_released(settings):
        return opening.as_trained(settings, {})

    with monkeypatch.context() as patch:
        patch.setattr("rlrun.run.launch.prepare_env", as_released)
        unbroken, stopped = brief(env), brief(f"{env} stop.steps=16")
    resumed = rlrun.resume(stopped.run_dir, quiet=True).summary
    assert resumed["weights_sha256"] == unbroken.summary["weights_sha256"] != brief(env).summary["weights_sha256"]
    assert rlrun.load(stopped.run_dir).evaluate(2).returns == unbroken.summary["eval_returns"]


@pytest.mark.parametrize(
    ("env", "warning"),
    [
        (
            "env=cartpole env.wrappers=[gymnasium.wrappers.NormalizeObservation]",
            "set env.normalize_obs=true",
        ),  # case 43
        ("env=cartpole env.wrappers=[gymnasium.wrappers.NormalizeReward]", "set env.normalize_reward=true"),
        (f"{CAMERA} env.kwargs.brightest=1.0", "declare a float32 Box"),  # case 44
        (f"{CAMERA} env.kwargs.brightest=8 env.workers=2 env.num_envs=2", "set env.image_max=8"),  # case 44
        (f"{BOUNDLESS} env.kwargs.bound=1e9", "declare them as infinite"),
        ("env=own_envs:Careless-v0 env.kwargs.mistake=large_rewards preset=plain", "Rewards reach 1e+04"),
    ],
)
def test_training_warns_once_of_what_check_sees(brief, capsys, env, warning):
    run = brief(env)
    assert capsys.readouterr().err.count(warning) == 1
    assert warning in next(run.run_dir.glob("*.log")).read_text()
    assert main(["check", "episodes=2", *env.split(), "env.workers=0"]) == 0
    assert warning in capsys.readouterr().out


def test_the_warning_comes_long_before_the_end(brief, capsys):  # case 44
    with pytest.raises(RuntimeError):
        brief("env=tiny_envs:Faulty-v0 env.kwargs.at=300 env.info_keys=[absent] steps=1000")
    said = capsys.readouterr().err
    assert said.index("env.info_keys names absent") < said.index("the gearbox fell out")


@pytest.mark.parametrize("env", [CAMERA, f"{CAMERA} env.kwargs.brightest=8 env.image_max=8", "env=acrobot"])
def test_a_sound_env_trains_without_a_warning(brief, capsys, env):  # case 44
    brief(env)
    assert capsys.readouterr().err == ""


def test_image_max_is_what_networks_divide_by(brief):  # case 44
    assert rlrun.load(brief(f"{CAMERA} env.image_max=8").run_dir).observation_spec.images == {"image": 1 / 8}
    with pytest.raises(rlrun.Refusal, match="there is no image"):
        brief("env=cartpole env.image_max=8")
