"""Elementwise functions that MXNet kept apart as experimental."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import arithmetic, reductions, unary
from gluonish._ops.common import check_same_shape
from gluonish.ndarray.ndarray import NDArray


def round_ste(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """Each element rounded, halves away from zero; the gradient passes straight through.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.round_ste(np.array([0.5, -1.5])))
        [ 1. -2.]
    """
    ignore(stray)
    return invoke(unary.round_ste, data, out=out)


def sign_ste(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """The sign of each element; the gradient passes straight through.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.sign_ste(np.array([-3, 2])))
        [-1.  1.]
    """
    ignore(stray)
    return invoke(unary.sign_ste, data, out=out)


def div_sqrt_dim(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The elements divided by the square root of the last axis's length.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.contrib.div_sqrt_dim(nd.ones((1, 4))).asnumpy())
        [[0.5 0.5 0.5 0.5]]
    """
    ignore(stray)
    return invoke(unary.div_sqrt_dim, data, out=out)


def isnan(data: NDArray) -> NDArray:
    """1 where the element is NaN, and 0 elsewhere.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.contrib.isnan(nd.array([1, float("inf"), float("nan")])).asnumpy())
        [0. 0. 1.]
    """
    return invoke(unary.isnan, data, rules="nd")


def isinf(data: NDArray) -> NDArray:
    """1 where the element is infinite, and 0 elsewhere.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.contrib.isinf(nd.array([1, float("inf"), float("nan")])).asnumpy())
        [0. 1. 0.]
    """
    return invoke(unary.isinf, data, rules="nd")


def isfinite(data: NDArray) -> NDArray:
    """1 where the element is finite, and 0 elsewhere.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.contrib.isfinite(nd.array([1, float("inf"), float("nan")])).asnumpy())
        [1. 0. 0.]
    """
    return invoke(unary.isfinite, data, rules="nd")


def quadratic(
    data: NDArray,
    a: float = 0.0,
    b: float = 0.0,
    c: float = 0.0,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``a * x**2 + b * x + c`` of each element.

    Args:
        a, b, c: the coefficients.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.contrib.quadratic(nd.array([1, 2]), a=1, b=2, c=3).asnumpy())
        [ 6. 11.]
    """
    return invoke(unary.quadratic, data, a, b, c, out=out)


def gradientmultiplier(
    data: NDArray,
    scalar: float = 1.0,
    is_int: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """A copy whose gradient is multiplied by ``scalar``.

    Args:
        scalar: the factor; -1 reverses the gradient.
        is_int: has no effect, as in MXNet.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = nd.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = nd.contrib.gradientmultiplier(x, scalar=-1)
        >>> y.backward()
        >>> print(x.grad.asnumpy())
        [-1. -1.]
    """
    return invoke(unary.multiply_gradient, data, scalar, out=out)


def allclose(
    a: NDArray,
    b: NDArray,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """A 0-d uint8 array: 1 if ``abs(a - b) <= atol + rtol * abs(b)`` throughout, else 0.

    Args:
        a, b: arrays of one shape.
        rtol, atol: the relative and the absolute tolerance.
        equal_nan: whether two NaNs count as close.

    Examples:
        >>> print(nd.contrib.allclose(nd.array([1, 2]), nd.array([1, 2.000001])).asnumpy())
        1
    """
    check_same_shape(a, b)
    close = invoke(arithmetic.isclose, a, b, rtol, atol, equal_nan=equal_nan)
    return invoke(unary.cast, invoke(reductions.all, close), dtype=np.dtype("uint8"), out=out)
