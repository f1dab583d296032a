"""Elementwise functions of two or more operands, which must have one dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._arrays import operators
from gluonish._arrays.stray_keywords import ignore
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Kind
from gluonish._core.tracing.array import A, Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import arithmetic
from gluonish.ndarray._composites import composite
from gluonish.ndarray._variadic import check_variadic
from gluonish.ndarray.ndarray import NDArray
from gluonish.numpy._ufunc import are_numbers


def _of_two(op: Op, of_numbers: Any, lhs: Any, rhs: Any) -> Any:
    """``op`` of two operands; of two numbers, a number from the NumPy function ``of_numbers``."""
    if not isinstance(lhs, Array) and are_numbers(lhs, rhs):
        result = of_numbers(lhs, rhs).item()
        return int(result) if isinstance(result, bool) else result
    return invoke(op, lhs, rhs, rules="nd")


def add(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """The sum of each pair; either operand may be a number."""
    return _of_two(arithmetic.add, np.add, lhs, rhs)


def subtract(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """The difference of each pair; either operand may be a number."""
    return _of_two(arithmetic.subtract, np.subtract, lhs, rhs)


def multiply(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """The product of each pair; either operand may be a number."""
    return _of_two(arithmetic.multiply, np.multiply, lhs, rhs)


def divide(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """The quotient of each pair; either operand may be a number."""
    return _of_two(arithmetic.divide, np.divide, lhs, rhs)


def modulo(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """The remainder, with the divisor's sign, of each pair; either operand may be a number.

    Args:
        lhs, rhs: arrays that broadcast, or numbers.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.modulo(nd.array([-1, 2, 3]), 2).asnumpy())
        [1. 0. 1.]
    """
    return _of_two(arithmetic.mod, np.mod, lhs, rhs)


def maximum(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """The larger of each pair; either operand may be a number."""
    return _of_two(arithmetic.maximum, np.maximum, lhs, rhs)


def minimum(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """The smaller of each pair; either operand may be a number."""
    return _of_two(arithmetic.minimum, np.minimum, lhs, rhs)


def equal(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where ``lhs == rhs``, and 0 elsewhere; either operand may be a number."""
    return _of_two(arithmetic.equal, np.equal, lhs, rhs)


