"""Operators that count samples into bins."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, is_float
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Dtypes, numbered_outputs
from gluonish._ops.common import as_indices, cast, check_vector, index_dtype, quotient, widened
from gluonish._ops.sorting import count_before


def _tally(bins: jax.Array, weights: jax.Array | None, length: int, dtype: DTypeLike) -> jax.Array:
    """The total weight in each of ``length`` bins; samples beyond them are left out."""
    counts = index_dtype(bins.size)
    if weights is None:
        weights = jnp.ones(bins.shape, counts)
    elif weights.shape != bins.shape:
        raise MXNetValueError(
            "there must be one weight for each sample.",
            expected=f"shape {bins.shape}",
            got=f"shape {weights.shape}",
        )
    weights = cast(weights, counts) if weights.dtype == bool else widened(weights)
    return cast(jnp.zeros(length, weights.dtype).at[bins].add(weights, mode="drop"), dtype)


@op("_npi_bincount")
def bincount(x: jax.Array, weights: jax.Array | None, *, length: int) -> jax.Array:
    check_vector("x", x)
    # Counts have the samples' dtype, unless that is so small that they would wrap.
    counts = x.dtype if x.dtype.itemsize >= 4 else np.int64
    return _tally(
        as_indices(x, length), weights, length, counts if weights is None else weights.dtype
    )


@op("_npi_histogram_bin_edges")
def even_edges(
    x: jax.Array, low: jax.Array | None, high: jax.Array | None, *, bins: int, dtype: DTypeLike
) -> jax.Array:
    """The edges of equal bins between two bounds, by default the extreme samples."""
    if bins < 1:
        raise MXNetValueError("there must be at least one bin.", got=bins)
    if low is None or high is None:
        x = cast(jax.lax.stop_gradient(x), np.float64)
        is_finite = jnp.isfinite(x)
        problem = "the samples hold {}, so they cannot set the range of the bins."
        require(lambda: is_finite, problem, x, error=MXNetValueError, fix="pass range=(low, high)")
        low = jnp.where(is_finite.any(), jnp.min(x, where=is_finite, initial=jnp.inf), 0)
        high = jnp.where(is_finite.any(), jnp.max(x, where=is_finite, initial=-jnp.inf), 1)
    low, high = cast(low, np.float64), cast(high, np.float64)
    margin = jnp.where(low == high, 0.5, 0)
    low, high = low - margin, high + margin
    step = quotient(high - low, jnp.asarray(bins, low.dtype))
    return cast(jnp.append(low + step * jnp.arange(bins, dtype=low.dtype), high), dtype)


@op("_npi_histogram_bins")
def rising_edges(edges: jax.Array) -> jax.Array:
    check_vector("bins", edges)
    problem = "the edges of the bins must rise, but fall to {}."
    require(lambda: ~(edges[1:] < edges[:-1]), problem, edges[1:], error=MXNetValueError)
    return edges


@op(
    "_histogram",
    outputs=numbered_outputs(2),
    optional_inputs={"bins": lambda attrs: attrs.get("bin_cnt") is None},
    dtypes=Dtypes("int64", like_inputs=(1,)),
)
def histogram(
    weights: jax.Array | None,
    *samples_then_edges: jax.Array,
    density: bool = False,
    dtype: DTypeLike,
) -> jax.Array:
    """Counts on a grid, from each coordinate of the samples and then each axis's edges."""
    axes = len(samples_then_edges) // 2
    coordinates, grid = samples_then_edges[:axes], samples_then_edges[axes:]
    if any(x.shape != coordinates[0].shape for x in coordinates):
        raise MXNetValueError(
            "the coordinates differ in shape.", got=[x.shape for x in coordinates]
        )
    cells = index_dtype(math.prod(edges.size for edges in grid))
    cell, is_inside = jnp.zeros((), cells), jnp.ones((), bool)
    for x, edges in zip(coordinates, grid, strict=True):
        check_vector("bins", edges)
        if (bins := edges.shape[0] - 1) < 1:
            raise MXNetValueError("a bin needs two edges.", got=f"shape {edges.shape}")
        x = x if is_float(x.dtype) else cast(x, edges.dtype if is_float(edges.dtype) else np.int64)
        # The last bin includes its upper edge.
        cell = cell * bins + count_before(edges[1:-1], x, inclusive=True)
        is_inside &= (x >= edges[0]) & (x <= edges[-1])
    shape = tuple(edges.shape[0] - 1 for edges in grid)
    size = math.prod(shape)
    counts = _tally(jnp.where(is_inside, cell, size), weights, size, dtype).reshape(shape)
    if density:
        counts = counts / counts.sum()
        for axis, edges in enumerate(grid):
            widths = jnp.diff(cast(edges, dtype))
            counts = counts / jnp.expand_dims(widths, range(1, axes - axis))
    return counts
