"""Functions that find positions, and pick elements by position or by condition."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from gluonish._arrays.conversion import exact_operand, on_host, operand
from gluonish._arrays.subscripts import check_range, sliced, with_item
from gluonish._core.array import Array, adopt, invoke
from gluonish._core.array_type import BFLOAT16, ShapeLike, as_dtype, as_shape, as_size, as_sizes
from gluonish._core.device import Device, resolve
from gluonish._core.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._ops import gathering
from gluonish._ops.common import check_axis
from gluonish.numpy._creation import zeros_like
from gluonish.numpy._joining import stack
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._shapes import expand_dims, moveaxis, reshape, size, with_axes

__all__ = [
    "apply_along_axis",
    "apply_over_axes",
    "argwhere",
    "choose",
    "compress",
    "diag_indices_from",
    "extract",
    "flatnonzero",
    "ix_",
    "nonzero",
    "packbits",
    "piecewise",
    "select",
    "take",
    "take_along_axis",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unpackbits",
    "unravel_index",
]


def positions_beside(found: np.ndarray, like: Any) -> Any:
    """Positions that were worked out on the host, as an int64 array beside ``like``."""
    return adopt(np.asarray(found, np.int64, order="C"), like.device, type(like))


def numpy_promotion(*given: Any) -> np.dtype:
    """The common dtype by NumPy's rules, which hold where MXNet hands a function to NumPy."""
    types = [x._type.dtype if isinstance(x, Array) else x for x in given]
    if any(x is BFLOAT16 for x in types):
        return np.dtype(jnp.result_type(*types))
    return as_dtype(np.result_type(*types))


def take(
    a: Any, indices: Any, axis: int | None = None, mode: str = "raise", out: ndarray | None = None
) -> ndarray:
    """The slices at ``indices`` along an axis, or by default those elements of the flat array.

    ``mode`` says what becomes of an index out of range: ``"raise"``, ``"clip"`` or ``"wrap"``.
    """
    a = operand(a)
    indices = indices if type(indices) is int else exact_operand(indices, a)
    if mode == "raise":
        check_range(indices, size(a, axis), axis or 0)
    return invoke(gathering.take, a, indices, axis=axis, mode=mode, out=out)


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> ndarray:
    """From each line along ``axis``, the elements at the matching line of ``indices``."""
    arr = operand(arr)
    indices = exact_operand(indices, arr)
    check_range(indices, size(arr, axis), axis or 0)
    return invoke(gathering.take_along_axis, arr, indices, axis=axis)


def nonzero(a: Any) -> tuple[ndarray, ...]:
    """For each axis, the positions of the elements that are not zero."""
    a = operand(a)
    return tuple(positions_beside(found, a) for found in np.atleast_1d(on_host(a)).nonzero())


def argwhere(a: Any) -> ndarray:
    """A row of coordinates for each element that is not zero."""
    a = operand(a)
    return positions_beside(np.argwhere(on_host(a)), a)


def flatnonzero(a: Any) -> ndarray:
    """The flat positions of the elements that are not zero."""
    a = operand(a)
    return positions_beside(np.flatnonzero(on_host(a)), a)


def compress(
    condition: Any, a: Any, axis: int | None = None, out: ndarray | None = None
) -> ndarray:
    """The slices along an axis, or by default the flat elements, at which ``condition`` holds."""
    condition = np.asarray(on_host(condition))
    if condition.ndim != 1:
        raise MXNetValueError("the condition must be a vector.", got=f"shape {condition.shape}")
    return take(a, np.flatnonzero(condition), axis, out=out)


def extract(condition: Any, arr: Any) -> ndarray:
    """A vector of the elements at which ``condition`` holds."""
    return take(arr, np.flatnonzero(on_host(condition)))


def _alternatives(choices: Any, beside: Any) -> list[Any]:
    """Arrays to choose among; Python numbers stay numbers, so that they adapt to the others."""
    return [x if isinstance(x, int | float) else exact_operand(x, beside) for x in choices]


def choose(a: Any, choices: Any, out: ndarray | None = None, mode: str = "raise") -> ndarray:
    """At each position, the element of that array in ``choices`` which ``a`` names there."""
    a = exact_operand(a)
    choices = _alternatives(choices, a)
    if not choices:
        raise MXNetValueError("there is nothing to choose from.")
    if mode == "raise":
        check_range(a, len(choices), 0, wraps=False)
    dtype = numpy_promotion(*choices)
    return invoke(gathering.choose, a, *choices, mode=mode, dtype=dtype, out=out)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> ndarray:
    """At each position, the choice for the first condition that holds there, or ``default``."""
    conditions = [exact_operand(condition) for condition in condlist]
    if not conditions or len(conditions) != len(choicelist):
        raise MXNetValueError(
            "there must be one choice for each condition, and at least one.",
            got=f"{len(conditions)} conditions and {len(choicelist)} choices",
        )
    default, *choices = _alternatives([default, *choicelist], conditions[0])
    pairs = [x for pair in zip(conditions, choices, strict=True) for x in pair]
    return invoke(gathering.select, default, *pairs, dtype=numpy_promotion(default, *choices))


