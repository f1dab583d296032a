"""MXNet's decorators for tests that need NumPy to dispatch, which every supported NumPy does."""

from __future__ import annotations

from typing import TypeVar

T = TypeVar("T")


def with_array_function_protocol(func: T) -> T:
    """``func``, since NumPy has ``__array_function__``."""
    return func


def with_array_ufunc_protocol(func: T) -> T:
    """``func``, since NumPy has ``__array_ufunc__``."""
    return func
