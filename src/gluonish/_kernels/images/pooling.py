"""Pooling of images whose channels come last: the largest of each window, or its sum.

A maximum's gradient goes to its *winner*, which is kept as the number of a tap, in a float.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import shared
from gluonish._kernels.images.stencils import Form, Stencil, fits, in_three_axes, walk
from gluonish._kernels.images.windows import Slide, Window
from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    lanes,
    loop,
    parallel,
    splat,
    vectors,
    where,
    zeros,
)
from gluonish._kernels.runtime import Out, kernel

_TILE = 4  # vectors of results in flight
_PASS = 6  # what a result costs to store and to read again, in taps
_TERMS = 256  # of a long sum that are added up apart, to keep its digits
_NO_WINNER = -1.0


def passes(window: Window, channels: int) -> list[Window]:
    """Windows that pool as this one does, in the least time: itself, or one for each axis.

    The last axis goes first, so that the first of a tie still wins.
    """

    def cost(windows: list[Window]) -> float:
        return sum(math.prod(x.counts) * (x.area + _PASS) for x in windows)

    apart = [
        Window([*_still(window.size[:i]), slide, *_still(window.counts[i + 1 :])])
        for i, slide in reversed(list(enumerate(window)))
        if slide != Slide(slide.size, 1)
    ]
    return min([window], apart or [window], key=cost) if fits(window, channels) else apart


def _still(size: Sequence[int]) -> Window:
    return Window(Slide(n, 1) for n in size)


def _walk(window: Window, like: Any, is_back: bool) -> tuple[Out, Stencil, Form]:
    batch, *_, channels = like.shape
    results = Out(batch, *(window.size if is_back else window.counts), channels)
    return results, *walk(window, batch, channels, _TILE, is_back=is_back)


def largest(x: Any, window: Window, floor: float, has_winners: bool) -> Any:
    """Each window's maximum, or ``floor`` if that is more; and if asked, their winners as well."""
    y, stencil, form = _walk(window, x, is_back=False)
    return _largest(x, y, Out(*y.shape) if has_winners else None, floor, stencil, form=form)


@kernel
def _largest(
    x: Pointer, y: Pointer, winners: Pointer | None, floor: Float, stencil: Stencil, *, form: Form
) -> None:
    for turn in parallel(stencil.turns):
        for tile in stencil.tiles(turn, form, (x, -math.inf)):
            for i, count in tile.vectors():
                # As in XLA, a tap takes the lead unless the leader is at least as large.
                leaders, taps, nans = (
                    [Var(splat(first)) for _ in range(form.tile)]
                    for first in (-math.inf, 0.0, False)
                )
                for line, (tap,) in tile.lines():
                    for t, leader in enumerate(leaders):
                        pixel = tile.pixel(line, t)[i, count]
                        stays = leader.value >= pixel
                        taps[t].value = where(stays, taps[t].value, tap.to("float"))
                        leader.value = where(leader.value > pixel, leader.value, pixel)
                        nans[t].value |= pixel != pixel
                for t, at in tile.results():
                    is_low = leaders[t].value < floor
                    found = where(is_low, floor, leaders[t].value)
                    y[at + i, count] = where(nans[t].value, math.nan, found)
                    if winners is not None:
                        winners[at + i, count] = where(is_low, _NO_WINNER, taps[t].value)


def to_winners(dy: Any, winners: Any, window: Window) -> Any:
    """The gradient of ``largest``."""
    dx, stencil, form = _walk(window, dy, is_back=True)
    return _to_winners(dy, winners, dx, stencil, form=form)


@kernel
def _to_winners(
    dy: Pointer, winners: Pointer, dx: Pointer, stencil: Stencil, *, form: Form
) -> None:
    for turn in parallel(stencil.turns):
        for tile in stencil.tiles(turn, form, (dy, 0.0), (winners, _NO_WINNER)):
            for i, count in tile.vectors():
                totals = [zeros() for _ in range(form.tile)]
                for line, (tap,) in tile.lines():
                    for t, total in enumerate(totals):
                        gradient, winner = (tile.pixel(line, t, n)[i, count] for n in (0, 1))
                        total.value += where(winner == tap.to("float"), gradient, 0.0)
                for t, at in tile.results():
                    dx[at + i, count] = totals[t].value


def total(x: Any, window: Window, divisors: Sequence[np.ndarray]) -> Any:
    """Each window's sum, over the product of its ``divisors``, of which each axis has an array."""
    return _summed(x, window, divisors, is_back=False)


def to_terms(dy: Any, window: Window, divisors: Sequence[np.ndarray]) -> Any:
    """The gradient of ``total``."""
    if any(np.ptp(x) for x in divisors):
        dy, divisors = total(dy, _still(window.counts), divisors), [np.ones(1)] * len(window)
    spread = [np.full(n, x[0]) for n, x in zip(window.size, divisors, strict=True)]
    return _summed(dy, window, spread, is_back=True)


