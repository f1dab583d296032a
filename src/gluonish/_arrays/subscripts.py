"""``x[key]`` and ``x[key] = value``: reading a key, and choosing the operator for it."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import jax
import numpy as np

from gluonish._arrays.conversion import new_array, on_host
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetIndexError, MXNetTypeError, MXNetValueError
from gluonish._core.base.state import thread
from gluonish._core.engine import queue
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import Op
from gluonish._core.ir.sizes import is_dimension, max_dim, min_dim
from gluonish._core.runtime.mesh import layout_of
from gluonish._core.tracing.array import A, Array, current_value
from gluonish._core.tracing.dispatch import invoke
from gluonish._core.tracing.views import as_view, read_part, write_part, writing_part_of
from gluonish._ops import creation, subscripts
from gluonish._ops.domains import BadIndexError, out_of_bounds
from gluonish._ops.subscripts import INDICES, WHOLE, Run

_ONE_ROW = (Run(axis=0, length=1, step=1),)
_ARRAYS = (Array, np.ndarray)
_SIMPLE = frozenset({int, slice, type(None), type(...)})


def get_item(x: A, key: Any, scalar_shape: Shape = ()) -> A:
    """``x[key]``: a view if it is one contiguous block. One element gets ``scalar_shape``."""
    shape = x._type.shape
    if type(key) is int and shape and isinstance(shape[0], int) and 0 <= key < shape[0]:
        row = shape[1:]  # the commonest key by far, in loops over time or samples
        with queue.engine.writing:
            result = read_part(
                subscripts.read_slice, x, key, runs=_ONE_ROW, shape=row or scalar_shape
            )
            return as_view(result, x, key * math.prod(row))
    items = _items(key, x)
    if _has_arrays(items):
        inputs, attrs = _advanced(items, shape)
        return read_part(subscripts.read_indexed, x, *inputs, **attrs)
    box = _basic(items, shape)
    offset = None if _always_copies(x, key) else _flat_offset(box, shape)
    with queue.engine.writing:
        result = read_part(
            subscripts.read_slice, x, *box.starts, runs=box.runs, shape=box.shape or scalar_shape
        )
        return result if offset is None else as_view(result, x, offset)


def _always_copies(x: Array, key: Any) -> bool:
    """In 2.0's ``np``, a lone slice with a step copies even when it selects a single row."""
    is_strided = type(key) is slice and _bound(key.step) not in (None, 1)
    return is_strided and not is_legacy() and type(x) is Array._frontends["np"]


def sliced(x: A, key: Any, out: Any = None) -> A:
    """``x[key]`` for a key without arrays, always as a copy."""
    box = _basic(_items(key, x), x._type.shape)
    return invoke(subscripts.read_slice, x, *box.starts, runs=box.runs, shape=box.shape, out=out)


def set_item(x: Array, key: Any, value: Any) -> None:
    """``x[key] = value``."""
    op, inputs, attrs = _write(x, _items(key, x), value)
    if _is_whole(x, op, attrs):
        with queue.engine.writing:
            x._assign(_filled(x, inputs[0]))
    elif not _is_there(x, op, inputs, attrs):
        with writing_part_of(x), queue.engine.writing:
            write_part(op, x, *inputs, **attrs)


def with_item(x: A, key: Any, value: Any) -> A:
    """A copy of ``x`` with ``value`` at ``key``, which unlike a write can be differentiated."""
    op, inputs, attrs = _write(x, _items(key, x), value)
    return _filled(x, inputs[0]) if _is_whole(x, op, attrs) else invoke(op, x, *inputs, **attrs)


def _is_whole(x: Array, op: Op, attrs: dict[str, Any]) -> bool:
    """Whether the new contents of ``x`` owe nothing to the old."""
    return op is subscripts.write_slice and not attrs["runs"] and attrs["shape"] == x._type.shape


def _filled(x: Array, value: Any) -> Any:
    own = x._type
    if layout_of(x._value and x._value.data):  # a new array would be off the mesh
        return invoke(subscripts.write_slice, x, value, runs=(), shape=own.shape)
    return invoke(creation.full, value, shape=own.shape, dtype=own.dtype, device=own.device)


def _is_there(x: Array, op: Op, inputs: list[Any], attrs: dict[str, Any]) -> bool:
    """Whether a view is being written onto itself, as the last step of ``x[i] += y`` does."""
    value, *starts = inputs
    view, state = getattr(value, "_view", None), thread.state
    if view is None or op is not subscripts.write_slice or state.recording or state.capture:
        return False
    root, start = (x, 0) if x._view is None else (x._view.root, x._view.offset)
    if view.root is not root or value._type.shape not in (attrs["shape"], attrs["shape"] or (1,)):
        return False
    box = _Box(attrs["runs"], starts, attrs["shape"])
    return view.offset - start == _flat_offset(box, x._type.shape)


