"""Taking slices along an axis. For any but the first, XLA would transpose twice."""

from __future__ import annotations

import math
from typing import Any

from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import shared
from gluonish._kernels.language import Int, Pointer, lanes, maximum, minimum, vector, vectors
from gluonish._kernels.runtime import Out, kernel


def take(x: Any, places: Any, axis: int) -> Any:
    """The slices at these places on an axis, which are clipped to those that exist."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    stack, width = math.prod(before), math.prod(after)
    y, length, count = Out(*before, *places.shape, *after), x.shape[axis], places.size
    if width == 1:
        return _take_items(x, places, y, stack, length, count, rows_per_turn(stack, count))
    return _take_rows(
        x, places, y, stack, length, count, width, rows_per_turn(stack * count, width)
    )


def _clipped(place: Int, length: Int) -> Int:
    return minimum(maximum(place, 0), (length - 1).to("i32"))


@kernel
def _take_items(
    x: Pointer, places: Pointer, y: Pointer, lines: Int, length: Int, count: Int, part: Int
) -> None:
    for line in shared(lines, part):
        source, to = x + line * length, y + line * count
        for at in vectors(count):
            found = _clipped(places[at], length)
            to[at] = vector([source.item(found.lane(k)) for k in range(lanes())])


@kernel
def _take_rows(
    x: Pointer,
    places: Pointer,
    y: Pointer,
    stack: Int,
    length: Int,
    count: Int,
    width: Int,
    part: Int,
) -> None:
    for row in shared(stack * count, part):
        matrix, i = divmod(row, count)
        source = x + (matrix * length + _clipped(places.item(i), length).to("i64")) * width
        for at in vectors(width):
            (y + row * width)[at] = source[at]
