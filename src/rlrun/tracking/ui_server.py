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
from rlrun.tracking import local_store
from rlrun.tracking.address import Address
from rlrun.tracking.links import UI_HOST, runs_table_link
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
        """Wait until the server answers, and return the link to the experiment whose run started last."""
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                return runs_table_link(self._url, self._latest_experiment_id())
            time.sleep(0.2)
        raise self._failure("did not start")

    def wait(self) -> None:
        if self._process.wait() != 0:
            raise self._failure("ended")

    def _latest_experiment_id(self) -> str:
        experiments = self._ask("experiments/search", max_results=500).get("experiments", [])
        ids = [experiment["experiment_id"] for experiment in experiments]
        runs = self._ask("runs/search", experiment_ids=ids, max_results=1).get("runs")  # Newest first.
        return str(runs[0]["info"]["experiment_id"]) if runs else "0"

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
