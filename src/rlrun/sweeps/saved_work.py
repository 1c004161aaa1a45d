"""Converts a sweep's work (its jobs, or a search's plan) to and from the form in sweep.json."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.config.saved_config import parse_config_text
from rlrun.config.trees import Tree
from rlrun.config.yaml_files import dump


def encode_work(work: Tree) -> Tree:
    """The work as JSON can hold it. A job's config that JSON would change, as by an inf, becomes YAML text."""
    return _with_each_config(work, _encode)


def decode_work(saved: Tree, file: Path) -> Tree:
    """The inverse of `encode_work`. `file` is named in a refusal."""
    return _with_each_config(saved, lambda held: parse_config_text(held, file) if isinstance(held, str) else held)


def _encode(config: Tree) -> Tree | str:
    with suppress(TypeError, ValueError):  # YAML for all would cost a large sweep minutes.
        if json.loads(json.dumps(config, allow_nan=False)) == config:
            return config
    return dump(config)


def _with_each_config(work: Tree, convert: Callable[[Any], Any]) -> Tree:
    if "jobs" not in work:  # A search keeps its overrides, which are text.
        return work
    return work | {"jobs": [job | {"config": convert(job["config"])} for job in work["jobs"]]}
