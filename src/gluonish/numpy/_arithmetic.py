"""Elementwise functions of two or more operands."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import invoke
from gluonish._ops import arithmetic
from gluonish.numpy._ndarray import ndarray, rules

__all__ = ["add", "clip", "divide", "maximum", "minimum", "multiply", "subtract", "where"]


def add(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
    """The sum of ``x1`` and ``x2``, element by element."""
    return invoke(arithmetic.add, x1, x2, out=out, **rules())


def subtract(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
    """The difference of ``x1`` and ``x2``, element by element."""
    return invoke(arithmetic.subtract, x1, x2, out=out, **rules())


def multiply(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
    """The product of ``x1`` and ``x2``, element by element."""
    return invoke(arithmetic.multiply, x1, x2, out=out, **rules())


def divide(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
    """The quotient of ``x1`` and ``x2``, element by element."""
    return invoke(arithmetic.divide, x1, x2, out=out, **rules())


def maximum(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
    """The larger of ``x1`` and ``x2``, element by element."""
    return invoke(arithmetic.maximum, x1, x2, out=out, **rules())


def minimum(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
    """The smaller of ``x1`` and ``x2``, element by element."""
    return invoke(arithmetic.minimum, x1, x2, out=out, **rules())


def where(condition: Any, x: Any, y: Any) -> ndarray:
    """``x`` where ``condition`` holds, and ``y`` elsewhere."""
    return invoke(arithmetic.where, condition, x, y, **rules())


def clip(a: Any, a_min: Any, a_max: Any, out: ndarray | None = None) -> ndarray:
    """The elements moved into ``[a_min, a_max]``; a bound of None is open."""
    return invoke(arithmetic.clip, a, a_min, a_max, out=out)
