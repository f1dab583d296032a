"""Convolutions of stride 1 by Winograd's method, which for 3×3 needs a quarter of the multiplications.

An image is cut into patches of 6×6 that overlap. At each of the 36 points of their transforms, the
convolution is a product of matrices. Images and weights are transformed block by block into a
thread's scratch memory, so no transform is ever stored whole.

The transforms would smear a NaN or an infinity over a patch. So a kernel reports any that it meets,
and the direct convolution then takes its result's place.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._kernels import movement, planning
from gluonish._kernels.convolution import Direct
from gluonish._kernels.epilogues import NO_EPILOGUE, Activation, Epilogue
from gluonish._kernels.language import (
    SCRATCH_BYTES,
    Float,
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    fma,
    lanes,
    load_columns,
    local,
    loop,
    minimum,
    parallel,
    round_up,
    scratch,
    store_columns,
    when,
    where,
    zeros,
)
from gluonish._kernels.runtime import Out, kernel, only_if
from gluonish._kernels.tiles import Tile, keep, multiply, tile_for
from gluonish._kernels.toom_cook import POINTS, Line, collected, evaluated, on_both_axes, spread
from gluonish._kernels.windows import Slide, Window

_LINE = 16  # floats
_CHANNELS = 64  # that are multiplied together
_PATCHES = 96  # the most that are transformed together
_GRADIENT_CHANNELS = 128  # the most inputs, and filters, of the weight's gradient in one turn
_MOST_CHANNELS = 2048  # so that some patches fit in scratch memory
# Cycles for each point of a vector's transform, and how much of a tile's speed the products reach.
_IMAGE_CYCLES, _WEIGHT_CYCLES, _EFFICIENCY = 3.0, 2.5, 0.92
_LEAST_GAIN = 1.1


class _Scheme(NamedTuple):
    """What the code is specialized on: the kernel's height and width, and the micro-kernel."""

    taps: tuple[int, int]
    tile: Tile
    is_ragged: bool  # whether inputs or filters end in a partial vector

    @property
    def patch(self) -> list[int]:
        return [POINTS if r > 1 else 1 for r in self.taps]

    @property
    def results(self) -> list[int]:
        return [n + 1 - r for n, r in zip(self.patch, self.taps, strict=True)]

    @property
    def points(self) -> int:
        return math.prod(self.patch)

    @property
    def across(self) -> int:
        return self.tile.vectors * lanes()

    def collected(self, points: Line, counts: Sequence[int]) -> list[Float]:
        down, along = (functools.partial(collected, count=count) for count in counts)
        return on_both_axes(points, self.patch[1], down, along)

    def count(self, channels: Any, first: Any) -> Any:
        return channels - first if self.is_ragged else None


class _Image(NamedTuple):
    """An image's sizes, and how far above it and to its left the first patch begins."""

    height: Any
    width: Any
    channels: Any
    top: Any = 0
    left: Any = 0


class _Patches(NamedTuple):
    """How many there are in all, down an image and along it."""

    total: Any
    down: Any
    along: Any

    def origin(self, index: Int, scheme: _Scheme) -> tuple[Int, Int, Int]:
        """A patch's image, and the row and the column of its first result."""
        rest, column = divmod(index, self.along)
        image, row = divmod(rest, self.down)
        return image, row * scheme.results[0], column * scheme.results[1]


class _Problem(NamedTuple):
    """A convolution of ``x`` to ``y``, on the host."""

    x: _Image
    y: _Image
    patches: _Patches
    scheme: _Scheme

    @classmethod
    def of(cls, window: Window, batch: int, inputs: int, filters: int, by_inputs: bool) -> _Problem:
        """``by_inputs`` says that a tile's rows are input channels, and not patches."""
        down, along = (Slide(1, 1), *window)[-2:]
        is_ragged = bool(inputs % lanes() or filters % lanes())
        scheme = _Scheme((down.kernel, along.kernel), Tile(1, 1), is_ragged)
        counts = list(map(ceil_div, (down.count, along.count), scheme.results))
        patches = _Patches(batch * math.prod(counts), *counts)
        rows = min(inputs, _CHANNELS) if by_inputs else patches.total
        return cls(
            _Image(down.size, along.size, inputs, down.before, along.before),
            _Image(down.count, along.count, filters),
            patches,
            scheme._replace(tile=tile_for(rows, ceil_div(filters, lanes()))),
        )

    def cycles(self, patches: int, inputs: int, filters: int, by_inputs: bool = False) -> float:
        """Roughly how long one thread takes over a part of these sizes."""
        tile, vectors = self.scheme.tile, ceil_div(filters, lanes())
        rows, depth = (inputs, patches) if by_inputs else (patches, inputs)
        products = ceil_div(rows, tile.rows) * ceil_div(vectors, tile.vectors) * (depth + 4)
        images = patches * (ceil_div(inputs, lanes()) + vectors + 1) * _IMAGE_CYCLES
        weights = inputs * vectors * _WEIGHT_CYCLES
        return self.scheme.points * (products * tile.cycles / _EFFICIENCY + images + weights)


