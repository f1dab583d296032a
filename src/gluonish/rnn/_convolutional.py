"""Cells whose states are feature maps, and whose products are convolutions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.errors import MXNetAssertionError
from gluonish.rnn._base import BaseRNNCell, RNNParams, States
from gluonish.rnn._gated import GATE_NAMES, gru_step, lstm_step
from gluonish.symbol import Symbol

Pair = tuple[int, int]
_LEAKY = functools.partial(sym.LeakyReLU, act_type="leaky", slope=0.2)


class BaseConvRNNCell(BaseRNNCell):
    """The base of convolutional cells. A subclass defines ``_gate_names`` and ``__call__``.

    Args:
        input_shape: that of one step's input, with any size for the batch.
        num_hidden: the number of channels of each state.
        h2h_kernel, h2h_dilate: of the state's convolution, which keeps its size. The kernel is odd.
        i2h_kernel, i2h_stride, i2h_pad, i2h_dilate: of the input's convolution.
        activation: a name that ``sym.Activation`` knows, or a function of a Symbol and a ``name``.
        prefix, params: see ``BaseRNNCell``.
        conv_layout: the order of the axes of a step.
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Pair,
        h2h_dilate: Pair,
        i2h_kernel: Pair,
        i2h_stride: Pair,
        i2h_pad: Pair,
        i2h_dilate: Pair,
        i2h_weight_initializer: Any,
        h2h_weight_initializer: Any,
        i2h_bias_initializer: Any,
        h2h_bias_initializer: Any,
        activation: Any,
        prefix: str = "",
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        super().__init__(prefix, params)
        if not all(size % 2 for size in h2h_kernel):
            raise MXNetAssertionError("bad h2h_kernel.", expected="odd sizes", got=h2h_kernel)
        self._h2h_kernel, self._h2h_dilate = h2h_kernel, h2h_dilate
        self._h2h_pad = tuple(d * (k // 2) for k, d in zip(h2h_kernel, h2h_dilate, strict=True))
        self._i2h_kernel, self._i2h_stride = i2h_kernel, i2h_stride
        self._i2h_pad, self._i2h_dilate = i2h_pad, i2h_dilate
        self._num_hidden, self._input_shape = num_hidden, input_shape
        self._conv_layout, self._activation = conv_layout, activation
        state = sym.Convolution(sym.var("data"), num_filter=num_hidden, **self._i2h_window)
        self._state_shape = (0, *state.infer_shape(data=input_shape)[1][0][1:])
        self._iW = self.params.get("i2h_weight", init=i2h_weight_initializer)
        self._hW = self.params.get("h2h_weight", init=h2h_weight_initializer)
        self._iB = self.params.get("i2h_bias", init=i2h_bias_initializer)
        self._hB = self.params.get("h2h_bias", init=h2h_bias_initializer)

    @property
    def _i2h_window(self) -> dict[str, Any]:
        return self._window(self._i2h_kernel, self._i2h_stride, self._i2h_pad, self._i2h_dilate)

    def _window(self, kernel: Any, stride: Any, pad: Any, dilate: Any) -> dict[str, Any]:
        layout = self._conv_layout
        return {"kernel": kernel, "stride": stride, "pad": pad, "dilate": dilate, "layout": layout}

    def _state_infos(self, count: int) -> list[Any]:
        return [{"shape": self._state_shape, "__layout__": self._conv_layout} for _ in range(count)]

    @property
    def state_info(self) -> list[Any]:
        return self._state_infos(2)

    def _conv_forward(self, inputs: Symbol, states: States, name: str) -> tuple[Symbol, Symbol]:
        convolve = functools.partial(sym.Convolution, num_filter=self._num_hidden * self._num_gates)
        h2h_window = self._window(self._h2h_kernel, (1, 1), self._h2h_pad, self._h2h_dilate)
        return (
            convolve(inputs, self._iW, self._iB, name=f"{name}i2h", **self._i2h_window),
            convolve(states[0], self._hW, self._hB, name=f"{name}h2h", **h2h_window),
        )

    def _activate(self, x: Symbol, **kwargs: Any) -> Symbol:
        return self._get_activation(x, self._activation, **kwargs)


class _ConvCell(BaseConvRNNCell):
    """The defaults of the three cells. Without a ``prefix``, each takes its ``_default_prefix``."""

    _mode: str
    _default_prefix: str

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Pair = (3, 3),
        h2h_dilate: Pair = (1, 1),
        i2h_kernel: Pair = (3, 3),
        i2h_stride: Pair = (1, 1),
        i2h_pad: Pair = (1, 1),
        i2h_dilate: Pair = (1, 1),
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        activation: Any = _LEAKY,
        prefix: str | None = None,
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        windows = h2h_kernel, h2h_dilate, i2h_kernel, i2h_stride, i2h_pad, i2h_dilate
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        prefix = self._default_prefix if prefix is None else prefix
        rest = activation, prefix, params, conv_layout
        super().__init__(input_shape, num_hidden, *windows, *weights, *biases, *rest)

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATE_NAMES[self._mode]

    @property
    def state_info(self) -> list[Any]:
        return self._state_infos(2 if self._mode == "lstm" else 1)


class ConvRNNCell(_ConvCell):
    """``RNNCell`` with convolutions. ``BaseConvRNNCell`` describes the arguments."""

    _mode, _default_prefix = "rnn_tanh", "ConvRNN_"

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        name = self._next_step()
        i2h, h2h = self._conv_forward(inputs, states, name)
        output = self._activate(i2h + h2h, name=f"{name}out")
        return output, [output]


class ConvLSTMCell(_ConvCell):
    """``LSTMCell`` with convolutions. ``BaseConvRNNCell`` describes the arguments."""

    _mode, _default_prefix = "lstm", "ConvLSTM_"

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        name = self._next_step()
        i2h, h2h = self._conv_forward(inputs, states, name)
        channels = self._conv_layout.find("C")
        return lstm_step(name, i2h + h2h, states[1], self._activate, axis=channels)


class ConvGRUCell(_ConvCell):
    """``GRUCell`` with convolutions. ``BaseConvRNNCell`` describes the arguments."""

    _mode, _default_prefix = "gru", "ConvGRU_"

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        name = self._next_step()
        i2h, h2h = self._conv_forward(inputs, states, name)
        channels = self._conv_layout.find("C")
        axis = {} if channels == 1 else {"axis": channels}
        return gru_step(name, i2h, h2h, states[0], self._activate, **axis)
