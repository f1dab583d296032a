"""Image operators, for one image or a batch; they can be hybridized and differentiated.

Images are (height, width, channels) unless stated. A random operator draws once for a whole batch.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._arrays.images import apply
from gluonish._arrays.stray_keywords import ignore
from gluonish._ops.image import color, geometry

__all__ = [
    "adjust_lighting",
    "crop",
    "flip_left_right",
    "flip_top_bottom",
    "normalize",
    "random_brightness",
    "random_color_jitter",
    "random_contrast",
    "random_crop",
    "random_flip_left_right",
    "random_flip_top_bottom",
    "random_hue",
    "random_lighting",
    "random_resized_crop",
    "random_saturation",
    "resize",
    "to_tensor",
]


def to_tensor(data: Any, out: Any = None, name: str | None = None, **stray: Any) -> Any:
    """From (height, width, channels) in 0 to 255, to float32 (channels, height, width) in 0 to 1."""
    ignore(stray)
    return apply(color.to_tensor, data, out=out)


def normalize(
    data: Any, mean: Any = 0.0, std: Any = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """``(data - mean) / std`` for (channels, height, width), with one value or one for each channel."""
    return apply(color.normalize, data, mean=mean, std=std, out=out)


def flip_left_right(data: Any, out: Any = None, name: str | None = None, **stray: Any) -> Any:
    """The image mirrored left to right."""
    ignore(stray)
    return apply(geometry.flip_left_right, data, out=out)


def flip_top_bottom(data: Any, out: Any = None, name: str | None = None, **stray: Any) -> Any:
    """The image mirrored top to bottom."""
    ignore(stray)
    return apply(geometry.flip_top_bottom, data, out=out)


def random_flip_left_right(
    data: Any, p: float = 0.5, out: Any = None, name: str | None = None, **stray: Any
) -> Any:
    """The image, mirrored left to right with probability ``p``."""
    ignore(stray)
    return apply(geometry.random_flip_left_right, data, p=p, out=out)


def random_flip_top_bottom(
    data: Any, p: float = 0.5, out: Any = None, name: str | None = None, **stray: Any
) -> Any:
    """The image, mirrored top to bottom with probability ``p``."""
    ignore(stray)
    return apply(geometry.random_flip_top_bottom, data, p=p, out=out)


def crop(
    data: Any, x: int, y: int, width: int, height: int, out: Any = None, name: str | None = None
) -> Any:
    """The part whose top left corner is at ``(x, y)``."""
    return apply(geometry.crop, data, x=x, y=y, width=width, height=height, out=out)


def resize(
    data: Any,
    size: int | Sequence[int],
    keep_ratio: bool = False,
    interp: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The image at ``size``: (width, height), or both sides, or with ``keep_ratio`` the shorter.

    ``interp`` is 0 for nearest, 1 linear, 2 cubic, 3 area, 4 Lanczos, or 9 to choose by the sizes.
    """
    return apply(geometry.resize, data, size=size, keep_ratio=keep_ratio, interp=interp, out=out)


def random_crop(
    data: Any,
    xrange: Sequence[float] = (0, 1),
    yrange: Sequence[float] = (0, 1),
    width: int = 0,
    height: int = 0,
    interp: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """A part at a random place. The ranges limit the place, as shares of the room to move."""
    return apply(
        geometry.random_crop,
        data,
        xrange=xrange,
        yrange=yrange,
        width=width,
        height=height,
        interp=interp,
        out=out,
    )


def random_resized_crop(
    data: Any,
    width: int,
    height: int,
    area: Sequence[float] = (0.08, 1.0),
    ratio: Sequence[float] = (3 / 4, 4 / 3),
    interp: int = 1,
    max_trial: int = 10,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """A part of random area and aspect ratio, resized; the centre if no trial fits."""
    return apply(
        geometry.random_resized_crop,
        data,
        width=width,
        height=height,
        area=area,
        ratio=ratio,
        interp=interp,
        max_trial=max_trial,
        out=out,
    )


def random_brightness(
    data: Any, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """The image times a random factor."""
    return apply(
        color.random_brightness, data, min_factor=min_factor, max_factor=max_factor, out=out
    )


def random_contrast(
    data: Any, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """The image with its distance from its mean brightness scaled by a random factor."""
    return apply(color.random_contrast, data, min_factor=min_factor, max_factor=max_factor, out=out)


def random_saturation(
    data: Any, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """The image with each pixel's distance from grey scaled by a random factor."""
    return apply(
        color.random_saturation, data, min_factor=min_factor, max_factor=max_factor, out=out
    )


def random_hue(
    data: Any, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """The image turned around the colour wheel by a random number of turns."""
    return apply(color.random_hue, data, min_factor=min_factor, max_factor=max_factor, out=out)


def random_color_jitter(
    data: Any,
    brightness: float,
    contrast: float,
    saturation: float,
    hue: float,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Random changes of up to these amounts either way, in a random order."""
    return apply(
        color.random_color_jitter,
        data,
        brightness=brightness,
        contrast=contrast,
        saturation=saturation,
        hue=hue,
        out=out,
    )


def adjust_lighting(
    data: Any, alpha: Sequence[float], out: Any = None, name: str | None = None
) -> Any:
    """The image plus ``alpha`` times the three principal components of ImageNet's colours."""
    return apply(color.adjust_lighting, data, alpha=alpha, out=out)


def random_lighting(
    data: Any, alpha_std: float = 0.05, out: Any = None, name: str | None = None
) -> Any:
    """``adjust_lighting`` with a normally distributed ``alpha``."""
    return apply(color.random_lighting, data, alpha_std=alpha_std, out=out)
