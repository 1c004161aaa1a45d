"""Follows docs/own-env.md, and looks at what it leaves in the MLflow UI."""

import re
import shlex
from pathlib import Path

import pytest
from browser import browser_page, running_ui
from commands import summary

from rlrun.cli import main

ROOT = Path(__file__).parents[2]


def code_blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_guide_leads_from_an_env_to_an_exported_policy_and_a_video_that_plays(examples, capsys, monkeypatch):
    variables = {}
    for language, code in code_blocks("own-env.md"):
        if language == "python":
            exec(code, variables)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line)
            assert program == "rlrun" and main(arguments) == 0
    printed, run = capsys.readouterr().out, summary("runs/shop")
    assert "Nothing looks wrong." in printed
    random_score, score = (float(re.search(rf"{words} +(\S+)", printed)[1]) for words in ("random policy", "scores"))
    assert score > random_score + 5
    assert (examples / "shop.mp4").stat().st_size

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{examples}/mlflow.db")
    stored = variables["mlflow"].pyfunc.load_model(f"runs:/{run['mlflow_run_id']}/model")
    assert stored.predict(variables["inputs"])["action"][0] == variables["order"]

    with running_ui(examples) as ui, browser_page() as page:
        page.goto(ui.on_its_port(re.search(r"http://\S+", printed)[0]))
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("video.mp4", exact=True).click()
        video = page.locator("video")
        video.evaluate("video => { video.muted = true; return video.play() }")
        page.wait_for_function("document.querySelector('video').currentTime > 1")
        assert video.evaluate("video => [video.videoWidth, video.duration, video.error]") == [320, 29 / 4, None]
        page.screenshot(path=examples / "video.png")