def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> ndarray:
    """Each function, or constant, applied to the elements at which its condition holds.

    One more function than conditions covers the remaining elements, which are otherwise 0.
    """
    x = operand(x)
    masks = np.asarray(on_host(condlist), bool)
    masks = masks[None] if masks.ndim == x.ndim else masks
    if len(funclist) == len(masks) + 1:
        masks = np.concatenate([masks, ~masks.any(0, keepdims=True)])
    if len(funclist) != len(masks):
        raise MXNetValueError(
            "wrong number of functions.",
            expected=f"{len(masks)} or {len(masks) + 1}",
            got=len(funclist),
        )
    result = zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if mask.any():
            result = with_item(
                result, mask, piece(x[mask], *args, **kw) if callable(piece) else piece
            )
    return result


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> ndarray:
    """``func1d`` of each line along ``axis``; the axes of its results take that one's place."""
    arr = operand(arr)
    axis = check_axis(as_size(axis), arr.ndim)
    moved = moveaxis(arr, axis, -1)
    outer = moved.shape[:-1]
    if 0 in outer:
        raise MXNetValueError(
            "there is no line to apply the function to.", got=f"shape {arr.shape}"
        )
    lines = reshape(moved, (math.prod(outer), moved.shape[-1]))
    results = stack([func1d(sliced(lines, i), *args, **kwargs) for i in range(len(lines))])
    inner = results.shape[1:]
    results = reshape(results, outer + inner)
    return moveaxis(results, range(-len(inner), 0), range(axis, axis + len(inner)))


def apply_over_axes(func: Callable[..., Any], a: Any, axes: int | Sequence[int]) -> ndarray:
    """``func(a, axis)`` for each axis in turn; an axis that it removes is put back with length 1."""
    a = operand(a)
    for axis in as_sizes(axes):
        result = operand(func(a, check_axis(axis, a.ndim)), a)
        if a.ndim - result.ndim not in (0, 1):
            raise MXNetValueError(
                "the function may remove one axis at most.", got=f"{result.shape} from {a.shape}"
            )
        a = result if result.ndim == a.ndim else expand_dims(result, axis)
    return a


def unravel_index(indices: Any, shape: ShapeLike, order: str = "C") -> tuple[Any, ...]:
    """For each axis of ``shape``, the coordinates of the given flat positions."""
    shape = as_shape(shape)
    step = 1 if check_choice("order", order, "CF") == "C" else -1
    if isinstance(indices, int | np.integer):
        check_range(int(indices), math.prod(shape), 0, wraps=False)
        return tuple(map(int, np.unravel_index(indices, shape[::step])[::step]))
    indices = exact_operand(indices)
    check_range(indices, math.prod(shape), 0, wraps=False)
    rows = invoke(gathering.unravel_index, indices, shape=shape[::step])
    return tuple(sliced(rows, axis) for axis in range(len(shape)))[::step]


def ix_(*args: Any) -> tuple[ndarray, ...]:
    """Index vectors or masks, shaped so that together they select every combination."""
    results = []
    for axis, given in enumerate(args):
        vector = exact_operand(given)
        if vector.ndim != 1:
            raise MXNetValueError("each index must be a vector.", got=f"shape {vector.shape}")
        if vector.dtype == bool or vector.size == 0:
            vector = flatnonzero(vector)
        results.append(reshape(vector, [vector.size if i == axis else 1 for i in range(len(args))]))
    return tuple(results)


def _triangle(find: Any, n: int, k: int, m: int | None, device: Device) -> tuple[ndarray, ...]:
    rows, columns = as_shape((n, n if m is None else m))
    found = find(rows, as_size(k), columns)
    return tuple(adopt(np.array(x, np.int64), device, ndarray) for x in found)


def tril_indices(
    n: int,
    k: int = 0,
    m: int | None = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> tuple[ndarray, ...]:
    """The rows and columns of an ``n`` by ``m`` matrix on and below its ``k``-th diagonal."""
    return _triangle(np.tril_indices, n, k, m, resolve(device, ctx))


def triu_indices(
    n: int,
    k: int = 0,
    m: int | None = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> tuple[ndarray, ...]:
    """The rows and columns of an ``n`` by ``m`` matrix on and above its ``k``-th diagonal."""
    return _triangle(np.triu_indices, n, k, m, resolve(device, ctx))


def _matrix(arr: Any) -> Any:
    arr = operand(arr)
    if arr.ndim != 2:
        raise MXNetValueError("the array must be a matrix.", got=f"shape {arr.shape}")
    return arr


def tril_indices_from(arr: Any, k: int = 0) -> tuple[ndarray, ...]:
    """``tril_indices`` for the shape and device of a matrix."""
    arr = _matrix(arr)
    return tril_indices(arr.shape[0], k, arr.shape[1], arr.device)


def triu_indices_from(arr: Any, k: int = 0) -> tuple[ndarray, ...]:
    """``triu_indices`` for the shape and device of a matrix."""
    arr = _matrix(arr)
    return triu_indices(arr.shape[0], k, arr.shape[1], arr.device)


def diag_indices_from(arr: Any) -> tuple[ndarray, ...]:
    """For each axis, the positions of the main diagonal of an array whose axes have one length."""
    arr = with_axes(arr, 2)
    if len(set(arr.shape)) > 1:
        raise MXNetValueError("all axes must have one length.", got=f"shape {arr.shape}")
    return tuple(positions_beside(np.arange(len(arr)), arr) for _ in arr.shape)


def packbits(a: Any, axis: int | None = None, bitorder: str = "big") -> ndarray:
    """Integers or booleans as bits, eight to a uint8, along an axis or by default flat."""
    a = exact_operand(a)
    if a._type.is_float:
        raise MXNetTypeError("bad dtype.", expected="integers or booleans", got=a.dtype)
    return invoke(gathering.packbits, a, axis=axis, bitorder=bitorder)


def unpackbits(
    a: Any, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> ndarray:
    """The bits of uint8 values: ``count`` of them, or all but the last ``-count``."""
    a = operand(a)
    if a.dtype != np.uint8:
        raise MXNetTypeError("bad dtype.", expected="uint8", got=a.dtype)
    return invoke(gathering.unpackbits, a, axis=axis, count=count, bitorder=bitorder)
