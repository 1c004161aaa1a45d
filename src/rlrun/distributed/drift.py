"""Fails a run whose processes no longer have the same networks."""

import torch
from torch import nn

from rlrun.errors import RunFailure
from rlrun.ranks import Ranks
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer

_TOLERANCE = 1e-4  # Different processors round the same step differently.


class DriftCheck(Callback):
    """Compares the weights after each checkpoint, and whenever the number of updates has doubled."""

    def __init__(self, parts: dict[str, object], ranks: Ranks) -> None:
        """`parts` are the algorithm's attributes."""
        self._parts, self._ranks = parts, ranks
        self._next_at = 1

    def on_iteration(self, trainer: Trainer, metrics: object) -> None:
        if trainer.algorithm.updates >= self._next_at:
            self._next_at = 2 * trainer.algorithm.updates
            self.on_checkpoint(trainer)

    def on_checkpoint(self, trainer: Trainer) -> None:
        first, *others = self._ranks.gather(self._sums())
        for name, (total, size) in first.items():
            if any(name not in sums or abs(sums[name][0] - total) > _TOLERANCE * size for sums in others):
                raise RunFailure(
                    f"By step {trainer.step:,} the processes have different values in self.{name}. Only an optimizer "
                    "from context.optimizer averages their gradients. Train it with one, and give any other change "
                    "of it the same values in every process, or use processes=1."
                )

    @torch.no_grad()
    def _sums(self) -> dict[str, list[float]]:
        """For each parameter, a fixed projection of its values, and its norm."""
        parameters = {name: part for name, part in self._parts.items() if isinstance(part, nn.Parameter)}
        for name, part in self._parts.items():
            parameters.update(part.named_parameters(name) if isinstance(part, nn.Module) else ())
        sums = {}
        for name, parameter in parameters.items():
            values = parameter.double().flatten()
            probe = torch.arange(len(values), dtype=values.dtype, device=values.device).cos()
            sums[name] = [float(values @ probe), float(values.norm()) + 1e-6]
        return sums
