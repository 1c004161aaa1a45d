"""The real MLflow UI in a headless Chromium, for tests."""

import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Page, Route, sync_playwright

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass
class RunningUi:
    process: subprocess.Popen[str]
    port: int
    link: str

    def on_its_port(self, link: str) -> str:
        """A link that a run printed, which assumes the default port."""
        return link.replace("127.0.0.1:5000/", f"127.0.0.1:{self.port}/")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_ui(cwd: Path, args: Sequence[str] = ()) -> Iterator[RunningUi]:
    """`rlrun ui` on a free port, from the moment that it prints its link."""
    port = free_port()
    command = [sys.executable, "-m", "rlrun", "ui", f"port={port}", *args]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            links = (found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
            link = next(links, None)
            assert link, "rlrun ui ended without printing a link"
            yield RunningUi(process, port, link)
        finally:
            process.terminate()


@contextmanager
def browser_page() -> Iterator[Page]:
    """A page in a fresh profile that can reach loopback only. $CHROMIUM names a browser not on PATH."""
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.fail("This test needs Chromium: install it, or name it in $CHROMIUM.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        try:
            page = browser.new_page(viewport={"width": 1400, "height": 850})
            page.set_default_timeout(60_000)
            page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", _block)
            yield page
        finally:
            browser.close()


def _block(route: Route) -> None:
    route.abort()
