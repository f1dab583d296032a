"""Functions that reduce axes. No axis, or ``()``, means all of them, and gives shape ``(1,)``."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.stray_keywords import ignore
from gluonish._arrays.text_attributes import parsed
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import reductions
from gluonish._ops.common import Axes, optional_dtype
from gluonish.ndarray._composites import composite
from gluonish.ndarray._variadic import check_variadic
from gluonish.ndarray.ndarray import NDArray
from gluonish.numpy import _statistics


@composite(aliases=("sum_axis",))
def sum(
    data: NDArray,
    axis: Axes = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The sum over ``axis``, or over the other axes if ``exclude``.

    Args:
        axis: one axis, several, or None for all.
        exclude: reduce the other axes instead.

    Examples:
        >>> print(nd.sum_axis(nd.array([[1, 2], [3, 4]]), axis=1).asnumpy())
        [3. 7.]
    """
    return invoke(
        reductions.sum, data, axis=axis, keepdims=keepdims, exclude=exclude, rules="nd", out=out
    )


def mean(
    data: NDArray,
    axis: Axes = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The mean over ``axis``, or over the other axes if ``exclude``."""
    return invoke(
        reductions.mean, data, axis=axis, keepdims=keepdims, exclude=exclude, rules="nd", out=out
    )


def prod(
    data: NDArray,
    axis: Axes = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The product over ``axis``, or over the other axes if ``exclude``."""
    return invoke(
        reductions.prod, data, axis=axis, keepdims=keepdims, exclude=exclude, rules="nd", out=out
    )


def nansum(
    data: NDArray,
    axis: Axes = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The sum, with NaN as 0, over ``axis``, or over the other axes if ``exclude``."""
    return invoke(
        reductions.nansum, data, axis=axis, keepdims=keepdims, exclude=exclude, rules="nd", out=out
    )


def nanprod(
    data: NDArray,
    axis: Axes = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The product, with NaN as 1, over ``axis``, or over the other axes if ``exclude``."""
    return invoke(
        reductions.nanprod, data, axis=axis, keepdims=keepdims, exclude=exclude, rules="nd", out=out
    )


@composite(aliases=("max_axis",))
def max(
    data: NDArray,
    axis: Axes = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The largest element over ``axis``, or over the other axes if ``exclude``.

    Args:
        axis: one axis, several, or None for all.
        exclude: reduce the other axes instead.

    Examples:
        >>> print(nd.max_axis(nd.array([[1, 2], [3, 4]]), axis=1).asnumpy())
        [2. 4.]
    """
    return invoke(
        reductions.max, data, axis=axis, keepdims=keepdims, exclude=exclude, rules="nd", out=out
    )


@composite(aliases=("min_axis",))
def min(
    data: NDArray,
    axis: Axes = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The smallest element over ``axis``, or over the other axes if ``exclude``.

    Args:
        axis: one axis, several, or None for all.
        exclude: reduce the other axes instead.

    Examples:
        >>> print(nd.min_axis(nd.array([[1, 2], [3, 4]]), axis=1).asnumpy())
        [1. 3.]
    """
    return invoke(
        reductions.min, data, axis=axis, keepdims=keepdims, exclude=exclude, rules="nd", out=out
    )


def argmax(
    data: NDArray,
    axis: int | None = None,
    keepdims: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The position of the first largest element along ``axis``, in the dtype of ``data``."""
    return invoke(reductions.argmax, data, axis=axis, keepdims=keepdims, rules="nd", out=out)


def argmin(
    data: NDArray,
    axis: int | None = None,
    keepdims: bool = False,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The position of the first smallest element along ``axis``, in the dtype of ``data``."""
    return invoke(reductions.argmin, data, axis=axis, keepdims=keepdims, rules="nd", out=out)


def argmax_channel(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """``argmax`` along axis 1.

    Returns:
        The positions, as floats.

    Examples:
        >>> print(nd.argmax_channel(nd.array([[1, 5], [7, 2]])).asnumpy())
        [1. 0.]
    """
    ignore(stray)
    return invoke(reductions.argmax_channel, data, out=out)


def norm(
    data: A,
    ord: int = 2,
    axis: Axes = None,
    out_dtype: DTypeLike = None,
    keepdims: bool = False,
    out: A | None = None,
    name: str | None = None,
) -> A:
    """The 1-norm or 2-norm of the elements over ``axis``. Its gradient at zero is zero.

    Args:
        ord: 1 or 2.
        axis: one axis, several, or None for all.
        out_dtype: that of the result; by default the input's.

    Examples:
        >>> print(npx.norm(np.array([[3, 4]]), axis=1))
        [5.]
    """
    out_dtype = optional_dtype(out_dtype)
    return invoke(
        reductions.norm,
        data,
        ord=ord,
        axis=axis,
        out_dtype=out_dtype,
        keepdims=keepdims,
        rules="nd",
        out=out,
    )


def moments(
    data: NDArray,
    axes: Axes = None,
    keepdims: bool = False,
    out: Any = None,
    name: str | None = None,
) -> list[NDArray]:
    """The mean and the variance over ``axes``.

    Args:
        axes: by default all.

    Returns:
        A list of the two. The variance is the biased one.

    Examples:
        >>> mean, variance = nd.moments(nd.array([[1, 2], [3, 4]]), axes=(0,))
        >>> print(mean.asnumpy(), variance.asnumpy())
        [2. 3.] [1. 1.]
    """
    return invoke(reductions.moments, data, axes=axes, keepdims=keepdims, out=out)


def cumsum(
    a: NDArray,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The running sum along ``axis``, or along the flattened array."""
    return invoke(reductions.cumsum, a, axis=axis, dtype=optional_dtype(dtype), out=out)


def histogram(a: NDArray, bins: Any = 10, range: Any = None) -> list[NDArray]:
    """The number of elements in each bin, and the bins' edges; see ``np.histogram``.

    The counts are int64, or float32 if the extreme elements must set the range.
    """
    counts, edges = _statistics.histogram(a, bins, parsed(range))
    is_automatic = range is None and not isinstance(bins, NDArray)
    return [counts.astype("float32") if is_automatic else counts, edges]  # type: ignore[list-item]


def all_finite(
    data: NDArray, init_output: bool = True, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """``multi_all_finite`` of one array.

    Args:
        init_output: if False, a 0 in ``out`` stays, so that several calls add up.

    Returns:
        An array of shape ``(1,)``.

    Examples:
        >>> print(nd.all_finite(nd.array([1, float("inf")])).asnumpy())
        [0.]
    """
    return multi_all_finite(data, init_output=init_output, out=out)


def multi_all_finite(
    *data: NDArray,
    num_arrays: int | None = None,
    init_output: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """1 if no array holds an infinity or NaN, else 0. Without ``init_output``, a 0 in ``out`` stays.

    Args:
        *data: the arrays.
        init_output: if False, a 0 in ``out`` stays, so that several calls add up.

    Returns:
        An array of shape ``(1,)``.

    Examples:
        >>> print(nd.multi_all_finite(nd.ones(2), nd.ones(3), num_arrays=2).asnumpy())
        [1.]
    """
    check_variadic(data, "num_arrays", num_arrays)
    return invoke(reductions.all_finite, None if init_output else out, *data, out=out)


def multi_sum_sq(
    *data: NDArray,
    num_arrays: int | None = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The sum of squares of each array, as one float32 vector.

    Args:
        *data: the arrays.

    Examples:
        >>> print(nd.multi_sum_sq(nd.array([3, 4]), nd.array([2]), num_arrays=2).asnumpy())
        [25.  4.]
    """
    check_variadic(data, "num_arrays", num_arrays)
    return invoke(reductions.multi_sum_sq, *data, out=out)


max_axis = max
min_axis = min
sum_axis = sum
