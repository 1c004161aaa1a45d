"""A comparison as a figure: a legend, learning curves on each env, the scores, and their performance profiles."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D

from rlrun.reports.comparison import FEWEST_SEEDS, Comparison
from rlrun.reports.flags import LEFT_OUT, curve_flags
from rlrun.reports.panels import Entry, draw_curves, draw_profiles, draw_scores
from rlrun.reports.style import COLUMN_WIDTH, PAGE_WIDTH, PENS, PaperFigure, paper_style
from rlrun.reports.text import printable

# In inches, for the style's font.
_LINE, _CHARACTER, _LEGEND_HANDLE = 0.14, 0.066, 0.6
_NOTE_SIZE = 6.5  # points


def draw(comparison: Comparison, metric: str, file_format: str) -> bytes:
    """Render the figure as the contents of a file."""
    return figure_of(comparison, metric).contents(file_format)


def figure_of(comparison: Comparison, metric: str, panels: Sequence[str] = ()) -> PaperFigure:
    """The figure at its size in print: as wide as a page, or as a column if it is a single plot.

    By default it has the curves and the scores, and the profiles too if the groups span several envs.
    """
    spans_envs = any(len(standing.scores) > 1 for standing in comparison.standings)
    chosen = set(panels or ["curves", "scores", *["profile"] * spans_envs])
    is_single = len(chosen) == 1 and ("curves" not in chosen or len(comparison.envs) == 1)
    width = COLUMN_WIDTH if is_single else PAGE_WIDTH
    entries = _entries(comparison, 24 if is_single or {"scores", "profile"} <= chosen else 48)
    label_height = _LINE * max(entry.label.count("\n") + 1 for entry in entries)
    legend_columns = _legend_columns(entries, width)
    notes = [line for note in _notes(comparison, metric, chosen, entries) for line in _wrapped(note, width)]
    rows, columns = _grid(len(comparison.envs))
    heights = {
        "legend": (chosen != {"scores"}) * math.ceil(len(entries) / legend_columns) * (label_height + 0.06),
        "curves": ("curves" in chosen) * (0.3 + rows * min(0.8 * width / columns, 0.62 * width, 2.4)),
        "summary": max(
            ("scores" in chosen) * (0.75 + len(entries) * (label_height + 0.1)), ("profile" in chosen) * 2.0
        ),
        "notes": len(notes) * 0.12 + 0.05 * bool(notes),
    }
    heights = {part: height for part, height in heights.items() if height}
    with paper_style():
        figure = PaperFigure(figsize=(width, sum(heights.values())), layout="constrained")
        grid = figure.add_gridspec(len(heights), 1, height_ratios=list(heights.values()))
        parts = {part: figure.add_subfigure(grid[index], facecolor="none") for index, part in enumerate(heights)}
        if "legend" in parts:
            _add_legend(parts["legend"], entries, legend_columns)
        if "curves" in parts:
            _add_curves(parts["curves"], entries, comparison, metric)
        if "summary" in parts:
            plots = [plot for name, plot in (("scores", draw_scores), ("profile", draw_profiles)) if name in chosen]
            for index, plot in enumerate(plots, start=1):
                plot(parts["summary"].add_subplot(1, len(plots), index), entries, comparison)
        if notes:
            parts["notes"].text(0.01, 0.95, "\n".join(notes), va="top", size=_NOTE_SIZE, color="0.35")
    return figure


def _entries(comparison: Comparison, label_width: int) -> list[Entry]:
    """The best groups. Pens go by the order in which the groups were named, so that another ranking swaps none."""
    standings = comparison.standings[: len(PENS)]
    positions = sorted(standing.position for standing in standings)
    return [
        Entry(
            standing,
            "\n".join(textwrap.wrap(printable(standing.group.label), label_width, max_lines=6)),
            PENS[positions.index(standing.position)],
        )
        for standing in standings
    ]


def _grid(plots: int) -> tuple[int, int]:
    """Rows and columns. A few envs get large plots, and all 57 Atari games still fit on a page."""
    rows = math.ceil(plots / (3 if plots <= 3 or plots in (5, 6, 9) else 4 if plots <= 20 else 6))
    return rows, math.ceil(plots / rows)


def _legend_columns(entries: list[Entry], width: float) -> int:
    longest = max(len(line) for entry in entries for line in entry.label.splitlines())
    most = max(int(width / (longest * _CHARACTER + _LEGEND_HANDLE)), 1)
    return math.ceil(len(entries) / math.ceil(len(entries) / most))


def _add_legend(part: SubFigure, entries: list[Entry], columns: int) -> None:
    handles = [Line2D([], [], **entry.pen) for entry in entries]
    legend = part.legend(handles, [" "] * len(entries), loc="center", ncols=columns, borderaxespad=0, borderpad=0)
    for text, entry in zip(legend.get_texts(), entries, strict=True):
        text.set_text(entry.label)  # `legend` may skip a label that starts with an underscore.


def _add_curves(part: SubFigure, entries: list[Entry], comparison: Comparison, metric: str) -> None:
    envs = comparison.envs
    rows, columns = _grid(len(envs))
    for index, env in enumerate(envs):
        axes = part.add_subplot(rows, columns, index + 1)
        draw_curves(axes, entries, env, metric, comparison.smooth)
        axes.set_title(textwrap.fill(printable(env), max(84 // max(columns, 2), 18), max_lines=3))
        axes.set_xlabel("agent steps" if index >= len(envs) - columns else "")
        axes.set_ylabel(printable(metric) if index % columns == 0 else "")
        if columns > 4:
            axes.tick_params(labelsize=6)
            axes.title.set_fontsize(7)


def _notes(comparison: Comparison, metric: str, panels: set[str], entries: list[Entry]) -> list[str]:
    """What a reader must know to take the figure rightly. With enough seeds and no run missing, there is nothing."""
    notes, standings = [], [entry.standing for entry in entries]
    if len(standings) < len(comparison.standings):
        notes.append(f"These are the best {len(standings)} of {len(comparison.standings)} groups.")
    seeds = [len(scores) for standing in standings for scores in standing.scores.values()]
    if "curves" in panels and min(seeds) < FEWEST_SEEDS:
        notes.append("A curve with too few seeds for an interval has no band, and a thin line for each seed.")
    if not all(standing.has_enough_seeds for standing in standings):
        notes += ["Circles are the seeds of a group that has too few for an interval."] * ("scores" in panels)
        notes += ["A profile with too few seeds for an interval has no band."] * ("profile" in panels)
    if "scores" in panels and any(standing.overall.missed for standing in standings):
        notes.append("Runs that never got there count as just past the longest run. An arrow marks a lower bound.")
    notes += [flag for flag in comparison.flags if flag.startswith(LEFT_OUT)]
    if "curves" in panels:
        notes += curve_flags([standing.group for standing in standings], metric, most_named=8)
    return notes


def _wrapped(note: str, width: float) -> list[str]:
    return textwrap.wrap(printable(note), int(width / (_CHARACTER * _NOTE_SIZE / 8)), max_lines=4)
