"""Sorting. An axis of None flattens the array first, and positions are float32 by default."""

from __future__ import annotations

from typing import Any

from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import sorting
from gluonish.ndarray.ndarray import NDArray


def sort(
    data: NDArray,
    axis: int | None = -1,
    is_ascend: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """A copy sorted along ``axis``."""
    return invoke(sorting.sort, data, axis=axis, is_ascend=is_ascend, out=out)


def argsort(
    data: NDArray,
    axis: int | None = -1,
    is_ascend: bool = True,
    dtype: DTypeLike = "float32",
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The positions that would sort ``data``. Equal elements keep their order."""
    dtype = as_dtype(dtype, "float32")
    return invoke(sorting.argsort, data, axis=axis, is_ascend=is_ascend, dtype=dtype, out=out)


def topk(
    data: Any,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: str = "indices",
    is_ascend: bool = False,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The ``k`` largest elements along ``axis``, best first; all of them if ``k`` is below 1.

    Args:
        axis: the one to rank along; None ranks all elements.
        k: how many to keep.
        ret_typ: ``"indices"``, ``"value"``, ``"both"`` for a list of values and indices, or ``"mask"``
            for an array like ``data`` that is 1 at those elements.
        is_ascend: take the smallest instead.
        dtype: that of the indices.

    Returns:
        Arrays with ``k`` as the length of that axis.

    Examples:
        >>> print(npx.topk(np.array([3, 9, 5]), k=2, ret_typ="value"))
        [9. 5.]
    """
    dtype = as_dtype(dtype, "float32")
    return invoke(
        sorting.topk,
        data,
        axis=axis,
        k=k,
        ret_typ=ret_typ,
        is_ascend=is_ascend,
        dtype=dtype,
        out=out,
    )
