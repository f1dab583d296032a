"""Dropout."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir import random_bits
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import Attrs, op
from gluonish._ops.common import check_axes
from gluonish._ops.nn.checks import check_float


def check_rate(rate: float) -> float:
    """Return a dropout rate if it is a probability."""
    if not isinstance(rate, int | float | np.number) or not 0 <= rate <= 1:
        raise MXNetValueError("bad dropout rate.", expected="a number from 0 to 1", got=repr(rate))
    return rate


def mask_shape(shape: Shape, shared: Sequence[int]) -> Shape:
    """That of the mask for an array, with size 1 on the ``shared`` axes."""
    return tuple(1 if axis in shared else size for axis, size in enumerate(shape))


def scale_for(rate: float) -> float:
    """What the elements that are kept are multiplied by."""
    return 1 / (1 - rate) if rate < 1 else 0


def apply_mask(x: jax.Array, kept: jax.Array, *, rate: float) -> jax.Array:
    """Scale up the elements that are kept, and zero the rest."""
    return jnp.where(kept, x * scale_for(rate), 0)


def drop(x: jax.Array, rate: float, key: jax.Array, shared: Sequence[int] = ()) -> jax.Array:
    """Zero elements at ``rate`` and scale up the rest, with one mask along the ``shared`` axes."""
    return apply_mask(x, random_bits.uniform(key, mask_shape(x.shape, shared)) >= rate, rate=rate)


def _drops(attrs: Attrs) -> int:
    return int(check_rate(attrs["p"]) > 0 and (attrs["training"] or attrs["mode"] == "always"))


@op("Dropout", modal=True, draws=_drops, same_shape=(0,))
def dropout(
    x: jax.Array,
    *,
    p: float,
    mode: str,
    axes: Sequence[int],
    training: bool,
    key: jax.Array | None = None,
) -> jax.Array:
    check_choice("mode", mode, ("training", "always"))
    shared = check_axes(axes, x.ndim)
    return x if key is None else drop(check_float(x), p, key, shared)
