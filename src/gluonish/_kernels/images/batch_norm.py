"""Batch normalization of an array whose channels come last.

``measured`` or ``given`` makes a table of each channel's statistics. ``normalized`` applies it, with
an epilogue, and ``gradients`` goes back through both. InstanceNorm and GroupNorm are the same with a
table for each image.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.common import movement
from gluonish._kernels.common.epilogues import Activation, Epilogue
from gluonish._kernels.common.planning import even_part, rows_per_turn
from gluonish._kernels.common.pointwise import pullback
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
from gluonish._kernels.runtime import InPlace, Out, kernel

_WIDTH = 256  # floats in a row, if the channels are fewer
_ROWS_TOGETHER = 4  # that share one reading of a table
_FEWEST_ROWS = 16  # that make a wider table worth its writing
_MOST_ROWS = 256  # in a turn, which bounds the digits that its sums lose
_MEAN, _SCALE, _SHIFT, _INVERSE = _TABLE = range(4)


class Matrices(NamedTuple):
    """An array as ``sets`` of ``rows`` of ``width`` floats. Each set has its own statistics.

    A row holds the channels several times over, so that few channels fill vectors as many do. A
    table has the same width, and repeats itself likewise.

    Attributes:
        group: how many neighbouring channels share their statistics.
        part: the rows in a turn.
    """

    sets: Any
    rows: Any
    width: Any
    channels: Any
    group: Any
    part: Any

    @classmethod
    def of(cls, shape: Sequence[int], sets: int = 1, group: int = 1) -> Matrices:
        """For an array of this shape, whose first axis is cut into the sets."""
        samples, channels = math.prod(shape[:-1]) // sets, shape[-1]
        repeats = _repeats(samples, channels, lanes())
        rows, width = samples // repeats, channels * repeats
        most = min(rows_per_turn(sets * rows, min(width, 2 * _WIDTH), _ROWS_TOGETHER), _MOST_ROWS)
        return cls(sets, rows, width, channels, group, even_part(rows, most, _ROWS_TOGETHER))

    @property
    def turns(self) -> Any:
        """In each set."""
        return ceil_div(self.rows, self.part)

    @property
    def samples(self) -> Any:
        """Of each channel in a set."""
        return self.rows * (self.width // self.channels)

    @property
    def tables_shape(self) -> tuple[int, ...]:
        return self.sets, len(_TABLE), self.width

    def start(self, set_: Int, turn: Int) -> Int:
        return (set_ * self.rows + turn * self.part) * self.width

    def height(self, turn: Int) -> Int:
        return minimum(self.part, self.rows - turn * self.part)

    def strips(self, set_: Int, turn: Int) -> Iterator[tuple[Int, Int | None, Iterator[Int]]]:
        """A turn's strips of one vector by a few rows: the column, its lanes, and a loop down it."""
        for top, height in blocks(self.height(turn), _ROWS_TOGETHER):
            start = self.start(set_, turn) + top * self.width
            stop = start + height * self.width
            for i, count in vectors(self.width):
                yield i, count, loop(start + i, stop, self.width)

    def repeats(self, channel: Int) -> Iterator[Int]:
        """The columns that hold a channel."""
        return loop(channel, self.width, self.channels)

    def table(self, tables: Pointer, index: Any, height: int = len(_TABLE)) -> list[Pointer]:
        """The rows of one of a stack of tables."""
        return [tables + (index * height + row) * self.width for row in range(height)]

    def average_groups(self, row: Pointer) -> None:
        """Give each channel the mean of its group."""
        for first in loop(0, self.channels, self.group):
            total = Var(row.item(first).to("double"))
            for i in loop(first + 1, first + self.group):
                total.value += row.item(i).to("double")
            mean = (total.value / self.group.to("double")).to("float")
            for i in loop(first, first + self.group):
                row.put(i, mean)

    def repeat(self, table: Sequence[Pointer]) -> None:
        """Fill a table's rows from their first columns."""
        for i, count in vectors(self.channels):
            values = _read(table, i, count)
            for column in self.repeats(i + self.channels):
                _write(table, column, count, values)


@functools.lru_cache(maxsize=1024)
def _repeats(samples: int, channels: int, grain: int) -> int:
    most = min(ceil_div(_WIDTH, channels), ceil_div(samples, _FEWEST_ROWS))
    divisors = [n for n in range(1, most + 1) if samples % n == 0]
    return max(divisors, key=lambda n: n * (2 if n * channels % grain == 0 else 1))


def _read(rows: Sequence[Pointer], column: Int, count: Int | None) -> list[Float]:
    return [row[column, count] for row in rows]


def _write(rows: Sequence[Pointer], column: Int, count: Int | None, values: Sequence[Any]) -> None:
    for row, value in zip(rows, values, strict=True):
        row[column, count] = value


def _wide(values: Sequence[Float]) -> list[Float]:
    return [x.to("double") for x in values]


def _wide_zeros(count: int) -> list[Var]:
    return list(map(Var, _wide([splat(0.0)] * count)))


