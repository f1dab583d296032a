"""Resampling along one axis of an array: each new slice is a weighted sum of a few old ones."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import shared
from gluonish._kernels.language import Int, Pointer, fma, loop, vectors, zeros
from gluonish._kernels.runtime import Out, kernel


class Mixture(NamedTuple):
    """A sparse matrix from ``length`` slices to ``size``, with an item of each vector for each term."""

    size: int
    length: int
    targets: np.ndarray
    sources: np.ndarray
    shares: np.ndarray

    def transposed(self) -> Mixture:
        return Mixture(self.length, self.size, self.sources, self.targets, self.shares)


def mixed(x: Any, axis: int, mixture: Mixture) -> Any:
    """The mixture of the slices along an axis."""
    size, length, targets, sources, shares = mixture
    order = np.argsort(targets, kind="stable")
    starts = np.searchsorted(targets[order], np.arange(size + 1))
    terms = starts, sources[order].astype(np.int64), shares[order].astype(np.float32)
    rows, width = math.prod(x.shape[:axis]) * size, math.prod(x.shape[axis + 1 :])
    part = rows_per_turn(rows, width * max(len(targets) // size, 1))
    y = Out(*x.shape[:axis], size, *x.shape[axis + 1 :])
    return _mix(x, y, *terms, size, length, width, rows, part)


@kernel
def _mix(
    x: Pointer,
    y: Pointer,
    starts: Pointer,
    sources: Pointer,
    shares: Pointer,
    size: Int,
    length: Int,
    width: Int,
    rows: Int,
    part: Int,
) -> None:
    for row in shared(rows, part):
        outer, target = divmod(row, size)
        first, last = starts.item(target), starts.item(target + 1)
        for i, count in vectors(width):
            total = zeros()
            for term in loop(first, last):
                source = x + (outer * length + sources.item(term)) * width
                total.value = fma(source[i, count], shares.item(term), total.value)
            y[row * width + i, count] = total.value
