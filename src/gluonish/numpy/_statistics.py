"""Statistics: weighted means, quantiles, covariances and histograms."""

from __future__ import annotations

from typing import Any

import numpy as onp

from gluonish._arrays.conversion import exact_operand, on_host, operand
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, as_size, is_float
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import histograms, statistics
from gluonish._ops.common import Axes, check_integers, optional_dtype
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._ufunc import are_numbers

_INT64, _FLOAT64 = onp.dtype("int64"), onp.dtype("float64")
_ESTIMATORS = ("auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt")
_MOST_BINS = 2**31 - 1  # more come of a stray value, and would exhaust memory


def average(
    a: Any, axis: Axes = None, weights: Any = None, returned: bool = False, out: Any = None
) -> Any:
    """The weighted mean over the given axes; if ``returned``, a list of it and the total weight."""
    return invoke(statistics.average, a, weights, axis=axis, returned=returned, out=out)


def _quantile(a: Any, q: Any, whole: int, **attrs: Any) -> ndarray:
    if not isinstance(q, Array):
        q = onp.asarray(q, onp.float64)
        if not ((q >= 0) & (q <= whole)).all():
            raise MXNetValueError("q is out of range.", expected=f"0 to {whole}", got=q)
        q = q if q.ndim else q.item()
    return invoke(statistics.quantile, a, q, whole=whole, **attrs)


def quantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
) -> ndarray:
    """The values below which the fractions ``q`` of the elements lie. The input is never changed."""
    return _quantile(a, q, 1, axis=axis, interpolation=interpolation, keepdims=keepdims, out=out)


def nanquantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> ndarray:
    """``quantile`` of the elements that are not NaN; ``interpolation`` is ``method``'s old name."""
    method = _method(method, interpolation)
    return _quantile(
        a, q, 1, axis=axis, interpolation=method, keepdims=keepdims, skips_nan=True, out=out
    )


def percentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
) -> ndarray:
    """The values below which the percentages ``q`` of the elements lie. The input is never changed."""
    return _quantile(a, q, 100, axis=axis, interpolation=interpolation, keepdims=keepdims, out=out)


def nanpercentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> ndarray:
    """``percentile`` of the elements that are not NaN; ``interpolation`` is ``method``'s old name."""
    method = _method(method, interpolation)
    return _quantile(
        a, q, 100, axis=axis, interpolation=method, keepdims=keepdims, skips_nan=True, out=out
    )


def _method(method: str, interpolation: str | None) -> str:
    if interpolation is not None and method != "linear":
        raise MXNetTypeError("method and interpolation are the same argument.", fix="give one")
    return interpolation or method


def median(
    a: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool | None = None,
    keepdims: bool = False,
) -> ndarray:
    """The middle value over the given axes, by default all. The input is never changed."""
    return quantile(a, 0.5, axis, out, keepdims=keepdims)


def nanmedian(
    a: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> ndarray:
    """``median`` of the elements that are not NaN."""
    return nanquantile(a, 0.5, axis, out, keepdims=keepdims)


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: DTypeLike = None,
) -> ndarray:
    """The covariances of the rows of ``m`` and ``y``, in float64 by default.

    Args:
        rowvar: if False, the variables are the columns.
        bias, ddof: the divisor is ``N - ddof``; ``ddof`` is 1 by default, or 0 with ``bias``.
        fweights, aweights: how often each observation was made, and how reliable it is.
    """
    ddof, dtype = int(not bias) if ddof is None else ddof, optional_dtype(dtype)
    return invoke(statistics.cov, m, y, fweights, aweights, rowvar=rowvar, ddof=ddof, dtype=dtype)


def corrcoef(
    x: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: Any = None,
    ddof: Any = None,
    *,
    dtype: DTypeLike = None,
) -> ndarray:
    """Pearson's correlations of the variables that ``cov`` takes; ``bias`` and ``ddof`` cancel out."""
    return invoke(statistics.corrcoef, x, y, rowvar=rowvar, dtype=optional_dtype(dtype))


def bincount(x: Any, weights: Any = None, minlength: int = 0) -> ndarray:
    """How often each of 0, 1, 2... occurs in the integer vector ``x``, or their total weights."""
    x = exact_operand(x)
    check_integers(x)
    if not x.ndim:
        x, weights = x[None], weights if weights is None else operand(weights).reshape(1)
    values = on_host(x)
    if values.min(initial=0) < 0 or minlength < 0:
        raise MXNetValueError(
            "bincount: negative numbers have no bin.", got=min(values.min(initial=0), minlength)
        )
    length = max(int(values.max()) + 1 if values.size else 0, as_size(minlength))
    if length > _MOST_BINS:
        raise MXNetValueError(
            "bincount: too many bins.", expected=f"at most {_MOST_BINS}", got=length
        )
    return invoke(histograms.bincount, x, weights, length=length)


