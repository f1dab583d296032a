"""Batch normalization of an array whose channels come last.

``by_batch`` or ``by_running`` makes a table of each channel's statistics. ``normalized`` applies it,
with an epilogue, and ``gradients`` goes back through both.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.epilogues import Activation, Epilogue
from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    elementwise,
    fma,
    lanes,
    loop,
    maximum,
    minimum,
    parallel,
    splat,
    vectors,
    when,
    where,
    zeros,
)
from gluonish._kernels.language.functions import sqrt
from gluonish._kernels.movement import clear
from gluonish._kernels.planning import even_part, rows_per_turn
from gluonish._kernels.pointwise import pullback
from gluonish._kernels.runtime import InPlace, Out, kernel

_WIDTH = 256  # floats in a row, if the channels are fewer
_ROWS_TOGETHER = 4  # that share one reading of a table
_MOST_ROWS = 256  # in a turn, which bounds the digits that its sums lose
_MEAN, _SCALE, _SHIFT, _INVERSE = _TABLE = range(4)


class _Matrix(NamedTuple):
    """The array as ``rows`` of ``width`` floats, of which ``part`` make a turn.

    A row holds the channels several times over, so that few channels fill vectors as many do. A
    table has the same width, and repeats itself likewise.
    """

    rows: Any
    width: Any
    channels: Any
    part: Any

    @property
    def turns(self) -> Any:
        return ceil_div(self.rows, self.part)

    @property
    def samples(self) -> Any:
        """Of each channel."""
        return self.rows * (self.width // self.channels)

    def height(self, turn: Int) -> Int:
        return minimum(self.part, self.rows - turn * self.part)

    def strips(self, turn: Int) -> Iterator[tuple[Int, Int | None, Iterator[Int]]]:
        """A turn's strips of one vector by a few rows: the column, its lanes, and a loop down it."""
        for top, height in blocks(self.height(turn), _ROWS_TOGETHER):
            start = (turn * self.part + top) * self.width
            stop = start + height * self.width
            for i, count in vectors(self.width):
                yield i, count, loop(start + i, stop, self.width)

    def repeats(self, channel: Int) -> Iterator[Int]:
        """The columns that hold a channel."""
        return loop(channel, self.width, self.channels)

    def read(self, table: Pointer, column: Int, count: Int | None, *rows: Any) -> list[Float]:
        return [table[row * self.width + column, count] for row in rows]

    def write(self, table: Pointer, channel: Int, count: Int | None, *values: Float) -> None:
        for column in self.repeats(channel):
            for row, value in enumerate(values):
                table[row * self.width + column, count] = value


def _matrix(shape: Sequence[int]) -> _Matrix:
    samples, channels = math.prod(shape[:-1]), shape[-1]
    repeats = _repeats(samples, channels, lanes())
    rows, width = samples // repeats, channels * repeats
    part = rows_per_turn(rows, min(width, _WIDTH * 2), _ROWS_TOGETHER)
    return _Matrix(rows, width, channels, even_part(rows, min(part, _MOST_ROWS), _ROWS_TOGETHER))


@functools.lru_cache(maxsize=1024)
def _repeats(samples: int, channels: int, grain: int) -> int:
    divisors = [n for n in range(1, ceil_div(_WIDTH, channels) + 1) if samples % n == 0]
    return max(divisors, key=lambda n: n * (2 if n * channels % grain == 0 else 1))


class Scaling(NamedTuple):
    """What follows the statistics: ``(x - mean) / sqrt(var + eps) * gamma + beta``."""

    gamma: Any
    beta: Any
    eps: Any
    fix_gamma: Any  # at 1

    def tabulate(
        self, table: Pointer, m: _Matrix, i: Int, count: Int | None, mean: Float, var: Float
    ) -> None:
        inverse = 1 / sqrt(var + self.eps)
        scale = where(self.fix_gamma != 0, inverse, inverse * self.gamma[i, count])
        m.write(table, i, count, mean, scale, self.beta[i, count], inverse)


