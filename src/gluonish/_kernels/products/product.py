"""The one product, ``c = a @ b``, under dense layers, batched products and convolutions.

Its rows, columns and depth may each run over several strided axes, so a transposed matrix or the
windows of an image are read where they lie. Items of ``a`` are read one by one, through tables of
offsets. ``b`` is packed, a panel of a few vectors at a time, which then stays in the first cache
while a block of rows passes over it.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.common import indexing, movement, planning
from gluonish._kernels.common.epilogues import NO_EPILOGUE, Activation, Epilogue
from gluonish._kernels.common.indexing import Axes, Axis, length, repeat_last, tabulate
from gluonish._kernels.language import (
    LINE,
    Float,
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    lanes,
    loop,
    minimum,
    parallel,
    round_up,
    scratch,
    when,
    where,
    zeros,
)
from gluonish._kernels.products.tiles import Tile, keep, multiply, tile_for
from gluonish._kernels.runtime import InPlace, Out, kernel, threads

# The most of each that is worked on together. A block of ``a`` and one of sums share the second cache.
_ROWS, _COLUMNS = 264, 384
_PANEL_FLOATS = 4096
_FAR = 64  # floats from one step in depth to the next
_WORTH_GATHERING = 6  # panels
_LONG = 256  # steps of a loop
_SINGLE = Axis(1, b=1, c=1)  # a lone column is contiguous


class Loops(NamedTuple):
    """The axes of a product. Along the last of ``columns`` or of ``rows``, ``c`` must be contiguous.

    ``b`` must be contiguous along the last of ``columns``, or along all of ``depth``. With a bias,
    the offset in ``c`` of a batch and a column is the position in that.
    """

    rows: Axes
    columns: Axes
    depth: Axes
    batch: Axes = ()


class Packing(enum.Enum):
    """How a panel of ``b`` is made."""

    COPY = enum.auto()
    TRANSPOSE = enum.auto()
    DONE = enum.auto()  # ``b`` is the result of ``prepacked``


class Reading(enum.Enum):
    """How ``a`` is read. Where each step in depth is in another cache line, it is packed first."""

    IN_PLACE = enum.auto()
    COPY = enum.auto()  # its rows are side by side
    GATHER = enum.auto()


class Storing(enum.Enum):
    """How results reach ``c``."""

    SET = enum.auto()
    ADD = enum.auto()
    TRANSPOSE = enum.auto()


class _Cuts(NamedTuple):
    """Sizes along the three loops. Columns count in vectors."""

    rows: Any
    vectors: Any
    depth: Any


class _Style(NamedTuple):
    """What a product's code is specialized on."""

    tile: Tile
    reading: Reading
    packing: Packing
    storing: Storing
    is_ragged: bool
    activation: Activation | None


def product(
    a: Any,
    b: Any,
    shape: Sequence[int],
    loops: Loops,
    epilogue: Epilogue = NO_EPILOGUE,
    activation: Activation | None = None,
    *,
    is_prepacked: bool = False,
) -> Any:
    """The product of ``a`` and ``b`` along ``loops``, as a new array of ``shape`` that it must fill."""
    loops = _tidied(loops)
    storing = Storing.SET if loops.columns[-1].c == 1 else Storing.TRANSPOSE
    is_bare = activation is None and epilogue.bias is None and epilogue.residual is None
    assert is_bare or storing is Storing.SET
    style = _style(loops, storing, activation, is_prepacked)
    turn = _turn(loops, style, may_split_depth=is_bare)
    parts = movement.in_parts(ceil_div(length(loops.depth), turn.depth), shape)
    parts = _launch(a, b, parts, math.prod(shape), loops, epilogue, turn, style)
    return movement.summed(parts, shape)


def add_product(c: Any, a: Any, b: Any, loops: Loops, rows_together: int) -> Any:
    """``c`` with the product added to it, where many results may fall on one place.

    Those that do must come from one batch, and from one run of ``rows_together`` rows.
    """
    loops = _tidied(loops)
    if loops.columns[-1].c != 1:
        loops = loops._replace(columns=(*loops.columns, _SINGLE))
    style = _style(loops, Storing.ADD, None, False)
    turn = _turn(loops, style, rows_together=rows_together)
    return _launch(a, b, InPlace(c), 0, loops, NO_EPILOGUE, turn, style)


