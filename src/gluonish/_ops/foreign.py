"""Running other people's JAX code inside an operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._ops.common import cast, is_number

_NARROW = {"float64": np.float32, "int64": np.int32, "uint64": np.uint32}


def call_as_jax_would(function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """``function(*inputs)`` with JAX's usual 32-bit defaults, unless an input array is float64.

    The engine traces with 64-bit types on, under which a plain ``jnp.zeros(3)`` is float64.
    """
    if any(x is not None and x.dtype == np.float64 and not is_number(x) for x in inputs):
        return function(*inputs)
    narrow: list[Any] = [
        x if x is None else cast(x, _NARROW.get(x.dtype.name, x.dtype)) for x in inputs
    ]
    with jax.enable_x64(False):
        for i, x in enumerate(inputs):
            if x is not None and is_number(x):  # it stays weakly typed, as a Python number is
                narrow[i] = jax.lax.full_like(x.dtype.type().item(), narrow[i])
        return function(*narrow)
