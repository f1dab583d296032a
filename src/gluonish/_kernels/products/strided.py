"""Products of stacks of matrices with any sizes and strides, in one kernel that needs no search to plan.

It is for shapes that come and go: whatever they are, nothing more is compiled.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gluonish._kernels.common import indexing, movement
from gluonish._kernels.common.indexing import Axes, length
from gluonish._kernels.language import (
    Int,
    Pointer,
    blocks,
    ceil_div,
    lanes,
    loop,
    minimum,
    round_up,
    scratch,
    vectors,
    when,
    where,
)
from gluonish._kernels.products import submatrices, thin
from gluonish._kernels.products.submatrices import Matrix
from gluonish._kernels.products.thin import Grid, Sides, Turn
from gluonish._kernels.runtime import Out, kernel, threads

_TILES, _DOTS_OF_A_ROW, _DOTS, _COMBINATIONS = range(4)
_ROW_TILE, _DOTS_TILE = (1, 4), (4, 3)
_ROWS, _COLUMNS, _DEPTH = (
    264,
    384,
    128,
)  # of a block; its parts of `a` and `c` share the second cache
_FEW = 4  # rows or columns, that do not repay packing
_WORTH_SHARING = 1 << 17  # multiplications, where a matrix counts as eight rows or more


def product(
    a: Any, b: Any, bias: Any, shape: Sequence[int], sides: Sides, batch: Axes, steps: Any = None
) -> Any:
    """``a @ b + bias`` as a new array of ``shape``, whose columns are contiguous.

    Each operand must be contiguous along one of its two sides. ``bias`` is None or a row. With the row
    ``steps``, ``b`` holds integers, and stands for ``b * steps``.
    """
    rows, columns, depth = sides
    is_deep = depth.a == depth.b == 1 and depth.size >= 2 * lanes()
    few = _FEW * (1 if depth.size < 16 * lanes() else 2)
    if is_deep and min(rows.size, columns.size) <= few:
        method, grain = (_DOTS_OF_A_ROW, _ROW_TILE) if rows.size < 3 else (_DOTS, _DOTS_TILE)
    elif columns.b == 1 and columns.size >= 4 * lanes() and min(rows.size, depth.size) <= _FEW:
        method, grain = _COMBINATIONS, (min(rows.size, _FEW), 2 * lanes())
    else:
        method, grain = _TILES, (submatrices.tile().rows, submatrices.tile().vectors * lanes())
    grid = Grid(sides, indexing.filled(batch), _turn(sides, length(batch), *grain), 0)
    row = a if bias is None else bias
    return _multiply(a, b, steps, row, Out(*shape), grid, method, bias is not None)


def _turn(sides: Sides, stack: int, tall: int, wide: int) -> Sides:
    """Blocks that suit the cache, with the longer side cut further so that the threads get as many."""
    rows, columns, depth = (axis.size for axis in sides)
    counts = [ceil_div(rows, _ROWS), ceil_div(columns, _COLUMNS)]
    longer = int(columns * counts[0] > rows * counts[1])
    is_uneven = stack * math.prod(counts) % threads() and stack < 4 * threads()
    if is_uneven and stack * max(rows, 8) * columns * depth > _WORTH_SHARING:
        others = stack * counts[1 - longer]
        counts[longer] = round_up(counts[longer], threads() // math.gcd(others, threads()))
    height = round_up(ceil_div(rows, counts[0]), tall)
    return Sides(height, round_up(ceil_div(columns, counts[1]), wide), depth)


class _AsFloats(Pointer):
    """The address of integers, which are read as floats."""

    def item(self, index: Any = 0, width: int = 1) -> Any:
        return super().item(index, width).to("float")

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key).to("float")


@kernel
def _multiply(
    a: Pointer,
    b: Pointer,
    steps: Pointer | None,
    bias: Pointer,
    c: Pointer,
    grid: Grid,
    method: Int,
    has_bias: Int,
) -> None:
    for turn in grid.each(a, b if steps is None else _AsFloats(b.name, b.items), c):
        room = scratch((grid.turn.rows + lanes()) * _DEPTH + grid.turn.columns)
        with when(method == _TILES):
            _put_tiles(turn, grid.sides, room)
        for wanted, tile in (_DOTS_OF_A_ROW, _ROW_TILE), (_DOTS, _DOTS_TILE):
            with when(method == wanted):
                thin.put_dots(turn, grid.sides, tile)
        with when(method == _COMBINATIONS):
            thin.put_combinations(turn, grid.sides, room)
        for i in loop(turn.extent.rows) if steps is not None else ():
            for at in vectors(turn.extent.columns):
                (turn.c + i * grid.sides.rows.c)[at] *= (steps + turn.starts.columns)[at]  # type: ignore[operator]
        for i in loop(turn.extent.rows * has_bias):
            for at in vectors(turn.extent.columns):
                (turn.c + i * grid.sides.rows.c)[at] += (bias + turn.starts.columns)[at]


def _put_tiles(turn: Turn, sides: Sides, room: Pointer) -> None:
    (row, column, depth), (rows, columns, whole) = sides, turn.extent
    b, c, lies_well = Matrix(turn.b, depth.b, column.b), Matrix(turn.c, row.c), depth.a == 1
    for front, thickness in blocks(whole, where(lies_well, whole, _DEPTH)):
        a = turn.a + front * depth.a
        for k in loop(0, where(lies_well, 0, thickness), lanes()):
            steps = [a + minimum(k + i, thickness - 1) * depth.a for i in range(lanes())]
            movement.transpose_strip(room + k, _DEPTH, steps, rows)
        by_rows = Matrix(where(lies_well, a, room), where(lies_well, row.a, _DEPTH))
        submatrices.product(c, by_rows, b.part(front), rows, thickness, columns, front > 0)
