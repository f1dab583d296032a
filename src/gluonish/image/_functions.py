"""Functions of one image, which is (height, width, channels) unless stated. Sizes are (width, height)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._arrays.images import apply, as_image, is_plain, like, plain
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.base.state import thread
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import Array, adopt
from gluonish._core.tracing.dispatch import deliver
from gluonish._formats import pictures
from gluonish._ops.image import geometry, resampling
from gluonish._ops.image.common import image_size, working
from gluonish._ops.image.geometry import Box
from gluonish.image import _draws

__all__ = [
    "center_crop",
    "color_normalize",
    "copyMakeBorder",
    "fixed_crop",
    "imdecode",
    "imread",
    "imresize",
    "imrotate",
    "random_crop",
    "random_rotate",
    "random_size_crop",
    "resize_short",
    "scale_down",
]

_RANDOM_FILTER = 10
_TRIALS = 10


def _decoded(pixels: np.ndarray, to_rgb: bool, out: Any) -> Any:
    return deliver(adopt(pixels if to_rgb else pictures.swap_red_and_blue(pixels), CPU), out)


def imread(filename: PathLike, flag: int = 1, to_rgb: bool = True, out: Any = None) -> Any:
    """A picture file as uint8 pixels: three channels if ``flag`` is 1, and one if it is 0.

    Without ``to_rgb``, the order is blue, green, red. As in MXNet, the EXIF orientation applies only
    to a JPEG without a JFIF header.
    """
    return _decoded(pictures.read(filename, flag), to_rgb, out)


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: Any = None) -> Any:
    """Like ``imread``, for a file's contents as bytes or as a uint8 array."""
    data = buf.asnumpy() if hasattr(buf, "asnumpy") else buf
    if not isinstance(data, bytes | bytearray | memoryview | np.ndarray):
        raise MXNetValueError(
            "imdecode takes a file's contents.",
            expected="bytes or a uint8 array",
            got=type(buf).__name__,
            fix="for a path, use imread",
        )
    contents = data.astype(np.uint8).tobytes() if isinstance(data, np.ndarray) else bytes(data)
    return _decoded(pictures.decode(contents, flag), to_rgb, out)


def _get_interp_method(interp: int, sizes: Sequence[int] = ()) -> int:
    """The filter for ``interp``, given (old height, old width, new height, new width)."""
    check_choice("interp", interp, (*range(5), resampling.AUTO, _RANDOM_FILTER))
    if interp == _RANDOM_FILTER:
        return int(rng.python_generator().randint(0, 4))
    if interp == resampling.AUTO and not sizes:
        return resampling.CUBIC
    return resampling.method_for(interp, tuple(sizes[:2]), tuple(sizes[2:]))  # type: ignore[arg-type]


def _size_of(src: Any) -> tuple[int, int]:
    height, width, _ = image_size(src)
    return width, height


def _resized(src: Any, size: Any, interp: int, **options: Any) -> Any:
    interp = _get_interp_method(interp) if interp == _RANDOM_FILTER else interp
    return apply(geometry.resize, src, size=size, interp=interp, **options)


def imresize(src: Any, w: int, h: int, interp: int = 1, out: Any = None) -> Any:
    """The image at width ``w`` and height ``h``.

    ``interp`` is 0 for nearest, 1 linear, 2 cubic, 3 area, 4 Lanczos; 9 for cubic to enlarge and
    area to shrink; or 10 for a random one.
    """
    return _resized(src, (w, h), interp, out=out)


def resize_short(src: Any, size: int, interp: int = 2) -> Any:
    """The image in the same proportions, with ``size`` as its shorter side."""
    return _resized(src, size, interp, keep_ratio=True)


def scale_down(src_size: tuple[int, int], size: tuple[int, int]) -> tuple[int, int]:
    """``size``, shrunk in proportion if need be so that it fits in ``src_size``."""
    return geometry.scaled_down(src_size, size)


def copyMakeBorder(
    src: Any,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: float | Sequence[float] = (),
    out: Any = None,
) -> Any:
    """The image with a border.

    ``type`` is 0 for a constant (``value``, or ``values`` for each channel), 1 to repeat the edge,
    2 to mirror, 3 to wrap around, or 4 to mirror about the edge pixel.
    """
    fill = values if np.size(values) else value
    sides = {"top": top, "bot": bot, "left": left, "right": right}
    return apply(geometry.border, src, **sides, type=type, values=fill, out=out)


