"""Send to MLflow what it lacks of a run or a sweep.

Usage: rlrun sync RUN|SWEEP [tracking.uri=ADDRESS]

  RUN            a run's folder, or its MLflow run id
  SWEEP          a sweep's folder: every run in it is sent, under one parent run
  tracking.uri   default: the run's own store if it is yours, else MLFLOW_TRACKING_URI, else mlflow.db in this folder

Nothing is sent twice, so it is safe to repeat, even while the run goes on.
"""

import shlex
import sys
from argparse import Namespace
from pathlib import Path

from rlrun.cli.arguments import Arguments
from rlrun.errors import Refusal, RunFailure
from rlrun.files import typed_path
from rlrun.storage.folder import RunFolder
from rlrun.storage.sweep_file import holds_sweep
from rlrun.tracking import Address, find_run, open_instructions, resolve_address, sync, sync_sweep
from rlrun.tracking.links import open_sweep_instructions
from rlrun.tracking.lookup import own_store
from rlrun.tracking.sweep import runs_of_sweep, status_of_sweep


def run(flags: Namespace, words: list[str]) -> int:
    """Send a run or a sweep to MLflow, and return 1 if some run of the sweep could not be sent."""
    arguments = Arguments.from_words(words, keys=("tracking.uri",))
    reference = arguments.only("run or sweep", "rlrun sync RUN|SWEEP [tracking.uri=ADDRESS]")
    uri, path = arguments.values.get("tracking.uri"), typed_path(reference)
    if holds_sweep(path):
        return _sync_sweep(path, uri)
    folder = RunFolder(path) if RunFolder(path).holds_run() else find_run(reference, Path.cwd(), uri)
    address = _destination(folder, uri)
    _sync_run(folder, address)
    print(*open_instructions(folder, address), sep="\n")
    return 0


def _sync_sweep(path: Path, uri: str | None) -> int:
    if not (runs := runs_of_sweep(path)):
        raise Refusal(f"The sweep in {path} has no runs yet. Start them with `rlrun resume {shlex.quote(str(path))}`.")
    address = _destination(RunFolder(path), uri)
    # The parent comes first, so that a store out of reach is reported once and not for every run.
    sync_sweep(path, address, status_of_sweep(path))
    failures = 0
    for folder in runs:
        try:
            _sync_run(folder, address)
        except (Refusal, RunFailure) as problem:
            print(f"rlrun: {folder.path} was not sent. {problem}", file=sys.stderr)
            failures += 1
    print(*open_sweep_instructions(path, address), sep="\n")
    return 1 if failures else 0


def _sync_run(folder: RunFolder, address: Address) -> None:
    print(f"{folder.path} is the MLflow run {sync(folder, address)} in {address.public}", flush=True)


def _destination(folder: RunFolder, uri: str | None) -> Address:
    address = (own_store(folder, Path.cwd()) if uri is None else None) or resolve_address(uri, Path.cwd())
    if address is None:
        raise Refusal("tracking.uri=none names no store to send to. Give one, such as tracking.uri=mlflow.db.")
    return address
