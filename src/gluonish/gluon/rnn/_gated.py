"""The plain, LSTM and GRU steps, and the cells that feed them from matrix products."""

from __future__ import annotations

import math
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import check_choice
from gluonish._core.ir.array_type import Shape
from gluonish._ops.nn.activations import ACTIVATIONS
from gluonish.gluon._operands import classic
from gluonish.gluon.nn._common import building, check_counts, deferred, prefix_follows
from gluonish.gluon.rnn import _cell_parts as parts
from gluonish.gluon.rnn._base import HybridRecurrentCell, States


class WeightedCell(HybridRecurrentCell):
    """A cell with a weight and a bias for its input (``i2h``) and for its state (``h2h``)."""

    _gates = 1
    _gate_axis = -1
    _activation: Any
    _recurrent_activation: Any = "sigmoid"

    def _add_weights(self, i2h_shape: Shape, h2h_shape: Shape, *inits: Any) -> None:
        self.i2h_weight = deferred(self, "i2h_weight", i2h_shape, inits[0])
        self.h2h_weight = deferred(self, "h2h_weight", h2h_shape, inits[1])
        self.i2h_bias = deferred(self, "i2h_bias", i2h_shape[:1], inits[2])
        self.h2h_bias = deferred(self, "h2h_bias", h2h_shape[:1], inits[3])

    def _apply_weights(self, side: str, x: Any, weight: Any, bias: Any) -> Any:
        raise NotImplementedError

    def _next_states(self, from_input: Any, from_state: Any, states: States) -> States:
        raise NotImplementedError

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        device, states = inputs.device, self._check_states(states, inputs.shape[0])
        i2h = self.i2h_weight.data(device), self.i2h_bias.data(device)
        h2h = self.h2h_weight.data(device), self.h2h_bias.data(device)
        from_input = self._apply_weights("i2h", inputs, *i2h)
        states = self._next_states(from_input, self._apply_weights("h2h", states[0], *h2h), states)
        return states[0], states

    def _activate(self, x: Any) -> Any:
        return self._get_activation(x, self._activation)

    def _gate(self, x: Any) -> Any:
        return self._get_activation(x, self._recurrent_activation)


def checked_activation(activation: Any) -> Any:
    """Return ``activation`` if it is a block or a function, or the name of one."""
    return (
        activation if callable(activation) else check_choice("activation", activation, ACTIVATIONS)
    )


class PlainStep(WeightedCell):
    """``h = activation(i2h + h2h)``."""

    _hint = "rnn"

    def _next_states(self, from_input: Any, from_state: Any, states: States) -> States:
        return [self._activate(from_input + from_state)]


class LSTMStep(WeightedCell):
    """``c = f * c + i * g`` and ``h = o * activation(c)``, with the gates in the order i, f, g, o."""

    _hint = "lstm"
    _gates = 4

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        (info,) = super().state_info(batch_size)
        return [info, dict(info)]

    def _next_states(self, from_input: Any, from_state: Any, states: States) -> States:
        admit, forget, candidate, emit = np.split(from_input + from_state, 4, self._gate_axis)
        memory = self._gate(forget) * states[1] + self._gate(admit) * self._activate(candidate)
        return [self._gate(emit) * self._activate(memory), memory]


class GRUStep(WeightedCell):
    """``n = activation(i2h + r * h2h)`` and ``h = (1 - z) * n + z * h``, in the order r, z, n."""

    _hint = "gru"
    _gates = 3

    def _next_states(self, from_input: Any, from_state: Any, states: States) -> States:
        x, h = (np.split(terms, 3, self._gate_axis) for terms in (from_input, from_state))
        reset, update = self._gate(x[0] + h[0]), self._gate(x[1] + h[1])
        return [(1 - update) * self._activate(x[2] + reset * h[2]) + update * states[0]]


