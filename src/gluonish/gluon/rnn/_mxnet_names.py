"""The private functions of MXNet's ``rnn_cell`` that cells with an ``unroll`` of their own import.

1.9's take or give the namespace ``F``, and 2.0's do not.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish.gluon._operands import has_array, in_classic, namespace_of
from gluonish.gluon.rnn import _sequences as sequences
from gluonish.gluon.rnn._sequences import is_merged
from gluonish.gluon.rnn._symbol_sequences import Timeline, zero_states


def _first(sequence: Any) -> Any:
    return sequence if is_merged(sequence) else sequence[0]


def _format_sequence(
    length: int | None, inputs: Any, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Any, ...]:
    """The inputs as ``merge`` asks, the axis of their steps, ``F``, and the batch size or 0."""
    sample, given = _first(inputs), in_layout or layout
    F, axis, given_axis = namespace_of(sample), layout.index("T"), given.index("T")
    batch_axis = layout.index("N") if is_merged(inputs) else 0
    batch_size = sample.shape[batch_axis] if has_array(sample) else 0
    if is_merged(inputs) and merge is False:
        if has_array(inputs):
            length = inputs.shape[sequences.time_axis(length, inputs, given)]
        inputs = Timeline(F, length or 0, given, None).steps(inputs)
    elif is_merged(inputs) and given_axis != axis:
        inputs = in_classic(F.swapaxes, inputs, dim1=axis, dim2=given_axis)
    elif not is_merged(inputs):
        sequences.time_axis(length, inputs, layout)
        inputs = Timeline(F, len(inputs), layout, None).arranged(inputs, merge)
    return (inputs, axis, F, batch_size) if is_legacy() else (inputs, axis, batch_size)


def _get_begin_state(cell: Any, *arguments: Any) -> Any:
    """For ``(F, begin_state, inputs, batch_size)``: that state, or else zeros."""
    begin_state, inputs, batch_size = arguments[-3:]
    if begin_state is not None:
        return begin_state
    return zero_states(cell, namespace_of(_first(inputs)), _first(inputs), batch_size)


def _mask_sequence_variable_length(*arguments: Any) -> Any:
    """For ``(F, data, length, valid_length, time_axis, merge)``: zeros after each last step."""
    data, length, valid_length, axis, merge = arguments[-5:]
    time = Timeline(namespace_of(_first(data)), length, ("TN", "NT")[axis], valid_length)
    return time.arranged(time.masked(data), bool(merge))


def _reverse_sequences(sequences: Any, unroll_step: int, valid_length: Any = None) -> list[Any]:
    """Each sample's real steps in reverse."""
    time = Timeline(namespace_of(sequences[0]), unroll_step, "TN", valid_length)
    return time.reversed(list(sequences))


def _cells_state_info(cells: Iterable[Any], batch_size: int) -> list[dict[str, Any]]:
    return [info for cell in cells for info in cell.state_info(batch_size)]


def _cells_begin_state(cells: Iterable[Any], **kwargs: Any) -> list[Any]:
    return [state for cell in cells for state in cell.begin_state(**kwargs)]
