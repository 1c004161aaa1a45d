"""Open the MLflow UI on this store.

Usage: rlrun ui [port=5000] [tracking.uri=ADDRESS]

  port           on 127.0.0.1; the links that runs print assume 5000
  tracking.uri   default: MLFLOW_TRACKING_URI, else mlflow.db in this folder

Once the UI answers, prints links to the newest run or sweep and to the table of runs. Serves until Ctrl-C.
"""

import os
import socket
from argparse import Namespace
from pathlib import Path

from rlrun.cli.arguments import Arguments
from rlrun.errors import Refusal
from rlrun.tracking import Address, resolve_address
from rlrun.tracking.links import UI_HOST, UI_PORT
from rlrun.tracking.local_store import is_missing
from rlrun.tracking.ui_server import serving_ui


def run(flags: Namespace, words: list[str]) -> int:
    """Serve the MLflow UI on loopback until it is interrupted."""
    arguments = Arguments.from_words(words, keys=("port", "tracking.uri"))
    if arguments.positional:
        raise Refusal("rlrun ui takes only keys. Usage: rlrun ui [port=5000] [tracking.uri=ADDRESS]")
    address = _store_to_serve(arguments.values.get("tracking.uri"))
    port = _free_port(arguments.values.get("port", str(UI_PORT)))
    print(f"Starting the MLflow UI on {address.public}; it takes about ten seconds.", flush=True)
    with serving_ui(address, port) as server:
        newest, table = server.links_once_ready()
        print(f"Open: {newest}", *[f"All runs: {table}"] * (table != newest), "Ctrl-C stops it.", sep="\n", flush=True)
        server.wait()
    return 0


def _store_to_serve(uri: str | None) -> Address:
    address = resolve_address(uri, Path.cwd())
    if address is None:
        raise Refusal("tracking.uri=none names no store. Give one, such as tracking.uri=mlflow.db.")
    if address.is_web_server or address.is_hosted:
        raise Refusal(f"tracking.uri={address.public} is a server with a UI of its own. Open it in a browser.")
    if is_missing(address):
        raise Refusal(
            f"There is no MLflow store at {address.file or address.folder}. Train a run in this folder first, "
            "or name a store: rlrun ui tracking.uri=PATH/mlflow.db"
        )
    return address


def _free_port(value: str) -> int:
    if not (value.isdecimal() and 0 < int(value) < 65536):
        raise Refusal(f"port={value} is not a port. Give a number from 1 to 65535.")
    try:
        socket.create_server((UI_HOST, int(value))).close()
    except OSError as error:
        raise Refusal(
            f"port={value} cannot be used: {os.strerror(error.errno or 0).lower()}. If a UI runs there "
            f"already, open it; else choose another, such as port={UI_PORT + (int(value) == UI_PORT)}."
        ) from None
    return int(value)
