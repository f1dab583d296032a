"""The gradient of the weight: at each point, a product that sums over the patches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._kernels.common import movement, planning
from gluonish._kernels.images.winograd import points
from gluonish._kernels.images.winograd.points import Span, Taps, Transformer
from gluonish._kernels.images.winograd.problem import (
    CHANNELS,
    PATCHES,
    Image,
    Patches,
    Problem,
    Scheme,
    block_width,
)
from gluonish._kernels.language import (
    LINE,
    Int,
    Pointer,
    blocks,
    ceil_div,
    fma,
    lanes,
    local,
    loop,
    minimum,
    parallel,
    round_up,
    store_columns,
    when,
    where,
    zeros,
)
from gluonish._kernels.runtime import Out, kernel

_MOST_CHANNELS = 128  # of inputs, and of filters, whose sums fit in scratch memory


class _Sizes(NamedTuple):
    patches: Any
    inputs: Any
    filters: Any


def weight_gradient(problem: Problem, x: Any, dy: Any, shape: Sequence[int]) -> tuple[Any, Any]:
    """The gradient, and a flag that is set if any of it is not finite."""
    source, result, patches, scheme, _ = problem
    totals = _Sizes(patches.total, source.channels, result.channels)
    estimate, size = problem.estimator(), math.prod(shape)

    def cycles(count: int, inputs: int, filters: int) -> float:
        splits = ceil_div(totals.patches, count)
        turns = splits * ceil_div(totals.inputs, inputs) * ceil_div(totals.filters, filters)
        summing = planning.duration(2, splits * size / 2) if splits > 1 else 0
        return planning.duration(turns, estimate(count, inputs, filters)) + summing

    def channels(total: int, grain: int) -> list[int]:
        sizes = planning.part_sizes(total, grain)
        return sorted({planning.even_part(size, _MOST_CHANNELS, grain) for size in sizes})

    choices = channels(totals.inputs, LINE), channels(totals.filters, scheme.panel)
    turn = _Sizes(*planning.quickest(cycles, planning.part_sizes(totals.patches), *choices))
    outputs = (
        movement.in_parts(ceil_div(totals.patches, turn.patches), shape),
        Out(1, dtype=np.int32),
    )
    sizes = source, result, patches, turn, planning.even_part(turn.patches, PATCHES)
    parts, flag = _weight_gradient(x, dy, *outputs, *sizes, scheme=scheme)
    return movement.summed(parts, shape), flag


@kernel
def _weight_gradient(
    x: Pointer,
    dy: Pointer,
    parts: Pointer,
    flag: Pointer,
    source: Image,
    result: Image,
    patches: Patches,
    turn: _Sizes,
    together: Int,
    *,
    scheme: Scheme,
) -> None:
    """Each share of the patches is summed into one of ``parts``."""
    totals, area = _Sizes(patches.total, source.channels, result.channels), scheme.area
    width, to_filter = block_width(turn.inputs), source.channels * area
    fronts, panels = ceil_div(turn.inputs, width), ceil_div(turn.filters, scheme.panel)

    def store(to: Pointer, sums: points.Matrices, rows: Int, columns: Int) -> None:
        for k in loop(0, columns, lanes()):
            for c in loop(rows):
                taps = scheme.collected(sums.load(scheme, c, k), scheme.taps)
                noughts.value = fma(sum(taps[1:], taps[0]), 0.0, noughts.value)
                first, count = to + k * to_filter + c * area, scheme.lanes_from(columns, k)
                store_columns(points.filters_from(first, to_filter, count, local(area)), taps)

    flag.put(0, 0)
    for indices in parallel(*map(ceil_div, totals, turn)):
        own, these, those = (
            Span(n * size, minimum(size, total - n * size))
            for n, size, total in zip(indices, turn, totals, strict=True)
        )
        images = points.allocate(scheme, together, width, fronts, gap=LINE)
        gradients = points.allocate(scheme, together, scheme.panel, panels)
        sums = points.allocate(
            scheme, round_up(CHANNELS, scheme.tile.rows), scheme.panel, fronts * panels
        )
        part = parts + (indices[0] * result.channels + those.start) * to_filter + these.start * area
        noughts = zeros()
        for first, count in blocks(own.count, together):
            which, is_last = Span(own.start + first, count), first + count == own.count
            Transformer(x, source, patches, scheme).fill(images, width, which, these)
            Transformer(dy, result, patches, scheme, True).fill(
                gradients, scheme.panel, which, those
            )
            for front, rows in blocks(these.count, width):
                for left, columns in blocks(those.count, scheme.panel):
                    i, j, to = (
                        front // width,
                        left // scheme.panel,
                        part + left * to_filter + front * area,
                    )
                    kept = sums(where(is_last & (first == 0), 0, i * panels + j))
                    ahead = Taps(to, where(is_last, columns, 0), to_filter, rows)
                    operands = images(i).transposed(), gradients(j), kept, rows, count
                    points.multiply_points(scheme, *operands, first == 0, ahead)
                    with when(is_last):
                        store(to, kept, rows, columns)
        points.report(flag, noughts)
