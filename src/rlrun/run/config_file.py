"""The config.yaml that a run saves."""

from pathlib import Path
from typing import Any

import yaml

from rlrun.errors import Refusal
from rlrun.files import write_atomically


def read_config_file(file: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(file.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise Refusal(f"{file} cannot be read: {error}") from None
    if not isinstance(config, dict):
        raise Refusal(f"{file} is damaged: it holds no keys.")
    return config


def write_config_file(file: Path, config: dict[str, Any]) -> None:
    write_atomically(file, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
