"""Sums of rows by their positions, for the routines that gather in one direction."""

from __future__ import annotations

import numpy as np

from gluonish._kernels.arrays.lookups import MOST_ROWS, summed_by_id
from gluonish._routines.common import FLOAT32, has_kernels

_FEW = 2048  # terms, which NumPy adds about as soon as a kernel starts


def summed_rows(terms: np.ndarray, rows: np.ndarray, height: int) -> np.ndarray:
    """``height`` rows, each the sum of the terms that name it. Those that name ``height`` are dropped."""
    is_worth_it = terms.size > max(_FEW, len(rows)) and terms.dtype == FLOAT32
    if is_worth_it and 0 < height < MOST_ROWS and has_kernels():
        sums = summed_by_id(terms, rows, height, clips=False)
        return sums.reshape(height, *terms.shape[1:])
    width = int(np.prod(terms.shape[1:]))
    total = np.zeros((height + 1) * width, terms.dtype)
    places = rows if width == 1 else (rows * width)[:, None] + np.arange(width)
    np.add.at(total, places.ravel(), terms.ravel())  # which is quick only on vectors
    return total[: height * width].reshape(height, *terms.shape[1:])
