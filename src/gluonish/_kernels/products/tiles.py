"""The micro-kernel under every product: a tile of results that is summed in registers."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    Var,
    ceil_div,
    fma,
    lanes,
    loop,
    splat,
    target,
    when,
)


class Tile(NamedTuple):
    """So many rows, each of so many vectors."""

    rows: int
    vectors: int

    @property
    def cycles(self) -> float:
        """For one step in depth: two multiply-adds and two loads fit a cycle, and a sum takes four."""
        loads = self.rows + self.vectors + 1
        return max(self.rows * self.vectors / 2, loads / 2, 4) + loads / 16


# By the number of registers. There must be room for one step's operands beside the sums.
_TILES = {
    16: (Tile(6, 2), Tile(4, 3), Tile(8, 1), Tile(2, 4)),
    32: (Tile(6, 4), Tile(8, 3), Tile(8, 2), Tile(4, 6), Tile(8, 1), Tile(2, 6)),
}

_is_tile_fixed = contextvars.ContextVar("is_tile_fixed", default=False)


@contextlib.contextmanager
def one_tile() -> Iterator[None]:
    """A ``with`` block whose products all take one tile, so that no new size calls for a new kernel."""
    token = _is_tile_fixed.set(True)
    try:
        yield
    finally:
        _is_tile_fixed.reset(token)


def tile_for(rows: int, vectors: int) -> Tile:
    """The tile that covers a result of this size soonest."""
    if _is_tile_fixed.get():
        return next(tile for tile in _TILES[target().registers] if tile.vectors == 2)

    def cycles(tile: Tile) -> float:
        return ceil_div(rows, tile.rows) * ceil_div(vectors, tile.vectors) * tile.cycles

    return min(_TILES[target().registers], key=cycles)


def multiply(
    rows: Sequence[Pointer],
    along_row: Callable[[Int], Any],
    columns: Callable[[Int], Sequence[Float]],
    depth: Any,
    sums: Sequence[Sequence[Var]],
) -> None:
    """Add ``rows[i].item(along_row(k)) * columns(k)[j]`` to ``sums[i][j]``, for each k below ``depth``."""

    def step(k: Int) -> None:
        offset, vectors = along_row(k), columns(k)
        for row, totals in zip(rows, sums, strict=True):
            factor = splat(row.item(offset))
            for vector, total in zip(vectors, totals, strict=True):
                total.value = fma(factor, vector, total.value)

    whole = depth // 4 * 4
    for k in loop(0, whole, 4):
        for i in range(4):
            step(k + i)
    for k in loop(whole, depth):
        step(k)


def keep(kept: Pointer, sums: Sequence[Sequence[Var]], is_first: Any) -> None:
    """Store a tile row by row, or add it to what earlier blocks of the depth have left there.

    Each block starts from zero, so that a long sum's rounding errors stay small.
    """
    flat = [total for row in sums for total in row]
    with when(~is_first):
        for i, total in enumerate(flat):
            total.value += kept[i * lanes()]
    for i, total in enumerate(flat):
        kept[i * lanes()] = total.value
