"""Recurrent cells, and the fused layers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gluonish._compat.gluon1.builtin_forwards import forward_of
from gluonish._compat.gluon1.cell_parts import activate
from gluonish._compat.gluon1.operands import (
    classic,
    has_array,
    in_classic,
    is_np,
    numbered,
    unwrapped,
)
from gluonish.gluon import rnn
from gluonish.gluon.rnn._gated import GRUStep, LSTMStep
from gluonish.gluon.rnn.conv_rnn_cell import _ConvCell
from gluonish.gluon.rnn.rnn_layer import _RNNLayer

Step = tuple[Any, list[Any]]
_IMPLIED = ("no_bias", "num_group")


def _stamped(cell: Any, F: Any) -> Callable[..., Any]:
    """``call(operator, name, ...)``, which puts the number of the cell's step before the name."""

    def call(operator: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        function = getattr(F, operator) if isinstance(operator, str) else operator
        return function(*args, name=f"t{cell._counter}_{name}", **kwargs)

    return call


def _products(cell: Any, F: Any, inputs: Any, states: Any, *parameters: Any) -> list[Any]:
    """``i2h`` and ``h2h``, from the two weights and then the two biases."""
    call, results = _stamped(cell, F), []
    for i, (side, x) in enumerate([("i2h", inputs), ("h2h", states[0])]):
        if isinstance(cell, _ConvCell):
            options = {k: v for k, v in cell._convolutions[side].items() if k not in _IMPLIED}
            results.append(call("Convolution", side, x, *parameters[i::2], **options))
        else:
            rows = cell._gates * cell._hidden_size
            results.append(call("FullyConnected", side, x, *parameters[i::2], num_hidden=rows))
    return results


def _gates(cell: Any, F: Any, x: Any, name: str) -> list[Any]:
    axis = {"axis": cell._gate_axis} if isinstance(cell, _ConvCell) else {}
    parts = _stamped(cell, F)("SliceChannel", name, x, num_outputs=cell._gates, **axis)
    return [parts[i] for i in range(cell._gates)]


def _operator_for(F: Any, activation: Any) -> Callable[..., Any]:
    """``activation`` as the operator ``Activation``, where it can be that."""
    if isinstance(activation, str):
        return functools.partial(F.Activation, act_type=activation)
    return functools.partial(activate, F, activation=activation)


@forward_of(rnn.RNNCell)
@classic
def _plain(
    self: Any,
    F: Any,
    inputs: Any,
    states: Any,
    i2h_weight: Any,
    h2h_weight: Any,
    i2h_bias: Any,
    h2h_bias: Any,
) -> Step:
    call = _stamped(self, F)
    terms = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
    output = call(activate, "out", F, call("elemwise_add", "plus0", *terms), self._activation)
    return output, [output]


@forward_of(rnn.LSTMCell)
@classic
def _lstm(
    self: Any,
    F: Any,
    inputs: Any,
    states: Any,
    i2h_weight: Any,
    h2h_weight: Any,
    i2h_bias: Any,
    h2h_bias: Any,
) -> Step:
    call = _stamped(self, F)
    terms = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
    gates = _gates(self, F, call("elemwise_add", "plus0", *terms), "slice")
    admit, forget, candidate, emit = (
        call(activate, name, F, x, self._activation if name == "c" else self._recurrent_activation)
        for name, x in zip("ifco", gates, strict=True)
    )
    kept = call("elemwise_mul", "mul0", forget, states[1])
    memory = call("elemwise_add", "state", kept, call("elemwise_mul", "mul1", admit, candidate))
    squashed = call(_operator_for(F, self._activation), "activation0", memory)
    output = call("elemwise_mul", "out", emit, squashed)
    return output, [output, memory]


@forward_of(rnn.GRUCell)
@classic
def _gru(
    self: Any,
    F: Any,
    inputs: Any,
    states: Any,
    i2h_weight: Any,
    h2h_weight: Any,
    i2h_bias: Any,
    h2h_bias: Any,
) -> Step:
    call, gate = _stamped(self, F), _operator_for(F, self._recurrent_activation)
    i2h, h2h = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
    x, h = _gates(self, F, i2h, "i2h_slice"), _gates(self, F, h2h, "h2h_slice")
    reset = call(gate, "r_act", call("elemwise_add", "plus0", x[0], h[0]))
    update = call(gate, "z_act", call("elemwise_add", "plus1", x[1], h[1]))
    total = call("elemwise_add", "plus2", x[2], call("elemwise_mul", "mul0", reset, h[2]))
    candidate = call(_operator_for(F, self._activation), "h_act", total)
    share = call("elemwise_sub", "minus0", call("ones_like", "ones_like0", update), update)
    new = call("elemwise_mul", "mul1", share, candidate)
    output = call("elemwise_add", "out", new, call("elemwise_mul", "mul20", update, states[0]))
    return output, [output]


def _contrib_lstm(cell: Any, F: Any, total: Any, memory: Any, squash: Any, name: str) -> Step:
    """The step of 1.9's other LSTM cells, which name fewer of their operators."""
    call, gate = _stamped(cell, F), _operator_for(F, cell._recurrent_activation)
    admit, forget, candidate, emit = (
        call(squash if letter == "c" else gate, letter, x)
        for letter, x in zip("ifco", _gates(cell, F, total, "slice"), strict=True)
    )
    memory = call("elemwise_add", "state", forget * memory, admit * candidate)
    return call("elemwise_mul", name, emit, squash(memory)), memory


@forward_of(rnn.LSTMPCell)
@classic
def _projected_lstm(
    self: Any,
    F: Any,
    inputs: Any,
    states: Any,
    i2h_weight: Any,
    h2h_weight: Any,
    h2r_weight: Any,
    i2h_bias: Any,
    h2h_bias: Any,
) -> Step:
    i2h, h2h = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
    squash = _operator_for(F, self._activation)
    hidden, memory = _contrib_lstm(self, F, i2h + h2h, states[1], squash, "hidden")
    options = {"num_hidden": self._projection_size, "no_bias": True}
    output = _stamped(self, F)("FullyConnected", "out", hidden, h2r_weight, **options)
    return output, [output, memory]


@forward_of(*_ConvCell.__subclasses__())
@classic
def _convolutional(
    self: Any,
    F: Any,
    inputs: Any,
    states: Any,
    i2h_weight: Any,
    h2h_weight: Any,
    i2h_bias: Any,
    h2h_bias: Any,
) -> Step:
    call, squash = _stamped(self, F), functools.partial(activate, F, activation=self._activation)
    i2h, h2h = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
    if isinstance(self, LSTMStep):
        output, memory = _contrib_lstm(self, F, i2h + h2h, states[1], squash, "out")
        return output, [output, memory]
    if isinstance(self, GRUStep):
        gate = _operator_for(F, self._recurrent_activation)
        x, h = _gates(self, F, i2h, "i2h_slice"), _gates(self, F, h2h, "h2h_slice")
        reset, update = call(gate, "r_act", x[0] + h[0]), call(gate, "z_act", x[1] + h[1])
        candidate = call(squash, "h_act", x[2] + reset * h[2])
        output = call("elemwise_add", "out", (1.0 - update) * candidate, update * states[0])
    else:
        output = call(squash, "out", i2h + h2h)
    return output, [output]


@forward_of(rnn.HybridSequentialRNNCell)
def _stack(self: Any, F: Any, inputs: Any, states: Any) -> Step:
    return rnn.HybridSequentialRNNCell.forward(self, inputs, states)


@forward_of(rnn.BidirectionalCell)
def _bidirectional(self: Any, F: Any, inputs: Any, states: Any) -> Step:
    return rnn.BidirectionalCell.forward(self, inputs, states)


@forward_of(rnn.DropoutCell)
@classic
def _dropout(self: Any, F: Any, inputs: Any, states: Any) -> Step:
    if self._rate > 0:
        inputs = _stamped(self, F)("Dropout", "fwd", inputs, p=self._rate, axes=self._axes)
    return inputs, states


@forward_of(rnn.ResidualCell)
def _residual(self: Any, F: Any, inputs: Any, states: Any) -> Step:
    output, states = self.base_cell(inputs, states)
    return in_classic(F.elemwise_add, output, inputs, name=f"t{self._counter}_fwd"), states


def _mask(F: Any, like: Any, rate: float) -> Any:
    return in_classic(lambda x: F.Dropout(F.ones_like(x), p=rate), like)


@forward_of(rnn.ZoneoutCell)
def _zoneout(self: Any, F: Any, inputs: Any, states: Any) -> Step:
    def blend(new: Any, old: Any, rate: float) -> Any:
        return in_classic(F.where, _mask(F, new, rate), new, old) if rate else new

    output, new_states = self.base_cell(inputs, states)
    previous = in_classic(F.zeros_like, output) if self._prev_output is None else self._prev_output
    output = blend(output, previous, self.zoneout_outputs)
    self._prev_output = unwrapped(output)
    pairs = zip(new_states, states, strict=True)
    return output, [blend(new, old, self.zoneout_states) for new, old in pairs]


@forward_of(rnn.VariationalDropoutCell)
def _variational_dropout(self: Any, F: Any, inputs: Any, states: Any) -> Step:
    def with_mask(x: Any, what: str) -> Any:
        return self._with_mask(x, what, functools.partial(_mask, F))

    states = [*(with_mask(x, "drop_states") for x in states[:1]), *states[1:]]
    output, states = self.base_cell(with_mask(inputs, "drop_inputs"), states)
    output = with_mask(output, "drop_outputs")
    for name in self._per_sequence:
        setattr(self, name, unwrapped(getattr(self, name)))
    return output, states


@forward_of(_RNNLayer)
def _fused(
    self: Any, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **kwargs: Any
) -> Any:
    joined = numbered("rnn_param_concat") if is_np(inputs) else None

    def run(inputs: Any, given: Any, lengths: Any, parameters: dict[str, Any]) -> Any:
        def swapped(x: Any) -> Any:
            return F.swapaxes(x, dim1=0, dim2=1) if self._layout == "NTC" else x

        inputs = swapped(inputs)
        if not given:
            like = {"dtype": inputs.dtype, "ctx": inputs.device} if has_array(inputs) else {}
            given = self.begin_state(inputs.shape[1] if like else 0, F.zeros, **like)
        if self._is_flat:
            flat = parameters["rnn_param"]
        else:
            parts = [F.reshape(parameters[name], shape=-1) for name in self._matrices.shapes(0)]
            flat = F._internal._rnn_param_concat(*parts, dim=0, name=joined)
        results = F.RNN(
            inputs,
            flat,
            *(*given, None)[:2],
            sequence_length=lengths,
            use_sequence_length=lengths is not None,
            state_outputs=True,
            **self._settings(),
        )
        return swapped(results[0]), [results[i + 1] for i in range(len(given))]

    given = self._given_states(states, sequence_length)
    output, last = in_classic(run, inputs, given, sequence_length, kwargs)
    return output if states is None else (output, last)
