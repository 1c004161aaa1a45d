from contextlib import closing

import numpy as np
import pytest

from rlrun.cli import main
from rlrun.config.compose import Composer
from rlrun.envs import make_envs
from rlrun.errors import Refusal


def first_image(overrides):
    with closing(make_envs(Composer().compose(overrides.split()).settings.env, num_envs=1)) as envs:
        return envs.reset({0: 0})["image"][0].copy()


@pytest.mark.parametrize(
    ("overrides", "shape"),
    [
        ("env=cartpole env.pixels=true", (3, 84, 84)),
        ("env=pendulum env.pixels=[20,30] env.grayscale=true env.frame_stack=2", (2, 20, 30)),
        ("env=FrozenLake-v1 env.pixels=4 env.workers=1", (3, 4, 4)),
    ],
)
def test_any_env_that_draws_becomes_a_pixel_env(overrides, shape):
    image = first_image(overrides)
    assert image.shape == shape and image.dtype == np.uint8 and image[-1].std() > 0


@pytest.mark.slow
def test_a_mujoco_env_still_draws_once_another_has_closed():
    overrides = "env=InvertedPendulum-v5 env.pixels=16 env.kwargs.width=32 env.kwargs.height=32"
    with closing(make_envs(Composer().compose(overrides.split()).settings.env, num_envs=1)) as envs:
        others = first_image(overrides)
        np.testing.assert_array_equal(envs.reset({0: 0})["image"][0], others)
    assert others.max() > 50


def test_an_action_mask_stays_beside_the_pixels(train):
    masked = "env=tiny_envs:Dot-v0 env.wrappers=[tiny_envs.NeverUp] env.pixels=6 steps=64 model.hidden=[8]"
    train(f"algo=vae {masked} algo.learning_starts=0 run_dir=vae")  # The env fails on a masked action.
    assert train(f"{masked} model=encoder model.source=vae algo.rollout_steps=32").summary["updates"] > 0


def test_scaling_keeps_what_was_drawn():
    image = first_image("env=tiny_envs:Dot-v0 env.pixels=6")
    assert np.argwhere(image[1]).tolist() == [[2, 3]] and sorted(image[image > 0]) == [255, 255]


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ("env=tiny_envs:Constant-v0 env.pixels=true", "env.pixels=true: .* cannot draw itself"),
        ("env=pong env.pixels=64", "does not apply to Atari"),
        ("env=cartpole env.pixels=2", "env.pixels=2"),
        ("env=cartpole env.pixels=[64]", "env.pixels"),
        ("env=cartpole env.grayscale=true", "no effect without env.pixels"),
        ("env=cartpole env.pixels=true env.kwargs.lenght=1", "takes no such argument"),
    ],
)
def test_what_cannot_work_is_refused(overrides, said):
    with pytest.raises(Refusal, match=said):
        first_image(overrides)


@pytest.mark.slow
def test_a_pixel_agent_is_recorded_at_the_env_s_own_size(train, project):
    run = train("env=tiny_envs:Dot-v0 env.pixels=6 steps=32 algo.rollout_steps=32")
    assert main(["play", str(run.run_dir), "video=dot.gif"]) == 0
    assert int.from_bytes((project / "dot.gif").read_bytes()[6:8], "little") >= 24
