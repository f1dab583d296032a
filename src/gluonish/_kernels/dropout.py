"""Dropout: drawing a mask, with the bits that the plain operator draws, and applying it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.ir.random_bits import encrypt
from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    Unsigned,
    blocks,
    ceil_div,
    lanes,
    loop,
    minimum,
    parallel,
    splat,
    vector,
    vectors,
    when,
    where,
)
from gluonish._kernels.planning import rows_per_turn
from gluonish._kernels.runtime import Out, kernel

MOST_ELEMENTS = 1 << 32  # that one word can count
_FLOAT = np.finfo(np.float32)
_LINE = 64  # of a mask's elements
_TOGETHER = 4  # vectors, since each step of the cipher waits for the one before
_DRAWING_COST = 8  # of an element, in floats that could be moved meanwhile


def mask(key: Any, shape: Sequence[int], rate: float) -> Any:
    """Which elements are kept, by a key's two words."""
    size = math.prod(shape)
    part = rows_per_turn(size, _DRAWING_COST, _LINE)
    return _draw(key, Out(*shape, dtype=bool), float(rate), size, part)


@kernel
def _draw(key: Pointer, kept: Pointer, rate: Float, size: Int, part: Int) -> None:
    width = _TOGETHER * lanes()
    for turn in parallel(ceil_div(size, part)):
        first, words = turn * part, [Unsigned.of(splat(key.item(i), width)) for i in range(2)]
        for i, count in blocks(minimum(part, size - first), width):
            counters = Unsigned.of(vector(range(width)).to("i32") + (first + i).to("i32"))
            a, b = encrypt(words, counters * 0, counters)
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
    for turn in parallel(ceil_div(size, part)):
        for i, count in vectors(minimum(part, size - turn * part)):
            at = turn * part + i, count
            y[at] = where(kept[at] != 0, x[at] * factor, 0.0)
