"""The walk that depthwise convolution and pooling share: each result reads a few pixels' channels.

Results come in tiles of a few pixels in a row. For each tile the walk lists the address of every
pixel that it reads, with that of a filler for the padding, and the kernel then runs along the
channels. So one loop serves the edges and the middle, and one to three axes.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._kernels.common.indexing import coordinates
from gluonish._kernels.common.planning import even_part, rows_per_turn
from gluonish._kernels.images.windows import Slide, Window
from gluonish._kernels.language import (
    SCRATCH_BYTES,
    Int,
    Pointer,
    blocks,
    ceil_div,
    lanes,
    loop,
    minimum,
    round_up,
    scratch,
    vector,
    when,
    where,
)
from gluonish._kernels.language.values import as_value

_AXES = 3
_LINE = _AXES + 1  # numbers: how far a line lies along each axis, and its first tap


class Form(NamedTuple):
    """What a stencil's code is specialized on.

    Attributes:
        tile: the results that are made together.
        run: the taps in a line. Several lie side by side, and a tile reads their pixels once.
        stride: the pixels of a line between those of one result and of the next.
        is_narrow: whether the channels are too few to fill a vector.
    """

    tile: int
    run: int
    stride: int
    is_narrow: bool

    @property
    def span(self) -> int:
        """The pixels that a tile reads in each line."""
        return (self.tile - 1) * self.stride + self.run


class _Axis(NamedTuple):
    """Result ``q * phases + p`` of ``size`` reads near ``q * stride`` of ``source``, as ``p`` says."""

    size: Any
    source: Any
    stride: Any
    phases: Any


class Stencil(NamedTuple):
    """A window's walk, as a kernel's argument.

    Attributes:
        lines: a table of them, phase by phase.
        starts: where each phase begins in that.
        direction: 1 if the taps of a line are numbered upward, or else -1.
        rows: those of the results, in the whole batch.
        part, segment: the rows in a turn, and the results of each phase that it takes from them.
    """

    axes: tuple[_Axis, ...]
    lines: Any
    starts: Any
    most_lines: Any
    direction: Any
    channels: Any
    rows: Any
    part: Any
    segment: Any

    @property
    def _segments(self) -> Any:
        return ceil_div(self.axes[-1].size, self.segment * self.axes[-1].phases)

    @property
    def turns(self) -> Any:
        return ceil_div(self.rows, self.part) * self._segments

    def tiles(self, turn: Int, form: Form, *sources: tuple[Pointer, float]) -> Iterator[Tile]:
        """Inside a kernel, the tiles of a turn, which read arrays that each have this padding."""
        *outer, along = self.axes
        readers = [_Reader(self, form, *source) for source in sources]
        band, segment = divmod(turn, self._segments)
        left = segment * self.segment
        for row in loop(band * self.part, minimum((band + 1) * self.part, self.rows)):
            image, *indices = coordinates([along, *outer], row)  # type: ignore[list-item]
            phase, corner = 0, []
            for axis, index in zip(outer, indices, strict=True):
                phase = phase * axis.phases + index % axis.phases
                corner.append(index // axis.phases * axis.stride)
            for own in loop(minimum(along.phases, along.size)):
                first, last = (self.starts.item(phase * along.phases + own + i) for i in (0, 1))
                lines, depth = self.lines + first * _LINE, last - first
                width = minimum(ceil_div(along.size - own, along.phases) - left, self.segment)
                for start, count in blocks(width, form.tile):
                    for line in loop(depth):
                        here = [*corner, (left + start) * along.stride]
                        place = [i + lines.item(line * _LINE + n) for n, i in enumerate(here)]
                        for reader in readers:
                            reader.note(line, image, place)
                    column = (left + start) * along.phases + own
                    yield Tile(self, form, readers, lines, depth, row, [*indices, column], count)


class _Reader:
    """The addresses of the pixels that a tile reads in one array."""

    def __init__(self, stencil: Stencil, form: Form, array: Pointer, padding: float) -> None:
        self._stencil, self._span, self._array = stencil, form.span, array
        self._addresses = scratch(stencil.most_lines * form.span, "i64")
        self._filler = scratch(round_up(stencil.channels, lanes()))
        for i in loop(0, stencil.channels, lanes()):
            self._filler[i] = padding
        self._columns = vector(range(form.span)) * (1 if form.run > 1 else stencil.axes[-1].stride)
        self._bytes = self._columns * (4 * stencil.channels)

    def note(self, line: Int, image: Int, place: Sequence[Int]) -> None:
        axes, pixel = self._stencil.axes, image
        for axis, index in zip(axes, place, strict=True):
            pixel = pixel * axis.source + index
        has_row = place[0].within(axes[0].source) & place[1].within(axes[1].source)
        is_inside = (self._columns + place[-1]).within(where(has_row, axes[-1].source, 0))
        addresses = (self._array + pixel * self._stencil.channels).address + self._bytes
        self._addresses.put(line * self._span, where(is_inside, addresses, self._filler.address))

    def pixel(self, line: Int, column: int) -> Pointer:
        return self._addresses.of("ptr").item(line * self._span + column)


class Tile(NamedTuple):
    """Inside a kernel, ``count`` results of one phase in a ``row``, from the one at ``indices`` on."""

    stencil: Stencil
    form: Form
    readers: Sequence[_Reader]
    table: Pointer
    depth: Int
    row: Int
    indices: Sequence[Int]
    count: Int  # type: ignore[assignment]

    def vectors(self) -> Iterator[tuple[Int, Int | None]]:
        """A loop along the channels. The last vector overlaps the one before, and needs no mask."""
        channels = self.stencil.channels
        if self.form.is_narrow:
            yield as_value(0), channels
        else:
            for i in loop(0, channels, lanes()):
                yield minimum(i, channels - lanes()), None

    def lines(self) -> Iterator[tuple[Int, list[Int]]]:
        """A loop over the lines, each with the numbers of its taps in the window."""
        for line in loop(self.depth):
            first = self.table.item(line * _LINE + _AXES)
            yield line, [first + k * self.stencil.direction for k in range(self.form.run)]

    def pixel(self, line: Int, column: int, source: int = 0) -> Pointer:
        """Result ``t`` has tap ``k`` of a line in the column ``t * form.stride + k``."""
        return self.readers[source].pixel(line, column)

    def results(self) -> Iterator[tuple[int, Int]]:
        """An unrolled loop over the results that there are, each with the position of its pixel."""
        along, channels = self.stencil.axes[-1], self.stencil.channels
        first = (self.row * along.size + self.indices[-1]) * channels
        with contextlib.ExitStack() as nested:
            for t in range(self.form.tile):
                nested.enter_context(when(self.count > t))
                yield t, first + t * (along.phases * channels)


def fits(window: Window, channels: int) -> bool:
    """Whether a turn's scratch memory has room for this window's addresses."""
    return 256 * window.area + 16 * channels < SCRATCH_BYTES


def in_three_axes(window: Window) -> Window:
    """The same window, with axes of one pixel before its own."""
    return Window([*[Slide(1, 1)] * (_AXES - len(window)), *window])


def _phases(slide: Slide, is_back: bool) -> list[list[tuple[int, int]]]:
    """For each phase along an axis, the offsets that its results read, each with its tap."""
    offsets = [(k * slide.dilate - slide.before, k) for k in range(slide.kernel)]
    if not is_back:
        return [offsets]
    phases: list[list[tuple[int, int]]] = [[] for _ in range(slide.stride)]
    for offset, k in offsets:
        phases[offset % slide.stride].append((-(offset // slide.stride), k))
    return phases


@functools.lru_cache(maxsize=1024)
def _lines(slides: tuple[tuple[int, ...], ...], is_back: bool, run: int) -> tuple[Any, Any, int]:
    """The table of lines, where each phase begins in it, and the most in a phase.

    ``slides`` are a window's without their sizes, which play no part.
    """
    window = Window(Slide(0, *slide) for slide in slides)
    taps = [_phases(slide, is_back) for slide in window]
    if run > 1:
        taps[-1] = [[min(taps[-1][0])]]
    numbers = np.arange(window.area).reshape(window.kernel)
    lines, starts = [], [0]
    for phase in itertools.product(*taps):
        for line in itertools.product(*phase):
            place, tap = zip(*line, strict=True)
            lines.append((*place, numbers[tap]))
        starts.append(len(lines))
    return np.array(lines, np.int64), np.array(starts, np.int64), int(np.diff(starts).max())


def walk(
    window: Window, batch: int, channels: int, tile: int, *, is_back: bool, longest_run: int = 1
) -> tuple[Stencil, Form]:
    """The stencil whose results are the windows or, if it ``is_back``, the pixels that they cover."""
    assert fits(window, channels), window
    last = window[-1]
    is_dense = last.dilate == 1 and last.stride <= (1 if is_back else min(last.kernel, 2))
    run = last.kernel if is_dense and last.kernel <= longest_run else 1
    form = Form(tile, run, last.stride if run > 1 else 1, channels < lanes())
    window = in_three_axes(window)
    lines, starts, most_lines = _lines(tuple([x[1:-1] for x in window]), is_back, run)
    axes = [
        _Axis(x.size, x.count, 1, x.stride) if is_back else _Axis(x.count, x.size, x.stride, 1)
        for x in window
    ]
    *outer, along = axes
    rows = batch * math.prod(axis.size for axis in outer)
    taps = ceil_div(len(lines) * run, len(starts) - 1)
    effort = round_up(channels, lanes()) * ceil_div(taps, 4)  # of a pixel, in floats that stream
    pixels = rows_per_turn(rows * along.size, effort)
    part = ceil_div(rows, ceil_div(rows * along.size, pixels))
    segment = even_part(ceil_div(along.size, along.phases), ceil_div(pixels, along.phases), tile)
    sizes = most_lines, -1 if is_back else 1, channels, rows, part, segment
    return Stencil(tuple(axes), lines, starts, *sizes), form
