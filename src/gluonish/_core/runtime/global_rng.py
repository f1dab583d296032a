"""NumPy's and Python's global generators, from which MXNet draws its shuffles and augmentations.

They serve here too, unless gluonish has been seeded and they have not. Nothing announces that one
was seeded, so that is read from the generator itself.
"""

from __future__ import annotations

import os
import random
from typing import Any

import numpy as np

_REMEMBERED_SEEDS = 16


class Source:
    """One library's global generator, or what stands in for it.

    Attributes:
        generator: the library, a copy of it at an earlier state, or None for gluonish's stream.
    """

    def __init__(self, library: Any) -> None:
        self.generator = self.library = library
        self._seed: int | None = None
        self._starts: dict[int | None, Any] = {}  # the library's state, by gluonish's seed

    def state(self, generator: Any) -> list[Any]:
        """A generator's state, as JSON data."""
        raise NotImplementedError

    def _copy(self, state: list[Any]) -> Any:
        raise NotImplementedError

    def _is_newly_seeded(self) -> bool:
        """Whether the library has been seeded since this was last asked."""
        raise NotImplementedError

    def _follow_if_seeded(self) -> None:
        if self._is_newly_seeded():
            self.generator, self._starts[self._seed] = self.library, self.state(self.library)
            if len(self._starts) > _REMEMBERED_SEEDS:
                del self._starts[next(iter(self._starts))]

    def restart(self, seed: int) -> None:
        """gluonish has been seeded, which alone must repeat the draws that followed that seed."""
        self._seed, self.generator = seed, None
        self._follow_if_seeded()
        if self.generator is None and (start := self._starts.get(seed)):
            is_there = start == self.state(self.library)
            self.generator = self.library if is_there else self._copy(start)

    def current(self) -> Any:
        """The generator to draw from now."""
        if self.generator is not self.library:
            self._follow_if_seeded()
        return self.generator

    def save(self) -> Any:
        """Which generator is in use, as JSON data."""
        generator = self.current()
        return generator is self.library or (generator and self.state(generator))

    def restoring(self, saved: Any) -> Any:
        """The generator that ``save`` described."""
        return self.library if saved is True else saved and self._copy(saved)

    def restore(self, generator: Any) -> None:
        """Go on with that generator. The library's own state must be back already."""
        self._is_newly_seeded()
        self.generator = generator


class NumpySource(Source):
    """``numpy.random``."""

    # Seeding makes NumPy's bit generator drop its seed sequence, which no draw uses.
    _mark = np.random.SeedSequence(0)

    @property
    def is_seeded(self) -> bool:
        """Whether ``numpy.random.seed`` was ever called."""
        return self.library.get_bit_generator().seed_seq in (None, self._mark)

    def state(self, generator: Any) -> list[Any]:
        name, key, *rest = generator.get_state()
        return [name, key.tolist(), *rest]

    def _copy(self, state: list[Any]) -> Any:
        copy = np.random.RandomState(0)
        copy.set_state(tuple(state))
        return copy

    def _is_newly_seeded(self) -> bool:
        bits = self.library.get_bit_generator()
        if bits.seed_seq is not None or not isinstance(bits, np.random.MT19937):
            return False
        with bits.lock:
            bits.__setstate__((bits.state, self._mark))  # type: ignore[attr-defined]
        return True


class PythonSource(Source):
    """Python's ``random``, whose seeding shows only until its next draw."""

    def __init__(self, library: Any) -> None:
        super().__init__(library)
        self._seen: Any = None
        self._note_system_seed()
        if hasattr(os, "register_at_fork"):  # the system seeds it again in each child
            os.register_at_fork(after_in_child=self._note_system_seed)

    def _note_system_seed(self) -> None:
        self._from_system = random.getstate()

    def current(self) -> Any:
        if (generator := super().current()) is random:
            self._seen = None  # the caller draws, so even the same seed will be a new one
        return generator

    def state(self, generator: Any) -> list[Any]:
        version, words, gaussian = generator.getstate()
        return [version, list(words), gaussian]

    def _copy(self, state: list[Any]) -> Any:
        copy = random.Random(0)
        copy.setstate((state[0], tuple(state[1]), state[2]))
        return copy

    def _is_newly_seeded(self) -> bool:
        seen, self._seen = self._seen, random.getstate()
        is_unused = self._seen[1][0] == 1 << 31  # the first word, as every seeding leaves it
        return is_unused and self._seen not in (seen, self._from_system)


class LikePython:
    """A NumPy generator with the methods of Python's ``random`` that augmentations use."""

    def __init__(self, generator: np.random.Generator) -> None:
        self.generator = generator
        self.random, self.shuffle = generator.random, generator.shuffle

    def uniform(self, low: float, high: float) -> float:
        """A number between the two."""
        return low + (high - low) * self.random()

    def randint(self, low: int, high: int) -> int:
        """An integer from ``low`` to ``high``, inclusive."""
        return int(self.generator.integers(low, high + 1))
