"""The copies of config.yaml and summary.json that every checkpoint carries, for when those files are damaged."""

import json
from pathlib import Path
from typing import Any

RECORDER_KEY = "Recorder"  # the `state_key` of the callback that saves them


def newest_backup(checkpoints: Path) -> dict[str, Any] | None:
    """The `summary`, the `config` as text, and the `spaces` at the newest checkpoint that can be read.

    Of a checkpoint that has no copies, it gives as much of a summary as its counters tell.
    """
    from rlrun.training.tree_file import DamagedFile, load_plain_values  # Only now, as it imports NumPy.

    for path in sorted(checkpoints.glob("step-*.safetensors"), reverse=True):
        try:
            state = load_plain_values(path)
            copies = state["callbacks"][f"{RECORDER_KEY}:0"]
            counters = {"steps": state["collector"]["steps"], "episodes": state["tally"]["episodes"]}
            summary = json.loads(copies.get("summary", "{}")) | counters
            return {"summary": summary, "config": copies.get("config"), "spaces": state["spaces"]}
        except (DamagedFile, KeyError, TypeError, ValueError):
            continue
    return None
