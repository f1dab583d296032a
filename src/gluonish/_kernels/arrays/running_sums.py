"""Running sums, which are kept in float64, and the search among them that draws a class."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gluonish._kernels.common.movement import clear
from gluonish._kernels.common.planning import even_part, rows_per_turn
from gluonish._kernels.common.turns import runs, shared
from gluonish._kernels.language import (
    SCRATCH_BYTES,
    Int,
    Pointer,
    Var,
    ceil_div,
    lanes,
    loop,
    maximum,
    minimum,
    scratch,
    vectors,
    where,
    while_,
)
from gluonish._kernels.language.values import as_value
from gluonish._kernels.runtime import Out, kernel, threads

MOST_CLASSES = SCRATCH_BYTES // 8
_STRIP = 2048  # columns, whose totals stay in the first cache


def cumsum(x: Any, axis: int, reverse: bool = False) -> Any:
    """The sums up to each position on an axis, or from it on."""
    stack, length = math.prod(x.shape[:axis]), x.shape[axis]
    width = x.size // (stack * length)
    first, step = ((length - 1) * width, -width) if reverse else (0, width)
    y = Out(*x.shape)
    if width == 1:
        return _along_lines(x, y, stack, length, first, step, rows_per_turn(stack, length))
    strip = even_part(width, min(_STRIP, ceil_div(width * stack, threads())), lanes())
    part = rows_per_turn(stack * ceil_div(width, strip), length * strip)
    return _down_columns(x, y, stack, length, width, first, step, strip, part)


@kernel
def _along_lines(
    x: Pointer, y: Pointer, lines: Int, length: Int, first: Int, step: Int, part: Int
) -> None:
    for line in shared(lines, part):
        total = Var(as_value(0, "double"))
        for i in loop(length):
            at = line * length + first + i * step
            total.value += x.item(at).to("double")
            y.put(at, total.value.to("float"))


@kernel
def _down_columns(
    x: Pointer,
    y: Pointer,
    stack: Int,
    length: Int,
    width: Int,
    first: Int,
    step: Int,
    strip: Int,
    part: Int,
) -> None:
    strips = ceil_div(width, strip)
    for start, stop in runs(stack * strips, part):
        totals = scratch(strip, "double")
        for task in loop(start, stop):
            matrix, left = task // strips, task % strips * strip
            clear(totals, strip)
            for row in loop(length):
                origin = matrix * length * width + first + row * step + left
                for i, count in vectors(minimum(strip, width - left)):
                    totals[i] = total = totals[i] + x[origin + i, count].to("double")
                    y[origin + i, count] = total.to("float")


def quantiles(weights: Any, shares: Any) -> Any:
    """For each share, the position at which its row of weights passes that share of its total."""
    classes, count = weights.shape[-1], shares.shape[-1]
    rows, found = weights.size // classes, Out(*shares.shape, dtype=np.int32)
    return _search(weights, shares, found, rows, classes, count, rows_per_turn(rows, classes))


@kernel
def _search(
    weights: Pointer, shares: Pointer, y: Pointer, rows: Int, classes: Int, count: Int, part: Int
) -> None:
    for start, stop in runs(rows, part):
        ends = scratch(classes, shares.items)
        for row in loop(start, stop):
            total, end = Var(as_value(0, "double")), Var(as_value(0, ends.items))
            for i in loop(classes):
                weight = weights.item(row * classes + i).to("double")
                total.value += weight
                end.value = maximum(end.value, where(weight > 0, total.value.to(ends.items), 0))
                ends.put(i, end.value)
            for i in loop(row * count, (row + 1) * count):
                y.put(i, _bisect(ends, classes - 1, shares.item(i) * end.value).to("i32"))


def _bisect(ascending: Pointer, count: Int, value: Any) -> Int:
    """How many are no greater than the value."""
    low, high = Var(0), Var(count)
    with while_(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        is_past = ascending.item(middle) <= value
        low.value = where(is_past, middle + 1, low.value)
        high.value = where(is_past, high.value, middle)
    return low.value
