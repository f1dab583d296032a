"""NumPy rules for the primitives that read or write at computed positions."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.engine.host.interpreter import RULES, Rule, largest_array, output_size, rule
from gluonish._core.engine.host.layout import holds_no_keys

_Mode = jax.lax.GatherScatterMode


def _window(shape: Sequence[int], starts: Sequence[Any], sizes: Sequence[int]) -> tuple[Any, ...]:
    firsts = [min(max(int(i), 0), n - k) for i, n, k in zip(starts, shape, sizes, strict=True)]
    return *(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True)), ...


@rule("dynamic_slice", work=output_size, applies=holds_no_keys)
def _dynamic_slice(x: np.ndarray, *starts: np.ndarray, slice_sizes: Sequence[int]) -> Any:
    return x[_window(x.shape, starts, slice_sizes)].copy()


@rule("dynamic_update_slice", applies=holds_no_keys)
def _dynamic_update_slice(x: np.ndarray, update: np.ndarray, *starts: np.ndarray) -> Any:
    result = x.copy()
    result[_window(x.shape, starts, update.shape)] = update
    return result


def _plain_subscript(
    shape: Sequence[int], indices: np.ndarray, numbers: Any, sizes: Sequence[int]
) -> tuple[Any, ...] | None:
    """The usual gather, of whole slices at positions on adjacent axes, if none is outside."""
    window_axes, collapsed, index_map, x_batch, _ = numbers
    first, batch = index_map[0] if index_map else 0, indices.ndim - 1
    end = first + len(index_map)
    is_usual = (
        collapsed == index_map == tuple(range(first, end))
        and (*sizes[:first], *sizes[end:]) == (*shape[:first], *shape[end:])
        and window_axes == (*range(first), *range(first + batch, first + batch + len(shape) - end))
        and index_map
        and not x_batch
    )
    if not is_usual or ((indices < 0) | (indices >= shape[first:end])).any():
        return None
    return *[slice(None)] * first, *(indices[..., i] for i in range(len(index_map)))


def _one_window(
    x: np.ndarray, indices: np.ndarray, numbers: Any, sizes: Sequence[int]
) -> np.ndarray | None:
    """A gather with one vector of positions, if it is inside. JAX slices so when sizes are symbolic."""
    key: list[Any] = [slice(size) for size in sizes]
    for axis, start in zip(numbers[2], indices.tolist(), strict=True):
        if not 0 <= start <= x.shape[axis] - sizes[axis]:
            return None
        key[axis] = slice(start, start + sizes[axis])
    return x[(*key, ...)].squeeze(numbers[1]).copy("K")


def _take_windows(
    x: np.ndarray, indices: np.ndarray, numbers: Any, sizes: Sequence[int], outside: Any
) -> np.ndarray:
    """XLA's gather. A window that overhangs ``x`` is moved inside, or else becomes ``outside``."""
    window_axes, collapsed, index_map, x_batch, index_batch = numbers
    batch = indices.shape[:-1]
    if not batch and (window := _one_window(x, indices, numbers, sizes)) is not None:
        return window
    if batch and (key := _plain_subscript(x.shape, indices, numbers, sizes)):
        is_simple = len(index_map) == 1 and x.flags.c_contiguous  # for which `take` is quicker
        return x.take(key[-1], index_map[0]) if is_simple else x[key]
    starts = [np.zeros(batch, np.intp)] * x.ndim
    inside = np.ones(batch, bool)
    for column, axis in enumerate(index_map):
        wanted = indices[..., column].astype(np.intp)
        starts[axis] = np.minimum(np.maximum(wanted, 0), x.shape[axis] - sizes[axis])
        inside = inside & (starts[axis] == wanted)
    for axis, index_axis in zip(x_batch, index_batch, strict=True):
        starts[axis] = np.broadcast_to(np.indices(batch, sparse=True)[index_axis], batch)
    kept = [size for axis, size in enumerate(sizes) if axis not in (*collapsed, *x_batch)]
    if x.ndim and x.size and math.prod(sizes):
        windows = np.lib.stride_tricks.sliding_window_view(x, sizes)[tuple(starts)]
    else:
        windows = np.broadcast_to(x if x.ndim == 0 else np.zeros((), x.dtype), (*batch, *sizes))
    result = np.reshape(windows, (*batch, *kept))
    if outside is not None and not inside.all():
        fill = np.asarray(outside).astype(x.dtype)
        result = np.where(inside.reshape(batch + (1,) * len(kept)), result, fill)
    return np.moveaxis(result, range(len(batch), result.ndim), window_axes)