def prepacked(b: Any, batch: int) -> Any:
    """Matrices with a row for each column of a product, as ``product`` reads them ``is_prepacked``."""
    matrices = b.reshape(batch, len(b) // batch, -1)
    _, columns, depth = matrices.shape
    whole = movement.reframed(matrices, (batch, round_up(columns, lanes()), depth), (0, 0, 0))
    return movement.transposed(
        whole, lanes(), depth, (batch, -(-columns // lanes()), depth, lanes())
    )


def _tidied(loops: Loops) -> Loops:
    rows, columns, depth, batch = map(indexing.merged, loops)
    return Loops(rows or (Axis(1),), columns or (_SINGLE,), depth or (Axis(1, 0, 1),), batch)


def _vectors(loops: Loops) -> int:
    return length(loops.columns[:-1]) * ceil_div(loops.columns[-1].size, lanes())


def _style(loops: Loops, storing: Storing, activation: Any, is_prepacked: bool) -> _Style:
    last = loops.columns[-1]
    packing = Packing.DONE if is_prepacked else Packing.COPY if last.b == 1 else Packing.TRANSPOSE
    assert packing is not Packing.TRANSPOSE or _is_contiguous(loops.depth, "b")
    assert storing is not Storing.TRANSPOSE or _is_contiguous(loops.rows, "c")
    tile = tile_for(length(loops.rows), _vectors(loops))
    return _Style(
        tile, _reading(loops, tile), packing, storing, last.size % lanes() != 0, activation
    )


def _is_contiguous(axes: Axes, array: str) -> bool:
    step = 1
    for axis in reversed(axes):
        if axis.size > 1 and getattr(axis, array) != step:
            return False
        step *= axis.size
    return True


def _reading(loops: Loops, tile: Tile) -> Reading:
    step, panels = min(axis.a for axis in loops.depth), _vectors(loops) / tile.vectors
    if step >= _FAR and panels >= 2 and [axis.a for axis in loops.rows] == [1]:
        return Reading.COPY
    return Reading.GATHER if step >= _FAR and panels >= _WORTH_GATHERING else Reading.IN_PLACE


def _turn(
    loops: Loops, style: _Style, may_split_depth: bool = False, rows_together: int = 0
) -> _Cuts:
    """The sizes of a turn. Long loops are planned by their rough lengths, which new shapes share."""
    rows, depth, together = length(loops.rows), length(loops.depth), _roughly(rows_together)
    rough_rows = rows // rows_together * together if together else _roughly(rows)
    rough_depth, batch = _roughly(depth), length(loops.batch)
    choices = style, may_split_depth, together, threads(), lanes()
    turn = _planned(batch, rough_rows, _vectors(loops), rough_depth, *choices)
    return _Cuts(
        _rescaled(turn.rows, rough_rows, rows, rows_together or style.tile.rows),
        turn.vectors,
        _rescaled(turn.depth, rough_depth, depth, 4),
    )


def _rescaled(part: int, rough: int, total: int, grain: int) -> int:
    """The size that cuts ``total`` into as many parts as ``part`` cuts ``rough`` into."""
    return part if total == rough else round_up(ceil_div(total, ceil_div(rough, part)), grain)


def _roughly(size: int) -> int:
    return size if size <= _LONG else round_up(size, 1 << size.bit_length() - 3)


@functools.lru_cache(maxsize=4096)
def _planned(
    batch: int,
    rows: int,
    vectors: int,
    depth: int,
    style: _Style,
    may_split_depth: bool,
    rows_together: int,
    *machine: int,
) -> _Cuts:
    tile, packing = style.tile, {Packing.COPY: 3, Packing.TRANSPOSE: 4, Packing.DONE: 2}
    reading = {Reading.IN_PLACE: 0.25, Reading.COPY: 0.4, Reading.GATHER: 1.2}[style.reading]

    def cycles(height: int, width: int, thickness: int) -> float:
        tiles = ceil_div(height, tile.rows) * ceil_div(width, tile.vectors)
        fetching = packing[style.packing] * width * ceil_div(height, _ROWS) + height * reading
        splits = ceil_div(depth, thickness)
        turns = batch * ceil_div(rows, height) * ceil_div(vectors, width) * splits
        summing = planning.duration(2, batch * rows * vectors * splits * 3) if splits > 1 else 0
        work = (tiles * tile.cycles + fetching) * thickness + 3 * height * width
        # The kernels before and after share out rows, so sharing out columns moves data between cores.
        moving = rows * (depth + vectors * lanes()) / 4 if width < vectors else 0
        return planning.duration(turns, work) + summing + moving

    return _Cuts(
        *planning.quickest(
            cycles,
            planning.part_sizes(rows, rows_together or tile.rows),
            [vectors] if rows_together else planning.part_sizes(vectors, tile.vectors),
            planning.part_sizes(depth, 4) if may_split_depth else [depth],
        )
    )


def _launch(
    a: Any, b: Any, c: Out, size: int, loops: Loops, epilogue: Epilogue, turn: _Cuts, style: _Style
) -> Any:
    tile, (*outer, last) = style.tile, loops.columns
    block = _Cuts(
        planning.even_part(turn.rows, _ROWS, tile.rows),
        planning.even_part(turn.vectors, _COLUMNS // lanes(), tile.vectors),
        planning.even_part(turn.depth, max(_PANEL_FLOATS // (tile.vectors * lanes()), 128), 4),
    )
    # The offset in `a` of a vector of columns stands for its position along their last axis.
    by_vectors = Axis(ceil_div(last.size, lanes()), lanes(), last.b * lanes(), last.c * lanes())
    if style.packing is Packing.DONE:
        by_vectors = by_vectors._replace(b=length(loops.depth) * lanes())
    every = loops.rows, (*outer, by_vectors), loops.depth, loops.batch
    loops = Loops(*map(indexing.filled, every))
    return _product(a, b, c, size, loops, last, epilogue, turn, block, style=style)


@kernel
def _product(
    a: Pointer,
    b: Pointer,
    c: Pointer,
    size: Int,
    loops: Loops,
    column: Axis,
    epilogue: Epilogue,
    turn: _Cuts,
    block: _Cuts,
    *,
    style: _Style,
) -> None:
    totals = _Cuts(*map(length, loops[:3]))
    grid = _Cuts(*map(ceil_div, totals, turn))
    for split, batch, i, j in parallel(grid.depth, length(loops.batch), grid.rows, grid.vectors):
        at = functools.partial(
            indexing.offset, loops.batch, indexing.coordinates(loops.batch, batch)
        )
        work = _Block(a + at("a"), b + at("b"), c + split * size, at("c"), column, epilogue, style)
        work.allocate(block)
        starts = _Cuts(i * turn.rows, j * turn.vectors, split * turn.depth)
        extent = _Cuts(
            *(minimum(n, total - x) for n, total, x in zip(turn, totals, starts, strict=True))
        )
        for top, height in blocks(extent.rows, block.rows):
            work.select_rows(loops.rows, starts.rows + top, height)
            for left, width in blocks(extent.vectors, block.vectors):
                work.select_columns(loops.columns, starts.vectors + left, width)
                for front, thickness in blocks(extent.depth, block.depth):
                    work.select_depth(loops.depth, starts.depth + front, thickness)
                    work.multiply(front == 0, front + thickness == extent.depth)


@dataclasses.dataclass
class _Block:
    """Writes the code for one block of rows, columns and depth. ``first`` is the batch's place in c."""

    a: Pointer
    b: Pointer
    c: Pointer
    first: Int
    column: Axis
    epilogue: Epilogue
    style: _Style

    def allocate(self, most: _Cuts) -> None:
        tile = self.style.tile
        self.row_in_a, self.row_in_c = (scratch(most.rows + tile.rows, "i64") for _ in range(2))
        self.depth_in_a, self.depth_in_b = (scratch(most.depth, "i64") for _ in range(2))
        self.position, self.column_in_b, self.column_in_c = (
            scratch(most.vectors + 2 * tile.vectors, "i64") for _ in range(3)
        )
        self.panel = scratch(most.depth * tile.vectors * lanes())
        self.packed_rows = scratch(most.rows * most.depth)  # tile by tile
        self.sums = scratch(most.rows * most.vectors * lanes())  # panel by panel

    def select_rows(self, axes: Axes, start: Int, count: Int) -> None:
        self.height = count
        tabulate(axes, start, count, a=self.row_in_a, c=self.row_in_c)
        repeat_last(self.row_in_a, count, self.style.tile.rows)

    def select_columns(self, axes: Axes, start: Int, count: Int) -> None:
        self.width = count
        tabulate(axes, start, count, a=self.position, b=self.column_in_b, c=self.column_in_c)

    def select_depth(self, axes: Axes, start: Int, count: Int) -> None:
        self.front, self.thickness = start, count
        tabulate(axes, start, count, a=self.depth_in_a, b=self.depth_in_b)
        if self.style.reading is not Reading.IN_PLACE:
            self._pack_rows()

    def _pack_rows(self) -> None:
        rows = self.style.tile.rows
        copied = self.height // rows * rows if self.style.reading is Reading.COPY else 0
        for front, steps in blocks(self.thickness, 8):  # whose cache lines serve the next tiles too
            for top in loop(0, self.height, rows):
                to = self.packed_rows + top * self.thickness
                sources = [self.a + self.row_in_a.item(top + i) for i in range(rows)]
                with when(top < copied):
                    for k in loop(front, front + steps):
                        to.put(k * rows, sources[0].item(self.depth_in_a.item(k), rows))
                with when(top >= copied):
                    for k in loop(front, front + steps):
                        offset = self.depth_in_a.item(k)
                        for i, source in enumerate(sources):
                            to.put(k * rows + i, source.item(offset))

    def multiply(self, is_first: Any, is_last: Any) -> None:
        tile, is_transposed = self.style.tile, self.style.storing is Storing.TRANSPOSE
        across = tile.vectors * lanes()
        for left, width in blocks(self.width, tile.vectors):
            chosen = [minimum(left + j, self.width - 1) for j in range(tile.vectors)]
            panel = [self._packed(vector, j, width) for j, vector in enumerate(chosen)]
            is_alone = is_first & is_last
            sums = self.sums + where(is_alone, 0, left * lanes() * round_up(self.height, tile.rows))
            ahead = _Prefetcher(self, left + tile.vectors)
            store = self._storer(chosen, width)
            for top, height in blocks(self.height, tile.rows):
                ahead.advance()
                kept = sums + (top if is_transposed else where(is_alone, 0, top)) * across
                totals = self._tile(top, panel)
                if is_transposed:
                    keep(kept, totals, is_first)
                    continue
                is_whole = is_alone & (height == tile.rows)
                with when(is_whole):
                    for i, row in enumerate(totals):
                        store(top + i, [total.value for total in row])
                with when(~is_whole):
                    keep(kept, totals, is_first)
                    for k in loop(where(is_last, height, 0)):
                        store(
                            top + k, [kept[k * across + j * lanes()] for j in range(tile.vectors)]
                        )
            if is_transposed:
                with when(is_last):
                    self._store_transposed(sums, left, width)

    def _count(self, vector: Int) -> Int | None:
        """The lanes of a vector that are columns."""
        return self.column.size - self.position.item(vector) if self.style.is_ragged else None

    def _packed(self, vector: Int, slot: int, width: Int) -> Pointer:
        """One vector of columns for each step in depth, side by side."""
        source, count = self.b + self.column_in_b.item(vector), self._count(vector)
        if self.style.packing is Packing.DONE:
            return source + self.front * lanes()
        to = self.panel + minimum(slot, width - 1) * self.thickness * lanes()
        with when(slot < width):
            if self.style.packing is Packing.COPY:
                for k in loop(self.thickness):
                    to[k * lanes()] = source[self.depth_in_b.item(k), count]
            else:
                steps = (i if count is None else minimum(i, count - 1) for i in range(lanes()))
                rows = [source + self.front + i * self.column.b for i in steps]
                movement.transpose_strip(to, lanes(), rows, self.thickness)
        return to

    def _tile(self, top: Int, panel: Sequence[Pointer]) -> list[list[Var]]:
        height = self.style.tile.rows
        if self.style.reading is Reading.IN_PLACE:
            rows = [self.a + self.row_in_a.item(top + i) for i in range(height)]
            along_row: Any = self.depth_in_a.item
        else:
            rows = [self.packed_rows + top * self.thickness + i for i in range(height)]
            along_row = functools.partial(operator.mul, height)
        sums = [[zeros() for _ in panel] for _ in rows]
        columns = lambda k: [vectors[k * lanes()] for vectors in panel]  # noqa: E731
        multiply(rows, along_row, columns, self.thickness, sums)
        return sums

    def _storer(self, chosen: Sequence[Int], width: Int) -> Callable[..., None]:
        """A function that finishes one row of a panel."""
        channels = [self.first + self.column_in_c.item(vector) for vector in chosen]
        counts = list(map(self._count, chosen))

        def store(index: Int, vectors: Sequence[Float]) -> None:
            row = self.row_in_c.item(index)
            for j, (x, channel, count) in enumerate(zip(vectors, channels, counts, strict=True)):
                with when(j == 0 or j < width):
                    at = row + channel
                    if self.style.storing is Storing.ADD:
                        self.c[at, count] += x
                    else:
                        x = self.epilogue.applied(self.style.activation, x, channel, at, count)
                        self.c[at, count] = x

        return store

    def _store_transposed(self, sums: Pointer, left: Int, width: Int) -> None:
        across = self.style.tile.vectors * lanes()
        for j in loop(width):
            to = self.c + self.first + self.column_in_c.item(left + j) + self.row_in_c.item(0)
            filled, source = self._count(left + j), sums + j * lanes()
            count = lanes() if filled is None else minimum(filled, lanes())
            whole = self.height // lanes() * lanes()
            for top in loop(0, whole, lanes()):
                rows = [source + (top + i) * across for i in range(lanes())]
                movement.transpose_strip(to + top, self.column.c, rows, count)
            for k in loop(count):
                for i in loop(whole, self.height):
                    to.put(k * self.column.c + i, source.item(i * across + k))


class _Prefetcher:
    """Asks for the next panel's part of ``b``, a share before each tile of this one."""

    def __init__(self, block: _Block, left: Int) -> None:
        self._block, self._done = block, Var(0)
        tile, self._packing = block.style.tile, block.style.packing
        is_further = left >= block.width  # then the first panel comes again, further in depth
        first = where(is_further, 0, left)
        step = lanes() if self._packing is Packing.DONE else 1
        if self._packing is Packing.COPY:
            last = block.depth_in_b.item(block.thickness - 1)
            further = (
                last
                - block.depth_in_b.item(0)
                + last
                - block.depth_in_b.item(where(block.thickness > 1, block.thickness - 2, 0))
            )
            start = where(is_further, further, 0)
        else:
            start = (block.front + where(is_further, block.thickness, 0)) * step
        vectors = (minimum(first + j, block.width - 1) for j in range(tile.vectors))
        self._sources = [block.b + block.column_in_b.item(vector) + start for vector in vectors]
        self._lines = block.thickness
        if self._packing is not Packing.COPY:
            self._lines = ceil_div(block.thickness * step, LINE)
        self._share = ceil_div(self._lines, ceil_div(block.height, tile.rows))

    def advance(self) -> None:
        block, first = self._block, self._done.value
        self._done.value = minimum(first + self._share, self._lines)
        for line in loop(first, self._done.value):
            for source in self._sources:
                if self._packing is Packing.COPY:
                    source.prefetch(block.depth_in_b.item(line), level=2)
                    continue
                for lane in range(lanes() if self._packing is Packing.TRANSPOSE else 1):
                    source.prefetch(lane * block.column.b + line * LINE, level=2)
