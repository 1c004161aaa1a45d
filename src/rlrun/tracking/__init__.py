"""MLflow as a mirror of the run folder. Importing this package does not import MLflow."""

from rlrun.tracking.address import Address, resolve_address
from rlrun.tracking.links import open_instructions, open_sweep_instructions
from rlrun.tracking.lookup import address_of_run, find_run, uri_for_repeat
from rlrun.tracking.names import check_tracking
from rlrun.tracking.sender import sync
from rlrun.tracking.sweep import sync_sweep
from rlrun.tracking.tracker import Tracker
from rlrun.tracking.variables import choose_experiment

__all__ = [
    "Address",
    "Tracker",
    "address_of_run",
    "check_tracking",
    "choose_experiment",
    "find_run",
    "open_instructions",
    "open_sweep_instructions",
    "resolve_address",
    "sync",
    "sync_sweep",
    "uri_for_repeat",
]
