"""The convolution itself, which with a mirrored weight is also the gradient of its input."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._kernels.common import planning
from gluonish._kernels.common.epilogues import Activation, Epilogue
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
from gluonish._kernels.images.winograd.transforms import evaluated, on_both_axes
from gluonish._kernels.language import (
    SCRATCH_BYTES,
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    lanes,
    load_columns,
    local,
    loop,
    maximum,
    minimum,
    parallel,
    round_up,
    when,
    where,
    while_,
    zeros,
)
from gluonish._kernels.runtime import Out, kernel


class Layout(enum.Enum):
    """How the weight is read."""

    PLAIN = enum.auto()
    MIRRORED = enum.auto()  # with its taps reversed, and its inputs and filters exchanged
    PREPACKED = (
        enum.auto()
    )  # as for the direct convolution; transformed it would be four times as large


def convolved(
    problem: Problem,
    x: Any,
    weight: Any,
    shape: Sequence[int],
    epilogue: Epilogue,
    activation: Activation | None,
    layout: Layout,
) -> Any:
    """The result, and a flag that is set if any of it was not finite before the epilogue."""
    source, result, patches, scheme, _ = problem
    inputs, filters, rows = source.channels, result.channels, scheme.tile.rows
    room = SCRATCH_BYTES // 8 // (scheme.points * round_up(inputs, CHANNELS))
    most = max(min(PATCHES, room) // rows, 1) * rows
    estimate = problem.estimator()

    def cycles(count: int, width: int) -> float:
        turns = ceil_div(patches.total, count) * ceil_div(filters, width)
        return planning.duration(turns, estimate(count, inputs, width))

    counts = {planning.even_part(n, most, rows) for n in planning.part_sizes(patches.total, rows)}
    turn = planning.quickest(cycles, sorted(counts), planning.part_sizes(filters, scheme.panel))
    outputs = Out(*shape), Out(1, dtype=np.int32)
    settings = {"scheme": scheme, "layout": layout, "activation": activation}
    return _convolve(x, weight, *outputs, epilogue, source, result, patches, *turn, **settings)


@kernel
def _convolve(
    x: Pointer,
    weight: Pointer,
    y: Pointer,
    flag: Pointer,
    epilogue: Epilogue,
    source: Image,
    result: Image,
    patches: Patches,
    together: Int,
    filters: Int,
    *,
    scheme: Scheme,
    layout: Layout,
    activation: Activation | None,
) -> None:
    inputs, width, area = source.channels, block_width(source.channels), scheme.area
    is_mirrored, is_prepacked = layout is Layout.MIRRORED, layout is Layout.PREPACKED
    to_filter, to_input = (area, result.channels * area) if is_mirrored else (inputs * area, area)
    to_input *= lanes() if is_prepacked else 1

    def transform_weights(to: points.Matrices, these: Span, those: Span) -> None:
        for c in loop(these.count):
            for k in loop(0, those.count, lanes()):
                first = weight + (those.start + k) * to_filter + (these.start + c) * to_input
                if is_prepacked:
                    taps = [first[tap * lanes()] for tap in range(area)]
                else:
                    count = scheme.lanes_from(those.count, k)
                    taps = load_columns(points.filters_from(first, to_filter, count, weight), area)
                taps = taps[::-1] if is_mirrored else taps
                to.store(c, k, on_both_axes(taps, scheme.taps[1], evaluated, evaluated))

    def weights_from(front: Any, left: Any) -> Taps:
        first = weight + left * to_filter + front * to_input
        if is_mirrored:
            return Taps(first, width, to_input, scheme.panel)
        together = lanes() if is_prepacked else 1
        return Taps(first, scheme.panel // together, to_filter * together, width * together)

    def store(sums: points.Matrices, row: Int, patch: Int, occupied: Int, those: Span) -> None:
        n, top, left = patches.origin(patch, scheme, result)
        down, along = scheme.results
        found, window = local(down * along * lanes()), _window_bits(scheme)
        for k in loop(0, those.count, lanes()):
            for i, vector in enumerate(scheme.collected(sums.load(scheme, row, k), scheme.results)):
                found[i * lanes()] = vector
            count, channel = scheme.lanes_from(those.count, k), those.start + k
            for r in loop(minimum(down, result.height - top)):
                for s in range(along):
                    with when(left + s < result.width):
                        vector = found[(r * along + s) * lanes()]
                        noughts.value += vector * 0.0
                        vector = where(occupied >> r * scheme.patch[1] + s & window != 0, vector, 0)
                        at = result.pixel(n, top + r, left + s) + channel
                        y[at, count] = epilogue.applied(activation, vector, channel, at, count)

    flag.put(0, 0)
    for i, j in parallel(ceil_div(patches.total, together), ceil_div(result.channels, filters)):
        images = points.allocate(scheme, together, width, ceil_div(inputs, width))
        weights = points.allocate(scheme, CHANNELS, scheme.panel)(0)
        sums = points.allocate(scheme, PATCHES, scheme.panel)(0)
        which = Span(i * together, minimum(together, patches.total - i * together))
        noughts, occupied = zeros(), local(PATCHES, "i64")
        Transformer(x, source, patches, scheme).fill(images, width, which, Span(0, inputs))
        for row in loop(which.count):
            occupied.put(
                row, _occupied(x, source, patches.origin(which.start + row, scheme, source), scheme)
            )
        for left, columns in blocks(minimum(filters, result.channels - j * filters), scheme.panel):
            those = Span(j * filters + left, columns)
            for front, depth in blocks(inputs, width):
                transform_weights(weights, Span(front, depth), those)
                is_last = front + depth == inputs
                following = (
                    where(is_last, 0, front + depth),
                    those.start + where(is_last, columns, 0),
                )
                operands = images(front // width), weights, sums, which.count, depth
                points.multiply_points(scheme, *operands, front == 0, weights_from(*following))
            for row in loop(which.count):
                store(sums, row, which.start + row, occupied.item(row), those)
        points.report(flag, noughts)


def _occupied(x: Pointer, image: Image, origin: tuple[Int, Int, Int], scheme: Scheme) -> Int:
    """A bit for each pixel of a patch that is not all zeros.

    Where a window holds only zeros, the result must be exactly 0 and not the transforms' rounding
    error, or a ReLU would pass gradients through the blank background of a picture.
    """
    (n, top, left), (down, along), bits = origin, scheme.patch, Var(0)

    def holds_any(pixel: Pointer) -> Any:
        start, is_found = Var(0), Var(False)
        with while_(lambda: ~is_found.value & (start.value < image.channels)):
            is_found.value = (
                pixel[start.value, scheme.lanes_from(image.channels, start.value)] != 0
            ).any()
            start.value += lanes()
        return is_found.value

    for r in loop(maximum(-top, 0), minimum(down, image.height - top)):
        for s in loop(maximum(-left, 0), minimum(along, image.width - left)):
            bits.value |= (
                holds_any(x + image.pixel(n, top + r, left + s)).to("i64") << r * along + s
            )
    return bits.value


def _window_bits(scheme: Scheme) -> int:
    """Those of the pixels in a patch's first window."""
    return sum(1 << r * scheme.patch[1] + s for r, s in np.ndindex(scheme.taps))
