"""Solving triangular systems and factoring into triangles, for matrices that fit in the cache."""

from __future__ import annotations

import math
from typing import Any

from gluonish._kernels.common.movement import clear, copy, transposed
from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    Var,
    across,
    ceil_div,
    fma,
    lanes,
    loop,
    parallel,
    scratch,
    vectors,
    when,
    where,
    zeros,
)
from gluonish._kernels.language.functions import copysign, sqrt
from gluonish._kernels.language.values import as_value
from gluonish._kernels.runtime import Out, kernel

LONGEST_SIDE = 256
_VECTORS = 8  # of columns that are solved together


def _flipped(x: Any) -> Any:
    *stack, rows, columns = x.shape
    return transposed(x, rows, columns, (*stack, columns, rows))


def solve(
    a: Any, b: Any, *, left_side: bool, lower: bool, transpose_a: bool, unit_diagonal: bool
) -> Any:
    """The ``x`` of ``a @ x = b``, or else of ``x @ a = b``. Only one triangle of ``a`` is read."""
    if not left_side:
        options = {"lower": lower, "transpose_a": not transpose_a, "unit_diagonal": unit_diagonal}
        return _flipped(solve(a, _flipped(b), left_side=True, **options))
    *stack, side, width = b.shape
    steps = (1, side) if transpose_a else (side, 1)
    order = (0, 1) if lower != transpose_a else (side - 1, -1)
    sizes = math.prod(stack), side, width
    return _substitute(a, b, Out(*b.shape), sizes, steps, order, divides=not unit_diagonal)


@kernel
def _substitute(
    a: Pointer,
    b: Pointer,
    x: Pointer,
    sizes: tuple[Int, ...],
    steps: tuple[Int, Int],
    order: tuple[Int, Int],
    *,
    divides: bool,
) -> None:
    (stack, side, width), (first, direction), strip = sizes, order, _VECTORS * lanes()
    for matrix, part in parallel(stack, ceil_div(width, strip)):
        solved = scratch(side * strip)
        offsets = range(0, strip, lanes())
        for i in loop(side):
            row = first + i * direction
            factors = a + matrix * side * side + row * steps[0]
            start, left = (matrix * side + row) * width + part * strip, width - part * strip
            rest = [Var(b[start + j, left - j]) for j in offsets]
            for k in loop(i):
                factor = -factors.item((first + k * direction) * steps[1])
                for j, total in zip(offsets, rest, strict=True):
                    total.value = fma(factor, solved[k * strip + j], total.value)
            for j, total in zip(offsets, rest, strict=True):
                found = total.value / factors.item(row * steps[1]) if divides else total.value
                solved[i * strip + j] = x[start + j, left - j] = found


def qr(a: Any) -> tuple[Any, Any]:
    """The reduced factors of matrices no wider than tall, by Householder's method, with LAPACK's signs."""
    *stack, rows, columns = a.shape
    factors = Out(*stack, columns, rows), Out(*stack, columns, columns)
    q, lower = _factor_rows(_flipped(a), *factors, math.prod(stack), columns, rows)
    return _flipped(q), _flipped(lower)


@kernel
def _factor_rows(
    a: Pointer, q: Pointer, lower: Pointer, stack: Int, rows: Int, length: Int
) -> None:
    stride = length + lanes()  # zeros after each row make its last vector whole
    for matrix in parallel(stack):
        work, basis, scales = scratch(rows * stride), scratch(rows * stride), scratch(rows)
        clear(work, rows * stride)
        clear(basis, rows * stride)
        for i in loop(rows):
            copy(work + i * stride, a + (matrix * rows + i) * length, length)
            basis.put(i * stride + i, 1.0)
        for i in loop(rows):
            mirror, found = work + i * stride + i, lower + (matrix * rows + i) * rows
            copy(found, work + i * stride, i)
            clear(found + i, rows - i)
            diagonal, scale = _make_mirror(mirror, length - i)
            found.put(i, diagonal)
            scales.put(i, scale)
            _reflect(mirror + stride, rows - i - 1, stride, mirror, scale, length - i)
        for done in loop(rows):
            i = rows - 1 - done
            corner = i * stride + i
            _reflect(basis + corner, rows - i, stride, work + corner, scales.item(i), length - i)
        for i in loop(rows):
            copy(q + (matrix * rows + i) * length, basis + i * stride, length)


def _make_mirror(x: Pointer, length: Int) -> tuple[Float, Float]:
    """Turn ``x`` into the ``v`` for which ``I - scale * v v'`` takes it to its first axis.

    Gives its image's first element, and ``scale``. Squares are float64, so that none overflows.
    """
    squares, head = Var(as_value(0, "double")), x.item().to("double")
    for i in loop(1, length):
        squares.value = fma(x.item(i).to("double"), x.item(i).to("double"), squares.value)
    is_done = squares.value == 0
    image = where(is_done, head, -copysign(sqrt(fma(head, head, squares.value)), head))
    with when(~is_done):
        for at in vectors(length):
            x[at] = (x[at].to("double") * (1 / (head - image))).to("float")
    x.put(0, 1.0)
    return image.to("float"), where(is_done, 0, (image - head) / image).to("float")


def _reflect(
    x: Pointer, rows: Any, stride: Any, mirror: Pointer, scale: Float, length: Int
) -> None:
    with when(scale != 0):
        for i in loop(rows):
            row, products = x + i * stride, zeros()
            for j in loop(0, length, lanes()):
                products.value = fma(row[j], mirror[j], products.value)
            amount = -scale * across(products.value)
            for j in loop(0, length, lanes()):
                row[j] = fma(amount, mirror[j], row[j])