def by_running(shape: Sequence[int], scaling: Scaling, mean: Any, var: Any) -> Any:
    """The table for an array of this shape, from statistics that are given."""
    m = _matrix(shape)
    return _tabulate(mean, var, Out(len(_TABLE), m.width), scaling, m)


@kernel
def _tabulate(mean: Pointer, var: Pointer, table: Pointer, scaling: Scaling, m: _Matrix) -> None:
    for i, count in vectors(m.channels):
        scaling.tabulate(table, m, i, count, mean[i, count], var[i, count])


def by_batch(x: Any, scaling: Scaling, mean: Any, var: Any, momentum: float) -> Sequence[Any]:
    """The table of ``x``'s own statistics, and the running ones after they have moved toward those."""
    m = _matrix(x.shape)
    table, sums = Out(len(_TABLE), m.width), Out(m.turns, 3, m.width)
    weights = float(momentum), float(1 - momentum)
    return _measure(x, table, (InPlace(mean), InPlace(var)), sums, scaling, weights, m)[:-1]


@kernel
def _measure(
    x: Pointer,
    table: Pointer,
    running: Sequence[Pointer],
    sums: Pointer,
    scaling: Scaling,
    weights: tuple[Float, Float],
    m: _Matrix,
) -> None:
    for turn in parallel(m.turns):
        # Sums of distances from a typical sample, so that a large mean costs the variance no digits.
        own, top, last = sums + turn * 3 * m.width, x + turn * m.part * m.width, m.height(turn) - 1
        clear(own, 2 * m.width)
        for i, count in vectors(m.width):
            typical = _median(*m.read(top, i, count, 0, last // 2, last))
            own[2 * m.width + i, count] = where(abs(typical) < math.inf, typical, 0.0)
        for i, count, positions in m.strips(turn):
            origin, total, squares = own[2 * m.width + i, count], zeros(), zeros()
            for at in positions:
                distance = x[at, count] - origin
                total.value += distance
                squares.value = fma(distance, distance, squares.value)
            own[i, count] += total.value
            own[m.width + i, count] += squares.value

    share = 1 / m.samples.to("double")
    for i, count in vectors(m.channels):
        zero, (total, squares) = sums[2 * m.width + i, count].to("double"), _wide_zeros(2)
        for turn in loop(m.turns):
            own, height = sums + turn * 3 * m.width, m.height(turn).to("double")
            for column in m.repeats(i):
                first, second, origin = _wide(m.read(own, column, count, 0, 1, 2))
                moved = first + (origin - zero) * height
                total.value += moved
                squares.value += second + (origin - zero) * (first + moved)
        mean, mean_square = total.value * share, squares.value * share
        batch = (zero + mean).to("float"), maximum((mean_square - mean * mean).to("float"), 0.0)
        scaling.tabulate(table, m, i, count, *batch)
        for old, new in zip(running, batch, strict=True):
            old[i, count] = old[i, count] * weights[0] + new * weights[1]


def _median(a: Float, b: Float, c: Float) -> Float:
    return maximum(minimum(a, b), minimum(maximum(a, b), c))


def _wide(values: Sequence[Float]) -> list[Float]:
    return [x.to("double") for x in values]


def _wide_zeros(count: int) -> list[Var]:
    return list(map(Var, _wide([splat(0.0)] * count)))


def normalized(x: Any, table: Any, epilogue: Epilogue, activation: Activation | None) -> Any:
    """``x`` by its table, after an epilogue that has no bias."""
    return _normalize(x, table, Out(*x.shape), epilogue, _matrix(x.shape), activation=activation)


@kernel
def _normalize(
    x: Pointer,
    table: Pointer,
    y: Pointer,
    epilogue: Epilogue,
    m: _Matrix,
    *,
    activation: Activation | None,
) -> None:
    for turn in parallel(m.turns):
        for i, count, positions in m.strips(turn):
            mean, scale, shift = m.read(table, i, count, _MEAN, _SCALE, _SHIFT)
            for at in positions:
                found = fma(x[at, count] - mean, scale, shift)
                y[at, count] = epilogue.applied(activation, found, i, at, count)


def gradients(
    dy: Any,
    x: Any,
    table: Any,
    epilogue: Epilogue,
    activation: Activation | None,
    is_fixed: bool,
    other: Any = None,
) -> tuple[Any, Any, Any, Any]:
    """Those of ``x``, gamma, beta and the residual, which is needed only under an activation.

    Unless the table ``is_fixed``, the first counts what ``x`` did to its statistics. Any
    ``other`` gradient of ``x`` is added to it.
    """
    m = _matrix(x.shape)
    results = Out(*x.shape), Out(m.channels), Out(m.channels)
    passed = None if epilogue.residual is None else Out(*x.shape)
    work = Out(m.turns, 2, m.width), Out(2, m.width)
    found = _pull_back(
        dy, other, x, table, epilogue, results, passed, work, m, is_fixed, activation=activation
    )
    return *found[:3], dy if passed is None else found[3]


@kernel
def _pull_back(
    dy: Pointer,
    other: Pointer | None,
    x: Pointer,
    table: Pointer,
    epilogue: Epilogue,
    results: Sequence[Pointer],
    to_residual: Pointer | None,
    work: Sequence[Pointer],
    m: _Matrix,
    is_fixed: Int,
    *,
    activation: Activation | None,
) -> None:
    (dx, to_gamma, to_beta), (sums, means) = results, work

    def slope(at: Int, count: Int | None, normal: Float) -> Float:
        """The gradient before the activation, whose input is cheaper to compute than to keep."""
        if activation is None:
            return dy[at, count]
        before = epilogue.applied(None, normal, None, at, count)
        numbers = (number.item() for number in epilogue.numbers)
        return elementwise(pullback(activation), dy[at, count], before, *numbers)

    for turn in parallel(m.turns):
        own = sums + turn * 2 * m.width
        clear(own, 2 * m.width)
        for i, count, positions in m.strips(turn):
            mean, scale, shift = m.read(table, i, count, _MEAN, _SCALE, _SHIFT)
            total, moment = zeros(), zeros()
            for at in positions:
                centred = x[at, count] - mean
                gradient = slope(at, count, fma(centred, scale, shift))
                if to_residual is not None:
                    to_residual[at, count] = gradient
                total.value += gradient
                moment.value = fma(gradient, centred, moment.value)
            own[i, count] += total.value
            own[m.width + i, count] += moment.value

    for i, count in vectors(m.channels):
        total, moment = _wide_zeros(2)
        for turn in loop(m.turns):
            for column in m.repeats(i):
                first, second = _wide(m.read(sums + turn * 2 * m.width, column, count, 0, 1))
                total.value += first
                moment.value += second
        (inverse,) = m.read(table, i, count, _INVERSE)
        to_beta[i, count] = level = total.value.to("float")
        to_gamma[i, count] = tilt = moment.value.to("float") * inverse
        share = -1 / m.samples.to("float")
        m.write(means, i, count, level * share, tilt * inverse * share)

    for turn in parallel(m.turns):
        for i, count, positions in m.strips(turn):
            mean, scale, shift = m.read(table, i, count, _MEAN, _SCALE, _SHIFT)
            level, tilt = m.read(means, i, count, 0, 1)
            for at in positions:
                centred = x[at, count] - mean
                if to_residual is None:
                    found = Var(slope(at, count, fma(centred, scale, shift)))
                else:
                    found = Var(to_residual[at, count])
                with when(is_fixed == 0):
                    found.value += fma(centred, tilt, level)
                own = found.value * scale
                dx[at, count] = own if other is None else own + other[at, count]
