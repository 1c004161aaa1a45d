"""Servers on loopback: a real one of MLflow's, and a proxy that notes requests and can answer in its place."""

import http.client
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from browser import free_port
from tracking.made_runs import client_of

from rlrun.tracking import resolve_address
from rlrun.tracking.store import PRIVATE_BY_DEFAULT


class Server:
    """A real `mlflow server` on loopback, which can be started late and frozen."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None

    def start(self):
        client_of(resolve_address("server.db", self.folder))  # Spares it the migration.
        command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", str(self.port)]
        self.process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--backend-store-uri", "sqlite:///server.db"],
            cwd=self.folder,
            env=os.environ | PRIVATE_BY_DEFAULT | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            start_new_session=True,
        )

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def close(self):
        if self.process:
            self.signal(signal.SIGKILL)
            self.process.wait()


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    time: float


class Proxy:
    """`rule` returns a status to answer with, or None to pass a request on. `rule_afterwards` replaces an answer."""

    def __init__(self, backend_port=None):
        self.requests, self.passed_on = [], []
        self.rule = lambda request: None if backend_port else 404
        self.rule_afterwards = lambda request: None
        self.retry_after = None
        self._backend_port = backend_port
        methods = dict.fromkeys(["do_GET", "do_POST", "do_PUT"], lambda handler: self._handle(handler))
        handler = type("Handler", (BaseHTTPRequestHandler,), methods | {"log_message": lambda *_: None})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def uploads(self):
        return [request.path.split("/artifacts/")[-1] for request in self.passed_on if request.method == "PUT"]

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _handle(self, handler):
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        request = Request(handler.command, handler.path, dict(handler.headers), body, time.monotonic())
        self.requests.append(request)
        if status := self.rule(request):
            answer = b"Not now"
        else:
            status, answer = self._pass_on(request)
            if replaced := self.rule_afterwards(request):
                status, answer = replaced, b"The answer was lost"
        handler.send_response(status)
        if status in (429, 503) and self.retry_after is not None:
            handler.send_header("Retry-After", str(self.retry_after))
        handler.send_header("Content-Type", "application/json" if answer.startswith(b"{") else "text/plain")
        handler.send_header("Content-Length", str(len(answer)))
        handler.end_headers()
        handler.wfile.write(answer)

    def _pass_on(self, request):
        self.passed_on.append(request)
        backend = http.client.HTTPConnection("127.0.0.1", self._backend_port)
        try:
            backend.request(request.method, request.path, request.body, request.headers)
            response = backend.getresponse()
            return response.status, response.read()
        finally:
            backend.close()
