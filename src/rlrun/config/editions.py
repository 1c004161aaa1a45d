"""The editions of the shipped presets, experiments and general defaults. Stored work keeps the one it began with.

`earlier/N/` is a config folder with the files that were retuned after edition N, as they were in it.
"""

from pathlib import Path

EDITION = 3
_EARLIER = Path(__file__).with_name("earlier")


def folders_of(edition: int) -> list[Path]:
    """The config folders that turn the built-in files back into those of an edition, strongest first."""
    return [_EARLIER / str(number) for number in range(edition, EDITION)]
