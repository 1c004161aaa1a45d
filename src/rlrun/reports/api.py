"""`rlrun compare` as a Python function."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.errors import Refusal
from rlrun.reports import tables
from rlrun.reports.comparison import Comparison
from rlrun.reports.comparison import compare as compare_collection
from rlrun.reports.runs import collect

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Report:
    """The result of `compare`. Printed, it is the text that `rlrun compare` prints."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    @cached_property
    def table(self) -> "DataFrame":
        """A row for each group, the best first: `group`, `runs`, `n`, `iqm`, `ci_low`, `ci_high` and its settings."""
        from pandas import DataFrame

        return DataFrame(tables.as_records(self._comparison))

    @cached_property
    def figure(self) -> "Figure":
        """The learning curves and the final scores, as a Matplotlib figure."""
        from rlrun.reports.figure import figure_of

        return figure_of(self._comparison, self._comparison.usual_metric)

    def __repr__(self) -> str:
        return tables.as_text(self._comparison)


def compare(*sources: str | os.PathLike[str], by: str | Sequence[str] = ()) -> Report:
    """Compare runs, as `rlrun compare` would.

    Args:
        sources: Folders of runs or of sweeps, MLflow run ids, or names of MLflow experiments.
        by: The keys to group the runs by. The default is every setting that differs, except the seed and the env.

    Returns:
        The report, with a `table` and a `figure`.

    Raises:
        Refusal: The runs cannot be found or compared.
    """
    if not sources:
        raise Refusal("Name what to compare: a sweep's folder, some runs, or an MLflow experiment.")
    collection = collect([os.fspath(source) for source in sources], Path.cwd(), None)
    return Report(compare_collection(collection, by.split(",") if isinstance(by, str) else by))
