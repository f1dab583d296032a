"""Random bits, equal to those of ``counted_bits``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gluonish._core.ir.random_bits import encrypt
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import shared
from gluonish._kernels.language import (
    Int,
    Pointer,
    Unsigned,
    ceil_div,
    lanes,
    minimum,
    splat,
    vector,
)
from gluonish._kernels.runtime import Out, kernel

TOGETHER = 4  # vectors, since each step of the cipher waits for the one before
FEWEST_WORDS = 64  # that fill so many of the widest vectors
DRAWING_COST = 8  # of an element, in floats that could be moved meanwhile


def encrypted(key: Pointer, first: Int) -> tuple[Unsigned, Unsigned]:
    """Inside a kernel, the two words for each of ``TOGETHER`` vectors of positions from ``first`` on."""
    width = TOGETHER * lanes()
    counters = Unsigned.of(vector(range(width)).to("i32") + first.to("i32"))
    return encrypt(
        [Unsigned.of(splat(key.item(i), width)) for i in range(2)], counters * 0, counters
    )


def counted_bits(key: Any, shape: Sequence[int], bit_width: int) -> Any:
    """The words of 32 or 64 bits that ``key`` makes of their positions: ``FEWEST_WORDS`` or more."""
    size, width = math.prod(shape), TOGETHER * lanes()
    part = rows_per_turn(ceil_div(size, width), DRAWING_COST * width)
    return _encrypt_positions(key, Out(*shape, dtype=f"uint{bit_width}"), size, part)


@kernel
def _encrypt_positions(key: Pointer, y: Pointer, size: Int, part: Int) -> None:
    width = TOGETHER * lanes()
    for group in shared(ceil_div(size, width), part):
        first = minimum(group * width, size - width)  # the last overlaps the one before
        a, b = encrypted(key, first)
        y.put(first, a ^ b if y.items == "i32" else a.to("i64") << 32 | b.to("i64") & 0xFFFFFFFF)
