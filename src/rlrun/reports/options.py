"""What a user may ask of a comparison, checked before any run is read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rlrun.errors import Refusal, suggest

PANELS = ("curves", "scores", "profile")
STEPS_TO = "steps_to:"
FIGURE_SUFFIXES, TABLE_SUFFIXES = (".png", ".pdf", ".svg"), (".md", ".tex")


@dataclass(frozen=True)
class Options:
    """The arguments of `rlrun compare` that shape its result. `rlrun.compare` documents each."""

    score: str | None = None
    metric: str | None = None
    better: str | None = None
    smooth: int = 1
    normalize: str | Mapping[str, Sequence[float]] | None = None
    labels: Sequence[str] | Mapping[str, str] | None = None
    panels: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.better not in (None, "higher", "lower"):
            raise Refusal(f"better={self.better} must be higher or lower.")
        if self.better and not self.score:
            raise Refusal(f"better={self.better} needs score=. A run's own score already says which way is better.")
        if type(self.smooth) is not int or not 1 <= self.smooth < 2**63:
            raise Refusal(f"smooth={self.smooth} must be a whole number of rows to average, such as 10.")
        for panel in self.panels:
            if panel not in PANELS:
                raise Refusal(f"panels={panel} is not a panel. {suggest(panel, PANELS)}")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise Refusal(f"score={self.score} needs the number to reach, as in score=steps_to:475.")

    @property
    def threshold(self) -> float | None:
        """The VALUE of `score=steps_to:VALUE`, which is nan if it is no number. None for any other score."""
        if not f"{self.score}:".startswith(STEPS_TO):
            return None
        try:
            return float(str(self.score).removeprefix(STEPS_TO))
        except ValueError:
            return math.nan
