"""Elementwise functions of one operand."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import invoke
from gluonish._ops import unary
from gluonish.numpy._ndarray import ndarray, rules

__all__ = ["abs", "cos", "exp", "log", "negative", "sign", "sin", "sqrt", "square", "tanh"]


def abs(x: Any, out: ndarray | None = None) -> ndarray:
    """The absolute value of each element."""
    return invoke(unary.absolute, x, out=out)


def negative(x: Any, out: ndarray | None = None) -> ndarray:
    """The negative of each element."""
    return invoke(unary.negative, x, out=out)


def square(x: Any, out: ndarray | None = None) -> ndarray:
    """The square of each element."""
    return invoke(unary.square, x, out=out)


def sign(x: Any, out: ndarray | None = None) -> ndarray:
    """The sign of each element."""
    return invoke(unary.sign, x, out=out)


def exp(x: Any, out: ndarray | None = None) -> ndarray:
    """The exponential of each element."""
    return invoke(unary.exp, x, out=out, **rules())


def log(x: Any, out: ndarray | None = None) -> ndarray:
    """The natural logarithm of each element."""
    return invoke(unary.log, x, out=out, **rules())


def sqrt(x: Any, out: ndarray | None = None) -> ndarray:
    """The square root of each element."""
    return invoke(unary.sqrt, x, out=out, **rules())


def sin(x: Any, out: ndarray | None = None) -> ndarray:
    """The sine of each element."""
    return invoke(unary.sin, x, out=out, **rules())


def cos(x: Any, out: ndarray | None = None) -> ndarray:
    """The cosine of each element."""
    return invoke(unary.cos, x, out=out, **rules())


def tanh(x: Any, out: ndarray | None = None) -> ndarray:
    """The hyperbolic tangent of each element."""
    return invoke(unary.tanh, x, out=out, **rules())
