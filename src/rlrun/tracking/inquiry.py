"""Asks MLflow a question before a run starts, in a subprocess so that the trainer never imports MLflow."""

import json
import subprocess
import sys
from contextlib import redirect_stdout

_PATIENCE_SECONDS = 120.0


def ask_mlflow(uri: str, experiment_id: str | None = None) -> str:
    """Open a store and return the name of the experiment, if one is given. Raises ValueError with MLflow's reason."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as inquiry; inquiry.answer()"]
    question = json.dumps([uri, experiment_id])  # On standard input, as it may hold credentials.
    try:
        done = subprocess.run(command, input=question, capture_output=True, text=True, timeout=_PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        raise ValueError("MLflow does not answer") from None
    if done.returncode != 0:
        raise ValueError(f"MLflow says: {done.stdout or 'nothing, as its process died'}")
    return done.stdout


def answer() -> None:
    """The subprocess of `ask_mlflow`: read the question from standard input, and print the answer or the reason."""
    from rlrun.tracking.address import Address
    from rlrun.tracking.connection import hide_unneeded_packages, reason_for
    from rlrun.tracking.store import Store

    uri, experiment_id = json.load(sys.stdin)
    store = Store(Address(uri))
    hide_unneeded_packages(store.address)
    try:
        with redirect_stdout(sys.stderr):  # Whatever a library prints must not be taken for the answer.
            client = store.client()
            name = "" if experiment_id is None else client.get_experiment(experiment_id).name
    except Exception as error:
        print(reason_for(error, store.address), end="")
        sys.exit(1)
    print(name, end="")
