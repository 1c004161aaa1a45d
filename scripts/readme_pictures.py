"""Makes the README's two pictures from a run: its result in the MLflow UI, and a gif of its policy.

    python scripts/readme_pictures.py runs/scoreboard/ppo-breakout-10M/0

It needs Chromium, and leaves the run as it is.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pages import DOCS
from PIL import Image, ImageSequence

sys.path.append(str(DOCS.parent / "tests"))
from browser import browser_page, running_ui

DOWN_TO_THE_CURVE = {"x": 0, "y": 0, "width": 1038, "height": 580}  # and without the side panel
GIF_STEPS = 450


def rlrun(cwd: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "rlrun", *arguments]
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def photograph_the_ui(project: Path, picture: Path) -> None:
    (link,) = re.findall(r"http://\S+", rlrun(project, "sync", "run", "tracking.uri=mlflow.db"))
    with running_ui(project) as ui, browser_page() as page:
        page.goto(ui.on_its_port(link))
        page.frame_locator("iframe").locator("img").wait_for()
        page.wait_for_timeout(3000)
        temporary_path = page.get_by_text(project.name)
        page.screenshot(path=picture, clip=DOWN_TO_THE_CURVE, mask=[temporary_path], mask_color="white")
    Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


def record_the_policy(project: Path, gif: Path) -> None:
    """Saved again with only what changes from frame to frame, which makes it many times smaller."""
    rlrun(project, "play", "run", "video=whole.gif", f"max_steps={GIF_STEPS}")
    with Image.open(project / "whole.gif") as whole:
        first, *rest = (frame.convert("RGB") for frame in ImageSequence.Iterator(whole))
        first.save(gif, save_all=True, append_images=rest, duration=whole.info["duration"], loop=0, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(sys.argv[1], Path(scratch, "run"))
        photograph_the_ui(Path(scratch), DOCS / "images/mlflow.png")
        record_the_policy(Path(scratch), DOCS / "images/agent.gif")
