"""Functions that join and split arrays, or add and remove slices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._arrays.conversion import exact_operand, new_array, on_host, operand, operands
from gluonish._arrays.subscripts import check_range, is_settled, known_positions, sliced
from gluonish._core.base.errors import MXNetIndexError, MXNetValueError
from gluonish._core.ir.array_type import as_size, as_sizes
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import gathering, joining
from gluonish.numpy._ndarray import ndarray, rules
from gluonish.numpy._shapes import require_axes, reshape, size, with_added_axes


def concatenate(seq: Sequence[Any], axis: int | None = 0, out: ndarray | None = None) -> ndarray:
    """The arrays joined along an axis that they have; with None, flattened and joined."""
    return invoke(joining.concatenate, *operands(seq), dim=axis, out=out, **rules())


concat = concatenate


def stack(arrays: Sequence[Any], axis: int = 0, out: ndarray | None = None) -> ndarray:
    """The arrays joined along a new axis."""
    return invoke(joining.stack, *operands(arrays), axis=axis, out=out, **rules())


def vstack(arrays: Sequence[Any], out: ndarray | None = None) -> ndarray:
    """The arrays joined along the first axis, vectors counting as rows."""
    return concatenate([with_added_axes(a, 2) for a in operands(arrays)], 0, out)


row_stack = vstack


def hstack(arrays: Sequence[Any]) -> ndarray:
    """The arrays joined along the second axis, or end to end if they are vectors."""
    parts = [with_added_axes(a, 1) for a in operands(arrays)]
    return concatenate(parts, 0 if parts and parts[0].ndim == 1 else 1)


def dstack(arrays: Sequence[Any]) -> ndarray:
    """The arrays joined along the third axis, which they gain as in ``atleast_3d``."""
    return concatenate([with_added_axes(a, 3) for a in operands(arrays)], 2)


def column_stack(tup: Sequence[Any]) -> ndarray:
    """The arrays joined along the second axis, vectors counting as columns."""
    return concatenate([a if a.ndim > 1 else reshape(a, (a.size, 1)) for a in operands(tup)], 1)


def append(arr: Any, values: Any, axis: int | None = None) -> ndarray:
    """A copy with ``values`` added at the end of an axis, or by default with both flattened."""
    arr = operand(arr, values if isinstance(values, Array) else None)
    if type(values) in (int, float) and (arr._type.is_float or type(values) is int):
        values = new_array(values, arr._type.dtype, arr.device, type(arr))
    return concatenate([arr, values], axis)


def as_cuts(given: Any) -> Any:
    """A user's ``indices_or_sections`` as a number of parts, or as a tuple of positions."""
    if hasattr(given, "asnumpy"):
        given = on_host(given).astype(np.int64)
    is_sequence = isinstance(given, list | tuple | range) or getattr(given, "ndim", None)
    return as_sizes(given) if is_sequence else as_size(given)


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """Copies of the parts of an array: so many equal ones, or those between the given positions."""
    return invoke(joining.split, operand(ary), cuts=as_cuts(indices_or_sections), axis=axis)


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """As ``split``, but if the axis does not divide evenly the first parts are one longer."""
    cuts = as_cuts(indices_or_sections)
    return invoke(joining.split, operand(ary), cuts=cuts, axis=axis, uneven=True)


def vsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """``split`` along the first of two or more axes."""
    return split(require_axes(ary, 2), indices_or_sections, 0)


def hsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """``split`` along the second axis, or along the only one."""
    ary = require_axes(ary, 1)
    return split(ary, indices_or_sections, min(ary.ndim - 1, 1))


def dsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """``split`` along the third axis."""
    return split(require_axes(ary, 3), indices_or_sections, 2)


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> ndarray:
    """A copy with ``values`` put before the positions ``obj``, along an axis or by default flat."""
    arr = operand(arr)
    length = size(arr, axis)
    where = np.arange(length)[obj] if isinstance(obj, slice) else obj
    where = where if type(where) is int else exact_operand(where, arr)
    known = known_positions(where) if type(length) is int else None
    if known is not None and not np.all(np.abs(known) <= length):
        raise MXNetIndexError(
            "a position to insert at is out of bounds.",
            expected=f"{-length} to {length}",
            got=known,
        )
    if isinstance(values, list | tuple):
        values = new_array(values, arr._type.dtype, arr.device, type(arr))
    in_range = known is not None and is_settled(where)
    return invoke(joining.insert, arr, where, values, axis=axis, in_range=in_range)


def delete(arr: Any, obj: Any, axis: int | None = None) -> ndarray:
    """A copy without the positions ``obj``, along an axis or by default flat.

    As in MXNet, if ``obj`` is an array of ours, its negative and too large entries remove nothing.
    """
    arr = operand(arr)
    length = size(arr, axis)
    kept = np.ones(length, bool)
    where = obj if isinstance(obj, slice) else np.asarray(on_host(obj))
    if isinstance(where, np.ndarray) and where.dtype != bool:
        if isinstance(obj, Array) and where.ndim:
            where = where[(where >= 0) & (where < length)]
        check_range(where, length, axis or 0)
        where = where.astype(np.int64)
    elif isinstance(where, np.ndarray) and where.shape != kept.shape:
        raise MXNetValueError("bad mask.", expected=f"shape {kept.shape}", got=where.shape)
    kept[where] = False
    return invoke(gathering.take, arr, np.flatnonzero(kept), axis=axis)


def trim_zeros(filt: Any, trim: str = "fb") -> ndarray:
    """A vector without its zeros at the front (``"f"``), the back (``"b"``) or both."""
    filt, ends = operand(filt), set(trim.lower())
    if filt.ndim != 1 or ends - {"f", "b"}:
        raise MXNetValueError(
            "bad arguments.",
            expected="a vector, and 'f', 'b' or 'fb'",
            got=f"{filt.shape}, {trim!r}",
        )
    found = np.flatnonzero(on_host(filt))
    first, end = (found[0], found[-1] + 1) if found.size else (filt.size, 0)
    return sliced(filt, slice(first if "f" in ends else None, end if "b" in ends else None))
