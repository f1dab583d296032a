"""Resizing, one axis after another."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._ops.common import quotient
from gluonish.symbol._onnx.rules import in_jax, rule

_CROP = "tf_crop_and_resize"
_COORDINATES = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric".split()  # noqa: SIM905
_NEAREST = {
    "round_prefer_floor": lambda x: jnp.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: jnp.floor(x + 0.5),
    "floor": jnp.floor,
    "ceil": jnp.ceil,
}
_POLICIES = {"stretch": None, "not_larger": min, "not_smaller": max}


@rule(
    "Resize",
    values="roi scales sizes",
    mode=("nearest", "linear", "cubic"),
    coordinate_transformation_mode=(*_COORDINATES, _CROP),
    nearest_mode=_NEAREST,
    keep_aspect_ratio_policy=_POLICIES,
)
def _resize(
    x: Any,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    axes: Any = None,
    keep_aspect_ratio_policy: str = "stretch",
    coordinate_transformation_mode: str = "half_pixel",
    extrapolation_value: float = 0.0,
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    antialias: int = 0,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
) -> Any:
    axes = [axis % x.ndim for axis in axes or range(x.ndim)]
    before, is_cropped = [x.shape[axis] for axis in axes], coordinate_transformation_mode == _CROP
    if not sizes:  # a whole factor leaves a dynamic size dynamic
        pairs = zip(before, scales, strict=True)
        sizes = [n * int(by) if by == int(by) else math.floor(int(n) * by) for n, by in pairs]
    elif choose := _POLICIES[keep_aspect_ratio_policy]:
        scales = [choose(int(a) / int(b) for a, b in zip(sizes, before, strict=True))] * len(axes)
        sizes = [math.floor(int(n) * scales[0] + 0.5) for n in before]
    else:
        scales = [None] * len(axes)
    style = mode, nearest_mode, antialias, cubic_coeff_a, exclude_outside
    for i, (axis, size, scale) in enumerate(zip(axes, sizes, scales, strict=True)):
        ends = (roi[i], roi[i + len(axes)]) if is_cropped else (0, 1)
        if ends != (0, 1) or not (scale == 1 or (scale is None and size == x.shape[axis])):
            where = coordinate_transformation_mode, scale, *ends
            x = _along(x, axis=axis, size=size, where=where, style=style, fill=extrapolation_value)
    return x


def _sources(
    length: Any, size: Any, mode: str, scale: float | None, start: float, end: float
) -> Any:
    """Where each of ``size`` results lies among ``length`` elements."""
    i, length, size = (
        jnp.arange(size, dtype=float),
        jnp.asarray(length, float),
        jnp.asarray(size, float),
    )
    wide = size if scale is None else length * scale
    if mode in ("align_corners", _CROP):
        spread = quotient(i * (end - start) * (length - 1), jnp.maximum(size - 1, 1))
        alone = (start + end) / 2 * (length - 1) if mode == _CROP else 0
        return jnp.where(size > 1, start * (length - 1) + spread, alone)
    if mode == "asymmetric":
        return quotient(i * length, wide)
    middles = quotient((i + 0.5) * length, wide) - 0.5
    if mode == "half_pixel_symmetric":
        return middles + length / 2 * (1 - size / wide)
    return jnp.where(size > 1, middles, 0) if mode == "pytorch_half_pixel" else middles


def _cubic(d: jax.Array, a: float) -> jax.Array:
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, ((d - 5) * d + 8) * d * a - 4 * a
    return jnp.where(d <= 1, near, jnp.where(d < 2, far, 0))


@in_jax
def _along(x: jax.Array, *, axis: int, size: Any, where: Any, style: Any, fill: float) -> jax.Array:
    (mode, nearest, antialias, a, excludes_outside), length = style, x.shape[axis]
    sources, others = _sources(length, size, *where), [i for i in range(x.ndim) if i != axis]

    def taken(places: jax.Array) -> jax.Array:
        return jnp.take(x, places.astype("int32"), axis, mode="clip")

    if mode == "nearest":
        y = taken(_NEAREST[nearest](sources))
    else:
        narrowing = min(where[1] or int(size) / int(length), 1) if antialias else 1
        reach = math.ceil((1 if mode == "linear" else 2) / narrowing)
        places = [jnp.floor(sources) + i for i in range(1 - reach, reach + 1)]
        distances = (jnp.abs(place - sources) * narrowing for place in places)
        weights = [jnp.maximum(1 - d, 0) if mode == "linear" else _cubic(d, a) for d in distances]
        if excludes_outside:
            weights = [w * ((i >= 0) & (i < length)) for w, i in zip(weights, places, strict=True)]
        wide, total = jnp.promote_types(x.dtype, "float32"), sum(weights)
        shares = (jnp.expand_dims(w / total, others).astype(wide) for w in weights)
        y = sum(taken(i).astype(wide) * share for i, share in zip(places, shares, strict=True))  # type: ignore[assignment]
        if x.dtype.kind in "iu":
            y = jnp.clip(jnp.round(y), jnp.iinfo(x.dtype).min, jnp.iinfo(x.dtype).max)
    if where[0] == _CROP:
        y = jnp.where(jnp.expand_dims((sources < 0) | (sources > length - 1), others), fill, y)
    return y.astype(x.dtype)
