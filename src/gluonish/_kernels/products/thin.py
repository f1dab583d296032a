"""Products with a short side, which use each number too seldom to repay packing it.

They read their operands where they lie, in the order of memory. Each of their loops but the batch is
one axis.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.common import indexing, movement, planning
from gluonish._kernels.common.indexing import Axes, Axis, length
from gluonish._kernels.language import (
    Int,
    Pointer,
    across,
    blocks,
    ceil_div,
    fma,
    lanes,
    loop,
    minimum,
    parallel,
    scratch,
    splat,
    vectors,
    where,
    zeros,
)
from gluonish._kernels.runtime import Out, kernel, threads

_DEEPEST = 2048  # of one running sum, which keeps its digits and its operands in the first cache
_WIDEST = 1024  # columns, of which a few rows fit the first cache
_WORTH_SHARING = 1 << 15  # multiplications
_AHEAD = 2048  # bytes
_TOGETHER = 4  # rows of `b` that are added at once


class Sides(NamedTuple):
    """Something for each of a product's three loops."""

    rows: Any
    columns: Any
    depth: Any


def dots(a: Any, b: Any, shape: Sequence[int], sides: Sides, batch: Axes) -> Any:
    """The product as dot products. Both operands must be contiguous in depth."""
    rows, columns, depth = sides
    if rows.size > columns.size:
        a, b, (columns, rows, depth) = b, a, map(Axis.swapped, sides)
        batch = list(map(Axis.swapped, batch))
    tile = {1: (1, 4), 2: (2, 4)}.get(rows.size, (4, 3))
    thickness = planning.even_part(depth.size, _DEEPEST, lanes())
    width = planning.rows_per_turn(columns.size, thickness * rows.size, tile[1])
    turn = Sides(rows.size, width, thickness)
    return _launch(_dots, a, b, shape, Sides(rows, columns, depth), batch, turn, tile=tile)


def combinations(a: Any, b: Any, shape: Sequence[int], sides: Sides, batch: Axes) -> Any:
    """Each row as a sum of multiples of the rows of ``b``, which must be contiguous, as must its own."""
    rows, columns, depth = (axis.size for axis in sides)
    width = planning.even_part(columns, _WIDEST, lanes())
    if rows > depth:
        turn = Sides(planning.rows_per_turn(rows, width, 2), width, depth)
    else:
        shares = threads() if rows * width * depth > _WORTH_SHARING else 1
        most = (
            ceil_div(depth, shares) if length(batch) * ceil_div(columns, width) % shares else depth
        )
        turn = Sides(rows, width, planning.even_part(depth, min(most, _DEEPEST), _TOGETHER))
    return _launch(_combinations, a, b, shape, sides, batch, turn)


def _launch(
    run: Any, a: Any, b: Any, shape: Any, sides: Sides, batch: Axes, turn: Sides, **settings: Any
) -> Any:
    parts = Out(ceil_div(sides.depth.size, turn.depth), *shape)
    grid = Grid(sides, indexing.filled(batch), turn, math.prod(shape))
    return movement.total(run(a, b, parts, grid, **settings))


class Turn(NamedTuple):
    """Where one turn starts in each array and along each loop, and its sizes."""

    a: Pointer
    b: Pointer
    c: Pointer
    starts: Sides
    extent: Sides


class Grid(NamedTuple):
    """A product, cut into turns. Each part of the depth has ``size`` results of its own."""

    sides: Sides
    batch: Axes
    turn: Sides
    size: Any

    def each(self, a: Pointer, b: Pointer, c: Pointer) -> Iterator[Turn]:
        """Inside a kernel, a parallel loop over the turns."""
        counts = Sides(*map(ceil_div, (axis.size for axis in self.sides), self.turn))
        for k, matrix, i, j in parallel(counts.depth, length(self.batch), *counts[:2]):
            starts = [index * size for index, size in zip((i, j, k), self.turn, strict=True)]
            axes = *self.batch, *self.sides
            indices = *indexing.coordinates(self.batch, matrix), *starts
            in_a, in_b, in_c = (indexing.offset(axes, indices, array) for array in "abc")
            left = (axis.size - start for axis, start in zip(self.sides, starts, strict=True))
            extent = Sides(*map(minimum, left, self.turn))
            yield Turn(a + in_a, b + in_b, c + in_c + k * self.size, Sides(*starts), extent)


@kernel
def _dots(*arguments: Any, tile: tuple[int, int]) -> None:
    *arrays, grid = arguments
    for turn in grid.each(*arrays):
        put_dots(turn, grid.sides, tile)


def put_dots(turn: Turn, sides: Sides, tile: tuple[int, int]) -> None:
    """Inside a kernel, one turn of ``dots``, by tiles of so many rows and columns."""
    (a, b, c, _, extent), (row, column, _) = turn, sides
    for left in loop(0, extent.columns, tile[1]):
        # A partial tile repeats its last row and column.
        columns = [minimum(left + j, extent.columns - 1) for j in range(tile[1])]
        for top in loop(0, extent.rows, tile[0]):
            rows = [minimum(top + i, extent.rows - 1) for i in range(tile[0])]
            sums = [[zeros() for _ in columns] for _ in rows]
            for k, count in vectors(extent.depth):
                factors = [(b + j * column.b)[k, count] for j in columns]
                if b.items == "i8":  # whose rows are too short for the processor to foresee
                    b.prefetch((left + tile[1]) * column.b + k * tile[1] + _AHEAD)
                for i, totals in zip(rows, sums, strict=True):
                    x = (a + i * row.a)[k, count]
                    for factor, total in zip(factors, totals, strict=True):
                        total.value = fma(x, factor, total.value)
            for i, totals in zip(rows, sums, strict=True):
                for j, total in zip(columns, totals, strict=True):
                    c.put(i * row.c + j * column.c, across(total.value))


def _runs(total: Int, size: int) -> Iterator[list[Int]]:
    """Loops over the positions below ``total``: ``size`` at a time, and then the rest one by one."""
    whole = total // size * size
    for start, stop, step in ((0, whole, size), (whole, total, 1)):
        for first in loop(start, stop, step):
            yield [first + i for i in range(step)]


@kernel
def _combinations(*arguments: Any) -> None:
    *arrays, grid = arguments
    for turn in grid.each(*arrays):
        put_combinations(turn, grid.sides, scratch(grid.turn.columns))


def put_combinations(turn: Turn, sides: Sides, nothing: Pointer) -> None:
    """Inside a kernel, one turn of ``combinations``. ``nothing`` is room for one of its rows."""
    (a, b, c, _, extent), (row, _, depth) = turn, sides
    movement.clear(nothing, extent.columns)
    for top, height in blocks(extent.rows, _TOGETHER):
        for steps in _runs(extent.depth, _TOGETHER):
            for rows in _runs(height, 2):
                sources = [a + (top + i) * row.a for i in rows]
                factors = [[splat(x.item(k * depth.a)) for k in steps] for x in sources]
                results = [c + (top + i) * row.c for i in rows]
                so_far = [where(steps[0] == 0, nothing, result) for result in results]
                for at in vectors(extent.columns):
                    terms = [(b + k * depth.b)[at] for k in steps]
                    for result, before, own in zip(results, so_far, factors, strict=True):
                        total = own[0] * terms[0]
                        for factor, term in zip(own[1:], terms[1:], strict=True):
                            total = fma(factor, term, total)
                        result[at] = before[at] + total
