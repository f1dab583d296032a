"""``unroll`` on Symbols, which need not know their shapes."""

from __future__ import annotations

from typing import Any, NamedTuple

from gluonish._core.ir.array_type import is_float
from gluonish.gluon._operands import has_array, in_classic, is_np, is_symbol, namespace_of
from gluonish.gluon.rnn import _sequences as sequences
from gluonish.gluon.rnn._sequences import is_merged


class Timeline(NamedTuple):
    """How the steps of a sequence lie, and how many of each sample's are real."""

    F: Any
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
        return in_classic(lambda x: list(self.F.split(x, squeeze_axis=1, **options)), sequence)

    def merged(self, sequence: Any, axis: int | None = None) -> Any:
        if is_merged(sequence):
            return sequence
        return in_classic(self.F.stack, *sequence, axis=self.axis if axis is None else axis)

    def arranged(self, sequence: Any, merge: bool | None) -> Any:
        return sequence if merge is None else (self.merged if merge else self.steps)(sequence)

    def by_length(self, operator: Any, sequence: Any, axis: int) -> Any:
        merged = self.merged(sequence, axis)
        return in_classic(operator, merged, self.valid_length, use_sequence_length=True, axis=axis)

    def masked(self, sequence: Any) -> Any:
        if self.valid_length is None:
            return sequence
        return self.by_length(self.F.SequenceMask, sequence, self.axis)

    def reversed(self, steps: list[Any]) -> list[Any]:
        if self.valid_length is None:
            return steps[::-1]
        return self.steps(self.by_length(self.F.SequenceReverse, steps, 0), 0)

    def through(
        self, cell: Any, inputs: Any, states: Any, merge: bool | None
    ) -> tuple[Any, list[Any]]:
        return cell.unroll(self.length, inputs, states, self.layout, merge, self.valid_length)


def unroll(
    cell: Any,
    length: int,
    inputs: Any,
    begin_state: Any,
    layout: str,
    merge_outputs: bool | None,
    valid_length: Any,
) -> tuple[Any, list[Any]]:
    """``RecurrentCell.unroll``, for inputs among which there is a Symbol."""
    is_single = is_merged(inputs)
    sample = inputs if is_single else inputs[0]
    F = namespace_of(inputs if is_single else next(filter(is_symbol, inputs)))
    # Without a shape, only a list can tell its length.
    known = inputs if not is_single or has_array(sample) else [inputs] * (length or 0)
    axis = sequences.time_axis(length, known, layout)
    time = Timeline(F, sequences.length(known, layout), layout, valid_length)
    if begin_state is None:
        states = _zero_states(cell, F, sample, 1 - axis if is_single else 0)
    else:
        states = [begin_state] if is_merged(begin_state) else list(begin_state)
    outputs, states = cell._unroll_symbols(time, inputs, states, merge_outputs)
    return time.arranged(outputs, merge_outputs), states


def _zero_states(cell: Any, F: Any, sample: Any, batch_axis: int) -> list[Any]:
    batch_size, like = 0, {}  # 0 leaves the size to inference
    if has_array(sample):
        batch_size, like = sample.shape[batch_axis], {"ctx": sample.device}
        like |= {"dtype": sample.dtype} if is_float(sample.dtype) else {}
    states = cell._begin_state_within(batch_size, F.zeros, like)
    return [state.as_np_ndarray() for state in states] if is_np(sample) else states
