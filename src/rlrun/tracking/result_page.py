"""Shows the result of a run or a sweep twice in MLflow: as its description, and as the artifact result.html.

Links open the artifact, because the UI folds a description after a few lines, and in a narrow window puts it below
the first screen.
"""

import base64
import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.files import is_inside, write_atomically
from rlrun.storage.folder import RunFolder
from rlrun.tracking.address import Address
from rlrun.tracking.markup import block, image, link
from rlrun.tracking.names import MAX_VALUE_LENGTH
from rlrun.tracking.pages import RESULT_FILE, RunPages

if TYPE_CHECKING:
    from mlflow.entities import Run

NOTE_TAG = "mlflow.note.content"
DIGEST_TAG = "rlrun.description"  # of the description that rlrun wrote last

_LEFT_OUT = f"<p>The rest does not fit here. It is in the artifact {RESULT_FILE}.</p>"
_HEAD = """<!doctype html>
<meta charset="utf-8">
<title>Result</title>
<style>
body { font: 13px/1.35 system-ui, sans-serif; color: #11171c; background: white; margin: 10px }
p, pre, table, blockquote { margin: 0 0 7px }
img { display: block; max-width: 100%; max-height: 72vh }
table { border-collapse: collapse }
th, td { text-align: left; padding: 2px 0; border-bottom: 1px solid #d1d9e1 }
p, pre, blockquote, td:first-child { overflow-wrap: anywhere }
td:first-child { min-width: 14em }
th { white-space: nowrap }
code, pre { background: #f2f5f7; white-space: pre-wrap }
code { user-select: all }
blockquote { border-left: 3px solid #e69f00; padding-left: 8px }
</style>"""


@dataclass(frozen=True)
class Result:
    """A picture, the blocks of markup before and after it, and links by their labels."""

    before: list[str]
    picture: str  # its name among the artifacts; it need not exist
    after: list[str]
    links: dict[str, str]


def write_result_file(folder: RunFolder, result: Result) -> None:
    """Write the result as a page that needs no other file. It has no links, as MLflow's frame would block them."""
    file, picture = folder.artifacts / RESULT_FILE, _picture_in(folder, result)
    if not is_inside(file, folder.path):
        return
    with suppress(OSError):  # A folder that cannot be written is still sent.
        shown = image(f"data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}") if picture else ""
        page = "\n".join(filter(None, [_HEAD, *result.before, shown, *result.after, "\n"])).encode()
        if not (file.exists() and file.read_bytes() == page):
            folder.artifacts.mkdir(exist_ok=True)
            write_atomically(file, page)


def description_tags(address: Address, run: "Run", folder: RunFolder, result: Result) -> dict[str, str]:
    """The tags that make the result a run's description. None replace the user's own, until that is emptied."""
    has_picture = _picture_in(folder, result) and not address.is_hosted  # whose UI has other addresses
    shown = image(RunPages.of(run).artifact(result.picture)) if has_picture else ""
    links = "" if address.is_hosted else " · ".join(map(link, result.links, result.links.values()))
    note = _fitted([*result.before, *result.after, block("p", links), shown])  # Only its first lines show at once.
    present = run.data.tags.get(NOTE_TAG, "")
    is_users = present and _digest(present) != run.data.tags.get(DIGEST_TAG)
    return {} if is_users else {NOTE_TAG: note, DIGEST_TAG: _digest(note)}


def _picture_in(folder: RunFolder, result: Result) -> Path | None:
    """A folder may come from someone else, and its links must not get the user's other files sent."""
    file = folder.artifacts / result.picture
    return file if file.is_file() and is_inside(file, folder.path) else None


def _fitted(blocks: list[str]) -> str:
    """The blocks as one description, without those for which MLflow has no room."""
    blocks, kept = list(filter(None, blocks)), []
    room = MAX_VALUE_LENGTH - len(_LEFT_OUT)
    for each in blocks:
        if len(each) + 2 <= room:
            kept.append(each)
            room -= len(each) + 2
    return "\n\n".join(kept if kept == blocks else [*kept, _LEFT_OUT])


def _digest(note: str) -> str:
    return hashlib.sha256(note.encode()).hexdigest()[:12]
