"""The trainer's handle on the process that mirrors its folder to MLflow."""

import json
import os
import selectors
import shlex
import subprocess
import sys
from contextlib import suppress
from typing import IO

from rlrun.run.folder import RunFolder
from rlrun.run.tracking.address import Address
from rlrun.run.tracking.known_stores import remember
from rlrun.run.tracking.links import record_in_store

# The mirror gives up on a dead server by itself, so only a mirror that is itself frozen stays silent.
_SILENCE_SECONDS = 60.0


class Tracker:
    """With no address, tracking is off and every method does nothing."""

    def __init__(self, folder: RunFolder, address: Address | None) -> None:
        self._folder = folder
        self._address = address
        self._mirror: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Call it once config.yaml and summary.json exist."""
        if self._address is None:
            return
        if self._address.is_given:
            remember(self._address)
        self._mirror = subprocess.Popen(
            # -P keeps the user's modules in the working directory from shadowing a library's.
            [sys.executable, "-P", "-m", "rlrun.run.tracking.mirror"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Out of reach of Ctrl-C, even before it has set its handlers.
        )
        folder = str(self._folder.path.resolve())
        self._tell(json.dumps({"folder": folder, "address": self._address.private, "trainer_pid": os.getpid()}))

    @property
    def run_id(self) -> str | None:
        """None until the MLflow run exists."""
        record = record_in_store(self._folder.path, self._address)
        return record.run_id if record else None

    def finish(self) -> str | None:
        """Wait until all is sent, up to the final summary.json. Returns a warning if it was not."""
        if (mirror := self._mirror) is None:
            return None
        assert mirror.stdout
        try:
            self._tell("finish")
            answer = _read_until_silent(mirror.stdout)
            with suppress(subprocess.TimeoutExpired):
                if mirror.wait(timeout=5) == 0:
                    return None
        finally:
            self.abandon()
        problem = answer or "The process that sends to MLflow ended early."
        command = f"rlrun sync {shlex.quote(str(self._folder.path))}"
        return f"{problem} The run's folder is complete; send it with `{command}`."

    def abandon(self) -> None:
        """End the mirror at once. `rlrun sync` can send the rest."""
        mirror, self._mirror = self._mirror, None
        if mirror is not None:
            with mirror:  # Closes its pipes and waits for it.
                mirror.kill()

    def _tell(self, line: str) -> None:
        assert self._mirror and self._mirror.stdin
        with suppress(BrokenPipeError):  # `finish` reports a mirror that has died.
            self._mirror.stdin.write(f"{line}\n".encode())


def _read_until_silent(pipe: IO[bytes]) -> str:
    text = b""
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while selector.select(_SILENCE_SECONDS) and (more := pipe.read(4096)):
            text += more
    return text.decode(errors="replace").strip()
