"""Kernels for the primitives that NumPy is slow at, wherever an operator or a pullback has them.

Each stands in front of NumPy's rule, which gets what it does not take.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.engine.host.indexing import adds_rows
from gluonish._core.engine.host.interpreter import RULES
from gluonish._core.ir.random_bits import COUNTED_BITS
from gluonish._kernels.arrays.lookups import MOST_ROWS, summed_by_id
from gluonish._routines.common import BOOL, FLOAT32, has_kernels, reshaped
from gluonish._routines.drawing import keys_from, words_from
from gluonish._routines.elementwise import Mapping
from gluonish._routines.products import multiply, total
from gluonish._routines.ranking import largest_positions

_MANY = 1 << 13  # elements


def _before(name: str, **traits: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Try the decorated function ahead of a primitive's rule. It gives None to pass."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        plain = RULES[name].function

        @functools.wraps(plain)
        def either(*operands: Any, **parameters: Any) -> Any:
            found = function(*operands, **parameters)
            return plain(*operands, **parameters) if found is None else found

        RULES[name] = RULES[name]._replace(function=either, **traits)
        return function

    return register


@_before("dot_general")
def _dot(
    a: np.ndarray, b: np.ndarray, *, dimension_numbers: Any, preferred_element_type: Any, **_: Any
) -> Any:
    are_floats = a.dtype == b.dtype == FLOAT32 == (preferred_element_type or FLOAT32)
    if not are_floats or not has_kernels():
        return None
    a_order, b_order, a_shape, b_shape, shape = _as_matrices(a.shape, b.shape, dimension_numbers)
    a, b = a.transpose(a_order).reshape(a_shape), b.transpose(b_order).reshape(b_shape)
    return multiply(a, b).reshape(shape)


@functools.lru_cache(maxsize=1024)
def _as_matrices(a: Sequence[int], b: Sequence[int], numbers: Any) -> tuple[Sequence[int], ...]:
    """The orders of axes and the shapes that make two stacks of the operands, and the result's shape."""
    (a_summed, b_summed), (a_batch, b_batch) = numbers
    a_free = [i for i in range(len(a)) if i not in (*a_summed, *a_batch)]
    b_free = [i for i in range(len(b)) if i not in (*b_summed, *b_batch)]
    stack, rows, columns = [a[i] for i in a_batch], [a[i] for i in a_free], [b[i] for i in b_free]
    depth = math.prod(a[i] for i in a_summed)
    return (
        (*a_batch, *a_free, *a_summed),
        (*b_batch, *b_summed, *b_free),
        (*stack, math.prod(rows), depth),
        (*stack, depth, math.prod(columns)),
        (*stack, *rows, *columns),
    )


@_before("reshape")
def _reshape(x: np.ndarray, *, new_sizes: tuple[int, ...], dimensions: Any, **_: Any) -> Any:
    return reshaped(x, new_sizes) if dimensions is None else None


@_before("reduce_sum")
def _sum(x: np.ndarray, *, axes: Sequence[int], **_: Any) -> Any:
    return total(x, axes) if x.size >= _MANY and x.dtype == FLOAT32 else None


@functools.lru_cache(maxsize=1024)
def _mapping(function: Callable[..., Any], *shapes: tuple[int, ...]) -> Mapping:
    return Mapping(function, np.broadcast_shapes(*shapes), [FLOAT32])


@dataclasses.dataclass(frozen=True)
class _Primitive:
    """A function of ``jax.lax``, by its name, which gives a list."""

    name: str

    def __call__(self, *operands: Any) -> list[Any]:
        return [getattr(jax.lax, self.name)(*operands)]


def _unary(function: _Primitive, fewest: int, x: np.ndarray) -> Any:
    is_covered = x.size >= fewest and x.dtype == FLOAT32 and has_kernels()
    return _mapping(function, x.shape)(x)[0] if is_covered else None


# From how many elements on. NumPy has neither of the first two, and SciPy is slow to import.
_SLOW = {"erf": 1, "erf_inv": 1, "log1p": _MANY // 4, "expm1": _MANY // 4}
_SLOW |= {"tanh": 2 * _MANY, "logistic": 2 * _MANY, "exp": 4 * _MANY, "log": 4 * _MANY}
for _name, _fewest in _SLOW.items():
    _before(_name)(functools.partial(_unary, _Primitive(_name), _fewest))


@_before("select_n")
def _select(which: np.ndarray, *cases: np.ndarray) -> Any:
    size = max(which.size, cases[0].size, cases[-1].size)
    if size < _MANY or not which.ndim or (which.dtype, cases[0].dtype) != (BOOL, FLOAT32):
        return None
    if len(cases) != 2 or not all(x.size for x in (which, *cases)) or not has_kernels():
        return None
    return _mapping(_Primitive("select_n"), which.shape, *(x.shape for x in cases))(which, *cases)[
        0
    ]


@_before(COUNTED_BITS.name, work=lambda equation: 5000 + math.prod(equation.outvars[0].aval.shape))
def _bits(key: np.ndarray, *, shape: Sequence[int], bit_width: int) -> Any:
    is_covered = bit_width >= 32 and has_kernels()
    return words_from(key, math.prod(shape), bit_width).reshape(shape) if is_covered else None


@_before("random_split")
def _split(key: np.ndarray, *, shape: Sequence[int], **_: Any) -> Any:
    return keys_from(key, math.prod(shape)).reshape(*shape, 2) if has_kernels() else None


@_before("random_fold_in")
def _fold_in(key: np.ndarray, data: np.ndarray) -> Any:
    return keys_from(key, int(data) + 1)[-1] if 0 <= data < _MANY and has_kernels() else None


@_before("scatter-add")
def _scatter_add(
    x: np.ndarray,
    indices: np.ndarray,
    terms: np.ndarray,
    *,
    dimension_numbers: Any,
    mode: Any,
    **_: Any,
) -> Any:
    fits = x.dtype == FLOAT32 and terms.size and max(x.size, terms.size) < MOST_ROWS
    if not (
        fits and adds_rows(x, indices, dimension_numbers, (1, *terms.shape[-1:])) and has_kernels()
    ):
        return None
    clips, ids = mode == jax.lax.GatherScatterMode.CLIP, indices.astype(np.int64)
    sums = summed_by_id(
        terms, ids if clips else np.where(ids < 0, len(x), ids), len(x), clips=clips
    )
    return np.add(sums, x, sums)


@_before("top_k", work=lambda equation: 10 * math.prod(equation.invars[0].aval.shape))
def _top(x: np.ndarray, *, k: int, axis: int = -1, **_: Any) -> Any:
    if x.dtype != FLOAT32 or axis % x.ndim != x.ndim - 1 or not 0 < k <= x.shape[-1]:
        return None
    places = largest_positions(x, k)
    return np.take_along_axis(x, places, -1), places