class _DenseCell(WeightedCell):
    @prefix_follows("input_size")
    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        with building(self):
            check_counts(hidden_size=hidden_size)
            self._activation = checked_activation(activation)
            self._recurrent_activation = checked_activation(recurrent_activation)
        self._hidden_size, self._input_size = hidden_size, input_size
        rows = self._gates * hidden_size
        self._add_weights(
            (rows, input_size),
            (rows, hidden_size),
            i2h_weight_initializer,
            h2h_weight_initializer,
            i2h_bias_initializer,
            h2h_bias_initializer,
        )

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [{"shape": (batch_size, self._hidden_size), "__layout__": "NC"}]

    def infer_shape(self, *args: Any) -> None:
        """Take the number of inputs from ``(inputs, states)``, or from 2.0's ``(0, x, is_bidirect)``."""
        if not isinstance(args[0], int):
            self.i2h_weight.shape = (-1, math.prod(args[0].shape[1:]))
        elif args[0] == 0:  # a later layer of a stack finds out at its first step
            self.i2h_weight.shape = (-1, args[1].shape[-1])

    def _apply_weights(self, side: str, x: Any, weight: Any, bias: Any) -> Any:
        return npx.fully_connected(x, weight, bias, num_hidden=weight.shape[0], no_bias=False)

    def _sizes(self) -> str:
        rows, inputs = self.i2h_weight.shape
        return f"{inputs or None} -> {rows}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._sizes()})"


def _products(cell: _DenseCell, F: Any, inputs: Any, states: States, *parameters: Any) -> list[Any]:
    """``i2h`` and ``h2h``, from the two weights and then the two biases."""
    call, rows = parts.stamped(cell, F), cell._gates * cell._hidden_size
    return [
        call("FullyConnected", "i2h", inputs, *parameters[0::2], num_hidden=rows),
        call("FullyConnected", "h2h", states[0], *parameters[1::2], num_hidden=rows),
    ]


class RNNCell(PlainStep, _DenseCell):
    """An Elman cell: ``h = activation(i2h(x) + h2h(h))``.

    Args:
        activation: a name that ``npx.activation`` knows, or a block.

    Shape:
        A step takes ``(batch, input_size)`` and gives ``(batch, hidden_size)``. The one state is like
        the output.

    Examples:
        >>> cell = rnn.RNNCell(8)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 4)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8), 1)
    """

    @prefix_follows("input_size")
    def __init__(
        self,
        hidden_size: int,
        activation: Any = "tanh",
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        **kwargs: Any,
    ) -> None:
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__(
            hidden_size, *weights, *biases, input_size, activation=activation, **kwargs
        )

    @classic
    def hybrid_forward(
        self,
        F: Any,
        inputs: Any,
        states: States,
        i2h_weight: Any,
        h2h_weight: Any,
        i2h_bias: Any,
        h2h_bias: Any,
    ) -> tuple[Any, States]:
        call = parts.stamped(self, F)
        terms = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
        output = call(
            parts.activate, "out", F, call("elemwise_add", "plus0", *terms), self._activation
        )
        return output, [output]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._sizes()}, {self._activation})"


class LSTMCell(LSTMStep, _DenseCell):
    """A long short-term memory cell, whose states are its output ``h`` and its memory ``c``.

    ``i2h`` and ``h2h`` are products with a bias::

        i, f, g, o = split(i2h(x) + h2h(h), 4)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    Args:
        activation: what stands in for ``tanh``.
        recurrent_activation: what stands in for ``sigmoid``.

    Shape:
        A step takes ``(batch, input_size)`` and gives ``(batch, hidden_size)``. Both states are like
        the output.

    Examples:
        >>> cell = rnn.LSTMCell(8)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 4)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8), 2)
    """

    @classic
    def hybrid_forward(
        self,
        F: Any,
        inputs: Any,
        states: States,
        i2h_weight: Any,
        h2h_weight: Any,
        i2h_bias: Any,
        h2h_bias: Any,
    ) -> tuple[Any, States]:
        call = parts.stamped(self, F)
        terms = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
        gates = parts.gates(self, F, call("elemwise_add", "plus0", *terms), "slice")
        gate, squash = self._recurrent_activation, self._activation
        admit, forget, candidate, emit = (
            call(parts.activate, name, F, x, squash if name == "c" else gate)
            for name, x in zip("ifco", gates, strict=True)
        )
        kept = call("elemwise_mul", "mul0", forget, states[1])
        memory = call("elemwise_add", "state", kept, call("elemwise_mul", "mul1", admit, candidate))
        squashed = call(parts.operator_for(F, squash), "activation0", memory)
        output = call("elemwise_mul", "out", emit, squashed)
        return output, [output, memory]


