"""Cutting a kernel's work into the turns of a parallel loop. The choices rest on sizes alone."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable

from gluonish._kernels.language import ceil_div, round_up
from gluonish._kernels.runtime import threads

_TURN = 400  # cycles to hand one out
_SHARING = 2000  # cycles to bring in other threads and wait for them
_UNEVENNESS = 0.1  # of a turn, by which threads end apart
_STREAMED_FLOATS = 1 << 13, 1 << 16  # the least and the most in a turn that is bound by memory


def duration(turns: int, cycles: float) -> float:
    """Roughly how many cycles the pool takes over so many turns of so many cycles each."""
    if turns == 1 or threads() == 1:
        return turns * cycles
    return (ceil_div(turns, threads()) + _UNEVENNESS) * (cycles + _TURN) + _SHARING


def part_sizes(total: int, grain: int = 1) -> list[int]:
    """Sizes worth trying for the parts of ``total``, largest first, in whole grains."""
    grains = ceil_div(total, grain)
    return sorted({-(-grains // count) * grain for count in _counts(threads())}, reverse=True)


@functools.cache
def _counts(threads: int) -> set[int]:
    return {*(threads << i for i in range(4)), *(1 << i for i in range(threads.bit_length()))}


def quickest(cycles: Callable[..., float], *choices: Iterable[int]) -> tuple[int, ...]:
    """One of each of ``choices``, such that ``cycles`` of them is least."""
    every = list(itertools.product(*choices))
    times = list(itertools.starmap(cycles, every))
    return every[times.index(min(times))]


def even_part(total: int, most: int, grain: int = 1) -> int:
    """The size of equal parts of ``total``, in whole grains, of about ``most`` at most."""
    return round_up(ceil_div(total, ceil_div(total, max(most, 1))), grain)


def rows_per_turn(rows: int, width: int, grain: int = 1) -> int:
    """How many rows of ``width`` floats make one turn of a loop that streams through them."""
    least, most = _STREAMED_FLOATS
    turns = min(round_up(ceil_div(rows * width, most), threads()), max(rows * width // least, 1))
    return round_up(ceil_div(rows, turns), grain)
