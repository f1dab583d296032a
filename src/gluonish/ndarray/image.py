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

_ARGUMENTS = """
data: ``(height, width, channels)``, or a batch of such.
min_factor, max_factor: the bounds of the random factor.
width, height: those of the result.
p: the probability.
interp: 0 for nearest, 1 linear, 2 cubic, 3 area, 4 Lanczos, or 9 to choose by the sizes.
"""


def to_tensor(data: Any, out: Any = None, name: str | None = None, **stray: Any) -> Any:
    """From (height, width, channels) in 0 to 255, to float32 (channels, height, width) in 0 to 1.

    Examples:
        >>> print(npx.image.to_tensor(np.array([[[0], [255]]], "uint8")))
        [[[0. 1.]]]
    """
    ignore(stray)
    return apply(color.to_tensor, data, out=out)


def normalize(
    data: Any, mean: Any = 0.0, std: Any = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """``(data - mean) / std`` for (channels, height, width), with one value or one for each channel.

    Args:
        data: floats, ``(channels, height, width)`` or a batch of such.
        mean, std: each a number, or one for each channel.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.image.normalize(np.array([[[0, 1]]]), 0.5, 0.25))
        [[[-2.  2.]]]
    """
    return apply(color.normalize, data, mean=mean, std=std, out=out)


def flip_left_right(data: Any, out: Any = None, name: str | None = None, **stray: Any) -> Any:
    """The image mirrored left to right.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.image.flip_left_right(np.array([[[1], [2]]]))[..., 0])
        [[2. 1.]]
    """
    ignore(stray)
    return apply(geometry.flip_left_right, data, out=out)


def flip_top_bottom(data: Any, out: Any = None, name: str | None = None, **stray: Any) -> Any:
    """The image mirrored top to bottom.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.image.flip_top_bottom(np.array([[[1]], [[2]]]))[..., 0])
        [[2.]
         [1.]]
    """
    ignore(stray)
    return apply(geometry.flip_top_bottom, data, out=out)


def random_flip_left_right(
    data: Any, p: float = 0.5, out: Any = None, name: str | None = None, **stray: Any
) -> Any:
    """The image, mirrored left to right with probability ``p``.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.image.random_flip_left_right(np.array([[[1], [2]]]), p=1)[..., 0])
        [[2. 1.]]
    """
    ignore(stray)
    return apply(geometry.random_flip_left_right, data, p=p, out=out)


def random_flip_top_bottom(
    data: Any, p: float = 0.5, out: Any = None, name: str | None = None, **stray: Any
) -> Any:
    """The image, mirrored top to bottom with probability ``p``.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.image.random_flip_top_bottom(np.array([[[1]], [[2]]]), p=1)[..., 0])
        [[2.]
         [1.]]
    """
    ignore(stray)
    return apply(geometry.random_flip_top_bottom, data, p=p, out=out)


def crop(
    data: Any, x: int, y: int, width: int, height: int, out: Any = None, name: str | None = None
) -> Any:
    """The part whose top left corner is at ``(x, y)``.

    Args:
        x, y: the corner's column and row.

    Examples:
        >>> npx.image.crop(np.ones((6, 8, 3)), x=1, y=1, width=4, height=2).shape
        (2, 4, 3)
    """
    return apply(geometry.crop, data, x=x, y=y, width=width, height=height, out=out)


def resize(
    data: Any,
    size: int | Sequence[int],
    keep_ratio: bool = False,
    interp: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The image at another size.

    Args:
        size: ``(width, height)``, or one number for both sides.
        keep_ratio: take one number as the shorter side, and scale the other alike.

    Examples:
        >>> npx.image.resize(np.ones((6, 8, 3)), (4, 2)).shape
        (2, 4, 3)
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
    """A part at a random place. The ranges limit the place, as shares of the room to move.

    Args:
        xrange, yrange: the least and the greatest share, across and down.

    Examples:
        >>> nd.image.random_crop(nd.ones((6, 8, 3)), width=4, height=2).shape
        (2, 4, 3)
    """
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
    """A part of random area and aspect ratio, resized; the centre if no trial fits.

    Args:
        area: the least and the greatest share of the area.
        ratio: the least and the greatest width over height.
        max_trial: how many parts are tried.

    Examples:
        >>> npx.image.random_resized_crop(np.ones((6, 8, 3)), width=4, height=2).shape
        (2, 4, 3)
    """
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
    """The image times a random factor.

    Returns:
        An array like ``data``.

    Examples:
        >>> npx.image.random_brightness(np.ones((6, 8, 3)), 0.8, 1.2).shape
        (6, 8, 3)
    """
    return apply(
        color.random_brightness, data, min_factor=min_factor, max_factor=max_factor, out=out
    )


def random_contrast(
    data: Any, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """The image with its distance from its mean brightness scaled by a random factor.

    Returns:
        An array like ``data``.

    Examples:
        >>> npx.image.random_contrast(np.ones((6, 8, 3)), 0.8, 1.2).shape
        (6, 8, 3)
    """
    return apply(color.random_contrast, data, min_factor=min_factor, max_factor=max_factor, out=out)


def random_saturation(
    data: Any, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """The image with each pixel's distance from grey scaled by a random factor.

    Returns:
        An array like ``data``.

    Examples:
        >>> npx.image.random_saturation(np.ones((6, 8, 3)), 0.8, 1.2).shape
        (6, 8, 3)
    """
    return apply(
        color.random_saturation, data, min_factor=min_factor, max_factor=max_factor, out=out
    )


def random_hue(
    data: Any, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """The image turned around the colour wheel by a random number of turns.

    Returns:
        An array like ``data``.

    Examples:
        >>> npx.image.random_hue(np.ones((6, 8, 3)), -0.1, 0.1).shape
        (6, 8, 3)
    """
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
    """Random changes of up to these amounts either way, in a random order.

    Args:
        brightness, contrast, saturation: how far each factor may lie from 1.
        hue: the most turns of the colour wheel.

    Returns:
        An array like ``data``.

    Examples:
        >>> npx.image.random_color_jitter(np.ones((6, 8, 3)), 0.2, 0.2, 0.2, 0.1).shape
        (6, 8, 3)
    """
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
    """The image plus ``alpha`` times the three principal components of ImageNet's colours.

    Args:
        alpha: a weight for each component.

    Returns:
        An array like ``data``.

    Examples:
        >>> npx.image.adjust_lighting(np.ones((6, 8, 3)), (0.1, 0, 0)).shape
        (6, 8, 3)
    """
    return apply(color.adjust_lighting, data, alpha=alpha, out=out)


def random_lighting(
    data: Any, alpha_std: float = 0.05, out: Any = None, name: str | None = None
) -> Any:
    """``adjust_lighting`` with a normally distributed ``alpha``.

    Args:
        alpha_std: its standard deviation.

    Returns:
        An array like ``data``.

    Examples:
        >>> npx.image.random_lighting(np.ones((6, 8, 3))).shape
        (6, 8, 3)
    """
    return apply(color.random_lighting, data, alpha_std=alpha_std, out=out)
