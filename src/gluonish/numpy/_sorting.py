"""Sorting and searching."""

from __future__ import annotations

from typing import Any

import numpy as onp

from gluonish._core.base.errors import (
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.ir.array_type import as_sizes
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import sorting
from gluonish.numpy._ndarray import ndarray

_INT64 = onp.dtype("int64")


def _ascends(descending: Any, kind: str | None, order: Any) -> bool:
    """Check the arguments of both versions; 1.9 has ``kind`` where 2.0 has ``descending``."""
    if isinstance(descending, str):
        descending, kind = False, descending
    check_choice("kind", kind, (None, "quicksort", "mergesort", "heapsort", "stable"))
    if order is not None:
        raise UnsupportedError("order= needs a structured dtype, and there are none.", got=order)
    return not descending


def sort(
    a: Any,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    *,
    kind: str | None = None,
    order: None = None,
) -> ndarray:
    """A copy sorted along ``axis``, or flattened and sorted if that is None. It is always stable."""
    return invoke(sorting.sort, a, axis=axis, is_ascend=_ascends(descending, kind, order))


def argsort(
    a: Any,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    *,
    kind: str | None = None,
    order: None = None,
) -> ndarray:
    """The positions that would sort ``a``. Equal elements always keep their order."""
    is_ascend = _ascends(descending, kind, order)
    return invoke(sorting.argsort, a, axis=axis, is_ascend=is_ascend, dtype=_INT64)


def msort(a: Any) -> ndarray:
    """A copy sorted along the first axis."""
    return sort(a, 0)


def lexsort(keys: Any, axis: int = -1) -> ndarray:
    """The positions that sort by several keys, of which the last counts most."""
    if not len(keys):
        raise MXNetTypeError("lexsort: there are no keys.")
    return invoke(sorting.lexsort, *keys, axis=axis)


def _partitioned(ordered: ndarray, kth: Any, axis: int | None, kind: str) -> ndarray:
    """A full sort partitions at every position, so it only remains to check the arguments."""
    check_choice("kind", kind, ("introselect",))
    length = ordered.shape[axis or 0]
    if ordered.size and not all(-length <= k < length for k in as_sizes(kth)):
        raise MXNetValueError(
            "kth is out of range.", expected=f"{-length} to {length - 1}", got=kth
        )
    return ordered


def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> ndarray:
    """A copy with element ``kth`` in its sorted place, no larger one before and no smaller after."""
    return _partitioned(sort(a, axis, order=order), kth, axis, kind)


def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> ndarray:
    """The positions that would ``partition`` the array."""
    return _partitioned(argsort(a, axis, order=order), kth, axis, kind)


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> ndarray:
    """Where each of ``v`` would go in the ascending vector ``a``, or ``a[sorter]``."""
    return invoke(sorting.searchsorted, a, v, sorter, side=side)


def digitize(x: Any, bins: Any, right: bool = False) -> ndarray:
    """The bin of each element, between rising or falling edges; ``right`` closes the upper end."""
    if not isinstance(bins, Array) and onp.ndim(bins) == 1:
        steps = onp.diff(onp.asarray(bins, float))
        if (steps < 0).any() and (steps > 0).any():
            raise MXNetValueError("digitize: the edges must only rise or only fall.", got=bins)
    return invoke(sorting.digitize, x, bins, right=right)
