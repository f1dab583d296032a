"""Operators that move pixels: flips, crops, borders, resizing and rotation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.ir.registry import one_key, op
from gluonish._ops.image.common import (
    Key,
    Pixels,
    choose,
    image_size,
    namespace,
    sometimes,
    uniform,
    working,
)
from gluonish._ops.image.resampling import Size, check_size, resized, resized_box, sampled

Range = Sequence[float]
Box = tuple[int, int, int, int]  # left, top, width, height


def scaled_down(limit: Size, size: Size) -> Size:
    """``size``, shrunk in proportion if need be so that it fits in ``limit``."""
    width: float
    height: float
    width, height = size
    if height > limit[1]:
        width, height = width * limit[1] / height, limit[1]
    if width > limit[0]:
        width, height = limit[0], height * limit[0] / width
    return max(int(width), 1), max(int(height), 1)


def central_box(limit: Size, size: Size) -> Box:
    """The box of ``size`` in the middle of an image, scaled down if it does not fit."""
    width, height = scaled_down(limit, size)
    return (limit[0] - width) // 2, (limit[1] - height) // 2, width, height


def random_box(limit: Size, size: Size, area: Range, ratio: Range, trials: int, key: Key) -> Any:
    """The first of several random boxes that fits in an image, or else the central box."""
    if not (0 <= area[0] <= area[1] and 0 < ratio[0] <= ratio[1]):
        raise MXNetValueError(
            "bad ranges of area and aspect ratio.",
            expected="two (low, high) pairs of positive numbers",
            got=f"{area} and {ratio}",
        )
    draws = uniform(key, 4, trials)
    xp = namespace(draws)
    pixels = math.prod(limit) * (area[0] + (area[1] - area[0]) * draws[0])
    aspect = ratio[0] * (ratio[1] / ratio[0]) ** draws[1]
    sides = xp.maximum(xp.round(xp.sqrt(xp.stack([pixels * aspect, pixels / aspect]))), 1)
    slack = np.array(limit, np.float32)[:, None] - sides
    boxes = xp.concatenate([xp.minimum(xp.floor(draws[2:] * (slack + 1)), slack), sides])
    fits = (slack >= 0).all(axis=0)
    first = fits.argmax() if xp is np else jax.lax.argmax(fits, 0, np.int32)
    central = np.array(central_box(limit, size), np.int32)
    return xp.where(fits.any(), boxes[:, first].astype(np.int32), central)


@op("_image_flip_left_right")
def flip_left_right(x: Pixels) -> Pixels:
    image_size(x)
    return x[..., ::-1, :]


@op("_image_flip_top_bottom")
def flip_top_bottom(x: Pixels) -> Pixels:
    image_size(x)
    return x[..., ::-1, :, :]


@op("_image_random_flip_left_right", draws=one_key)
def random_flip_left_right(x: Pixels, *, p: float = 0.5, key: Key) -> Pixels:
    return sometimes(flip_left_right(x), x, p, key)


@op("_image_random_flip_top_bottom", draws=one_key)
def random_flip_top_bottom(x: Pixels, *, p: float = 0.5, key: Key) -> Pixels:
    return sometimes(flip_top_bottom(x), x, p, key)


@op("_image_crop")
def crop(data: Pixels, *, x: int, y: int, width: int, height: int) -> Pixels:
    rows, columns, _ = image_size(data)
    if not (0 <= x < x + width <= columns and 0 <= y < y + height <= rows):
        raise MXNetError(
            "the crop does not lie inside the image.",
            expected=f"a box within width {columns} and height {rows}",
            got=f"x={x}, y={y}, width={width}, height={height}",
        )
    return data[..., y : y + height, x : x + width, :]


@op("_image_resize")
def resize(x: Pixels, *, size: Any, keep_ratio: bool = False, interp: int = 1) -> Pixels:
    height, width, _ = image_size(x)
    sides = tuple(size) if isinstance(size, Sequence) else (size,)
    if len(sides) not in (1, 2):
        raise MXNetError("bad size.", expected="one side, or (width, height)", got=size)
    if len(sides) == 1 and keep_ratio:
        sides = tuple(sides[0] * side // min(width, height) for side in (width, height))
    return resized(x, (sides[0], sides[-1]), interp)


@op("_image_center_crop")
def center_crop(x: Pixels, *, width: int, height: int, interp: int = 1) -> Pixels:
    rows, columns, _ = image_size(x)
    check_size((width, height))
    box = np.array(central_box((columns, rows), (width, height)))
    return resized_box(x, box, (width, height), interp)


@op("_image_random_crop", draws=one_key)
def random_crop(
    x: Pixels,
    *,
    xrange: Range = (0, 1),
    yrange: Range = (0, 1),
    width: int,
    height: int,
    interp: int = 1,
    key: Key,
) -> Pixels:
    rows, columns, _ = image_size(x)
    check_size((width, height))
    sides = scaled_down((columns, rows), (width, height))
    for axis, side, (low, high), draw in zip(
        (-2, -3), sides, (xrange, yrange), uniform(key, 2), strict=True
    ):
        if not 0 <= low <= high <= 1:
            raise MXNetError("bad range.", expected="0 <= low <= high <= 1", got=(low, high))
        first, last = (int(share * (x.shape[axis] - side)) for share in (low, high))
        start = first + draw * (last - first + 1)
        if isinstance(x, np.ndarray):
            x = x.swapaxes(0, axis)[int(start) : int(start) + side].swapaxes(0, axis)
        else:
            x = jax.lax.dynamic_slice_in_dim(x, start.astype(np.int32), side, axis % x.ndim)
    return resized(x, (width, height), interp)


@op("_image_random_resized_crop", draws=one_key)
def random_resized_crop(
    x: Pixels,
    *,
    width: int,
    height: int,
    area: Range = (0.08, 1.0),
    ratio: Range = (3 / 4, 4 / 3),
    interp: int = 1,
    max_trial: int = 10,
    key: Key,
) -> Pixels:
    rows, columns, _ = image_size(x)
    check_size((width, height))
    box = random_box((columns, rows), (width, height), area, ratio, max_trial, key)
    return resized_box(x, box, (width, height), interp)


_BORDERS = {0: "constant", 1: "edge", 2: "symmetric", 3: "wrap", 4: "reflect"}


@op("_cvcopyMakeBorder")
def border(
    x: Pixels, *, top: int, bot: int, left: int, right: int, type: int = 0, values: Any = 0
) -> Pixels:
    height, width, channels = image_size(x)
    mode = _BORDERS[check_choice("border type", type, _BORDERS)]
    if min(top, bot, left, right) < 0 or np.size(values) not in (1, channels):
        raise MXNetError(
            "bad border.",
            expected=f"widths of 0 or more, and 1 or {channels} value(s)",
            got=f"widths {(top, bot, left, right)} and values {values}",
        )
    xp = namespace(x)
    if mode != "constant":
        return xp.pad(x, [(0, 0)] * (x.ndim - 3) + [(top, bot), (left, right), (0, 0)], mode)
    shape = (*x.shape[:-3], top + height + bot, left + width + right, channels)
    result = xp.full(shape, np.asarray(values).astype(x.dtype), x.dtype)
    inside = np.s_[..., top : top + height, left : left + width, :]
    if xp is not np:
        return result.at[inside].set(x)
    result[inside] = x
    return result


@op("_image_rotate")
def rotate(x: Pixels, degrees: Any, *, zoom_in: bool = False, zoom_out: bool = False) -> Pixels:
    """Turn (channels, height, width) counter-clockwise; a batch by one angle, or by one for each."""
    if zoom_in and zoom_out:
        raise MXNetValueError("got both zoom_in and zoom_out.", fix="choose one")
    if x.dtype.kind in "biu":
        raise MXNetTypeError("rotation needs floats.", got=x.dtype, fix="apply ToTensor first")
    _, height, width = image_size(x, "channels, height, width")
    xp, planes = namespace(x), working(x if x.ndim == 4 else x[None])
    angle = xp.asarray(degrees, planes.dtype).reshape(-1, 1, 1) * (math.pi / 180)
    if angle.shape[0] not in (1, planes.shape[0]):
        raise MXNetError(
            "bad number of angles.", expected=f"1 or {planes.shape[0]}", got=angle.shape[0]
        )
    cos, sin = xp.cos(angle), xp.sin(angle)
    if zoom_in or zoom_out:
        growth = abs(cos) + abs(sin) * max(width / height, height / width)
        cos, sin = (cos * growth, sin * growth) if zoom_out else (cos / growth, sin / growth)
    down = xp.arange(height, dtype=planes.dtype)[:, None] - (height - 1) / 2
    across = xp.arange(width, dtype=planes.dtype) - (width - 1) / 2
    rows = sin * across + cos * down + (height - 1) / 2
    columns = cos * across - sin * down + (width - 1) / 2
    return sampled(planes, rows, columns).reshape(x.shape).astype(x.dtype)


@op("_image_random_rotate", draws=one_key)
def random_rotate(
    x: Pixels, *, limits: Range, zoom_in: bool, zoom_out: bool, p: float = 1, key: Key
) -> Pixels:
    draws = uniform(key, 2, x.shape[0] if x.ndim == 4 else 1)
    degrees = limits[0] + (limits[1] - limits[0]) * draws[0]
    turned = rotate(x, degrees, zoom_in=zoom_in, zoom_out=zoom_out)
    return choose(draws[1, 0] < p, lambda: x, lambda: turned)
