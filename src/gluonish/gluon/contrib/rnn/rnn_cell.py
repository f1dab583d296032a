"""1.9's path to two cells of ``gluon.rnn``, and its way to unroll without giving a length."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import UnsupportedError
from gluonish.gluon._operands import has_array, in_classic, namespace_of
from gluonish.gluon.rnn import _sequences as sequences
from gluonish.gluon.rnn.rnn_cell import LSTMPCell, VariationalDropoutCell

__all__ = ["LSTMPCell", "VariationalDropoutCell"]


def dynamic_unroll(
    cell: Any,
    inputs: Any,
    begin_state: Any,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: Any = None,
) -> tuple[Any, list[Any]]:
    """``cell.unroll`` over all steps of one array, with dropout masks that all steps share."""
    if not has_array(inputs):
        problem = "dynamic_unroll needs the number of steps, which this Symbol does not know."
        raise UnsupportedError(problem, fix="call cell.unroll(length, ...), or sym.contrib.foreach")
    axis = sequences.time_axis(None, inputs, layout)

    def dropped(x: Any, rate: float) -> Any:
        return in_classic(namespace_of(x).Dropout, x, p=rate, axes=(axis,)) if rate else x

    options = begin_state, layout, True, valid_length
    outputs, states = cell.unroll(inputs.shape[axis], dropped(inputs, drop_inputs), *options)
    return dropped(outputs, drop_outputs), states
