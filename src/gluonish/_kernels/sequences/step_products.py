"""The product that each step of a recurrent sweep makes of a few samples and the same weights.

The threads share out the samples or the hidden units. A block of units is multiplied out for all gates,
and goes through the cell while it is in the first cache.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.common import planning
from gluonish._kernels.common.movement import transpose_strip
from gluonish._kernels.language import (
    LINE,
    Float,
    Int,
    Pointer,
    Var,
    across,
    blocks,
    ceil_div,
    fma,
    lanes,
    loop,
    minimum,
    parallel,
    round_up,
    scratch,
    target,
    vectors,
    when,
    where,
    while_,
    zeros,
)
from gluonish._kernels.products.tiles import Tile, keep, multiply
from gluonish._kernels.runtime import Out

_FEW_SAMPLES = 3  # up to which a product is bound by reading the weights
_MOST_SAMPLES = 96  # in a turn
_TALL, _SHORT = 6, 4  # rows of a tile; together they cover any even number
_PANEL_FLOATS = 4096
_CACHED_FLOATS = 1 << 20  # of weights, that the last cache keeps from step to step
_CELL_CYCLES = 25  # for a vector of one gate


class Grid(NamedTuple):
    """The sizes of a step, and of each of its turns: ``height`` samples by ``width`` units."""

    samples: Any
    units: Any
    height: Any
    width: Any


class Style(NamedTuple):
    """What the code is specialized on."""

    tile: Tile
    is_ragged: bool

    @property
    def span(self) -> int:
        """The units in a block."""
        return self.tile.vectors * lanes()

    def room_for(self, weight: Any) -> Out:
        """An array to pack the weights in."""
        rows, units = weight.shape
        return Out(rows * round_up(units, self.span))


def planned(samples: int, units: int, gates: int) -> tuple[Grid, Style]:
    """How to cut up each step."""
    is_narrow = lanes() == 4 and target().registers == 32  # such processors need many sums at once
    tile = Tile(1, 4) if samples <= _FEW_SAMPLES else Tile(_TALL, 4 if is_narrow else 2)
    style = Style(tile, units % lanes() != 0)

    # Threads that share out the samples must each read all weights, but exchange nothing.
    fetching = 0.75 if gates * units * units <= _CACHED_FLOATS else 2
    least = 1 if tile.rows == 1 else 3.5  # cycles for a vector of weights

    def cycles(height: int, width: int) -> float:
        rows, columns = ceil_div(samples, height), ceil_div(units, width)
        per_vector = max(height / 2 + fetching, least) * units + height * _CELL_CYCLES
        each = gates * min(width, units) / lanes() * per_vector
        exchanging = 2 * gates * samples * units if columns > 1 else 0
        return planning.duration(rows * columns, each) + exchanging

    heights = planning.part_sizes(planning.even_part(samples, _MOST_SAMPLES), min(tile.rows, 2))
    turn = planning.quickest(cycles, heights, planning.part_sizes(units, style.span))
    return Grid(samples, units, *turn), style


@dataclasses.dataclass
class Block:
    """The sums for ``height`` samples from ``top`` on, and for ``width`` units from ``left`` on."""

    style: Style
    top: Int
    height: Int
    left: Int
    width: Int
    memory: Pointer
    rows: Int  # for which each group has room there

    def sums(self, group: Any) -> Pointer:
        return self.memory + group * self.rows * self.style.span

    def sum(self, group: int, sample: Int, unit: Int) -> Float:
        return self.sums(group)[(sample - self.top) * self.style.span + unit - self.left]

    def vectors(self) -> Iterator[tuple[Int, Int, Int | None]]:
        """A loop over each sample and vector of units, with its count of lanes."""
        for sample in loop(self.top, self.top + self.height):
            for j in loop(0, self.width, lanes()):
                yield sample, self.left + j, self.width - j if self.style.is_ragged else None


class _Prefetcher:
    """Asks for a block's part of the rows that the cell is about to touch, a few samples at a time."""

    def __init__(self, block: Block, rows: Callable[[Int], Sequence[Pointer]]) -> None:
        self._block, self._rows, self._next = block, rows, Var(block.top)

    def advance(self, samples: Int) -> None:
        block, first = self._block, self._next.value
        self._next.value = minimum(first + samples, block.top + block.height)
        for i in loop(first, self._next.value):
            for row, j in itertools.product(self._rows(i), range(0, block.style.span, LINE)):
                row.prefetch(block.left + j, level=2)


