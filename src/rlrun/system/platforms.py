"""Refuses a system that rlrun cannot run on, before anything is imported that would fail there."""

import sys

from rlrun.errors import Refusal


def require_supported_system() -> None:
    """Runs, sweeps and tracking rest on POSIX's signals, pipes and process groups."""
    if sys.platform == "win32":
        raise Refusal(
            "Windows itself is not supported. Install and run rlrun in WSL, which `wsl --install` sets up, "
            "and where NVIDIA's GPUs work too."
        )
