"""Operators that summarize samples: weighted means, quantiles and covariances."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, is_float
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops import reductions, sorting
from gluonish._ops.common import (
    Axes,
    as_float,
    as_indices,
    as_numpy_float,
    cast,
    index_dtype,
    is_number,
    promote,
    quotient,
    widened,
)
from gluonish._ops.domains import NON_NEGATIVE
from gluonish._ops.half import in_float32


@op("_npi_average", precision=Precision.FULL)
@in_float32
def average(
    x: jax.Array, weights: jax.Array | None, *, axis: Axes = None, returned: bool = False
) -> Any:
    axes = reductions.reduced_axes(x, axis)
    if weights is None:
        mean = reductions.mean(x, axis=axes, dtype=as_float(x).dtype)
        count = jnp.asarray(reductions.element_count(x, axes), mean.dtype)
        return (mean, count) if returned else mean
    if weights.shape != x.shape:
        if axis is None or weights.shape != tuple(x.shape[i] for i in axes) or len(axes) != 1:
            raise MXNetError(
                "the weights do not match the array.",
                expected=f"shape {x.shape}, or a vector as long as the one axis given",
                got=f"shape {weights.shape}, with axis={axis}",
            )
        weights = jnp.expand_dims(weights, [i for i in range(x.ndim) if i not in axes])
    x, weights = map(as_float, promote(x, weights))
    total = widened(weights).sum(axes)
    mean = cast(quotient((widened(x) * widened(weights)).sum(axes), total), x.dtype)
    if weights.shape != x.shape:
        total = total.reshape(())
    return (mean, cast(total, x.dtype)) if returned else mean


# Hyndman and Fan's (alpha, beta): quantile q of n values lies at q * (n + 1 - α - β) + α - 1.
_PLOTTING_POSITIONS = {
    "linear": (1, 1),
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_STEPPED_POSITIONS = {
    "lower": lambda q, n: jnp.floor(q * (n - 1)),
    "higher": lambda q, n: jnp.ceil(q * (n - 1)),
    "midpoint": lambda q, n: (jnp.floor(q * (n - 1)) + jnp.ceil(q * (n - 1))) / 2,
    "nearest": lambda q, n: jnp.rint(q * (n - 1)),
    "inverted_cdf": lambda q, n: jnp.ceil(q * n) - 1,
    "averaged_inverted_cdf": lambda q, n: (jnp.ceil(q * n) - 1 + jnp.floor(q * n)) / 2,
    "closest_observation": lambda q, n: jnp.rint(q * n) - 1,
}


def _rank(q: jax.Array, count: jax.Array, method: str, skips_nan: bool) -> jax.Array:
    """Where quantile ``q`` lies among ``count`` sorted values; it need not be a whole number."""
    if method == "nearest" and not skips_nan:
        return jnp.floor(q * (count - 1) + 0.5)  # MXNet's own operator rounds halves up
    if method in _STEPPED_POSITIONS:
        return _STEPPED_POSITIONS[method](q, count)
    alpha, beta = _PLOTTING_POSITIONS[method]
    return q * (count + (1 - alpha - beta)) + (alpha - 1)


@op("_npi_percentile")
def quantile(
    x: jax.Array,
    q: jax.Array,
    *,
    axis: Axes = None,
    interpolation: str = "linear",
    keepdims: bool = False,
    whole: int = 1,
    skips_nan: bool = False,
) -> jax.Array:
    """The values below which lie ``q`` parts in ``whole``. The axes of ``q`` come first."""
    check_choice("interpolation", interpolation, [*_PLOTTING_POSITIONS, *_STEPPED_POSITIONS])
    axes = reductions.reduced_axes(x, axis)
    dtype = (as_numpy_float(x) if skips_nan else widened(as_float(x))).dtype
    kept = [size for i, size in enumerate(x.shape) if i not in axes]
    length = reductions.element_count(x, axes)
    lines = jnp.moveaxis(widened(cast(x, dtype)), axes, range(-len(axes), 0)).reshape(*kept, length)
    if length == 0:
        lines = jnp.full((*kept, 1), jnp.nan, lines.dtype)
    lines = sorting.sort(lines)
    known = cast((lines == lines).sum(-1, index_dtype(length), keepdims=True), np.float64)

    share = quotient(cast(q, np.float64).reshape(-1), jnp.asarray(whole, known.dtype))
    is_share = (share >= 0) & (share <= 1)
    if not is_number(q):  # which the frontend has checked
        problem = f"q must be from 0 to {whole}, but holds {{}}."
        require(lambda: is_share, problem, q, error=MXNetValueError)
    rank = jnp.clip(_rank(share, known, interpolation, skips_nan), 0, known - 1)
    below = jnp.floor(rank)
    low, high = (
        jnp.take_along_axis(lines, as_indices(i, length), -1, mode="clip")
        for i in (below, jnp.ceil(rank))
    )
    fraction = cast(rank - below, lines.dtype)
    result = jnp.where(fraction == 0, low, low * (1 - fraction) + high * fraction)
    is_valid = is_share & (skips_nan | (known == lines.shape[-1]))
    result = jnp.moveaxis(jnp.where(is_valid, result, jnp.nan), -1, 0).reshape(*q.shape, *kept)
    return cast(jnp.expand_dims(result, [q.ndim + i for i in axes] if keepdims else []), dtype)


def _variables(x: jax.Array, rowvar: bool) -> jax.Array:
    """A matrix with one variable in each row."""
    if x.ndim > 2:
        raise MXNetValueError("too many axes.", expected="at most 2", got=f"shape {x.shape}")
    return x.T if x.ndim == 2 and not rowvar else jnp.atleast_2d(x)


@op("_npi_cov")
def cov(
    m: jax.Array,
    y: jax.Array | None = None,
    fweights: jax.Array | None = None,
    aweights: jax.Array | None = None,
    *,
    rowvar: bool = True,
    ddof: int = 1,
    dtype: DTypeLike = None,
) -> jax.Array:
    dtype = dtype or np.float64
    parts = [widened(cast(_variables(x, rowvar), dtype)) for x in (m, y) if x is not None]
    count = parts[0].shape[1]
    lengths = [part.shape[1:] for part in parts]
    lengths += [given.shape for given in (fweights, aweights) if given is not None]
    if any(length != (count,) for length in lengths):
        raise MXNetValueError("the numbers of observations and weights differ.", got=lengths)
    if fweights is not None:
        problem = "fweights must be whole numbers, but holds {}."
        require(lambda: fweights % 1 == 0, problem, fweights, error=MXNetTypeError)
        NON_NEGATIVE.require("fweights", fweights)
    if aweights is not None:
        NON_NEGATIVE.require("aweights", aweights)
    x = as_float(jnp.concatenate(parts))
    often, reliable = (
        jnp.ones(count, x.dtype) if given is None else cast(given, x.dtype)
        for given in (fweights, aweights)
    )
    weights = often * reliable
    total = weights.sum()
    x = x - (x * weights).sum(1, keepdims=True) / total
    freedom = jnp.maximum(total - ddof * (weights * reliable).sum() / total, 0)
    result = cast(jnp.matmul(x * weights, x.T, precision="highest") / freedom, dtype)
    return result.reshape(()) if result.shape == (1, 1) else result


@op("_npi_corrcoef")
def corrcoef(
    x: jax.Array, y: jax.Array | None = None, *, rowvar: bool = True, dtype: DTypeLike = None
) -> jax.Array:
    if dtype is not None and not is_float(dtype):
        raise MXNetValueError("correlations are fractions.", expected="a float dtype", got=dtype)
    covariance = cov(x, y, rowvar=rowvar, dtype=dtype)
    matrix = jnp.atleast_2d(covariance)
    spread = jnp.sqrt(jnp.where(jnp.eye(matrix.shape[0], dtype=bool), matrix, 0).sum(0))
    result = matrix / spread[:, None] / spread
    # Rounding can overshoot 1; the correction leaves the gradient alone.
    result += jax.lax.stop_gradient(jnp.clip(result, -1, 1) - result)
    return result.reshape(covariance.shape)