@rule("gather", work=lambda equation: 20_000 + output_size(equation), applies=holds_no_keys)
def _gather(
    x: np.ndarray,
    indices: np.ndarray,
    *,
    dimension_numbers: Any,
    slice_sizes: Sequence[int],
    mode: Any,
    fill_value: Any,
    **_: Any,
) -> Any:
    outside = fill_value if mode == _Mode.FILL_OR_DROP else None
    return _take_windows(x, indices, dimension_numbers, slice_sizes, outside)


def _scatter(
    combine: np.ufunc | None,
    x: np.ndarray,
    indices: np.ndarray,
    updates: np.ndarray,
    *,
    dimension_numbers: Any,
    mode: Any,
    **_: Any,
) -> Any:
    window_axes, inserted, _index_map, x_batch, _index_batch = dimension_numbers
    extents = (updates.shape[axis] for axis in window_axes)
    sizes = [1 if axis in (*inserted, *x_batch) else next(extents) for axis in range(x.ndim)]
    if combine is np.add and adds_rows(x, indices, dimension_numbers, sizes):
        return _rows_added(x, indices.ravel(), updates, clips=mode == _Mode.CLIP)
    # Gathering the elements' own positions tells where each update goes.
    positions = np.arange(x.size).reshape(x.shape)
    outside = None if mode == _Mode.CLIP else -1
    targets = _take_windows(positions, indices, dimension_numbers, sizes, outside)
    inside = targets >= 0
    result = x.flatten()
    if combine is None:
        result[targets[inside]] = updates[inside]
    else:
        combine.at(result, targets[inside], updates[inside])
    return result.reshape(x.shape)


def adds_rows(x: Any, indices: Any, dimension_numbers: Any, sizes: Sequence[int]) -> bool:
    """Whether a scatter goes to whole rows of a matrix, as an embedding's gradient does."""
    by_rows = (indices.ndim - 1,), (0,), (0,), (), ()
    is_plain = x.ndim == 2 and x.dtype in (np.float32, np.float64) and 0 not in x.shape
    return is_plain and tuple(dimension_numbers) == by_rows and sizes[1] == x.shape[1]


def _rows_added(x: np.ndarray, rows: np.ndarray, updates: np.ndarray, clips: bool) -> np.ndarray:
    """As a sparse matrix product, which is ten times as fast as ``np.add.at``."""
    import scipy.sparse  # JAX requires SciPy, but it is slow to import

    rows = rows.clip(0, len(x) - 1) if clips else rows
    (inside,) = np.nonzero((rows >= 0) & (rows < len(x)))
    entries = np.ones(len(inside), x.dtype), (rows[inside], inside)
    total = scipy.sparse.coo_array(entries, (len(x), len(rows))) @ updates.reshape(-1, x.shape[1])
    return np.add(total, x, out=total)


def _scatter_work(equation: JaxprEqn) -> float:
    x, indices, updates = (var.aval for var in equation.invars)
    numbers, sizes = equation.params["dimension_numbers"], (1, *updates.shape[-1:])
    is_quick = equation.primitive.name[-3:] == "add" and adds_rows(x, indices, numbers, sizes)
    return 30_000 + (1 if is_quick else 5) * largest_array(equation)


for _name, _combine in {
    "scatter": None,
    "scatter-add": np.add,
    "scatter-sub": np.subtract,
    "scatter-mul": np.multiply,
    "scatter-min": np.minimum,
    "scatter-max": np.maximum,
}.items():
    RULES[_name] = RULES[_name.replace("-", "_")] = Rule(
        functools.partial(_scatter, _combine),
        work=_scatter_work,
        applies=holds_no_keys,
    )
