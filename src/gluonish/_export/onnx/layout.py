"""ONNX rules for the primitives that move elements to places known in advance."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from gluonish._core.ir.array_type import Shape
from gluonish._export.onnx.builder import INT64, Builder
from gluonish._export.onnx.jaxprs import rule
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor
from gluonish._ops.reshaping import resized


@rule("dim_as_value")
def _size(b: Builder, *, dim: Any) -> Tensor:
    return b.scalar(dim)


@rule("reshape")
def _reshape(b: Builder, x: Tensor, *, new_sizes: Shape, dimensions: Any) -> Tensor:
    return b.reshape(b.transpose(x, dimensions or ()), new_sizes)


@rule("squeeze")
def _squeeze(b: Builder, x: Tensor, *, dimensions: Sequence[int], out: Any) -> Tensor:
    return b.op("Squeeze", x, b.sizes(dimensions), shape=out.shape) if dimensions else x


@rule("transpose")
def _transpose(b: Builder, x: Tensor, *, permutation: Sequence[int]) -> Tensor:
    return b.transpose(x, permutation)


@rule("broadcast_in_dim")
def _broadcast(
    b: Builder, x: Tensor, *, shape: Shape, broadcast_dimensions: Sequence[int]
) -> Tensor:
    x = x.compact
    if x.ndim:  # a core may have fewer axes, which are the last ones
        sizes = dict(zip(broadcast_dimensions[::-1], x.shape[::-1], strict=False))
        aligned = [sizes.get(axis, 1) for axis in range(len(shape))]
        new = [axis for axis in range(len(shape)) if axis not in sizes]
        if new and x.literal is None:
            x = b.op("Unsqueeze", x, b.sizes(new), shape=aligned)
        x = b.reshape(x, aligned)
    return b.expand(x, shape)


@rule("iota")
def _iota(b: Builder, *, dtype: Any, shape: Shape, dimension: int) -> Tensor:
    size = shape[dimension]
    counted = b.op("Range", *map(b.scalar, (0, size, 1)), shape=(size,), dtype=INT64)
    return _broadcast(b, b.cast(counted, dtype), shape=shape, broadcast_dimensions=[dimension])


@rule("rev")
def _reverse(b: Builder, x: Tensor, *, dimensions: Sequence[int]) -> Tensor:
    for axis in dimensions:
        x = b.flip(x, axis)
    return x


@rule("slice")
def _slice(
    b: Builder, x: Tensor, *, start_indices: Shape, limit_indices: Shape, strides: Any, out: Any
) -> Tensor:
    axes = [axis for axis in range(x.ndim) if out.shape[axis] != x.shape[axis]]
    if not axes:
        return x
    settings = start_indices, limit_indices, range(x.ndim), strides or [1] * x.ndim
    return b.op("Slice", x, *(b.sizes([row[i] for i in axes]) for row in settings), shape=out.shape)


@rule("concatenate")
def _concatenate(b: Builder, *parts: Tensor, dimension: int) -> Tensor:
    return b.concatenate([x for x in parts if x.shape[dimension] != 0], dimension)


@rule("stack")
def _stack(b: Builder, *parts: Tensor, axis: int, out: Any) -> Tensor:
    shape, axes = resized(out.shape, axis, 1), b.sizes([axis])
    return b.concatenate([b.op("Unsqueeze", x, axes, shape=shape) for x in parts], axis)


@rule("split")
def _split(b: Builder, x: Tensor, *, sizes: Shape, axis: int) -> list[Tensor]:
    results = [(resized(x.shape, axis, size), x.dtype) for size in sizes]
    return b.node("Split", [x, b.sizes(sizes)], results, axis=axis)


@rule("unstack")
def _unstack(b: Builder, x: Tensor, *, axis: int, out: Any) -> list[Tensor]:
    parts = _split(b, x, sizes=(1,) * x.shape[axis], axis=axis)
    return [_squeeze(b, part, dimensions=[axis], out=out) for part in parts]


@rule("tile")
def _tile(b: Builder, x: Tensor, *, reps: Shape, out: Any) -> Tensor:
    return b.op("Tile", b.signed(x), b.sizes(reps), shape=out.shape)


@rule("pad")
def pad(b: Builder, x: Tensor, value: Tensor, *, padding_config: Sequence[Any]) -> Tensor:
    """For each axis, so many values before, after and between the elements; negative counts cut."""
    dtype, x, value = x.dtype, b.signed(x), b.signed(value)
    for axis, (_, _, between) in enumerate(padding_config):
        if (size := x.shape[axis]) != 0 and between:
            rows = b.reshape(x, resized(x.shape, axis, size, 1))
            gaps = [between * (i == axis + 1) for i in range(rows.ndim)]
            rows = _pad_edges(b, rows, value, [0] * rows.ndim, gaps)
            spread = b.reshape(rows, resized(x.shape, axis, size * (between + 1)))
            x = b.slice(spread, axis, 0, -between, size * (between + 1) - between)
    before, after = ([row[side] for row in padding_config] for side in (0, 1))
    # One end may cut into what the other adds, so adding comes first.
    for is_cut in (False, True):
        counts = (
            [n if (not is_dynamic(n) and n < 0) == is_cut else 0 for n in side]
            for side in (before, after)
        )
        x = _pad_edges(b, x, value, *counts)
    return b.cast(x, dtype)


def _pad_edges(b: Builder, x: Tensor, value: Tensor, before: list[Any], after: list[Any]) -> Tensor:
    if all(n == 0 for n in itertools.chain(before, after)):
        return x
    shape = [sum(sizes) for sizes in zip(before, x.shape, after, strict=True)]
    if 0 in shape:
        return b.expand(value, shape)
    return b.op("Pad", x, b.sizes([*before, *after]), value, shape=shape)
