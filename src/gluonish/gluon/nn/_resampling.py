"""Layers that pad or rearrange feature maps, and learn nothing."""

from __future__ import annotations

import math
from typing import Any

from gluonish import ndarray as nd, numpy as np
from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import ShapeLike
from gluonish._ops.nn.checks import check_layout
from gluonish._ops.nn.windows import LAYOUTS
from gluonish.gluon._operands import classic, in_classic
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building
from gluonish.gluon.nn._windows import sizes


class ReflectionPad2D(HybridBlock):
    """Pads NCHW images with their mirror image.

    Args:
        padding: one width for all four sides, or ``(0, 0, 0, 0, top, bottom, left, right)``.

    Shape:
        ``(batch, channels, height, width)``, with the last two longer by the padding.

    Examples:
        >>> print(nn.ReflectionPad2D(1)(np.arange(6).reshape(1, 1, 2, 3))[0, 0])
        [[4. 3. 4. 5. 4.]
         [1. 0. 1. 2. 1.]
         [4. 3. 4. 5. 4.]
         [1. 0. 1. 2. 1.]]
    """

    def __init__(self, padding: ShapeLike = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        widths = padding if hasattr(padding, "__len__") else (0,) * 4 + (padding,) * 4
        with building(self):
            self._padding = sizes("padding", widths, 8, 0)

    def forward(self, x: Any) -> Any:
        return nd.pad(x, mode="reflect", pad_width=self._padding)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.pad, x, mode="reflect", pad_width=self._padding)


def _shuffle(x: Any, factors: tuple[int, ...]) -> Any:
    """Spread each run of ``prod(factors)`` channels over a block of pixels."""
    rank, block = len(factors), math.prod(factors)
    check_layout(x, LAYOUTS[rank][0])
    batch, channels, *spatial = x.shape
    if channels % block:
        raise MXNetError(
            "wrong number of input channels.",
            expected=f"a multiple of {block}",
            got=f"{channels}, from an input of shape {x.shape}",
        )
    blocks = np.reshape(x, (batch, channels // block, *factors, *spatial))
    interleaved = [axis for i in range(2, 2 + rank) for axis in (i + rank, i)]
    enlarged = [size * factor for size, factor in zip(spatial, factors, strict=True)]
    return np.reshape(
        np.transpose(blocks, (0, 1, *interleaved)), (batch, channels // block, *enlarged)
    )


# In a classic shape, 0 keeps an axis, -3 merges two, and -4 splits one into the next two sizes.


class PixelShuffle1D(HybridBlock):
    """Enlarges sequences by moving channels into neighbouring positions.

    Args:
        factor: how many times longer an axis becomes.

    Shape:
        ``(batch, channels * factor, width)`` to ``(batch, channels, width * factor)``.

    Examples:
        >>> layer = nn.PixelShuffle1D(2)
        >>> layer(np.ones((1, 8, 3))).shape
        (1, 4, 6)
    """

    def __init__(self, factor: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with building(self):
            (self._factor,) = sizes("factor", factor, 1)

    def forward(self, x: Any) -> Any:
        return _shuffle(x, (self._factor,))

    @classic
    def hybrid_forward(self, F: Any, x: Any) -> Any:
        blocks = F.reshape(x, shape=(0, -4, -1, self._factor, 0))
        return F.reshape(F.transpose(blocks, axes=(0, 1, 3, 2)), shape=(0, 0, -3))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factor})"


class _PixelShuffle(HybridBlock):
    _rank: int

    def __init__(self, factor: ShapeLike, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with building(self):
            self._factors = tuple(sizes("factor", factor, self._rank))

    def forward(self, x: Any) -> Any:
        return _shuffle(x, self._factors)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors})"


class PixelShuffle2D(_PixelShuffle):
    """Enlarges images by moving channels into neighbouring positions.

    Args:
        factor: how many times longer an axis becomes: one number, or ``(f, g)``.

    Shape:
        ``(batch, channels * f * g, height, width)`` to ``(batch, channels, height * f, width * g)``.

    Examples:
        >>> layer = nn.PixelShuffle2D(2)
        >>> layer(np.ones((1, 8, 3, 3))).shape
        (1, 2, 6, 6)
    """

    _rank = 2

    @classic
    def hybrid_forward(self, F: Any, x: Any) -> Any:
        runs = F.reshape(x, shape=(0, -4, -1, math.prod(self._factors), 0, 0))
        blocks = F.reshape(runs, shape=(0, 0, -4, *self._factors, 0, 0))
        return F.reshape(F.transpose(blocks, axes=(0, 1, 4, 2, 5, 3)), shape=(0, 0, -3, -3))


class PixelShuffle3D(_PixelShuffle):
    """Enlarges volumes by moving channels into neighbouring positions.

    Args:
        factor: how many times longer an axis becomes: one number, or ``(f, g, h)``.

    Shape:
        ``(batch, channels * f * g * h, depth, height, width)`` to
        ``(batch, channels, depth * f, height * g, width * h)``.

    Examples:
        >>> layer = nn.PixelShuffle3D(2)
        >>> layer(np.ones((1, 8, 3, 3, 3))).shape
        (1, 1, 6, 6, 6)
    """

    _rank = 3

    @classic
    def hybrid_forward(self, F: Any, x: Any) -> Any:
        left = math.prod(self._factors)
        x = F.reshape(x, shape=(0, -4, -1, left, 0, 0, 0))
        for done, factor in enumerate(
            self._factors
        ):  # the run passes each axis, leaving one factor
            before, after, left = (0,) * (2 + done), (0,) * (2 - done), left // factor
            x = F.swapaxes(x, dim1=2 + done, dim2=3 + done)
            if after:
                x = F.reshape(x, shape=(*before, 0, -4, factor, left, *after))
            x = F.reshape(x, shape=(*before, -3, *after, *after[:1]))
        return x
