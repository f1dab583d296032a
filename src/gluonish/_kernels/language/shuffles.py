"""Moving numbers between lanes: transpositions, and reductions of a vector."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from gluonish._kernels.language.values import Float, Pointer, shuffle, vector

_QUAD = 4  # shuffles within 128 bits are the cheap ones, and loads and stores can do the rest


def across(x: Any, combine: Callable[[Any, Any], Any] = operator.add) -> Any:
    """One number from all the lanes of a vector, by default their sum."""
    while (half := x.width // 2) > 1:
        x = combine(shuffle(x, x, range(half)), shuffle(x, x, range(half, 2 * half)))
    return combine(x.lane(0), x.lane(1))


def load_columns(rows: Sequence[Pointer], count: int) -> list[Float]:
    """The first ``count`` columns of a matrix that has a row for each lane."""
    whole, columns = count // _QUAD * _QUAD, []
    for start in range(0, whole, _QUAD):
        quads = [row.item(start, _QUAD) for row in rows]
        columns += _transposed_quads([_joined(quads[i::_QUAD]) for i in range(_QUAD)])
    return columns + [vector([row.item(i) for row in rows]) for i in range(whole, count)]


def store_columns(rows: Sequence[Pointer], columns: Sequence[Float]) -> None:
    """The reverse of ``load_columns``."""
    whole = len(columns) // _QUAD * _QUAD
    for start in range(0, whole, _QUAD):
        quads = _transposed_quads(columns[start : start + _QUAD])
        for i, row in enumerate(rows):
            x, first = quads[i % _QUAD], i - i % _QUAD
            row.put(start, shuffle(x, x, range(first, first + _QUAD)))
    for start in range(whole, len(columns)):
        for i, row in enumerate(rows):
            row.put(start, columns[start].lane(i))


def _joined(parts: Sequence[Float]) -> Float:
    if len(parts) == 1:
        return parts[0]
    low, high = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    return shuffle(low, high, range(2 * low.width))


def _transposed_quads(four: Sequence[Float]) -> list[Float]:
    """Four vectors, with each 4×4 square of them transposed."""
    width = four[0].width

    def mixed(a: Float, b: Float, *picks: int) -> Float:
        within = [pick % _QUAD + width * (pick // _QUAD) for pick in picks]
        return shuffle(a, b, [first + i for first in range(0, width, _QUAD) for i in within])

    a, b, c, d = four
    low = mixed(a, b, 0, 4, 1, 5), mixed(c, d, 0, 4, 1, 5)
    high = mixed(a, b, 2, 6, 3, 7), mixed(c, d, 2, 6, 3, 7)
    return [mixed(*pair, *picks) for pair in (low, high) for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]
