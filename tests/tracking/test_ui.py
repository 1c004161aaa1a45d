import re
import shlex
import signal
import socket

import psutil
import pytest
from browser import browser_page, running_ui
from commands import command
from playwright.sync_api import expect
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
def test_the_printed_link_shows_the_result_at_once_and_leads_to_the_rest(project, tmp_path):
    sick = "algo=ppo env=cartpole steps=4k optimizer.lr=0.1"
    printed = command(f"{sick} tracking.run_name=my-run 'run_dir=<i>*a*_b_`c`&amp;'", project).stdout
    link = re.search(r"http://\S+", printed)[0]
    args = shlex.split(re.search(r"rlrun ui (.*)", printed)[1])
    # The command is typed in another folder, and after the project has moved.
    moved = project.rename(tmp_path / "moved? 50%20 #1")
    args = [arg.replace(str(project), str(moved)) for arg in args]

    with running_ui(tmp_path, args) as ui:
        assert ui.link == ui.on_its_port(link)
        with browser_page() as page:
            page.goto(ui.link)
            shown = page.frame_locator("iframe")
            for part in (shown.locator("img"), *map(shown.get_by_text, ["Score:", "algo.target_kl", "--config-path"])):
                expect(part).to_be_in_viewport(ratio=1, timeout=60_000)
            for name in ("checkpoints", "config.yaml"):
                page.get_by_text(name, exact=True).first.wait_for()
            page.screenshot(path=tmp_path / "result.png")

            page.get_by_role("tab", name="Overview").click()
            description = page.get_by_test_id("note-editor-preview-content")
            expect(description).to_contain_text("/<i>*a*_b_`c`&amp;'", timeout=60_000)
            page.wait_for_function("[...document.images].some(image => image.naturalWidth == 880)")
            page.goto(ui.link.partition("#")[0] + description.get_by_text("Interactive curve").get_attribute("href"))
            page.locator("path.js-line").first.wait_for(state="attached")
            page.screenshot(path=tmp_path / "curve.png")

            page.goto(re.search(r"All runs: (\S+)", ui.process.stdout.readline())[1])
            page.get_by_role("link", name="my-run").wait_for()
            page.get_by_role("columnheader", name="eval/return").first.wait_for()
            page.screenshot(path=tmp_path / "table.png")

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
