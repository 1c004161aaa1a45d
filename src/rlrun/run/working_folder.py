"""`hydra.job.chdir=true`: all of a run's code works in the run's folder, from its first env to its last evaluation."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

from rlrun.errors import Refusal
from rlrun.settings.run import RunSettings
from rlrun.system.own_code import work_in

_KEY_OF_A_PATH = re.compile(r"path|file|dir|folder|root", re.IGNORECASE)

log = logging.getLogger(__name__)


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Change into `folder` for a while. It is created now, and removed again if a refusal leaves it empty."""
    made = [place for place in (folder, *folder.parents) if not place.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with chdir("."):  # to come back
            work_in(folder)
            yield
    except Refusal as refusal:
        if isinstance(refusal.__cause__, FileNotFoundError):
            hint = "With hydra.job.chdir=true the run works in its own folder. Write ${hydra:runtime.cwd}/NAME."
            refusal.args = (f"{refusal}\n{hint}",)
        raise
    finally:
        for place in made:
            with suppress(OSError):
                place.rmdir()


def with_anchored_paths(settings: RunSettings, cwd: Path) -> RunSettings:
    """The settings with each of `env.kwargs` that names a file in `cwd` made an absolute path."""

    def anchored(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: anchored(f"{key}.{name}", child) for name, child in value.items()}
        if isinstance(value, list):
            return [anchored(key, child) for child in value]
        if not isinstance(value, str) or not value.strip(".") or Path(value).is_absolute():
            return value
        # A plain word such as `train` may only happen to be the name of a folder.
        looks_like_path = "." in value or "/" in value or _KEY_OF_A_PATH.search(key)
        if not (looks_like_path and os.path.exists(cwd / value)):  # noqa: PTH110 (never raises)
            return value
        log.info("%s=%s is %s, though the run works in its own folder.", key, value, cwd / value)
        return str(cwd / value)

    return settings.replacing("env.kwargs", anchored("env.kwargs", settings.env.kwargs))
