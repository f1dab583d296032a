"""Making arrays from whatever users pass: numbers, nested lists and other libraries' arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.dialect import default_float
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.base.pickling import tagged
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.ir.subnormals import holds_subnormals
from gluonish._core.runtime.device import Device, current_device
from gluonish._core.tracing.array import Array, adopt, current_value
from gluonish._core.tracing.capture import UntraceableError
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import creation, joining

_PLAIN = frozenset({int, float, bool})
_LISTS, _LONGEST_CONSTANT = (list, tuple), 4096


def new_array(source: Any, dtype: np.dtype, device: Device, kind: type[Any]) -> Any:
    """A new array of class ``kind`` with a copy of the elements of ``source``."""
    if isinstance(source, jax.Array):
        source = adopt(source, device, kind)
        if source._type.dtype == dtype:
            return source  # a JAX array never changes, so it needs no copy
    if isinstance(source, Array):
        source = source.to_device(device)  # type: ignore[attr-defined]
        return invoke(creation.full, source, shape=source.shape, dtype=dtype, kind=kind)
    if jax.export.is_symbolic_dim(source):
        return invoke(creation.full, source, shape=(), dtype=dtype, device=device, kind=kind)
    if _holds_arrays(source):
        state = thread.state
        if state.recording or state.capture is not None:
            items = [new_array(item, dtype, device, kind) for item in source]
            return invoke(joining.stack, *items)
        source = on_host(source)  # far quicker than one operator with thousands of inputs
    data = _numpy_copy(source, dtype)
    # Data sets and weights are not searched: a stray subnormal there would keep a network in NumPy.
    is_constant = data.size == 1 or (data.size <= _LONGEST_CONSTANT and type(source) in _LISTS)
    return adopt(data, device, kind, is_constant and holds_subnormals(data))


def _holds_arrays(source: Any) -> bool:
    """Whether ``source`` is a nested list with one of our arrays or a symbolic size in it."""
    if not isinstance(source, list | tuple):
        return False
    types = set(map(type, source))
    if types <= _PLAIN or all(issubclass(kind, np.ndarray | np.generic) for kind in types):
        return False
    return any(
        isinstance(item, Array) or jax.export.is_symbolic_dim(item) or _holds_arrays(item)
        for item in source
    )


def on_host(source: Any) -> Any:
    """``source`` with NumPy arrays, for reading only, in place of ours at any depth.

    This is for values that decide a shape. A hybridized block that needs them runs untraced.
    """
    if not isinstance(source, Array):
        return [on_host(item) for item in source] if _holds_arrays(source) else source
    if source._is_sparse:
        return source.asnumpy()  # type: ignore[attr-defined]
    value = current_value(source)
    if value.data is None and thread.state.capture is not None:
        raise UntraceableError(
            "the shape of this result depends on an array's values, which a graph cannot hold.",
            fix="keep the shape fixed, for instance with np.where in place of a boolean index",
        )
    return value.to_numpy()


def _numpy_copy(source: Any, dtype: np.dtype | None) -> np.ndarray:
    try:
        if getattr(getattr(source, "dtype", None), "kind", "") == "c":
            raise TypeError("complex numbers")
        with np.errstate(all="ignore"):
            try:
                return np.array(source, dtype, order="C")
            except OverflowError:  # integers that do not fit wrap around, as in a cast
                return np.array(source, np.int64).astype(dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise _ConversionError(
            f"cannot make an array from this {type(source).__name__}.",
            expected="numbers, an array, or nested lists with one length at each depth",
            got=str(error).partition("\n")[0],
        ) from None


@tagged("gluonish:conversion error")
class _ConversionError(MXNetTypeError, MXNetValueError):
    """Data that makes no array: a TypeError to MXNet, and a ValueError to NumPy."""


def own_dtype(source: Any) -> np.dtype | None:
    """The dtype of an array or scalar of ours, NumPy's or JAX's; None for anything else."""
    dtype = getattr(source, "dtype", None)
    if isinstance(source, Array) or (isinstance(dtype, np.dtype) and dtype.kind != "O"):
        return as_dtype(dtype)
    return None


def number_dtype(number: Any) -> np.dtype:
    """The dtype that ``np`` gives a Python number when there is no array to go by."""
    if isinstance(number, bool):
        return np.dtype(bool)
    is_integer = isinstance(number, int) or jax.export.is_symbolic_dim(number)
    return np.dtype(np.int64) if is_integer else default_float()


def operand(source: Any, beside: Array | None = None) -> Any:
    """``source`` if it is an array, and otherwise a dense one, like ``beside`` or else ``np``."""
    if isinstance(source, Array) or hasattr(source, "_intercept"):
        return source
    device = current_device() if beside is None else beside._type.device
    if beside is None:
        kind = Array._frontends["np"]
    else:
        kind = Array._frontends["nd"] if beside._is_sparse else type(beside)
    return new_array(source, own_dtype(source) or number_dtype(source), device, kind)


def operands(sources: Sequence[Any]) -> list[Any]:
    """``operand`` of each of a sequence, or of each row of an array."""
    try:
        sources = list(sources)
    except TypeError:
        raise MXNetTypeError("expected a sequence of arrays.", got=type(sources).__name__) from None
    first = next((x for x in sources if isinstance(x, Array)), None)
    return [operand(x, first) for x in sources]


def exact_operand(source: Any, beside: Array | None = None) -> Any:
    """As ``operand``, but lists of integers or booleans stay so, as indices and masks must."""
    if isinstance(source, list | tuple | range) and not _holds_arrays(source):
        data = _numpy_copy(source, None)
        source = data if data.dtype.kind in "biu" else source
    return operand(source, beside)