def _edges(x: Any, bins: Any, limits: Any, dtype: DTypeLike) -> Any:
    """The edges that a user's ``bins=`` and ``range=`` stand for along one axis."""
    if isinstance(bins, Array) and bins._type.shape:
        return invoke(histograms.rising_edges, bins)
    low, high = (None, None) if limits is None else limits
    if (
        limits is not None
        and are_numbers(*limits)
        and not -onp.inf < limits[0] <= limits[1] < onp.inf
    ):
        raise MXNetValueError("bad range.", expected="finite bounds, the lower first", got=limits)
    if isinstance(bins, str):
        check_choice("bins", bins, _ESTIMATORS)
        bins = len(onp.histogram_bin_edges(x._host().astype(onp.float64), bins, limits)) - 1
    if isinstance(bins, Array) or not onp.ndim(bins):
        return invoke(histograms.even_edges, x, low, high, bins=as_size(bins), dtype=dtype)
    edges = onp.array(bins)
    if (edges[1:] < edges[:-1]).any():
        raise MXNetValueError("the edges of the bins must rise.", got=bins)
    edges = edges.astype(dtype) if edges.dtype.kind == "f" else edges
    return operand(edges, x)


def _float_dtype(x: Any, default: DTypeLike) -> onp.dtype:
    return onp.dtype(x.dtype if is_float(x.dtype) else default)


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> ndarray:
    """The edges that ``histogram`` would use."""
    a = exact_operand(a)
    if isinstance(bins, str) and weights is not None:
        raise MXNetTypeError(
            "bins cannot be estimated from weighted samples.", fix="give their number"
        )
    return _edges(a, bins, range, _float_dtype(a, _FLOAT64))


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    normed: bool | None = None,
    weights: Any = None,
    density: bool | None = None,
) -> list[ndarray]:
    """The number of elements in each bin, and the edges of the bins. The last bin is closed.

    Args:
        bins: a number of equal bins, their edges, or the name of one of NumPy's estimators.
        range: the outer edges of equal bins; by default the extreme elements, which must be finite.
        weights: what each element counts as.
        density, normed: scale the result so that its integral is 1.
    """
    a, density = exact_operand(a), bool(density or normed)
    # Alone of its kin, MXNet's ``histogram`` takes an array of edges in any order.
    is_given = isinstance(bins, Array) and bins._type.shape
    edges = bins if is_given else histogram_bin_edges(a, bins, range, weights)
    weights = None if weights is None else exact_operand(weights)
    dtype = _FLOAT64 if density else _INT64 if weights is None else _float_dtype(weights, _INT64)
    return [invoke(histograms.histogram, weights, a, edges, density=density, dtype=dtype), edges]


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    normed: bool | None = None,
    weights: Any = None,
    density: bool | None = None,
) -> tuple[ndarray, list[ndarray]]:
    """A float64 ``histogram`` in several dimensions, and the list of each one's edges.

    ``sample`` is a matrix with one point in each row, or a list of coordinate vectors. ``bins``
    and ``range`` have an entry for each dimension, though one number of bins can serve for all.
    """
    if hasattr(sample, "ndim") or are_numbers(*sample):
        points = exact_operand(sample)
        sample = points.T if points.ndim > 1 else [points]
    coordinates = [exact_operand(x) for x in sample]
    dimensions = len(coordinates)
    bins = [bins] * dimensions if are_numbers(bins) else bins
    range = [None] * dimensions if range is None else range
    if not len(bins) == len(range) == dimensions:
        raise MXNetValueError(
            "bins and range must match the sample.",
            expected=f"{dimensions} entries in each",
            got=f"{len(bins)} and {len(range)}",
        )
    edges = [_edges(*axis, _FLOAT64) for axis in zip(coordinates, bins, range, strict=True)]
    density = bool(density or normed)
    counts = invoke(
        histograms.histogram, weights, *coordinates, *edges, density=density, dtype=_FLOAT64
    )
    return counts, edges


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    normed: bool | None = None,
    weights: Any = None,
    density: bool | None = None,
) -> tuple[ndarray, ndarray, ndarray]:
    """``histogramdd`` of the points ``(x, y)``: the counts, the edges in x and the edges in y."""
    if not are_numbers(bins) and len(bins) != 2:
        bins = [bins, bins]
    counts, (x_edges, y_edges) = histogramdd([x, y], bins, range, normed, weights, density)
    return counts, x_edges, y_edges