class GRUCell(GRUStep, _DenseCell):
    """A gated recurrent unit, which applies its reset gate after the recurrent product.

    ``i2h`` and ``h2h`` are products with a bias::

        (r, z, n), (s, t, m) = split(i2h(x), 3), split(h2h(h), 3)
        h = sigmoid(z + t) * h + (1 - sigmoid(z + t)) * tanh(n + sigmoid(r + s) * m)

    Args:
        activation: what stands in for ``tanh``.
        recurrent_activation: what stands in for ``sigmoid``.

    Shape:
        A step takes ``(batch, input_size)`` and gives ``(batch, hidden_size)``. The one state is like
        the output.

    Examples:
        >>> cell = rnn.GRUCell(8)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 4)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8), 1)
    """

    @classic
    def hybrid_forward(
        self,
        F: Any,
        inputs: Any,
        states: States,
        i2h_weight: Any,
        h2h_weight: Any,
        i2h_bias: Any,
        h2h_bias: Any,
    ) -> tuple[Any, States]:
        call, gate = parts.stamped(self, F), parts.operator_for(F, self._recurrent_activation)
        i2h, h2h = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
        x, h = parts.gates(self, F, i2h, "i2h_slice"), parts.gates(self, F, h2h, "h2h_slice")
        reset = call(gate, "r_act", call("elemwise_add", "plus0", x[0], h[0]))
        update = call(gate, "z_act", call("elemwise_add", "plus1", x[1], h[1]))
        total = call("elemwise_add", "plus2", x[2], call("elemwise_mul", "mul0", reset, h[2]))
        candidate = call(parts.operator_for(F, self._activation), "h_act", total)
        share = call("elemwise_sub", "minus0", call("ones_like", "ones_like0", update), update)
        new = call("elemwise_mul", "mul1", share, candidate)
        output = call("elemwise_add", "out", new, call("elemwise_mul", "mul20", update, states[0]))
        return output, [output]


class LSTMPCell(LSTMStep, _DenseCell):
    """An ``LSTMCell`` whose output is projected to ``projection_size`` by ``h2r_weight``.

    Args:
        hidden_size: that of the memory.

    Shape:
        A step takes ``(batch, input_size)`` and gives ``(batch, projection_size)``. The states are that
        output and the memory.

    Examples:
        >>> cell = rnn.LSTMPCell(8, projection_size=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 4)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 3), 2)
    """

    _hint = "lstmp"

    @prefix_follows("input_size")
    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        h2r_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        **kwargs: Any,
    ) -> None:
        with building(self):
            check_counts(projection_size=projection_size)
        self._projection_size = projection_size
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__(hidden_size, *weights, *biases, input_size, **kwargs)
        shape = (projection_size, hidden_size)
        self.h2r_weight = deferred(self, "h2r_weight", shape, h2r_weight_initializer)
        self._name_last(self.i2h_bias, self.h2h_bias)

    def _add_weights(self, i2h_shape: Shape, h2h_shape: Shape, *inits: Any) -> None:
        super()._add_weights(i2h_shape, (h2h_shape[0], self._projection_size), *inits)

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        output, memory = super().state_info(batch_size)
        return [{**output, "shape": (batch_size, self._projection_size)}, memory]

    def _next_states(self, from_input: Any, from_state: Any, states: States) -> States:
        output, memory = super()._next_states(from_input, from_state, states)
        weight, size = self.h2r_weight.data(output.device), self._projection_size
        return [npx.fully_connected(output, weight, None, num_hidden=size, no_bias=True), memory]

    @classic
    def hybrid_forward(
        self,
        F: Any,
        inputs: Any,
        states: States,
        i2h_weight: Any,
        h2h_weight: Any,
        h2r_weight: Any,
        i2h_bias: Any,
        h2h_bias: Any,
    ) -> tuple[Any, States]:
        i2h, h2h = _products(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
        squash = parts.operator_for(F, self._activation)
        gates = parts.gates(self, F, i2h + h2h, "slice")
        hidden, memory = parts.contrib_lstm(self, F, gates, states[1], squash, "hidden")
        options = {"num_hidden": self._projection_size, "no_bias": True}
        output = parts.stamped(self, F)("FullyConnected", "out", hidden, h2r_weight, **options)
        return output, [output, memory]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._sizes()} -> {self._projection_size})"