class Scaling(NamedTuple):
    """What follows the statistics: ``(x - mean) / sqrt(var + eps) * gamma + beta``."""

    gamma: Any
    beta: Any
    eps: Any
    fix_gamma: Any  # at 1

    def tabulate(self, table: Sequence[Pointer], m: Matrices, *moments: Pointer) -> None:
        """Inside a kernel, fill a table from each channel's mean and variance."""
        for i, count in vectors(m.channels):
            mean, var, gamma, beta = _read((*moments, self.gamma, self.beta), i, count)
            inverse = 1 / sqrt(var + self.eps)
            scale = where(self.fix_gamma != 0, inverse, inverse * gamma)
            _write(table, i, count, (mean, scale, beta, inverse))
        m.repeat(table)


def given(m: Matrices, scaling: Scaling, mean: Any, var: Any) -> Any:
    """The table of these statistics."""
    return _tabulate(mean, var, Out(1, len(_TABLE), m.width), scaling, m)


@kernel
def _tabulate(mean: Pointer, var: Pointer, table: Pointer, scaling: Scaling, m: Matrices) -> None:
    scaling.tabulate(m.table(table, 0), m, mean, var)


def measured(
    x: Any, m: Matrices, scaling: Scaling, running: Sequence[Any] = (), momentum: float = 0
) -> Sequence[Any]:
    """The tables of ``x``'s own statistics, and any running mean and variance, moved toward those."""
    tables, sums = Out(*m.tables_shape), Out(m.sets * m.turns, 3, m.width)
    weights = float(momentum), float(1 - momentum)
    return _measure(x, tables, tuple(map(InPlace, running)), sums, scaling, weights, m)[:-1]


@kernel
def _measure(
    x: Pointer,
    tables: Pointer,
    running: Sequence[Pointer],
    sums: Pointer,
    scaling: Scaling,
    weights: tuple[Float, Float],
    m: Matrices,
) -> None:
    for set_, turn in parallel(m.sets, m.turns):
        _sum_distances(x, m.table(sums, set_ * m.turns + turn, 3), m, set_, turn)
    for set_ in parallel(m.sets):
        table = m.table(tables, set_)
        moments = table[_MEAN], table[_INVERSE]
        _combine_distances(sums + set_ * m.turns * 3 * m.width, moments, m)
        with when(m.group > 1):
            _combine_groups(*moments, table[_SCALE], m)
        for old, new in zip(running, moments, strict=False):
            for i, count in vectors(m.channels):
                old[i, count] = old[i, count] * weights[0] + new[i, count] * weights[1]
        scaling.tabulate(table, m, *moments)


