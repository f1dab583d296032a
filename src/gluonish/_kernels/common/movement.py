"""Kernels that move floats: transposing, padding and cropping, and summing along a first axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from gluonish._kernels.common.indexing import coordinates
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import runs, shared
from gluonish._kernels.language import (
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    lanes,
    load_columns,
    loop,
    maximum,
    minimum,
    store_columns,
    vectors,
    when,
    where,
)
from gluonish._kernels.language.values import BYTES, call
from gluonish._kernels.runtime import InPlace, Out, kernel

_SQUARE = 64  # rows and columns that are transposed together, within the first cache


def copy(to: Pointer, source: Pointer, count: Any) -> None:
    """Inside a kernel, copy so many items."""
    call("llvm.memcpy.p0.p0.i64", to, source, count * BYTES[to.items], False)


def clear(to: Pointer, count: Any, byte: int = 0) -> None:
    """Inside a kernel, set so many items to zero, or else each of their bytes to ``byte``."""
    call("llvm.memset.p0.i64", to, Int(str(byte), "i8"), count * BYTES[to.items], False)


def zeros(*shape: int, after: Any) -> Any:
    """A new array of zeros, which a program makes no sooner than the array ``after``."""
    size = math.prod(shape)
    return _clear(after, Out(*shape), size, rows_per_turn(size, 1, lanes()))


@kernel
def _clear(after: Pointer, y: Pointer, size: Int, part: Int) -> None:
    for start, stop in runs(size, part):
        clear(y + start, stop - start)


def in_parts(count: int, shape: Sequence[int]) -> Out:
    """Room for so many terms of a sum of this shape, for ``summed``."""
    return Out(*([count] if count > 1 else []), *shape)


def summed(parts: Any, shape: Sequence[int]) -> Any:
    """The sum of those. A lone term needs no reshaping, which could cost XLA a copy."""
    return parts if parts.ndim == len(shape) else total(parts)


def total(x: Any) -> Any:
    """The sum over the first axis, in its order."""
    if len(x) == 1:
        return x.reshape(x.shape[1:])
    size = math.prod(x.shape[1:])
    return _total(x, Out(*x.shape[1:]), len(x), size, rows_per_turn(size, len(x), lanes()))


@kernel
def _total(x: Pointer, y: Pointer, terms: Int, size: Int, part: Int) -> None:
    for first, stop in runs(size, part):
        for i, count in vectors(stop - first):
            found = Var(x[first + i, count])
            for term in loop(1, terms):
                found.value += x[term * size + first + i, count]
            y[first + i, count] = found.value


def transposed(x: Any, rows: int, columns: int, shape: Sequence[int]) -> Any:
    """An array of this shape, from ``x`` as a stack of matrices that are each transposed."""
    if rows == 1 or columns == 1:
        return x.reshape(shape)
    squares = x.size // (rows * columns) * ceil_div(rows, _SQUARE) * ceil_div(columns, _SQUARE)
    part = rows_per_turn(squares, x.size // squares)
    few = rows if rows < lanes() else None
    return _transpose(x, Out(*shape), rows, columns, squares, part, few_rows=few)


@kernel
def _transpose(
    x: Pointer,
    y: Pointer,
    rows: Int,
    columns: Int,
    squares: Int,
    part: Int,
    *,
    few_rows: int | None,
) -> None:
    for square in shared(squares, part):
        rest, j = divmod(square, ceil_div(columns, _SQUARE))
        matrix, i = divmod(rest, ceil_div(rows, _SQUARE))
        i, j, start = i * _SQUARE, j * _SQUARE, matrix * rows * columns
        width, source, to = minimum(_SQUARE, columns - j), x + start + j, y + start + j * rows
        if few_rows:
            for k, count in vectors(width):
                found = [source[row * columns + k, count] for row in range(few_rows)]
                if count is None:
                    store_columns([to + (k + n) * few_rows for n in range(lanes())], found)
                    continue
                for n in loop(count):
                    for row, vector in enumerate(found):
                        to.put((k + n) * few_rows + row, vector.lane(n))
        else:
            for first, _ in blocks(minimum(_SQUARE, rows - i), lanes()):
                row = minimum(i + first, rows - lanes())  # the last overlaps the one before
                sources = [source + (row + n) * columns for n in range(lanes())]
                transpose_strip(to + row, rows, sources, width)


def transpose_strip(to: Pointer, stride: Any, rows: Sequence[Pointer], count: Any) -> None:
    """Inside a kernel, store ``count`` columns of a matrix with a row for each lane, ``stride`` apart."""
    whole = count // 4 * 4
    for start, stop, step in ((0, whole, 4), (whole, count, 1)):
        for k in loop(start, stop, step):
            for i, column in enumerate(load_columns([row + k for row in rows], step)):
                to[(k + i) * stride] = column


class _Span(NamedTuple):
    """An axis whose ``source`` items start ``before`` into its ``size``, or else are cut by that."""

    size: Any
    source: Any
    before: Any


_MOST_SPANS = 6


class Moving(Protocol):
    """A hashable way to move items into an array of another ``dtype``, inside a kernel."""

    @property
    def dtype(self) -> np.dtype: ...

    def copy(self, to: Pointer, source: Pointer, count: Any) -> None: ...

    def clear(self, to: Pointer, count: Any) -> None: ...


def reframed(
    x: Any, shape: Sequence[int], before: Sequence[int], moving: Moving | None = None
) -> Any:
    """An array of zeros of this shape, with ``x`` laid on it from ``before`` on, which may be negative."""
    spans: list[_Span] = []
    for span in map(_Span, shape, x.shape, before):
        if spans and span.size == span.source and not span.before:
            spans[-1] = _Span(*(number * span.size for number in spans[-1]))
        else:
            spans.append(span)
    if all(span.size == span.source and not span.before for span in spans):
        return x
    spans = [_Span(1, 1, 0)] * (_MOST_SPANS - len(spans)) + spans
    planes = math.prod(span.size for span in spans[:-2])
    rows = rows_per_turn(planes * spans[-2].size, spans[-1].size)
    y = Out(*shape, dtype=(moving or x).dtype)
    return _reframe(x, y, tuple(spans), rows, moving=moving)


@kernel
def _reframe(
    x: Pointer, y: Pointer, spans: Sequence[_Span], part: Int, *, moving: Moving | None
) -> None:
    move, blank = (moving.copy, moving.clear) if moving else (copy, clear)
    *outer, down, along = spans
    rows = math.prod(span.size for span in spans[:-1])
    for first, last in runs(rows, part):
        start = minimum(maximum(along.before, 0), along.size)
        stop = maximum(minimum(along.before + along.source, along.size), start)
        for plane in loop(first // down.size, ceil_div(last, down.size)):
            source, is_inside = 0, True
            for span, index in zip(outer, coordinates(outer, plane), strict=True):  # type: ignore[arg-type]
                source = source * span.source + index - span.before
                is_inside &= (index - span.before).within(span.source)
            top = plane * down.size
            for row in loop(maximum(first - top, 0), minimum(last - top, down.size)):
                to = y + (top + row) * along.size
                has_source = is_inside & (row - down.before).within(down.source)
                end = where(has_source, stop, 0)
                with when(has_source):
                    with when(start > 0):
                        blank(to, start)
                    line = (source * down.source + row - down.before) * along.source
                    move(to + start, x + line + start - along.before, stop - start)
                with when(end < along.size):
                    blank(to + end, along.size - end)


def overwritten(x: Any, source: Any) -> Any:
    """``source``, in the memory of ``x``. Under ``only_if`` that chooses between the two."""
    return _overwrite(source, InPlace(x), x.size, rows_per_turn(x.size, 1, lanes()))


@kernel
def _overwrite(x: Pointer, y: Pointer, size: Int, part: Int) -> None:
    for start, stop in runs(size, part):
        copy(y + start, x + start, stop - start)
