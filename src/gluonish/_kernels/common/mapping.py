"""An elementwise JAX function as one pass over arrays that broadcast against one another."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from gluonish._kernels.common import indexing, planning
from gluonish._kernels.common.turns import shared
from gluonish._kernels.language import (
    LINE,
    Int,
    Pointer,
    blocks,
    ceil_div,
    elementwise,
    lanes,
    local,
    loop,
    minimum,
    splat,
    when,
    where,
)
from gluonish._kernels.runtime import Out, kernel

MOST_AXES = 4
_LONGEST = 4096  # elements that are taken as one piece
_TOGETHER = 4  # vectors, whose steps need not wait for one another


def mapped(
    function: Callable[..., Sequence[Any]],
    operands: Sequence[Any],
    steps: Sequence[Sequence[int] | None],
    sizes: Sequence[int],
    results: Sequence[Out],
) -> Sequence[Any]:
    """The results of a hashable function of float32 numbers and booleans, over axes of these sizes.

    An operand has a step for each axis, of which the last is 0 or 1; or else None, if it stands for a
    Python number. The results are contiguous.
    """
    spare = MOST_AXES - len(sizes)
    steps = [x if x is None else (*[0] * spare, *x) for x in steps]
    *outer, rows, length = sizes = *[1] * spare, *sizes
    width = planning.even_part(length, _LONGEST, _TOGETHER * LINE)
    height = planning.even_part(rows, _LONGEST // width)
    counts = *outer, ceil_div(rows, height), ceil_div(length, width)
    part = planning.rows_per_turn(math.prod(counts), height * min(width, length))
    found = _map(operands, steps, results, sizes, (height, width), counts, part, function=function)
    return found if len(results) > 1 else [found]


@kernel
def _map(
    operands: Sequence[Pointer],
    steps: Sequence[Sequence[Int] | None],
    results: Sequence[Pointer],
    sizes: Sequence[Int],
    piece: Sequence[Int],
    counts: Sequence[Int],
    part: Int,
    *,
    function: Callable[..., Sequence[Any]],
) -> None:
    (_, planes, rows, length), (height, width) = sizes, piece
    weak, wide = tuple(i for i, x in enumerate(steps) if x is None), _TOGETHER * lanes()
    for index in shared(math.prod(counts), part):
        *outer, down, along = indexing.coordinates(list(map(indexing.Axis, counts)), index)
        left, first = along * width, (outer[0] * planes + outer[1]) * rows
        columns = minimum(width, length - left)
        whole = columns // wide * wide
        for row in loop(down * height, minimum((down + 1) * height, rows)):
            readers = [
                _reader(*pair, (*outer, row, left)) for pair in zip(operands, steps, strict=True)
            ]
            places = [result + (first + row) * length + left for result in results]
            for i in loop(0, whole, wide):
                found = elementwise(function, *(read(i, None) for read in readers), weak=weak)
                for place, y in zip(places, found, strict=True):
                    place.put(i, splat(y.to(place.items), wide))
            for i, count in blocks(columns - whole, lanes()):
                found = elementwise(
                    function, *(read(whole + i, count) for read in readers), weak=weak
                )
                for place, y in zip(places, found, strict=True):
                    place[whole + i, count] = y.to(place.items)


def _reader(x: Pointer, steps: Sequence[Int] | None, start: Sequence[Int]) -> Callable[..., Any]:
    """A function that gives an operand's values, from a position in a row and a count of lanes.

    With None for that it gives ``_TOGETHER`` vectors as one.
    """
    if steps is None:
        number = x.item()
        return lambda i, count: number
    x += sum(i * step for i, step in zip(start, steps, strict=True))
    wide, step = _TOGETHER * lanes(), steps[-1]
    repeated = local(wide, x.items)  # read in its place if it is broadcast, so one loop serves
    with when(step == 0):
        repeated.put(0, splat(x.item(), wide))
    source = where(step == 0, repeated, x)

    def read(i: Int, count: Int | None) -> Any:
        found = source.item(i * step, wide) if count is None else source[i * step, count]
        return found if x.items == "float" else found != 0

    return read
