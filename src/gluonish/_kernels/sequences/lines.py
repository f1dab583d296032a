"""Walking along one axis of an array, for kernels that reduce each line and then rescale it."""

from __future__ import annotations

import abc
import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import shared
from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    Var,
    across,
    blocks,
    ceil_div,
    first_lanes,
    lane_numbers,
    lanes,
    loop,
    minimum,
    parallel,
    splat,
    vectors,
    where,
    zeros,
)

LONGEST = 1 << 30  # positions on a line are counted in 32 bits
_RUN = 1024  # items that are summed apart, so that a long line keeps its digits


class Spot(NamedTuple):
    """One vector of a line.

    Attributes:
        at: where it lies in the array, for ``p[at]``.
        along: where it lies in a vector as long as the line.
        positions: each lane's position on the line, in 32 bits.
    """

    at: tuple[Any, Int | None]
    along: tuple[Any, Int | None]
    positions: Int


@dataclasses.dataclass
class Line(abc.ABC):
    """``length`` items from ``start`` on. ``number`` is its place among the array's lines."""

    start: Any
    length: Any
    number: Any

    @abc.abstractmethod
    def _spots(self, first: Any, count: Any) -> Iterator[Spot]: ...

    @abc.abstractmethod
    def _inside(self, spot: Spot, x: Float, filler: float) -> Float: ...

    @abc.abstractmethod
    def _reduced(self, x: Float, combine: Callable[[Any, Any], Any]) -> Float: ...

    @abc.abstractmethod
    def get(self, array: Pointer) -> Any:
        """Its item of an array that has one for each line."""

    @abc.abstractmethod
    def put(self, array: Pointer, x: Float) -> None:
        """The reverse of ``get``."""

    def __iter__(self) -> Iterator[Spot]:
        return self._spots(0, self.length)

    def largest(self, term: Callable[[Spot], Float]) -> Float:
        """The largest term that is not NaN."""
        found = Var(splat(-math.inf))
        for spot in self:
            found.value = _larger(found.value, self._inside(spot, term(spot), -math.inf))
        return self._reduced(found.value, _larger)

    def total(self, term: Callable[[Spot], Float]) -> Float:
        """The sum of the terms."""
        return self.totals(1, lambda spot: [term(spot)])[0]

    def totals(self, count: int, terms: Callable[[Spot], Sequence[Float]]) -> list[Float]:
        """So many sums, in one pass."""
        totals = [zeros() for _ in range(count)]
        for run in blocks(self.length, _RUN):
            parts = [zeros() for _ in totals]
            for spot in self._spots(*run):
                for part, term in zip(parts, terms(spot), strict=True):
                    part.value += self._inside(spot, term, 0.0)
            for total, part in zip(totals, parts, strict=True):
                total.value += part.value
        return [self._reduced(total.value, operator.add) for total in totals]


def _larger(a: Float, b: Float) -> Float:
    return where(b > a, b, a)


class Row(Line):
    """A contiguous line, along which the lanes lie."""

    def _spots(self, first: Any, count: Any) -> Iterator[Spot]:
        for i, filled in vectors(count):
            index = first + i
            positions = lane_numbers() + index.to("i32")
            yield Spot((self.start + index, filled), (index, filled), positions)

    def _inside(self, spot: Spot, x: Float, filler: float) -> Float:
        return x if spot.at[1] is None else where(first_lanes(spot.at[1]), x, filler)

    def _reduced(self, x: Float, combine: Callable[[Any, Any], Any]) -> Float:
        return across(x, combine)

    def get(self, array: Pointer) -> Any:
        return array.item(self.number)

    def put(self, array: Pointer, x: Float) -> None:
        array.put(self.number, x)


@dataclasses.dataclass
class Columns(Line):
    """``count`` lines side by side, one in each lane, whose items lie ``stride`` apart."""

    stride: Int
    count: Int | None

    def _spots(self, first: Any, count: Any) -> Iterator[Spot]:
        for i in loop(first, first + count):
            yield Spot((self.start + i * self.stride, self.count), (i, None), i.to("i32"))

    def _inside(self, spot: Spot, x: Float, filler: float) -> Float:
        return x

    def _reduced(self, x: Float, combine: Callable[[Any, Any], Any]) -> Float:
        return x

    def get(self, array: Pointer) -> Any:
        return array[self.number, self.count]

    def put(self, array: Pointer, x: Float) -> None:
        array[self.number, self.count] = x


class Lines(NamedTuple):
    """An array as ``(outer, length, inner)``, cut into turns of ``part`` lines.

    ``inner`` is None where it would be 1, so that rows get code of their own.
    """

    outer: Any
    length: Any
    inner: Any
    part: Any

    @classmethod
    def along(cls, shape: Sequence[int], axis: int) -> Lines:
        length, axis = shape[axis], axis % len(shape)
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        if inner == 1:
            return cls(outer, length, None, rows_per_turn(outer, max(length, 4 * lanes())))
        return cls(outer, length, inner, rows_per_turn(inner, length, 2 * lanes()))

    def each(self) -> Iterator[Line]:
        """Inside a kernel, a parallel loop over the lines."""
        outer, length, inner, part = self
        if inner is None:
            for row in shared(outer, part):
                yield Row(row * length, length, row)
            return
        for plane, turn in parallel(outer, ceil_div(inner, part)):
            for i, count in vectors(minimum(part, inner - turn * part)):
                column = turn * part + i
                start = plane * length * inner + column
                yield Columns(start, length, plane * inner + column, inner, count)
