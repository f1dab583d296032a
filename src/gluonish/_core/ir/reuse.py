"""Reading a half-precision array many times, with the gradients added up in float32."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from gluonish._core.ir.array_type import is_half


@jax.custom_jvp
def _read(x: jax.Array, wide: jax.Array) -> jax.Array:
    return x


_read.defjvp(lambda inputs, tangents: (_read(*inputs), tangents[1].astype(inputs[0].dtype)))


def reader(x: Any) -> Callable[[], Any]:
    """A function that gives ``x``. In half precision, each call's gradient goes to one float32 sum."""
    if not isinstance(x, jax.core.Tracer) or not is_half(x):
        return lambda: x
    wide = x.astype(np.float32)
    return lambda: _read(x, wide)
