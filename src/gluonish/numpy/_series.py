"""Functions of sampled values: differences, integrals, interpolation and correlation."""

from __future__ import annotations

import math
from typing import Any

import numpy as onp

from gluonish._arrays.conversion import operand
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import series
from gluonish._ops.common import Axes, check_axes
from gluonish.numpy._ndarray import ndarray


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> ndarray:
    """The differences of neighbours along ``axis``, taken ``n`` times after extending the ends."""
    return invoke(series.diff, a, prepend, append, n=n, axis=axis)


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> ndarray:
    """The differences of neighbours in the flattened array, between ``to_begin`` and ``to_end``."""
    return invoke(series.ediff1d, ary, to_end, to_begin)


def gradient(f: Any, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    """The slopes of sampled values along each axis, by central differences; one axis's come bare.

    ``varargs`` give the spacing: one step for all axes, or a step or the coordinates for each.
    """
    f = operand(f)
    axes = check_axes(axis, f.ndim)
    spacings = (varargs or (1.0,)) * len(axes) if len(varargs) <= 1 else varargs
    if len(spacings) != len(axes):
        raise MXNetTypeError(
            "gradient: bad spacings.", expected=f"0, 1 or {len(axes)}", got=len(varargs)
        )
    slopes = tuple(
        invoke(series.gradient, f, spacing, axis=i, edge_order=edge_order)
        for i, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def trapz(y: Any, x: Any = None, dx: float = 1.0, axis: int = -1) -> ndarray:
    """The integral by the trapezoidal rule, of samples at ``x`` or else ``dx`` apart."""
    return invoke(series.trapz, y, x, dx, axis=axis)


def unwrap(
    p: Any, discont: float | None = None, axis: int = -1, *, period: float = math.tau
) -> ndarray:
    """Phases shifted by whole periods, to remove jumps of over ``discont`` and half a period."""
    return invoke(series.unwrap, p, discont, period, axis=axis)


def interp(
    x: Any,
    xp: Any,
    fp: Any,
    left: float | None = None,
    right: float | None = None,
    period: float | None = None,
) -> ndarray:
    """The float64 values at ``x`` of the lines that join the points ``(xp, fp)``; ``xp`` must rise.

    Beyond the ends they are ``left`` and ``right``, by default the end values, unless the
    function repeats with a ``period``.
    """
    if period == 0:
        raise MXNetValueError("interp: the period must not be 0.")
    x, xp, fp = (onp.array(v, float) if isinstance(v, list | tuple) else v for v in (x, xp, fp))
    return invoke(series.interp, x, xp, fp, left, right, period)


def correlate(a: Any, v: Any, mode: str = "valid") -> ndarray:
    """The dot products of two vectors at each shift: ``"valid"``, ``"same"`` or ``"full"`` ones."""
    return invoke(series.correlate, a, v, mode=mode)


def convolve(a: Any, v: Any, mode: str = "full") -> ndarray:
    """The convolution of two vectors: ``correlate`` with one of them reversed."""
    return invoke(series.correlate, a, v, mode=mode, flips=True)
