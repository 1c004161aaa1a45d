import sys

import imageio_ffmpeg
import numpy as np
import pytest
from commands import command
from PIL import Image, ImageSequence

import rlrun
from rlrun.cli import main

BRIEF = "preset=none steps=16 algo.rollout_steps=16 algo.epochs=1 model.hidden=[8] fast=false"
LAMP = f"env=own_envs:Lamp-v0 {BRIEF}"


@pytest.fixture(autouse=True)
def _no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "MUJOCO_GL"):
        monkeypatch.setenv(name, "")  # so that whatever the test then sets is undone too
        monkeypatch.delenv(name)


def read_mp4(path):
    """What ffmpeg says of the file, and its frames [T, H, W, 3]."""
    facts, *frames = imageio_ffmpeg.read_frames(str(path))
    return facts, np.frombuffer(b"".join(frames), np.uint8).reshape(-1, *facts["size"][::-1], 3)


def test_an_mp4_and_a_gif_show_each_moment_of_each_episode(train, project):
    run = str(train(LAMP).run_dir)
    assert main(["play", run, "video=new folder/é:1.mp4", "episodes=2"]) == 0
    facts, frames = read_mp4(project / "new folder/é:1.mp4")
    assert (facts["codec"], facts["pix_fmt"][:7], facts["fps"], facts["size"]) == ("h264", "yuv420p", 5, (304, 202))
    np.testing.assert_allclose(frames[:, 100, 100], [(red, 0, 0) for red in (0, 50, 100, 150, 200)] * 2, atol=6)

    assert main(["play", run, "video=lamp.gif", "env.kwargs.drawing=floats"]) == 0
    with Image.open("lamp.gif") as gif:
        assert gif.size == (200, 200)
        reds = [frame.convert("RGB").getpixel((0, 0))[0] for frame in ImageSequence.Iterator(gif)]
    np.testing.assert_allclose(reds, [0, 50, 100, 150, 200], atol=1)


@pytest.mark.parametrize("greedy", [True, False])
def test_it_plays_the_episodes_of_the_reported_score(train, capsys, greedy):
    options = f"env.max_episode_steps=8 env.frame_stack=2 model=lstm model.memory=4 eval.greedy={greedy}"
    run = train(f"env=pendulum {BRIEF} {options}")
    assert main(["play", str(run.run_dir), "video=a.mp4", "episodes=2"]) == 0
    expected = [f"Episode {n}: return {score:.2f} in 8 steps" for n, score in enumerate(run.summary["eval_returns"], 1)]
    assert capsys.readouterr().out.splitlines()[:2] == expected


def test_a_window_needs_a_display_and_can_be_closed(train, capsys, monkeypatch):
    import pygame

    run = str(train(LAMP).run_dir)
    assert main(["play", run]) == 2
    assert "Record instead, with video=FILE.mp4" in capsys.readouterr().err

    shown = []

    def flip():
        shown.append(pygame.display.get_surface().get_at((9, 9)).r)
        if len(shown) == 8:
            pygame.event.post(pygame.event.Event(pygame.QUIT))

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.display, "flip", flip)
    assert main(["play", run, "episodes=100"]) == 0
    assert shown[1:] == [0, 50, 100, 150, 200, 0, 50]
    assert capsys.readouterr().out == "Episode 1: return 4.00 in 4 steps\n"


def test_a_failure_leaves_the_earlier_video_as_it_was(train, project, capsys):
    run = str(train(LAMP).run_dir)
    (project / "a.mp4").write_text("precious")
    for arguments, status, message in [
        ("video=a.mp4", 2, "add --force"),
        ("video=a.avi", 2, "ends in .mp4 or .gif"),
        ("video=a.mp4 --force episodes=0", 2, "episodes=0"),
        ("video=a.mp4 --force env.frame_stack=2", 2, "same spaces"),
        ("video=a.mp4 --force env.kwargs.drawing=nothing", 2, "render() gave None"),
        ("video=a.mp4 --force env.kwargs.breaks_at=3", 1, "the bulb blew"),
    ]:
        assert main(["play", run, *arguments.split()]) == status
        assert message in capsys.readouterr().err
        assert {path.name for path in project.iterdir()} == {"a.mp4", "run0"}
        assert (project / "a.mp4").read_text() == "precious"
    assert main(["play", run, "video=a.mp4", "--force"]) == 0
    assert len(read_mp4("a.mp4")[1]) == 5


