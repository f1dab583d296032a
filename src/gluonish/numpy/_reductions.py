"""Functions that reduce axes, or accumulate along one."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.dialect import default_float, np_semantics
from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import arithmetic, reductions
from gluonish._ops.common import Axes, optional_dtype
from gluonish.numpy._ndarray import ndarray, rules


def _in_either_order(out: Any, keepdims: Any) -> dict[str, Any]:
    """``out`` and ``keepdims``, which 1.9 takes the other way round."""
    if isinstance(out, int):
        out, keepdims = (keepdims if isinstance(keepdims, Array) else None), out
    return {"out": out, "keepdims": bool(keepdims)}


def sum(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    keepdims: bool | None = None,
    initial: Any = None,
    where: Any = None,
) -> ndarray:
    """The sum over the given axes, by default all, of ``initial`` and the elements ``where`` says."""
    given: Any = (out, keepdims, initial)
    if isinstance(out, int):  # 1.9's order
        keepdims, initial, out = given
    inputs = () if initial is None and where is None else (initial, where)
    return invoke(
        reductions.sum,
        a,
        *inputs,
        axis=axis,
        dtype=optional_dtype(dtype),
        keepdims=bool(keepdims),
        out=out,
    )


def prod(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    initial: Any = None,
) -> ndarray:
    """The product over the given axes, by default all."""
    return invoke(
        reductions.prod,
        a,
        initial,
        axis=axis,
        dtype=optional_dtype(dtype),
        keepdims=keepdims,
        out=out,
    )


def mean(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    """The mean over the given axes, by default all."""
    if dtype is None and np_semantics().dtype:
        dtype = default_float()
    return invoke(
        reductions.mean,
        a,
        axis=axis,
        dtype=optional_dtype(dtype),
        keepdims=keepdims,
        out=out,
        **rules(),
    )


def _correction(correction: float, ddof: float | None) -> float:
    if correction and ddof is not None:
        raise MXNetTypeError("correction and ddof are the same argument.", fix="give one of them")
    return correction if ddof is None else ddof


def var(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    correction: float = 0,
    keepdims: bool = False,
    *,
    ddof: float | None = None,
) -> ndarray:
    """The variance, with ``N - correction`` (or ``N - ddof``) as the divisor."""
    dtype, ddof = optional_dtype(dtype), _correction(correction, ddof)
    return invoke(reductions.var, a, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out)


def std(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    correction: float = 0,
    keepdims: bool = False,
    *,
    ddof: float | None = None,
) -> ndarray:
    """The standard deviation, with ``N - correction`` (or ``N - ddof``) as the divisor."""
    dtype, ddof = optional_dtype(dtype), _correction(correction, ddof)
    return invoke(reductions.std, a, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out)


def max(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The largest element over the given axes, by default all. Ties all get its gradient."""
    return invoke(reductions.max, a, axis=axis, **_in_either_order(out, keepdims))


def min(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The smallest element over the given axes, by default all. Ties all get its gradient."""
    return invoke(reductions.min, a, axis=axis, **_in_either_order(out, keepdims))


def all(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """Whether every element is nonzero, over the given axes or all of them."""
    return invoke(reductions.all, a, axis=axis, **_in_either_order(out, keepdims))


def any(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """Whether some element is nonzero, over the given axes or all of them."""
    return invoke(reductions.any, a, axis=axis, **_in_either_order(out, keepdims))


def argmax(
    a: Any, axis: int | None = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The position of the first largest element along ``axis``, or in the flattened array."""
    return invoke(reductions.argmax, a, axis=axis, keepdims=keepdims, out=out)


def argmin(
    a: Any, axis: int | None = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The position of the first smallest element along ``axis``, or in the flattened array."""
    return invoke(reductions.argmin, a, axis=axis, keepdims=keepdims, out=out)


def nanargmax(
    a: Any, axis: int | None = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """``argmax`` passing over NaN; it is an error if there is nothing else."""
    return invoke(reductions.nanargmax, a, axis=axis, keepdims=keepdims, out=out)


def nanargmin(
    a: Any, axis: int | None = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """``argmin`` passing over NaN; it is an error if there is nothing else."""
    return invoke(reductions.nanargmin, a, axis=axis, keepdims=keepdims, out=out)


def ptp(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The largest element less the smallest, over the given axes or all of them."""
    high, low = max(a, axis, keepdims=keepdims), min(a, axis, keepdims=keepdims)
    return invoke(arithmetic.subtract, high, low, out=out)


def count_nonzero(a: Any, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """How many elements are not zero, over the given axes or all of them."""
    return invoke(reductions.count_nonzero, a, axis=axis, keepdims=keepdims)


def nansum(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> ndarray:
    """``sum`` with NaN counted as 0."""
    dtype = optional_dtype(dtype)
    return invoke(
        reductions.nansum, a, initial, where, axis=axis, dtype=dtype, keepdims=keepdims, out=out
    )


def nanprod(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> ndarray:
    """``prod`` with NaN counted as 1."""
    dtype = optional_dtype(dtype)
    return invoke(
        reductions.nanprod, a, initial, where, axis=axis, dtype=dtype, keepdims=keepdims, out=out
    )


def nanmax(
    a: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> ndarray:
    """``max`` passing over NaN, unless there is nothing else."""
    return invoke(reductions.nanmax, a, initial, where, axis=axis, keepdims=keepdims, out=out)


def nanmin(
    a: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> ndarray:
    """``min`` passing over NaN, unless there is nothing else."""
    return invoke(reductions.nanmin, a, initial, where, axis=axis, keepdims=keepdims, out=out)


def nanmean(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> ndarray:
    """``mean`` of the elements that are not NaN."""
    dtype = optional_dtype(dtype)
    return invoke(reductions.nanmean, a, where, axis=axis, dtype=dtype, keepdims=keepdims, out=out)


def nanvar(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> ndarray:
    """``var`` of the elements that are not NaN."""
    dtype = optional_dtype(dtype)
    return invoke(
        reductions.nanvar, a, where, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out
    )


def nanstd(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> ndarray:
    """``std`` of the elements that are not NaN."""
    dtype = optional_dtype(dtype)
    return invoke(
        reductions.nanstd, a, where, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out
    )


def cumsum(
    a: Any, axis: int | None = None, dtype: DTypeLike = None, out: ndarray | None = None
) -> ndarray:
    """The running sum along ``axis``, or along the flattened array."""
    return invoke(reductions.cumsum, a, axis=axis, dtype=optional_dtype(dtype), out=out)


def cumprod(
    a: Any, axis: int | None = None, dtype: DTypeLike = None, out: ndarray | None = None
) -> ndarray:
    """The running product along ``axis``, or along the flattened array."""
    return invoke(reductions.cumprod, a, axis=axis, dtype=optional_dtype(dtype), out=out)


def nancumsum(
    a: Any, axis: int | None = None, dtype: DTypeLike = None, out: ndarray | None = None
) -> ndarray:
    """``cumsum`` with NaN counted as 0."""
    return invoke(reductions.nancumsum, a, axis=axis, dtype=optional_dtype(dtype), out=out)


def nancumprod(
    a: Any, axis: int | None = None, dtype: DTypeLike = None, out: ndarray | None = None
) -> ndarray:
    """``cumprod`` with NaN counted as 1."""
    return invoke(reductions.nancumprod, a, axis=axis, dtype=optional_dtype(dtype), out=out)


alltrue = all
amax = max
amin = min
product = prod
sometrue = any
