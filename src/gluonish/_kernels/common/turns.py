"""Parallel loops over many small things, of which each turn takes a run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gluonish._kernels.language import Int, ceil_div, loop, minimum, parallel


def runs(total: Any, part: Any) -> Iterator[tuple[Int, Int]]:
    """The start and the end of each turn's run, which is ``part`` long unless it is the last."""
    for turn in parallel(ceil_div(total, part)):
        yield turn * part, minimum((turn + 1) * part, total)


def shared(total: Any, part: Any) -> Iterator[Int]:
    """Like ``loop(total)``, in such runs."""
    for start, stop in runs(total, part):
        yield from loop(start, stop)
