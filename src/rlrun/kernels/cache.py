"""Compiled files on disk. The cache only saves time: what is damaged counts as absent, and writing may fail."""

import hashlib
from contextlib import suppress

from rlrun.files import cache_folder, write_atomically

_CHECKSUM_BYTES = 32
_UNUSABLE = (OSError, RuntimeError)  # the second where there is no home folder


def read(name: str) -> bytes | None:
    """The cached binary of this name, or None if it is missing or fails its checksum."""
    with suppress(*_UNUSABLE):
        if (path := cache_folder() / name).is_file():
            content = path.read_bytes()
            binary = content[:-_CHECKSUM_BYTES]
            return binary if content[-_CHECKSUM_BYTES:] == _checksum(name, binary) else None
    return None


def write(name: str, binary: bytes) -> None:
    """Store a binary with its checksum. A cache that cannot be written is ignored."""
    with suppress(*_UNUSABLE):
        cache_folder().mkdir(parents=True, exist_ok=True)
        write_atomically(cache_folder() / name, binary + _checksum(name, binary))


def _checksum(name: str, binary: bytes) -> bytes:
    return hashlib.sha256(name.encode() + binary).digest()
