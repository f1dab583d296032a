"""Joining arrays along their last axis, and parting them again."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import shared
from gluonish._kernels.language import Int, Pointer, Var, loop, vectors
from gluonish._kernels.runtime import Many, Out, kernel


def joined(parts: Sequence[Any]) -> Any:
    """Their concatenation."""
    widths = [x.shape[-1] for x in parts]
    return _exchanged(Out(*parts[0].shape[:-1], sum(widths)), parts, widths)


def parted(whole: Any, widths: Sequence[int]) -> Sequence[Any]:
    """The arrays of these widths that ``joined`` makes it of."""
    found = _exchanged(whole, [Out(*whole.shape[:-1], width) for width in widths], widths)
    return found if len(widths) > 1 else [found]


def _exchanged(whole: Any, parts: Sequence[Any], widths: Sequence[int]) -> Any:
    rows, width = math.prod(whole.shape[:-1]), whole.shape[-1]
    sizes = len(parts), rows, width, rows_per_turn(rows, width)
    return _exchange(whole, Many(parts), Many(widths), *sizes, joins=isinstance(whole, Out))


@kernel
def _exchange(
    whole: Pointer,
    part: Callable[[Int], Pointer],
    width_of: Callable[[Int], Int],
    parts: Int,
    rows: Int,
    width: Int,
    height: Int,
    *,
    joins: bool,
) -> None:
    for row in shared(rows, height):
        within = Var(whole + row * width)
        for k in loop(parts):
            here, own = within.value, width_of(k)
            apart = part(k) + row * own
            to, source = (here, apart) if joins else (apart, here)
            for at in vectors(own):
                to[at] = source[at]
            within.value += own
