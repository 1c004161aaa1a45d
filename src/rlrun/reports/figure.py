"""A comparison as a figure: learning curves on each env, above the final scores with their intervals."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlrun.reports.comparison import Comparison, Standing
from rlrun.reports.curves import curve_of
from rlrun.reports.text import printable

# The palette of Okabe and Ito, which colour-blind readers can tell apart, with grey for its faint yellow.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MOST_COLUMNS = 3
_STYLE = {
    "text.parse_math": False,  # Labels are the user's text.
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    "svg.fonttype": "none",
}


def draw(comparison: Comparison, metric: str, file_format: str) -> bytes:
    """Render the figure as the contents of a file."""
    figure, content = figure_of(comparison, metric), io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=file_format, dpi=130)
    return content.getvalue()


def figure_of(comparison: Comparison, metric: str) -> Figure:
    """The curves above the scores. With more groups than colours, it shows only the best."""
    standings, envs = comparison.standings[: len(_COLOURS)], comparison.envs
    columns = min(len(envs), _MOST_COLUMNS)
    rows = math.ceil(len(envs) / columns)
    labels = [textwrap.fill(printable(standing.group.label), 48, max_lines=4) for standing in standings]
    heights = [2.7 * rows, 0.7 + len(standings) * (0.1 + 0.15 * max(label.count("\n") + 1 for label in labels))]
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(max(3.2 * columns, 6.4), sum(heights)), layout="constrained")
        grid = figure.add_gridspec(2, 1, height_ratios=heights)
        top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        for index, env in enumerate(envs):
            axes = top.add_subplot(rows, columns, index + 1)
            _draw_curves(axes, standings, env, metric)
            axes.set_ylabel(printable(metric) if index % columns == 0 else "")
        _draw_scores(bottom.add_subplot(), comparison, labels)
    return figure


def _draw_curves(axes: Axes, standings: Sequence[Standing], env: str, metric: str) -> None:
    for standing, colour in zip(standings, _COLOURS, strict=False):
        if curve := curve_of(standing.group.by_env.get(env, []), metric):
            is_a_point = curve.steps[0] == curve.steps[-1]
            axes.plot(curve.steps, curve.iqm, color=colour, linewidth=1.5, marker="o" if is_a_point else "")
            if curve.band is not None:
                axes.fill_between(curve.steps, curve.band[0], curve.band[1], color=colour, alpha=0.18, linewidth=0)
    axes.set_title(textwrap.fill(printable(env), 36, max_lines=2))
    axes.set_xlabel("agent steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)


def _draw_scores(axes: Axes, comparison: Comparison, labels: list[str]) -> None:
    """It is the curves' legend too."""
    for row, (standing, colour) in enumerate(zip(comparison.standings, _COLOURS, strict=False)):
        if interval := standing.overall.ci:
            axes.plot(interval, [row, row], color=colour, linewidth=7, alpha=0.4, solid_capstyle="butt")
        axes.plot(standing.overall.iqm, row, "o", color=colour)
    counts = (standing.overall.n for standing in comparison.standings)
    axes.set_yticks(range(len(labels)), [f"{label} (n={n})" for label, n in zip(labels, counts, strict=False)])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    score = "normalised score" if comparison.ranges else "score"
    cut = f"; the best {len(labels)} of {len(comparison.standings)} groups" * (len(comparison.standings) > len(labels))
    axes.set_xlabel(f"final {score}: IQM and 95% interval{cut}")
    axes.grid(axis="x", alpha=0.25)
