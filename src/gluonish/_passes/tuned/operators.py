"""Operators that have a kernel, and when it is the quicker."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from jax import Array

from gluonish._core.ir.call import Call
from gluonish._core.ir.registry import Op
from gluonish._kernels import pointwise, running_sums, scattering
from gluonish._kernels.epilogues import NO_EPILOGUE
from gluonish._kernels.language import is_elementwise
from gluonish._kernels.response_norm import scaled_by_neighbours
from gluonish._ops import choosing, sparse
from gluonish._ops.common import as_indices
from gluonish._ops.detection.regions import roi_align, roi_pooling
from gluonish._ops.nn.activations import ACTIVATIONS, activation
from gluonish._ops.nn.normalization import local_response_norm, response_factor
from gluonish._passes.tuned import regions
from gluonish._passes.tuned.primitives import LARGE, Substitute, is_large, substitute

OPERATORS: dict[Op, Substitute] = {}
_WITH_LOGARITHMS = ("softrelu", "log_sigmoid", "mish")  # XLA's log1p is slow


def _takes_many_floats(call: Call) -> bool:
    return is_large(call.inputs[0], np.float32)


def _has_a_logarithm(call: Call) -> bool:
    return call.attrs["act_type"] in _WITH_LOGARITHMS and _takes_many_floats(call)


@substitute(OPERATORS, activation, _has_a_logarithm)
def _activation(x: Array, *, act_type: str) -> Array:
    return pointwise.finished(x, NO_EPILOGUE, ACTIVATIONS[act_type])


@functools.lru_cache(maxsize=256)
def _response_factor(**attrs: Any) -> Any:
    return functools.partial(response_factor, **attrs)


def _has_a_plain_factor(call: Call) -> bool:
    return _takes_many_floats(call) and is_elementwise(_response_factor(**call.attrs), 1)


@substitute(OPERATORS, local_response_norm, _has_a_plain_factor)
def _local_response_norm(x: Array, **attrs: Any) -> Array:
    return scaled_by_neighbours(x, (attrs["nsize"] - 1) // 2, _response_factor(**attrs))


def _is_large_product(call: Call) -> bool:
    values, _, _, dense = call.inputs
    are_floats = values.dtype == dense.dtype == np.float32 and dense.size and call.outputs[0].size
    return bool(are_floats) and values.size * math.prod(dense.shape[1:]) >= LARGE


@substitute(OPERATORS, sparse.product, _is_large_product)
def _sparse_product(
    values: Array, rows: Array, columns: Array, dense: Array, *, size: int
) -> Array:
    return scattering.sparse_product(values, as_indices(rows), as_indices(columns), dense, size)


def _draws_few_of_many(call: Call) -> bool:
    weights, samples = call.inputs[0], call.outputs[0]
    fits = weights.shape[-1] <= running_sums.MOST_CLASSES
    return _takes_many_floats(call) and fits and 0 < samples.size <= weights.size


def _pools_regions(call: Call) -> bool:
    is_plain = not call.attrs.get("position_sensitive") and call.outputs[0].size > 0
    return is_plain and _takes_many_floats(call) and max(call.inputs[0].shape[2:]) <= LARGE


# These keep their own code, and are given a kernel for its costly part.
for _op, _suits, _parts in (
    (choosing.categorical, _draws_few_of_many, {"quantiles": running_sums.quantiles}),
    (roi_align, _pools_regions, {"sums": regions.weighted_sums}),
    (roi_pooling, _pools_regions, {"maxima": regions.maxima}),
):
    OPERATORS[_op] = Substitute(_suits, functools.partial(_op, **_parts), is_differentiable=True)
