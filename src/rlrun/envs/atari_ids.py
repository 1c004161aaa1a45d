"""Which Gymnasium ids name Atari games. Imports neither Gymnasium nor ALE."""

import functools
import importlib.util
import re
from pathlib import Path
from typing import Any

_CURRENT_ID = re.compile(r"ALE/(?P<name>\w+)-v5")
_LEGACY_ID = re.compile(r"(?P<name>\w+?)(?P<variant>NoFrameskip|Deterministic)?-v(?P<version>[04])")
_TWO_PLAYERS_ONLY = {"combat", "joust", "maze_craze", "warlords"}


@functools.cache
def atari_games() -> list[str]:
    """The one-player ROMs that ale-py ships, such as `ms_pacman`."""
    package = importlib.util.find_spec("ale_py")
    assert package is not None and package.origin is not None
    roms = {rom.stem for rom in Path(package.origin).with_name("roms").glob("*.bin")}
    return sorted(roms - _TWO_PLAYERS_ONLY)


def atari_protocol(env_id: str) -> dict[str, Any] | None:
    """The `game` and `sticky_actions` that an Atari id stands for, or None for any other id."""
    if match := _CURRENT_ID.fullmatch(env_id):
        return {"game": _rom_name(match["name"]), "sticky_actions": 0.25}
    if match := _LEGACY_ID.fullmatch(env_id):
        game = _rom_name(match["name"])
        # Blackjack is a ROM too, but the bare id is Gymnasium's card game.
        if match["variant"] or (game in atari_games() and game != "blackjack"):
            return {"game": game, "sticky_actions": 0.25 if match["version"] == "0" else 0.0}
    return None


def _rom_name(name: str) -> str:
    by_id_name = {game.title().replace("_", ""): game for game in atari_games()}
    return by_id_name.get(name) or re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