def fixed_crop(
    src: Any, x0: int, y0: int, w: int, h: int, size: Sequence[int] | None = None, interp: int = 2
) -> Any:
    """The part of the image within the box at ``(x0, y0)``, resized to ``size`` if that is given."""
    src = as_image(src)
    width, height = _size_of(src)
    part = apply(
        geometry.crop, src, x=x0, y=y0, width=min(w, width - x0), height=min(h, height - y0)
    )
    return part if size is None else _resized(part, size, interp)


def center_crop(src: Any, size: tuple[int, int], interp: int = 2) -> tuple[Any, Box]:
    """The middle of the image at ``size``, and the box (x, y, width, height) that it came from."""
    src = as_image(src)
    box = geometry.central_box(_size_of(src), size)
    return fixed_crop(src, *box, size, interp), box


def random_crop(src: Any, size: tuple[int, int], interp: int = 2) -> tuple[Any, Box]:
    """Like ``center_crop``, at a random place."""
    src = as_image(src)
    box = _draws.placed(_size_of(src), scale_down(_size_of(src), size), rng.python_generator())
    return fixed_crop(src, *box, size, interp), box


def random_size_crop(
    src: Any,
    size: tuple[int, int],
    area: float | Sequence[float] | None = None,
    ratio: Sequence[float] | None = None,
    interp: int = 2,
    *,
    min_area: float | None = None,
) -> tuple[Any, Box]:
    """Like ``random_crop``, from a box of random area and aspect ratio.

    ``area`` is the (least, most) share of the image, or the least alone, once called ``min_area``.
    """
    shares: Any = area if min_area is None else min_area
    if shares is None or ratio is None:
        raise MXNetValueError("random_size_crop needs ratio, and area or min_area.")
    src, shares = as_image(src), shares if np.ndim(shares) else (shares, 1.0)
    limit, random = _size_of(src), rng.python_generator()
    if _draws.is_mxnets(random):
        tries = (_draws.sized_box(limit, shares, ratio, random) for _ in range(_TRIALS))
        box = next(filter(None, tries), None) or geometry.central_box(limit, size)
    else:
        box = plain(geometry.random_box(limit, size, shares, ratio, _TRIALS, random.generator))
    x, y, width, height = box
    return fixed_crop(src, x, y, width, height, size, interp), box


def color_normalize(src: Any, mean: Any, std: Any = None) -> Any:
    """``(src - mean) / std`` in floats, where either may be None or have a value for each channel."""
    src = as_image(src)
    mean, std = 0 if mean is None else mean, 1 if std is None else std
    if not is_plain(src) or any(isinstance(x, Array) and not is_plain(x) for x in (mean, std)):
        pixels = working(src)

        def beside(x: Any) -> Any:
            if isinstance(x, Array):
                return x.to_device(src.device)  # type: ignore[attr-defined]
            return adopt(np.array(x, pixels.dtype, ndmin=1), src.device, type(src))

        return (pixels - beside(mean)) / beside(std)
    pixels = working(src._host())
    return like(
        (pixels - np.asarray(plain(mean), pixels.dtype)) / np.asarray(plain(std), pixels.dtype), src
    )


def imrotate(src: Any, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> Any:
    """A float (channels, height, width) image turned counter-clockwise; a batch takes many angles.

    Zoom in to show no border, or out to lose nothing.
    """
    return apply(geometry.rotate, src, rotation_degrees, zoom_in=zoom_in, zoom_out=zoom_out)


def random_rotate(
    src: Any, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> Any:
    """``imrotate`` by a random angle between the limits, for each image."""
    if thread.state.capture is None and isinstance(src := as_image(src), Array):
        angles = rng.numpy_generator().uniform(*angle_limits, src._type.shape[:-3] or None)
        degrees = like(angles.astype(np.float32), src) if np.ndim(angles) else angles
        return imrotate(src, degrees, zoom_in, zoom_out)
    return apply(
        geometry.random_rotate, src, limits=angle_limits, zoom_in=zoom_in, zoom_out=zoom_out
    )
