"""The checkpoints of a run on several processes. Rank 0's are the run's own, and rank R has checkpoints/rank-R/."""

from pathlib import Path

from rlrun.errors import Refusal, RunFailure
from rlrun.interfaces import State
from rlrun.ranks import Ranks
from rlrun.training.checkpoints import Checkpoints, PolicyName


class SharedCheckpoints(Checkpoints):
    """Rank 0 writes last. So whenever the run is killed, every process has the step of rank 0's newest checkpoint."""

    def __init__(self, folder: Path, keep: int, ranks: Ranks) -> None:
        # The newest of another rank may be one that rank 0 never followed.
        super().__init__(folder / f"rank-{ranks.rank}" if ranks.rank else folder, keep + bool(ranks.rank))
        self._ranks = ranks

    def save(self, step: int, state: State) -> None:
        if self._ranks.rank:
            self.folder.mkdir(parents=True, exist_ok=True)
            super().save(step, state)
        if self._ranks.gather(step) != [step] * self._ranks.count:
            raise RunFailure(f"The processes did not all reach step {step:,}, so it cannot be saved.")
        if not self._ranks.rank:
            super().save(step, state)

    def save_policy(self, name: PolicyName, policy: State) -> None:
        if not self._ranks.rank:
            super().save_policy(name, policy)

    def load(self, latest: int | None = None) -> State | None:
        """This process's checkpoint of the newest step that is whole for all of them."""
        ranks = self._ranks
        if not ranks.first(self.exist()):
            return None
        while True:
            self.lost = []
            state = super().load(latest) if any(latest is None or step <= latest for step in self.steps()) else None
            steps: list[int] = ranks.gather(state["collector"]["steps"] if state else -1)
            if -1 in steps:
                raise Refusal(
                    f"Process {steps.index(-1)} has no checkpoint of a step that the others have, so the run cannot "
                    "go on. Put back its folder in checkpoints/, or start a new run with init_from=RUN."
                )
            if (latest := min(steps)) == max(steps):
                break
        self.lost = [loss for own in ranks.gather(self.lost) for loss in own]
        for step, file in self.steps().items():
            if ranks.rank and step > latest:  # They would count towards `keep`.
                file.unlink()
        return state
