"""The product of two small matrices, as one step of a larger kernel's turn."""

from __future__ import annotations

from typing import Any, NamedTuple

from gluonish._kernels import movement
from gluonish._kernels.language import (
    Int,
    Pointer,
    Var,
    blocks,
    lanes,
    local,
    loop,
    minimum,
    vectors,
    when,
    zeros,
)
from gluonish._kernels.language.values import as_value
from gluonish._kernels.tiles import Tile, keep, multiply, tile_for

_DEEPEST = 128  # steps in one panel


class Matrix(NamedTuple):
    """Rows that lie ``stride`` apart from ``start`` on, or if transposed, columns that do."""

    start: Pointer
    stride: Any
    is_transposed: bool = False

    @property
    def transposed(self) -> Matrix:
        return self._replace(is_transposed=not self.is_transposed)

    def offset(self, row: Any, column: Any) -> Any:
        return column * self.stride + row if self.is_transposed else row * self.stride + column

    def at(self, row: Any, column: Any = 0) -> Pointer:
        return self.start + self.offset(row, column)

    def below(self, row: Any) -> Matrix:
        """The same from this row on."""
        return self._replace(start=self.at(row))


def tile() -> Tile:
    """The tile of these products, which is no wider than a short row."""
    return tile_for(48, max(2, 16 // lanes()))


def product(
    c: Matrix, a: Matrix, b: Matrix, rows: Int, depth: Int, columns: Int, adds: Any = False
) -> None:
    """Inside a kernel, set ``c`` to ``a @ b``, or add that to it. It must not be transposed."""
    tall, wide = tile().rows, tile().vectors * lanes()
    starts = range(0, wide, lanes())
    panel, spare = Matrix(local(_DEEPEST * wide), wide), Matrix(local(tall * wide), wide)
    for front, thickness in blocks(depth, _DEEPEST):
        is_sum = (front > 0) | adds
        for left, width in blocks(columns, wide):
            _pack(panel, b._replace(start=b.at(front, left)), thickness, width)
            for top, height in blocks(rows, tall):
                sources = [a.at(minimum(top + i, rows - 1), front) for i in range(tall)]
                sums = [[zeros() for _ in starts] for _ in sources]
                multiply(
                    sources,
                    lambda k: a.offset(0, k),
                    lambda k: [panel.at(k)[j] for j in starts],
                    thickness,
                    sums,
                )
                _store(c._replace(start=c.at(top, left)), sums, height, width, is_sum, spare)


def _pack(panel: Matrix, b: Matrix, depth: Int, width: Int) -> None:
    if b.is_transposed:
        for j in loop(0, panel.stride, lanes()):
            columns = [b.at(0, minimum(j + i, width - 1)) for i in range(lanes())]
            movement.transpose_strip(panel.at(0, j), panel.stride, columns, depth)
    else:
        for k in loop(depth):
            for left in range(0, panel.stride, lanes()):
                panel.at(k)[left] = b.at(k)[left, width - left]


def _store(
    c: Matrix, sums: list[list[Var]], height: Int, width: Int, adds: Any, spare: Matrix
) -> None:
    is_whole = (height == len(sums)) & (width == spare.stride)
    with when(is_whole):
        places = [
            (c.at(i, j * lanes()), x) for i, row in enumerate(sums) for j, x in enumerate(row)
        ]
        with when(adds):
            for to, total in places:
                total.value += to[0]
        for to, total in places:
            to[0] = total.value
    with when(~is_whole):
        keep(spare.start, sums, as_value(True))
        for i in loop(height):
            for at in vectors(width):
                total = Var(spare.at(i)[at])
                with when(adds):
                    total.value += c.at(i)[at]
                c.at(i)[at] = total.value