def _sum_distances(x: Pointer, own: Sequence[Pointer], m: Matrices, set_: Int, turn: Int) -> None:
    """They are from a typical sample, so that a large mean costs the variance no digits."""
    (totals, all_squares, origins), last = own, m.height(turn) - 1
    samples = [x + m.start(set_, turn) + row * m.width for row in (0, last // 2, last)]
    for i, count in vectors(m.width):
        a, b, c = _read(samples, i, count)
        median = maximum(minimum(a, b), minimum(maximum(a, b), c))
        _write(own, i, count, (0.0, 0.0, where(abs(median) < math.inf, median, 0.0)))
    for i, count, positions in m.strips(set_, turn):
        origin, total, squares = origins[i, count], zeros(), zeros()
        for at in positions:
            distance = x[at, count] - origin
            total.value += distance
            squares.value = fma(distance, distance, squares.value)
        totals[i, count] += total.value
        all_squares[i, count] += squares.value


def _combine_distances(sums: Pointer, moments: Sequence[Pointer], m: Matrices) -> None:
    """Each channel's mean and variance, by moving all its sums to the first one's origin."""
    share = 1 / m.samples.to("double")
    for i, count in vectors(m.channels):
        zero, (total, squares) = m.table(sums, 0, 3)[-1][i, count].to("double"), _wide_zeros(2)
        for turn in loop(m.turns):
            own, height = m.table(sums, turn, 3), m.height(turn).to("double")
            for column in m.repeats(i):
                first, second, origin = _wide(_read(own, column, count))
                moved = first + (origin - zero) * height
                total.value += moved
                squares.value += second + (origin - zero) * (first + moved)
        mean = total.value * share
        var = (squares.value * share - mean * mean).to("float")
        _write(moments, i, count, ((zero + mean).to("float"), maximum(var, 0.0)))


def _combine_groups(mean: Pointer, var: Pointer, own_mean: Pointer, m: Matrices) -> None:
    movement.copy(own_mean, mean, m.channels)
    m.average_groups(mean)
    for i, count in vectors(m.channels):
        distance = own_mean[i, count] - mean[i, count]
        var[i, count] += distance * distance
    m.average_groups(var)


def normalized(
    x: Any, m: Matrices, tables: Any, epilogue: Epilogue, activation: Activation | None
) -> Any:
    """``x`` by its tables, after an epilogue that has no bias."""
    return _normalize(x, tables, Out(*x.shape), epilogue, m, activation=activation)


@kernel
def _normalize(
    x: Pointer,
    tables: Pointer,
    y: Pointer,
    epilogue: Epilogue,
    m: Matrices,
    *,
    activation: Activation | None,
) -> None:
    for set_, turn in parallel(m.sets, m.turns):
        table = m.table(tables, set_)
        for i, count, positions in m.strips(set_, turn):
            mean, scale, shift, _ = _read(table, i, count)
            for at in positions:
                found = fma(x[at, count] - mean, scale, shift)
                y[at, count] = epilogue.applied(activation, found, i, at, count)


def gradients(
    dy: Any,
    x: Any,
    m: Matrices,
    tables: Any,
    epilogue: Epilogue,
    activation: Activation | None,
    is_given: bool,
    other: Any = None,
) -> tuple[Any, Any, Any, Any]:
    """Those of ``x``, gamma, beta and the residual, which is needed only under an activation.

    Unless the table ``is_given``, the first counts what ``x`` did to its statistics. Any ``other``
    gradient of ``x`` is added to it.
    """
    results = Out(*x.shape), Out(m.sets, m.channels), Out(m.sets, m.channels)
    passed = None if epilogue.residual is None else Out(*x.shape)
    work = Out(m.sets * m.turns, 2, m.width), Out(m.sets, 2, m.width)
    dx, to_gamma, to_beta, *rest = _pull_back_norm(
        dy, other, x, tables, epilogue, results, passed, work, m, is_given, activation=activation
    )
    return dx, movement.total(to_gamma), movement.total(to_beta), dy if passed is None else rest[0]


@kernel
def _pull_back_norm(
    dy: Pointer,
    other: Pointer | None,
    x: Pointer,
    tables: Pointer,
    epilogue: Epilogue,
    results: Sequence[Pointer],
    to_residual: Pointer | None,
    work: Sequence[Pointer],
    m: Matrices,
    is_given: Int,
    *,
    activation: Activation | None,
) -> None:
    (dx, *learnt), (sums, trends) = results, work

    def slope(at: Int, count: Int | None, normal: Float) -> Float:
        """The gradient before the activation, whose input is cheaper to compute than to keep."""
        if activation is None:
            return dy[at, count]
        before = epilogue.applied(None, normal, None, at, count)
        numbers = (number.item() for number in epilogue.numbers)
        return elementwise(pullback(activation), dy[at, count], before, *numbers)

    for set_, turn in parallel(m.sets, m.turns):
        table, (totals, moments) = m.table(tables, set_), m.table(sums, set_ * m.turns + turn, 2)
        movement.clear(totals, 2 * m.width)
        for i, count, positions in m.strips(set_, turn):
            (mean, scale, shift, _), total, moment = _read(table, i, count), zeros(), zeros()
            for at in positions:
                centred = x[at, count] - mean
                gradient = slope(at, count, fma(centred, scale, shift))
                if to_residual is not None:
                    to_residual[at, count] = gradient
                total.value += gradient
                moment.value = fma(gradient, centred, moment.value)
            totals[i, count] += total.value
            moments[i, count] += moment.value

    for set_ in parallel(m.sets):
        own, ends = sums + set_ * m.turns * 2 * m.width, [p + set_ * m.channels for p in learnt]
        _combine_gradients(own, m.table(tables, set_), ends, m.table(trends, set_, 2), m)

    for set_, turn in parallel(m.sets, m.turns):
        table, trend = m.table(tables, set_), m.table(trends, set_, 2)
        for i, count, positions in m.strips(set_, turn):
            mean, scale, shift, _, level, tilt = _read([*table, *trend], i, count)
            for at in positions:
                centred = x[at, count] - mean
                if to_residual is None:
                    found = Var(slope(at, count, fma(centred, scale, shift)) * scale)
                else:
                    found = Var(to_residual[at, count] * scale)
                with when(is_given == 0):
                    found.value -= fma(centred, tilt, level)
                dx[at, count] = found.value if other is None else found.value + other[at, count]


def _combine_gradients(
    sums: Pointer,
    table: Sequence[Pointer],
    learnt: Sequence[Pointer],
    trend: Sequence[Pointer],
    m: Matrices,
) -> None:
    """Those of gamma and beta, and the line in ``x - mean`` that the statistics take from ``x``'s."""
    share = 1 / m.samples.to("float")
    for i, count in vectors(m.channels):
        total, moment = _wide_zeros(2)
        for turn in loop(m.turns):
            for column in m.repeats(i):
                first, second = _wide(_read(m.table(sums, turn, 2), column, count))
                total.value += first
                moment.value += second
        _, scale, _, inverse = _read(table, i, count)
        to_gamma, to_beta = moment.value.to("float") * inverse, total.value.to("float")
        _write(learnt, i, count, (to_gamma, to_beta))
        _write(trend, i, count, (to_beta * share * scale, to_gamma * share * scale * inverse))
    with when(m.group > 1):
        for row in trend:
            m.average_groups(row)
    m.repeat(trend)
