"""Softmax, its logarithm and its cross-entropy with class numbers, along any axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._kernels.common.indexing import position
from gluonish._kernels.language import Float, Pointer, fma, functions, where
from gluonish._kernels.runtime import Out, kernel
from gluonish._kernels.sequences.lines import Line, Lines, Spot

# The score of what a mask hides. Being finite, it keeps a line that is hidden throughout free of NaN.
LOWEST = float(np.finfo(np.float32).min)


def exponentiate(line: Line, score: Callable[[Spot], Float], to: Pointer) -> Float:
    """Inside a kernel, store a line's softmax short of one factor, and give that factor."""

    def keep(spot: Spot, x: Float) -> Float:
        to[spot.at] = x
        return x

    largest = line.largest(score)
    return 1.0 / line.total(lambda spot: keep(spot, functions.decay(score(spot) - largest)))


def softmax(x: Any, mask: Any, temperature: Any, axis: int, log: bool) -> Any:
    """``mask`` is None or booleans like ``x``, and ``temperature`` is None or one float32."""
    return _softmax(x, mask, temperature, Out(*x.shape), Lines.along(x.shape, axis), log=log)


def softmax_gradient(dy: Any, y: Any, mask: Any, temperature: Any, axis: int, log: bool) -> Any:
    """The gradient of the input, from the result."""
    lines = Lines.along(y.shape, axis)
    return _softmax_gradient(dy, y, mask, temperature, Out(*y.shape), lines, log=log)


def _masked(x: Float, mask: Pointer | None, spot: Spot, filler: float) -> Float:
    return x if mask is None else where(mask[spot.at] != 0, x, filler)


def _cooled(x: Float, temperature: Pointer | None) -> Float:
    return x if temperature is None else x / temperature.item()


@kernel
def _softmax(
    x: Pointer, mask: Pointer, temperature: Pointer, y: Pointer, lines: Lines, *, log: bool
) -> None:
    def score(spot: Spot) -> Float:
        return _masked(_cooled(x[spot.at], temperature), mask, spot, LOWEST)

    def normalize(line: Line) -> None:
        if log:
            largest = line.largest(score)
            excess = functions.log(line.total(lambda spot: functions.decay(score(spot) - largest)))
            for spot in line:
                y[spot.at] = _masked(score(spot) - largest - excess, mask, spot, -math.inf)
        else:
            factor = exponentiate(line, score, y)
            for spot in line:
                y[spot.at] = _masked(y[spot.at] * factor, mask, spot, 0.0)

    for line in lines.each():
        normalize(line)


@kernel
def _softmax_gradient(
    dy: Pointer,
    y: Pointer,
    mask: Pointer,
    temperature: Pointer,
    dx: Pointer,
    lines: Lines,
    *,
    log: bool,
) -> None:
    def term(spot: Spot) -> Float:
        return _masked(dy[spot.at] if log else dy[spot.at] * y[spot.at], mask, spot, 0.0)

    for line in lines.each():
        total = line.total(term)
        for spot in line:
            given, result = dy[spot.at], y[spot.at]
            found = given - functions.decay(result) * total if log else (given - total) * result
            dx[spot.at] = _cooled(_masked(found, mask, spot, 0.0), temperature)


def cross_entropy(x: Any, labels: Any, axis: int) -> tuple[Any, tuple[Any, Any]]:
    """Each line's loss, in the shape of ``labels``, and what its gradient needs.

    The labels are float32, int32 or int64, and are clipped to the classes.
    """
    results = (Out(*labels.shape) for _ in range(3))
    losses, largest, totals = _cross_entropy(x, labels, *results, Lines.along(x.shape, axis))
    return losses, (largest, totals)


def cross_entropy_gradient(dy: Any, x: Any, labels: Any, saved: tuple[Any, Any], axis: int) -> Any:
    """The gradient of ``x``."""
    return _cross_entropy_gradient(dy, x, labels, *saved, Out(*x.shape), Lines.along(x.shape, axis))


@kernel
def _cross_entropy(
    x: Pointer, labels: Pointer, losses: Pointer, shifts: Pointer, totals: Pointer, lines: Lines
) -> None:
    def measure(line: Line) -> None:
        label = position(line.get(labels), line.length - 1)
        largest = line.largest(lambda spot: x[spot.at])

        def terms(spot: Spot) -> tuple[Float, Float]:
            shifted = x[spot.at] - largest
            return functions.decay(shifted), where(spot.positions == label, shifted, 0.0)

        total, chosen = line.totals(2, terms)
        line.put(losses, functions.log(total) - chosen)
        line.put(shifts, largest)
        line.put(totals, total)

    for line in lines.each():
        measure(line)


@kernel
def _cross_entropy_gradient(
    dy: Pointer,
    x: Pointer,
    labels: Pointer,
    shifts: Pointer,
    totals: Pointer,
    dx: Pointer,
    lines: Lines,
) -> None:
    for line in lines.each():
        label = position(line.get(labels), line.length - 1)
        given, largest = line.get(dy), line.get(shifts)
        factor = given / line.get(totals)
        for spot in line:
            at_label = where(spot.positions == label, -given, 0.0)
            dx[spot.at] = fma(functions.decay(x[spot.at] - largest), factor, at_label)
