import re
import shlex
import signal
import socket

import psutil
import pytest
from browser import browser_page, running_ui
from commands import command
from tracking.made_runs import client_of

from rlrun.cli import main


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["tracking.uri=missing.db"], "no MLflow store"),
        (["tracking.uri=http://127.0.0.1:1"], "a UI of its own"),
        (["tracking.uri=none"], "no store"),
        (["port=http"], "port=http"),
        (["port=70000"], "port=70000"),
        (["port={busy}"], "already in use"),
    ],
)
def test_bad_input_is_refused(args, named, project, address, monkeypatch, capsys):
    client_of(address)
    monkeypatch.chdir(project)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert main(["ui", *(arg.format(busy=busy.getsockname()[1]) for arg in args)]) == 2
    assert named in capsys.readouterr().err
    assert not (project / "missing.db").exists()


@pytest.mark.slow
def test_the_printed_links_show_the_run_its_chart_and_its_artifacts(project, tmp_path):
    printed = command("algo=ppo env=cartpole steps=20k tracking.run_name=my-run", project).stdout
    link = re.search(r"http://\S+", printed)[0]
    args = shlex.split(re.search(r"rlrun ui (.*)", printed)[1])
    # The command is typed in another folder, and after the project has moved.
    moved = project.rename(tmp_path / "moved? 50%20 #1")
    args = [arg.replace(str(project), str(moved)) for arg in args]

    with running_ui(tmp_path, args) as ui:
        with browser_page() as page:
            page.goto(ui.link)
            page.get_by_role("link", name="my-run").wait_for()
            page.screenshot(path=tmp_path / "table.png")

        with browser_page() as page:
            page.goto(ui.on_its_port(link))
            # Charts are drawn only once they are in view, and those of train/ come last.
            page.get_by_placeholder("Search metric charts").fill("train/return")
            chart = page.get_by_test_id("experiment-view-compare-runs-card").filter(has_text="(train/return)")
            chart.scroll_into_view_if_needed()
            chart.locator("path.js-line").first.wait_for(state="attached")
            page.screenshot(path=tmp_path / "charts.png")

            page.get_by_role("tab", name="Artifacts").click()
            for name in ("checkpoints", "config.yaml"):
                page.get_by_text(name, exact=True).first.wait_for()
            page.get_by_text("learning_curve.png", exact=True).click()
            page.wait_for_function("[...document.images].some(image => image.naturalWidth == 880)")
            page.screenshot(path=tmp_path / "artifacts.png")

        servers = psutil.Process(ui.process.pid).children(recursive=True)
        listening = {
            link.laddr.ip for server in servers for link in server.net_connections() if link.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}
        assert {server.environ()["MLFLOW_DISABLE_TELEMETRY"] for server in servers} == {"true"}
        ui.process.send_signal(signal.SIGTERM)
        assert ui.process.wait() == 128 + signal.SIGTERM
        assert not [server for server in servers if server.is_running() and server.status() != "zombie"]
    assert not project.exists()
