"""What operators of all topics share: dtypes, axes and shapes by MXNet's rules."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from gluonish._core.base.errors import MXNetError, MXNetIndexError, MXNetTypeError, MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, Shape, as_dtype, is_float, is_half

# Whose dtype rules apply: 2.0's ``np``, 1.9's ``np``, or the classic ``nd``.
Rules = Literal["np", "np1", "nd"]
Axes = int | Sequence[int] | None


def available(dtype: DTypeLike) -> np.dtype:
    """``dtype``, or its 32-bit form under a caller's own ``jit`` that has 64-bit types off."""
    return np.dtype(jax.dtypes.canonicalize_dtype(dtype))


def optional_dtype(dtype: DTypeLike) -> np.dtype | None:
    """A user's ``dtype=`` as an attribute, where None leaves the choice to the operator."""
    return None if dtype is None else as_dtype(dtype)


def cast(x: jax.Array, dtype: DTypeLike) -> jax.Array:
    """``x`` in ``dtype``, as far as that is available."""
    return jax.lax.convert_element_type(x, available(dtype))


def is_number(x: jax.Array) -> bool:
    """Whether ``x`` was a Python int or float at the call."""
    return x.weak_type


def as_float(x: jax.Array) -> jax.Array:
    """``x``, in float32 unless it is of a floating-point type already."""
    return x if is_float(x.dtype) and not is_number(x) else cast(x, np.float32)


def as_numpy_float(x: jax.Array) -> jax.Array:
    """``x`` as a float in the functions that MXNet leaves to NumPy, where integers give float64."""
    return x if is_float(x.dtype) else cast(x, np.float64)


def widened(x: jax.Array) -> jax.Array:
    """Half-precision floats in float32, for sums and statistics."""
    return cast(x, np.float32) if is_half(x) else x


def index_dtype(*lengths: Any) -> np.dtype:
    """The dtype that counts up to these lengths: int32, which is quicker, wherever it can."""
    is_long = any(isinstance(n, int) and n > np.iinfo(np.int32).max for n in lengths)
    return np.dtype(np.int64 if is_long else np.int32)


def as_indices(x: jax.Array, *lengths: Any) -> jax.Array:
    """Positions, which MXNet lets be floats, in the ``index_dtype`` of axes of these lengths.

    One that does not fit becomes the nearest that does, and so stays out of range.
    """
    dtype = index_dtype(*lengths)
    if x.dtype.kind in "iu" and not np.can_cast(x.dtype, dtype):
        limits = np.iinfo(dtype)
        x = jnp.clip(x, limits.min if x.dtype.kind == "i" else None, limits.max)
    return cast(x, dtype)


def positions(shape: Shape, axis: int = 0) -> jax.Array:
    """Each element's position along ``axis``."""
    return jax.lax.broadcasted_iota(index_dtype(shape[axis]), shape, axis)


def promote(*operands: jax.Array, rules: Rules = "np") -> list[jax.Array]:
    """The operands in the one dtype that an operator on them computes in."""
    dtypes = list(dict.fromkeys(x.dtype for x in operands if not is_number(x)))
    if len(dtypes) > 1 and not any(x.dtype == bool and x.ndim for x in operands):
        dtypes = [dtype for dtype in dtypes if dtype != bool]  # True and False count as numbers
    if rules == "nd" and len(dtypes) > 1:
        raise MXNetError(
            "nd arrays of different dtypes cannot be combined.",
            got=" and ".join(map(str, dtypes)),
            fix=f"convert one with .astype('{dtypes[0]}')",
        )
    dtype: Any
    if not dtypes:
        dtype = np.float32 if any(is_float(x.dtype) for x in operands) else np.int64
    elif rules != "np" and len(dtypes) == 1:
        # A Python float beside integers is truncated.
        dtype = np.int64 if dtypes[0] == bool and any(map(is_number, operands)) else dtypes[0]
    elif rules == "np1" and set(dtypes) == {np.dtype("int8"), np.dtype("uint8")}:
        dtype = np.int32
    else:
        dtype = jnp.result_type(*operands)
    return [cast(x, dtype) for x in operands]


def check_integers(*operands: jax.Array) -> None:
    """Refuse floating-point arrays."""
    for x in operands:
        if is_float(x.dtype):
            raise MXNetTypeError(
                "this works on whole numbers only.",
                expected="an integer or bool dtype",
                got=x.dtype,
                fix="convert with .astype('int32')",
            )


def check_whole_number(name: str, value: Any, least: int = 0) -> Any:
    """``value`` if it is a symbolic size, or an integer of at least ``least``."""
    if not jax.export.is_symbolic_dim(value) and (not isinstance(value, int) or value < least):
        raise MXNetValueError(f"bad {name}.", expected=f"an integer from {least}", got=repr(value))
    return value


