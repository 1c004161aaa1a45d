"""Files that a command is asked to write: whole or not at all, and never over another by accident."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rlrun.errors import Refusal, RunFailure
from rlrun.files import obstacle_to_writing, typed_path


def output_path(key: str, value: str, suffixes: Sequence[str], *, force: bool) -> Path:
    """The file that `key=value` names, if it can be written. With no `suffixes`, any will do."""
    path = typed_path(value)
    if suffixes and path.suffix.lower() not in suffixes:
        raise Refusal(f"{key}={value} must name a file that ends in {' or '.join(suffixes)}.")
    if existing := obstacle_to_writing(path.parent):
        raise Refusal(f"{key}={value}: {existing} is not a folder that can be written to. Choose another.")
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        raise Refusal(f"{key}={value} is a folder. Name a file.")
    if os.path.lexists(path) and not force:
        raise Refusal(f"{key}={value} already exists. Choose another name, or add --force to replace it.")
    return path


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a hidden file to write, which takes the place of `path` only if all goes well."""
    partial = path.absolute().with_name(f".rlrun.{os.getpid()}.partial")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RunFailure(f"{path} cannot be written: {error.strerror or error}.") from None


def write_whole(path: Path, content: bytes) -> None:
    """Write a file that is already in memory, by way of `whole_file`."""
    with whole_file(path) as temporary:
        temporary.write_bytes(content)
