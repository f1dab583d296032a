"""One pass over any number of arrays, as if they lay end to end."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.common.movement import copy, total
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.language import (
    LINE,
    Int,
    Pointer,
    across,
    blocks,
    ceil_div,
    fma,
    lanes,
    loop,
    maximum,
    minimum,
    parallel,
    vectors,
    when,
    zeros,
)
from gluonish._kernels.runtime import InPlace, Many, Out, kernel

_TERMS = 32  # that are summed apart, for the digits' sake and so that the sums overlap in time


class Cuts(NamedTuple):
    """The turns of such a pass. ``start`` tells where each array begins, and where the last ends."""

    start: Any
    arrays: Any
    turns: Any
    part: Any

    @classmethod
    def of(cls, arrays: Sequence[Any], streams: int) -> Cuts:
        """For a pass that moves so many floats for each of theirs."""
        starts = [*itertools.accumulate((x.size for x in arrays), initial=0)]
        part = rows_per_turn(starts[-1], streams, LINE)
        return cls(Many(starts), len(arrays), ceil_div(starts[-1], part), part)

    def pieces(self, turn: Int) -> Iterator[tuple[Int, Int, Int]]:
        """Inside a kernel, each array that a turn meets, with the start and the size of its piece."""
        for i in loop(self.arrays):
            first, last = (self._cut(i, (turn + n) * self.part) for n in range(2))
            with when(first < last):
                yield i, first, last - first

    def _cut(self, i: Int, place: Int) -> Int:
        """The position in an array of a place among all, moved up to a whole number of cache lines."""
        inside = maximum(place - self.start(i), 0)
        return minimum(ceil_div(inside, LINE) * LINE, self.start(i + 1) - self.start(i))


def joined(arrays: Sequence[Any]) -> Any:
    """One vector of all their items."""
    return _join(Many(arrays), Out(sum(x.size for x in arrays)), Cuts.of(arrays, 2))


@kernel
def _join(array: Callable[[Int], Pointer], y: Pointer, cuts: Cuts) -> None:
    for turn in parallel(cuts.turns):
        for i, first, size in cuts.pieces(turn):
            copy(y + cuts.start(i) + first, array(i) + first, size)


def sum_of_squares(arrays: Sequence[Any]) -> Any:
    """That of all their items, as an array of one."""
    cuts = Cuts.of(arrays, 1)
    return total(_sum_squares(Many(arrays), Out(cuts.turns, 1), cuts))


@kernel
def _sum_squares(array: Callable[[Int], Pointer], sums: Pointer, cuts: Cuts) -> None:
    for turn in parallel(cuts.turns):
        found = zeros()
        for i, first, size in cuts.pieces(turn):
            for start, length in blocks(size, _TERMS * lanes()):
                x, part = array(i) + first + start, zeros()
                for at in vectors(length):
                    part.value = fma(x[at], x[at], part.value)
                found.value += part.value
        sums.put(turn, across(found.value))


def scaled(arrays: Sequence[Any], factor: Any, divides: bool) -> Any:
    """The arrays, multiplied or divided in place by the one number in ``factor``."""
    return _scale(Many(map(InPlace, arrays)), factor, Cuts.of(arrays, 1), divides=divides)


@kernel
def _scale(array: Callable[[Int], Pointer], factor: Pointer, cuts: Cuts, *, divides: bool) -> None:
    for turn in parallel(cuts.turns):
        for i, first, size in cuts.pieces(turn):
            x, by = array(i) + first, factor.item()
            for at in vectors(size):
                x[at] = x[at] / by if divides else x[at] * by
