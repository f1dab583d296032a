"""A recurrent cell's sweep over all steps in one launch, forward and backward.

In each step the threads share out the hidden units, and so each keeps to its own part of the weights.
A block of units is multiplied out for all gates, and goes through the cell while it is in the first cache.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax

from gluonish._kernels import planning
from gluonish._kernels.language import (
    Int,
    Pointer,
    Var,
    blocks,
    ceil_div,
    elementwise,
    fma,
    lanes,
    load_columns,
    local,
    loop,
    minimum,
    parallel,
    round_up,
    scratch,
    target,
    vectors,
    when,
    where,
    while_,
    zeros,
)
from gluonish._kernels.movement import copy, transpose_strip
from gluonish._kernels.runtime import InPlace, Out, kernel
from gluonish._kernels.tiles import Tile, keep, multiply
from gluonish._ops.nn.sweeps import GATES, Cell

_FEW_SAMPLES = 3  # up to which a product is bound by reading the weights
_MOST_SAMPLES = 96  # in a turn
_SHORT = 4  # rows of the tile that makes up what whole ones leave
_PANEL_FLOATS = 4096
_LINE = 16  # floats
_CELL_CYCLES = 25  # for a vector of one gate


class Trace(NamedTuple):
    """What the backward pass needs of each step and sample.

    Attributes:
        gates: the cell's gates side by side. A GRU has one more than it has terms, in a second array.
        states: each of the states before the step.
    """

    gates: Sequence[Any]
    states: Sequence[Any]


class _Sweep(NamedTuple):
    """The sizes of a sweep, and those of a turn in each step: ``height`` samples by ``width`` units."""

    steps: Any
    samples: Any
    units: Any
    is_reversed: Any
    is_real: Any
    height: Any
    width: Any

    def row(self, step: Any) -> Int:
        """The first sample's row at a step, counted in the order in which they are taken."""
        return where(self.is_reversed != 0, self.steps - 1 - step, step) * self.samples

    def reality(self, row: Int) -> Any:
        """1 if a row is no padding, and else 0."""
        return None if self.is_real is None else self.is_real.item(row).to("float")


