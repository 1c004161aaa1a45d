"""Reads, writes and recognises the config.yaml that a run saves."""

import re
from pathlib import Path
from typing import Any

import yaml

from rlrun.config.yaml_files import dump, load
from rlrun.config.yaml_scalars import interpret
from rlrun.errors import Refusal
from rlrun.files import write_atomically

_HEADER = "# A run of rlrun saved this config. Unquoted values mean what they do on the command line.\n"
# Far past what a run can be given, so that they only ever stop a file that no run wrote.
_MAX_BYTES, _MAX_DEPTH, _MAX_VALUES = 10_000_000, 128, 1_000_000


def read_config_file(file: Path) -> dict[str, Any]:
    """A run's saved config, as a dict."""
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES // 10**6} MB")
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise Refusal(f"{file} cannot be read: {error}") from None
    return parse_config_text(text, file)


def parse_config_text(text: str, origin: Path) -> dict[str, Any]:
    """The text of a saved config, from this release or an earlier one, as a dict. `origin` names it in a refusal."""
    if text.startswith(_HEADER):
        return interpret(load(text, origin, _MAX_DEPTH, _MAX_VALUES))
    # The first release wrote no header, and YAML 1.1, in which an unquoted 1e3 is text.
    return load(text, origin, _MAX_DEPTH, _MAX_VALUES, yaml.CSafeLoader)


def write_config_file(file: Path, config: dict[str, Any]) -> None:
    """Save a run's config atomically, under a header that marks it as a run's."""
    write_atomically(file, _HEADER + dump(config))


def was_saved_by_a_run(file: Path, text: str) -> bool:
    """Whether a config file is a run's config.yaml, or a copy of one.

    A copy without the header is recognised by having every group, no defaults list, and an absolute `run_dir`.
    """
    is_in_a_run = any(file.with_name(name).exists() for name in ("summary.json", "metrics.jsonl"))
    if text.startswith(_HEADER) or (file.name == "config.yaml" and is_in_a_run):
        return True
    keys = set(re.findall(r"^(\w+):", text, re.MULTILINE))
    is_whole = {"algo", "env", "model", "replay", "optimizer"} <= keys and "defaults" not in keys
    return is_whole and re.search(r"^run_dir: ['\"]?/", text, re.MULTILINE) is not None
