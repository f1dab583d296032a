"""Dense layers and convolutions on bytes, with sums that are exact on every processor.

The image is padded once, as the integers that the processor's dot product takes. Its windows are then
read where they lie, in runs of neighbouring numbers. Where those integers are int16, a panel of the
weight is widened before a block of rows passes over it.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._kernels.common import indexing, movement, planning
from gluonish._kernels.common.indexing import Axes, Axis, length, repeat_last, strides, tabulate
from gluonish._kernels.images.windows import Window
from gluonish._kernels.integers.conversion import Shifting, converted
from gluonish._kernels.integers.finishing import Finish, Finishing
from gluonish._kernels.language import (
    SCRATCH_BYTES,
    Int,
    Pointer,
    Var,
    add_dots,
    blocks,
    ceil_div,
    lanes,
    local,
    loop,
    minimum,
    parallel,
    scratch,
    splat,
    target,
    when,
    widened_pairs,
)
from gluonish._kernels.language.values import as_value
from gluonish._kernels.runtime import Out, kernel, threads
from gluonish._ops.quantized.products import BLOCK, QUAD, run_length

_TALL, _SHORT = 6, 2  # rows of a tile, and of those that finish a block
_CACHED_BYTES = 200 << 10  # of a block of rows, which stays in the second cache
_MOST_ROWS = 1536
_LINE = 64  # bytes, of which a block of the packed weight has one for each quad
MOST_DEPTH = SCRATCH_BYTES // 256


def framed(x: Any, window: Window, how: Shifting, spare: int = 0) -> Any:
    """The padded image in another dtype, with ``spare`` more items along its last axis but one."""
    shape = [len(x), *(axis.padded for axis in window), x.shape[-1]]
    shape[-2] += spare
    if tuple(shape) != x.shape:
        return movement.reframed(x, shape, (0, *(axis.before for axis in window), 0), how)
    return x if how.source == how.dtype else converted(x, None, how)


def axes_of(window: Window, batch: int, shape: Sequence[int]) -> tuple[list[Axis], list[Axis]]:
    """The axes of the windows, and those within one, in a padded image of this shape."""
    image, *steps, _ = strides(*shape)
    pairs = list(zip(window, steps, strict=True))
    windows = [Axis(batch, image), *(Axis(x.count, step * x.stride) for x, step in pairs)]
    return windows, [Axis(x.kernel, step * x.dilate) for x, step in pairs]


def product(
    x: Any, packed: Any, finish: Finish, window: Window, groups: int, finishing: Finishing
) -> Any:
    """The result for ``x`` of shape (batch, *window.size, channels)."""
    batch, inputs, filters = len(x), x.shape[-1], len(finish.sums)
    run = run_length(window.kernel, [axis.dilate for axis in window], groups, inputs)
    how = Shifting(x.dtype, np.dtype(target().factors))
    # A run is read in whole quads, whose last weights are zeros.
    image = framed(x, window, how, ceil_div(-run % QUAD, inputs))
    windows, taps = axes_of(window, batch, image.shape)
    taps = taps[:-1] if run > inputs // groups else taps
    width = BLOCK if lanes() < 16 else BLOCK * (4 if filters // groups > 2 * BLOCK else 2)
    quads = ceil_div(run, QUAD)
    sizes = _Sizes(groups, inputs // groups, filters // groups, quads)
    panels, depth = ceil_div(sizes.filters, width), length(taps) * quads * QUAD
    # Windows overlap, so a row brings fewer new numbers into the cache than it reads.
    row_bytes = min(depth, image.size // length(windows)) * how.dtype.itemsize
    turn = _planned(groups, length(windows), panels, depth, row_bytes, width, threads())
    y = Out(batch, *window.counts, filters, dtype=finishing.dtype)
    axes = (indexing.filled(indexing.merged(x)) for x in (windows, taps))
    settings = {"width": width, "finishing": finishing._replace(zero=how.zero)}
    return _product(image, packed, finish, y, *axes, sizes, turn, **settings)


class _Sizes(NamedTuple):
    """``inputs`` and ``filters`` are those of one group, and ``quads`` those of one run."""

    groups: Any
    inputs: Any
    filters: Any
    quads: Any


@functools.lru_cache(maxsize=4096)
def _planned(
    groups: int, rows: int, panels: int, depth: int, row_bytes: int, width: int, threads: int
) -> tuple[int, ...]:
    """The rows and the panels of a turn."""
    per_row = depth * width / (4 * lanes() * (1 if target().factors == "int16" else 2)) + width / 2

    def cycles(height: int, count: int) -> float:
        turns = groups * ceil_div(rows, height) * ceil_div(panels, count)
        # Fetching a panel costs as much as a few rows do, and rows may come from another core.
        work = count * (height + 8) * per_row + height * row_bytes / 8
        return planning.duration(turns, work)

    most = min(max(_CACHED_BYTES // row_bytes, 8 * _TALL), _MOST_ROWS)
    least = ceil_div(rows, most)
    counts = range(least, least + 4 * threads)
    heights = sorted({planning.even_part(rows, ceil_div(rows, n), _TALL) for n in counts})
    return planning.quickest(cycles, heights, planning.part_sizes(panels, _LINE // width))


@kernel
def _product(
    x: Pointer,
    packed: Pointer,
    finish: Finish,
    y: Pointer,
    windows: Axes,
    taps: Axes,
    sizes: _Sizes,
    turn: tuple[Int, Int],
    *,
    width: int,
    finishing: Finishing,
) -> None:
    rows, runs, (tall, wide) = length(windows), length(taps), (turn[0], turn[1] * width)
    lines = runs * sizes.quads  # of a block
    grid = sizes.groups, ceil_div(rows, tall), ceil_div(sizes.filters, wide)
    for group, i, j in parallel(*grid):
        row_starts, run_starts = scratch(tall + _TALL, "i64"), scratch(runs, "i64")
        room = scratch(2 * lines * width, "i32")
        height = minimum(tall, rows - i * tall)
        tabulate(windows, i * tall, height, a=row_starts)
        repeat_last(row_starts, height, _TALL)
        tabulate(taps, as_value(0), runs, a=run_starts)
        count, sums = ceil_div(sizes.filters, BLOCK), local(_TALL * width, "i32")
        weight = packed.of("i32") + group * count * lines * BLOCK
        for offset, filled in blocks(minimum(wide, sizes.filters - j * wide), width):
            left = j * wide + offset
            chosen = (minimum(left // BLOCK + k, count - 1) for k in range(width // BLOCK))
            panel = _Panel([weight + k * lines * BLOCK for k in chosen], lines, room)
            channel = group * sizes.filters + left
            store = finishing.storer(
                finish, y, sizes.groups * sizes.filters, channel, filled, width
            )
            share, fetched = ceil_div(lines * (width // BLOCK), ceil_div(height, _TALL)), Var(0)
            for top, here in blocks(height, _TALL):
                for line in loop(fetched.value, fetched.value + share):
                    (weight + (left + width) * lines).prefetch(line * BLOCK, level=2)
                fetched.value += share
                starts = [x + group * sizes.inputs + row_starts.item(top + k) for k in range(_TALL)]
                for size, is_taken in (_TALL, here > _SHORT), (_SHORT, here <= _SHORT):
                    with when(is_taken):
                        _put_tile(sums, starts[:size], run_starts, runs, sizes.quads, panel)
                for k in loop(here):
                    store(sums.item(k * width, width), i * tall + top + k)


class _Panel:
    """Some blocks of the weight, as the target's dot product takes them."""

    def __init__(self, starts: Sequence[Pointer], lines: Int, room: Pointer) -> None:
        self._vectors = [start + i for start in starts for i in range(0, BLOCK, lanes())]
        self.count, self._room = len(self._vectors), room
        self.steps = 2 if target().factors == "int16" else 1  # for a quad
        if self.steps == 2:
            for line in loop(lines):
                for i, vector in enumerate(self._vectors):
                    for step, pairs in enumerate(widened_pairs(vector[line * BLOCK])):
                        room[self._place(line, step, i)] = pairs

    def _place(self, line: Int, step: int, vector: int) -> Int:
        return ((2 * line + step) * self.count + vector) * lanes()

    def vectors(self, line: Int, step: int) -> list[Int]:
        if self.steps == 1:
            return [vector[line * BLOCK] for vector in self._vectors]
        return [self._room[self._place(line, step, i)] for i in range(self.count)]


def _put_tile(
    to: Pointer, rows: Sequence[Pointer], run_starts: Pointer, runs: Int, quads: Int, panel: _Panel
) -> None:
    sums = [[Var(splat(as_value(0, "i32"))) for _ in range(panel.count)] for _ in rows]
    for run in loop(runs):
        start = run_starts.item(run)
        for quad in loop(quads):
            for step in range(panel.steps):
                weights = panel.vectors(run * quads + quad, step)
                for row, totals in zip(rows, sums, strict=True):
                    x = splat((row + (start + quad * QUAD)).of("i32").item(step))
                    for vector, total in zip(weights, totals, strict=True):
                        total.value = add_dots(total.value, x, vector)
    for i, total in enumerate(total for totals in sums for total in totals):
        to[i * lanes()] = total.value
