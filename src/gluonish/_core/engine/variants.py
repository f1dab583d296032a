"""Noticing that one computation keeps coming back with other shapes."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Hashable
from typing import Any

from gluonish._core.ir.graph import Graph

_COMPILES_BEFORE_WARNING = 32


class RecompilationWarning(UserWarning):
    """The same computation keeps being compiled for new shapes."""


class Variants:
    """The programs that differ in little but their shapes."""

    warned = False

    def __init__(self) -> None:
        self.count = self._compiled = 0
        self._shapes: list[Any] = []

    def add(self, graph: Graph, is_compiled: bool) -> None:
        """Count one more variant that had to be compiled, or that was spared it."""
        self.count += 1
        self._compiled += is_compiled
        before, self._shapes = self._shapes, [port.type.shape for port in graph.inputs]
        changed = next(((a, b) for a, b in zip(before, self._shapes) if a != b), None)  # noqa: B905
        if self._compiled >= _COMPILES_BEFORE_WARNING and not Variants.warned:
            Variants.warned = True
            cause = (
                "an input's shape keeps changing, most recently from {} to {}. Pad or bucket the "
                "data to a few shapes".format(*changed)
                if changed
                else "its structure, or a Python value passed to a hybridized block, keeps "
                "changing. Pass changing values as arrays"
            )
            message = f"the same computation has been compiled {self._compiled} times: {cause}."
            warnings.warn(message, RecompilationWarning, stacklevel=2)


@functools.lru_cache(maxsize=512)
def variants_of(computation: Hashable) -> Variants:
    """The variants of a computation, which is known by whatever they all have in common."""
    return Variants()
