"""Running image operators: straight in NumPy where nothing needs to see them, else as usual."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.ir.registry import Op
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import Array, adopt
from gluonish._core.tracing.dispatch import invoke


def as_image(x: Any) -> Any:
    """One of our arrays as it is; a NumPy array or a Pillow image as a new one of the same dtype."""
    if isinstance(x, Array) or hasattr(x, "_intercept"):
        return x
    if not hasattr(x, "__array_interface__"):
        raise MXNetTypeError("an image must be an array.", got=type(x).__name__)
    values = np.asarray(x)
    if hasattr(x, "getbands") and values.ndim == 2:
        values = values[..., None]
    return adopt(np.array(values, as_dtype(values.dtype)))


def is_plain(x: Any) -> bool:
    """Whether ``x`` is a computed, dense CPU array that no trace or tape follows."""
    state = thread.state
    if state.capture is not None or not isinstance(x, Array) or not (x._value or x._view):
        return False
    value: Any = x._read()
    if state.recording and value.is_tracked:
        return False
    return value.type.physical.platform == "cpu" and (state.on_host or value.data is not None)


def like(values: np.ndarray, x: Any) -> Any:
    """NumPy data that nobody will change, as an array of the class and on the device of ``x``."""
    result = adopt(values, x.device, type(x))
    # It may be a view of the memory of ``x``, so neither may give its memory away.
    x._read().shared = result._read().shared = True
    return result


def plain(value: Any) -> Any:
    """An array of settings, or a NumPy number, as Python numbers."""
    value = value.asnumpy() if hasattr(value, "asnumpy") else value
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def apply(op: Op, x: Any, /, *numbers: Any, out: Any = None, **attrs: Any) -> Any:
    """``invoke`` for an operator of ``_ops.image``."""
    x = as_image(x)
    attrs = {name: plain(value) for name, value in attrs.items()}
    if out is not None or not is_plain(x) or any(isinstance(given, Array) for given in numbers):
        return invoke(op, x, *numbers, out=out, **attrs)
    if op.draws(attrs):
        attrs["key"] = rng.host_generator()
    try:
        return like(op(x._host(), *numbers, **attrs), x)
    except MXNetError as error:
        error.args = (f"{op.label}: {error.args[0]}",)
        raise
