"""Runs MLflow's UI server on loopback with one worker, and ends it with all its processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import psutil

from rlrun.errors import RunFailure
from rlrun.settings.score import MEAN_RETURN
from rlrun.tracking import local_store, views
from rlrun.tracking.address import Address
from rlrun.tracking.description import NAME_TAG, PARENT_TAG
from rlrun.tracking.links import UI_HOST, runs_table_link
from rlrun.tracking.pages import RunPages, runs_table
from rlrun.tracking.record import is_id
from rlrun.tracking.result_page import DIGEST_TAG
from rlrun.tracking.store import PRIVATE_BY_DEFAULT

_START_SECONDS = 180.0
_STOP_SECONDS = 3.0


class UiServer:
    """A started MLflow server, as `serving_ui` yields it."""

    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes], address: Address, port: int) -> None:
        self._process = process
        self._log = log
        self._address = address
        self._url = f"http://{UI_HOST}:{port}"

    def link_once_ready(self) -> str:
        """Wait until the server answers, and return the link to the newest results."""
        return self.links_once_ready()[0]

    def links_once_ready(self) -> tuple[str, str]:
        """Wait until the server answers. Returns the links to the newest results, and to their experiment's runs."""
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                return self._links()
            time.sleep(0.2)
        raise self._failure("did not start")

    def wait(self) -> None:
        if self._process.wait() != 0:
            raise self._failure("ended")

    def _links(self) -> tuple[str, str]:
        """The newest results are those of the run that started last, or of its sweep."""
        found = self._ask("experiments/search", max_results=500).get("experiments", [])
        experiments = {experiment["experiment_id"]: experiment for experiment in found}
        runs = self._ask("runs/search", experiment_ids=list(experiments), max_results=1).get("runs")  # Newest first.
        experiment_id = runs[0]["info"]["experiment_id"] if runs else "0"
        has_view = views.view_tag(views.ALL_RUNS) in _tags_of(experiments.get(experiment_id, {}))
        table = runs_table_link(self._url, experiment_id, views.ALL_RUNS if has_view else None)
        page = self._page_of(runs[0]) if runs else None
        return f"{self._url}/{page}" if page else table, table

    def _page_of(self, run: dict[str, Any]) -> str | None:
        """The result of a run or of its sweep, or until that ends its live curves. Older runs have no such page."""
        if is_id(parent_id := _tags_of(run["data"]).get(PARENT_TAG)):
            query = {"experiment_ids": [run["info"]["experiment_id"]], "filter": f"attributes.run_id = '{parent_id}'"}
            run = self._ask("runs/search", **query).get("runs", [run])[0]
        if DIGEST_TAG not in (tags := _tags_of(run["data"])):
            return None
        pages = RunPages(run["info"]["experiment_id"], run["info"]["run_id"])
        if run["info"]["status"] != "RUNNING":
            return pages.result()
        is_sweep = NAME_TAG not in tags
        return (
            runs_table(pages.experiment_id, pages.run_id, charts=True) if is_sweep else pages.chart(MEAN_RETURN.metric)
        )

    def _ask(self, endpoint: str, **query: object) -> Any:
        request = urllib.request.Request(
            f"{self._url}/api/2.0/mlflow/{endpoint}", json.dumps(query).encode(), {"Content-Type": "application/json"}
        )
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(request, timeout=30) as response:
            return json.load(response)

    def _failure(self, what: str) -> RunFailure:
        self._log.seek(0)
        last_lines = self._address.redact(self._log.read().decode(errors="replace")).splitlines()[-8:]
        return RunFailure("\n".join([f"MLflow's server {what}. The end of its log:", *last_lines]))


def _tags_of(entity: dict[str, Any]) -> dict[str, str]:
    return {tag["key"]: tag.get("value", "") for tag in entity.get("tags", [])}


@contextmanager
def serving_ui(address: Address, port: int) -> Iterator[UiServer]:
    """Run MLflow's server on this store and port for the duration of the block."""
    # The defaults, four workers and job runners, take 2.7 GB.
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1", "--no-serve-artifacts"]
    command += ["--host", UI_HOST, "--port", str(port)]
    environment = PRIVATE_BY_DEFAULT | dict(os.environ) | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment.pop("MLFLOW_TRACKING_URI", None)
    # Not on the command line, where every user of the machine could read a password.
    environment["MLFLOW_BACKEND_STORE_URI"] = address.private
    if file := address.file:
        local_store.repair_artifact_paths(file)
        environment["MLFLOW_BACKEND_STORE_URI"] = local_store.database_url(file) + address.sqlite_options
        environment["MLFLOW_DEFAULT_ARTIFACT_ROOT"] = (file.parent / local_store.ARTIFACTS).as_uri()
    # The server's own Python would import from its working directory, so that is an empty one.
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, env=environment, cwd=empty, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            yield UiServer(process, log, address, port)
        finally:
            _end_with_children(process)


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    server = psutil.Process(process.pid)
    server.suspend()  # So that it starts no child after they are listed.
    children = server.children(recursive=True)
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.terminate()
    server.resume()
    try:
        if children:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)  # It ends when its worker has.
    finally:
        for member in (*children, server):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
