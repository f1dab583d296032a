"""The operators behind ``x[key]`` and ``x[key] = value``.

Positions are inputs and only extents are attributes, so a window that slides compiles once.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.array_type import ABSENT, ArrayType, Shape, array_type
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import PartialShape, Precision
from gluonish._ops.common import as_indices, broadcasts_to, cast, index_dtype
from gluonish._ops.creation import full
from gluonish._ops.domains import require_positions
from gluonish._ops.half import broadcast_half, gradients_in_float32
from gluonish._ops.partial_shapes import Shapes, from_data


class Run(NamedTuple):
    """``length`` elements along ``axis``, ``step`` apart. Its start is the lowest position."""

    axis: int
    length: Any
    step: int


class _Window:
    """The box around some runs of an array, and the elements that the runs pick from it."""

    def __init__(self, x: jax.Array, starts: Sequence[jax.Array], runs: Sequence[Run]) -> None:
        self._x, self._runs = x, runs
        dtype = index_dtype(*x.shape)
        self._corner = [jnp.asarray(0, dtype)] * x.ndim
        sizes, picks = list(x.shape), [slice(None)] * x.ndim
        for start, (axis, length, step) in zip(starts, runs, strict=True):
            self._corner[axis] = cast(start, dtype)
            sizes[axis] = 0 if length == 0 else (length - 1) * abs(step) + 1
            picks[axis] = slice(None, None, step)
        self._picks = tuple(picks)
        self._box = x
        if runs:
            self._box = jax.lax.dynamic_slice(x, self._corner, sizes, allow_negative_indices=False)
        self.elements = self._box[self._picks]

    def replaced(self, elements: jax.Array) -> jax.Array:
        """The whole array, with other elements in the runs."""
        if not self._runs:
            return elements
        if any(run.step != 1 for run in self._runs):
            elements = self._box.at[self._picks].set(elements)
        return jax.lax.dynamic_update_slice(
            self._x, elements, self._corner, allow_negative_indices=False
        )


# Extents change all the time, so these operators get their types without tracing.
Types = Sequence[ArrayType] | None


def _read_type(x: ArrayType, shape: Shape | None) -> Types:
    return None if shape is None else [array_type(shape, x.dtype, x.device)]


def _written_type(x: ArrayType, value: ArrayType, part: Shape | None) -> Types:
    if part is None or value is ABSENT:
        return None
    return [x] if broadcasts_to(value.shape, (1,) * len(value.shape) + part) else None


@op("_slice", infer=lambda inputs, attrs: _read_type(inputs[0], attrs["shape"]))
def read_slice(x: jax.Array, *starts: jax.Array, runs: Sequence[Run], shape: Shape) -> jax.Array:
    return _Window(x, starts, runs).elements.reshape(shape)


@from_data
def _part_shape(data: PartialShape, attrs: Attrs) -> Shapes:
    bounds = itertools.zip_longest(attrs["begin"], attrs["end"], attrs.get("step") or ())
    pairs = zip(data, itertools.starmap(slice, bounds), strict=False)
    cut = [len(range(size)[part]) for size, part in pairs]
    return {"rhs": (*cut, *data[len(cut) :])}


@op(
    "_slice_assign",
    precision=Precision.UNCHANGED,
    aliases=("_crop_assign",),
    input_shapes=_part_shape,
    infer=lambda inputs, attrs: _written_type(inputs[0], inputs[1], attrs["shape"]),
)
def write_slice(
    x: jax.Array, value: jax.Array, *starts: jax.Array, runs: Sequence[Run], shape: Shape
) -> jax.Array:
    window = _Window(x, starts, runs)
    return window.replaced(full(value, shape=shape, dtype=x.dtype).reshape(window.elements.shape))


# An item of a pattern is INDICES for the next index array, WHOLE for a slice, None, ... or a bool.
INDICES, WHOLE = "indices", "whole"


def _indexed(
    x: jax.Array, inputs: Sequence[jax.Array], runs: Sequence[Run], pattern: Sequence[Any]
) -> tuple[_Window, Any]:
    """``inputs`` holds the starts of the runs, which do the slicing, and then the index arrays."""
    window = _Window(x, inputs[: len(runs)], runs)
    arrays = (as_indices(index, *x.shape) for index in inputs[len(runs) :])
    key = [next(arrays) if i == INDICES else slice(None) if i == WHOLE else i for i in pattern]
    return window, window.elements.at[tuple(key)]


def _axes(pattern: Sequence[Any], ndim: int) -> Iterator[range]:
    """The axes that each item of a pattern takes."""
    skipped, axis = ndim - sum(item in (INDICES, WHOLE) for item in pattern), 0
    for item in pattern:
        yield range(axis, axis := axis + (skipped if item is ... else item in (INDICES, WHOLE)))


def indexed_axes(pattern: Sequence[Any], ndim: int) -> list[int]:
    """The axis of each index array."""
    pairs = zip(pattern, _axes(pattern, ndim), strict=True)
    return [axes.start for item, axes in pairs if item == INDICES]


def _require_positions(shape: Shape, indices: Sequence[jax.Array], pattern: Sequence[Any]) -> None:
    for index, axis in zip(indices, indexed_axes(pattern, len(shape)), strict=True):
        require_positions(index, shape[axis], axis)


def _indexed_shape(x: ArrayType, inputs: Sequence[ArrayType], attrs: Attrs) -> Shape | None:
    """The shape of what a key selects, unless the call has checks or symbolic sizes."""
    runs, pattern = attrs["runs"], attrs["pattern"]
    shapes = {index.shape for index in inputs[len(runs) :]}
    is_known = all(type(size) is int for shape in shapes for size in shape)
    if not (attrs.get("in_range") and is_known) or bool in map(type, pattern):
        return None
    sizes = list(x.shape)
    for run in runs:
        sizes[run.axis] = run.length
    spans = list(_axes(pattern, len(sizes)))
    parts: list[Sequence[Any]] = [
        [1] if item is None else [] if item == INDICES else sizes[axes.start : axes.stop]
        for item, axes in zip(pattern, spans, strict=True)
    ]
    places = [i for i, item in enumerate(pattern) if item == INDICES]
    are_adjacent = places[-1] - places[0] < len(places)
    parts.insert(places[0] if are_adjacent else 0, np.broadcast_shapes(*shapes))
    return (*itertools.chain(*parts), *sizes[spans[-1].stop :])


@gradients_in_float32
def _read(x: jax.Array, *inputs: jax.Array, **key: Any) -> jax.Array:
    # Where nothing can raise, a position out of range reads as NaN, not as data.
    return _indexed(x, inputs, **key)[1].get(mode="fill")


@op(
    "_advanced_index",
    infer=lambda xs, attrs: _read_type(xs[0], _indexed_shape(xs[0], xs[1:], attrs)),
)
def read_indexed(
    x: jax.Array,
    *inputs: jax.Array,
    runs: Sequence[Run],
    pattern: Sequence[Any],
    in_range: bool = False,
) -> jax.Array:
    """``in_range`` says that the positions were checked at the call."""
    if not in_range:
        _require_positions(x.shape, inputs[len(runs) :], pattern)
    return _read(x, *inputs, runs=runs, pattern=pattern)


@op(
    "_advanced_index_assign",
    precision=Precision.UNCHANGED,
    infer=lambda xs, attrs: _written_type(xs[0], xs[1], _indexed_shape(xs[0], xs[2:], attrs)),
)
def write_indexed(
    x: jax.Array,
    value: jax.Array,
    *inputs: jax.Array,
    runs: Sequence[Run],
    pattern: Sequence[Any],
    in_range: bool = False,
) -> jax.Array:
    if not in_range:
        _require_positions(x.shape, inputs[len(runs) :], pattern)
    window, target = _indexed(x, inputs, runs, pattern)
    value = full(value, shape=target.get().shape, dtype=x.dtype)
    return window.replaced(target.set(value, mode="drop"))


@op("_mask_assign", precision=Precision.UNCHANGED)
def write_masked(x: jax.Array, value: jax.Array, mask: jax.Array, *, axis: int = 0) -> jax.Array:
    """One value wherever a mask holds, which covers the axes from ``axis`` on."""
    mask = mask.reshape(mask.shape + (1,) * (x.ndim - axis - mask.ndim))
    return jnp.where(mask, broadcast_half(full(value, shape=(), dtype=x.dtype), x.shape), x)
