"""Pooling regions of images into bins, with the channels last. A region without an image gives zeros."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._kernels.common.movement import clear
from gluonish._kernels.common.planning import even_part
from gluonish._kernels.language import (
    Int,
    Pointer,
    Var,
    ceil_div,
    fma,
    lanes,
    loop,
    maximum,
    minimum,
    parallel,
    scratch,
    splat,
    vectors,
    when,
    where,
    zeros,
)
from gluonish._kernels.language.values import as_value
from gluonish._kernels.runtime import Out, kernel, threads


class _Sizes(NamedTuple):
    """Those of the images and of the bins, in the order of their axes inside the kernels."""

    batch: Any
    height: Any
    width: Any
    regions: Any
    down: Any
    across: Any
    channels: Any

    @classmethod
    def of(cls, image: Sequence[int], regions: int, down: int, across: int) -> _Sizes:
        batch, height, width, channels = image
        return cls(batch, height, width, regions, down, across, channels)

    def new_bins(self, dtype: Any = np.float32) -> Out:
        return Out(*self[3:], dtype=dtype)

    def new_images(self) -> Out:
        return Out(*self[:3], self.channels)

    def strip(self) -> int:
        """How many channels of an image make a turn, of which each thread should get a few."""
        return even_part(
            self.channels, ceil_div(self.channels * self.batch, 2 * threads()), lanes()
        )

    def pixel(self, image: Any, row: Any, column: Any) -> Any:
        return ((image * self.height + row) * self.width + column) * self.channels

    def bin(self, region: Any, i: Any, j: Any) -> Any:
        return ((region * self.down + i) * self.across + j) * self.channels


def weighted_sums(x: Any, images: Any, rows: Any, columns: Any) -> Any:
    """Sums in which a pixel weighs its row's share times its column's. None is read for a 0."""
    sizes = _Sizes.of(x.shape, len(images), rows.shape[1], columns.shape[1])
    return _sum_bins(x, sizes.new_bins(), images, (rows, columns), sizes)


def weighted_sums_to_input(dy: Any, shape: Any, images: Any, rows: Any, columns: Any) -> Any:
    """The gradient of their images, which have this shape."""
    sizes = _Sizes.of(shape, len(images), *dy.shape[1:3])
    return _spread_bins(dy, sizes.new_images(), images, (rows, columns), sizes, sizes.strip())


def maxima(x: Any, images: Any, top: Any, bottom: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """The first maximum between the edges of each bin, or 0 if it is empty; and their places."""
    sizes = _Sizes.of(x.shape, len(images), top.shape[1], left.shape[1])
    arrays = x, sizes.new_bins(), sizes.new_bins(np.int32), images
    return tuple(_search_bins(*arrays, (top, bottom), (left, right), sizes))


def maxima_to_input(dy: Any, shape: Any, images: Any, places: Any) -> Any:
    """The gradient of their images, which have this shape."""
    sizes = _Sizes.of(shape, len(images), *dy.shape[1:3])
    return _return_bins(dy, sizes.new_images(), images, places, sizes, sizes.strip())


class _Shares:
    """Those of a bin's shares along one axis that are not 0, with their pixels."""

    def __init__(self, shares: Pointer, size: Int) -> None:
        self._all, self._size, self._count = shares, size, Var(0)
        self._pixels, self._shares = scratch(size, "i64"), scratch(size)

    def move_to(self, number: Int) -> None:
        self._count.value = 0
        for pixel in loop(self._size):
            share = self._all.item(number * self._size + pixel)
            self._pixels.put(self._count.value, pixel)
            self._shares.put(self._count.value, share)
            self._count.value += (share != 0).to("i64")

    def __iter__(self) -> Iterator[tuple[Int, Any]]:
        for i in loop(self._count.value):
            yield self._pixels.item(i), self._shares.item(i)


def _bins_of(region: Int, rows: _Shares, columns: _Shares, sizes: _Sizes) -> Iterator[Int]:
    """Where each bin of a region lies, with the shares moved to it."""
    for i in loop(sizes.down):
        rows.move_to(region * sizes.down + i)
        for j in loop(sizes.across):
            columns.move_to(region * sizes.across + j)
            yield sizes.bin(region, i, j)


