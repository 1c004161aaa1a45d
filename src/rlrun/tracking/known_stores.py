"""The MLflow stores that this user has named or created. The list is kept where no run folder can alter it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from rlrun.tracking.address import Address


def remember(address: Address) -> None:
    """Add a store, without its credentials, to the user's list."""
    if is_known(address.public):
        return
    with suppress(OSError):  # Without the note, a resume asks for the address again.
        _file().parent.mkdir(parents=True, exist_ok=True)
        with _file().open("ab") as lines:
            lines.write(_line(address.public) + b"\n")


def is_known(uri: str) -> bool:
    """Whether the user has named or created the store with this public address."""
    with suppress(OSError):
        return _line(uri) in _file().read_bytes().splitlines()
    return False


def _line(uri: str) -> bytes:
    return json.dumps(uri).encode()  # A path may hold a newline.


def _file() -> Path:
    """Not in the cache, which several users may share."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state) / "rlrun" / "known_stores.jsonl"
