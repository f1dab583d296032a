"""Operators that join and split arrays."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.array_type import ArrayType, Shape, array_type
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import PartialShape, numbered_outputs
from gluonish._ops.common import (
    Rules,
    along,
    as_indices,
    check_axis,
    check_whole_number,
    positions,
    promote,
)
from gluonish._ops.creation import full
from gluonish._ops.domains import require_positions
from gluonish._ops.partial_shapes import Shapes, Unknown, computed, is_known
from gluonish._ops.reshaping import resized, squeeze


def _alike(arrays: Sequence[jax.Array], rules: Rules, but: int | None = None) -> list[jax.Array]:
    """The arrays in one dtype, once they are known to have one shape but for an axis."""
    first = arrays[0]
    for i, x in enumerate(arrays):
        if x.ndim != first.ndim or any(
            x.shape[axis] != size for axis, size in enumerate(first.shape) if axis != but
        ):
            raise MXNetValueError(
                "the arrays' shapes do not match.",
                expected=f"shape {first.shape}, as array 0 has"
                + ("" if but is None else f", but for axis {but}"),
                got=f"shape {x.shape} for array {i}",
            )
    return promote(*arrays, rules=rules)


def _first(arrays: Sequence[jax.Array]) -> jax.Array:
    if not arrays:
        raise MXNetValueError("there are no arrays to join.")
    return arrays[0]


def part_shapes(
    inputs: Sequence[PartialShape | None],
    output: PartialShape | None,
    attrs: Attrs,
    evenly: bool = False,
) -> Shapes:
    """The parts of a concatenation agree on the other axes, and a lone open one takes what is left.

    With ``evenly``, several open ones share that.
    """
    shapes = [shape for shape in (*inputs, output) if shape]
    if not shapes:
        return {}
    like = max(shapes, key=lambda shape: sum(type(size) is not Unknown for size in shape))
    axis = attrs.get("dim", 1) % len(like)
    lengths = [shape[axis] for shape in inputs if shape and is_known(shape[axis : axis + 1])]

    def share(total: int) -> int:
        return (total - sum(lengths)) // max(len(inputs) - len(lengths), 1)

    is_decided = evenly or len(inputs) - len(lengths) == 1
    total = output[axis] if output and is_decided else Unknown()
    return {
        position: (*like[:axis], computed(share, total), *like[axis + 1 :])
        for position, shape in enumerate(inputs)
        if not is_known(shape)
    }


# Tracing takes time for each array, and their number may change at every step. So the usual cases
# get their types without it.
def _is_axis(axis: Any, ndim: int) -> bool:
    return type(axis) is int and -ndim <= axis < ndim


def _like(x: ArrayType, shape: Shape) -> ArrayType:
    return array_type(shape, x.dtype, x.device)


def _concatenated_type(inputs: Sequence[ArrayType], attrs: Attrs) -> list[ArrayType] | None:
    kinds, axis = set(inputs), attrs["dim"]
    if not kinds or not all(x.device and _is_axis(axis, len(x.shape)) for x in kinds):
        return None
    axis %= len(inputs[0].shape)
    if len({(len(x.shape), resized(x.shape, axis), x.dtype) for x in kinds}) > 1:
        return None
    length = sum(x.shape[axis] for x in inputs)
    return [_like(inputs[0], resized(inputs[0].shape, axis, length))]


def _stacked_type(inputs: Sequence[ArrayType], attrs: Attrs) -> list[ArrayType] | None:
    if len(set(inputs)) != 1 or inputs[0].device is None:
        return None
    shape, axis = inputs[0].shape, attrs.get("axis", 0)
    if not _is_axis(axis, len(shape) + 1):
        return None
    axis %= len(shape) + 1
    return [_like(inputs[0], (*shape[:axis], len(inputs), *shape[axis:]))]


def _split_types(inputs: Sequence[ArrayType], attrs: Attrs) -> list[ArrayType] | None:
    (x,), cuts, axis = inputs, attrs["cuts"], attrs.get("axis", 0)
    if not _is_axis(axis, len(x.shape)) or type(length := x.shape[axis]) is not int:
        return None
    if type(cuts) is int and cuts > 0 and length % cuts == 0:
        lengths = [length // cuts] * cuts
    elif type(cuts) is tuple and all(type(cut) is int for cut in cuts):
        lengths = [len(range(length)[part]) for part in slices_between(cuts)]
    else:
        return None
    axis, squeezes = axis % len(x.shape), attrs.get("squeeze_axis")
    if len(lengths) == 1 or (squeezes and set(lengths) != {1}):  # a lone part comes in a list
        return None
    types = {n: _like(x, resized(x.shape, axis, *([] if squeezes else [n]))) for n in set(lengths)}
    return [types[n] for n in lengths]


def slices_between(cuts: Sequence[int]) -> list[slice]:
    """The parts that cuts at these positions leave."""
    return list(itertools.starmap(slice, itertools.pairwise((None, *cuts, None))))


@op("Concat", aliases=("concat",), input_shapes=part_shapes, infer=_concatenated_type)
def concatenate(*arrays: jax.Array, dim: int | None, rules: Rules = "np") -> jax.Array:
    parts = [x.reshape(x.size) for x in arrays] if dim is None else arrays
    axis = check_axis(0 if dim is None else dim, _first(parts).ndim)
    return jax.lax.concatenate(_alike(parts, rules, but=axis), axis)


def _layer_shapes(
    inputs: Sequence[PartialShape | None], output: PartialShape | None, attrs: Attrs
) -> Shapes:
    """What is stacked has one shape."""
    known = [shape for shape in inputs if shape is not None]
    return dict.fromkeys(range(len(inputs)), max(known, key=is_known)) if known else {}


@op("stack", input_shapes=_layer_shapes, infer=_stacked_type)
def stack(*arrays: jax.Array, axis: int = 0, rules: Rules = "np") -> jax.Array:
    axis = check_axis(axis, _first(arrays).ndim + 1)
    return jnp.stack(_alike(arrays, rules), axis)


@op(
    "_split_v2",
    outputs=lambda attrs: numbered_outputs(attrs.get("sections") or len(attrs["indices"])),
    infer=_split_types,
)
def split(
    x: jax.Array,
    *,
    cuts: int | tuple[int, ...],
    axis: int = 0,
    squeeze_axis: bool = False,
    uneven: bool = False,
) -> tuple[jax.Array, ...]:
    """``cuts`` is how many parts to make, or else the positions between them."""
    axis = check_axis(axis, x.ndim)
    length = x.shape[axis]
    parts: Sequence[jax.Array]
    if isinstance(cuts, tuple):
        parts = [x[(slice(None),) * axis + (part,)] for part in slices_between(cuts)]
    else:
        size, extra = divmod(length, check_whole_number("number of parts", cuts, 1))
        if extra != 0 and not uneven:
            raise MXNetValueError(
                f"axis {axis} of shape {x.shape} cannot be split into {cuts} equal parts.",
                fix="give the positions to cut at, or use np.array_split",
            )
        parts = jax.lax.split(x, [size + (i < extra) for i in range(cuts)], axis)
    return tuple(squeeze(part, axis=axis) if squeeze_axis else part for part in parts)


@op("_npi_insert")
def insert(
    x: jax.Array, where: jax.Array, values: jax.Array, *, axis: int | None, in_range: bool = False
) -> jax.Array:
    x, axis = along(x, axis)
    if where.ndim > 1:
        raise MXNetError("bad positions.", expected="a number or a vector", got=where.shape)
    length, count = x.shape[axis], where.size
    if count == 1:  # any number of slices go in at the one position
        values = values.reshape((1,) * (x.ndim - values.ndim) + values.shape)
        values = jnp.moveaxis(values, 0, axis) if where.ndim == 0 else values
        count = values.shape[axis]
    values = full(values, shape=resized(x.shape, axis, count), dtype=x.dtype)
    if not in_range:
        require_positions(where, length, axis, allows_end=True)
    where = as_indices(where, length)
    where = jnp.broadcast_to(jnp.where(where < 0, where + length, where), (count,))
    # On a tie the new slice sorts first, and so lands before the old one at its position.
    keys = jnp.concatenate([where, positions((length,))])
    _, order = jax.lax.sort_key_val(keys, positions(keys.shape))
    return jnp.take(jnp.concatenate([values, x], axis), order, axis, mode="clip")
