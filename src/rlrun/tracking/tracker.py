"""The trainer's handle on the process that mirrors its folder to MLflow."""

import json
import logging
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Self

from rlrun.storage.folder import RunFolder
from rlrun.tracking.address import Address
from rlrun.tracking.known_stores import remember
from rlrun.tracking.links import record_in_store
from rlrun.tracking.uploads import files_of_run
from rlrun.tracking.variables import notes_on_unused_variables

# The mirror gives up on a dead server by itself, so only a mirror that is itself frozen stays silent.
_SILENCE_SECONDS = 60.0

log = logging.getLogger(__name__)


class Tracker:
    """Starts and stops the mirror process of a run or a sweep. With no address, every method does nothing."""

    def __init__(self, folder: RunFolder, address: Address | None) -> None:
        self._folder = folder
        self._address = address
        self._mirror: subprocess.Popen[bytes] | None = None
        self._answers: _Answers | None = None  # until it has started

    @contextmanager
    def getting_ready(self) -> Iterator[Self]:
        """Have the process import MLflow while this one imports PyTorch. It touches no store or file until `start`."""
        if self._address is not None:
            self._spawn(self._address)
        try:
            yield self
        finally:
            self.abandon()

    def start(self) -> None:
        """Start mirroring. Call it once config.yaml and summary.json exist."""
        if self._address is None:
            return
        if self._address.is_given:
            remember(self._address)
        for note in notes_on_unused_variables(self._address):
            log.warning("%s", note)
        with suppress(OSError):  # Listing the files warns of those left out. The mirror's own warnings reach nobody.
            files_of_run(self._folder)
        if self._mirror is None:
            self._spawn(self._address)
        assert self._mirror and self._mirror.stdout
        self._answers = _Answers(self._mirror.stdout)
        self._tell(json.dumps({"folder": str(self._folder.path.resolve()), "trainer_pid": os.getpid()}))

    def send_now(self) -> None:
        """Have the mirror send what is new without waiting for its next turn."""
        if self._mirror and self._answers:
            self._tell("send")

    def _spawn(self, address: Address) -> None:
        self._mirror = subprocess.Popen(
            # -P keeps the user's modules in the working directory from shadowing a library's.
            [sys.executable, "-P", "-m", "rlrun.tracking.mirror"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Out of reach of Ctrl-C, even before it has set its handlers.
        )
        self._tell(json.dumps({"address": address.private, "is_given": address.is_given}))

    @property
    def run_id(self) -> str | None:
        """The MLflow run's id, or None until that run exists."""
        record = record_in_store(self._folder.path, self._address)
        return record.run_id if record else None

    def finish(self) -> str | None:
        """Wait until all is sent, up to the final summary.json. Returns a warning if it was not."""
        if (mirror := self._mirror) is None or self._answers is None:
            return None
        try:
            self._answers.stop_printing()
            self._tell("finish")
            answer = self._answers.last()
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


class _Answers:
    """Reads the mirror's output as it comes, so that a problem such as a wrong password shows during training."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._is_printing = True
        self._kept: SimpleQueue[str | None] = SimpleQueue()
        # On a descriptor of its own, which `abandon` cannot close under it.
        threading.Thread(target=self._read, args=[os.dup(pipe.fileno())], daemon=True).start()

    def stop_printing(self) -> None:
        self._is_printing = False

    def last(self) -> str:
        """The last line that is not blank, once the mirror has ended or fallen silent."""
        last = ""
        with suppress(Empty):
            while (line := self._kept.get(timeout=_SILENCE_SECONDS)) is not None:
                last = line or last
        return last

    def _read(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb", buffering=0) as pipe:
            for line in (raw.decode(errors="replace").strip() for raw in pipe):
                if not self._is_printing:
                    self._kept.put(line)
                elif line:
                    with suppress(OSError):  # The mirror has put it in the run's log.
                        print(f"{line} The run goes on, and rlrun keeps trying.", file=sys.stderr, flush=True)
        self._kept.put(None)
