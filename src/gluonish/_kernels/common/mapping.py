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
    ceil_div,
    elementwise,
    lanes,
    local,
    minimum,
    splat,
    vectors,
    where,
)
from gluonish._kernels.runtime import Out, kernel

MOST_AXES = 4
_LONGEST = 4096  # elements that are taken as one piece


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
    width = planning.even_part(sizes[-1], _LONGEST, LINE)
    pieces = math.prod(sizes[:-1]) * ceil_div(sizes[-1], width)
    part = planning.rows_per_turn(pieces, width)
    sizes = *[1] * spare, *sizes
    found = _map(operands, steps, results, sizes, width, pieces, part, function=function)
    return found if len(results) > 1 else [found]


@kernel
def _map(
    operands: Sequence[Pointer],
    steps: Sequence[Sequence[Int] | None],
    results: Sequence[Pointer],
    sizes: Sequence[Int],
    width: Int,
    pieces: Int,
    part: Int,
    *,
    function: Callable[..., Sequence[Any]],
) -> None:
    *outer, length = sizes
    weak = tuple(i for i, x in enumerate(steps) if x is None)
    for piece in shared(pieces, part):
        row, index = divmod(piece, ceil_div(length, width))
        start = (*indexing.coordinates(list(map(indexing.Axis, outer)), row), index * width)
        readers = [_reader(*pair, start) for pair in zip(operands, steps, strict=True)]
        for i, count in vectors(minimum(width, length - start[-1])):
            found = elementwise(function, *(read(i, count) for read in readers), weak=weak)
            for result, y in zip(results, found, strict=True):
                result[row * length + start[-1] + i, count] = y.to(result.items)


def _reader(x: Pointer, steps: Sequence[Int] | None, start: Sequence[Int]) -> Callable[..., Any]:
    """A function from a position in a piece, and a count of lanes, to an operand's values there."""
    if steps is None:
        number = x.item()
        return lambda i, count: number
    x += sum(i * step for i, step in zip(start, steps, strict=True))
    repeated = local(lanes(), x.items)  # read in its place if it is broadcast, so one loop serves
    repeated[0] = splat(x.item())
    source, step = where(steps[-1] == 0, repeated, x), steps[-1]

    def read(i: Int, count: Int | None) -> Any:
        found = source[i * step, count]
        return found if x.items == "float" else found != 0

    return read
