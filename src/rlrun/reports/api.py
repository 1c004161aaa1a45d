"""`rlrun compare` as a Python function."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from rlrun.deploy.output import output_path, write_whole
from rlrun.errors import Refusal
from rlrun.reports import markup, tables
from rlrun.reports.comparison import Comparison
from rlrun.reports.comparison import compare as compare_collection
from rlrun.reports.options import FIGURE_SUFFIXES, TABLE_SUFFIXES, Options
from rlrun.reports.runs import collect

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from rlrun.reports.style import PaperFigure

PathLike = str | os.PathLike[str]


class Report:
    """The result of `compare`. Printed, it is the text that `rlrun compare` prints."""

    def __init__(self, comparison: Comparison, panels: Sequence[str] = ()) -> None:
        self._comparison, self._panels = comparison, panels

    @cached_property
    def table(self) -> "DataFrame":
        """A row for each group, the best first.

        Its columns are `group`, `runs`, `n`, `iqm`, `ci_low`, `ci_high`, the settings that differ, and each seed's
        unnormalised `scores`. The interval is NaN where the seeds are too few for one.
        """
        from pandas import DataFrame

        return DataFrame(tables.as_records(self._comparison))

    @cached_property
    def figure(self) -> "Figure":
        """The Matplotlib figure that `plot=FILE` writes. You may change it before you save it."""
        from rlrun.reports.figure import figure_of

        return figure_of(self._comparison, self._comparison.usual_metric, self._panels)

    @property
    def flags(self) -> list[str]:
        """The warnings, such as the names of the runs that were left out."""
        return self._comparison.flags

    def to_dict(self) -> dict[str, Any]:
        """The document that `rlrun compare --json` prints, which has the tests between groups under `pairs`."""
        return tables.as_json(self._comparison)

    def save(self, file: PathLike) -> None:
        """Write the figure to a `.png`, `.pdf` or `.svg` file, or the table to a `.md`, `.tex` or `.csv` file."""
        path = output_path("file", os.fspath(file), (*FIGURE_SUFFIXES, *TABLE_SUFFIXES, ".csv"), force=True)
        suffix = path.suffix.lower()
        writers = {".md": markup.as_markdown, ".tex": markup.as_latex, ".csv": tables.as_csv}
        if suffix in writers:
            content = writers[suffix](self._comparison).encode()
        else:
            content = cast("PaperFigure", self.figure).contents(suffix[1:])
        write_whole(path, content)

    def __repr__(self) -> str:
        return tables.as_text(self._comparison)


def compare(
    *sources: PathLike | Sequence[PathLike],
    by: str | Sequence[str] = (),
    score: str | None = None,
    metric: str | None = None,
    better: str | None = None,
    smooth: int = 1,
    normalize: PathLike | Mapping[str, Sequence[float]] | None = None,
    labels: Sequence[str] | Mapping[str, str] | None = None,
    panels: str | Sequence[str] = (),
    tracking_uri: str | None = None,
) -> Report:
    """Compare runs, as `rlrun compare` would.

    ```python
    report = rlrun.compare("runs/epochs", score="auc")
    print(report.table)
    report.save("curves.pdf")
    ```

    Args:
        sources: Folders of runs or of sweeps, MLflow run ids, names of MLflow experiments, or lists of those.
        by: The keys to group the runs by. The default is every setting that differs, except the seed and the env.
        score: What ranks the runs: a logged metric, `"auc"` or `"steps_to:VALUE"`. The default is the final score.
        metric: What the curves show, and what `auc` and `steps_to` measure.
        better: `"higher"` or `"lower"`: which way the metric of `score` is better.
        smooth: How many rows of metrics make a moving average.
        normalize: The scores that count as 0 and 1: `"atari"`, a CSV file, or a dict such as `{env: (low, high)}`.
        labels: A name for each group, in the order of their runs, or a dict from the usual labels to yours.
        panels: What the figure shows: any of `"curves"`, `"scores"` and `"profile"`.
        tracking_uri: The MLflow store in which to look for ids and experiments.

    Returns:
        The report, with a `table` and a `figure`.

    Raises:
        Refusal: The runs cannot be found, or cannot be compared in this way.
    """
    references = [os.fspath(each) for source in sources for each in _one_or_more(source)]
    if not references:
        raise Refusal("Name what to compare: a sweep's folder, some runs, or an MLflow experiment.")
    normalize = os.fspath(normalize) if isinstance(normalize, os.PathLike) else normalize
    labels = [labels] if isinstance(labels, str) else labels
    options = Options(score, metric, better, smooth, normalize, labels, _listed(panels))
    collection = collect(references, Path.cwd(), tracking_uri)
    return Report(compare_collection(collection, _listed(by), options).with_curve_flags(), options.panels)


def _one_or_more(source: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [source] if isinstance(source, str | os.PathLike) else source


def _listed(words: str | Sequence[str]) -> Sequence[str]:
    return words.split(",") if isinstance(words, str) else words
