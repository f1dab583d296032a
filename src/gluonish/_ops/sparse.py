"""The dense operators behind sparse arrays.

Storage is padded to a few sizes, so that it compiles a few times. A padding entry points just past
the end of its axis: reading it gives 0 and writing it does nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.array_type import ArrayType, Shape, array_type
from gluonish._core.ir.registry import Attrs, op
from gluonish._ops.common import as_indices, cast, widened
from gluonish._ops.half import gradients_in_float32, in_float32
from gluonish._ops.sorting import stable_order

# A product gathers this many elements at a time, which bounds its memory and suits the cache.
_CHUNK_ELEMENTS = 1 << 18


def _read(x: jax.Array, *indices: jax.Array) -> jax.Array:
    return x.at[tuple(map(as_indices, indices))].get(mode="fill", fill_value=0)


def _summed_into(shape: Shape, values: jax.Array, *indices: jax.Array) -> jax.Array:
    target = jnp.zeros(shape, values.dtype).at[tuple(map(as_indices, indices))]
    return (
        target.set(values, mode="drop") if values.dtype == bool else target.add(values, mode="drop")
    )


def _like(x: ArrayType, *shape: int) -> list[ArrayType]:
    return [array_type(shape, x.dtype, x.device)]


@op("_sparse_to_dense", indices=(1,), infer=lambda xs, attrs: _like(xs[0], *attrs["shape"]))
@in_float32
def to_dense(values: jax.Array, *indices: jax.Array, shape: Shape) -> jax.Array:
    """The array with ``values`` at the given rows, or rows and columns, and zeros elsewhere."""
    return _summed_into(shape, values, *indices)


@op("_sparse_from_dense", indices=(1,))
@gradients_in_float32
def entries_of(x: jax.Array, *indices: jax.Array, shape: Shape) -> jax.Array:
    """What ``x``, broadcast to ``shape``, holds at the given rows, or rows and columns."""
    x = x.reshape((1,) * (len(shape) - x.ndim) + x.shape)
    # Padding reads a real element, so that dividing by it makes no NaN.
    return x.at[tuple(map(as_indices, indices))].get(mode="clip")


def _coalesced_types(parts: Sequence[ArrayType], attrs: Attrs) -> list[ArrayType] | None:
    if len({(x.shape[1:], x.dtype) for x in parts[::2]}) > 1:
        return None
    values, capacity = parts[0], min(sum(x.size for x in parts[1::2]), attrs["size"])
    rows = array_type((capacity,), np.dtype(np.int64), values.device)
    return [*_like(values, capacity, *values.shape[1:]), rows]


@op("_sparse_coalesce", fixed_shapes=True, infer=_coalesced_types)
@in_float32
def coalesce(*parts: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    """Pairs of values and rows, in any order and with repeats, as one pair with sorted rows."""
    values = jnp.concatenate(parts[::2])
    rows = jnp.concatenate([as_indices(part) for part in parts[1::2]])
    rows = jnp.where(rows < 0, size, jnp.minimum(rows, size))
    capacity = min(len(rows), size)
    if capacity == 0:
        return values[:0], cast(rows[:0], np.int64)
    order = stable_order(rows, 0, is_ascend=True)
    rows = rows[order]
    is_new = jnp.concatenate([jnp.zeros(1, np.int32), cast(rows[1:] != rows[:-1], np.int32)])
    places = jnp.where(rows < size, jnp.cumsum(is_new, dtype=np.int32), capacity)
    distinct = jnp.full(capacity, size, np.int32).at[places].set(rows, mode="drop")
    sums = _summed_into((capacity, *values.shape[1:]), values[order], places)
    return sums, cast(distinct, np.int64)


@op(
    "_sparse_retain",
    fixed_shapes=True,
    infer=lambda xs, attrs: _like(xs[0], *xs[2].shape, *xs[0].shape[1:]),
)
@gradients_in_float32
def stored_rows(values: jax.Array, rows: jax.Array | None, wanted: jax.Array) -> jax.Array:
    """The ``wanted`` rows of a row-sparse array, or zeros where it lacks them. No ``rows`` is all."""
    if rows is None:
        return _read(values, jnp.where(as_indices(wanted) < 0, len(values), as_indices(wanted)))
    if len(rows) == 0:
        return jnp.zeros((*wanted.shape, *values.shape[1:]), values.dtype)
    rows, wanted = as_indices(rows), as_indices(wanted)
    places = jnp.searchsorted(rows, wanted, method="scan_unrolled")
    return _read(values, jnp.where(_read(rows, places) == wanted, places, len(rows)))


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def _product(values: Any, rows: Any, columns: Any, dense: Any, size: int, inner: int) -> Any:
    def add_chunk(total: jax.Array, chunk: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
        values, rows, columns = chunk
        terms = widened(values)[:, None] * widened(_read(dense, columns))
        return total.at[rows].add(terms, mode="drop"), None

    width = dense.shape[1]
    total = widened(jnp.zeros((size, width), dense.dtype))
    chunks = 1
    while len(values) * width > chunks * _CHUNK_ELEMENTS and len(values) % (2 * chunks) == 0:
        chunks *= 2
    if chunks == 1:
        return cast(add_chunk(total, (values, rows, columns))[0], dense.dtype)
    parts = tuple(part.reshape(chunks, -1) for part in (values, rows, columns))
    return cast(jax.lax.scan(add_chunk, total, parts)[0], dense.dtype)


def _product_forward(values: Any, rows: Any, columns: Any, *rest: Any) -> Any:
    return _product(values, rows, columns, *rest), (values, rows, columns)


def _product_backward(size: int, inner: int, entries: Any, cotangent: Any) -> Any:
    # JAX's own would add a whole dense gradient for each chunk.
    values, rows, columns = entries
    return None, None, None, _product(values, columns, rows, cotangent, inner, size)


_product.defvjp(_product_forward, _product_backward)


@op(
    "_sparse_dot",
    fixed_shapes=True,
    infer=lambda xs, attrs: _like(xs[3], attrs["size"], *xs[3].shape[1:]),
)
def product(
    values: jax.Array, rows: jax.Array, columns: jax.Array, dense: jax.Array, *, size: int
) -> jax.Array:
    """A matrix of ``size`` rows, given by its entries, times a dense one, which alone has a gradient."""
    matrix = dense.reshape(len(dense), int(np.prod(dense.shape[1:])))
    if 0 in (*matrix.shape, size):
        return jnp.zeros((size, *dense.shape[1:]), dense.dtype)
    result = _product(values, as_indices(rows), as_indices(columns), matrix, size, len(dense))
    return result.reshape(size, *dense.shape[1:])
