"""Noticing that one computation keeps coming back with other shapes."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Hashable
from typing import Any

from gluonish._core.ir.graph import Graph

_VARIANTS_BEFORE_WARNING = 32


class RecompilationWarning(UserWarning):
    """The same computation keeps being compiled for new shapes."""


class Family:
    """The programs that differ in little but their shapes."""

    warned = False

    def __init__(self) -> None:
        self.variants = self._compiled = 0
        self._shapes: list[Any] = []

    def add(self, graph: Graph, is_compiled: bool) -> None:
        """Count one more variant that had to be compiled, or that was spared it."""
        self.variants += 1
        self._compiled += is_compiled
        before, self._shapes = self._shapes, [port.type.shape for port in graph.inputs]
        changed = next(((a, b) for a, b in zip(before, self._shapes) if a != b), None)  # noqa: B905
        if self._compiled >= _VARIANTS_BEFORE_WARNING and not Family.warned:
            Family.warned = True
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
def family_with(traits: Hashable) -> Family:
    """The one family of the programs that have these traits."""
    return Family()
