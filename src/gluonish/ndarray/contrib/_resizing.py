"""Bringing feature maps, which are in layout NCHW, to another height and width."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from gluonish._core.base.errors import MXNetTypeError, check_choice
from gluonish._core.ir.array_type import ShapeLike, as_size
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import resizing
from gluonish._ops.nn.checks import check_layout
from gluonish._ops.nn.windows import per_axis

# The remainder by 2 that a size must have, and the step that gets it there.
_PARITIES = {
    "to_even_down": (0, -1),
    "to_even_up": (0, 1),
    "to_odd_down": (1, -1),
    "to_odd_up": (1, 1),
}


def _new_size(old: int, size: int, scale: float | None, mode: str) -> int:
    if mode in _PARITIES:
        remainder, step = _PARITIES[mode]
        return old + step * ((old + remainder) % 2)
    if scale is None:
        if mode == "odd_scale":
            raise MXNetTypeError('mode="odd_scale" needs scale_height and scale_width.')
        return as_size(size)
    extra = old % 2 if mode == "odd_scale" else 0
    if jax.export.is_symbolic_dim(old):
        times, parts = float(scale).as_integer_ratio()
        if times * parts <= 64:  # so that float32 would be exact
            return (old - extra) * times // parts + extra
    return int(np.float32(old - extra) * np.float32(scale)) + extra  # MXNet rounds in float32


def BilinearResize2D(
    data: A,
    like: Any = None,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: str = "size",
    align_corners: bool = True,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The maps resized by bilinear interpolation.

    Args:
        data: ``(batch, channels, height, width)``.
        like: such an array, for the mode ``"like"``.
        height, width: those of the output.
        scale_height, scale_width: factors, in place of those.
        mode: ``"size"`` goes by the scales if they are given, or else by ``height`` and ``width``.
            ``"odd_scale"`` scales an odd size ``n`` to ``(n - 1) * scale + 1``. ``"like"`` takes the
            size of ``like``. ``"to_even_down"``, ``"to_even_up"``, ``"to_odd_down"`` and
            ``"to_odd_up"`` change each size by one at most.
        align_corners: keep the centres of the corner pixels in place, and not the outer edges.

    Examples:
        >>> print(nd.contrib.BilinearResize2D(nd.array([[[[0, 4]]]]), height=1, width=5).asnumpy())
        [[[[0. 1. 2. 3. 4.]]]]
    """
    check_choice("mode", mode, ("size", "odd_scale", "like", *_PARITIES))
    if (like is None) == (mode == "like"):
        raise MXNetTypeError('like= and mode="like" go together.', got=f"{mode=}")
    sized: Any = data if like is None else like
    check_layout(sized, "NCHW")
    if like is None:
        height = _new_size(sized.shape[2], height, scale_height, mode)
        width = _new_size(sized.shape[3], width, scale_width, mode)
    else:
        height, width = like.shape[2:]
    attrs: dict[str, Any] = {"height": height, "width": width, "align_corners": align_corners}
    return invoke(resizing.bilinear_resize, data, out=out, **attrs)


def AdaptiveAvgPooling2D(
    data: A, output_size: ShapeLike = (), out: Any = None, name: str | None = None
) -> A:
    """The means over a grid of ``output_size`` windows, by default one, that cover each map.

    Args:
        data: ``(batch, channels, height, width)``.
        output_size: the output's height and width, or one number for both.

    Examples:
        >>> data = nd.array([[[[1, 3, 5, 7]]]])
        >>> print(nd.contrib.AdaptiveAvgPooling2D(data, output_size=(1, 2)).asnumpy())
        [[[[2. 6.]]]]
    """
    sizes = per_axis("output_size", output_size, 2, 1)
    return invoke(resizing.adaptive_average, data, output_size=sizes, out=out)
