"""Adding rows into the rows that an array of positions names. Positions outside are passed over."""

from __future__ import annotations

import math
from typing import Any

from gluonish._kernels.common import movement
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.language import (
    Int,
    Pointer,
    ceil_div,
    fma,
    lanes,
    loop,
    minimum,
    parallel,
    vectors,
    when,
)
from gluonish._kernels.runtime import InPlace, kernel, threads

_WIDE = 4  # vectors in a row that is worth a mispredicted branch


def scatter_add(total: Any, places: Any, terms: Any, axis: int) -> Any:
    """``total``, with each slice of ``terms`` along an axis added at its place on that axis."""
    stack, width = math.prod(total.shape[:axis]), math.prod(total.shape[axis + 1 :])
    return _added(total, terms, (places, None, None), stack, width)


def sparse_product(values: Any, rows: Any, columns: Any, dense: Any, size: int) -> Any:
    """A matrix of ``size`` rows, given by its entries in any order, times a dense one."""
    total = movement.zeros(size, *dense.shape[1:], after=dense)
    return _added(total, dense, (rows, columns, values), 1, total.size // size)


def _added(total: Any, terms: Any, entries: tuple[Any, ...], stack: int, width: int) -> Any:
    count, rows = entries[0].size, total.size // (stack * width)
    # Each row has one owner, who adds its terms in their order, so threads change no result.
    owners = ceil_div(threads(), stack) if width >= _WIDE * lanes() else 1
    parts = rows_per_turn(stack, count * width), ceil_div(rows, owners)
    sizes = stack, rows, terms.size // (stack * width), width
    return _add_rows(InPlace(total), terms, entries, count, sizes, parts, is_narrow=width == 1)


@kernel
def _add_rows(
    y: Pointer,
    x: Pointer,
    entries: tuple[Pointer, Pointer | None, Pointer | None],
    count: Int,
    sizes: tuple[Int, ...],
    parts: tuple[Int, Int],
    *,
    is_narrow: bool,
) -> None:
    targets, sources, weights = entries
    (stack, y_rows, x_rows, width), (matrices, rows) = sizes, parts
    for group, owner in parallel(ceil_div(stack, matrices), ceil_div(y_rows, rows)):
        first, owned = owner * rows, minimum(rows, y_rows - owner * rows)
        for matrix in loop(group * matrices, minimum((group + 1) * matrices, stack)):
            for entry in loop(count):
                target = targets.item(entry).to("i64")
                source = entry if sources is None else sources.item(entry).to("i64")
                with when((target - first).within(owned) & source.within(x_rows)):
                    to = y + (matrix * y_rows + target) * width
                    term = x + (matrix * x_rows + source) * width
                    weight = 1.0 if weights is None else weights.item(entry)
                    if is_narrow:
                        to.put(0, fma(term.item(), weight, to.item()))
                        continue
                    for at in vectors(width):
                        to[at] = fma(term[at], weight, to[at])
