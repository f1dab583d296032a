"""The private functions and tables of MXNet's modules that programs import. ``paths`` says where."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gluonish import ndarray as nd, symbol
from gluonish._core.base.dialect import is_legacy
from gluonish._formats.array_list import STORAGE_TYPES
from gluonish._formats.stored import DTYPES
from gluonish.gluon import nn
from gluonish.gluon._operands import is_symbol, namespace_of
from gluonish.gluon.rnn import _sequences as sequences
from gluonish.gluon.rnn._symbol_sequences import Timeline

_DTYPE_MX_TO_NP = {-1: None, **{flag: dtype.type for flag, dtype in enumerate(DTYPES)}}
_DTYPE_NP_TO_MX = {dtype: flag for flag, dtype in _DTYPE_MX_TO_NP.items()}
_STORAGE_TYPE_ID_TO_STR = dict(enumerate(("undefined", *STORAGE_TYPES), -1))
_STORAGE_TYPE_STR_TO_ID = {name: flag for flag, name in _STORAGE_TYPE_ID_TO_STR.items()}
_GRAD_REQ_MAP = {"null": 0, "write": 1, "add": 3}


def _conv3x3(channels: int, stride: int, in_channels: int) -> nn.Conv2D:
    return nn.Conv2D(channels, 3, stride, 1, use_bias=False, in_channels=in_channels)


def _infer_weight_shape(op_name: str, data_shape: Any, kwargs: Any) -> Any:
    """The shapes of an operator's inputs, with 0 for each size that ``data_shape`` leaves open."""
    node = getattr(symbol, op_name)(symbol.var("data", shape=data_shape), **kwargs)
    return node.infer_shape_partial()[0]


def _cells_state_info(cells: Iterable[Any], batch_size: int) -> list[Any]:
    return [info for cell in cells for info in cell.state_info(batch_size)]


def _cells_begin_state(cells: Iterable[Any], **kwargs: Any) -> list[Any]:
    return [state for cell in cells for state in cell.begin_state(**kwargs)]


def _first(sequence: Any) -> Any:
    return sequence if sequences.is_merged(sequence) else sequence[0]


def _namespace(sequence: Any) -> Any:
    return namespace_of(x) if is_symbol(x := _first(sequence)) else nd


def _format_sequence(
    length: Any, inputs: Any, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Any, ...]:
    """The inputs as ``merge`` asks, the axis of the steps, in 1.9 ``F``, and the batch size."""
    F, is_merged, batch_size = _namespace(inputs), sequences.is_merged(inputs), 0
    if F is nd:
        batch_size = _first(inputs).shape[layout.index("N") if is_merged else 0]
    if F is nd or not is_merged:
        sequences.time_axis(length, inputs, in_layout or layout)
        length = sequences.length(inputs, in_layout or layout)
    given, axis = Timeline(F, length, in_layout or layout, None), layout.index("T")
    if not is_merged and merge:
        inputs = given.merged(inputs, axis)
    elif merge is False:
        inputs = given.steps(inputs)
    elif is_merged and axis != given.axis:
        inputs = inputs.swapaxes(axis, given.axis)
    return (inputs, axis, F, batch_size) if is_legacy() else (inputs, axis, batch_size)


def _get_begin_state(cell: Any, *arguments: Any) -> Any:
    """``begin_state``, or else zeros. The arguments are as unpacked here, after any ``F``."""
    begin_state, inputs, batch_size = arguments[-3:]
    if begin_state is not None:
        return begin_state
    F = _namespace(inputs)
    zeros = sequences.zeros_beside(_first(inputs)) if F is nd else F.zeros
    return cell.begin_state(batch_size=batch_size, func=zeros)


def _mask_sequence_variable_length(*arguments: Any) -> Any:
    """Zero the steps after each sample's last. The arguments are as unpacked here, after any ``F``."""
    data, length, valid_length, time_axis, merge = arguments[-5:]
    time = Timeline(_namespace(data), length, "NT" if time_axis else "TN", valid_length)
    return time.arranged(time.masked(data), bool(merge))