def _planned(
    shape: Sequence[int], gates: int, is_reversed: bool, is_real: Any
) -> tuple[_Sweep, Tile]:
    steps, samples, units = shape
    tile = Tile(1, 4) if samples <= _FEW_SAMPLES else Tile(6, target().registers // 8)

    def cycles(height: int, width: int) -> float:
        turns = ceil_div(samples, height) * ceil_div(units, width)
        per_vector = (height / 2 + 2) * units + height * _CELL_CYCLES
        return planning.duration(turns, gates * width / lanes() * per_vector)

    heights = planning.part_sizes(planning.even_part(samples, _MOST_SAMPLES), min(tile.rows, 2))
    turn = planning.quickest(cycles, heights, planning.part_sizes(units, tile.vectors * lanes()))
    return _Sweep(steps, samples, units, int(is_reversed), is_real, *turn), tile


def forward(
    cell: Cell,
    is_reversed: bool,
    from_inputs: Any,
    weight: Any,
    biases: Sequence[Any],
    first: Sequence[Any],
    is_real: Any,
) -> tuple[Any, Sequence[Any], Trace]:
    """Each step's output, the last states and the trace, from the products of all steps' inputs."""
    samples, units = first[0].shape
    shape = len(from_inputs) // samples, samples, units
    sweep, tile = _planned(shape, GATES[cell.mode], is_reversed, is_real)
    rows = len(from_inputs), units
    gates = [InPlace(from_inputs), *[Out(*rows)] * (cell.mode == "gru")]
    outputs = (
        Out(*shape),
        [Out(samples, units) for _ in first],
        Trace(gates, [Out(*rows) for _ in first]),
    )
    room = None if tile.rows == 1 else _room(weight, tile)
    results = _forward(sweep, weight, biases, first, *outputs, room, cell=cell, tile=tile)
    return _like(outputs, results)


def backward(
    cell: Cell,
    is_reversed: bool,
    weight: Any,
    trace: Trace,
    is_real: Any,
    d_outputs: Any,
    d_last: Sequence[Any],
) -> tuple[Sequence[Any], Sequence[Any]]:
    """The gradients of all steps' terms, as in ``Cell.retreat``, and those of the first states."""
    sweep, tile = _planned(d_outputs.shape, GATES[cell.mode], is_reversed, is_real)
    terms, *extra = trace.gates
    outputs = [InPlace(terms), *(Out(*terms.shape) for _ in extra)], [Out(*x.shape) for x in d_last]
    inputs = weight, extra, trace.states, d_outputs, d_last
    results = _backward(sweep, *inputs, *outputs, _room(weight, tile), cell=cell, tile=tile)
    return _like(outputs, results)


def _room(weight: Any, tile: Tile) -> Out:
    rows, units = weight.shape
    return Out(rows * round_up(units, tile.vectors * lanes()))


def _like(outputs: Any, results: Sequence[Any]) -> Any:
    remaining = iter(results)
    return jax.tree.map(lambda _: next(remaining), outputs)


@kernel
def _forward(
    sweep: _Sweep,
    weight: Pointer,
    biases: Sequence[Pointer],
    first: Sequence[Pointer],
    outputs: Pointer,
    last: Sequence[Pointer],
    trace: Trace,
    room: Pointer | None,
    *,
    cell: Cell,
    tile: Tile,
) -> None:
    count, units = GATES[cell.mode], sweep.units
    product = _Product(sweep, tile, weight, room, groups=count, depth=units)
    if room is not None:
        product.pack(is_transposed=True)
    for history, given in zip(trace.states, first, strict=True):
        copy(history + sweep.row(0) * units, given, sweep.samples * units)

    def advance(x: Any, h: Any, state: Any, reality: Any) -> Any:
        gates = cell.gates(x, h)
        return gates, cell.advance(gates, state, None if reality is None else reality != 0)

    for step in loop(sweep.steps):
        now, is_last = sweep.row(step), step == sweep.steps - 1
        before = [x + now * units for x in trace.states]
        pairs = zip(last, trace.states, strict=True)
        after = [where(is_last, end, x + sweep.row(step + 1) * units) for end, x in pairs]
        results = [outputs + now * units, *after]

        def touched(i: Int, now: Int = now, results: Any = results) -> list[Pointer]:
            return [*_gates(trace.gates, now + i, count, units), *(x + i * units for x in results)]

        for i, j, n, sums in product.results(step, before[0], touched):
            kept, at = _gates(trace.gates, now + i, count, units), (i * units + j, n)
            x = [kept[g][j, n] + biases[0][g * units + j, n] for g in range(count)]
            h = [sums[g] + biases[1][g * units + j, n] for g in range(count)]
            state = tuple(x[at] for x in before)
            gates, new = _applied(advance, x, h, state, sweep.reality(now + i))
            for to, gate in zip(kept, gates, strict=True):
                to[j, n] = gate
            for to, value in zip(results, [new[0], *new], strict=True):
                to[at] = value


@kernel
def _backward(
    sweep: _Sweep,
    weight: Pointer,
    extra_gates: Sequence[Pointer],
    states: Sequence[Pointer],
    d_outputs: Pointer,
    d_last: Sequence[Pointer],
    terms: Sequence[Pointer],
    carried: Sequence[Pointer],
    room: Pointer,
    *,
    cell: Cell,
    tile: Tile,
) -> None:
    """The first array of ``terms`` comes with the gates, whose gradients take their place."""
    count, units = GATES[cell.mode], sweep.units
    product = _Product(sweep, tile, weight, room, groups=1, depth=count * units)
    product.pack(is_transposed=False)
    for to, given in zip(carried, d_last, strict=True):
        copy(to, given, sweep.samples * units)

    def retreat(gates: Any, state: Any, grads: Any, reality: Any) -> Any:
        return cell.retreat(gates, state, grads, None if reality is None else reality != 0)[:2]

    # Each round multiplies out the later step's terms, and then goes back through the cell.
    for done in loop(sweep.steps + 1):
        now, later = sweep.row(sweep.steps - 1 - done), sweep.row(sweep.steps - done)

        def read(i: Int, now: Int = now) -> list[Pointer]:
            others = (x + (now + i) * units for x in (d_outputs, *states))
            return [*others, *_gates([terms[0], *extra_gates], now + i, count, units)]

        d_later = terms[-1] + later * count * units
        for i, j, n, (total,) in product.results(done, d_later, read, is_wanted=done > 0):
            at = i * units + j, n
            d_state = carried[0][at] + where(done > 0, total, 0.0)
            with when(done == sweep.steps):
                carried[0][at] = d_state
            with when(done < sweep.steps):
                d_output, *saved = (x[j, n] for x in read(i))
                state, gates = tuple(saved[: len(states)]), tuple(saved[len(states) :])
                grads = d_state + d_output, *(x[at] for x in carried[1:])
                d_terms, grads = _applied(retreat, gates, state, grads, sweep.reality(now + i))
                for array, by_gate in zip(terms, d_terms, strict=True):
                    for to, grad in zip(
                        _gates([array], now + i, count, units), by_gate, strict=True
                    ):
                        to[j, n] = grad
                for to, grad in zip(carried, grads, strict=True):
                    to[at] = grad


def _gates(arrays: Sequence[Pointer], row: Int, count: int, units: Int) -> list[Pointer]:
    """Where each gate of a row begins."""
    joined, *extra = arrays
    return [joined + (row * count + g) * units for g in range(count)] + [
        x + row * units for x in extra
    ]


def _applied(function: Callable[..., Any], *operands: Any) -> Any:
    """``elementwise``, for operands that are nested."""
    leaves, structure = jax.tree.flatten(operands)
    return elementwise(lambda *xs: function(*jax.tree.unflatten(structure, xs)), *leaves)


class _Prefetcher:
    """Asks for a block of units in the rows that the cell is about to touch, a few samples at a time."""

    def __init__(
        self,
        rows: Callable[[Int], Sequence[Pointer]],
        top: Int,
        height: Int,
        left: Int,
        across: int,
    ) -> None:
        self._rows, self._next, self._end = rows, Var(top), top + height
        self._lines = [left + j for j in range(0, across, _LINE)]

    def advance(self, samples: Int) -> None:
        first = self._next.value
        self._next.value = minimum(first + samples, self._end)
        for i in loop(first, self._next.value):
            for row, line in itertools.product(self._rows(i), self._lines):
                row.prefetch(line, level=2)


@dataclasses.dataclass
class _Product:
    """Writes one step's product of each sample's ``depth`` floats with ``groups`` matrices.

    In ``room`` the weights lie by block of units, then by group, and then by step in depth. Without
    it they are read as they are, with a row for each unit.
    """

    sweep: _Sweep
    tile: Tile
    weight: Pointer
    room: Any
    groups: int
    depth: Int

    @property
    def _across(self) -> int:
        return self.tile.vectors * lanes()

    def _panel(self, left: Int, group: Any) -> Pointer:
        return self.room + (left * self.groups + group * self._across) * self.depth

    def _rows(self, group: Int, left: Int) -> list[Pointer]:
        """The weight's rows for one vector of units. The last stands in for any beyond it."""
        units = self.sweep.units
        chosen = (group * units + minimum(left + i, units - 1) for i in range(lanes()))
        return [self.weight + row * self.depth for row in chosen]

    def pack(self, is_transposed: bool) -> None:
        units, across = self.sweep.units, self._across
        for block in parallel(ceil_div(units, across)):
            left = block * across
            if is_transposed:
                for group in loop(self.groups):
                    for j in loop(0, across, lanes()):
                        to = self._panel(left, group) + j
                        transpose_strip(to, across, self._rows(group, left + j), self.depth)
            else:
                for k in loop(self.depth):
                    for j in loop(0, across, lanes()):
                        found = self.weight[k * units + left + j, units - left - j]
                        self._panel(left, 0)[k * across + j] = found

    def results(
        self,
        step: Int,
        a: Pointer,
        reads: Callable[[Int], Sequence[Pointer]],
        is_wanted: Any = True,
    ) -> Iterator[tuple[Int, Int, Int, list[Any]]]:
        """A parallel loop over each sample, vector of units, count of lanes, and the groups' sums.

        ``reads`` gives a sample's rows that the body will read, which are fetched meanwhile.
        """
        sweep, across = self.sweep, self._across
        grid = ceil_div(sweep.units, sweep.width), ceil_div(sweep.samples, sweep.height)
        for column, row in parallel(*grid):
            top, start = row * sweep.height, column * sweep.width
            height = minimum(sweep.height, sweep.samples - top)
            count = ceil_div(minimum(sweep.width, sweep.units - start), across)
            stride = (sweep.height + self.tile.rows) * across
            sums = scratch(self.groups * stride)
            for block in loop(count):
                # To and fro, so that a step begins with the weights that are still in the cache.
                left = start + where(step % 2 == 0, block, count - 1 - block) * across
                width = minimum(across, sweep.units - left)
                ahead = _Prefetcher(reads, top, height, left, across)
                with when(is_wanted):
                    for group in loop(self.groups):
                        operands = a + top * self.depth, height, left, group, sums + group * stride
                        self._dots(*operands) if self.room is None else self._tiles(
                            *operands, ahead
                        )
                for i in loop(height):
                    for j in loop(0, width, lanes()):
                        found = [sums[g * stride + i * across + j] for g in range(self.groups)]
                        yield top + i, left + j, width - j, found

    def _tiles(
        self, a: Pointer, height: Int, left: Int, group: Int, sums: Pointer, ahead: _Prefetcher
    ) -> None:
        tall, across = self.tile.rows, self._across
        most, top = max(_PANEL_FLOATS // across, 128), Var(0)
        share = ceil_div(tall, self.groups * ceil_div(self.depth, most))
        for front, thickness in blocks(self.depth, most):
            panel, top.value = self._panel(left, group) + front * across, 0

            def columns(k: Int, panel: Pointer = panel) -> list[Any]:
                return [panel[k * across + j] for j in range(0, across, lanes())]

            with while_(lambda: top.value < height):
                ahead.advance(share)
                first, rest = top.value, height - top.value
                is_short = (rest <= 2 * _SHORT) & ((rest <= _SHORT) | (rest > tall))
                choices = {tall: ~is_short, _SHORT: is_short} if tall > _SHORT else {tall: True}
                for rows, is_chosen in choices.items():
                    with when(is_chosen):
                        chosen = (minimum(first + i, height - 1) for i in range(rows))
                        sources = [a + i * self.depth + front for i in chosen]
                        totals = [[zeros() for _ in range(self.tile.vectors)] for _ in sources]
                        multiply(sources, lambda k: k, columns, thickness, totals)
                        keep(sums + first * across, totals, front == 0)
                        top.value = first + rows

    def _dots(self, a: Pointer, height: Int, left: Int, group: Int, sums: Pointer) -> None:
        square = local(lanes() ** 2)
        for j in loop(0, minimum(self._across, self.sweep.units - left), lanes()):
            rows = self._rows(group, left + j)
            for i in loop(height):
                totals = [zeros() for _ in rows]
                for k, n in vectors(self.depth):
                    factor = a[i * self.depth + k, n]
                    for row, total in zip(rows, totals, strict=True):
                        total.value = fma(factor, row[k, n], total.value)
                for lane, total in enumerate(totals):
                    square[lane * lanes()] = total.value
                first, *rest = load_columns([square + n * lanes() for n in range(lanes())], lanes())
                sums[i * self._across + j] = sum(rest, first)
