"""Resizing with the filters of OpenCV, on which MXNet's numbers and trained models depend.

Pillow's filters widen when they shrink an image, and so give other pixels.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.ir.sizes import is_symbolic
from gluonish._ops.common import widened
from gluonish._ops.image.common import Pixels, image_size, namespace, saturated, working

NEAREST, LINEAR, CUBIC, AREA, LANCZOS, AUTO = 0, 1, 2, 3, 4, 9
Size = tuple[int, int]  # width, height
_Taps = tuple[Any, Any]  # for each output position: the input positions, and their weights


def _cubic(xp: Any, d: Any) -> Any:
    return xp.where(d < 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (((d - 5) * d + 8) * d - 4))


# Each filter's reach, and its weight at a distance.
_FILTERS: dict[int, Any] = {
    LINEAR: (1, lambda xp, d: 1 - d),
    CUBIC: (2, _cubic),
    LANCZOS: (4, lambda xp, d: xp.sinc(d) * xp.sinc(d / 4)),
}


def _taps(length: Any, longest: int, size: int, method: int, shrinks: bool = True) -> _Taps:
    """How to make ``size`` pixels of ``length``, which may be traced and is at most ``longest``."""
    xp = namespace(length)
    dtype = np.float64 if xp is np or length.dtype == np.float64 else np.float32
    count = functools.partial(xp.arange, dtype=dtype)
    scale = 1 / (size / xp.asarray(length, dtype))
    target = count(size)[:, None]
    start = target * scale
    if method == NEAREST:
        source, weights = xp.floor(start), xp.ones_like(start)
    elif method == AREA and shrinks:
        source = xp.floor(start) + count(-(-longest // size) + 1)
        weights = xp.maximum(xp.minimum(start + scale, source + 1) - xp.maximum(start, source), 0)
    elif method == AREA:
        source = xp.floor(start) + count(2)
        beyond = xp.maximum(target + 1 - source[:, 1:] * (size / length), 0) % 1
        weights = xp.concatenate([1 - beyond, beyond], axis=1)
    else:
        reach, weight = _FILTERS[method]
        centre = start + (scale - 1) / 2
        source = xp.floor(centre) + count(1 - reach, 1 + reach)
        weights = weight(xp, abs(centre - source))
    source = xp.clip(source, 0, length - 1).astype(np.int32)
    return source, weights / weights.sum(axis=1, keepdims=True)


_kept_taps = functools.lru_cache(maxsize=512)(_taps)


def _whole_taps(length: int, size: int, method: int, shrinks: bool) -> _Taps:
    """Those for a whole axis, which are constants unless a size is symbolic."""
    if is_symbolic((length, size)):
        return _taps(jnp.ones((), np.float64) * length, length, size, method, shrinks)
    return _kept_taps(length, length, size, method, shrinks)


def _weighted(subscripts: str, x: Pixels, weights: Any) -> Pixels:
    weights = weights.astype(np.float64 if x.dtype == np.float64 else np.float32)
    if isinstance(x, np.ndarray):  # it converts piece by piece, with no float copy of ``x``
        return np.einsum(subscripts, x, weights, dtype=weights.dtype, casting="same_kind")
    return jnp.einsum(subscripts, working(x), weights)


def _filtered(x: Pixels, rows: _Taps, columns: _Taps) -> Pixels:
    xp, dtype = namespace(x), x.dtype
    x = x if xp is np else widened(x)  # the gradient of a gather is a sum
    if rows[0].shape[1] == 1:
        return x[..., rows[0][:, 0], :, :][..., columns[0][:, 0], :].astype(dtype, copy=False)
    # Each pass gathers along the slowest axis, where it moves whole rows.
    x = xp.moveaxis(_weighted("...hkwc,hk->...hwc", x[..., rows[0], :, :], rows[1]), -3, -1)
    x = (np.ascontiguousarray(x) if xp is np else x)[..., columns[0], :, :]
    x = _weighted("...wkch,wk->...wch", x, columns[1])
    return xp.moveaxis(saturated(x, dtype, rounding=True), -1, -3)


def method_for(interp: int, old: Size, new: Size) -> int:
    """The filter that ``interp`` stands for, between these sizes."""
    if interp != AUTO:
        return check_choice("interpolation", interp, (NEAREST, LINEAR, CUBIC, AREA, LANCZOS, AUTO))
    if new[0] > old[0] and new[1] > old[1]:
        return CUBIC
    return AREA if new[0] < old[0] and new[1] < old[1] else LINEAR


def check_size(size: Size) -> None:
    """Refuse a width and height that no image can have."""
    if not all(isinstance(side, int) and side > 0 for side in size) or math.prod(size) > 1 << 30:
        raise MXNetError(
            "bad image size.",
            expected="a positive integer width and height, of at most 2**30 pixels",
            got=size,
        )


def resized(x: Pixels, size: Size, interp: int) -> Pixels:
    """An image, or a batch, at another size."""
    height, width, _ = image_size(x)
    check_size(size)
    method = method_for(interp, (width, height), size)
    if size == (width, height):
        return x
    shrinks = size[0] <= width and size[1] <= height
    rows = _whole_taps(height, size[1], method, shrinks)
    return _filtered(x, rows, _whole_taps(width, size[0], method, shrinks))


def resized_box(x: Pixels, box: Any, size: Size, interp: int) -> Pixels:
    """The part ``(left, top, width, height)`` of an image, which may be traced, at another size."""
    if namespace(box) is np:
        left, top, width, height = map(int, box)
        return resized(x[..., top : top + height, left : left + width, :], size, interp)
    height, width, _ = image_size(x)
    method = method_for(interp, (width, height), size)
    rows, row_weights = _taps(box[3], height, size[1], method)
    columns, column_weights = _taps(box[2], width, size[0], method)
    return _filtered(x, (rows + box[1], row_weights), (columns + box[0], column_weights))


def sampled(planes: Pixels, rows: Any, columns: Any, fill: float = 0) -> Pixels:
    """Bilinear samples of float (batch, channels, height, width) at positions (batch, rows, columns).

    Positions with a batch of one serve every image. ``fill`` lies outside the image.
    """
    xp = namespace(planes)
    height, width = planes.shape[-2:]
    flat = planes.reshape(*planes.shape[:2], height * width)
    result = 0
    for row in (xp.floor(rows), xp.floor(rows) + 1):
        for column in (xp.floor(columns), xp.floor(columns) + 1):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            index = xp.where(inside, row.astype(np.int32) * width + column.astype(np.int32), 0)
            values = xp.take_along_axis(flat, index.reshape(index.shape[0], 1, -1), axis=2)
            values = values.reshape(*planes.shape[:2], *index.shape[1:])
            weight = (1 - abs(rows - row)) * (1 - abs(columns - column))
            result += xp.where(inside[:, None], values, fill) * weight[:, None]
    return result
