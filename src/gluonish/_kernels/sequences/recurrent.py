"""A recurrent cell's sweep over all steps in one launch, forward and backward.

Its arrays have a row for each step and sample. The cell's arithmetic is that of the plain operator.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from gluonish._kernels.common.movement import copy
from gluonish._kernels.language import Int, Pointer, elementwise, loop, when, where
from gluonish._kernels.runtime import InPlace, Out, kernel
from gluonish._kernels.sequences.step_products import Grid, Product, Style, planned
from gluonish._ops.nn.sweeps import GATES, Cell


class Trace(NamedTuple):
    """What the backward pass needs of each step and sample.

    Attributes:
        gates: the cell's gates side by side. A GRU has one more than it has terms, in a second array.
        states: each of the states before the step.
    """

    gates: Sequence[Any]
    states: Sequence[Any]


class _Sweep(NamedTuple):
    """The steps, and which of each sample's are real, if not all."""

    steps: Any
    is_reversed: Any
    is_real: Any
    grid: Grid

    def row(self, step: Any) -> Int:
        """The first sample's row at a step, counted in the order in which they are taken."""
        return where(self.is_reversed != 0, self.steps - 1 - step, step) * self.grid.samples

    def rows(self, arrays: Sequence[Pointer], row: Int) -> tuple[Pointer, ...]:
        """Where a row begins in each of some arrays with one number for each unit."""
        return tuple(x + row * self.grid.units for x in arrays)

    def gates(self, arrays: Sequence[Pointer], row: Int, count: int) -> tuple[Pointer, ...]:
        """Likewise for each gate, where the first array has ``count`` of them."""
        joined, *extra = arrays
        return *(joined + (row * count + i) * self.grid.units for i in range(count)), *self.rows(
            extra, row
        )

    def applied(self, function: Callable[..., Any], row: Int, *operands: Any) -> Any:
        """A method of the cell for tuples of vectors in one row. ``is_real`` is its last argument."""
        reality = None if self.is_real is None else self.is_real.item(row).to("float")
        return _applied(
            lambda x, *xs: function(*xs, x if x is None else x != 0), reality, *operands
        )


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
    rows, (samples, units) = len(from_inputs), first[0].shape
    grid, style = planned(samples, units, GATES[cell.mode])
    sweep = _Sweep(rows // samples, int(is_reversed), is_real, grid)
    gates = [InPlace(from_inputs), *[Out(rows, units)] * (cell.mode == "gru")]
    trace = Trace(gates, [Out(rows, units) for _ in first])
    outputs = Out(sweep.steps, samples, units), [Out(samples, units) for _ in first], trace
    room = None if style.tile.rows == 1 else style.room_for(weight)
    return _like(
        outputs, _forward(sweep, weight, biases, first, *outputs, room, cell=cell, style=style)
    )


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
    style: Style,
) -> None:
    """The first array of gates comes with the inputs' terms, whose place they take."""
    count, (samples, units, *_) = GATES[cell.mode], sweep.grid
    product = Product(sweep.grid, style, weight, room, groups=count, depth=units)
    if room is not None:
        product.pack_rows()
    for to, given in zip(sweep.rows(trace.states, sweep.row(0)), first, strict=True):
        copy(to, given, samples * units)

    def touched(now: Int, results: Sequence[Pointer], i: Int) -> Sequence[Pointer]:
        return sweep.gates(trace.gates, now + i, count) + sweep.rows(results, i)

    for step in loop(sweep.steps):
        now, following = sweep.row(step), sweep.rows(trace.states, sweep.row(step + 1))
        before = sweep.rows(trace.states, now)
        after = (where(step + 1 < sweep.steps, *pair) for pair in zip(following, last, strict=True))
        results = outputs + now * units, *after
        for block in product.blocks(step, before[0], functools.partial(touched, now, results)):
            for i, j, n in block.vectors():
                kept, state = sweep.gates(trace.gates, now + i, count), sweep.rows(before, i)
                x = [kept[g][j, n] + biases[0][g * units + j, n] for g in range(count)]
                h = [block.sum(g, i, j) + biases[1][g * units + j, n] for g in range(count)]
                gates = _applied(cell.gates, x, h)
                new = sweep.applied(cell.advance, now + i, gates, _load(state, (j, n)))
                _store(kept + sweep.rows(results, i), (j, n), (*gates, new[0], *new))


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
    (steps, samples, units), (gates, *extra) = d_outputs.shape, trace.gates
    grid, style = planned(samples, units, GATES[cell.mode])
    sweep = _Sweep(steps, int(is_reversed), is_real, grid)
    inputs = sweep, weight, extra, trace.states, d_outputs, d_last
    outputs = [InPlace(gates), *(Out(*gates.shape) for _ in extra)], [Out(*x.shape) for x in d_last]
    return _like(
        outputs, _backward(*inputs, *outputs, style.room_for(weight), cell=cell, style=style)
    )


