"""Arrays as sets.

Which elements a result holds is worked out on the host, since its size depends on that. They are
then taken on the device, so that gradients reach them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gluonish._arrays.conversion import exact_operand, on_host, operand
from gluonish._core.ir.array_type import BFLOAT16, as_size
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import gathering
from gluonish._ops.common import check_axis
from gluonish.numpy._gathering import take
from gluonish.numpy._joining import concatenate
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._positions import positions_beside
from gluonish.numpy._promotion import numpy_promotion
from gluonish.numpy._shapes import ravel


def _comparable(a: Any) -> np.ndarray:
    """The elements in a dtype that NumPy can sort."""
    data = on_host(a)
    return data.astype(np.float32) if data.dtype == BFLOAT16 else data


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    """The distinct elements, or the distinct slices along ``axis``, in ascending order.

    The flags add, in a tuple: where each first occurs; for every element of the flat array, its
    place among the distinct ones; and how often each occurs.
    """
    ar = operand(ar)
    axis = None if axis is None or not ar.ndim else check_axis(as_size(axis), ar.ndim)
    _, first, inverse, counts = np.unique(_comparable(ar), True, True, True, axis)
    wanted = ((first, return_index), (inverse.ravel(), return_inverse), (counts, return_counts))
    extras = [positions_beside(found, ar) for found, is_wanted in wanted if is_wanted]
    values = take(ar, first, axis)
    return (values, *extras) if extras else values


class UniqueAll(NamedTuple):
    """The result of ``unique_all``."""

    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueInverse(NamedTuple):
    """The result of ``unique_inverse``."""

    values: ndarray
    inverse_indices: ndarray


def unique_all(x: Any) -> UniqueAll:
    """``unique`` with all its extra results, by name."""
    return UniqueAll(*unique(x, True, True, True))


def unique_inverse(x: Any) -> UniqueInverse:
    """The distinct elements, and every element's place among them."""
    return UniqueInverse(*unique(x, return_inverse=True))


def unique_values(x: Any) -> ndarray:
    """The distinct elements in ascending order."""
    return unique(x)


def _pair(first: Any, second: Any) -> tuple[Any, Any]:
    first = exact_operand(first, second if isinstance(second, ndarray) else None)
    return first, exact_operand(second, first)


def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> ndarray:
    """Whether each element is among ``test_elements``. ``assume_unique`` changes no result."""
    element, members = _pair(element, test_elements)
    dtype = numpy_promotion(element, members)
    return invoke(gathering.isin, element, members, invert=bool(invert), dtype=dtype)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> ndarray:
    """``isin`` as a vector."""
    return ravel(isin(ar1, ar2, assume_unique, invert))


def _joined(ar1: Any, ar2: Any) -> ndarray:
    pair = _pair(ar1, ar2)
    dtype = numpy_promotion(*pair)
    return concatenate([a.astype(dtype, copy=False) for a in pair], None)


def union1d(ar1: Any, ar2: Any) -> ndarray:
    """The distinct elements that are in either array, in ascending order."""
    return unique(_joined(ar1, ar2))


def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements that are in both arrays, and if asked where they first occur in each."""
    ar1, ar2 = _pair(ar1, ar2)
    _, *places = np.intersect1d(_comparable(ar1), _comparable(ar2), assume_unique, True)
    values = take(ar1, places[0]).astype(numpy_promotion(ar1, ar2), copy=False)
    return (values, *(positions_beside(x, ar1) for x in places)) if return_indices else values


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    """The distinct elements of ``ar1`` that are not in ``ar2``; sorted unless ``assume_unique``."""
    ar1, ar2 = _pair(ar1, ar2)
    ar1 = ar1 if assume_unique else unique(ar1)
    return take(ar1, np.flatnonzero(np.isin(_comparable(ar1), _comparable(ar2), invert=True)))


def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    """The distinct elements that are in exactly one of the arrays, in ascending order."""
    pair = _pair(ar1, ar2)
    both = _joined(*(pair if assume_unique else map(unique, pair)))
    _, first, counts = np.unique(_comparable(both), True, False, True, equal_nan=False)
    return take(both, first[counts == 1])
