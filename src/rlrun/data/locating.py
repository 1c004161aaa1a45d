"""Finds the data that `data` names, on this machine alone: nothing is ever downloaded."""

import os
import re
from pathlib import Path

from rlrun.data.base import DataSet
from rlrun.errors import Refusal, suggest
from rlrun.files import typed_path
from rlrun.storage.folder import RunFolder
from rlrun.storage.sweep_file import holds_sweep
from rlrun.tracking import find_run
from rlrun.tracking.lookup import is_run_id

_MINARI_ID = re.compile(r"([-\w]+/)*[-\w]+-v\d+")
_METADATA = Path("data", "metadata.json")


def is_minari_id(reference: str) -> bool:
    """Whether it has the form name-v0, perhaps after namespaces."""
    return bool(_MINARI_ID.fullmatch(reference))


def minari_root(cwd: Path | None = None) -> Path:
    """The folder in which Minari keeps its data sets. Minari's own function would create it."""
    return typed_path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets", cwd)


def find_data(reference: str, cwd: Path, uri: str | None = None) -> str:
    """The name under which a run saves its `data`: a folder's absolute path, or an id as it is. A folder wins."""
    path, root = typed_path(reference, cwd), minari_root(cwd)
    if RunFolder(path).holds_run() or holds_sweep(path) or is_run_id(reference):
        return str(find_run(reference, cwd, uri).path)
    # A data set may be named by its `data` folder, or by a file in that.
    for folder in (path, *path.parents[:2]):
        names_it = path in (folder, folder / "data") or path.parent == folder / "data"
        if names_it and os.path.exists(path) and os.path.exists(folder / _METADATA):  # noqa: PTH110 (never raises)
            return str(folder.resolve())
    if is_minari_id(reference) and os.path.isdir(root / reference):  # noqa: PTH112
        return reference
    if os.path.exists(path):  # noqa: PTH110
        raise Refusal(
            f"data={reference} is neither a run nor a Minari data set, which has a file {_METADATA}. "
            "Give the folder of one of those."
        )
    known = sorted(str(file.parents[1].relative_to(root)) for file in root.glob(f"**/{_METADATA}"))
    way_out = f"rlrun downloads nothing: fetch it with `minari download {reference}`." * is_minari_id(reference)
    hints = " ".join(filter(None, [suggest(reference, known) if known else "", way_out]))
    raise Refusal(f"data={reference} is not a folder, nor the id of a data set in {root}. {hints}".rstrip())


def open_data(reference: str, cwd: Path, uri: str | None = None) -> DataSet:
    """Open the run or the Minari data set that `data` names. Its episodes are not read yet."""
    from rlrun.data.minari_data import MinariData
    from rlrun.data.run_replay import RunReplay

    found = find_data(reference, cwd, uri)
    folder = RunFolder(minari_root(cwd) / found)  # An absolute path replaces the root.
    return RunReplay(reference, folder) if folder.holds_run() else MinariData(reference, folder.path)
