"""The checks that neural operators share."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.array_type import is_float
from gluonish._ops.common import broadcasts_to


def check_float(x: jax.Array) -> jax.Array:
    """Return ``x`` if it is of a floating-point type."""
    if not is_float(x.dtype):
        raise MXNetError(
            "the input must be of a floating-point type.",
            got=x.dtype,
            fix="convert it with .astype('float32')",
        )
    return x


def check_same_dtype(x: jax.Array, *parameters: jax.Array | None) -> None:
    """Refuse data whose dtype is not its parameters'."""
    for parameter in parameters:
        if parameter is not None and parameter.dtype != x.dtype:
            raise MXNetError(
                "the input's dtype is not the parameters'.",
                expected=parameter.dtype,
                got=x.dtype,
                fix=f"convert the input with .astype('{parameter.dtype}'), or cast the block",
            )


def check_layout(x: jax.Array, layout: str) -> None:
    """Refuse data that does not have one axis for each letter of ``layout``."""
    if x.ndim != len(layout):
        lacks_one = x.ndim == len(layout) - 1
        raise MXNetError(
            "wrong number of axes.",
            expected=f"{len(layout)}, in layout {layout}",
            got=f"an input of shape {x.shape}",
            fix="add the missing batch or channel axis with expand_dims" if lacks_one else "",
        )


def check_channels(x: jax.Array, axis: int, channels: int) -> None:
    """Refuse data that does not have as many channels as the parameters are for."""
    if x.shape[axis] != channels:
        raise MXNetError(
            "wrong number of input channels.",
            expected=f"{channels}, on axis {axis}",
            got=f"{x.shape[axis]}, from an input of shape {x.shape}",
            fix=f"give the input {channels} channels, or build a new layer for this size",
        )


def check_shape(name: str, array: jax.Array, shape: tuple[object, ...]) -> None:
    """Refuse an operand that has another shape."""
    if array.shape != shape:
        raise MXNetError(f"bad {name}.", expected=f"shape {shape}", got=f"shape {array.shape}")


def check_groups(name: str, groups: int, channels: int, whose: str) -> None:
    """Refuse a number of groups that does not divide the channels."""
    if not isinstance(groups, int) or groups < 1 or channels % groups:
        divisors = ", ".join(str(n) for n in range(1, channels + 1) if channels % n == 0)
        raise MXNetValueError(
            f"{name} must divide the {channels} {whose}.", expected=f"one of {divisors}", got=groups
        )


def broadcast_like(name: str, operand: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """``operand`` broadcast to ``shape``, which it may not enlarge."""
    if not broadcasts_to(operand.shape, shape):
        expected = f"a shape that broadcasts to {shape}"
        raise MXNetError(f"bad {name}.", expected=expected, got=f"shape {operand.shape}")
    return jnp.broadcast_to(operand, shape)
