"""Independent random streams, all derived from a run's one seed."""

import zlib

import numpy as np


def seed_sequence(seed: int, *path: str | int) -> np.random.SeedSequence:
    """The stream named by `path`. Different seeds or paths never share one, unlike `seed + i`."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in path]
    return np.random.SeedSequence(seed, spawn_key=key)


def generator(seed: int, *path: str | int) -> np.random.Generator:
    """A NumPy generator on the random stream that `path` names under this seed."""
    return np.random.default_rng(seed_sequence(seed, *path))


def derive_seed(seed: int, *path: str | int) -> int:
    """An integer seed in [0, 2**31), the range that every env accepts."""
    return int(seed_sequence(seed, *path).generate_state(1)[0] >> 1)
