"""Grouping and summing rows by their positions: on kernels if there are many, and else in NumPy."""

from __future__ import annotations

import math

import numpy as np

from gluonish._kernels.arrays.lookups import MOST_ROWS, ranked, summed_by_id
from gluonish._routines.common import FLOAT32, has_kernels

_FEW = 2048  # numbers, which NumPy is done with about as soon as a kernel has started


def distinct_rows(rows: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct positions below ``height`` in order, and the place of each position among them.

    The first are padded with ``height`` to the most that there could be, and that is its place.
    """
    if len(rows) > _FEW and max(len(rows), height) < MOST_ROWS and has_kernels():
        return ranked(rows, height)
    found, places = np.unique(rows, return_inverse=True)
    count, distinct = found.searchsorted(height), np.full(min(len(rows), height), height)
    distinct[:count] = found[:count]
    places[places == count] = len(distinct)
    return distinct, places


def summed_rows(terms: np.ndarray, rows: np.ndarray, height: int) -> np.ndarray:
    """``height`` rows, each the sum of the terms that name it. Those that name ``height`` are dropped."""
    is_worth_it = terms.size > max(_FEW, len(rows)) and terms.dtype == FLOAT32
    if is_worth_it and 0 < height < MOST_ROWS and has_kernels():
        sums = summed_by_id(terms, rows, height, clips=False)
        return sums.reshape(height, *terms.shape[1:])
    width = math.prod(terms.shape[1:])
    total = np.zeros((height + 1) * width, terms.dtype)
    places = rows if width == 1 else rows[:, None] * np.int64(width) + np.arange(width)
    np.add.at(total, places.ravel(), terms.ravel())  # which is quick only on vectors
    return total[: height * width].reshape(height, *terms.shape[1:])