def _summed(x: Any, window: Window, divisors: Sequence[np.ndarray], is_back: bool) -> Any:
    y, stencil, form = _walk(window, x, is_back)
    absent = [[1]] * (len(in_three_axes(window)) - len(window))
    by_axis = tuple(np.asarray(numbers, np.float32) for numbers in (*absent, *divisors))
    return _sum(x, y, by_axis, stencil, form=form)


@kernel
def _sum(
    x: Pointer, y: Pointer, divisors: Sequence[Pointer], stencil: Stencil, *, form: Form
) -> None:
    for turn in parallel(stencil.turns):
        for tile in stencil.tiles(turn, form, (x, 0.0)):
            *outer, along = (p + n for p, n in zip(divisors, tile.indices, strict=True))
            shared = outer[0].item() * outer[1].item()
            for i, count in tile.vectors():
                totals = [zeros() for _ in range(form.tile)]
                for line, _ in tile.lines():
                    for t, total in enumerate(totals):
                        total.value += tile.pixel(line, t)[i, count]
                for t, at in tile.results():
                    divisor = shared * along.item(t * stencil.axes[-1].phases)
                    y[at + i, count] = totals[t].value / divisor


def over_image(x: Any, divisor: float | None) -> Any:
    """Each image's sum over ``divisor``, or with none, its maximum and the winners."""
    batch, *size, channels = x.shape
    shape, pixels = (batch, *(1 for _ in size), channels), math.prod(size)
    strips = batch * ceil_div(channels, _TILE * lanes())
    sizes = pixels, channels, strips, rows_per_turn(strips, pixels * _TILE * lanes())
    if divisor is None:
        return _largest_of_image(x, Out(*shape), Out(*shape), sizes)
    return _sum_of_image(x, Out(*shape), float(divisor), sizes)


def _strips(
    x: Pointer, pixels: Int, channels: Int, strips: Int, part: Int
) -> Iterator[tuple[Pointer, Int, list[tuple[int, Int]]]]:
    """A parallel loop over a few vectors of each image: their first pixel, result and lanes."""
    width = _TILE * lanes()
    for strip in shared(strips, part):
        image, block = divmod(strip, ceil_div(channels, width))
        left = block * width
        columns = [(i, channels - left - i) for i in range(0, width, lanes())]
        yield x + image * pixels * channels + left, image * channels + left, columns


@kernel
def _sum_of_image(x: Pointer, y: Pointer, divisor: Float, sizes: Sequence[Int]) -> None:
    pixels, channels, *_ = sizes
    for source, at, columns in _strips(x, *sizes):
        totals = [zeros() for _ in columns]
        for first, length in blocks(pixels, _TERMS):
            parts = [zeros() for _ in columns]
            for pixel in loop(first, first + length):
                for part, column in zip(parts, columns, strict=True):
                    part.value += (source + pixel * channels)[column]
            for total, part in zip(totals, parts, strict=True):
                total.value += part.value
        for total, column in zip(totals, columns, strict=True):
            (y + at)[column] = total.value / divisor


@kernel
def _largest_of_image(x: Pointer, y: Pointer, winners: Pointer, sizes: Sequence[Int]) -> None:
    pixels, channels, *_ = sizes
    for source, at, columns in _strips(x, *sizes):
        leaders, taps = [Var(source[column]) for column in columns], [zeros() for _ in columns]
        for pixel in loop(1, pixels):
            for leader, tap, column in zip(leaders, taps, columns, strict=True):
                found = (source + pixel * channels)[column]
                stays = (leader.value >= found) | (leader.value != leader.value)  # the first NaN
                tap.value = where(stays, tap.value, pixel.to("float"))
                leader.value = where(stays, leader.value, found)
        for leader, tap, column in zip(leaders, taps, columns, strict=True):
            (y + at)[column], (winners + at)[column] = leader.value, tap.value


def to_image(dy: Any, shape: Sequence[int], divisor: float | None, winners: Any) -> Any:
    """The gradient of ``over_image``."""
    pixels, channels = math.prod(shape[1:-1]), shape[-1]
    rows = shape[0] * pixels
    sizes = pixels, channels, rows, rows_per_turn(rows, channels)
    return _to_image(dy, winners, Out(*shape), 1 / (divisor or 1), *sizes)


@kernel
def _to_image(
    dy: Pointer,
    winners: Pointer | None,
    dx: Pointer,
    share: Float,
    pixels: Int,
    channels: Int,
    rows: Int,
    part: Int,
) -> None:
    for row in shared(rows, part):
        image, pixel = divmod(row, pixels)
        for i, count in vectors(channels):
            at = image * channels + i, count
            is_due = winners is None or winners[at] == pixel.to("float")
            dx[row * channels + i, count] = where(is_due, dy[at] * share, 0.0)
