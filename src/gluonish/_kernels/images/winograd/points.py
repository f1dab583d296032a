"""What the two kernels share: matrices at each point in scratch memory, filled and multiplied."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from gluonish._kernels.common import movement
from gluonish._kernels.images.winograd.problem import MOST_CHANNELS, Image, Patches, Scheme
from gluonish._kernels.images.winograd.transforms import Line, evaluated, on_both_axes, spread
from gluonish._kernels.language import (
    LINE,
    Float,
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
    round_up,
    scratch,
    when,
    where,
    zeros,
)
from gluonish._kernels.products.tiles import keep, multiply


class Matrices(NamedTuple):
    """A matrix at each point: the first item, and the steps to the next point, row and column."""

    first: Pointer
    point: Any
    row: Any
    column: Any = 1

    def transposed(self) -> Matrices:
        return self._replace(row=self.column, column=self.row)

    def load(self, scheme: Scheme, row: Any, column: Any) -> list[Float]:
        """The vector that starts at one place in each."""
        start = self.first + row * self.row + column
        return [start[point * self.point] for point in range(scheme.points)]

    def store(self, row: Any, column: Any, vectors: Line) -> None:
        start = self.first + row * self.row + column
        for point, vector in enumerate(vectors):
            start[point * self.point] = vector


def allocate(
    scheme: Scheme, rows: Any, width: Any, count: Any = 1, gap: int = 0
) -> Callable[[Any], Matrices]:
    """Scratch memory for ``count`` blocks of such matrices, as a function of a block's number."""
    row = width + gap
    point = round_up(rows * row, 2 * LINE) + LINE  # an odd number of lines spreads over the cache
    start = scratch(count * scheme.points * point + scheme.tile.rows * row)
    return lambda block: Matrices(start + block * scheme.points * point, point, row)


class Span(NamedTuple):
    """A run of patches or of channels."""

    start: Any
    count: Any


class Transformer(NamedTuple):
    """Transforms the patches of an image, or with ``is_result`` those of the result's gradient."""

    x: Pointer
    image: Image
    patches: Patches
    scheme: Scheme
    is_result: bool = False

    def fill(self, to: Callable[[Any], Matrices], width: Any, which: Span, channels: Span) -> None:
        """Give each patch a row, in blocks of ``width`` channels."""
        image, scheme = self.image, self.scheme
        down, along = scheme.results if self.is_result else scheme.patch
        transform = evaluated if self.is_result else spread
        movement.clear(padding := local(MOST_CHANNELS + lanes()), channels.count)
        for i in loop(which.count):
            n, top, left = self.patches.origin(which.start + i, scheme, image)
            corner = self.x + image.pixel(n, top, left) + channels.start
            pixels = [
                where(
                    (top + r).within(image.height) & (left + s).within(image.width),
                    corner + image.pixel(0, r, s),
                    padding,
                )
                for r in range(down)
                for s in range(along)
            ]
            for start, size in blocks(channels.count, width):
                block = to(start // width)
                for c in loop(0, size, lanes()):
                    grid = [pixel[start + c, scheme.lanes_from(size, c)] for pixel in pixels]
                    block.store(i, c, on_both_axes(grid, along, transform, transform))


class Taps(NamedTuple):
    """Memory that is needed next: so many ``runs`` of so many ``kernels``, ``step`` apart."""

    first: Pointer
    runs: Any
    step: Any
    kernels: Any

    def prefetcher(self, scheme: Scheme) -> Callable[[Int], None]:
        """A function that asks for one point's share of it."""
        lines = ceil_div(self.kernels * scheme.area, LINE)
        share = ceil_div(total := self.runs * lines, scheme.points)

        def prefetch(point: Int) -> None:
            first, last = point * share, minimum((point + 1) * share, total)
            for run in loop(first // lines, ceil_div(last, lines)):
                start, before = self.first + run * self.step, run * lines
                for line in loop(maximum(first - before, 0), minimum(last - before, lines)):
                    start.prefetch(line * LINE, level=2)

        return prefetch


def multiply_points(
    scheme: Scheme,
    a: Matrices,
    b: Matrices,
    sums: Matrices,
    rows: Int,
    depth: Int,
    is_first: Any,
    ahead: Taps,
) -> None:
    """Add ``a @ b`` to the sums at each point, where ``b`` is one panel wide."""
    tile, tiles = scheme.tile, ceil_div(rows, scheme.tile.rows)
    lines, prefetch = ceil_div(a.point, tiles * LINE), ahead.prefetcher(scheme)
    offsets = [i * a.row for i in range(tile.rows)]

    def multiply_tile(first: Pointer, panel: Pointer, kept: Pointer) -> None:
        totals = [[zeros() for _ in range(tile.vectors)] for _ in range(tile.rows)]
        multiply(
            [first + offset for offset in offsets],
            lambda k: k * a.column,
            lambda k: [panel[k * b.row + j * lanes()] for j in range(tile.vectors)],
            depth,
            totals,
        )
        keep(kept, totals, is_first)

    for point in loop(scheme.points):
        prefetch(point)
        matrix, panel, kept = (x.first + point * x.point for x in (a, b, sums))
        following = matrix + a.point
        for number in loop(tiles):
            for line in loop(number * lines, (number + 1) * lines):
                following.prefetch(line * LINE, level=2)
            top = number * tile.rows
            multiply_tile(matrix + top * a.row, panel, kept + top * sums.row)


def filters_from(first: Pointer, step: Any, count: Any, spare: Pointer) -> list[Pointer]:
    """Where each lane's filter lies, or ``spare`` for those from ``count`` on."""
    rows = [first + i * step for i in range(lanes())]
    return rows if count is None else [where(count > i, x, spare) for i, x in enumerate(rows)]


def report(flag: Pointer, noughts: Var) -> None:
    """Set the flag unless all results are finite. ``noughts`` is their sum, each times 0."""
    with when((noughts.value != 0).any()):
        flag.put(0, 1)
