"""Convolutions on bytes in which each channel has one filter of its own."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._kernels.common import indexing
from gluonish._kernels.common.indexing import Axes, length, repeat_last, tabulate
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import runs
from gluonish._kernels.images.windows import Window
from gluonish._kernels.integers.conversion import Shifting, widened
from gluonish._kernels.integers.finishing import Finish, Finishing
from gluonish._kernels.integers.product import axes_of, framed
from gluonish._kernels.language import (
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    lanes,
    local,
    loop,
    scratch,
    splat,
    when,
)
from gluonish._kernels.language.values import as_value
from gluonish._kernels.runtime import Out, kernel

_TOGETHER = 4  # pixels


def depthwise(x: Any, taps: Any, finish: Finish, window: Window, finishing: Finishing) -> Any:
    """The result for ``x`` of shape (batch, *window.size, channels), and a weight (tap, channel)."""
    channels, width = x.shape[-1], 2 * lanes()
    image = framed(x, window, Shifting(x.dtype, x.dtype), ceil_div(-channels % width, channels))
    windows, within = (indexing.merged(axes) for axes in axes_of(window, len(x), image.shape))
    part = rows_per_turn(length(windows), 4 * channels, _TOGETHER)
    y = Out(len(x), *window.counts, channels, dtype=finishing.dtype)
    axes = indexing.filled(windows), indexing.filled(within)
    return _depthwise(image, taps, finish, y, *axes, channels, part, dtype=x.dtype, how=finishing)


@kernel
def _depthwise(
    x: Pointer,
    taps: Pointer,
    finish: Finish,
    y: Pointer,
    windows: Axes,
    within: Axes,
    channels: Int,
    part: Int,
    *,
    dtype: np.dtype,
    how: Finishing,
) -> None:
    area, width = length(within), 2 * lanes()
    for first, last in runs(length(windows), part):
        starts, tap_starts = scratch(part + _TOGETHER, "i64"), scratch(area, "i64")
        weights, sums = scratch(area * width, "i16"), local(_TOGETHER * width, "i32")
        tabulate(windows, first, last - first, a=starts)
        repeat_last(starts, last - first, _TOGETHER)
        tabulate(within, as_value(0), area, a=tap_starts)
        for channel, count in blocks(channels, width):
            for tap in loop(area):
                source = taps + tap * channels + channel
                with when(count == width):
                    weights.put(tap * width, source.item(0, width).to("i16"))
                for i in loop(count % width):
                    weights.put(tap * width + i, source.item(i).to("i16"))
            store = how.storer(finish, y, channels, channel, count, width)
            for top, height in blocks(last - first, _TOGETHER):
                pixels = [x + channel + starts.item(top + i) for i in range(_TOGETHER)]
                totals = [Var(splat(as_value(0, "i32"), width)) for _ in pixels]
                for tap in loop(area):
                    weight, offset = weights.item(tap * width, width), tap_starts.item(tap)
                    for pixel, total in zip(pixels, totals, strict=True):
                        # The product of two bytes fits 16 bits.
                        term = widened(pixel.item(offset, width), dtype, "i16") * weight
                        total.value += term.to("i32")
                for k, total in enumerate(totals):
                    sums.put(k * width, total.value)
                for i in loop(height):
                    store(sums.item(i * width, width), first + top + i)
