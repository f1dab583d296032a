"""Operators that change the values of pixels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import Op, one_key, op
from gluonish._core.ir.traits import Dtypes
from gluonish._ops.image.common import (
    Key,
    Pixels,
    choose,
    image_size,
    namespace,
    normal,
    saturated,
    uniform,
    working,
)

LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601
# The principal components of ImageNet's colours, for AlexNet's lighting noise.
EIGENVALUES = (55.46, 4.794, 1.148)
EIGENVECTORS = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.814), (-0.5836, -0.6948, 0.4203))

_Adjustment = Callable[[Pixels, Any], Pixels]


@op("_image_to_tensor", dtypes=Dtypes("float32"))
def to_tensor(x: Pixels) -> Pixels:
    image_size(x)
    planes = x.swapaxes(-1, -2).swapaxes(-2, -3)
    if isinstance(x, np.ndarray):
        return np.divide(planes, np.float32(255), dtype=np.float32, order="C")
    return planes.astype(np.float32) / 255


@op("_image_normalize")
def normalize(x: Pixels, *, mean: Any = 0.0, std: Any = 1.0) -> Pixels:
    channels = image_size(x, "channels, height, width")[0]
    values = working(x)
    mean, std = (np.asarray(given, values.dtype).reshape(-1, 1, 1) for given in (mean, std))
    if not {len(mean), len(std)} <= {1, channels}:
        raise MXNetError(
            "mean and std do not fit the image.",
            expected=f"1 or {channels} value(s) in each, for channels first in shape {x.shape}",
            got=f"{len(mean)} and {len(std)}",
            fix="apply ToTensor first" if x.shape[-1] in (len(mean), len(std)) else "",
        )
    return saturated((values - mean) / std, x.dtype)


def is_colour(x: Pixels) -> bool:
    """Whether an image has three channels, as opposed to one."""
    channels = image_size(x)[2]
    if channels not in (1, 3):
        raise MXNetError(
            "bad number of channels.",
            expected="1 or 3, on the last axis",
            got=f"shape {x.shape}",
            fix="change colours before ToTensor",
        )
    return channels == 3


def gray(x: Pixels, weights: Sequence[float] = LUMA) -> Pixels:
    """The brightness of each pixel of a float image, in one channel."""
    return x @ np.array(weights, x.dtype)[:, None] if is_colour(x) else x


def brightness(x: Pixels, factor: Any) -> Pixels:
    """A float image, so many times as bright."""
    return x * factor


def contrast(x: Pixels, factor: Any) -> Pixels:
    """A float image, so many times as far from its mean brightness."""
    return x * factor + gray(x).mean(axis=(-3, -2), keepdims=True) * (1 - factor)


def saturation(x: Pixels, factor: Any) -> Pixels:
    """A float image whose pixels are so many times as far from grey."""
    return x * factor + gray(x) * (1 - factor) if is_colour(x) else x


def hue(x: Pixels, turns: Any) -> Pixels:
    """A float image, turned around the colour wheel."""
    if not is_colour(x):
        return x
    xp = namespace(x)
    red, green, blue = x[..., 0], x[..., 1], x[..., 2]
    most = xp.maximum(xp.maximum(red, green), blue)
    spread = most - xp.minimum(xp.minimum(red, green), blue)
    sextant = xp.where(
        (red >= green) & (red >= blue),
        green - blue,
        xp.where(green >= blue, blue - red + 2 * spread, red - green + 4 * spread),
    ) / xp.where(spread > 0, spread, 1)
    channels = []
    for offset in (5, 3, 1):
        phase = sextant + (6 * turns + offset)
        phase = phase - 6 * xp.floor(phase / 6)
        channels.append(most - spread * xp.clip(xp.minimum(phase, 4 - phase), 0, 1))
    return xp.stack(channels, axis=-1)


def _adjusted(adjust: _Adjustment, x: Pixels, amount: Any) -> Pixels:
    values = working(x)
    return saturated(adjust(values, namespace(x).asarray(amount, values.dtype)), x.dtype)


def _at_random(adjust: _Adjustment) -> Op:
    @op(f"_image_random_{adjust.__name__}", draws=one_key)
    def jitter(x: Pixels, *, min_factor: float, max_factor: float, key: Key) -> Pixels:
        return _adjusted(adjust, x, min_factor + (max_factor - min_factor) * uniform(key))

    return jitter


random_brightness = _at_random(brightness)
random_contrast = _at_random(contrast)
random_saturation = _at_random(saturation)
random_hue = _at_random(hue)
# Each adjustment, with the amount that changes nothing.
_JITTERS = ((brightness, 1), (contrast, 1), (saturation, 1), (hue, 0))


@op("_image_random_color_jitter", draws=one_key)
def random_color_jitter(
    x: Pixels, *, brightness: float, contrast: float, saturation: float, hue: float, key: Key
) -> Pixels:
    draws = uniform(key, 2, 4)
    steps = [
        (adjust, neutral + reach * (2 * draw - 1))
        for (adjust, neutral), reach, draw in zip(
            _JITTERS, (brightness, contrast, saturation, hue), draws[0], strict=True
        )
        if reach > 0
    ]
    for chosen in draws[1, : len(steps)].argsort():
        x = choose(chosen, *(functools.partial(_adjusted, f, x, amount) for f, amount in steps))
    return x


def _lighting(x: Pixels, alpha: Any) -> Pixels:
    return x + np.multiply(EIGENVECTORS, EIGENVALUES).astype(x.dtype) @ alpha if is_colour(x) else x


@op("_image_adjust_lighting")
def adjust_lighting(x: Pixels, *, alpha: Sequence[float]) -> Pixels:
    if np.shape(alpha) != (3,):
        raise MXNetError("bad alpha.", expected="three numbers", got=alpha)
    return _adjusted(_lighting, x, alpha)


@op("_image_random_lighting", draws=one_key)
def random_lighting(x: Pixels, *, alpha_std: float = 0.05, key: Key) -> Pixels:
    return _adjusted(_lighting, x, alpha_std * normal(key, 3))


@op("_image_random_gray", draws=one_key)
def random_gray(x: Pixels, *, p: float, key: Key) -> Pixels:
    x = x.astype(np.float32)
    return choose(uniform(key) < p, lambda: x, lambda: gray(x).repeat(x.shape[-1], axis=-1))
