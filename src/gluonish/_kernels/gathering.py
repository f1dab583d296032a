"""Taking slices along an inner axis, which XLA does between two transpositions."""

from __future__ import annotations

import math
from typing import Any

from gluonish._kernels.language import Int, Pointer, lanes, loop, maximum, minimum, vector, vectors
from gluonish._kernels.planning import rows_per_turn
from gluonish._kernels.runtime import Out, kernel
from gluonish._kernels.turns import shared


def take(x: Any, places: Any, axis: int) -> Any:
    """The slices at these places on an axis, which are clipped to those that exist."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    stack, width = math.prod(before), math.prod(after)
    sizes = stack, x.shape[axis], places.size, width, rows_per_turn(stack, places.size * width)
    return _take(x, places, Out(*before, *places.shape, *after), sizes, is_narrow=width == 1)


@kernel
def _take(
    x: Pointer, places: Pointer, y: Pointer, sizes: tuple[Int, ...], *, is_narrow: bool
) -> None:
    stack, length, count, width, part = sizes

    def clipped(place: Int) -> Int:
        return minimum(maximum(place, 0), (length - 1).to("i32"))

    for matrix in shared(stack, part):
        source, to = x + matrix * length * width, y + matrix * count * width
        if is_narrow:
            for at in vectors(count):
                found = clipped(places[at])
                to[at] = vector([source.item(found.lane(k)) for k in range(lanes())])
            continue
        for i in loop(count):
            row = source + clipped(places.item(i)).to("i64") * width
            for j, filled in vectors(width):
                to[i * width + j, filled] = row[j, filled]
