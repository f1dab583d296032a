"""The plain, LSTM and GRU cells, and their steps, which the convolutional cells take too."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from gluonish import symbol as sym
from gluonish.initializer import LSTMBias
from gluonish.rnn._base import BaseRNNCell, RNNParams, States
from gluonish.symbol import Symbol

GATE_NAMES = {
    "rnn_relu": ("",),
    "rnn_tanh": ("",),
    "lstm": ("_i", "_f", "_c", "_o"),
    "gru": ("_r", "_z", "_o"),
}
_sigmoid = functools.partial(sym.Activation, act_type="sigmoid")
_tanh = functools.partial(sym.Activation, act_type="tanh")


def lstm_step(
    name: str, total: Symbol, memory: Symbol, squash: Callable[..., Symbol], **axis: int
) -> tuple[Symbol, States]:
    """An LSTM's output and states, from the sum of its two products."""
    gates = sym.SliceChannel(total, num_outputs=4, name=f"{name}slice", **axis)
    admit, forget, candidate, emit = (
        (squash if letter == "c" else _sigmoid)(x, name=name + letter)
        for letter, x in zip("ifco", gates, strict=True)
    )
    memory = sym.elemwise_add(forget * memory, admit * candidate, name=f"{name}state")
    output = sym.elemwise_mul(emit, squash(memory), name=f"{name}out")
    return output, [output, memory]


def gru_step(
    name: str, i2h: Symbol, h2h: Symbol, state: Symbol, squash: Callable[..., Symbol], **axis: int
) -> tuple[Symbol, States]:
    """A GRU's output and states, from its two products."""
    x = sym.SliceChannel(i2h, num_outputs=3, name=f"{name}_i2h_slice", **axis)
    h = sym.SliceChannel(h2h, num_outputs=3, name=f"{name}_h2h_slice", **axis)
    reset = _sigmoid(x[0] + h[0], name=f"{name}_r_act")
    update = _sigmoid(x[1] + h[1], name=f"{name}_z_act")
    candidate = squash(x[2] + reset * h[2], name=f"{name}_h_act")
    output = sym.elemwise_add((1.0 - update) * candidate, update * state, name=f"{name}out")
    return output, [output]


class _DenseCell(BaseRNNCell):
    """A cell that multiplies its input and its first state by a matrix each."""

    _mode = "rnn_tanh"

    def __init__(
        self, num_hidden: int, prefix: str, params: RNNParams | None, bias_init: Any = None
    ) -> None:
        super().__init__(prefix, params)
        self._num_hidden = num_hidden
        self._iW = self.params.get("i2h_weight")
        self._iB = self.params.get("i2h_bias", init=bias_init)
        self._hW, self._hB = self.params.get("h2h_weight"), self.params.get("h2h_bias")

    @property
    def state_info(self) -> list[Any]:
        count = 2 if self._mode == "lstm" else 1
        return [{"shape": (0, self._num_hidden), "__layout__": "NC"} for _ in range(count)]

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATE_NAMES[self._mode]

    def _products(self, inputs: Symbol, states: States, name: str) -> tuple[Symbol, Symbol]:
        size = self._num_hidden * len(GATE_NAMES[self._mode])
        return (
            sym.FullyConnected(inputs, self._iW, self._iB, num_hidden=size, name=f"{name}i2h"),
            sym.FullyConnected(states[0], self._hW, self._hB, num_hidden=size, name=f"{name}h2h"),
        )


class RNNCell(_DenseCell):
    """An Elman cell: ``activation(W x + b + U h + c)``.

    Args:
        num_hidden: the size of its output, which is its state.
        activation: a name that ``sym.Activation`` knows, or a function of a Symbol and a ``name``.
        prefix, params: see ``BaseRNNCell``.
    """

    def __init__(
        self,
        num_hidden: int,
        activation: Any = "tanh",
        prefix: str = "rnn_",
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(num_hidden, prefix, params)
        self._activation = activation

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        name = self._next_step()
        i2h, h2h = self._products(inputs, states, name)
        output = self._get_activation(i2h + h2h, self._activation, name=f"{name}out")
        return output, [output]


class LSTMCell(_DenseCell):
    """A long short-term memory cell, whose states are its output and its memory.

    Args:
        num_hidden: the size of each state.
        prefix, params: see ``BaseRNNCell``.
        forget_bias: the first value of the forget gate's part of ``i2h_bias``.
    """

    _mode = "lstm"

    def __init__(
        self,
        num_hidden: int,
        prefix: str = "lstm_",
        params: RNNParams | None = None,
        forget_bias: float = 1.0,
    ) -> None:
        super().__init__(num_hidden, prefix, params, LSTMBias(forget_bias=forget_bias))

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        name = self._next_step()
        i2h, h2h = self._products(inputs, states, name)
        return lstm_step(name, i2h + h2h, states[1], _tanh)


class GRUCell(_DenseCell):
    """A gated recurrent unit, whose reset gate applies after the state's product.

    Args:
        num_hidden: the size of its output, which is its state.
        prefix, params: see ``BaseRNNCell``.
    """

    _mode = "gru"

    def __init__(
        self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None
    ) -> None:
        super().__init__(num_hidden, prefix, params)

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        name = self._next_step()
        return gru_step(name, *self._products(inputs, states, f"{name}_"), states[0], _tanh)
