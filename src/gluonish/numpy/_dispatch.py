"""What NumPy's own functions do with ``np`` arrays: call ours, or else run on host copies."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as onp

import gluonish.numpy as np
from gluonish._arrays.interchange import read_only
from gluonish._core import nests
from gluonish._core.array import Array, adopt, current_value, deliver
from gluonish._core.array_type import is_float
from gluonish._core.errors import MXNetError
from gluonish._core.state import thread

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
    return _on_host(getattr(ufunc, method), ufunc.__name__, inputs, kwargs, not writes_numpy)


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
    return _on_host(function, function.__name__, args, kwargs, only_ours)


def _on_host(
    function: Callable[..., Any],
    name: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    convert_back: bool,
) -> Any:
    out = None
    if isinstance(kwargs.get("out"), Array):
        kwargs = dict(kwargs)
        out = kwargs.pop("out")
        kwargs["out"] = out.asnumpy()
    arrays: list[Any] = []
    structure = nests.flatten((args, kwargs), arrays)
    args, kwargs = nests.unflatten(structure, map(read_only, arrays))
    result = function(*args, **kwargs)
    if (
        thread.state.recording
        and any(current_value(x).is_tracked for x in arrays)
        and _holds_floats(result)
    ):
        raise MXNetError(
            f"numpy.{name} ran outside gluonish, so no gradient could flow through it.",
            fix="use gluonish's np, or pass x.asnumpy() if no gradient is wanted",
        )
    if out is not None:
        return deliver(adopt(kwargs["out"], out.device, np.ndarray), out)
    return _as_arrays(result, arrays[0].device) if convert_back and arrays else result


def _holds_floats(result: Any) -> bool:
    if isinstance(result, list | tuple):
        return any(map(_holds_floats, result))
    return isinstance(result, onp.ndarray | onp.generic) and result.dtype.kind in "fc"


def _as_arrays(result: Any, device: Any) -> Any:
    """``result`` with each NumPy array as one of ours, as far as we have its dtype."""
    if type(result) is onp.ndarray and (result.dtype.kind in "biu" or is_float(result.dtype)):
        return adopt(onp.array(result, order="C"), device, np.ndarray)
    if isinstance(result, list | tuple):
        items = [_as_arrays(item, device) for item in result]
        return type(result)(*items) if hasattr(result, "_fields") else type(result)(items)
    return result
