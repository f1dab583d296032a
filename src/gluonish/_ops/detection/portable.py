"""What lets one detection operator run on JAX's arrays and, directly, on NumPy's of float32.

The second way is for pictures of ever new sizes, since XLA would compile for each number of anchors.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from gluonish._ops.common import as_indices, quotient, widened
from gluonish._ops.image.common import namespace
from gluonish._ops.nn.checks import check_float

Array = Any  # of JAX or of NumPy


def fixed(x: Array) -> Array:
    """A float array in at least float32, through which no gradient flows."""
    return x if namespace(x) is np else jax.lax.stop_gradient(widened(check_float(x)))


def by_column(x: Array) -> Array:
    """Boxes with each coordinate in memory of its own, since NumPy is slow along a short axis."""
    return np.asfortranarray(x) if namespace(x) is np else x


def at_least(x: Array, count: Any) -> Array:
    """A vector's first ``count`` items, and one at any rate. In JAX, whose sizes are fixed, all of it."""
    return x[: max(count, 1)] if namespace(x) is np else x


def whole(x: Array) -> Array:
    """Floats as positions."""
    return x.astype(np.int32) if namespace(x) is np else as_indices(x)


def counting(count: int, like: Array, dtype: Any = None) -> Array:
    """The numbers below ``count``, by default in the dtype of ``like``."""
    return namespace(like).arange(count, dtype=dtype or like.dtype)


def divided(x: Array, divisor: Any) -> Array:
    """``x / divisor`` exactly, since a last bit decides which pixels a bin holds."""
    return x / divisor if namespace(x) is np else quotient(x, jax.numpy.asarray(divisor, x.dtype))


def rounded(x: Array) -> Array:
    """The nearest whole numbers, with halves away from zero."""
    if namespace(x) is np:
        return np.trunc(x) + np.trunc(2 * (x - np.trunc(x)))
    return jax.lax.round(x, jax.lax.RoundingMethod.AWAY_FROM_ZERO)


def updated(x: Array, key: Any, values: Any) -> Array:
    """``x`` with ``x[key] = values``. Nothing else may read ``x``."""
    if namespace(x) is not np:
        return x.at[key].set(values)
    x[key] = values
    return x


def each(function: Callable[..., Any], *batches: Array) -> Any:
    """The stacked results of a function of one item of each batch."""
    if namespace(batches[0]) is np:
        return jax.tree.map(lambda *xs: np.stack(xs), *map(function, *batches))
    return jax.lax.map(lambda items: function(*items), batches)


def best(scores: Array, count: int) -> Array:
    """The positions of the ``count`` highest scores, from the highest; the earlier wins a tie."""
    xp = namespace(scores)
    scores = xp.where(scores == 0, 0, scores)  # -0 ties with 0
    if xp is not np:
        return jax.lax.top_k(scores, count)[1]
    # Distinct integers sort ten times as fast as a stable sort finds positions.
    bits = scores.view(np.int32)
    keys = (~(bits ^ (bits >> 31 & 0x7FFFFFFF))).astype(np.int64) << 32 | np.arange(len(scores))
    if count < len(keys):
        keys.partition(count)
    return np.sort(keys[:count]).astype(np.int32)


def true_first(mask: Array) -> Array:
    """The positions at which a vector is true, in order, and then the others."""
    if namespace(mask) is np:
        return np.argsort(~mask, kind="stable")
    return jax.lax.top_k(mask.astype(np.float32), mask.size)[1]
