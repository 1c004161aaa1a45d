"""Keeps track of the random generators that a step draws from while it is recorded.

A draw is an external call, so a compiled step takes the same numbers from the same generator as the plain one.
That holds only if draws are all that the step does to a generator, which is checked here.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch

from rlrun.kernels.graph import NotCompilableError, identity_of


class GeneratorWatch:
    """Watches the default generator and those `known` from the start, and any other from its first draw."""

    def __init__(self, known: Iterable[torch.Generator]) -> None:
        self.discovered: list[torch.Generator] = []
        self._original: dict[int, tuple[torch.Generator, torch.Tensor]] = {}
        self._expected: dict[int, bytes] = {}
        for generator in (torch.default_generator, *known):
            self._watch(generator)

    @contextmanager
    def drawing(self, generator: torch.Generator | None) -> Iterator[None]:
        """Surrounds an operator that may draw from this generator, or from the default one."""
        generator = generator or torch.default_generator
        if identity_of(generator) not in self._original:
            self.discovered.append(generator)
            self._watch(generator)
        self.verify()
        yield
        self._expected[identity_of(generator)] = _state(generator)

    def verify(self) -> None:
        """Refuse the step if anything but a draw has changed a generator."""
        if any(_state(generator) != self._expected[key] for key, (generator, _) in self._original.items()):
            raise NotCompilableError("it seeds a random generator or sets its state")

    def roll_back(self) -> None:
        for generator, state in self._original.values():
            generator.set_state(state)

    def _watch(self, generator: torch.Generator) -> None:
        self._original[identity_of(generator)] = generator, generator.get_state()
        # After this draw, even a step that sets the state it had would show.
        torch.rand((), generator=generator, device=generator.device)
        self._expected[identity_of(generator)] = _state(generator)


def _state(generator: torch.Generator) -> bytes:
    return generator.get_state().numpy().tobytes()
