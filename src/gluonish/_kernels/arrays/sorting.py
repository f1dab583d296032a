"""Sorting 64-bit integers: by their leading bits into buckets until those are small, then by insertion."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._kernels.common.movement import clear, copy
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import runs
from gluonish._kernels.language import (
    Int,
    Pointer,
    Var,
    across,
    loop,
    maximum,
    minimum,
    scratch,
    when,
    while_,
)
from gluonish._kernels.runtime import InPlace, Out, kernel, threads

_FEW = 16  # keys, which are left to insertion
_MOST_BITS = 11
_BUCKETS = 1 << _MOST_BITS
_SHARED_BITS = 8  # by which a lone line is cut into work for the threads
_LEVELS = -(-64 // _FEW.bit_length())  # since each takes at least so many bits off the range
_COST = 32  # of a key, in floats streamed


def falling(x: Any) -> Any:
    """An int32 for each float32, in the reverse of IEEE's total order; in NumPy or in JAX."""
    bits = x.view(np.int32)
    return ~(bits ^ (bits >> 31 & 2**31 - 1))


def sort(keys: Any) -> Any:
    """Lines of int64, along the last axis, each in ascending order."""
    length = keys.shape[-1]
    lines, spare = keys.size // length, Out(*keys.shape, dtype=np.int64)
    ends = None
    if lines == 1 and length > _FEW << _SHARED_BITS and threads() > 1:
        lines = 1 << _SHARED_BITS
        keys, ends = _cut(
            keys, Out(*keys.shape, dtype=np.int64), Out(lines, dtype=np.int64), length
        )
    part = rows_per_turn(lines, -(-_COST * keys.size // lines))
    return _sort_lines(InPlace(keys), spare, ends, lines, length, part)[0]


@kernel
def _cut(keys: Pointer, to: Pointer, ends: Pointer, count: Int) -> None:
    _distribute(keys, to, count, ends, _SHARED_BITS)


@kernel
def _sort_lines(
    keys: Pointer, spare: Pointer, ends: Pointer | None, lines: Int, length: Int, part: Int
) -> None:
    def start_of(line: Int) -> Int:
        if ends is None:
            return line * length
        return ends.item(maximum(line - 1, 0)) * minimum(line, 1)

    for first, last in runs(lines, part):
        buckets, stack = scratch(_BUCKETS, "i64"), scratch(2 * _LEVELS * _BUCKETS, "i64")
        room = spare + start_of(first)
        for line in loop(first, last):
            start, count = start_of(line), start_of(line + 1) - start_of(line)
            _sort_roughly(keys + start, room, count, buckets, stack)
            _insertion_sort(keys + start, count)


def _distribute(keys: Pointer, to: Pointer, count: Int, ends: Pointer, bits: Any) -> Int:
    """Deal over ``_FEW`` keys into ``2**bits`` buckets that divide their range; note where each ends.

    Gives the number of bits in which the keys of one bucket may still differ.
    """
    least, most = (Var(keys.item(count - _FEW, _FEW)) for _ in range(2))
    for i in loop(0, count - _FEW, _FEW):
        least.value = minimum(least.value, keys.item(i, _FEW))
        most.value = maximum(most.value, keys.item(i, _FEW))
    low, buckets = across(least.value, minimum), Int("1", "i64") << bits
    shift = maximum((across(most.value, maximum) - low).bit_length() - bits, 0)
    clear(ends, buckets)
    for i in loop(count):
        size = ends + (keys.item(i) - low).shifted_down(shift)
        size.put(0, size.item() + 1)
    start = Var(0)
    for bucket in loop(buckets):
        size = ends.item(bucket)
        ends.put(bucket, start.value)
        start.value += size
    for i in loop(count):
        key = keys.item(i)
        end = ends + (key - low).shifted_down(shift)
        place = end.item()
        to.put(place, key)
        end.put(0, place + 1)
    return shift


def _sort_roughly(keys: Pointer, spare: Pointer, count: Int, ends: Pointer, stack: Pointer) -> None:
    """Bring each key within ``_FEW`` of its place."""
    height = Var(0)

    def push(start: Any, size: Int) -> None:
        with when(size > _FEW):
            stack.put(height.value, start)
            stack.put(height.value + 1, size)
            height.value += 2

    push(0, count)
    with while_(lambda: height.value > 0):
        height.value -= 2
        start, size = stack.item(height.value), stack.item(height.value + 1)
        bits = minimum(size.bit_length(), _MOST_BITS)
        undecided = _distribute(keys + start, spare, size, ends, bits)
        copy(keys + start, spare, size)
        with when(undecided > 0):
            previous = Var(0)
            for bucket in loop(Int("1", "i64") << bits):
                push(start + previous.value, ends.item(bucket) - previous.value)
                previous.value = ends.item(bucket)


def _insertion_sort(keys: Pointer, count: Int) -> None:
    for i in loop(1, count):
        # The first step has no branch, since it is as likely to be needed as not.
        before, key = keys.item(i - 1), keys.item(i)
        keys.put(i, maximum(before, key))
        key, place = minimum(before, key), Var(i - 1)
        with while_(lambda: (place.value > 0) & (keys.item(maximum(place.value - 1, 0)) > key)):  # noqa: B023
            keys.put(place.value, keys.item(place.value - 1))
            place.value -= 1
        keys.put(place.value, key)
