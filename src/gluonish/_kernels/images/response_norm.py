"""Normalizing each pixel by its squares in the channels nearby."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import shared
from gluonish._kernels.language import (
    Int,
    Pointer,
    elementwise,
    fma,
    loop,
    maximum,
    minimum,
    vectors,
    zeros,
)
from gluonish._kernels.runtime import Out, kernel


def scaled_by_neighbours(x: Any, reach: int, factor: Callable[[Any], Any]) -> Any:
    """``x``, times a JAX function of the sum of its squares within ``reach`` on the second axis."""
    batch, channels, *image = x.shape
    planes, pixels = batch * channels, math.prod(image)
    sizes = planes, channels, pixels, reach, rows_per_turn(planes, pixels)
    return _scale(x, Out(*x.shape), *sizes, factor=factor)


@kernel
def _scale(
    x: Pointer,
    y: Pointer,
    planes: Int,
    channels: Int,
    pixels: Int,
    reach: Int,
    part: Int,
    *,
    factor: Callable[[Any], Any],
) -> None:
    for plane in shared(planes, part):
        start = plane - plane % channels
        first, last = maximum(plane - reach, start), minimum(plane + reach + 1, start + channels)
        for i, count in vectors(pixels):
            squares = zeros()
            for other in loop(first, last):
                neighbour = x[other * pixels + i, count]
                squares.value = fma(neighbour, neighbour, squares.value)
            at = plane * pixels + i, count
            y[at] = x[at] * elementwise(factor, squares.value)
