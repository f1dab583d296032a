"""Moving numbers between floats and integers, and between integers of other kinds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gluonish._kernels.common import movement
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import runs, shared
from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    Unsigned,
    Var,
    across,
    ceil_div,
    lanes,
    loop,
    maximum,
    minimum,
    splat,
    vector,
    vectors,
    where,
)
from gluonish._kernels.language.values import intrinsic
from gluonish._kernels.runtime import Out, kernel
from gluonish._ops.quantized.ranges import FLOAT32, INT8, INT32, LEAST_RANGE, UINT8, bounds

_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in the lowest bits


def widened(x: Any, dtype: np.dtype, element: str = "float") -> Any:
    """Inside a kernel, numbers of ``dtype`` as wider ones."""
    return (Unsigned.of(x) if dtype == UINT8 else x).to(element)


def narrowed(x: Float, dtype: np.dtype) -> Any:
    """Inside a kernel, floats in ``dtype``, as ``ranges.as_type`` gives them."""
    if dtype == FLOAT32:
        return x
    least, most = bounds(dtype)
    x = where(x > least, x, least)
    x = where(x < most, x, most)
    if dtype == INT32:
        return intrinsic("roundeven", x).to("i32")
    return (x + _ROUNDER).view("i32").to("i8")


def _each(to: Pointer, source: Pointer, count: Any, function: Callable[[Any], Any]) -> None:
    wide = 4 * lanes()
    whole = count // wide * wide
    for start, stop, width in (0, whole, wide), (whole, count, 1):
        for i in loop(start, stop, width):
            to.put(i, function(source.item(i, width)))


class Rescaling(NamedTuple):
    """From numbers of one dtype, by way of floats, to those of another."""

    source: np.dtype
    dtype: np.dtype

    def copy(self, to: Pointer, source: Pointer, count: Any, by: Pointer | None) -> None:
        factor = 1.0 if by is None else by.item()
        _each(to, source, count, lambda x: narrowed(widened(x, self.source) * factor, self.dtype))


class Shifting(NamedTuple):
    """From bytes to the integers that a dot product takes. Bytes of the other sign move by 128."""

    source: np.dtype
    dtype: np.dtype

    @property
    def zero(self) -> int:
        """What 0 becomes."""
        return {(INT8, UINT8): 128, (UINT8, INT8): -128}.get(self, 0)

    def copy(self, to: Pointer, source: Pointer, count: Any, by: None = None) -> None:
        flip = -128 if self.zero else 0
        _each(to, source, count, lambda x: widened(x ^ flip, self.source, to.items))

    def clear(self, to: Pointer, count: Any) -> None:
        movement.clear(to, count, -128 if self.zero else 0)


def extremes(x: Any, is_symmetric: bool) -> Any:
    """What ``ranges.range_of`` gives for floats."""
    part = rows_per_turn(x.size, 1, 64)
    parts = Out(ceil_div(x.size, part), 2)
    return tuple(_extremes(x, Out(1), Out(1), parts, x.size, part, int(is_symmetric))[:2])


@kernel
def _extremes(
    x: Pointer, low: Pointer, high: Pointer, parts: Pointer, size: Int, part: Int, is_symmetric: Int
) -> None:
    def extremes_of(numbers: Pointer, count: Int, width: int) -> list[Any]:
        least, most = (Var(splat(numbers.item(), width)) for _ in range(2))
        for i in loop(0, count, width):
            found = numbers.item(minimum(i, count - width), width)  # the last overlaps another
            least.value, most.value = minimum(least.value, found), maximum(most.value, found)
        return [least.value, most.value]

    for start, stop in runs(size, part):
        first = minimum(start, size - 4 * lanes())
        least, most = extremes_of(x + first, stop - first, 4 * lanes())
        parts.put(start // part * 2, vector([across(least, minimum), across(most, maximum)]))
    least, most = extremes_of(parts, ceil_div(size, part) * 2, 1)
    high.put(0, where(is_symmetric != 0, maximum(-least, most), most))
    low.put(0, where(is_symmetric != 0, -high.item(), least))


def by_rows(x: Any) -> Any:
    """What ``ranges.quantize_rows`` gives."""
    rows, width = x.size // x.shape[-1], x.shape[-1]
    results = Out(*x.shape, dtype=INT8), Out(*x.shape[:-1], 1)
    return tuple(_quantize_rows(x, *results, rows, width, rows_per_turn(rows, width)))


@kernel
def _quantize_rows(
    x: Pointer, y: Pointer, steps: Pointer, rows: Int, width: Int, part: Int
) -> None:
    for row in shared(rows, part):
        # As integers, magnitudes keep their order, and NaN is the largest.
        bits = Var(splat(LEAST_RANGE).view("i32"))
        for at in vectors(width):
            bits.value = maximum(bits.value, abs((x + row * width)[at]).view("i32"))
        largest = across(bits.value, maximum).view("float")
        steps.put(row, largest * (1 / 127))
        scale = 127.0 / largest
        _each(y + row * width, x + row * width, width, lambda x, by=scale: narrowed(x * by, INT8))  # type: ignore[misc]


def converted(x: Any, by: Any, how: Rescaling | Shifting) -> Any:
    """``x`` in another dtype, times the one number of ``by`` if that is not None."""
    part = rows_per_turn(x.size, 1, 64)
    return _convert(x, by, Out(*x.shape, dtype=how.dtype), x.size, part, how=how)


@kernel
def _convert(x: Pointer, by: Any, y: Pointer, size: Int, part: Int, *, how: Any) -> None:
    for start, stop in runs(size, part):
        how.copy(y + start, x + start, stop - start, by)
