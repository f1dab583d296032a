"""The classic ``NDArray`` class."""

from __future__ import annotations

import abc
import builtins
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as onp

import gluonish.ndarray as nd
from gluonish._arrays import subscripts
from gluonish._arrays.base import STORAGE_TYPES, BaseArray, one_or_many
from gluonish._arrays.stray_keywords import ignore
from gluonish._core.base.dialect import np_semantics
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    check_choice,
)
from gluonish._core.engine.queue import engine
from gluonish._core.ir.array_type import DTypeLike, Shape, ShapeLike, as_sizes
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.views import as_view
from gluonish.numpy import ndarray

_RULES: dict[str, Any] = {"rules": "nd"}


def rules() -> dict[str, Any]:
    """The attributes that give an operator the classic dtype rules."""
    return _RULES


def _fluent(name: str) -> Callable[..., NDArray | Any]:
    """The method that is the function ``nd.name`` with the array as its first argument."""

    def method(self: NDArray, *args: Any, **kwargs: Any) -> Any:
        return getattr(nd, name)(self, *args, **kwargs)

    method.__name__, method.__qualname__ = name, f"NDArray.{name}"
    method.__doc__ = f"See ``nd.{name}``."
    return method


class NDArray(BaseArray, metaclass=abc.ABCMeta, frontend="nd"):
    """An array with MXNet's classic interface. Make one with ``nd.array`` and its kin.

    As in MXNet, ``isinstance(x, NDArray)`` also holds for ``np`` arrays.

    Args:
        handle, writable: MXNet's C interface used them. Make arrays with the functions of ``nd``.

    Examples:
        >>> x = nd.array([[1, 2], [3, 4]])
        >>> x[0] *= 10
        >>> print(x.shape, x.context, x.sum().asscalar())
        (2, 2) cpu(0) 37.0
    """

    __slots__ = ()

    _rules = staticmethod(rules)

    def _accepts(self, operand: Any) -> bool:
        if isinstance(operand, int | float | onp.generic | Array):
            return type(operand) is not ndarray  # beside an np array, the result is np
        if isinstance(operand, onp.ndarray | list | tuple):
            raise MXNetTypeError(
                "an NDArray can be combined only with arrays and numbers.",
                got=f"{type(operand).__module__}.{type(operand).__name__}",
                fix="convert one side, with nd.array() or asnumpy()",
            )
        return hasattr(operand, "_intercept") or jax.export.is_symbolic_dim(operand)

    def __getitem__(self, key: Any) -> Self:
        if type(key) is builtins.slice and key.start is key.stop is key.step is None and self.ndim:
            return self
        return subscripts.get_item(self, key, self._element_shape())

    def _at(self, idx: int) -> Self:
        return self[idx]

    def _slice(self, start: int | None, stop: int | None) -> Self:
        return self[start:stop]

    def _sync_copyfrom(self, source_array: Any) -> None:
        self[...] = source_array

    def _element_shape(self) -> Shape:
        return () if np_semantics().shape else (1,)

    @property
    def dtype(self) -> Any:
        """The type of the elements, as a class such as ``numpy.float32``."""
        return self._type.dtype.type

    @property
    def T(self) -> NDArray:
        """A copy with the axes reversed; a vector is its own transpose."""
        return self if self.ndim < 2 else nd.transpose(self)

    def asscalar(self) -> Any:
        """The one element as a NumPy scalar."""
        if self._type.size != 1:
            raise self._not_a_number(MXNetValueError)
        return self._host().flat[0]

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Self:
        """The elements converted to ``dtype``; floats become integers by truncation.

        With ``copy=False``, an array that has the dtype already is returned itself.
        """
        return self._converted(dtype, copy)

    def as_nd_ndarray(self) -> Self:
        """This array itself."""
        return self

    def tostype(self, stype: str) -> NDArray:
        """A copy in the storage type ``"default"``, ``"csr"`` or ``"row_sparse"``."""
        return nd.sparse.cast_storage(self, stype)

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Give the array a gradient, which ``backward`` overwrites, adds to or leaves alone.

        ``stype`` is the gradient's storage type, by default the array's own.
        """
        stype = check_choice("storage type", stype or self.stype, STORAGE_TYPES)
        if stype == self.stype == "default":
            super().attach_grad(grad_req)
        else:
            self._attach(nd.sparse.zeros(stype, self.shape, self.device, self.dtype), grad_req)

    def reshape(self, *sizes: Any, shape: ShapeLike = None, reverse: bool = False) -> NDArray:
        """A view with a new shape, given as one tuple or as separate sizes.

        The shape may hold the codes of ``nd.reshape``, read from the right if ``reverse``.
        """
        if not sizes and shape is None:
            raise MXNetAssertionError("reshape() needs a shape, by position or as shape=.")
        if sizes and shape is not None:
            ignore({"shape": shape})
        return self._view_if(True, nd.reshape, one_or_many(sizes) if sizes else shape, reverse)

    def expand_dims(self, axis: int, inplace: bool = False) -> NDArray:
        """See ``nd.expand_dims``. With ``inplace``, the result is a view."""
        return self._view_if(inplace, nd.expand_dims, axis)

    def flatten(self, inplace: bool = False) -> NDArray:
        """See ``nd.flatten``. With ``inplace``, the result is a view."""
        return self._view_if(inplace, nd.flatten)

    def squeeze(self, axis: Any = None, inplace: bool = False) -> NDArray:
        """See ``nd.squeeze``. With ``inplace``, the result is a view."""
        return self._view_if(inplace, nd.squeeze, axis)

    def _view_if(self, inplace: bool, function: Any, *arguments: Any) -> NDArray:
        with engine.writing:
            result = function(self, *arguments)
            return as_view(result, self) if inplace else result

    def broadcast_to(self, shape: ShapeLike) -> NDArray:
        """A copy broadcast to ``shape``, which may add axes in front as NumPy would."""
        shape = as_sizes(shape)
        added = len(shape) - self.ndim
        try:
            return nd.broadcast_to(self[(None,) * added] if added > 0 else self, shape=shape)
        except MXNetError as error:
            raise _as_value_error(error) from None

    def broadcast_like(self, other: NDArray) -> NDArray:
        """A copy broadcast to the shape of ``other``."""
        return self.broadcast_to(other.shape)

    def diag(self, k: int = 0, **kwargs: Any) -> NDArray:
        """See ``nd.diag``."""
        return nd.diag(self, k, **kwargs)

    abs = _fluent("abs")
    arccos = _fluent("arccos")
    arccosh = _fluent("arccosh")
    arcsin = _fluent("arcsin")
    arcsinh = _fluent("arcsinh")
    arctan = _fluent("arctan")
    arctanh = _fluent("arctanh")
    argmax = _fluent("argmax")
    argmax_channel = _fluent("argmax_channel")
    argmin = _fluent("argmin")
    argsort = _fluent("argsort")
    broadcast_axes = _fluent("broadcast_axes")
    cbrt = _fluent("cbrt")
    ceil = _fluent("ceil")
    clip = _fluent("clip")
    cos = _fluent("cos")
    cosh = _fluent("cosh")
    degrees = _fluent("degrees")
    depth_to_space = _fluent("depth_to_space")
    exp = _fluent("exp")
    expm1 = _fluent("expm1")
    fix = _fluent("fix")
    flip = _fluent("flip")
    floor = _fluent("floor")
    log = _fluent("log")
    log10 = _fluent("log10")
    log1p = _fluent("log1p")
    log2 = _fluent("log2")
    log_sigmoid = _fluent("log_sigmoid")
    log_softmax = _fluent("log_softmax")
    max = _fluent("max")
    mean = _fluent("mean")
    min = _fluent("min")
    mish = _fluent("mish")
    nanprod = _fluent("nanprod")
    nansum = _fluent("nansum")
    norm = _fluent("norm")
    one_hot = _fluent("one_hot")
    ones_like = _fluent("ones_like")
    pad = _fluent("pad")
    pick = _fluent("pick")
    prod = _fluent("prod")
    radians = _fluent("radians")
    rcbrt = _fluent("rcbrt")
    reciprocal = _fluent("reciprocal")
    relu = _fluent("relu")
    repeat = _fluent("repeat")
    reshape_like = _fluent("reshape_like")
    rint = _fluent("rint")
    round = _fluent("round")
    rsqrt = _fluent("rsqrt")
    shape_array = _fluent("shape_array")
    sigmoid = _fluent("sigmoid")
    sign = _fluent("sign")
    sin = _fluent("sin")
    sinh = _fluent("sinh")
    size_array = _fluent("size_array")
    slice = _fluent("slice")
    slice_axis = _fluent("slice_axis")
    slice_like = _fluent("slice_like")
    softmax = _fluent("softmax")
    softmin = _fluent("softmin")
    sort = _fluent("sort")
    space_to_depth = _fluent("space_to_depth")
    split = _fluent("split")
    split_v2 = _fluent("split_v2")
    sqrt = _fluent("sqrt")
    square = _fluent("square")
    sum = _fluent("sum")
    swapaxes = _fluent("swapaxes")
    take = _fluent("take")
    tan = _fluent("tan")
    tanh = _fluent("tanh")
    tile = _fluent("tile")
    topk = _fluent("topk")
    transpose = _fluent("transpose")
    trunc = _fluent("trunc")
    zeros_like = _fluent("zeros_like")

    def _number(self) -> Any:
        # MXNet refuses all of these. NumPy needs the 0-d case to read a list of such arrays.
        if self.shape:
            raise MXNetTypeError("an NDArray is not a Python number.", fix="call asscalar()")
        return self.item()

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __repr__(self) -> str:
        values = "(traced)" if self._is_traced() else self._host()
        return f"\n{values!s}\n<NDArray {'x'.join(map(str, self.shape))} @{self.device}>"


NDArray.register(ndarray)


def _as_value_error(error: MXNetError) -> MXNetError:
    """``error`` as also a ValueError, which some of MXNet's methods raised for a bad shape."""
    return (
        error if type(error) is not MXNetError else MXNetValueError(*error.args, **error._details)
    )
