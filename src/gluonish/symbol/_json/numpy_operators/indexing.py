"""Operators that read, write, insert and delete at positions."""

from __future__ import annotations

from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._arrays import subscripts
from gluonish.ndarray._composites import composite
from gluonish.symbol._json.numpy_operators.registry import FRONTENDS, any_inputs, frontend, plain

FRONTENDS["_npx_nonzero"] = plain(npx.nonzero, 1)
FRONTENDS["_npx_index_add"] = plain(npx.index_add, 3)
FRONTENDS["_npx_index_update"] = plain(npx.index_update, 3)


def _place(int_ind: int | None = None, **bounds: Any) -> Any:
    return slice(*map(bounds.get, ("start", "stop", "step"))) if int_ind is None else int_ind


def _delete(arr: Any, obj: Any = None, axis: int | None = None, **place: Any) -> Any:
    return np.delete(arr, _place(**place) if obj is None else obj, axis)


def _insert(*arrays: Any, val: float | None = None, axis: int | None = None, **place: Any) -> Any:
    arr, values, *where = arrays if val is None else (arrays[0], val, *arrays[1:])
    return np.insert(arr, where[0] if where else _place(**place), values, axis)


_PLACE = ("start", "stop", "step", "int_ind", "axis")
frontend("delete")(any_inputs(plain(_delete, 0, *_PLACE)))
frontend("insert_scalar", "insert_slice", "insert_tensor")(
    any_inputs(plain(_insert, 0, "val", *_PLACE))
)


@frontend("advanced_indexing")
def _index(data: Any, index: Any, /) -> Any:
    return data[index]


@frontend("advanced_indexing_multiple")
def _index_axes(data: Any, indices: Any, /) -> Any:
    return data[tuple(indices[i] for i in range(indices.shape[0]))]


@frontend("boolean_mask_assign_scalar")
@composite(same_shape=(0,))
def _fill_masked(data: Any, mask: Any, /, *, value: Any, start_axis: int = 0) -> Any:
    return subscripts.with_item(data, (*[slice(None)] * start_axis, mask.astype(bool)), value)


@frontend("boolean_mask_assign_tensor")
def _assign_masked(data: Any, mask: Any, value: Any, /, *, start_axis: int = 0) -> Any:
    return _fill_masked(data, mask, value=value, start_axis=start_axis)


@frontend("fill_diagonal")
def _fill_diagonal(a: Any, /, *, val: Any, wrap: bool = False) -> Any:
    filled = a.copy()
    np.fill_diagonal(filled, val, wrap)
    return filled


@frontend("diag_indices_from")
def _diag_indices(data: Any, /) -> Any:
    return np.stack(np.diag_indices_from(data))
