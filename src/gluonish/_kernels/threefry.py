"""Random bits, equal to those of ``counted_bits``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gluonish._core.ir.random_bits import encrypt
from gluonish._kernels.language import Int, Pointer, lanes, minimum, splat, vector
from gluonish._kernels.language.values import as_value
from gluonish._kernels.planning import rows_per_turn
from gluonish._kernels.runtime import Out, kernel
from gluonish._kernels.turns import shared

_INTERLEAVED = 4  # vectors, since each round waits for the one before
_COST = 8  # of a word, in floats streamed


class _Words(Int):
    """Unsigned integers."""

    def __rshift__(self, distance: int) -> Int:  # type: ignore[override]
        return self.shifted_down(distance)


def counted_bits(key: Any, shape: Sequence[int], bit_width: int) -> Any:
    """The words of 32 or 64 bits that ``key`` makes of their positions. There are 64 or more."""
    size, width = math.prod(shape), _INTERLEAVED * lanes()
    groups = -(-size // width)
    words = Out(*shape, dtype=f"uint{bit_width}")
    return _encrypt_positions(key, words, size, groups, rows_per_turn(groups, _COST * width))


@kernel
def _encrypt_positions(key: Pointer, y: Pointer, size: Int, groups: Int, part: Int) -> None:
    width = _INTERLEAVED * lanes()
    for group in shared(groups, part):
        first = minimum(group * width, size - width)  # the last overlaps the one before
        counters = vector([as_value(i, "i32") for i in range(width)]) + first.to("i32")
        high, low = (
            _Words(x.name, "i32", width) for x in (splat(as_value(0, "i32"), width), counters)
        )
        a, b = encrypt([key.item(0), key.item(1)], high, low)
        y.put(first, a ^ b if y.items == "i32" else a.to("i64") << 32 | b.to("i64") & 0xFFFFFFFF)
