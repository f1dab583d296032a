"""One pass over any number of arrays, as if they lay end to end."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.language import (
    Int,
    Pointer,
    ceil_div,
    loop,
    maximum,
    minimum,
    parallel,
    when,
)
from gluonish._kernels.movement import copy
from gluonish._kernels.planning import rows_per_turn
from gluonish._kernels.runtime import Many, Out, kernel

_LINE = 16  # floats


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
        part = rows_per_turn(starts[-1], streams, _LINE)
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
        return minimum(ceil_div(inside, _LINE) * _LINE, self.start(i + 1) - self.start(i))


def joined(arrays: Sequence[Any]) -> Any:
    """One vector of all their items."""
    return _join(Many(arrays), Out(sum(x.size for x in arrays)), Cuts.of(arrays, 2))


@kernel
def _join(array: Callable[[Int], Pointer], y: Pointer, cuts: Cuts) -> None:
    for turn in parallel(cuts.turns):
        for i, first, size in cuts.pieces(turn):
            copy(y + cuts.start(i) + first, array(i) + first, size)
