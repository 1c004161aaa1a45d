"""Helpers for paths that users type, and for writing files safely."""

import os
from pathlib import Path


def typed_path(typed: str, cwd: Path | None = None) -> Path:
    """An absolute path, with `~` expanded. Unlike `Path.expanduser`, it takes an unknown `~user` for a name."""
    return (cwd or Path.cwd()) / os.path.expanduser(typed)  # noqa: PTH111


def obstacle_to_writing(folder: Path) -> Path | None:
    """The existing path that keeps `folder` from being created or written to, or None if nothing does."""
    existing = next(place for place in (folder, *folder.parents) if os.path.exists(place))  # noqa: PTH110 (never raises)
    return None if existing.is_dir() and os.access(existing, os.W_OK) else existing


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` is in `folder` once every symbolic link in either has been resolved."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def cache_folder() -> Path:
    """Where rlrun caches what it can make again: `RLRUN_CACHE`, or else `rlrun` in the user's cache folder."""
    if chosen := os.environ.get("RLRUN_CACHE"):
        return typed_path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "rlrun"


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file so that a reader, or a crash, finds either the old content or the new."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
