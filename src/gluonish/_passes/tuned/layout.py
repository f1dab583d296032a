"""Moving an image's channels from its second axis to its last, and back."""

from __future__ import annotations

import functools
import math

import jax
from jax import Array

from gluonish._core.ir.graph import Node, Port
from gluonish._core.ir.registry import Op
from gluonish._kernels.common.movement import transposed
from gluonish._ops.shapes import transpose


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def moved(x: Array, to_last: bool) -> Array:
    """An image with its channels last, or else second."""
    batch, *others = x.shape
    cut = 1 if to_last else len(others) - 1
    first, second = others[:cut], others[cut:]
    return transposed(x, math.prod(first), math.prod(second), (batch, *second, *first))


moved.defvjp(
    lambda x, to_last: (moved(x, to_last), None), lambda to_last, _, dy: (moved(dy, not to_last),)
)
MOVE_CHANNELS = Op("_move_channels", lambda x, *, to_last: moved(x, to_last))


def order_of(rank: int, to_last: bool) -> tuple[int, ...]:
    """The transposition that puts an image's channels last, or else second."""
    return (0, *range(2, rank), 1) if to_last else (0, rank - 1, *range(1, rank - 1))


def channels_moved(reader: Node, port: Port, to_last: bool) -> Port:
    """The array at ``port`` with its channels last, or else second, for ``reader`` to use."""
    if port.type.dtype != "float32":
        return Port(reader.derive(transpose, port, axes=order_of(len(port.type.shape), to_last)))
    return Port(reader.derive(MOVE_CHANNELS, port, to_last=to_last))