def _write(x: Array, items: list[Any], value: Any) -> tuple[Op, list[Any], dict[str, Any]]:
    """The operator that gives the new contents of ``x``, its other inputs and its attributes."""
    own = x._type
    if isinstance(value, Array):
        if value._type.physical is not own.physical:
            value = value.to_device(own.device)  # type: ignore[attr-defined]
    elif not isinstance(value, int | float | np.generic):
        value = new_array(value, own.dtype, own.device, type(x))
    if not _has_arrays(items):
        box = _basic(items, own.shape)
        return subscripts.write_slice, [value, *box.starts], {"runs": box.runs, "shape": box.shape}
    narrowing = [(i, item) for i, item in enumerate(items) if not _takes_all(item)]
    if len(narrowing) == 1 and _is_mask(narrowing[0][1]) and getattr(value, "size", 1) == 1:
        # One value goes wherever the mask holds, so there is no need to read and count it.
        position, mask = narrowing[0]
        skipped = _skipped_axes(items, own.shape)
        axis = sum(skipped if item is ... else 1 for item in items[:position])
        _check_mask(mask, own.shape, axis)
        return subscripts.write_masked, [value, mask], {"axis": axis}
    inputs, attrs = _advanced(items, own.shape)
    return subscripts.write_indexed, [value, *inputs], attrs


def _takes_all(item: Any) -> bool:
    if type(item) is slice:
        return item.start is None and item.stop is None and item.step is None
    return item is ...


def _items(key: Any, x: Array) -> list[Any]:
    """A key's items: ints, slices, None, ``...``, and our arrays or NumPy's."""
    return [
        item if type(item) in _SIMPLE else _item(item, x)
        for item in (key if isinstance(key, tuple) else (key,))
    ]


def _item(item: Any, x: Array) -> Any:
    if isinstance(item, Array):
        item, own = item._dense() if item._is_sparse else item, item._type  # type: ignore[attr-defined]
        is_position = not own.shape and own.dtype != bool
        known = known_positions(item) if is_position else None
        return item if known is None else int(known)  # as an int, it can give a view
    if isinstance(item, np.integer):
        return int(item)
    if is_dimension(item):
        return item
    if isinstance(item, range):
        return np.arange(item.start, item.stop, item.step)
    if isinstance(item, list | tuple | bool) or hasattr(item, "__array__"):
        indices = np.asarray(on_host(item))
        if indices.dtype == bool and type(x) is Array._frontends["nd"]:  # it knows no masks
            return indices.astype(np.int64) if indices.ndim else int(indices)
        if indices.dtype.kind in "biu" or (indices.dtype.kind == "f" and indices.ndim):
            return indices
    elif hasattr(item, "__index__"):
        return operator.index(item)
    raise BadIndexError(
        "bad index.",
        expected="integers, slices, None, ..., and integer or boolean arrays",
        got=type(item).__name__,
    )


def _is_array(item: Any) -> bool:
    return isinstance(item, _ARRAYS)


def _has_arrays(items: list[Any]) -> bool:
    return not _SIMPLE.issuperset(map(type, items)) and any(map(_is_array, items))


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype == np.bool_


def _skipped_axes(items: list[Any], shape: Shape) -> int:
    """How many axes ``...`` stands for."""
    used = ellipses = 0
    for item in items:
        if item is ...:
            ellipses += 1
        elif item is not None:
            used += item.ndim if type(item) not in _SIMPLE and _is_mask(item) else 1
    if used > len(shape):
        raise MXNetIndexError("too many indices.", expected=f"at most {len(shape)}", got=used)
    if ellipses > 1:
        raise MXNetIndexError("an index can have only one ellipsis (...).")
    return len(shape) - used


class _Box(NamedTuple):
    """A basic index: the axes that it narrows, where each run starts, and the result's shape."""

    runs: tuple[Run, ...]
    starts: list[Any]
    shape: Shape


def _basic(items: list[Any], shape: Shape) -> _Box:
    skipped = _skipped_axes(items, shape)
    runs, starts = [], []
    result: list[Any] = []
    axis = 0
    for item in items:
        if item is None:
            result.append(1)
        elif item is ...:
            result += shape[axis : axis + skipped]
            axis += skipped
        else:
            size = shape[axis]
            if type(item) is slice:
                start, length, step = _resolve_slice(item, size)
                result.append(length)
            else:
                check_range(item, size, axis)
                start, length, step = item + size if item < 0 else item, 1, 1
            if length != size or step != 1:
                runs.append(Run(axis, length, step))
                starts.append(start)
            axis += 1
    return _Box(tuple(runs), starts, (*result, *shape[axis:]))


def _bound(value: Any) -> Any:
    if value is None or type(value) is int or is_dimension(value):
        return value
    if isinstance(value, Array):
        return int(on_host(value).item())
    try:
        return operator.index(value)
    except TypeError:
        raise MXNetTypeError("slice bounds must be integers.", got=repr(value)) from None