@dataclasses.dataclass
class Product:
    """Writes the product of each sample's ``depth`` floats with ``groups`` matrices.

    In ``room`` the weights lie by block of units, then by group, and then by step in depth. Without
    it they are read as they are, and must have a row for each unit.
    """

    grid: Grid
    style: Style
    weight: Pointer
    room: Any
    groups: int
    depth: Int

    def _panel(self, left: Int, group: Any) -> Pointer:
        return self.room + (left * self.groups + group * self.style.span) * self.depth

    def _rows(self, group: Int, left: Int) -> list[Pointer]:
        """The weight's rows for one vector of units. The last stands in for any beyond it."""
        units = self.grid.units
        chosen = (group * units + minimum(left + i, units - 1) for i in range(lanes()))
        return [self.weight + row * self.depth for row in chosen]

    def pack_rows(self) -> None:
        """Fill ``room`` from weights that have a row for each unit."""
        span = self.style.span
        for block, group in parallel(ceil_div(self.grid.units, span), self.groups):
            for j in loop(0, span, lanes()):
                rows = self._rows(group, block * span + j)
                transpose_strip(self._panel(block * span, group) + j, span, rows, self.depth)

    def pack_columns(self) -> None:
        """Fill ``room`` from one matrix that has a column for each unit."""
        units, span = self.grid.units, self.style.span
        for block in parallel(ceil_div(units, span)):
            left = block * span
            for k in loop(self.depth):
                for j in range(0, span, lanes()):
                    found = self.weight[k * units + left + j, units - left - j]
                    self._panel(left, 0)[k * span + j] = found

    def blocks(
        self,
        step: Int,
        a: Pointer,
        touched: Callable[[Int], Sequence[Pointer]],
        is_wanted: Any = True,
    ) -> Iterator[Block]:
        """A parallel loop over the blocks of one step, which have sums if those are wanted.

        ``touched`` gives a sample's rows that the body will use, which are fetched meanwhile.
        """
        grid, span = self.grid, self.style.span
        turns = ceil_div(grid.samples, grid.height), ceil_div(grid.units, grid.width)
        for row, column in parallel(*turns):
            top, start, rows = row * grid.height, column * grid.width, grid.height + _SHORT
            height, memory = (
                minimum(grid.height, grid.samples - top),
                scratch(self.groups * rows * span),
            )
            count = ceil_div(minimum(grid.width, grid.units - start), span)
            for i in loop(count):
                # To and fro, so that a step begins with the weights that are still in the cache.
                left = start + where(step % 2 == 0, i, count - 1 - i) * span
                block = Block(
                    self.style, top, height, left, minimum(span, grid.units - left), memory, rows
                )
                with when(is_wanted):
                    if self.room is None:
                        self._by_dots(a + top * self.depth, block)
                    else:
                        self._by_tiles(a + top * self.depth, block, _Prefetcher(block, touched))
                yield block

    def _by_tiles(self, a: Pointer, block: Block, ahead: _Prefetcher) -> None:
        span, top = self.style.span, Var(0)
        thickest = max(_PANEL_FLOATS // span, 128)
        share = ceil_div(_TALL, self.groups * ceil_div(self.depth, thickest))
        for group in loop(self.groups):
            for front, thickness in blocks(self.depth, thickest):
                panel, top.value = self._panel(block.left, group) + front * span, 0
                with while_(lambda: top.value < block.height):
                    ahead.advance(share)
                    first = top.value
                    for height in self._tile_heights(block.height - first):
                        chosen = (minimum(first + i, block.height - 1) for i in range(height))
                        sums = self._tile(
                            [a + i * self.depth + front for i in chosen], panel, thickness
                        )
                        keep(block.sums(group) + first * span, sums, front == 0)
                        top.value = first + height

    def _tile_heights(self, rest: Int) -> Iterator[int]:
        """A branch for each height of tile, where so many samples are left."""
        if self.style.tile.rows != _TALL:
            yield self.style.tile.rows
            return
        is_short = (rest <= _SHORT) | ((rest > _TALL) & (rest <= 2 * _SHORT))
        for height, is_chosen in (_TALL, ~is_short), (_SHORT, is_short):
            with when(is_chosen):
                yield height

    def _tile(self, rows: Sequence[Pointer], panel: Pointer, depth: Int) -> list[list[Var]]:
        span = self.style.span
        starts = range(0, span, lanes())
        sums = [[zeros() for _ in starts] for _ in rows]
        multiply(rows, lambda k: k, lambda k: [panel[k * span + j] for j in starts], depth, sums)
        return sums

    def _by_dots(self, a: Pointer, block: Block) -> None:
        for group in loop(self.groups):
            for j in loop(0, block.width, lanes()):
                rows = self._rows(group, block.left + j)
                for i in loop(block.height):
                    totals = [zeros() for _ in rows]
                    for k, count in vectors(self.depth, self.style.is_ragged):
                        factor = a[i * self.depth + k, count]
                        for row, total in zip(rows, totals, strict=True):
                            total.value = fma(factor, row[k, count], total.value)
                    for lane, total in enumerate(totals):
                        block.sums(group).put(i * self.style.span + j + lane, across(total.value))
