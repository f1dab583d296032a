"""Functions that pick elements by position or by condition, or go through them in parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.conversion import exact_operand, on_host, operand
from gluonish._arrays.subscripts import check_range, sliced, with_item
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.ir.array_type import as_size, as_sizes
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import gathering
from gluonish._ops.common import check_axis
from gluonish.numpy._creation import zeros_like
from gluonish.numpy._joining import stack
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._promotion import numpy_promotion
from gluonish.numpy._shapes import expand_dims, moveaxis, reshape, size


def take(
    a: Any, indices: Any, axis: int | None = None, mode: str = "raise", out: ndarray | None = None
) -> ndarray:
    """The slices at ``indices`` along an axis, or by default those elements of the flat array.

    ``mode`` says what becomes of an index out of range: ``"raise"``, ``"clip"`` or ``"wrap"``.
    """
    return taken(a, indices, axis, mode, out, refuses_negative=False)


def taken(
    a: Any, indices: Any, axis: int | None, mode: str, out: Any, *, refuses_negative: bool
) -> Any:
    """``take``, whose mode ``"raise"`` counts negative positions from the end or refuses them."""
    a = operand(a)
    indices = indices if type(indices) is int else exact_operand(indices, a)
    checks: dict[str, Any] = {}
    if mode == "raise":
        in_range = check_range(indices, size(a, axis), axis or 0, wraps=not refuses_negative)
        checks = {"in_range": in_range, "refuses_negative": refuses_negative}
    return invoke(gathering.take, a, indices, axis=axis, mode=mode, out=out, **checks)


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> ndarray:
    """From each line along ``axis``, the elements at the matching line of ``indices``."""
    arr = operand(arr)
    indices = exact_operand(indices, arr)
    in_range = check_range(indices, size(arr, axis), axis or 0)
    return invoke(gathering.take_along_axis, arr, indices, axis=axis, in_range=in_range)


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
    in_range = mode == "raise" and check_range(a, len(choices), 0, wraps=False)
    dtype = numpy_promotion(*choices)
    return invoke(gathering.choose, a, *choices, mode=mode, dtype=dtype, in_range=in_range, out=out)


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
