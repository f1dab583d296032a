"""Finding the stretches of a sequence that repeat, such as the calls of a loop in Python."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

FEWEST_STEPS = 12  # a shorter loop compiles about as quickly as it is
_MOST_PERIODS = 128  # that are tried, each in one sweep
_MOST_USES = 4  # a period is found if it holds some label no more often than this


class Repeat(NamedTuple):
    """``steps`` like stretches of ``period`` items each, one after another from ``start`` on."""

    start: int
    period: int
    steps: int

    @property
    def stop(self) -> int:
        return self.start + self.period * self.steps


def repeats(
    labels: Sequence[Hashable], confirm: Callable[[Repeat], Repeat] = lambda found: found
) -> list[Repeat]:
    """Repeats that do not overlap, in order. Those that spare the most items are chosen first.

    ``confirm`` may narrow one to some of its steps. What lies on either side is then tried again.
    """
    if len(labels) < FEWEST_STEPS:
        return []
    numbers: dict[Hashable, int] = {}
    codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
    candidates = [
        (start, stop + period, period)
        for period in _likely_periods(codes)
        for start, stop in _runs(codes[period:] == codes[:-period], (FEWEST_STEPS - 1) * period)
    ]
    candidates.sort(key=lambda x: -((x[1] - x[0]) // x[2] - 1) * x[2])
    chosen, is_free = [], np.ones(len(codes), bool)
    for first, last, period in candidates:
        runs = _runs(is_free[first:last], FEWEST_STEPS * period)
        stretches = [(first + start, first + stop) for start, stop in runs]
        for start, stop in stretches:  # which grows
            if (steps := (stop - start) // period) >= FEWEST_STEPS:
                found = confirm(Repeat(start, period, steps))
                stretches += (start, found.start), (found.stop, stop)
                if found.steps >= FEWEST_STEPS:
                    chosen.append(found)
                    is_free[found.start : found.stop] = False
    return sorted(chosen)


def left_after_rolling(labels: Sequence[Hashable]) -> list[int]:
    """The positions of the items that remain when each repeat is cut down to its first step."""
    left, position = list[int](), 0
    for found in repeats(labels):
        step = labels[found.start : found.start + found.period]
        left += range(position, found.start)
        left += (found.start + i for i in left_after_rolling(step))
        position = found.stop
    return [*left, *range(position, len(labels))]


def _likely_periods(codes: np.ndarray) -> list[int]:
    """The most common distances from a label to its next few uses."""
    order = np.argsort(codes, kind="stable")
    pairs = ((order[:-lag], order[lag:]) for lag in range(1, _MOST_USES + 1))
    gaps = np.concatenate([(b - a)[codes[a] == codes[b]] for a, b in pairs])
    counts = np.bincount(gaps[gaps * FEWEST_STEPS <= len(codes)])
    common = np.argsort(-counts, kind="stable")[:_MOST_PERIODS]
    return common[counts[common] >= FEWEST_STEPS - 1].tolist()


def _runs(mask: np.ndarray, shortest: int) -> list[list[int]]:
    """The start and stop of each run of at least so many true items."""
    bounds = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return bounds[bounds[:, 1] - bounds[:, 0] >= shortest].tolist()