@dataclasses.dataclass(frozen=True)
class Winograd(Direct):
    """A convolution whose three products are each by Winograd's method where that is the quicker."""

    @staticmethod
    def covers(direct: Direct) -> bool:
        """Whether the method can compute this convolution."""
        is_dense = all(x.stride == x.dilate == 1 and x.kernel < POINTS for x in direct.window)
        fits = len(direct.window) <= 2 and max(direct.inputs, direct.filters) <= _MOST_CHANNELS
        return is_dense and fits and direct.groups == 1 and direct.window.area > 1

    def _problem(self, product: str) -> _Problem | None:
        """One of the three products, if the method pays for it."""
        window, inputs, filters = self.window, self.inputs, self.filters
        if product == "to_input":  # a convolution of the gradient with the mirrored weight
            edges = [(x.kernel - 1 - x.before, x.kernel - 1 - x.after) for x in window]
            window = Window(
                Slide(x.count, x.kernel, 1, 1, *y) for x, y in zip(window, edges, strict=True)
            )
            inputs, filters = filters, inputs
        by_inputs = product == "to_weight"
        problem = _Problem.of(window, self.batch, inputs, filters, by_inputs)
        steps = self.batch * math.prod(self.window.counts) * self.window.area * inputs
        tile = tile_for(steps, vectors := ceil_div(filters, lanes()))
        direct = steps / tile.rows * ceil_div(vectors, tile.vectors) * tile.cycles
        ours = problem.cycles(problem.patches.total, inputs, filters, by_inputs)
        return problem if ours * _LEAST_GAIN < direct else None

    @property
    def transforms_weight(self) -> bool:
        """Whether ``forward`` does, in which case prepacking would not help it."""
        return self._problem("forward") is not None

    def forward(
        self, x: Any, weight: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        direct = functools.partial(super().forward, x, weight, epilogue, activation)
        if (problem := self._problem("forward")) is None:
            return direct()
        y, flag = _convolved(
            problem, x, weight, Out(*self.result_shape), False, epilogue, activation
        )
        return _unless_flagged(y, flag, direct)

    def to_input(self, dy: Any, weight: Any) -> Any:
        direct = functools.partial(super().to_input, dy, weight)
        if (problem := self._problem("to_input")) is None:
            return direct()
        dx, flag = _convolved(problem, dy, weight, Out(*self.image_shape), True, NO_EPILOGUE, None)
        return _unless_flagged(dx, flag, direct)

    def to_weight(self, x: Any, dy: Any) -> Any:
        direct = functools.partial(super().to_weight, x, dy)
        if (problem := self._problem("to_weight")) is None:
            return direct()
        turn = _gradient_turn(problem)
        parts = movement.in_parts(ceil_div(problem.patches.total, turn[0]), self.weight_shape)
        together = planning.even_part(turn[0], _PATCHES)
        parts, flag = _weight_gradient(
            x, dy, parts, _flag(), *problem[:3], *turn, together, scheme=problem.scheme
        )
        return _unless_flagged(movement.summed(parts, self.weight_shape), flag, direct)


def _flag() -> Out:
    return Out(1, dtype=np.int32)


def _unless_flagged(result: Any, flag: Any, direct: Callable[[], Any]) -> Any:
    with only_if(flag):
        return movement.overwritten(result, direct())


def _convolved(
    problem: _Problem,
    x: Any,
    weight: Any,
    y: Out,
    is_mirrored: bool,
    epilogue: Epilogue,
    activation: Any,
) -> Any:
    source, result, patches, scheme = problem
    area, inputs, filters = math.prod(scheme.taps), source.channels, result.channels
    room = SCRATCH_BYTES // 8 // (scheme.points * round_up(inputs, _CHANNELS))
    most = max(min(_PATCHES, room) // scheme.tile.rows, 1) * scheme.tile.rows

    def cycles(count: int, width: int) -> float:
        turns = ceil_div(patches.total, count) * ceil_div(filters, width)
        return planning.duration(turns, problem.cycles(count, inputs, width))

    counts = planning.part_sizes(patches.total, scheme.tile.rows)
    counts = {planning.even_part(count, most, scheme.tile.rows) for count in counts}
    turn = planning.quickest(cycles, sorted(counts), planning.part_sizes(filters, scheme.across))
    steps = (area, filters * area) if is_mirrored else (inputs * area, area)
    settings = {"scheme": scheme, "is_mirrored": is_mirrored, "activation": activation}
    return _convolve(x, weight, y, _flag(), epilogue, *problem[:3], steps, *turn, **settings)


def _gradient_turn(problem: _Problem) -> tuple[int, ...]:
    """The patches, inputs and filters of a turn."""
    totals = problem.patches.total, problem.x.channels, problem.y.channels

    def cycles(*turn: int) -> float:
        splits, *others = map(ceil_div, totals, turn)
        weight = totals[1] * totals[2] * math.prod(problem.scheme.taps)
        summing = planning.duration(2, splits * weight / 2) if splits > 1 else 0
        work = problem.cycles(*turn, by_inputs=True)
        return planning.duration(splits * math.prod(others), work) + summing

    def sizes(total: int, grain: int) -> list[int]:
        parts = planning.part_sizes(total, grain)
        return sorted({planning.even_part(part, _GRADIENT_CHANNELS, grain) for part in parts})

    return planning.quickest(
        cycles,
        planning.part_sizes(totals[0]),
        sizes(totals[1], _LINE),
        sizes(totals[2], problem.scheme.across),
    )


class _Points:
    """Scratch memory for a matrix at each point, cut into blocks of ``width`` columns.

    One block's matrices follow each other, in the order in which products read them.
    """

    def __init__(self, scheme: _Scheme, rows: Any, columns: Any, width: Any, gap: int = 0) -> None:
        self.width, self.row = width, width + gap
        self.point = round_up(rows * self.row, 2 * _LINE) + _LINE  # an odd number of cache lines
        self._block = scheme.points * self.point
        self._points = range(scheme.points)
        self._start = scratch(ceil_div(columns, width) * self._block + scheme.tile.rows * self.row)

    def at(self, block: Any, row: Any, column: Any = 0) -> Pointer:
        """An item of the first point's matrix."""
        return self._start + block * self._block + row * self.row + column

    def load(self, first: Pointer) -> list[Float]:
        return [first[point * self.point] for point in self._points]

    def store(self, first: Pointer, vectors: Line) -> None:
        for point, vector in enumerate(vectors):
            first[point * self.point] = vector


def _transform_patches(
    to: _Points,
    x: Pointer,
    image: _Image,
    patches: _Patches,
    which: tuple[Int, Int],
    channels: tuple[Any, Any],
    scheme: _Scheme,
    is_result: bool,
) -> None:
    """Fill ``to`` with a row for each patch. ``which`` and ``channels`` are a start and a count."""
    (height, width), transform = (
        (scheme.results, evaluated) if is_result else (scheme.patch, spread)
    )
    movement.clear(blank := local(_MOST_CHANNELS + lanes()), channels[1])
    for i in loop(which[1]):
        n, top, left = patches.origin(which[0] + i, scheme)
        top, left = top - image.top, left - image.left
        corner = x + ((n * image.height + top) * image.width + left) * image.channels + channels[0]
        pixels = [
            where(
                (top + r).within(image.height) & (left + s).within(image.width),
                corner + (r * image.width + s) * image.channels,
                blank,
            )
            for r in range(height)
            for s in range(width)
        ]
        block = Var(0)
        for start, size in blocks(channels[1], to.width):
            for c in loop(0, size, lanes()):
                grid = [pixel[start + c, scheme.count(size, c)] for pixel in pixels]
                to.store(to.at(block.value, i, c), on_both_axes(grid, width, transform, transform))
            block.value += 1


def _multiply_points(
    scheme: _Scheme,
    a: tuple[Pointer, Any, Any, Any],
    b: tuple[Pointer, Any],
    sums: tuple[Pointer, Any],
    rows: Int,
    depth: Int,
    is_first: Any,
    ahead: Callable[[Int], None],
) -> None:
    """Add a product to the sums at each point.

    Each operand is a pointer and its step from point to point. ``a`` also has its steps from row to
    row and in depth. ``ahead(point)`` may ask for memory that will be needed soon.
    """
    tile, (first, point_step, row_step, depth_step) = scheme.tile, a
    for point in loop(scheme.points):
        ahead(point)
        matrix, panel = first + point * point_step, b[0] + point * b[1]
        tiles = ceil_div(rows, tile.rows)
        lines = ceil_div(point_step, tiles * _LINE)
        for number in loop(tiles):
            for line in loop(number * lines, (number + 1) * lines):
                matrix.prefetch(point_step + line * _LINE, level=2)
            top = number * tile.rows
            totals = [[zeros() for _ in range(tile.vectors)] for _ in range(tile.rows)]
            multiply(
                [matrix + (top + i) * row_step for i in range(tile.rows)],
                lambda k: k * depth_step,
                functools.partial(_row_of, panel, tile.vectors),
                depth,
                totals,
            )
            keep(sums[0] + point * sums[1] + top * scheme.across, totals, is_first)


def _row_of(panel: Pointer, vectors: int, k: Int) -> list[Float]:
    return [panel[(k * vectors + j) * lanes()] for j in range(vectors)]


def _filter_rows(first: Pointer, step: Any, count: Any, spare: Pointer) -> list[Pointer]:
    """Where each lane's filter lies, or ``spare`` for those from ``count`` on."""
    rows = [first + i * step for i in range(lanes())]
    return rows if count is None else [where(count > i, x, spare) for i, x in enumerate(rows)]


def _report(flag: Pointer, noughts: Var) -> None:
    """``noughts`` is the sum of all results times 0."""
    with when((noughts.value != 0).any()):
        flag.put(0, 1)


@kernel
def _convolve(
    x: Pointer,
    weight: Pointer,
    y: Pointer,
    flag: Pointer,
    epilogue: Epilogue,
    source: _Image,
    result: _Image,
    patches: _Patches,
    steps: tuple[Int, Int],
    together: Int,
    filters: Int,
    *,
    scheme: _Scheme,
    is_mirrored: bool,
    activation: Activation | None,
) -> None:
    """``steps`` lead from one filter's taps to the next's, and from one input's to the next's."""
    flag.put(0, 0)
    inputs, area = source.channels, math.prod(scheme.taps)
    width = round_up(ceil_div(inputs, ceil_div(inputs, _CHANNELS)), lanes())
    for i, j in parallel(ceil_div(patches.total, together), ceil_div(result.channels, filters)):
        images = _Points(scheme, together, inputs, width)
        weights = _Points(scheme, _CHANNELS, scheme.across, scheme.across)
        sums = _Points(scheme, _PATCHES, scheme.across, scheme.across)
        which = i * together, minimum(together, patches.total - i * together)
        _transform_patches(images, x, source, patches, which, (0, inputs), scheme, is_result=False)
        noughts, pixels = zeros(), local(math.prod(scheme.results) * lanes())
        for left, columns in blocks(minimum(filters, result.channels - j * filters), scheme.across):
            left += j * filters
            for front, depth in blocks(inputs, width):
                for c in loop(depth):
                    for k in loop(0, columns, lanes()):
                        first = weight + (left + k) * steps[0] + (front + c) * steps[1]
                        rows = _filter_rows(first, steps[0], scheme.count(columns, k), weight)
                        taps = load_columns(rows, area)[:: -1 if is_mirrored else 1]
                        points = on_both_axes(taps, scheme.taps[1], evaluated, evaluated)
                        weights.store(weights.at(0, c, k), points)
                is_last = front + depth == inputs
                following = weight + where(is_last, left + columns, left) * steps[0]
                following += where(is_last, 0, front + depth) * steps[1]
                runs = (
                    (width, steps[1], scheme.across)
                    if is_mirrored
                    else (scheme.across, steps[0], width)
                )
                _multiply_points(
                    scheme,
                    (images.at(front // width, 0), images.point, images.row, 1),
                    (weights.at(0, 0), weights.point),
                    (sums.at(0, 0), sums.point),
                    which[1],
                    depth,
                    front == 0,
                    functools.partial(_prefetch_taps, scheme, following, *runs),
                )
            for patch in loop(which[1]):
                n, top, start = patches.origin(which[0] + patch, scheme)
                corner = ((n * result.height + top) * result.width + start) * result.channels + left
                for k in loop(0, columns, lanes()):
                    found = scheme.collected(sums.load(sums.at(0, patch, k)), scheme.results)
                    for position, vector in enumerate(found):
                        pixels[position * lanes()] = vector
                    count = scheme.count(columns, k)
                    for r in loop(minimum(scheme.results[0], result.height - top)):
                        for s in range(scheme.results[1]):
                            with when(start + s < result.width):
                                vector = pixels[(r * scheme.results[1] + s) * lanes()]
                                noughts.value += vector * 0.0
                                at = corner + (r * result.width + s) * result.channels + k
                                y[at, count] = epilogue.applied(
                                    activation, vector, left + k, at, count
                                )
        _report(flag, noughts)


def _prefetch_taps(
    scheme: _Scheme, first: Pointer, runs: Any, step: Any, kernels: Any, point: Int
) -> None:
    """One point's share of so many runs of so many kernels, which lie ``step`` apart."""
    for run in loop(point * runs // scheme.points, (point + 1) * runs // scheme.points):
        for line in loop(0, kernels * math.prod(scheme.taps), _LINE):
            first.prefetch(run * step + line, level=2)


@kernel
def _weight_gradient(
    x: Pointer,
    dy: Pointer,
    parts: Pointer,
    flag: Pointer,
    source: _Image,
    result: _Image,
    patches: _Patches,
    share: Int,
    inputs: Int,
    filters: Int,
    together: Int,
    *,
    scheme: _Scheme,
) -> None:
    """A turn sums a ``share`` of the patches into its own part of one of ``parts``."""
    flag.put(0, 0)
    area, totals = math.prod(scheme.taps), (patches.total, source.channels, result.channels)
    width = round_up(ceil_div(inputs, ceil_div(inputs, _CHANNELS)), lanes())
    step = source.channels * area
    for split, i, j in parallel(*map(ceil_div, totals, (share, inputs, filters))):
        own, these, those = (
            (n * size, minimum(size, total - n * size))
            for n, size, total in zip((split, i, j), (share, inputs, filters), totals, strict=True)
        )
        images = _Points(scheme, together, inputs, width, gap=_LINE)
        gradients = _Points(scheme, together, filters, scheme.across)
        panels = ceil_div(inputs, width) * ceil_div(filters, scheme.across)
        sums = _Points(
            scheme, round_up(_CHANNELS, scheme.tile.rows), panels * scheme.across, scheme.across
        )
        noughts, spare = zeros(), local(area)
        for first, count in blocks(own[1], together):
            which, is_last = (own[0] + first, count), first + count == own[1]
            _transform_patches(images, x, source, patches, which, these, scheme, is_result=False)
            _transform_patches(gradients, dy, result, patches, which, those, scheme, is_result=True)
            panel = Var(0)
            for front, rows in blocks(these[1], width):
                for left, columns in blocks(those[1], scheme.across):
                    kept = sums.at(where(is_last & (first == 0), 0, panel.value), 0)
                    to = parts + (split * result.channels + those[0] + left) * step
                    to += (these[0] + front) * area
                    _multiply_points(
                        scheme,
                        (images.at(front // width, 0), images.point, 1, images.row),
                        (gradients.at(left // scheme.across, 0), gradients.point),
                        (kept, sums.point),
                        rows,
                        count,
                        first == 0,
                        functools.partial(
                            _prefetch_taps, scheme, to, where(is_last, columns, 0), step, rows
                        ),
                    )
                    panel.value += 1
                    for k in loop(0, where(is_last, columns, 0), lanes()):
                        for c in loop(rows):
                            taps = scheme.collected(sums.load(kept + c * sums.row + k), scheme.taps)
                            noughts.value += functools.reduce(
                                lambda t, x: fma(x, 0.0, t), taps, 0.0
                            )
                            corner, live = to + k * step + c * area, scheme.count(columns, k)
                            store_columns(_filter_rows(corner, step, live, spare), taps)
        _report(flag, noughts)
