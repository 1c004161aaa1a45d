"""A run's totals, and the running means for its next row of metrics."""

from collections import deque

import numpy as np

from rlrun.envs.base import Episode
from rlrun.interfaces import Metrics, State

RECENT_EPISODES = 100
_FEWEST_RELIABLE_EPISODES = 10


def info_metric(key: str) -> str:
    """The name under which an entry of an episode's last `info` is logged."""
    return "success_rate" if key == "is_success" else f"info/{key}"


class RunStats:
    """Counts a run's episodes and seconds, and averages metrics between two logged rows. Its attributes are saved."""

    def __init__(self) -> None:
        self.episodes = 0
        self.recent_returns: deque[float] = deque(maxlen=RECENT_EPISODES)
        self.seconds = 0.0  # spent collecting and learning
        self.saving_seconds = 0.0
        self.row_step, self.row_seconds = 0, 0.0  # at the last row
        self._sums: dict[str, list[float]] = {}  # total and count

    @property
    def recent_return(self) -> float | None:
        return float(np.mean(self.recent_returns)) if self.recent_returns else None

    @property
    def reliable_return(self) -> float | None:
        """`recent_return`, once there are enough episodes that one lucky one does not decide it."""
        return self.recent_return if self.episodes >= _FEWEST_RELIABLE_EPISODES else None

    def add(self, metrics: Metrics) -> None:
        for name, value in metrics.items():
            if name.startswith("count/"):  # a running total, of which the latest is wanted
                self._sums.pop(name, None)
            entry = self._sums.setdefault(name, [0.0, 0])
            entry[0] += float(value)
            entry[1] += 1

    def add_episodes(self, episodes: list[Episode]) -> None:
        for episode in episodes:
            self.episodes += 1
            self.recent_returns.append(float(episode.score))
            info = {f"train/{info_metric(key)}": value for key, value in episode.info.items()}
            self.add({"train/return": episode.score, "train/length": episode.length} | info)

    def close_row(self, step: int) -> Metrics:
        """Return the means since the last row, and start the next."""
        row = {name: total / count for name, (total, count) in sorted(self._sums.items())}
        row["train/episodes"] = self.episodes
        if (recent := self.recent_return) is not None:
            row[f"train/return_last_{RECENT_EPISODES}"] = recent
        row["perf/steps_per_second"] = (step - self.row_step) / (self.seconds - self.row_seconds)
        self._sums, self.row_step, self.row_seconds = {}, step, self.seconds
        return row

    def state_dict(self) -> State:
        return vars(self) | {"recent_returns": list(self.recent_returns)}

    def load_state_dict(self, state: State) -> None:
        vars(self).update(state, recent_returns=deque(state["recent_returns"], maxlen=RECENT_EPISODES))
