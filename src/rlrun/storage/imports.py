"""Makes the modules importable that a saved run's config names."""

import os
from pathlib import Path

from rlrun.storage.folder import RunFolder
from rlrun.system.own_code import import_from_working_folder, import_named_modules


def import_from(cwd: Path, run: RunFolder | None = None) -> None:
    """Let configs name modules in the folder where the command was typed, and where a run's own command was."""
    if run is None:
        import_from_working_folder(cwd)
        return
    config, typed_in = run.read_config(), run.read_summary().get("typed_in")
    import_from_working_folder(cwd, config)
    import_named_modules(config, Path(os.path.normpath(run.path / str(typed_in))) if typed_in else None)