def _strips_of_images(dx: Pointer, sizes: _Sizes, strip: Int) -> Iterator[tuple[Int, Int, Int]]:
    """For each turn an image, and the first and the count of its channels, which start as zeros."""
    for image, part in parallel(sizes.batch, ceil_div(sizes.channels, strip)):
        first, count = part * strip, minimum(strip, sizes.channels - part * strip)
        for pixel in loop(sizes.height * sizes.width):
            clear(dx + sizes.pixel(image, 0, pixel) + first, count)
        yield image, first, count


def _regions_of(image: Int, images: Pointer, sizes: _Sizes) -> Iterator[Int]:
    for region in loop(sizes.regions):
        with when(images.item(region).to("i64") == image):
            yield region


@kernel
def _sum_bins(
    x: Pointer, y: Pointer, images: Pointer, shares: Sequence[Pointer], sizes: _Sizes
) -> None:
    for region in parallel(sizes.regions):
        rows, columns = map(_Shares, shares, (sizes.height, sizes.width))
        image = images.item(region).to("i64")
        for start in _bins_of(region, rows, columns, sizes):
            for c, count in vectors(sizes.channels):
                total = zeros()
                with when(image.within(sizes.batch)):
                    for row, row_share in rows:
                        part = zeros()
                        for column, share in columns:
                            pixel = x[sizes.pixel(image, row, column) + c, count]
                            part.value = fma(pixel, share, part.value)
                        total.value = fma(part.value, row_share, total.value)
                y[start + c, count] = total.value


@kernel
def _spread_bins(
    dy: Pointer, dx: Pointer, images: Pointer, shares: Sequence[Pointer], sizes: _Sizes, strip: Int
) -> None:
    for image, first, channels in _strips_of_images(dx, sizes, strip):
        rows, columns = map(_Shares, shares, (sizes.height, sizes.width))
        for region in _regions_of(image, images, sizes):
            for start in _bins_of(region, rows, columns, sizes):
                for row, row_share in rows:
                    for column, share in columns:
                        source, to = (
                            dy + start + first,
                            dx + sizes.pixel(image, row, column) + first,
                        )
                        for at in vectors(channels):
                            to[at] = fma(source[at], row_share * share, to[at])


@kernel
def _search_bins(
    x: Pointer,
    y: Pointer,
    places: Pointer,
    images: Pointer,
    rows: Sequence[Pointer],
    columns: Sequence[Pointer],
    sizes: _Sizes,
) -> None:
    def span(edges: Sequence[Pointer], number: Int, size: Int) -> list[Int]:
        return [minimum(maximum(edge.item(number).to("i64"), 0), size) for edge in edges]

    for region, i in parallel(sizes.regions, sizes.down):
        image = images.item(region).to("i64")
        top, bottom = span(rows, region * sizes.down + i, sizes.height)
        for j in loop(sizes.across):
            left, right = span(columns, region * sizes.across + j, sizes.width)
            for c, count in vectors(sizes.channels):
                best, place = zeros(), Var(splat(as_value(-1, "i32")))
                with when(image.within(sizes.batch)):
                    for row in loop(top, bottom):
                        for column in loop(left, right):
                            pixel = x[sizes.pixel(image, row, column) + c, count]
                            wins = (pixel > best.value) | (place.value < 0)
                            here = (row * sizes.width + column).to("i32")
                            best.value = where(wins, pixel, best.value)
                            place.value = where(wins, here, place.value)
                at = sizes.bin(region, i, j) + c, count
                y[at], places[at] = best.value, place.value


@kernel
def _return_bins(
    dy: Pointer, dx: Pointer, images: Pointer, places: Pointer, sizes: _Sizes, strip: Int
) -> None:
    for image, first, channels in _strips_of_images(dx, sizes, strip):
        for region in _regions_of(image, images, sizes):
            for start in loop(sizes.bin(region, 0, 0), sizes.bin(region + 1, 0, 0), sizes.channels):
                for c in loop(first, first + channels):
                    place = places.item(start + c).to("i64")
                    with when(place.within(sizes.height * sizes.width)):
                        to = dx + sizes.pixel(image, 0, place) + c
                        to.put(0, to.item() + dy.item(start + c))
