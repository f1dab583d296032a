"""Operators that order elements, or search among ordered ones. NaN is the largest value."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, is_float
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import Dtypes, Precision, numbered_outputs
from gluonish._ops.common import (
    along,
    as_indices,
    available,
    cast,
    check_axis,
    check_vector,
    index_dtype,
    positions,
    promote,
    widened,
)

# Up to this many sorted values, comparing with all of them is quicker than bisecting.
_FEW = 32
_INT32_MAX = 2**31 - 1


def _rank(x: jax.Array) -> jax.Array:
    """An int64 for each element of at most 32 bits, in the same order as the elements."""
    if is_float(x.dtype):
        x = widened(x)
        bits = jax.lax.bitcast_convert_type(jnp.where(x == 0, 0, x), np.int32)
        x = jnp.where(x != x, _INT32_MAX, jnp.where(bits < 0, bits ^ _INT32_MAX, bits))
    return cast(x, np.int64)


def stable_order(x: jax.Array, axis: int, is_ascend: bool) -> jax.Array:
    """The positions that sort ``x``, equal elements keeping their order."""
    x, places = jax.lax.stop_gradient(x), positions(x.shape, axis)
    if x.dtype.itemsize <= 4 and places.dtype == np.int32 and available(np.int64) == np.int64:
        # XLA sorts one array of integers four times as fast as floats or pairs.
        packed = (_rank(x) if is_ascend else -_rank(x)) * (_INT32_MAX + 1) + places
        return cast(jax.lax.sort(packed, axis, is_stable=False) & _INT32_MAX, np.int32)
    if is_ascend:
        return jax.lax.sort_key_val(x, places, axis)[1]
    _, backward = jax.lax.sort_key_val(jnp.flip(x, axis), jnp.flip(places, axis), axis)
    return jnp.flip(backward, axis)


@op("sort", outputs=numbered_outputs(1))
def sort(x: jax.Array, *, axis: int | None = -1, is_ascend: bool = True) -> jax.Array:
    x, axis = along(x, axis)
    return jnp.take_along_axis(x, stable_order(x, axis, is_ascend), axis, mode="promise_in_bounds")


@op("argsort", precision=Precision.FULL, dtypes=Dtypes("float32"))
def argsort(
    x: jax.Array, *, axis: int | None = -1, is_ascend: bool = True, dtype: DTypeLike = np.float32
) -> jax.Array:
    return cast(stable_order(*along(x, axis), is_ascend), dtype)


@op("_npi_lexsort")
def lexsort(*keys: jax.Array, axis: int = -1) -> jax.Array:
    if any(key.shape != keys[0].shape for key in keys):
        raise MXNetValueError("the keys differ in shape.", got=[key.shape for key in keys])
    if not keys[0].ndim:
        return cast(jnp.asarray(0), np.int64)
    axis = check_axis(axis, keys[0].ndim)
    operands = [*map(jax.lax.stop_gradient, keys[::-1]), positions(keys[0].shape, axis)]
    return cast(jax.lax.sort(operands, axis, num_keys=len(keys))[-1], np.int64)


def largest_positions(x: jax.Array, count: int) -> jax.Array:
    """Where the ``count`` largest elements of the last axis are, the largest first."""
    if index_dtype(x.shape[-1]) == np.int32:  # which is all that top_k gives
        return jax.lax.top_k(x, count)[1]
    return stable_order(x, x.ndim - 1, is_ascend=False)[..., :count]


def _best_first(x: jax.Array, is_ascend: bool) -> jax.Array:
    """Keys for ``top_k``, which would tell apart the signs of NaN and of zero."""
    if not is_float(x.dtype):
        x = cast(x, np.uint8) if x.dtype == bool else x
        return ~x if is_ascend else x
    x = widened(jax.lax.stop_gradient(x))
    x = jnp.where(x != x, jnp.inf, jnp.where(x == 0, 0, x))
    return -x if is_ascend else x


def _topk_outputs(attrs: Attrs) -> list[str]:
    count = {"both": 2, "value": 1}.get(attrs.get("ret_typ", ""))
    return numbered_outputs(count) if count else ["output"]


def _topk_dtypes(attrs: Attrs) -> Dtypes:
    starts_with_indices = attrs.get("ret_typ") not in ("value", "mask", "both")
    return Dtypes("float32", like_inputs=() if starts_with_indices else (0,))


@op("topk", precision=Precision.FULL, outputs=_topk_outputs, dtypes=_topk_dtypes)
def topk(
    x: jax.Array,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: str = "indices",
    is_ascend: bool = False,
    dtype: DTypeLike = np.float32,
) -> Any:
    check_choice("ret_typ", ret_typ, ("indices", "value", "mask", "both"), MXNetError)
    lines, axis = along(x, axis)
    lines = jnp.moveaxis(lines, axis, -1)
    length = lines.shape[-1]
    if not isinstance(k, int) or k > length:
        raise MXNetError("bad k.", expected=f"an integer up to the axis's length, {length}", got=k)
    found = largest_positions(_best_first(lines, is_ascend), k if k > 0 else length)
    if ret_typ == "mask":
        places = [positions(found.shape, i) for i in range(found.ndim - 1)]
        mask = jnp.zeros(lines.shape, x.dtype).at[(*places, found)].set(1)
        return jnp.moveaxis(mask, -1, axis).reshape(x.shape)
    values = jnp.moveaxis(jnp.take_along_axis(lines, found, -1, mode="promise_in_bounds"), -1, axis)
    indices = jnp.moveaxis(cast(found, dtype), -1, axis)
    return {"value": values, "indices": indices, "both": (values, indices)}[ret_typ]


def count_before(ordered: jax.Array, values: jax.Array, *, inclusive: bool) -> jax.Array:
    """How many of an ascending vector's elements lie below each value, or ``inclusive``ly at it."""
    ordered, values = map(jax.lax.stop_gradient, promote(ordered, values))

    def precedes(element: jax.Array, value: jax.Array) -> jax.Array:
        if inclusive:
            return (element <= value) | (value != value)
        return (element < value) | ((value != value) & (element == element))

    length = ordered.shape[0]
    if not isinstance(length, int) or length <= _FEW:
        return precedes(ordered, values[..., None]).sum(-1, np.int32)
    count = jnp.zeros(values.shape, index_dtype(2 * length))
    for bit in reversed(range(length.bit_length())):
        trial = jnp.minimum(count + (1 << bit), length)
        count = jnp.where(precedes(ordered.take(trial - 1, mode="clip"), values), trial, count)
    return count


@op("_npi_searchsorted")
def searchsorted(
    a: jax.Array, v: jax.Array, sorter: jax.Array | None = None, *, side: str = "left"
) -> jax.Array:
    check_choice("side", side, ("left", "right"))
    check_vector("a", a)
    if sorter is not None:
        if sorter.shape != a.shape:
            raise MXNetValueError("sorter does not match a.", expected=a.shape, got=sorter.shape)
        a = a.take(as_indices(sorter, a.shape[0]), mode="clip")
    return cast(count_before(a, v, inclusive=side == "right"), np.int64)


@op("_npi_digitize")
def digitize(x: jax.Array, bins: jax.Array, *, right: bool = False) -> jax.Array:
    check_vector("bins", bins)
    falls = (bins[:1] > bins[-1:]).any()
    rising = jnp.where(falls, bins[::-1], bins)
    problem = "the edges must only rise or only fall."
    require(lambda: ~(rising[1:] < rising[:-1]), problem, error=MXNetValueError)
    count = count_before(rising, x, inclusive=not right)
    return cast(jnp.where(falls, bins.shape[0] - count, count), np.int64)
