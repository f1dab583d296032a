"""Operators that have a kernel or another form for the CPU, and when it is the quicker."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.call import Call
from gluonish._core.ir.registry import Op
from gluonish._kernels.arrays import gathering, lookups, running_sums, scattering
from gluonish._ops import choosing, sparse
from gluonish._ops.common import as_indices, positions, with_slopes
from gluonish._ops.detection.regions import roi_align, roi_pooling
from gluonish._ops.gathering import take
from gluonish._ops.joining import split
from gluonish._ops.nn.activations import activation
from gluonish._ops.nn.normalization import local_response_norm
from gluonish._ops.subscripts import Run, read_slice
from gluonish._passes.tuned import normalization, regions
from gluonish._passes.tuned.integers import ON_INTEGERS
from gluonish._passes.tuned.primitives import LARGE, Substitute, is_large, substitute

OPERATORS: dict[Op, Substitute] = dict(ON_INTEGERS)
_LONG_ROW = 64  # floats


def _takes_many_floats(call: Call) -> bool:
    return is_large(call.inputs[0], np.float32)


def _softplus_by_series(x: Array) -> Array:
    """XLA's ``log1p`` is slow. Up to 1, ``log1p(t)`` is ``2 artanh(t / (2 + t))`` in seven terms."""
    t = jnp.exp(-jnp.abs(x))
    s = t / (2 + t)
    series = jnp.full_like(s, 2 / 13)
    for n in range(11, 0, -2):
        series = series * (s * s) + 2 / n
    return jnp.maximum(x, 0) + s * series


_softplus = with_slopes(_softplus_by_series, lambda _, x: jax.nn.sigmoid(x))
_SOFT = {
    "softrelu": _softplus,
    "log_sigmoid": lambda x: -_softplus(-x),
    "mish": lambda x: x * jnp.tanh(_softplus(x)),
}


def _is_soft(call: Call) -> bool:
    return call.attrs["act_type"] in _SOFT and _takes_many_floats(call)


@substitute(OPERATORS, activation, _is_soft, is_differentiable=True)
def _activation(x: Array, *, act_type: str) -> Array:
    return _SOFT[act_type](x)


def _has_a_plain_factor(call: Call) -> bool:
    return _takes_many_floats(call) and normalization.has_a_plain_factor(call)


OPERATORS[local_response_norm] = Substitute(_has_a_plain_factor, normalization.by_neighbours)


def _copies_rows(call: Call, axis: Any) -> bool:
    """Whether its results are many floats, in long slices of its first input along an axis."""
    x = call.inputs[0]
    if not (_takes_many_floats(call) and all(is_large(y, np.float32) for y in call.outputs)):
        return False
    return axis is not None and math.prod(x.shape[axis:][1:]) >= _LONG_ROW and x.size < 2**31


def _takes_rows(call: Call) -> bool:
    clips = call.attrs.get("mode", "clip") == "clip"
    return clips and _copies_rows(call, call.attrs.get("axis", 0))


@substitute(OPERATORS, take, _takes_rows, only_copies=True)
def _take(x: Array, index: Array, *, axis: int = 0, **_: Any) -> Array:
    return gathering.take(x, as_indices(index), axis % x.ndim)


def _slices_rows(call: Call) -> bool:
    runs = call.attrs["runs"]
    return len(runs) == 1 and runs[0].step == 1 and _copies_rows(call, runs[0].axis)


@substitute(OPERATORS, read_slice, _slices_rows, only_copies=True)
def _read_slice(x: Array, *starts: Array, runs: Sequence[Run], shape: Shape) -> Array:
    ((axis, length, _),) = runs
    places = jax.lax.dynamic_slice(positions((x.shape[axis],)), starts, (length,))
    return gathering.take(x, places, axis).reshape(shape)


def _splits_rows(call: Call) -> bool:
    return _copies_rows(call, call.attrs.get("axis", 0))


@substitute(OPERATORS, split, _splits_rows, only_copies=True)
def _split(x: Array, *, axis: int = 0, **attrs: Any) -> tuple[Array, ...]:
    parts = split(positions((x.shape[axis],)), **attrs)
    return tuple(gathering.take(x, places, axis % x.ndim) for places in parts)


def _is_large_product(call: Call) -> bool:
    values, _, _, dense = call.inputs
    are_floats = values.dtype == dense.dtype == np.float32 and dense.size and call.outputs[0].size
    return bool(are_floats) and values.size * math.prod(dense.shape[1:]) >= LARGE


@substitute(OPERATORS, sparse.product, _is_large_product)
def _sparse_product(
    values: Array, rows: Array, columns: Array, dense: Array, *, size: int
) -> Array:
    return scattering.sparse_product(values, as_indices(rows), as_indices(columns), dense, size)


def _sums_large_arrays(call: Call) -> bool:
    ids = call.inputs[1::2]
    fits = max(call.attrs["size"], sum(x.size for x in ids)) < lookups.MOST_ROWS
    are_floats = all(x.dtype == np.float32 and x.size for x in call.inputs[::2])
    return fits and are_floats and is_large(call.outputs[0], np.float32)


@substitute(OPERATORS, sparse.coalesce, _sums_large_arrays)
def _coalesce(*parts: Array, size: int) -> tuple[Array, Array]:
    (first, *others), ids = parts[::2], list(map(as_indices, parts[1::2]))
    rows, ranks = lookups.ranked(jnp.concatenate(ids), size)
    places = jnp.split(ranks, np.cumsum([len(x) for x in ids[:-1]]))
    sums = lookups.summed_by_id(first, places[0], len(rows), clips=False)
    sums = sums.reshape(len(rows), *first.shape[1:])
    for values, own in zip(others, places[1:], strict=True):
        sums = scattering.scatter_add(sums, own, values, 0)
    return sums, rows


def _draws_few_of_many(call: Call) -> bool:
    weights, samples = call.inputs[0], call.outputs[0]
    fits = weights.shape[-1] <= running_sums.MOST_CLASSES
    return _takes_many_floats(call) and fits and 0 < samples.size <= weights.size


def _pools_regions(call: Call) -> bool:
    return _takes_many_floats(call) and regions.has_kernel(call)


# These keep their own code, and are given a kernel for its costly part.
for _op, _suits, _parts in (
    (choosing.categorical, _draws_few_of_many, {"quantiles": running_sums.quantiles}),
    (roi_align, _pools_regions, {"sums": regions.weighted_sums}),
    (roi_pooling, _pools_regions, {"maxima": regions.maxima}),
):
    OPERATORS[_op] = Substitute(_suits, functools.partial(_op, **_parts), is_differentiable=True)
