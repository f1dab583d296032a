"""Bringing feature maps (NCHW) to a given height and width."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.registry import op
from gluonish._core.ir.sizes import is_symbolic
from gluonish._ops.common import cast, widened
from gluonish._ops.nn.checks import check_float, check_layout
from gluonish._ops.nn.windows import Sizes, check_at_least

# Along an axis up to this long, a matrix product outruns gathering, above all in the backward pass.
_LONGEST_FOR_PRODUCT = 256


def _mixed(x: jax.Array, axis: int, shares: np.ndarray) -> jax.Array:
    """Along the height or the width, the sums of pixels by the rows of ``shares``."""
    formula = "oh,nchw->ncow" if axis == 2 else "ow,nchw->ncho"
    return jnp.einsum(formula, shares.astype(x.dtype), x)


def _library_for(*sizes: Any) -> Any:
    """NumPy, which makes positions into constants, unless a size is symbolic."""
    return jnp if is_symbolic(sizes) or any(map(jax.export.is_symbolic_dim, sizes)) else np


def neighbours(length: int, size: int, align_corners: bool, dtype: Any) -> tuple[Any, Any, Any]:
    """For each of ``size`` points along ``length`` pixels: the two around it, and the latter's share."""
    xp = _library_for(length, size)
    steps = xp.arange(size, dtype=dtype)
    if size == 1:
        places = steps
    elif align_corners:
        places = steps * ((length - 1) / jax.core.max_dim(size - 1, 1))
    else:
        places = xp.maximum((steps + 0.5) * (length / size) - 0.5, 0)
    low = places.astype(np.int32)
    return low, xp.minimum(low + 1, length - 1), (places - low).astype(dtype)


def _interpolated(x: jax.Array, axis: int, size: int, align_corners: bool) -> jax.Array:
    low, high, share = neighbours(length := x.shape[axis], size, align_corners, x.dtype)
    share = share[:, None]
    if _library_for(length, size) is np and length <= _LONGEST_FOR_PRODUCT:
        pixels = np.eye(length)
        return _mixed(x, axis, pixels[low] * (1 - share) + pixels[high] * share)
    share = share if axis == 2 else share.T
    before, after = (jnp.take(x, index, axis, mode="clip") for index in (low, high))
    return before * (1 - share) + after * share


@op(
    "_contrib_BilinearResize2D", optional_inputs={"like": lambda attrs: attrs.get("mode") == "like"}
)
def bilinear_resize(x: jax.Array, *, height: int, width: int, align_corners: bool) -> jax.Array:
    check_layout(check_float(x), "NCHW")
    check_at_least(1, height=height, width=width)
    y = widened(x)
    for axis, size in ((2, height), (3, width)):
        if size != x.shape[axis]:
            y = _interpolated(y, axis, size, align_corners)
    return cast(y, x.dtype)


@op("_contrib_AdaptiveAvgPooling2D")
def adaptive_average(x: jax.Array, *, output_size: Sizes) -> jax.Array:
    check_layout(check_float(x), "NCHW")
    height, width = output_size
    check_at_least(1, output_size=min(output_size))
    y = widened(x)
    if x.shape[2] % height == 0 and x.shape[3] % width == 0:
        blocks = y.reshape(*x.shape[:2], height, x.shape[2] // height, width, x.shape[3] // width)
        return cast(blocks.mean((3, 5)), x.dtype)
    for axis, size in ((3, width), (2, height)):
        y = _mixed(y, axis, shares_of_bins(x.shape[axis], size))
    return cast(y, x.dtype)


def shares_of_bins(length: int, size: int) -> Any:
    """For each of ``size`` bins, the share that each of ``length`` pixels has in its mean."""
    xp = _library_for(length, size)
    bins, pixels = xp.arange(size)[:, None], xp.arange(length)
    is_inside = ((pixels + 1) * size > bins * length) & (pixels * size < (bins + 1) * length)
    return is_inside / is_inside.sum(1, keepdims=True)
