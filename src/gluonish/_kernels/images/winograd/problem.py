"""A convolution as patches: its sizes, and what its code is specialized on."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.images.windows import Slide, Window
from gluonish._kernels.images.winograd.transforms import POINTS, Line, collected, on_both_axes
from gluonish._kernels.language import Float, Int, ceil_div, lanes, round_up
from gluonish._kernels.products.tiles import Tile, tile_for

CHANNELS = 64  # the most that are multiplied together
PATCHES = 96  # the most that are transformed together
MOST_CHANNELS = 2048  # so that some patches fit in scratch memory
# Cycles for each point of a vector's transform, and how much of a tile's speed the products reach.
_IMAGE_CYCLES, _WEIGHT_CYCLES, _EFFICIENCY = 3.0, 2.5, 0.92


class Scheme(NamedTuple):
    """The kernel's height and width, the micro-kernel, and whether channels end in a partial vector."""

    taps: tuple[int, int]
    tile: Tile
    is_ragged: bool

    @property
    def patch(self) -> list[int]:
        """A patch's height and width."""
        return [POINTS if r > 1 else 1 for r in self.taps]

    @property
    def results(self) -> list[int]:
        """Those of its results."""
        return [n + 1 - r for n, r in zip(self.patch, self.taps, strict=True)]

    @property
    def area(self) -> int:
        return math.prod(self.taps)

    @property
    def points(self) -> int:
        return math.prod(self.patch)

    @property
    def panel(self) -> int:
        """The filters that a tile spans."""
        return self.tile.vectors * lanes()

    def collected(self, points: Line, counts: Sequence[int]) -> list[Float]:
        """The results or the taps, row by row, from the sums at the points."""
        down, along = (functools.partial(collected, count=count) for count in counts)
        return on_both_axes(points, self.patch[1], down, along)

    def lanes_from(self, channels: Any, first: Any) -> Any:
        """The lanes of the vector that starts at ``first`` of so many channels."""
        return channels - first if self.is_ragged else None


class Image(NamedTuple):
    """An image's sizes, and how far above it and to its left the first patch begins."""

    height: Any
    width: Any
    channels: Any
    top: Any = 0
    left: Any = 0

    def pixel(self, image: Any, row: Any, column: Any) -> Any:
        """Where a pixel's channels begin in a batch."""
        return ((image * self.height + row) * self.width + column) * self.channels


class Patches(NamedTuple):
    """How many there are in all, down an image and along it."""

    total: Any
    down: Any
    along: Any

    def origin(self, index: Int, scheme: Scheme, within: Image) -> tuple[Int, Int, Int]:
        """A patch's image, and its first row and column there."""
        rest, column = divmod(index, self.along)
        image, row = divmod(rest, self.down)
        return image, row * scheme.results[0] - within.top, column * scheme.results[1] - within.left


class Problem(NamedTuple):
    """A convolution from ``source`` to ``result``, or if it ``sums_patches`` its weight's gradient."""

    source: Image
    result: Image
    patches: Patches
    scheme: Scheme
    sums_patches: bool

    @classmethod
    def of(
        cls, window: Window, batch: int, inputs: int, filters: int, sums_patches: bool
    ) -> Problem:
        down, along = (Slide(1, 1), *window)[-2:]
        is_ragged = bool(inputs % lanes() or filters % lanes())
        scheme = Scheme((down.kernel, along.kernel), Tile(1, 1), is_ragged)
        counts = list(map(ceil_div, (down.count, along.count), scheme.results))
        patches = Patches(batch * math.prod(counts), *counts)
        rows = min(inputs, CHANNELS) if sums_patches else patches.total
        return cls(
            Image(down.size, along.size, inputs, down.before, along.before),
            Image(down.count, along.count, filters),
            patches,
            scheme._replace(tile=tile_for(rows, ceil_div(filters, lanes()))),
            sums_patches,
        )

    def estimator(self) -> Callable[[int, int, int], float]:
        """From a part's patches, inputs and filters to roughly the cycles that one thread takes."""
        (height, width), points, grain = self.scheme.tile, self.scheme.points, lanes()
        step, sums_patches = self.scheme.tile.cycles / _EFFICIENCY, self.sums_patches

        def cycles(patches: int, inputs: int, filters: int) -> float:
            vectors = -(-filters // grain)
            rows, depth = (inputs, patches) if sums_patches else (patches, inputs)
            products = -(-rows // height) * -(-vectors // width) * (depth + 4)
            images = patches * (-(-inputs // grain) + vectors + 1) * _IMAGE_CYCLES
            return points * (products * step + images + inputs * vectors * _WEIGHT_CYCLES)

        return cycles


def block_width(channels: Any) -> Any:
    """The size of equal blocks of at most ``CHANNELS``, in whole vectors."""
    return round_up(ceil_div(channels, ceil_div(channels, CHANNELS)), lanes())