def check_same_shape(*arrays: Any, fix: str = "") -> None:
    """Refuse arrays that differ in shape, for the operators that do not broadcast."""
    if any(x.shape != arrays[0].shape for x in arrays):
        shapes = " and ".join(str(x.shape) for x in arrays)
        raise MXNetError("the shapes must be equal.", got=shapes, fix=fix)


def check_vector(name: str, x: jax.Array) -> None:
    """Refuse an argument that does not have exactly one axis."""
    if x.ndim != 1:
        raise MXNetValueError(f"{name} must have one axis.", got=f"shape {x.shape}")


def with_slopes(
    function: Callable[..., jax.Array], *slopes: Callable[..., jax.Array]
) -> Callable[..., jax.Array]:
    """An elementwise function of operands of one shape, with its derivatives spelt out.

    There is one ``slope(result, *operands)`` for each operand; a bool result is a slope of 0 or 1.
    Higher derivatives are those of the slopes.
    """

    @jax.custom_jvp
    def differentiable(*operands: jax.Array) -> jax.Array:
        return function(*operands)

    def push(operands: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
        result, terms = differentiable(*operands), []
        for slope, tangent in zip(slopes, tangents, strict=True):
            # A constant operand adds nothing, even where its slope is not finite.
            if not isinstance(tangent, SymbolicZero):
                rate = slope(result, *operands)
                terms.append(jnp.where(rate, tangent, 0) if rate.dtype == bool else rate * tangent)
        return result, sum(terms[1:], terms[0]) if terms else jnp.zeros_like(result)

    differentiable.defjvp(push, symbolic_zeros=True)
    return differentiable


@jax.custom_jvp
def quotient(a: jax.Array, b: jax.Array) -> jax.Array:
    """``a / b`` for floats, correctly rounded.

    XLA multiplies by the reciprocal of a broadcast or constant divisor, so that 41 / 41 can be
    less than 1. It cannot see through this choice, which fuses into the division.
    """
    return a / jnp.where(a == a, b, a)


def _push_quotient(operands: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    result, (da, db) = quotient(*operands), tangents
    if isinstance(db, SymbolicZero):
        return result, da / operands[1]
    change = -result * db if isinstance(da, SymbolicZero) else da - result * db
    return result, change / operands[1]


quotient.defjvp(_push_quotient, symbolic_zeros=True)


def computed_once(x: jax.Array) -> jax.Array:
    """``x``, with the same bits for every reader, as comparing it with its own maximum needs.

    XLA computes a cheap value anew in each loop that reads it, and each may round differently.
    """
    return jax.lax.optimization_barrier(x)


def nonzero_or_one(x: jax.Array) -> jax.Array:
    """``x`` with 1 in place of 0, to divide by."""
    return jnp.where(x == 0, jnp.ones((), x.dtype), x)


def root_of_squares(total: jax.Array) -> jax.Array:
    """The square root of a sum of squares, with no gradient at 0 where it would be NaN."""
    return jnp.where(total == 0, 0, jnp.sqrt(nonzero_or_one(total)))


def broadcast_shape(*shapes: Shape) -> Shape:
    """The shape that these broadcast to."""
    result = []
    for sizes in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        larger = [size for size in sizes if size != 1]
        if any(size != larger[0] for size in larger):
            raise MXNetError(
                "the shapes cannot be broadcast together.",
                expected="sizes that are equal or 1, counting from the last axis",
                got=" and ".join(map(str, shapes)),
                fix="reshape or transpose an operand so that the axes line up",
            )
        result.append(larger[0] if larger else 1)
    return tuple(result[::-1])


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    """Whether ``shape`` can be broadcast to ``target`` without enlarging that."""
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def check_axis(axis: int, ndim: int) -> int:
    """``axis`` counted from the front."""
    if not isinstance(axis, int) or not -ndim <= axis < ndim:
        raise MXNetIndexError(
            "the axis is out of range." if isinstance(axis, int) else "the axis is not an integer.",
            expected=f"an integer from {-ndim} to {ndim - 1}" if ndim else "none, for a 0-d array",
            got=repr(axis),
        )
    return axis % ndim


def check_axes(axes: Axes, ndim: int) -> tuple[int, ...]:
    """Distinct axes counted from the front; None stands for all."""
    if axes is None:
        return tuple(range(ndim))
    result = tuple(check_axis(i, ndim) for i in (axes if isinstance(axes, Sequence) else [axes]))
    if len(set(result)) < len(result):
        raise MXNetError("an axis is repeated.", got=axes)
    return result


def along(x: jax.Array, axis: int | None) -> tuple[jax.Array, int]:
    """``x`` and the axis to work along; None flattens it, and a 0-d array is one element."""
    if axis is None or not x.ndim:
        x = x.reshape(-1)
    return x, 0 if axis is None else check_axis(axis, x.ndim)
