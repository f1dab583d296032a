"""Arrays that are reshaped and transposed without being moved."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class NeedsCopy(Exception):
    """No strides describe the array that was asked for."""


class Factor(NamedTuple):
    """``size`` items that lie ``stride`` apart."""

    size: int
    stride: int


Dimension = tuple[Factor, ...]  # the last changes fastest, and none has a size of 1


class View(NamedTuple):
    """Where the items of an array lie in another one's memory."""

    dimensions: tuple[Dimension, ...]

    @classmethod
    def of(cls, shape: Sequence[int]) -> View:
        """That of an array in its own memory."""
        return cls(((Factor(math.prod(shape), 1),),)).reshaped(shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(math.prod(x.size for x in factors) for factors in self.dimensions)

    def transposed(self, order: Iterable[int]) -> View:
        return View(tuple(self.dimensions[i] for i in order))

    def broadcast(self, shape: Sequence[int]) -> View:
        dimensions = ((),) * (len(shape) - len(self.dimensions)) + self.dimensions
        pairs = zip(dimensions, shape, strict=True)
        return View(tuple(x or ((Factor(size, 0),) if size > 1 else ()) for x, size in pairs))

    def reshaped(self, shape: Sequence[int]) -> View:
        rest: list[Factor] = []  # the slowest last
        for factor in reversed([x for factors in self.dimensions for x in factors]):
            if rest and factor.stride == rest[-1].size * rest[-1].stride:
                rest[-1] = Factor(rest[-1].size * factor.size, rest[-1].stride)
            else:
                rest.append(factor)

        def take(size: int) -> Dimension:
            if size == 1:
                return ()
            whole, stride = rest.pop()
            if size % whole == 0:
                return Factor(whole, stride), *take(size // whole)
            if whole % size:
                raise NeedsCopy
            rest.append(Factor(whole // size, stride))
            return (Factor(size, stride * whole // size),)

        return View(tuple(map(take, shape)))


def shared_axes(*dimensions: Dimension | None) -> list[tuple[int, ...]]:
    """One dimension of several arrays, as axes of a size and a stride in each. None gives strides of 0."""
    sizes = ([x.size for x in factors or ()] for factors in dimensions)
    ends = sorted({1, *(end for x in sizes for end in itertools.accumulate(x, operator.mul))})
    if any(end % start for start, end in itertools.pairwise(ends)):
        raise NeedsCopy
    shape = [end // start for start, end in itertools.pairwise(ends)]
    views = (View((x or (Factor(ends[-1], 0),),)).reshaped(shape) for x in dimensions)
    return list(
        zip(shape, *([x.stride for (x,) in view.dimensions] for view in views), strict=True)
    )
