"""Dropout: drawing a mask, with the bits that the plain operator draws, and applying it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._kernels.arrays.threefry import DRAWING_COST, TOGETHER, encrypted
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import runs
from gluonish._kernels.language import (
    LINE,
    Float,
    Int,
    Pointer,
    blocks,
    lanes,
    loop,
    vectors,
    when,
    where,
)
from gluonish._kernels.runtime import Out, kernel

MOST_ELEMENTS = 1 << 32  # that one word can count
_FLOAT = np.finfo(np.float32)


def mask(key: Any, shape: Sequence[int], rate: float) -> Any:
    """Which elements are kept, by a key's two words."""
    size = math.prod(shape)
    part = rows_per_turn(size, DRAWING_COST, 4 * LINE)
    return _draw(key, Out(*shape, dtype=bool), float(rate), size, part)


@kernel
def _draw(key: Pointer, kept: Pointer, rate: Float, size: Int, part: Int) -> None:
    width = TOGETHER * lanes()
    for first, stop in runs(size, part):
        for i, count in blocks(stop - first, width):
            a, b = encrypted(key, first + i)
            uniform = ((a ^ b) >> _FLOAT.bits - _FLOAT.nmant).to("float") * float(_FLOAT.eps)
            found = (uniform >= rate).to("i8")
            with when(count == width):
                kept.put(first + i, found)
            for j in loop(count % width):
                kept.put(first + i + j, found.lane(j))


def masked(x: Any, kept: Any, factor: float) -> Any:
    """The elements that are kept times a factor, and zeros for the rest."""
    return _mask(x, kept, Out(*x.shape), float(factor), x.size, rows_per_turn(x.size, 1, lanes()))


@kernel
def _mask(x: Pointer, kept: Pointer, y: Pointer, factor: Float, size: Int, part: Int) -> None:
    for first, stop in runs(size, part):
        for i, count in vectors(stop - first):
            at = first + i, count
            y[at] = where(kept[at] != 0, x[at] * factor, 0.0)
