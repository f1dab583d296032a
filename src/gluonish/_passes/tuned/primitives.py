"""JAX's primitives that have a kernel or another form for the CPU, and when it is the quicker."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._kernels.arrays import (
    gathering,
    running_sums,
    scattering,
    sorting,
    threefry,
    triangular,
)
from gluonish._kernels.common import movement

LARGE = 1 << 14  # elements; for fewer, XLA is done before the pool has woken
_LONG_LINE = 512
_SPARSE_PADDING = 16  # elements between two others
_Mode = jax.lax.GatherScatterMode


class Substitute(NamedTuple):
    """A function with the arguments and results of what it stands for, and a test for when it may.

    Attributes:
        only_copies: then it pays only for a graph's results, since XLA would fuse it into a reader.
    """

    suits: Callable[[Any], bool]
    function: Callable[..., Any]
    is_differentiable: bool = False
    only_copies: bool = False


Table = dict[str, Substitute]
PRIMITIVES: Table = {}
TRANSPOSITIONS: Table = {}  # apart, since within an operator XLA mostly folds them away


def is_large(array: Any, *dtypes: Any) -> bool:
    """Whether a type has a known size that is worth a kernel, and one of these dtypes."""
    size = math.prod(array.shape)
    return type(size) is int and size >= LARGE and array.dtype in dtypes


def substitute(
    table: dict[Any, Substitute], key: Any, suits: Callable[[Any], bool], **traits: bool
) -> Any:
    """Enter the decorated function in a table."""
    return lambda function: table.setdefault(key, Substitute(suits, function, **traits)).function


def _gives_many(*dtypes: Any) -> Callable[[JaxprEqn], bool]:
    return lambda equation: is_large(equation.outvars[0].aval, *dtypes)


_gives_many_floats = _gives_many(np.float32)


@substitute(PRIMITIVES, "counted_bits", _gives_many(np.uint32, np.uint64))
def _counted_bits(key: Array, *, shape: Sequence[int], bit_width: int) -> list[Array]:
    return [threefry.counted_bits(key, shape, bit_width)]


@substitute(PRIMITIVES, "cumsum", _gives_many_floats)
def _cumsum(x: Array, *, axis: int, reverse: bool) -> list[Array]:
    return [running_sums.cumsum(x, axis, reverse)]


def _sorts_words(equation: JaxprEqn) -> bool:
    return len(equation.invars) == 1 and _gives_many(np.int64, np.uint64)(equation)


@substitute(PRIMITIVES, "sort", _sorts_words)
def _sort(x: Array, *, dimension: int, **_: Any) -> list[Array]:
    sign = x.dtype.type(2**63 if x.dtype == np.uint64 else 0)
    keys = jnp.moveaxis((x ^ sign).view(np.int64), dimension, -1)
    return [jnp.moveaxis(sorting.sort(keys), -1, dimension).view(x.dtype) ^ sign]


def _ranks_a_good_part(equation: JaxprEqn) -> bool:
    x, parameters = equation.invars[0].aval, equation.params
    is_last = parameters.get("axis", -1) % x.ndim == x.ndim - 1
    is_worth_it = x.size and _LONG_LINE <= x.shape[-1] <= 16 * parameters["k"]
    return is_last and x.dtype == np.float32 and bool(is_worth_it)


@substitute(PRIMITIVES, "top_k", _ranks_a_good_part)
def _top_k(x: Array, *, k: int, **_: Any) -> list[Array]:
    keys = sorting.falling(x).astype(np.int64) << 32 | jnp.arange(x.shape[-1], dtype=np.int64)
    places = sorting.sort(keys)[..., :k].astype(np.int32)
    return [jnp.take_along_axis(x, places, -1, mode="promise_in_bounds"), places]


def _moves_slices(numbers: Any, whole: Any, places: Any, slices: Any) -> bool:
    """Whether a gather or a scatter with these types is a large ``take``, or the pullback of one."""
    windows, dropped, axes, batch, _ = numbers
    if len(axes) != 1 or dropped != axes or batch or places.dtype != np.int32:
        return False
    before, after = whole.shape[: axes[0]], whole.shape[axes[0] + 1 :]
    return (
        windows == (*range(len(before)), *range(slices.ndim - len(after), slices.ndim))
        and slices.shape == (*before, *places.shape[:-1], *after)
        and is_large(slices, np.float32)
        and 0 < whole.size < 2**31
    )


def _takes_inner_slices(equation: JaxprEqn) -> bool:
    numbers, mode = equation.params["dimension_numbers"], equation.params["mode"]
    x, places, taken = (var.aval for var in (*equation.invars, *equation.outvars))
    if mode == _Mode.FILL_OR_DROP or not _moves_slices(numbers, x, places, taken):
        return False
    return math.prod(x.shape[: numbers.start_index_map[0]]) > 1


@substitute(PRIMITIVES, "gather", _takes_inner_slices)
def _gather(x: Array, places: Array, *, dimension_numbers: Any, **_: Any) -> list[Array]:
    return [gathering.take(x, places[..., 0], *dimension_numbers.start_index_map)]


def _adds_slices(equation: JaxprEqn) -> bool:
    types = (var.aval for var in equation.invars)
    return _moves_slices(equation.params["dimension_numbers"], *types)


@substitute(PRIMITIVES, "scatter-add", _adds_slices)
def _scatter_add(
    total: Array, places: Array, terms: Array, *, dimension_numbers: Any, mode: Any, **_: Any
) -> list[Array]:
    (axis,) = dimension_numbers.inserted_window_dims
    if mode == _Mode.CLIP:
        places = places.clip(0, total.shape[axis] - 1)
    return [scattering.scatter_add(total, places, terms, axis)]


def _spreads_thinly(equation: JaxprEqn) -> bool:
    """Whether a padding is the pullback of a slice with a long step, such as a diagonal."""
    *others, (low, high, gap) = equation.params["padding_config"] or [(0, 0, 0)]
    is_thin = min(low, high) >= 0 and gap >= _SPARSE_PADDING and not any(map(any, others))
    return is_thin and _gives_many_floats(equation)


@substitute(PRIMITIVES, "pad", _spreads_thinly)
def _pad(x: Array, fill: Array, *, padding_config: Any) -> list[Array]:
    *stack, count = x.shape
    low, high, gap = padding_config[-1]
    end = low + max(count + (count - 1) * gap, 0)
    return [jnp.full((*stack, end + high), fill).at[..., low : end : gap + 1].set(x)]


def _fits_the_cache(equation: JaxprEqn) -> bool:
    sides = (side for var in equation.invars for side in var.aval.shape[-2:])
    return _gives_many_floats(equation) and all(8 <= x <= triangular.LONGEST_SIDE for x in sides)


@substitute(PRIMITIVES, "triangular_solve", _fits_the_cache)
def _triangular_solve(a: Array, b: Array, *, conjugate_a: bool, **options: bool) -> list[Array]:
    return [triangular.solve(a, b, **options)]


def _factors_plainly(equation: JaxprEqn) -> bool:
    given, q = equation.invars[0].aval, equation.outvars[0].aval
    return q.shape == given.shape and len(equation.outvars) == 2 and _fits_the_cache(equation)


@substitute(PRIMITIVES, "qr", _factors_plainly)
def _qr(a: Array, **_: Any) -> Sequence[Array]:
    return triangular.qr(a)


def _first_moved(order: Sequence[int]) -> int:
    return next((i for i, axis in enumerate(order) if axis != i), 0)


def _transposes_matrices(equation: JaxprEqn) -> bool:
    """Whether it only exchanges two runs of axes at the end."""
    order = equation.params["permutation"]
    first = _first_moved(order)
    exchanged = (*range(first), *range(order[first], len(order)), *range(first, order[first]))
    return tuple(order) == exchanged and _gives_many_floats(equation)


@substitute(TRANSPOSITIONS, "transpose", _transposes_matrices)
def _transpose(x: Array, *, permutation: Sequence[int]) -> list[Array]:
    first = _first_moved(permutation)
    second = permutation[first]
    rows, columns = math.prod(x.shape[first:second]), math.prod(x.shape[second:])
    return [movement.transposed(x, rows, columns, [x.shape[axis] for axis in permutation])]
