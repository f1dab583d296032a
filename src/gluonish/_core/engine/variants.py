"""Noticing that one computation keeps coming back with other shapes."""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

_COMPILES_BEFORE_WARNING = 32


class RecompilationWarning(UserWarning):
    """The same computation keeps being compiled for new shapes."""


class Variants:
    """The programs that differ in little but their shapes.

    Attributes:
        runs: how often they have been stepped through in all.
        compiled: whether any has been fused.
    """

    warned = False

    def __init__(self) -> None:
        self.runs = self._count = 0
        self.compiled = False
        self._shapes: list[Any] = []

    def count_compiled(self, code: Sequence[tuple[Any, ...]]) -> None:
        """Count one more that could not run without being compiled."""
        shapes = [given.shape for instruction in code for given in instruction[0].inputs]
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


def variants_of(code: Sequence[tuple[Any, ...]]) -> Variants:
    """The variants of a queue's code, which have its operators and its blocks."""
    calls = map(operator.itemgetter(0), code)
    return _variants(frozenset([call.block.owner if call.block else call.op for call in calls]))


@functools.lru_cache(maxsize=512)
def _variants(operators: Hashable) -> Variants:
    return Variants()


def forget_variants() -> None:
    """Start all counts anew."""
    _variants.cache_clear()