def _resolve_slice(item: slice, size: Any) -> tuple[Any, Any, int]:
    """A slice's lowest position, length and step."""
    if _takes_all(item):
        return 0, size, 1
    start, stop, step = _bound(item.start), _bound(item.stop), _bound(item.step)
    if step == 0:
        raise MXNetValueError("a slice's step cannot be zero.")
    if not _SIMPLE.issuperset(map(type, (size, start, stop))):
        return _resolve_symbolic(start, stop, step or 1, size)
    positions = range(size)[start:stop:step]
    if len(positions) <= 1:
        return positions[0] if positions else 0, len(positions), 1
    return min(positions[0], positions[-1]), len(positions), positions.step


def _resolve_symbolic(start: Any, stop: Any, step: int, size: Any) -> tuple[Any, Any, int]:
    def position(bound: Any, default: Any) -> Any:
        if bound is None:
            return default
        inside = max_dim(bound + size, lowest) if bound < 0 else bound
        return min_dim(inside, size + lowest)

    lowest = 0 if step > 0 else -1
    first = position(start, 0 if step > 0 else size - 1)
    end = position(stop, size if step > 0 else -1)
    distance = max_dim(end - first if step > 0 else first - end, 0)
    length = (distance + abs(step) - 1) // abs(step)
    return first if step > 0 else first + (length - 1) * step, length, step


def _flat_offset(box: _Box, shape: Shape) -> Any:
    """Where the box begins among the array's elements, or None if they are not one block."""
    if not box.runs:
        return 0
    *outer, last = box.runs
    lengths = {run.axis: run.length for run in outer}
    if (
        last.step != 1
        or 0 in box.shape
        or any(lengths.get(i, shape[i]) != 1 for i in range(last.axis))
    ):
        return None
    pairs = zip(box.starts, box.runs, strict=True)
    return sum(start * math.prod(shape[run.axis + 1 :]) for start, run in pairs)


def _advanced(items: list[Any], shape: Shape) -> tuple[list[Any], dict[str, Any]]:
    """The inputs and attributes for an index that holds arrays. Masks are read, to count them."""
    skipped = _skipped_axes(items, shape)
    pattern: list[Any] = []
    indices: list[Any] = []
    slices = [slice(None)] * len(shape)
    axis, in_range = 0, True
    for item in items:
        if item is None or item is ...:
            pattern.append(item)
            axis += 0 if item is None else skipped
        elif type(item) is slice:
            pattern.append(WHOLE)
            slices[axis] = item
            axis += 1
        elif _is_mask(item):
            _check_mask(item, shape, axis)
            mask = on_host(item)
            pattern += [INDICES] * mask.ndim if mask.ndim else [bool(mask)]
            indices += mask.nonzero() if mask.ndim else ()
            axis += mask.ndim
        else:
            in_range &= check_range(item, shape[axis], axis)
            pattern.append(INDICES)
            indices.append(item)
            axis += 1
    shapes = [getattr(index, "shape", ()) for index in indices]
    if len(set(shapes)) > 1:
        try:
            jax.numpy.broadcast_shapes(*shapes)
        except ValueError:
            raise MXNetIndexError(
                "the index arrays cannot be broadcast together.", got=f"shapes {shapes}"
            ) from None
    box = _basic(slices, shape)
    attrs = {"runs": box.runs, "pattern": tuple(pattern), "in_range": in_range}
    return [*box.starts, *indices], attrs


def known_positions(index: Any) -> Any:
    """An index array in NumPy, or None if reading it would stall a training step or a device."""
    if not isinstance(index, Array):
        return index if isinstance(index, int | np.ndarray) else None
    if index._is_sparse:
        return None
    value, state = current_value(index), thread.state
    if isinstance(value.data, np.ndarray):
        return value.data
    is_near = value.type.device.device_type.startswith("cpu")
    is_due = value.data is not None or not (state.recording or state.capture)
    return value.to_numpy() if is_near and is_due else None


def is_settled(index: Any) -> bool:
    """Whether what ``index`` holds now is all that it will: a trace is replayed on other values."""
    return thread.state.capture is None or not isinstance(index, Array)


def check_range(index: Any, size: Any, axis: int, *, wraps: bool = True) -> bool:
    """Refuse positions that are off an axis, as far as they are known.

    Gives the operator's ``in_range``: whether this spares it a check of its own, which would cost
    an update in place a pass over the whole array.
    """
    if not isinstance(size, int):
        return False
    if isinstance(index, int):
        lowest = highest = index
    elif (known := known_positions(index)) is None or not known.size:
        return False
    else:
        lowest, highest = known.min().item(), known.max().item()
    first = -size if wraps else 0
    if not first - 1 < lowest <= highest < size:  # fractions are cut toward 0
        bad = np.trunc(lowest if lowest <= first - 1 else highest)
        raise BadIndexError(out_of_bounds(f"{bad:.0f}", size, axis))
    return is_settled(index)


def _check_mask(mask: Any, shape: Shape, axis: int) -> None:
    if mask.shape != shape[axis : axis + mask.ndim]:
        raise MXNetIndexError(
            "the boolean index does not match the array.",
            expected=f"shape {shape[axis : axis + mask.ndim]}",
            got=f"shape {mask.shape}",
        )