def test_a_final_video_changes_nothing_else(train):
    plain, filmed = train(LAMP), train(f"{LAMP} log.video=true")
    assert plain.summary["weights_sha256"] == filmed.summary["weights_sha256"]
    assert not (plain.run_dir / "artifacts/video.mp4").exists()
    assert len(read_mp4(filmed.run_dir / "artifacts/video.mp4")[1]) == 5


def test_videos_along_the_way_change_nothing_else_and_go_on_after_a_resume(train):
    longer = f"{LAMP} steps=96 eval.greedy=false"
    plain, stopped = train(longer), train(f"{longer} log.video_every=30 stop.steps=32")
    filmed = rlrun.resume(stopped.run_dir, quiet=True)
    assert plain.summary["weights_sha256"] == filmed.summary["weights_sha256"]
    videos = sorted(filmed.run_dir.glob("artifacts/videos/*"))
    assert [(int(video.stem[5:]), len(read_mp4(video)[1])) for video in videos] == [(32, 5), (64, 5), (96, 5)]
    with pytest.raises(rlrun.Refusal, match=r"log\.video_every=30: env=tiny_envs:Counter-v0 cannot draw itself"):
        train("env=tiny_envs:Counter-v0 log.video_every=30")
    with pytest.raises(rlrun.Refusal, match="needs a second copy"):
        train(f"{LAMP} log.video_every=30 eval.episodes=0 env.copies=one")


def test_a_final_video_that_cannot_be_made_is_refused_before_training(train, project, monkeypatch):
    with pytest.raises(rlrun.Refusal, match=r"log\.video=true: env=tiny_envs:Counter-v0 cannot draw itself"):
        train("env=tiny_envs:Counter-v0 log.video=true")
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(rlrun.Refusal, match=r'pip install "\.\[video\]"'):
        train(f"{LAMP} log.video=true")
    assert not list(project.iterdir())


def test_a_final_video_that_fails_does_not_fail_the_run(train, capsys, monkeypatch):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", "false")
    run = train(f"{LAMP} log.video=true")
    assert run.summary["status"] == "finished"
    assert "log.video=true wrote nothing. ffmpeg could not write" in capsys.readouterr().err
    assert [path.name for path in (run.run_dir / "artifacts").iterdir()] == ["provenance"]


@pytest.mark.slow
def test_atari_is_recorded_in_full_colour(train):
    run = train(f"env=breakout {BRIEF} model.convs=[[4,8,8]] eval.episodes=0 eval.max_steps=9 log.video=true")
    facts, frames = read_mp4(run.run_dir / "artifacts/video.mp4")
    assert (frames.shape, facts["fps"]) == ((10, 210, 160, 3), 15)
    red_bricks, blue_bricks = frames[-1, 60, 80].astype(int), frames[-1, 90, 80].astype(int)
    assert red_bricks[0] - red_bricks[2] > 80 and blue_bricks[2] - blue_bricks[0] > 80


@pytest.mark.slow
def test_mujoco_is_recorded_without_a_display(project):
    small = "env.kwargs.width=200 env.kwargs.height=200"
    command(f"env=hopper {BRIEF} {small} eval.max_steps=5 log.video=true run_dir=run tracking.uri=none")
    frames = read_mp4("run/artifacts/video.mp4")[1]
    assert frames.shape[1:] == (200, 200, 3) and frames[0].std() > 20