@kernel
def _backward(
    sweep: _Sweep,
    weight: Pointer,
    extra_gates: Sequence[Pointer],
    states: Sequence[Pointer],
    d_outputs: Pointer,
    d_last: Sequence[Pointer],
    d_terms: Sequence[Pointer],
    carried: Sequence[Pointer],
    room: Pointer,
    *,
    cell: Cell,
    style: Style,
) -> None:
    """The first array of ``d_terms`` comes with the gates, whose place they take."""
    count, (samples, units, *_) = GATES[cell.mode], sweep.grid
    product = Product(sweep.grid, style, weight, room, groups=1, depth=count * units)
    product.pack_columns()
    for to, given in zip(carried, d_last, strict=True):
        copy(to, given, samples * units)

    def saved(now: Int, i: Int) -> Sequence[Pointer]:
        gates = sweep.gates([d_terms[0], *extra_gates], now + i, count)
        return sweep.rows([d_outputs, *states], now + i) + gates

    # Each round multiplies out the later step's terms, and then goes back through the cell.
    for done in loop(sweep.steps + 1):
        now = sweep.row(sweep.steps - 1 - done)
        later = d_terms[-1] + sweep.row(sweep.steps - done) * count * units
        for block in product.blocks(done, later, functools.partial(saved, now), done > 0):
            for i, j, n in block.vectors():
                d_state, *d_memory = _load(sweep.rows(carried, i), (j, n))
                d_state += where(done > 0, block.sum(0, i, j), 0.0)
                with when(done == sweep.steps):
                    carried[0][i * units + j, n] = d_state
                with when(done < sweep.steps):
                    d_output, *rest = _load(saved(now, i), (j, n))
                    state, gates = tuple(rest[: len(states)]), tuple(rest[len(states) :])
                    grads = d_state + d_output, *d_memory
                    terms, grads, _ = sweep.applied(cell.retreat, now + i, gates, state, grads)
                    for array, by_gate in zip(d_terms, terms, strict=True):
                        _store(sweep.gates([array], now + i, count), (j, n), by_gate)
                    _store(sweep.rows(carried, i), (j, n), grads)


def _load(rows: Sequence[Pointer], at: Any) -> tuple[Any, ...]:
    return tuple(row[at] for row in rows)


def _store(rows: Sequence[Pointer], at: Any, values: Sequence[Any]) -> None:
    for row, value in zip(rows, values, strict=True):
        row[at] = value


def _applied(function: Callable[..., Any], *operands: Any) -> Any:
    """``elementwise``, for operands that are nested."""
    leaves, structure = jax.tree.flatten(operands)
    return elementwise(lambda *xs: function(*jax.tree.unflatten(structure, xs)), *leaves)


def _like(outputs: Any, results: Sequence[Any]) -> Any:
    """A kernel's first results, nested as their ``Out`` were."""
    remaining = iter(results)
    return jax.tree.map(lambda _: next(remaining), outputs)
