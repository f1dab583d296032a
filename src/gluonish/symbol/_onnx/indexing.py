"""Operators that read or write at positions. A position out of range is an error."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as onp

from gluonish import ndarray as nd, numpy as np
from gluonish._ops.common import as_indices, positions
from gluonish._ops.domains import require_positions
from gluonish.symbol._onnx.rules import in_jax, lone, read, rule

_UPDATES = {"none": "set", "add": "add", "mul": "multiply", "max": "max", "min": "min"}

rule("Gather")(lambda x, indices, *, axis=0: np.take(x, indices, axis))


def _checked(indices: jax.Array, size: Any, axis: int) -> jax.Array:
    require_positions(indices, size, axis)
    return as_indices(indices, size)


def _along(x: jax.Array, indices: jax.Array, axis: int) -> tuple[jax.Array, ...]:
    places = [positions(indices.shape, i) for i in range(x.ndim)]
    places[axis] = _checked(indices, x.shape[axis], axis)
    return tuple(places)


def _by_rows(x: jax.Array, indices: jax.Array, batch: int = 0) -> tuple[jax.Array, ...]:
    """The positions that the last axis of ``indices`` lists, after so many axes that both arrays have."""
    given = enumerate(jnp.unstack(indices, axis=-1), batch)
    shared = (positions(indices.shape[:-1], i) for i in range(batch))
    return *shared, *(_checked(column, x.shape[axis], axis) for axis, column in given)


rule("GatherElements")(in_jax(lambda x, indices, *, axis=0: x[_along(x, indices, axis)]))
rule("GatherND")(in_jax(lambda x, indices, *, batch_dims=0: x[_by_rows(x, indices, batch_dims)]))


@rule("ScatterElements", reduction=_UPDATES)
@in_jax
def _scatter_elements(
    x: jax.Array, indices: jax.Array, updates: jax.Array, *, axis: int = 0, reduction: str = "none"
) -> Any:
    return getattr(x.at[_along(x, indices, axis)], _UPDATES[reduction])(updates)


@rule("ScatterND", reduction=_UPDATES)
@in_jax
def _scatter_nd(
    x: jax.Array, indices: jax.Array, updates: jax.Array, *, reduction: str = "none"
) -> Any:
    return getattr(x.at[_by_rows(x, indices)], _UPDATES[reduction])(updates)


@rule("TensorScatter", mode=("linear", "circular"))
@in_jax
def _write_steps(
    cache: jax.Array, update: jax.Array, starts: Any = None, *, axis: int = -2, mode: str = "linear"
) -> jax.Array:
    steps = positions(update.shape, axis % cache.ndim)
    steps = steps if starts is None else steps + starts.reshape(-1, *[1] * (cache.ndim - 1))
    steps = steps % cache.shape[axis] if mode == "circular" else steps
    return cache.at[_along(cache, steps, axis)].set(update)


@rule("OneHot", values="depth")
def _one_hot(indices: Any, depth: Any, values: Any, *, axis: int = -1) -> Any:
    depth = lone(depth)
    return _marked(indices, values, depth=int(depth) if type(depth) is float else depth, axis=axis)


@in_jax
def _marked(indices: jax.Array, values: jax.Array, *, depth: int, axis: int) -> jax.Array:
    whole = as_indices(indices)[..., None]
    is_hot = jnp.where(whole < 0, whole + depth, whole) == positions((depth,))
    return jnp.moveaxis(jnp.where(is_hot, values[1], values[0]), -1, axis)


@in_jax
def reversed_steps(
    x: jax.Array, lengths: jax.Array, *, batch_axis: int = 1, time_axis: int = 0
) -> Any:
    """Each sequence with its first so many steps in reverse."""
    ends = jnp.expand_dims(lengths, [i for i in range(x.ndim) if i != batch_axis])
    steps = positions(x.shape, time_axis)
    return x[_along(x, jnp.where(steps < ends, ends - 1 - steps, steps), time_axis)]


rule("ReverseSequence")(reversed_steps)


@rule("Compress")
def _compress(x: Any, condition: Any, *, axis: int | None = None) -> Any:
    return np.take(x, _integers(onp.flatnonzero(read(condition))), axis)


rule("NonZero")(lambda x: _integers(onp.argwhere(read(x)).T))


@rule("Unique")
def _unique(x: Any, *, axis: int | None = None, sorted: int = 1) -> Any:
    _, first, inverse, counts = onp.unique(read(x), True, True, True, axis)
    order = onp.arange(len(first)) if sorted else onp.argsort(first)
    rest = first[order], onp.argsort(order)[inverse.ravel()], counts[order]
    return np.take(x, _integers(rest[0]), axis), *map(_integers, rest)


@rule("NonMaxSuppression", values="most overlap least", center_point_box=(0, 1))
def _suppress(
    boxes: Any,
    scores: Any,
    most: Any = None,
    overlap: Any = None,
    least: Any = None,
    *,
    center_point_box: int = 0,
) -> Any:
    """A row of batch, class and box for each box that is kept."""
    defaults = (most, 0), (overlap, 0), (least, -onp.inf)
    most, overlap, least = (default if x is None else lone(x) for x, default in defaults)
    a, b = onp.split(read(boxes), 2, -1)
    low, high = (
        (a - b / 2, a + b / 2) if center_point_box else (onp.minimum(a, b), onp.maximum(a, b))
    )
    areas, table, kept = (high - low).prod(-1), read(scores), list[Any]()
    for n, kind in onp.ndindex(table.shape[:2]):
        left = onp.argsort(-table[n, kind], kind="stable")
        left, stop = left[table[n, kind, left] > least], len(kept) + most
        while len(left) and len(kept) < stop:
            best, left = left[0], left[1:]
            kept.append((n, kind, best))
            sides = onp.minimum(high[n, best], high[n, left]) - onp.maximum(
                low[n, best], low[n, left]
            )
            shared = sides.clip(0).prod(-1)
            with onp.errstate(invalid="ignore"):
                left = left[
                    ~(shared / (areas[n, best] + areas[n, left] - shared) > onp.float32(overlap))
                ]
    return _integers(onp.reshape(kept, (-1, 3)))


def _integers(x: onp.ndarray) -> nd.NDArray:
    return np.array(x, "int64").as_nd_ndarray()
