"""The processes that train one run together, as each of them sees the others."""

from collections.abc import Sequence
from typing import Self, TypeVar

import torch
from torch import Tensor

from rlrun.seeding import derive_seed

T = TypeVar("T")


class Ranks:
    """The `count` processes of a run, of which this one is number `rank`. It is `context.ranks`.

    Every process must call `gather`, `first`, `average`, `maximum` and `moments` at the same points, because each call
    waits for all of them. In a run of one process they return at once.
    """

    rank: int = 0
    count: int = 1

    def gather(self, value: T) -> list[T]:
        """Return the value that each process gave, in the order of their ranks. It must be picklable."""
        return [value]

    def first(self, value: T) -> T:
        """Return the value that rank 0 gave, for a decision that all must share."""
        return self.gather(value)[0]

    def average(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return the mean over the processes of each tensor, with no gradient. A compiled step may call it."""
        return tensors

    def maximum(self, number: Tensor) -> Tensor:
        """Return the largest of the processes' scalars."""
        if self.count == 1:
            return number
        slots = number.new_zeros(self.count)
        slots[self.rank] = number * self.count
        return self.average([slots])[0].max()

    def moments(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the variance [...] of all the processes' rows [N, ...], of which each has `N`."""
        mean, variance = rows.mean(0), rows.var(0, correction=0)
        if self.count == 1:
            return mean, variance
        (both,) = self.average([torch.stack([mean.double(), variance + mean.double().square()])])
        return both[0].to(rows.dtype), (both[1] - both[0].square()).clamp(min=0).to(rows.dtype)

    def own_seed(self, seed: int) -> int:
        """Return a seed for the random streams that must differ between the processes."""
        return derive_seed(seed, "rank", self.rank) if self.rank else seed

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy of a network belongs to the same run.

    def __reduce__(self) -> tuple[type["Ranks"], tuple[()]]:
        return Ranks, ()  # A pickled one belongs to none.


ALONE = Ranks()
