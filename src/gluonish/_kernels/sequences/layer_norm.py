"""Normalizing each row: LayerNorm, and RMSNorm, which is that with no mean and no shift."""

from __future__ import annotations

from typing import Any, NamedTuple

from gluonish._kernels.common import movement
from gluonish._kernels.language import Float, Pointer, ceil_div, fma, functions, when
from gluonish._kernels.runtime import Out, kernel
from gluonish._kernels.sequences.lines import Line, Lines, Spot

_MOST_ROWS = 1024  # in one running sum of the weights' gradients


class Statistics(NamedTuple):
    """For each row, its mean, or None, and the reciprocal of its deviation."""

    mean: Any
    inverse: Any


def normalize(x: Any, gamma: Any, beta: Any, eps: float) -> tuple[Any, Statistics]:
    """The result and its statistics. Rows are centred only if there is a ``beta``."""
    lines = Lines.along(x.shape, -1)
    wanted = Statistics(None if beta is None else Out(lines.outer), Out(lines.outer))
    y, *mean, inverse = _normalize(x, gamma, beta, float(eps), Out(*x.shape), wanted, lines)
    return y, Statistics(mean[0] if mean else None, inverse)


def gradients(dy: Any, x: Any, gamma: Any, statistics: Statistics) -> tuple[Any, Any, Any]:
    """Those of ``x``, of ``gamma`` and of ``beta``, which is None for RMSNorm."""
    lines = Lines.along(x.shape, -1)
    lines = lines._replace(part=min(lines.part, _MOST_ROWS))
    shape = ceil_div(lines.outer, lines.part), lines.length
    sums = Out(*shape), None if statistics.mean is None else Out(*shape)
    dx, *parts = _gradients(dy, x, gamma, statistics, Out(*x.shape), *sums, lines)
    to_gamma, *to_beta = map(movement.total, parts)
    return dx, to_gamma, to_beta[0] if to_beta else None


def _centred(x: Float, mean: Float | None) -> Float:
    return x if mean is None else x - mean


@kernel
def _normalize(
    x: Pointer,
    gamma: Pointer,
    beta: Pointer | None,
    eps: Float,
    y: Pointer,
    statistics: Statistics,
    lines: Lines,
) -> None:
    def normalize_row(row: Line) -> None:
        length, mean = row.length.to("float"), None
        if beta is not None:
            mean = row.total(lambda spot: x[spot.at]) / length
            row.put(statistics.mean, mean)

        def square(spot: Spot) -> Float:  # of a deviation, whose digits a large mean does not take
            deviation = _centred(x[spot.at], mean)
            return deviation * deviation

        inverse = 1.0 / functions.sqrt(row.total(square) / length + eps)
        row.put(statistics.inverse, inverse)
        for spot in row:
            unit, scale = _centred(x[spot.at], mean) * inverse, gamma[spot.along]
            y[spot.at] = unit * scale if beta is None else fma(unit, scale, beta[spot.along])

    for row in lines.each():
        normalize_row(row)


@kernel
def _gradients(
    dy: Pointer,
    x: Pointer,
    gamma: Pointer,
    statistics: Statistics,
    dx: Pointer,
    to_gamma: Pointer,
    to_beta: Pointer | None,
    lines: Lines,
) -> None:
    def pull_back(row: Line) -> None:
        mean = None if to_beta is None else row.get(statistics.mean)
        inverse, length = row.get(statistics.inverse), row.length.to("float")
        turn, place = divmod(row.number, lines.part)
        sums = [to + turn * row.length for to in (to_gamma, to_beta) if to is not None]
        with when(place == 0):
            for own in sums:
                movement.clear(own, row.length)

        def unit(spot: Spot) -> Float:
            return _centred(x[spot.at], mean) * inverse

        def terms(spot: Spot) -> list[Float]:
            found = [dy[spot.at] * unit(spot), dy[spot.at]][: len(sums)]
            for own, term in zip(sums, found, strict=True):
                own[spot.along] += term
            return [term * gamma[spot.along] for term in found]

        slope, *level = (total / length for total in row.totals(len(sums), terms))
        for spot in row:
            given = _centred(dy[spot.at] * gamma[spot.along], level[0] if level else None)
            dx[spot.at] = fma(unit(spot), -slope, given) * inverse

    for row in lines.each():
        pull_back(row)
