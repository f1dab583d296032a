"""ONNX rules for the primitives that read or write at computed positions."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.array_type import Shape
from gluonish._export.onnx.builder import END, INT64, Builder
from gluonish._export.onnx.jaxprs import lower, rule
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor

_Mode = jax.lax.GatherScatterMode


def _bounds(b: Builder, start: Tensor, size: Any, length: Any) -> tuple[Any, Any]:
    """Where a window begins and ends, once it has been moved inside its axis."""
    if start.literal is not None and (start.literal == 0 or not is_dynamic(length - size)):
        first = min(max(int(start.literal), 0), length - size) if start.literal else 0
        return first, first + size
    moved = b.op("Clip", b.cast(start, INT64), b.scalar(0), b.scalar(length - size))
    return moved, b.op("Add", moved, b.scalar(size))


@rule("dynamic_slice")
def _dynamic_slice(b: Builder, x: Tensor, *starts: Tensor, slice_sizes: Shape) -> Tensor:
    for axis, size in enumerate(slice_sizes):
        if size != x.shape[axis]:
            x = b.slice(x, axis, *_bounds(b, starts[axis], size, x.shape[axis]), size)
    return x


@rule("dynamic_update_slice")
def _dynamic_update_slice(b: Builder, x: Tensor, update: Tensor, *starts: Tensor) -> Tensor:
    axis = next((i for i in range(x.ndim) if x.shape[i] != update.shape[i]), None)
    if axis is None:
        return update
    size, length = update.shape[axis], x.shape[axis]
    first, end = _bounds(b, starts[axis], size, length)
    middle = _dynamic_update_slice(b, b.slice(x, axis, first, end, size), update, *starts)
    # Only the sum of the outer parts' sizes is known.
    before, after = b.slice(x, axis, 0, first, 0), b.slice(x, axis, end, END, length - size)
    return b.concatenate([before, middle, after], axis)


class _Windows:
    """The windows that XLA's gather reads and its scatter writes, as rows of a table.

    The table is the operand with the axes that windows do not span merged into the first.
    """

    def __init__(self, shape: Shape, batch: Shape, numbers: Any, sizes: Shape) -> None:
        self._shape, self._batch, self._sizes = shape, batch, sizes
        window_axes, dropped, self._index_map, x_batch, index_batch = numbers
        self._paired = dict(zip(x_batch, index_batch, strict=True))
        kept = [axis for axis in range(len(shape)) if axis not in (*dropped, *x_batch)]
        self.spanned = [i for i in kept if i not in self._index_map and sizes[i] == shape[i]]
        self.indexed = [axis for axis in range(len(shape)) if axis not in self.spanned]
        self._sliding = [axis for axis in kept if axis in self.indexed]
        # Where XLA puts each axis of the rows that are picked.
        placed = dict(zip(kept, window_axes, strict=True))
        self.order = [i for i in range(len(batch) + len(kept)) if i not in window_axes]
        self.order += [placed[axis] for axis in (*self._sliding, *self.spanned)]

    def table(self, b: Builder, x: Tensor) -> Tensor:
        return b.merge(b.transpose(x, self.indexed + self.spanned), len(self.indexed))

    def rows(self, indices: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The rows' numbers, and whether each window lay inside the operand without being moved."""
        shape = (*self._batch, *(self._sizes[axis] for axis in self._sliding))
        row, inside = None, []
        for axis in self.indexed:
            terms = []
            if axis in self._index_map:
                wanted = indices[..., self._index_map.index(axis)].astype(INT64)
                wanted = wanted.reshape(self._batch + (1,) * len(self._sliding))
                terms.append(jnp.clip(wanted, 0, self._shape[axis] - self._sizes[axis]))
                inside.append(terms[0] == wanted)
            if axis in self._paired:
                terms.append(jax.lax.broadcasted_iota(INT64, shape, self._paired[axis]))
            if axis in self._sliding:
                along = len(self._batch) + self._sliding.index(axis)
                terms.append(jax.lax.broadcasted_iota(INT64, shape, along))
            terms += [] if row is None else [row * self._shape[axis]]
            row = functools.reduce(jnp.add, terms) if terms else None
        all_inside = functools.reduce(jnp.logical_and, inside) if inside else True
        return jnp.broadcast_to(0 if row is None else row, shape), jnp.broadcast_to(
            all_inside, shape
        )


@rule("gather")
def _gather(
    b: Builder,
    x: Tensor,
    indices: Tensor,
    *,
    dimension_numbers: Any,
    slice_sizes: Shape,
    mode: Any,
    fill_value: Any,
) -> Tensor:
    if 0 in x.shape:
        return b.literal(np.asarray(fill_value or 0).astype(x.dtype))
    windows = _Windows(x.shape, indices.shape[:-1], dimension_numbers, slice_sizes)
    rows, inside = lower(b, windows.rows, indices)
    table = windows.table(b, x)
    y = b.op("Gather", table, rows, shape=rows.shape + table.shape[1:])
    if mode == _Mode.FILL_OR_DROP:
        inside = b.reshape(inside, inside.shape + (1,) * len(windows.spanned))
        y = b.where(inside, y, np.asarray(fill_value).astype(x.dtype))
    return b.untranspose(y, windows.order)


def _scatter(
    reduction: str,
    b: Builder,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    dimension_numbers: Any,
    mode: Any,
) -> Tensor:
    if 0 in updates.shape:
        return x
    window_axes, inserted, _, x_batch, _ = dimension_numbers
    extents = (updates.shape[axis] for axis in window_axes)
    sizes = tuple(1 if axis in (*inserted, *x_batch) else next(extents) for axis in range(x.ndim))
    windows = _Windows(x.shape, indices.shape[:-1], dimension_numbers, sizes)
    rows, inside = lower(b, windows.rows, indices)
    if x.dtype == np.float16:  # onnxruntime cannot combine those
        x, updates = b.cast(x, np.float32), b.cast(updates, np.float32)
    table = windows.table(b, b.signed(x))
    count = table.shape[0]
    if mode != _Mode.CLIP:  # what is to be dropped goes to a spare row
        rows = b.where(inside, rows, b.scalar(count))
    table = b.concatenate([table, b.slice(table, 0, 0, 1, 1)], 0)
    updates = b.merge(b.transpose(b.signed(updates), windows.order), rows.ndim)
    rows = b.expand(
        b.reshape(rows, (math.prod(rows.shape), *[1] * (table.ndim - 1))), updates.shape
    )
    table = b.op("ScatterElements", table, rows, updates, reduction=reduction)
    order: Sequence[int] = windows.indexed + windows.spanned
    y = b.reshape(b.slice(table, 0, 0, -1, count), [x.shape[axis] for axis in order])
    return b.untranspose(y, order)


rule("scatter")(functools.partial(_scatter, "none"))
for _name in ("add", "mul", "min", "max"):
    rule(f"scatter-{_name}", f"scatter_{_name}")(functools.partial(_scatter, _name))
