"""Noticing that one computation keeps coming back with other shapes."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

_COMPILES_BEFORE_WARNING = 32


class RecompilationWarning(UserWarning):
    """The same computation keeps being compiled for new shapes."""


class Variants:
    """The programs that differ in little but their shapes, and had to be compiled at once."""

    warned = False

    def __init__(self) -> None:
        self._count = 0
        self._shapes: list[Any] = []

    def add(self, shapes: list[Any]) -> None:
        """Count one more, whose calls read arrays of these shapes."""
        self._count += 1
        before, self._shapes = self._shapes, shapes
        changed = next(((a, b) for a, b in zip(before, shapes) if a != b), None)  # noqa: B905
        if self._count >= _COMPILES_BEFORE_WARNING and not Variants.warned:
            Variants.warned = True
            cause = (
                "an input's shape keeps changing, most recently from {} to {}. Pad or bucket the "
                "data to a few shapes".format(*changed)
                if changed
                else "its structure, or a Python value passed to a hybridized block, keeps "
                "changing. Pass changing values as arrays"
            )
            message = f"the same computation has been compiled {self._count} times: {cause}."
            warnings.warn(message, RecompilationWarning, stacklevel=2)


def count_variant(code: Sequence[tuple[Any, ...]]) -> None:
    """Record that a queue's code could not run without being compiled."""
    calls = [instruction[0] for instruction in code]
    operators = frozenset(call.block.owner if call.block else call.op for call in calls)
    variants_of(operators).add([given.shape for call in calls for given in call.inputs])


@functools.lru_cache(maxsize=512)
def variants_of(computation: Hashable) -> Variants:
    """The variants of a computation, which is known by whatever they all have in common."""
    return Variants()
