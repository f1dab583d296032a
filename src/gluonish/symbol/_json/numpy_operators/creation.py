"""Operators that make an array from attributes alone."""

from __future__ import annotations

from typing import Any

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetError
from gluonish.symbol._json.numpy_operators.registry import frontend


@frontend("arange")
def _arange(
    *,
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    infer_range: bool = False,
    dtype: Any = None,
) -> Any:
    if infer_range:
        raise MXNetError("np.arange cannot infer where it stops.")
    values = np.arange(start, stop, step, dtype=dtype or "float32")
    return values if repeat == 1 else np.repeat(values, repeat)


@frontend("identity")
def _identity(*, shape: Any, dtype: Any = None) -> Any:
    return np.identity(shape[0], dtype)


@frontend("full")
def _full(
    *,
    shape: Any,
    dtype: Any = None,
    value_type: int = 2,
    int_value: int = 0,
    uint_value: int = 0,
    double_value: float = 0,
) -> Any:
    return np.full(shape, _typed(value_type, int_value, uint_value, double_value), dtype=dtype)


def _typed(value_type: int, signed: int, unsigned: int, real: float) -> float:
    """2.0 has a field for each kind of number."""
    return signed if value_type == 0 else unsigned if value_type == 1 else real


@frontend("linspace")
def _linspace(
    *,
    num: int,
    endpoint: bool = True,
    dtype: Any = None,
    value_type: int = 0,
    start_int: int = 0,
    stop_int: int = 0,
    start_uint: int = 0,
    stop_uint: int = 0,
    start_double: float = 0,
    stop_double: float = 0,
) -> Any:
    start = _typed(value_type, start_int, start_uint, start_double)
    stop = _typed(value_type, stop_int, stop_uint, stop_double)
    return np.linspace(start, stop, num, endpoint, dtype=dtype)
