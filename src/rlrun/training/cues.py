"""What steers a trainer from outside its data: the clock, and requests to end."""

import time


class Cues:
    """A run on several processes has a subclass, in which all of them get the same cue at the same step."""

    def __init__(self) -> None:
        self.should_stop = self.is_interrupted = False

    def request_stop(self) -> None:
        self.should_stop = True

    def interrupt(self) -> None:
        self.is_interrupted = True

    @property
    def has_heard_interrupt(self) -> bool:
        """Whether `interrupt` has been called, even if the trainer is not to act on it yet."""
        return self.is_interrupted

    def now(self) -> float:
        """The time in seconds, from any start."""
        return time.monotonic()

    def update(self) -> None:
        """Called before each rollout, at a point that all processes reach."""
