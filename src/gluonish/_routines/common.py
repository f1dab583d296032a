"""What the makers of routines share: when kernels apply, and how to read an array where it lies."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from gluonish._core.base.tuning import is_tuned
from gluonish._core.ir.array_type import ABSENT, ArrayType
from gluonish._kernels.runtime import obstacle

FLOAT32 = np.dtype("float32")


def are_floats(*types: ArrayType) -> bool:
    """Whether each is a float32 array that is not empty, or else left out."""
    return all(x is ABSENT or (x.dtype == FLOAT32 and x.size > 0) for x in types)


def has_kernels() -> bool:
    """Whether kernels may run. Ask this last, since the first yes loads LLVM."""
    return is_tuned() and obstacle() is None


def memory_order(x: np.ndarray) -> tuple[int, ...]:
    """The axes, slowest first. If ``x`` is a permuted array, transposing by these undoes that."""
    return _slowest_first(x.strides)


@functools.lru_cache(maxsize=1024)
def _slowest_first(strides: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))
