"""``unroll`` on Symbols, which need not know their shapes."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from gluonish import symbol
from gluonish._compat.gluon1.operands import has_array, in_classic, is_np
from gluonish._core.ir.array_type import is_float
from gluonish.gluon import rnn
from gluonish.gluon.rnn import _sequences as sequences
from gluonish.gluon.rnn._containers import _Stack
from gluonish.gluon.rnn._sequences import is_merged

sym: Any = symbol  # its operators are made at import
Unrolled = tuple[Any, list[Any]]


class _Time(NamedTuple):
    """How the steps of a sequence lie, and how many of each sample's are real."""

    length: int
    layout: str
    valid_length: Any

    @property
    def axis(self) -> int:
        return self.layout.index("T")

    def steps(self, sequence: Any, axis: int | None = None) -> list[Any]:
        if not is_merged(sequence):
            return list(sequence)
        options = {"axis": self.axis if axis is None else axis, "num_outputs": self.length}
        return in_classic(lambda x: list(sym.split(x, squeeze_axis=1, **options)), sequence)

    def merged(self, sequence: Any, axis: int | None = None) -> Any:
        if is_merged(sequence):
            return sequence
        return in_classic(sym.stack, *sequence, axis=self.axis if axis is None else axis)

    def in_form(self, sequence: Any, merge: bool | None) -> Any:
        return sequence if merge is None else (self.merged if merge else self.steps)(sequence)

    def by_length(self, operator: Any, sequence: Any, axis: int) -> Any:
        merged = self.merged(sequence, axis)
        return in_classic(operator, merged, self.valid_length, use_sequence_length=True, axis=axis)

    def masked(self, sequence: Any) -> Any:
        if self.valid_length is None:
            return sequence
        return self.by_length(sym.SequenceMask, sequence, self.axis)

    def reversed(self, steps: list[Any]) -> list[Any]:
        if self.valid_length is None:
            return steps[::-1]
        return self.steps(self.by_length(sym.SequenceReverse, steps, 0), 0)

    def through(self, cell: Any, inputs: Any, states: Any, merge: bool | None) -> Unrolled:
        return cell.unroll(self.length, inputs, states, self.layout, merge, self.valid_length)


def unroll(
    cell: Any,
    length: int,
    inputs: Any,
    begin_state: Any,
    layout: str,
    merge_outputs: bool | None,
    valid_length: Any,
) -> Unrolled:
    """``RecurrentCell.unroll``."""
    is_single = is_merged(inputs)
    sample = inputs if is_single else inputs[0]
    # Without a shape, only a list can tell its length.
    known = inputs if not is_single or has_array(sample) else [inputs] * (length or 0)
    axis = sequences.time_axis(length, known, layout)
    time = _Time(sequences.length(known, layout), layout, valid_length)
    if begin_state is None:
        states = _zero_states(cell, sample, 1 - axis if is_single else 0)
    else:
        states = [begin_state] if is_merged(begin_state) else list(begin_state)
    outputs, states = _unroll(cell, time, inputs, states, merge_outputs)
    return time.in_form(outputs, merge_outputs), states


def _zero_states(cell: Any, sample: Any, batch_axis: int) -> list[Any]:
    batch_size, like = 0, {}  # 0 leaves the size to inference
    if has_array(sample):
        batch_size, like = sample.shape[batch_axis], {"ctx": sample.device}
        like |= {"dtype": sample.dtype} if is_float(sample.dtype) else {}
    states = cell._begin_state_within(batch_size, sym.zeros, like)
    return [state.as_np_ndarray() for state in states] if is_np(sample) else states


@functools.singledispatch
def _unroll(cell: Any, time: _Time, inputs: Any, states: Any, merge: bool | None) -> Unrolled:
    outputs, history = [], []
    for step in time.steps(inputs):
        output, states = cell(step, states)
        outputs.append(output)
        history.append(states)
    if time.valid_length is not None:
        states = [time.by_length(sym.SequenceLast, x, 0) for x in zip(*history, strict=True)]
    return time.masked(outputs), states


_step_by_step = _unroll.dispatch(object)


@_unroll.register(_Stack)
def _stack(cell: Any, time: _Time, inputs: Any, states: Any, merge: bool | None) -> Unrolled:
    new_states = []
    for position, (part, own) in enumerate(cell._with_states(states), 1):
        inputs, own = time.through(part, inputs, own, merge if position == len(cell) else None)
        new_states += own
    return inputs, new_states


@_unroll.register(rnn.BidirectionalCell)
def _both_ways(cell: Any, time: _Time, inputs: Any, states: Any, merge: bool | None) -> Unrolled:
    steps = time.steps(inputs)
    backward_steps = time.reversed(steps)
    (l_cell, l_states), (r_cell, r_states) = cell._with_states(states)
    forward, l_states = time.through(l_cell, steps, l_states, merge)
    backward, r_states = time.through(r_cell, backward_steps, r_states, False)
    backward, prefix = time.reversed(backward), cell._output_prefix
    if is_merged(forward):
        outputs = in_classic(sym.concat, forward, time.merged(backward), dim=2, name=f"{prefix}out")
    else:
        pairs = enumerate(zip(forward, backward, strict=True))
        outputs = [in_classic(sym.concat, *pair, dim=1, name=f"{prefix}t{i}") for i, pair in pairs]
    return time.masked(outputs), [*l_states, *r_states]


@_unroll.register(rnn.DropoutCell)
def _dropout(cell: Any, time: _Time, inputs: Any, states: Any, merge: bool | None) -> Unrolled:
    if not is_merged(inputs) and not merge:
        return _step_by_step(cell, time, inputs, states, merge)
    outputs, states = cell.hybrid_forward(sym, time.merged(inputs), states)
    # 1.9's graph has no mask here, but a trace must give what the arrays would.
    return time.masked(outputs) if has_array(outputs) else outputs, states


@_unroll.register(rnn.ResidualCell)
def _residual(cell: Any, time: _Time, inputs: Any, states: Any, merge: bool | None) -> Unrolled:
    outputs, states = time.through(cell.base_cell, inputs, states, merge)
    inputs = time.in_form(time.masked(inputs), is_merged(outputs))
    if is_merged(outputs):
        return in_classic(sym.elemwise_add, outputs, inputs), states
    pairs = zip(outputs, inputs, strict=True)
    return [in_classic(sym.elemwise_add, *pair) for pair in pairs], states


@_unroll.register(rnn.VariationalDropoutCell)
def _variational(cell: Any, time: _Time, inputs: Any, states: Any, merge: bool | None) -> Unrolled:
    def dropped(x: Any, rate: float) -> Any:
        x = time.merged(x)
        return in_classic(sym.Dropout, x, p=rate, axes=(time.axis,)) if rate else x

    if cell.drop_states:
        return _step_by_step(cell, time, inputs, states, merge)
    outputs, states = time.through(cell.base_cell, dropped(inputs, cell.drop_inputs), states, True)
    return time.masked(dropped(outputs, cell.drop_outputs)), states