def not_equal(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where ``lhs != rhs``, and 0 elsewhere; either operand may be a number."""
    return _of_two(arithmetic.not_equal, np.not_equal, lhs, rhs)


def greater(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where ``lhs > rhs``, and 0 elsewhere; either operand may be a number."""
    return _of_two(arithmetic.greater, np.greater, lhs, rhs)


def greater_equal(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where ``lhs >= rhs``, and 0 elsewhere; either operand may be a number."""
    return _of_two(arithmetic.greater_equal, np.greater_equal, lhs, rhs)


def lesser(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where ``lhs < rhs``, and 0 elsewhere; either operand may be a number.

    Args:
        lhs, rhs: arrays that broadcast, or numbers.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.lesser(nd.array([-1, 2, 3]), 2).asnumpy())
        [1. 0. 0.]
    """
    return _of_two(arithmetic.less, np.less, lhs, rhs)


def lesser_equal(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where ``lhs <= rhs``, and 0 elsewhere; either operand may be a number.

    Args:
        lhs, rhs: arrays that broadcast, or numbers.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.lesser_equal(nd.array([-1, 2, 3]), 2).asnumpy())
        [1. 1. 0.]
    """
    return _of_two(arithmetic.less_equal, np.less_equal, lhs, rhs)


def logical_and(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where both are nonzero, and 0 elsewhere; either operand may be a number."""
    return _of_two(arithmetic.logical_and, np.logical_and, lhs, rhs)


def logical_or(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where either is nonzero, and 0 elsewhere; either operand may be a number."""
    return _of_two(arithmetic.logical_or, np.logical_or, lhs, rhs)


def logical_xor(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """1 where exactly one is nonzero, and 0 elsewhere; either operand may be a number."""
    return _of_two(arithmetic.logical_xor, np.logical_xor, lhs, rhs)


def power(base: NDArray | float, exp: NDArray | float) -> NDArray:
    """``base`` to the power ``exp``; either may be a number."""
    if are_numbers(base, exp):
        return base**exp  # type: ignore[return-value]
    return operators.power(base, exp, rules="nd")


@composite(aliases=("broadcast_plus",), kind=Kind.ELEMENTWISE)
def broadcast_add(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The sum of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_add(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[4. 6.]
         [5. 7.]]
    """
    ignore(stray)
    return invoke(arithmetic.add, lhs, rhs, rules="nd", out=out)


@composite(aliases=("broadcast_minus",), kind=Kind.ELEMENTWISE)
def broadcast_sub(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The difference of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_sub(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[ 0. -2.]
         [ 1. -1.]]
    """
    ignore(stray)
    return invoke(arithmetic.subtract, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_mul(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The product of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_mul(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[ 4.  8.]
         [ 6. 12.]]
    """
    ignore(stray)
    return invoke(arithmetic.multiply, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_div(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The quotient of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_div(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[1.   0.5 ]
         [1.5  0.75]]
    """
    ignore(stray)
    return invoke(arithmetic.divide, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_mod(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The remainder, with the divisor's sign, of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_mod(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[0. 2.]
         [1. 3.]]
    """
    ignore(stray)
    return invoke(arithmetic.mod, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_power(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The power of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_power(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[ 4. 16.]
         [ 9. 81.]]
    """
    ignore(stray)
    return invoke(arithmetic.power, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_maximum(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The larger of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_maximum(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[2. 4.]
         [3. 4.]]
    """
    ignore(stray)
    return invoke(arithmetic.maximum, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_minimum(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The smaller of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_minimum(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[2. 2.]
         [2. 3.]]
    """
    ignore(stray)
    return invoke(arithmetic.minimum, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_hypot(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The hypotenuse of each pair, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_hypot(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[2.828427  4.472136 ]
         [3.6055512 5.       ]]
    """
    ignore(stray)
    return invoke(arithmetic.hypot, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_equal(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where ``lhs == rhs``, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_equal(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[1. 0.]
         [0. 0.]]
    """
    ignore(stray)
    return invoke(arithmetic.equal, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_not_equal(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where ``lhs != rhs``, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_not_equal(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[0. 1.]
         [1. 1.]]
    """
    ignore(stray)
    return invoke(arithmetic.not_equal, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_greater(
    lhs: A, rhs: A, out: A | None = None, name: str | None = None, **stray: Any
) -> A:
    """1 where ``lhs > rhs``, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(npx.broadcast_greater(np.array([[2], [3]]), np.array([2, 4])))
        [[0. 0.]
         [1. 0.]]
    """
    ignore(stray)
    return invoke(arithmetic.greater, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_greater_equal(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where ``lhs >= rhs``, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_greater_equal(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[1. 0.]
         [1. 0.]]
    """
    ignore(stray)
    return invoke(arithmetic.greater_equal, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_lesser(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where ``lhs < rhs``, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_lesser(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[0. 1.]
         [0. 1.]]
    """
    ignore(stray)
    return invoke(arithmetic.less, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_lesser_equal(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where ``lhs <= rhs``, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_lesser_equal(nd.array([[2], [3]]), nd.array([2, 4])).asnumpy())
        [[1. 1.]
         [0. 1.]]
    """
    ignore(stray)
    return invoke(arithmetic.less_equal, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_logical_and(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where both are nonzero, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_logical_and(nd.array([[0], [3]]), nd.array([0, 4])).asnumpy())
        [[0. 0.]
         [0. 1.]]
    """
    ignore(stray)
    return invoke(arithmetic.logical_and, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_logical_or(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where either is nonzero, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_logical_or(nd.array([[0], [3]]), nd.array([0, 4])).asnumpy())
        [[0. 1.]
         [1. 1.]]
    """
    ignore(stray)
    return invoke(arithmetic.logical_or, lhs, rhs, rules="nd", out=out)


@composite(kind=Kind.ELEMENTWISE)
def broadcast_logical_xor(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where exactly one is nonzero, and 0 elsewhere, with broadcasting.

    Returns:
        An array of the shape that the two broadcast to.

    Examples:
        >>> print(nd.broadcast_logical_xor(nd.array([[0], [3]]), nd.array([0, 4])).asnumpy())
        [[0. 1.]
         [1. 0.]]
    """
    ignore(stray)
    return invoke(arithmetic.logical_xor, lhs, rhs, rules="nd", out=out)


def elemwise_add(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The sum of two arrays of one shape.

    Returns:
        An array of that shape.

    Examples:
        >>> print(nd.elemwise_add(nd.array([6, 8]), nd.array([2, 4])).asnumpy())
        [ 8. 12.]
    """
    ignore(stray)
    return invoke(arithmetic.elemwise_add, lhs, rhs, out=out)


def elemwise_sub(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The difference of two arrays of one shape.

    Returns:
        An array of that shape.

    Examples:
        >>> print(nd.elemwise_sub(nd.array([6, 8]), nd.array([2, 4])).asnumpy())
        [4. 4.]
    """
    ignore(stray)
    return invoke(arithmetic.elemwise_sub, lhs, rhs, out=out)


def elemwise_mul(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The product of two arrays of one shape.

    Returns:
        An array of that shape.

    Examples:
        >>> print(nd.elemwise_mul(nd.array([6, 8]), nd.array([2, 4])).asnumpy())
        [12. 32.]
    """
    ignore(stray)
    return invoke(arithmetic.elemwise_mul, lhs, rhs, out=out)


def elemwise_div(
    lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The quotient of two arrays of one shape.

    Returns:
        An array of that shape.

    Examples:
        >>> print(nd.elemwise_div(nd.array([6, 8]), nd.array([2, 4])).asnumpy())
        [3. 2.]
    """
    ignore(stray)
    return invoke(arithmetic.elemwise_div, lhs, rhs, out=out)


def add_n(
    *args: A, num_args: int | None = None, out: A | None = None, name: str | None = None
) -> A:
    """The sum of any number of arrays of one shape.

    Args:
        *args: the arrays.

    Returns:
        An array of that shape.

    Examples:
        >>> print(npx.add_n(np.array([1, 2]), np.array([10, 20]), np.array([100, 200])))
        [111. 222.]
    """
    check_variadic(args, "num_args", num_args)
    return invoke(arithmetic.add_n, *args, out=out)


def where(
    condition: NDArray,
    x: NDArray,
    y: NDArray,
    out: NDArray | None = None,
    name: str | None = None,
    **stray: Any,
) -> NDArray:
    """``x`` where ``condition`` is nonzero, and ``y`` elsewhere. A vector chooses whole rows."""
    ignore(stray)
    return invoke(arithmetic.where_rows, condition, x, y, out=out)


def clip(
    data: NDArray, a_min: float, a_max: float, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """The elements moved into ``[a_min, a_max]``."""
    return invoke(arithmetic.clip, data, a_min, a_max, out=out)


ElementWiseSum = add_n
broadcast_minus = broadcast_sub
broadcast_plus = broadcast_add
true_divide = divide
