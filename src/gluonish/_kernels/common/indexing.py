"""The loops of a product, each of which may run over several axes of its arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.language import Float, Int, Pointer, Var, loop, minimum, when, where, while_

MOST_AXES = 4


class Axis(NamedTuple):
    """An axis of ``size``, and the floats that a step along it moves in each array of ``c = a @ b``."""

    size: Any
    a: Any = 0
    b: Any = 0
    c: Any = 0

    def swapped(self) -> Axis:
        """The same axis once ``a`` and ``b`` have changed places."""
        return self._replace(a=self.b, b=self.a)


Axes = Sequence[Axis]  # the last changes fastest
_UNIT = Axis(1)


def length(axes: Axes) -> Any:
    """How many positions they have."""
    return math.prod([axis.size for axis in axes])


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """The same positions in as few axes as can be."""
    found: list[Axis] = []
    for axis in axes:
        size, a, b, c = axis
        if size == 1:
            continue
        if found and found[-1][1:] == (size * a, size * b, size * c):
            axis = Axis(found.pop().size * size, a, b, c)
        found.append(axis)
    return found


def filled(axes: Axes) -> tuple[Axis, ...]:
    """The same positions in ``MOST_AXES`` axes, so that one kernel serves any number of them."""
    assert len(axes) <= MOST_AXES, axes
    return (_UNIT,) * (MOST_AXES - len(axes)) + tuple(axes)


def coordinates(axes: Axes, position: Any) -> list[Any]:
    """The index along each axis."""
    found = []
    for axis in axes[:0:-1]:
        position, index = divmod(position, axis.size)
        found.append(index)
    return [position, *found[::-1]]


def offset(axes: Axes, indices: Sequence[Any], array: str) -> Any:
    """Where these indices lead in the array ``"a"``, ``"b"`` or ``"c"``."""
    return sum(i * getattr(axis, array) for i, axis in zip(indices, axes, strict=True))


def tabulate(axes: Axes, start: Any, count: Any, **tables: Pointer) -> None:
    """Inside a kernel, write the offsets of ``count`` positions into a table for each named array."""
    indices, done = list(map(Var, coordinates(axes, start))), Var(0)
    with while_(lambda: done.value < count):
        here, last = [index.value for index in indices], axes[-1]
        run = minimum(last.size - here[-1], count - done.value)
        firsts = {array: offset(axes, here, array) for array in tables}
        for i in loop(run):
            for array, table in tables.items():
                table.put(done.value + i, firsts[array] + i * getattr(last, array))
        done.value += run
        indices[-1].value, carry = 0, 1
        for axis, index in zip(axes[-2::-1], indices[-2::-1], strict=True):
            wraps = index.value + carry == axis.size
            index.value, carry = where(wraps, 0, index.value + carry), where(wraps, 1, 0)


def repeat_last(table: Pointer, count: Any, size: int) -> None:
    """Inside a kernel, lengthen a table to a multiple of ``size``, so that a partial tile stays inside."""
    with when(count % size != 0):
        for i in range(size - 1):
            table.put(count + i, table.item(count - 1))


def strides(*shape: int) -> list[int]:
    """The floats that a step along each axis moves in a contiguous array of this shape."""
    return [math.prod(shape[i + 1 :]) for i in range(len(shape))]


def position(number: Any, last: Any) -> Int:
    """Inside a kernel, an integer or a float as one of 0 to ``last``, in 32 bits. NaN gives 0."""
    number = where(number > 0, number, 0)
    if isinstance(number, Float):
        number = minimum(number, 2.0**30).to("i32")
    return minimum(number, last.to(number.element)).to("i32")
