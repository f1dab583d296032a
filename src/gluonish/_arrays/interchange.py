"""Handing elements to and from other libraries: NumPy, JAX and anything that speaks DLPack."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from gluonish._arrays import foreign_memory
from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, UnsupportedError
from gluonish._core.base.state import thread
from gluonish._core.engine.queue import lend, relocate
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import as_dtype, is_float
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import CPU, Device
from gluonish._core.runtime.mesh import layout_of
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, adopt, current_value
from gluonish._core.tracing.dispatch import deliver

_DLPACK_CPU = 1


def _dense_value(array: Any) -> Value:
    if not isinstance(array, Array):
        raise MXNetTypeError("expected an np or nd array.", got=type(array).__name__)
    if array._is_sparse:
        raise MXNetTypeError(
            "a sparse array is not one block of memory.", fix="call tostype('default') first"
        )
    return current_value(array)


def read_only(array: Array) -> np.ndarray:
    """The elements in NumPy without a copy, safe to hand out."""
    value = _dense_value(array)
    value.shared = True
    data = value.to_numpy().view()
    data.flags.writeable = False
    return data


def to_jax(array: Array) -> jax.Array:
    """The elements as a JAX array, whose buffer the engine will never reuse."""
    value = _dense_value(array)
    value.shared = True
    data = value.compute()
    if isinstance(data, jax.Array):
        return data
    assert value.type.physical is not None
    return backend.transfer(data, value.type.physical.jax_device)


def _own_buffer(value: Value) -> Any:
    """The value's buffer, which no other array shares, since DLPack cannot forbid writing."""
    data = value.compute()
    if value.is_lent:
        return data
    if layout_of(data):  # DLPack describes one block of memory
        assert value.type.physical is not None
        relocate(value, value.type.physical.jax_device)
    elif value.shared or not isinstance(data, jax.Array):
        assert value.type.physical is not None
        if not isinstance(data, jax.Array):
            data = np.array(data, order="C")  # XLA may take NumPy's memory as it stands
        value.data = backend.transfer(data, value.type.physical.jax_device, copy=True)
    value.shared = True
    return value.data


def exported(array: Array) -> Any:
    """The array's buffer, for a library that may write to it. The array sees such writes."""
    value = _dense_value(array)
    if array._view is not None and array._view.root._type is value.type:
        value = _dense_value(array._view.root)
    if dlpack_device(array)[0] == _DLPACK_CPU:
        value.shared = True  # a result that NumPy computed may be a view of its memory
    _own_buffer(value)
    lend(value)
    return value.data


def dlpack_device(array: Array) -> tuple[int, int]:
    """DLPack's code and number for the array's device."""
    if array._type.device.device_type.startswith("cpu"):
        return _DLPACK_CPU, 0
    return to_jax(array).__dlpack_device__()  # type: ignore[attr-defined]


def to_dlpack_for_read(data: Array) -> Any:
    """A DLPack capsule of an array's elements, for another library to read.

    Args:
        data: a dense array.

    Examples:
        >>> print(npx.from_dlpack(npx.to_dlpack_for_read(np.array([1, 2]))))
        [1. 2.]
    """
    return _own_buffer(_dense_value(data)).__dlpack__()


def to_dlpack_for_write(data: Array) -> Any:
    """A DLPack capsule of an array's memory, for another library to write.

    The array sees each write, until it is written to here: then it has new memory.

    Args:
        data: a dense array.

    Examples:
        >>> print(npx.from_dlpack(npx.to_dlpack_for_write(np.array([1, 2]))))
        [1. 2.]
    """
    _dense_value(data)
    if data._view is not None and data._view.root._type is not data._type:
        raise UnsupportedError(
            "a view of part of an array cannot be written through DLPack.",
            fix="export the array that it was taken from",
        )
    return exported(data).__dlpack__()


class _Capsule:
    """A bare capsule, as MXNet passed them, behind the protocol that libraries now ask for."""

    def __init__(self, capsule: Any) -> None:
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        try:
            tensor = pointer_of(capsule, b"dltensor")
        except ValueError:
            raise MXNetValueError(
                "this is not a DLPack capsule, or it has been consumed already.",
                got=type(capsule).__name__,
                fix="pass the other library's array itself, or a new capsule",
            ) from None
        # A DLTensor begins with its data pointer, and then its device's type and number.
        code, number = (ctypes.c_int32 * 2).from_address(tensor + ctypes.sizeof(ctypes.c_void_p))
        self._capsule, self._device = capsule, (code, number)

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device


def from_dlpack(source: Any, kind: type[Any]) -> Any:
    """Another library's array, or a capsule. One writable block of host memory stays shared."""
    is_writable = source.flags.writeable if isinstance(source, np.ndarray) else True
    is_writable &= not isinstance(source, jax.Array)
    if not hasattr(source, "__dlpack__"):
        source = _Capsule(source)
    if source.__dlpack_device__()[0] == _DLPACK_CPU:
        try:
            data = np.from_dlpack(source)
        except (RuntimeError, BufferError):
            pass  # NumPy has no bfloat16
        else:
            dtype = as_dtype(data.dtype)
            if is_writable and data.flags.c_contiguous and data.size and not thread.state.capture:
                return foreign_memory.shared_with(data.view(dtype), kind)
            return adopt(np.array(data, dtype, order="C"), CPU, kind)
    with jax.enable_x64(True):
        shared = jax.dlpack.from_dlpack(source)
    as_dtype(shared.dtype)
    (place,) = shared.devices()
    device = Device(place.platform, backend.local_devices(place.platform).index(place))
    return adopt(backend.transfer(shared, place, copy=True), device, kind)


def from_numpy(source: np.ndarray, zero_copy: bool, kind: type[Any]) -> Any:
    """An array of ``source``'s dtype on the CPU, which takes over its memory or copies it."""
    if not isinstance(source, np.ndarray):
        raise MXNetTypeError("expected a NumPy array.", got=type(source).__name__)
    dtype = as_dtype(source.dtype)
    if not zero_copy:
        return adopt(np.array(source, dtype, order="C"), CPU, kind)
    if not source.flags.c_contiguous or not source.dtype.isnative:
        raise MXNetValueError(
            "only a C-contiguous array in native byte order can be taken without a copy.",
            fix="pass zero_copy=False",
        )
    source.flags.writeable = False
    result = adopt(np.asarray(source).view(dtype), CPU, kind)
    result._value.shared = True
    return result


def call_on_host(
    function: Callable[..., Any],
    name: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    convert_back: bool = True,
) -> Any:
    """Call a NumPy function on the elements of our arrays, and give ``np`` arrays back."""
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
            f"{name} ran outside gluonish, so no gradient could flow through it.",
            fix="use gluonish's np, or pass x.asnumpy() if no gradient is wanted",
        )
    if out is not None:
        return deliver(adopt(kwargs["out"], out.device, Array._frontends["np"]), out)
    if not (convert_back and arrays):
        return result
    return nests.map_leaves(lambda x: _as_array(arrays[0].device, x), result)


def _holds_floats(result: Any) -> bool:
    leaves = nests.leaves(result)
    return any(isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "fc" for x in leaves)


def _as_array(device: Any, x: Any) -> Any:
    """A NumPy array as one of ours, as far as we have its dtype; anything else as it is."""
    if type(x) is np.ndarray and (x.dtype.kind in "biu" or is_float(x.dtype)):
        return adopt(np.array(x, order="C"), device, Array._frontends["np"])
    return x
