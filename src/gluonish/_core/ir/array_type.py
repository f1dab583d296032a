"""What is known of a value before it is computed: its shape, dtype and device."""

from __future__ import annotations

import math
import operator
import weakref
from typing import Any

import jax
import numpy as np

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.ir.sizes import is_dimension
from gluonish._core.runtime.device import Device, Physical, physical

# Sizes are integers, or ``jax.export``'s symbolic dimensions while a block is exported.
Shape = tuple[Any, ...]
ShapeLike = Any
DTypeLike = Any

BFLOAT16 = np.dtype(jax.dtypes.bfloat16)
_FLOATS = frozenset({np.dtype("float16"), BFLOAT16, np.dtype("float32"), np.dtype("float64")})


class ArrayType:
    """A shape, dtype and device. Equal types are one object, so they compare and hash fast."""

    __slots__ = ("__weakref__", "bytes", "device", "dtype", "is_float", "physical", "shape", "size")

    def __init__(self, shape: Shape, dtype: np.dtype, device: Device | None) -> None:
        self.shape = shape
        self.dtype = dtype
        self.device: Any = device  # None for a Python number, which goes wherever it is needed
        self.physical: Physical | None = None if device is None else physical(device)
        self.size = math.prod(shape)
        self.bytes = self.size * dtype.itemsize
        self.is_float = device is not None and dtype in _FLOATS

    def abstract(self) -> Any:
        """The placeholder that JAX traces with."""
        weak = self.device is None and self.dtype != bool
        return jax.ShapeDtypeStruct(self.shape, self.dtype, weak_type=weak)

    def __repr__(self) -> str:
        return "a number" if self.device is None else f"{self.dtype} {self.shape}"


class _Absent(ArrayType):
    """The type of an optional input that was left out."""

    def abstract(self) -> None:
        return None

    def __repr__(self) -> str:
        return "None"


class Bundle(ArrayType):
    """The type of a tuple of arrays that travels as one value: a forward pass's residuals."""

    __slots__ = ("parts",)

    def __init__(self, parts: tuple[Any, ...], device: Device) -> None:
        super().__init__((), np.dtype(object), device)
        self.parts = parts

    def abstract(self) -> Any:
        return self.parts


FLOAT = ArrayType((), np.dtype("float64"), None)
INTEGER = ArrayType((), np.dtype("int64"), None)
BOOLEAN = ArrayType((), np.dtype(bool), None)
ABSENT = _Absent((), np.dtype(object), None)

_interned: weakref.WeakValueDictionary[Any, ArrayType] = weakref.WeakValueDictionary()
_devices: dict[Device, Device] = {}  # so that arrays' devices can be compared by identity


def array_type(shape: Shape, dtype: np.dtype, device: Device) -> ArrayType:
    """The one ``ArrayType`` with these fields."""
    key = (shape, dtype, device.device_type, device.device_id)
    found = _interned.get(key)
    if found is None:
        device = _devices.setdefault(device, device)
        found = _interned.setdefault(key, ArrayType(shape, dtype, device))
    return found


def is_half(x: Any) -> bool:
    """Whether ``x``, which may be None, holds float16 or bfloat16."""
    return x is not None and x.dtype in (np.float16, BFLOAT16)


def is_float(dtype: DTypeLike) -> bool:
    """Whether ``dtype`` is a floating-point type, bfloat16 included."""
    return np.dtype(dtype) in _FLOATS


def as_dtype(dtype: DTypeLike, default: DTypeLike = None) -> np.dtype:
    """A user's ``dtype=`` as a NumPy dtype, with ``default`` standing in for None."""
    result: np.dtype
    if hasattr(dtype, "asnumpy"):  # an array stands for its dtype, as it did to NumPy 1
        dtype = dtype.dtype
    try:
        result = np.dtype(default if dtype is None else dtype)
    except TypeError:
        result = np.dtype(object)
    if result.names == ("bfloat16",):  # as MXNet spells it
        result = BFLOAT16
    if not result.isnative:
        result = result.newbyteorder()
    if result.kind not in "biu" and result not in _FLOATS:
        raise MXNetTypeError(
            "unsupported dtype.",
            expected="bool, an integer type, float16, bfloat16, float32 or float64",
            got=repr(dtype),
        )
    # C's long and long long are distinct NumPy types of one size; keep to one of them.
    return np.dtype(result.str) if result.kind in "iu" else result


def as_size(size: Any) -> Any:
    """A user's axis length as an integer, or as the symbolic dimension that it is."""
    if type(size) is int or is_dimension(size):
        return size
    try:
        return operator.index(size)
    except TypeError:
        raise MXNetTypeError("sizes must be integers.", got=repr(size)) from None


def as_sizes(shape: ShapeLike) -> Shape:
    """One size or a sequence of them as a tuple; negative codes are let through."""
    if isinstance(shape, tuple | list | range) or getattr(shape, "ndim", None):
        return tuple(map(as_size, shape))
    return (as_size(shape),)


def as_shape(shape: ShapeLike) -> Shape:
    """A user's ``shape=`` as a tuple of sizes."""
    sizes = as_sizes(shape)
    if any(type(size) is int and size < 0 for size in sizes):
        raise MXNetValueError("negative dimensions are not allowed.", got=f"shape {sizes}")
    return sizes
