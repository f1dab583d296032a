"""The ``np.ndarray`` class."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as onp

import gluonish.numpy as np
from gluonish._arrays.base import BaseArray, one_or_many
from gluonish._core.base.dialect import default_float, is_legacy
from gluonish._core.base.errors import (
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.tracing.array import Array
from gluonish._ops import arithmetic
from gluonish.numpy import _dispatch

_MODERN: dict[str, Any] = {}
_LEGACY: dict[str, Any] = {"rules": "np1"}
_OPERANDS = (int, float, Array, onp.generic, onp.ndarray, list, tuple, range)


def rules() -> dict[str, Any]:
    """The attributes that give an operator the dtype rules of the dialect's ``np``."""
    return _LEGACY if is_legacy() else _MODERN


def check_order(order: str, allowed: str = "C") -> None:
    """Refuse an ``order=`` that is not one of the letters ``allowed``."""
    if order not in tuple(allowed):
        raise UnsupportedError("arrays are always in C order.", expected="'C'", got=repr(order))


class ndarray(BaseArray, frontend="np"):
    """An array with NumPy's interface, on a device. Make one with ``np.array`` and its kin."""

    __slots__ = ()

    _rules = staticmethod(rules)

    def _accepts(self, operand: Any) -> bool:
        return (
            isinstance(operand, _OPERANDS)
            or hasattr(operand, "_intercept")
            or hasattr(operand, "__array__")
            or jax.export.is_symbolic_dim(operand)
        )

    def _to_store(self, result: Any) -> Any:
        if result._type.is_float and not self._type.is_float:
            raise MXNetTypeError(
                "a floating-point result cannot be stored in place in this array.",
                expected=self.dtype,
                got=result.dtype,
                fix="write x = x + y in place of x += y, or convert with astype()",
            )
        return super()._to_store(result)

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        """The elements converted to ``dtype``; floats become integers by truncation.

        ``casting`` is NumPy's rule for which conversions to allow. With ``copy=False``, an array
        that has the dtype already is returned itself.
        """
        check_choice("order", order, ("K", "C", None))
        check_choice("subok", subok, (True,))
        if casting != "unsafe" and not onp.can_cast(self.dtype, as_dtype(dtype), casting):  # type: ignore[arg-type]
            raise MXNetValueError(
                f"casting={casting!r} does not allow this conversion.",
                got=f"{self.dtype} to {as_dtype(dtype)}",
            )
        return self._converted(dtype, copy)

    def copy(self, order: str = "C") -> Self:
        """A new array with the same elements."""
        check_order(order)
        return super().copy()

    def reshape(self, *shape: Any, order: str = "C") -> ndarray:
        """A copy with a new shape, given as one tuple or as separate sizes."""
        check_order(order)
        if not shape:
            raise MXNetTypeError("reshape() needs a shape.", fix="pass () for a 0-d array")
        return np.reshape(self, one_or_many(shape))

    def reshape_view(self, *shape: Any, **kwargs: Any) -> ndarray:
        """A view with a new shape, which may hold the codes of the classic ``reshape``."""
        return self.as_nd_ndarray().reshape(*shape, **kwargs).as_np_ndarray()

    def flatten(self, order: str = "C") -> ndarray:
        """A copy with one axis."""
        return self.reshape(self.size, order=order)

    ravel = flatten

    def transpose(self, *axes: Any) -> ndarray:
        """A copy with the axes in the given order, by default reversed."""
        return np.transpose(self, one_or_many(axes) if axes else None)

    @property
    def T(self) -> ndarray:
        """A copy with the axes reversed."""
        return np.transpose(self)

    @property
    def mT(self) -> ndarray:
        """A copy with the last two axes swapped."""
        if self.ndim < 2:
            raise MXNetValueError("mT needs at least two axes.", got=f"shape {self.shape}")
        return np.swapaxes(self, -1, -2)

    def swapaxes(self, axis1: int, axis2: int) -> ndarray:
        """See ``np.swapaxes``."""
        return np.swapaxes(self, axis1, axis2)

    def squeeze(self, axis: Any = None) -> ndarray:
        """See ``np.squeeze``."""
        return np.squeeze(self, axis=axis)

    def repeat(self, repeats: Any, axis: Any = None) -> ndarray:
        """See ``np.repeat``."""
        return np.repeat(self, repeats, axis=axis)

    def broadcast_to(self, shape: Any) -> ndarray:
        """See ``np.broadcast_to``."""
        return np.broadcast_to(self, shape)

    def tile(self, reps: Any) -> ndarray:
        """See ``np.tile``."""
        return np.tile(self, reps)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
        """See ``np.diagonal``."""
        return np.diagonal(self, offset, axis1, axis2)

    def take(self, indices: Any, axis: Any = None, mode: str = "raise") -> ndarray:
        """See ``np.take``."""
        return np.take(self, indices, axis=axis, mode=mode)

    def nonzero(self) -> Any:
        """See ``np.nonzero``."""
        return np.nonzero(self)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> ndarray:
        """See ``np.clip``."""
        return np.clip(self, min, max, out=out)

    def round(self, decimals: int = 0, out: Any = None) -> ndarray:
        """See ``np.round``."""
        return np.round(self, decimals, out=out)

    def dot(self, b: Any, out: Any = None) -> ndarray:
        """See ``np.dot``."""
        return np.dot(self, b, out=out)

    def sum(
        self, axis: Any = None, dtype: DTypeLike = None, out: Any = None, keepdims: bool = False
    ) -> ndarray:
        """See ``np.sum``."""
        return np.sum(self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def prod(
        self, axis: Any = None, dtype: DTypeLike = None, out: Any = None, keepdims: bool = False
    ) -> ndarray:
        """See ``np.prod``."""
        return np.prod(self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def mean(
        self, axis: Any = None, dtype: DTypeLike = None, out: Any = None, keepdims: bool = False
    ) -> ndarray:
        """See ``np.mean``."""
        return np.mean(self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def max(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        """See ``np.max``."""
        return np.max(self, axis=axis, out=out, keepdims=keepdims)

    def min(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        """See ``np.min``."""
        return np.min(self, axis=axis, out=out, keepdims=keepdims)

    def argmax(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        """See ``np.argmax``."""
        return np.argmax(self, axis=axis, out=out, keepdims=keepdims)

    def argmin(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        """See ``np.argmin``."""
        return np.argmin(self, axis=axis, out=out, keepdims=keepdims)

    def all(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        """See ``np.all``."""
        return np.all(self, axis=axis, out=out, keepdims=keepdims)

    def any(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        """See ``np.any``."""
        return np.any(self, axis=axis, out=out, keepdims=keepdims)

    def cumsum(self, axis: Any = None, dtype: DTypeLike = None, out: Any = None) -> ndarray:
        """See ``np.cumsum``."""
        return np.cumsum(self, axis=axis, dtype=dtype, out=out)

    def std(self, *args: Any, **kwargs: Any) -> ndarray:
        """See ``np.std``."""
        return np.std(self, *args, **kwargs)

    def var(self, *args: Any, **kwargs: Any) -> ndarray:
        """See ``np.var``."""
        return np.var(self, *args, **kwargs)

    def sort(self, *args: Any, **kwargs: Any) -> ndarray:
        """A sorted copy, where NumPy would sort in place. See ``np.sort``."""
        return np.sort(self, *args, **kwargs)

    def argsort(self, *args: Any, **kwargs: Any) -> ndarray:
        """See ``np.argsort``."""
        return np.argsort(self, *args, **kwargs)

    def __iter__(self) -> Iterator[Self]:
        return super().__iter__() if self.shape else iter(())  # as in MXNet, and unlike NumPy

    def __truediv__(self, other: Any) -> ndarray:
        if self._type.is_float or not self._accepts(other):
            return self._binary(arithmetic.divide, other)
        return np.divide(self, other)  # which knows the dtype that integers give

    def __rtruediv__(self, other: Any) -> ndarray:
        if self._type.is_float or type(other) is not int:
            return self._reflected(arithmetic.divide, other)
        return np.divide(other, self)

    def __floordiv__(self, other: Any) -> Self:
        return self._binary(arithmetic.floor_divide, other)

    def __rfloordiv__(self, other: Any) -> Self:
        return self._reflected(arithmetic.floor_divide, other)

    def __ifloordiv__(self, other: Any) -> Self:
        return self._update(operator.floordiv, other)

    def __ipow__(self, other: Any) -> Self:
        # In 1.9 this made a new array, so old code does it while recording.
        return self**other if is_legacy() else self._update(operator.pow, other)

    def __invert__(self) -> ndarray:
        return np.invert(self)

    def __matmul__(self, other: Any) -> ndarray:
        return np.matmul(self, other)

    def __rmatmul__(self, other: Any) -> ndarray:
        return np.matmul(other, self)

    def __imatmul__(self, other: Any) -> Self:
        return self._update(operator.matmul, other)

    def __and__(self, other: Any) -> ndarray:
        return np.bitwise_and(self, other)

    def __rand__(self, other: Any) -> ndarray:
        return np.bitwise_and(other, self)

    def __iand__(self, other: Any) -> Self:
        return self._update(operator.and_, other)

    def __or__(self, other: Any) -> ndarray:
        return np.bitwise_or(self, other)

    def __ror__(self, other: Any) -> ndarray:
        return np.bitwise_or(other, self)

    def __ior__(self, other: Any) -> Self:
        return self._update(operator.or_, other)

    def __xor__(self, other: Any) -> ndarray:
        return np.bitwise_xor(self, other)

    def __rxor__(self, other: Any) -> ndarray:
        return np.bitwise_xor(other, self)

    def __ixor__(self, other: Any) -> Self:
        return self._update(operator.xor, other)

    def __lshift__(self, other: Any) -> ndarray:
        return np.bitwise_left_shift(self, other)

    def __rlshift__(self, other: Any) -> ndarray:
        return np.bitwise_left_shift(other, self)

    def __ilshift__(self, other: Any) -> Self:
        return self._update(operator.lshift, other)

    def __rshift__(self, other: Any) -> ndarray:
        return np.bitwise_right_shift(self, other)

    def __rrshift__(self, other: Any) -> ndarray:
        return np.bitwise_right_shift(other, self)

    def __irshift__(self, other: Any) -> Self:
        return self._update(operator.rshift, other)

    def __round__(self, ndigits: int = 0) -> ndarray:
        return np.round(self, ndigits)

    def __floor__(self) -> ndarray:
        return np.floor(self)

    def __ceil__(self) -> ndarray:
        return np.ceil(self)

    def __trunc__(self) -> ndarray:
        return np.trunc(self)

    def _number(self) -> Any:
        if self._type.size != 1:
            raise self._not_a_number(MXNetTypeError)
        return self._host().item()

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __index__(self) -> int:
        if self.shape or self._type.dtype.kind not in "iu":
            raise MXNetTypeError(
                "this array cannot stand for an integer.",
                expected="a 0-d array of an integer dtype",
                got=self._type,
                fix="convert it with int()",
            )
        return self._host().item()

    def __array_ufunc__(self, ufunc: onp.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return _dispatch.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _dispatch.call_function(func, types, args, kwargs)

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        if api_version is not None and not api_version.startswith("2021."):
            raise MXNetValueError(
                "unknown version of the array API.", expected="2021.x", got=repr(api_version)
            )
        return np

    def __repr__(self) -> str:
        if self._is_traced():
            return f"<traced array: {self._type}>"
        data, dtype = self._host(), self.dtype
        text = "array(" + onp.array2string(data, separator=", ", prefix="array(", suffix=")")
        if not data.size and data.shape != (0,):
            text += f", shape={data.shape}"
        if dtype not in (default_float(), bool):
            # MXNet moves the dtype to a new line only where NumPy would have named it itself.
            width = len(text.rpartition("\n")[2]) + len(f", dtype={dtype})")
            wraps = width > onp.get_printoptions()["linewidth"] and dtype not in (float, int)
            text += f",\n      dtype={dtype}" if wraps else f", dtype={dtype}"
        if not self.device.device_type.startswith("cpu"):
            text += f", {'ctx' if is_legacy() else 'device'}={self.device}"
        return text + ")"

    def __str__(self) -> str:
        if self._is_traced():
            return repr(self)
        on_cpu = self.device.device_type.startswith("cpu")
        return str(self._host()) if on_cpu or not self.shape else f"{self._host()} @{self.device}"

    def __format__(self, spec: str) -> str:
        if not spec and (self.shape or self._is_traced()):
            return str(self)
        if self.shape:
            raise MXNetTypeError(
                "only a 0-d array takes a format spec.",
                got=f"{spec!r} for shape {self.shape}",
                fix="format x.item() or float(x)",
            )
        return format(self.item(), spec)
