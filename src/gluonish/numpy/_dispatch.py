"""What NumPy's own functions do with ``np`` arrays: call ours, or else run on host copies."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as onp

import gluonish.numpy as np
from gluonish._arrays.interchange import call_on_host
from gluonish._core.tracing.array import Array

_signature = functools.cache(inspect.signature)


def _ours(namespace: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Our function of this name, if there is one and it takes these arguments."""
    function = getattr(namespace, name, None)
    if not inspect.isfunction(function):
        return None
    try:
        _signature(function).bind(*args, **kwargs)
    except TypeError:
        return None
    return function


def call_ufunc(
    ufunc: onp.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """``ndarray.__array_ufunc__``."""
    out = kwargs.get("out", ())
    if len(out) == 1:
        kwargs = {**kwargs, "out": out[0]}
    writes_numpy = any(isinstance(target, onp.ndarray) for target in out)
    if method == "__call__" and not writes_numpy and kwargs.keys() <= {"out"}:
        is_numpys = getattr(onp, ufunc.__name__, None) is ufunc  # SciPy has ufuncs too
        if is_numpys and (function := _ours(np, ufunc.__name__, inputs, kwargs)):
            return function(*inputs, **kwargs)
    if method == "at" and isinstance(inputs[0], Array):
        return NotImplemented  # it would write even to read-only memory
    return call_on_host(
        getattr(ufunc, method), f"numpy.{ufunc.__name__}", inputs, kwargs, not writes_numpy
    )


def call_function(
    function: Callable[..., Any],
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """``ndarray.__array_function__``. Beside NumPy's own arrays, the result is NumPy's."""
    only_ours = all(issubclass(given, Array) for given in types)
    namespace = {"numpy": np, "numpy.linalg": np.linalg}.get(function.__module__)
    if only_ours and (ours := _ours(namespace, function.__name__, args, kwargs)):
        return ours(*args, **kwargs)
    return call_on_host(function, f"numpy.{function.__name__}", args, kwargs, only_ours)
