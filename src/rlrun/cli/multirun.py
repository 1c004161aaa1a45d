"""`rlrun -m`: every combination of the values given, as one sweep."""

import argparse
from pathlib import Path

from rlrun.cli.inspection import print_config
from rlrun.config.compose import Composer
from rlrun.reports.text import printable
from rlrun.sweeps.grid import expand


def multirun(composer: Composer, options: argparse.Namespace) -> int:
    """Run the sweep that `options.overrides` describes or, with `options.cfg`, print each job's config."""
    points = expand(composer, options.overrides)
    if options.cfg:
        for point in points:
            print(f"--- # {printable(point.label)}".rstrip("# "))
            print_config(point.composition, options.cfg, options.package)
        return 0

    from rlrun.sweeps.multirun import start_multirun

    return start_multirun(points, Path.cwd())
