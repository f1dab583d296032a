"""What lets one image operator run on both JAX and NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError

Pixels = Any  # a JAX or NumPy array
Key = Any  # a JAX key or a NumPy generator


def namespace(x: Any) -> Any:
    """``jax.numpy`` for a JAX array, else NumPy."""
    return np if isinstance(x, np.ndarray | np.generic | int | float) else jnp


def uniform(key: Key, *shape: int) -> Any:
    """Numbers from 0 up to 1."""
    if isinstance(key, np.random.Generator):
        return key.random(shape or None)
    return jax.random.uniform(key, shape, np.float32)


def normal(key: Key, *shape: int) -> Any:
    """Standard normal numbers."""
    if isinstance(key, np.random.Generator):
        return key.standard_normal(shape)
    return jax.random.normal(key, shape, np.float32)


def choose(index: Any, *branches: Callable[[], Pixels]) -> Pixels:
    """The result of one branch. NumPy computes only that one."""
    if isinstance(index, jax.Array):
        return jax.lax.select_n(index.astype(np.int32), *(branch() for branch in branches))
    return branches[int(index)]()


def sometimes(changed: Pixels, x: Pixels, p: float, key: Key) -> Pixels:
    """``changed`` with probability ``p``, and otherwise ``x``."""
    return choose(uniform(key) < p, lambda: x, lambda: changed)


def image_size(x: Pixels, layout: str = "height, width, channels") -> Sequence[int]:
    """The last three sizes of an image, or of a batch of them."""
    if x.ndim not in (3, 4) or 0 in x.shape[-3:]:
        raise MXNetError(
            "this is not an image.",
            expected=f"a shape of ({layout}), or a batch of those",
            got=f"shape {x.shape}",
            fix="give a grey image an axis of one channel" if x.ndim == 2 else "",
        )
    return x.shape[-3:]


def working(x: Pixels) -> Pixels:
    """``x`` in the float type that it is computed in."""
    return x if x.dtype in (np.float32, np.float64) else x.astype(np.float32)


def saturated(x: Pixels, dtype: np.dtype, rounding: bool = False) -> Pixels:
    """Floats in ``dtype``; for an integer type, clipped to its range and truncated or rounded."""
    if dtype.kind in "iu":
        xp, limits = namespace(x), np.iinfo(dtype)
        if rounding:
            x = x + 0.5 if dtype.kind == "u" else xp.floor(x + 0.5)
        x = xp.clip(x, float(limits.min), float(limits.max))
    return x if x.dtype == dtype else x.astype(dtype)
