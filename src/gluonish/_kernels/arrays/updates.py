"""An optimizer's step in place: for any number of whole arrays at once, or for some rows of one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.arrays.lookups import ROWS_AHEAD, prefetch_row
from gluonish._kernels.common.lists import Cuts
from gluonish._kernels.common.movement import clear
from gluonish._kernels.common.planning import rows_per_turn
from gluonish._kernels.common.turns import runs
from gluonish._kernels.language import (
    Float,
    Int,
    Pointer,
    across,
    elementwise,
    first_lanes,
    loop,
    minimum,
    parallel,
    vectors,
    when,
    where,
    zeros,
)
from gluonish._kernels.runtime import InPlace, Many, Out, kernel

# A hashable, elementwise JAX function of a gradient, a weight, its state and some numbers.
# It gives the new weight and state.
Step = Callable[..., Sequence[Any]]


class Number(NamedTuple):
    """Where one of a step's numbers is: for parameter ``i``, at ``start + i * stride`` in an array."""

    array: Any
    start: Any
    stride: Any


class Parameter(NamedTuple):
    """The ``i``-th parameter's gradient, and the arrays that it changes: the weight and its state."""

    i: int
    gradient: Any
    arrays: Sequence[Any]


def updated(
    step: Step, parameters: Sequence[Parameter], numbers: Sequence[Number]
) -> list[list[Any]]:
    """Each parameter's new arrays."""
    indices, gradients, arrays = zip(*parameters, strict=True)
    columns = [Many(map(InPlace, column)) for column in zip(*arrays, strict=True)]
    cuts = Cuts.of(gradients, 1 + len(columns))
    results = _update(Many(indices), Many(gradients), columns, numbers, cuts, step=step)
    results = results if isinstance(results, list) else [results]
    return [results[i :: cuts.arrays] for i in range(cuts.arrays)]


@kernel
def _update(
    index: Callable[[Int], Int],
    gradient: Callable[[Int], Pointer],
    arrays: Sequence[Callable[[Int], Pointer]],
    numbers: Sequence[Number],
    cuts: Cuts,
    *,
    step: Step,
) -> None:
    for turn in parallel(cuts.turns):
        for i, first, size in cuts.pieces(turn):
            pieces = [array(i) + first for array in arrays]
            _apply(step, gradient(i) + first, pieces, _read(numbers, index(i)), size)


def summed(
    terms: Step, parameters: Sequence[Parameter], numbers: Sequence[Number], count: int
) -> Any:
    """For each of all the parameters, the sums over its elements of a function's ``count`` results."""
    _, gradients, arrays = zip(*parameters, strict=True)
    columns = [Many(gradients), *map(Many, zip(*arrays, strict=True))]
    cuts = Cuts.of(gradients, len(columns))
    parts = _sum_pieces(columns, numbers, Out(cuts.turns + cuts.arrays, count), cuts, terms=terms)
    return _add_pieces(parts, Out(cuts.arrays, count), count, cuts)


@kernel
def _sum_pieces(
    arrays: Sequence[Callable[[Int], Pointer]],
    numbers: Sequence[Number],
    parts: Pointer,
    cuts: Cuts,
    *,
    terms: Step,
) -> None:
    for turn in parallel(cuts.turns):
        for i, first, size in cuts.pieces(turn):  # no two pieces have the same ``turn + i``
            given, pieces = _read(numbers, i), [array(i) + first for array in arrays]
            sums = [zeros() for _ in elementwise(terms, *[0.0] * (len(pieces) + len(given)))]
            for at in vectors(size):
                results = elementwise(terms, *(x[at] for x in pieces), *given)
                for total, term in zip(sums, results, strict=True):
                    total.value += term if at[1] is None else where(first_lanes(at[1]), term, 0.0)
            for k, total in enumerate(sums):
                parts.put((turn + i) * len(sums) + k, across(total.value))


@kernel
def _add_pieces(parts: Pointer, sums: Pointer, count: Int, cuts: Cuts) -> None:
    clear(sums, cuts.arrays * count)
    for turn in loop(cuts.turns):
        for i, _, _ in cuts.pieces(turn):
            for at in vectors(count):
                (sums + i * count)[at] += (parts + (turn + i) * count)[at]


def updated_rows(
    step: Step, parameter: Parameter, rows: Any, numbers: Sequence[Number]
) -> list[Any]:
    """The new arrays, where the gradient is that of some distinct rows. Those out of range are left."""
    i, gradient, arrays = parameter
    width = gradient.size // len(rows)
    part = rows_per_turn(len(rows), width * (1 + len(arrays)))
    sizes = len(rows), len(arrays[0]), width, part
    results = _update_rows(i, rows, gradient, [*map(InPlace, arrays)], numbers, *sizes, step=step)
    return results if isinstance(results, list) else [results]


@kernel
def _update_rows(
    index: Int,
    rows: Pointer,
    gradient: Pointer,
    arrays: Sequence[Pointer],
    numbers: Sequence[Number],
    count: Int,
    height: Int,
    width: Int,
    part: Int,
    *,
    step: Step,
) -> None:
    for start, stop in runs(count, part):
        given = _read(numbers, index)
        for k in loop(start, stop):
            row, coming = (rows.item(minimum(k + n, count - 1)).to("i64") for n in (0, ROWS_AHEAD))
            with when(row.within(height)):
                for array in arrays:
                    prefetch_row(array + coming * width, width)
                _apply(step, gradient + k * width, [x + row * width for x in arrays], given, width)


def _read(numbers: Sequence[Number], index: Int) -> list[Float]:
    return [x.array.item(x.start + index * x.stride) for x in numbers]


def _apply(
    step: Step, gradient: Pointer, arrays: Sequence[Pointer], numbers: Sequence[Float], size: Int
) -> None:
    """What depends on the numbers alone is scalar arithmetic, which LLVM moves out of the loop."""
    for at in vectors(size):
        results = elementwise(step, gradient[at], *(x[at] for x in arrays), *numbers)
        for array, result in zip(arrays, results, strict=True):
            array[at] = result
