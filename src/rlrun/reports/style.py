"""How a comparison's figures look, and how they are saved."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from rlrun.system.logs import warn_once

# In inches: the text of a usual two-column paper, and one of its columns.
PAGE_WIDTH, COLUMN_WIDTH = 6.75, 3.25
# The palette of Okabe and Ito, which colour-blind readers can tell apart, with grey for its faint yellow.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_DASHES = ("-", (0, (4, 1.2)), (0, (1, 1)), (0, (4, 1, 1, 1)))  # for print in grey
PENS = tuple({"color": colour, "linestyle": _DASHES[i % len(_DASHES)]} for i, colour in enumerate(_COLOURS))

_STYLE = {
    "text.parse_math": False,  # Labels are the user's text.
    "text.usetex": False,
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "savefig.dpi": 150,
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "rlrun",  # The same runs always give the same file.
}


@contextmanager
def paper_style() -> Iterator[None]:
    """Matplotlib's settings for these figures. The user's own are back afterwards."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        yield


class PaperFigure(Figure):
    """A figure that keeps its style when a user saves it, and that a notebook shows without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with paper_style():
            super().savefig(*args, **kwargs)

    def contents(self, file_format: str) -> bytes:
        """The figure as a `png`, `pdf` or `svg` file, which holds no date."""
        content, date = io.BytesIO(), {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph .* missing")
            self.savefig(content, format=file_format, metadata=date.get(file_format))
        if file_format != "svg" and any("Glyph" in str(warning.message) for warning in caught):
            warn_once("The figure's font lacks some of its characters. Use .svg, or set Matplotlib's font.family.")
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        return self.contents("png")
