"""Joining arrays along their last axis, and parting them again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gluonish._kernels.language import Int, Pointer, ceil_div, loop, minimum, parallel, vectors
from gluonish._kernels.planning import rows_per_turn
from gluonish._kernels.runtime import Out, kernel


def joined(parts: Sequence[Any]) -> Any:
    """Their concatenation."""
    outer, widths = parts[0].shape[:-1], tuple(x.shape[-1] for x in parts)
    whole = Out(*outer, sum(widths))
    return _exchange(whole, tuple(parts), widths, *_rows(whole.shape), joins=True)


def parted(whole: Any, widths: tuple[int, ...]) -> Sequence[Any]:
    """The arrays of these widths that ``joined`` makes it of."""
    parts = tuple(Out(*whole.shape[:-1], width) for width in widths)
    found = _exchange(whole, parts, widths, *_rows(whole.shape), joins=False)
    return found if len(parts) > 1 else [found]


def _rows(shape: Sequence[int]) -> tuple[int, int]:
    rows = math.prod(shape[:-1])
    return rows, rows_per_turn(rows, shape[-1])


@kernel
def _exchange(
    whole: Pointer,
    parts: Sequence[Pointer],
    widths: Sequence[Int],
    rows: Int,
    height: Int,
    *,
    joins: bool,
) -> None:
    for turn in parallel(ceil_div(rows, height)):
        for row in loop(turn * height, minimum((turn + 1) * height, rows)):
            within = whole + row * sum(widths)
            for part, width in zip(parts, widths, strict=True):
                apart = part + row * width
                to, source = (within, apart) if joins else (apart, within)
                for i, count in vectors(width):
                    to[i, count] = source[i, count]
                within += width
