"""Rows of a table by their ids, and sums of rows by their ids: an embedding and its gradients.

Ids are float32, int32 or int64. The terms of a sum are added in the order in which they come.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._kernels.common.indexing import position
from gluonish._kernels.common.movement import clear
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import shared
from gluonish._kernels.language import (
    LINE,
    Int,
    Pointer,
    Var,
    ceil_div,
    local,
    loop,
    minimum,
    parallel,
    vectors,
    when,
    where,
)
from gluonish._kernels.runtime import Out, kernel, threads

MOST_ROWS = 1 << 30  # of a table, and of ids
ROWS_AHEAD = 8  # so many take about as long to handle as one takes to arrive from memory
_DIGIT_BITS = 10


def prefetch_row(row: Pointer, width: Int) -> None:
    """Inside a kernel, ask for the start of a row. The processor finds the rest."""
    for i in loop(0, minimum(width, 4 * LINE), LINE):
        row.prefetch(i)


def _clipped(ids: Pointer, k: Any, height: Int) -> Int:
    return position(ids.item(k), height - 1).to("i64")


def looked_up(table: Any, ids: Any) -> Any:
    """A matrix's row for each id, which is clipped to those that exist."""
    height, width = table.shape
    part = rows_per_turn(ids.size, width)
    return _look_up(table, ids, Out(*ids.shape, width), ids.size, height, width, part)


@kernel
def _look_up(
    table: Pointer, ids: Pointer, y: Pointer, count: Int, height: Int, width: Int, part: Int
) -> None:
    for k in shared(count, part):
        row, coming = (
            table + _clipped(ids, minimum(k + n, count - 1), height) * width
            for n in (0, ROWS_AHEAD)
        )
        prefetch_row(coming, width)
        for i, n in vectors(width):
            y[k * width + i, n] = row[i, n]


def summed_by_id(rows: Any, ids: Any, height: int, *, clips: bool = True) -> Any:
    """A matrix of the sum of the rows that have each id. Those beyond it are clipped, or dropped."""
    width = rows.size // ids.size
    turns = min(threads(), ceil_div(ids.size + height, rows_per_turn(ids.size + height, width)))
    sizes = ids.size, height, height + (not clips), width, ceil_div(height, turns)
    return _sum_by_id(rows, ids, Out(height, width), *sizes)


@kernel
def _sum_by_id(
    rows: Pointer,
    ids: Pointer,
    y: Pointer,
    count: Int,
    height: Int,
    limit: Int,
    width: Int,
    part: Int,
) -> None:
    for turn in parallel(ceil_div(height, part)):  # each reads all the ids, and takes its own
        first, own = turn * part, minimum(part, height - turn * part)
        clear(y + first * width, own * width)
        for k in loop(count):
            row = _clipped(ids, k, limit)
            with when((row - first).within(own)):
                for i, n in vectors(width):
                    y[row * width + i, n] += rows[k * width + i, n]


def coalesced(rows: Any, ids: Any, height: int) -> tuple[Any, Any]:
    """The sums for the distinct ids below ``height``, and those in order, padded with ``height``."""
    distinct, ranks = ranked(ids, height)
    sums = summed_by_id(rows, ranks, len(distinct), clips=False)
    return sums.reshape(len(distinct), *rows.shape[1:]), distinct


def ranked(ids: Any, height: int) -> tuple[Any, Any]:
    """Those distinct ids, and each id's place among them, or past them if it is out of range."""
    count, capacity = ids.size, min(ids.size, height)
    outputs = (
        Out(capacity, dtype=np.int64),
        Out(count, dtype=np.int32),
        Out(2, count, dtype=np.int64),
    )
    distinct, ranks, _ = _rank(ids, *outputs, count, height, capacity)
    return distinct, ranks


@kernel
def _rank(
    ids: Pointer,
    distinct: Pointer,
    ranks: Pointer,
    room: Pointer,
    count: Int,
    height: Int,
    capacity: Int,
) -> None:
    """Each id's place among the distinct ones, or ``capacity`` if it is out of range."""
    for k in loop(count):
        room.put(k, where(ids.item(k) <= -1, height, _clipped(ids, k, height + 1)) << 32 | k)
    pairs = _sorted(room, room + count, count, height)
    for rank in loop(capacity):
        distinct.put(rank, height)
    found, previous = Var(0), Var(-1)
    for k in loop(count):
        row, source = divmod(pairs.item(k), 1 << 32)
        with when((row != previous.value) & (row < height)):
            distinct.put(found.value, row)
            found.value, previous.value = found.value + 1, row
        ranks.put(source, where(row < height, found.value - 1, capacity).to("i32"))


def _sorted(words: Pointer, spare: Pointer, count: Int, largest: Int) -> Pointer:
    """A radix sort of words by their upper halves. They end up in one of the two arrays."""
    source, to, buckets = Var(words), Var(spare), 1 << _DIGIT_BITS
    starts = local(buckets, "i64")
    for shift in loop(0, 32, _DIGIT_BITS):
        with when(largest >> shift > 0):

            def bucket(k: Int, shift: Int = shift) -> Pointer:
                return starts + (source.value.item(k) >> shift + 32 & buckets - 1)

            clear(starts, buckets)
            for k in loop(count):
                bucket(k).put(0, bucket(k).item() + 1)
            total = Var(0)
            for i in loop(buckets):
                size = starts.item(i)
                starts.put(i, total.value)
                total.value += size
            for k in loop(count):
                start = bucket(k)
                place = start.item()
                start.put(0, place + 1)
                to.value.put(place, source.value.item(k))
            source.value, to.value = to.value, source.value
    return source.value
