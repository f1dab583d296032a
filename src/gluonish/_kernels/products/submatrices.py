"""The product of two small matrices, as one step of a larger kernel's turn."""

from __future__ import annotations

from typing import Any, NamedTuple

from gluonish._kernels.common import movement
from gluonish._kernels.language import (
    LINE,
    Bool,
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    lanes,
    local,
    loop,
    maximum,
    minimum,
    vectors,
    when,
    where,
    zeros,
)
from gluonish._kernels.language.module import defining, writing
from gluonish._kernels.language.values import as_value, call, named
from gluonish._kernels.products.tiles import Tile, keep, multiply, tile_for

_DEEPEST = 128  # steps in one panel


class Matrix(NamedTuple):
    """Items from ``start`` on, with these steps between rows and between columns. One step is 1."""

    start: Pointer
    stride: Any
    step: Any = 1

    @property
    def transposed(self) -> Matrix:
        return Matrix(self.start, self.step, self.stride)

    def at(self, row: Any, column: Any = 0) -> Pointer:
        return self.start + (row * self.stride + column * self.step)

    def part(self, row: Any, column: Any = 0) -> Matrix:
        """The same from this row and this column on."""
        return self._replace(start=self.at(row, column))


def tile() -> Tile:
    """The tile of these products, which is no wider than a short row."""
    return tile_for(48, max(2, 16 // lanes()))


def product(
    c: Matrix, a: Matrix, b: Matrix, rows: Int, depth: Int, columns: Int, adds: Any = False
) -> None:
    """Inside a kernel, set ``c`` to ``a @ b``, or add that to it. Its rows must be contiguous."""
    # A kernel's products share a function for each layout of `a`, as a copy takes 0.1 s to compile.
    is_by_rows = type(a.step) is int
    name = f"SELF_product_by_{'rows' if is_by_rows else 'columns'}_{b.start.items}"
    operands = *c[:2], a.start, a.stride if is_by_rows else a.step, *b
    given = list(map(as_value, (*operands, rows, depth, columns, adds)))
    if name not in writing.module.defined:
        with defining(name, [x.type for x in given]):
            own = [named(f"%{i}", x.element) for i, x in enumerate(given)]
            own[4] = type(b.start)(own[4].name, b.start.items)  # which may be integers
            c, a, b = Matrix(*own[:2]), Matrix(*own[2:4]), Matrix(*own[4:7])
            _product(c, a if is_by_rows else a.transposed, b, *own[7:])
    call(name, *given)


def _product(
    c: Matrix, a: Matrix, b: Matrix, rows: Int, depth: Int, columns: Int, adds: Bool
) -> None:
    tall, wide = tile().rows, tile().vectors * lanes()
    starts = range(0, wide, lanes())
    panel, spare = Matrix(local(_DEEPEST * wide), wide), Matrix(local(tall * wide), wide)
    share = ceil_div(lines := _DEEPEST * wide // LINE, rows)
    for front, thickness in blocks(depth, _DEEPEST):
        for left, width in blocks(columns, wide):
            _pack(panel, b.part(front, left), thickness, width)
            is_last = left + wide >= columns  # then the first panel comes next, further in depth
            ahead = b.part(where(is_last, front + _DEEPEST, front), where(is_last, 0, left + wide))
            for top, height in blocks(rows, tall):
                _prefetch(ahead, top * share, minimum((top + tall) * share, lines), wide)
                sources = [a.at(minimum(top + i, rows - 1), front) for i in range(tall)]
                sums = [[zeros() for _ in starts] for _ in sources]
                multiply(
                    sources,
                    lambda k: k * a.step,
                    lambda k: [panel.at(k)[j] for j in starts],
                    thickness,
                    sums,
                )
                _store(c.part(top, left), sums, height, width, (front > 0) | adds, spare)


def _prefetch(b: Matrix, start: Int, stop: Int, width: int) -> None:
    """Ask for some of the cache lines that a panel will be packed from."""
    each, stride = where(b.step == 1, width, _DEEPEST) // LINE, maximum(b.stride, b.step)
    for line in loop(start, stop):
        b.start.prefetch(
            (line >> (each - 1).bit_length()) * stride + (line & each - 1) * LINE, level=2
        )


def _pack(panel: Matrix, b: Matrix, depth: Int, width: Int) -> None:
    with when(b.step != 1):
        for j in loop(0, panel.stride, lanes()):
            columns = [b.at(0, minimum(j + i, width - 1)) for i in range(lanes())]
            movement.transpose_strip(panel.at(0, j), panel.stride, columns, depth)
    with when(b.step == 1):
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
