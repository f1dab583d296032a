"""Unrolling a cell over as many steps as its input turns out to have."""

from __future__ import annotations

from typing import Any

from gluonish.gluon._operands import has_array, in_classic, namespace_of
from gluonish.gluon.rnn import _sequences as sequences


def dynamic_unroll(
    cell: Any,
    inputs: Any,
    begin_state: Any,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: Any = None,
) -> tuple[Any, list[Any]]:
    """The outputs of ``cell`` at all steps of ``inputs``, merged, and its last states.

    Args:
        inputs: one array or Symbol. A Symbol need not know its length, since it becomes a loop.
        begin_state: the first states.
        drop_inputs, drop_outputs: rates of dropout, with masks that all steps share.
        layout: ``"TNC"`` or ``"NTC"``.
        valid_length: the number of real steps of each sample. Outputs after those are zero.
    """
    is_sized = has_array(inputs)
    axis = sequences.time_axis(None, inputs if is_sized else [inputs], layout)

    def dropped(x: Any, rate: float) -> Any:
        return in_classic(namespace_of(x).Dropout, x, p=rate, axes=(axis,)) if rate else x

    inputs = dropped(inputs, drop_inputs)
    if is_sized:
        steps = inputs.shape[axis]
        outputs, states = cell.unroll(steps, inputs, begin_state, layout, True, valid_length)
    else:
        outputs, states = _loop(cell, inputs, begin_state, axis, valid_length)
    return dropped(outputs, drop_outputs), states


def _loop(cell: Any, inputs: Any, states: Any, axis: int, lengths: Any) -> tuple[Any, list[Any]]:
    F = namespace_of(inputs)
    states = [states] if sequences.is_merged(states) else list(states)

    def steps_first(x: Any) -> Any:
        return in_classic(F.swapaxes, x, dim1=0, dim2=axis) if axis else x

    if lengths is None:
        outputs, states = F.contrib.foreach(cell, steps_first(inputs), states)
        return steps_first(outputs), states

    def step(x: Any, carried: list[Any]) -> tuple[Any, list[Any]]:
        *old, count = carried
        output, new = cell(x, old)
        is_real = F.broadcast_greater(F.cast(lengths, "float32"), count)
        kept = [F.where(is_real, *pair) for pair in zip(new, old, strict=True)]
        return output, [*kept, count + 1]

    outputs, (*states, _) = F.contrib.foreach(step, steps_first(inputs), [*states, F.zeros(1)])
    masked = F.SequenceMask(steps_first(outputs), lengths, use_sequence_length=True, axis=axis)
    return masked, states
