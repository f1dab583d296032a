"""What operators of all topics share: dtypes, axes and shapes by MXNet's rules."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.array_type import DTypeLike, Shape, is_float
from gluonish._core.errors import MXNetError, MXNetIndexError

# Whose dtype rules apply: 2.0's ``np``, 1.9's ``np``, or the classic ``nd``.
Rules = Literal["np", "np1", "nd"]
Axes = int | Sequence[int] | None


def available(dtype: DTypeLike) -> np.dtype:
    """``dtype``, or its 32-bit form under a caller's own ``jit`` that has 64-bit types off."""
    return np.dtype(jax.dtypes.canonicalize_dtype(dtype))


def cast(x: jax.Array, dtype: DTypeLike) -> jax.Array:
    """``x`` in ``dtype``, as far as that is available."""
    return jax.lax.convert_element_type(x, available(dtype))


def is_number(x: jax.Array) -> bool:
    """Whether ``x`` was a Python int or float at the call."""
    return x.weak_type


def as_float(x: jax.Array) -> jax.Array:
    """``x``, in float32 unless it is of a floating-point type already."""
    return x if is_float(x.dtype) and not is_number(x) else cast(x, np.float32)


def widened(x: jax.Array) -> jax.Array:
    """Half-precision floats in float32, for sums and statistics."""
    return cast(x, np.float32) if is_float(x.dtype) and x.dtype.itemsize == 2 else x


def as_indices(x: jax.Array) -> jax.Array:
    """Positions, which MXNet lets be floats, as int32."""
    return cast(x, np.int32)


def promote(*operands: jax.Array, rules: Rules = "np") -> list[jax.Array]:
    """The operands in the one dtype that an operator on them computes in."""
    dtypes = list(dict.fromkeys(x.dtype for x in operands if not is_number(x)))
    has_float = any(is_float(x.dtype) for x in operands)
    if rules == "nd" and len(dtypes) > 1:
        raise MXNetError(
            "nd arrays of different dtypes cannot be combined.",
            got=" and ".join(map(str, dtypes)),
            fix=f"convert one with .astype('{dtypes[0]}')",
        )
    dtype: Any
    if not dtypes:
        dtype = np.float32 if has_float else np.int64
    elif rules != "np" and len(dtypes) == 1 and dtypes[0] != bool:
        dtype = dtypes[0]  # a Python float beside integers is truncated
    elif rules == "np1" and set(dtypes) == {np.dtype("int8"), np.dtype("uint8")}:
        dtype = np.int32
    else:
        dtype = jnp.result_type(*operands)
    return [cast(x, dtype) for x in operands]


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


def check_axis(axis: int, ndim: int) -> int:
    """``axis`` counted from the front."""
    if not isinstance(axis, int) or not -ndim <= axis < ndim:
        raise MXNetIndexError(
            "the axis is out of range.",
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
