"""Recurrent cells whose inputs and states are signals, images or volumes."""

from __future__ import annotations

import functools
from typing import Any

from gluonish import numpy_extension as npx
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._core.ir.array_type import ShapeLike, as_shape
from gluonish.gluon._operands import classic
from gluonish.gluon.nn import _windows as windows
from gluonish.gluon.nn._common import building, check_counts, prefix_follows
from gluonish.gluon.rnn import _cell_parts as parts
from gluonish.gluon.rnn._base import States
from gluonish.gluon.rnn._gated import GRUStep, LSTMStep, PlainStep, WeightedCell, checked_activation

__all__ = [
    "Conv1DGRUCell",
    "Conv1DLSTMCell",
    "Conv1DRNNCell",
    "Conv2DGRUCell",
    "Conv2DLSTMCell",
    "Conv2DRNNCell",
    "Conv3DGRUCell",
    "Conv3DLSTMCell",
    "Conv3DRNNCell",
]

_IMPLIED = ("no_bias", "num_group")  # 1.9's nodes leave these out

_ARGUMENTS = """
input_shape: that of one step of one sample, in the order of ``conv_layout``.
hidden_channels: the channels of the output and of each state.
i2h_kernel, i2h_pad, i2h_dilate: the kernel, padding and dilation of the input's convolution.
h2h_kernel, h2h_dilate: those of the state's. Its kernel must be odd, and its padding keeps the size.
conv_layout: such as ``"NCHW"`` or ``"NHWC"``; by default channels come first.
activation: a name that ``npx.activation`` knows, or a block.
"""


class _ConvCell(WeightedCell):
    _rank: int

    @prefix_follows("activation")
    def __init__(
        self,
        input_shape: ShapeLike,
        hidden_channels: int,
        i2h_kernel: ShapeLike,
        h2h_kernel: ShapeLike,
        i2h_pad: ShapeLike = 0,
        i2h_dilate: ShapeLike = 1,
        h2h_dilate: ShapeLike = 1,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        conv_layout: str | None = None,
        activation: Any = "tanh",
        **kwargs: Any,
    ) -> None:
        """
        Args:
            input_shape: the shape of one sample at one step, in the order of ``conv_layout``.
            hidden_channels: the number of channels of the states, whose other sizes are those that
                the input's convolution gives.
            i2h_kernel, i2h_pad, i2h_dilate: that convolution; one number, or one for each axis.
            h2h_kernel, h2h_dilate: the state's convolution, whose kernel must be odd.
            conv_layout: channels first, as in ``"NCHW"``, which is the default, or last.
            activation: a name that ``npx.activation`` knows, or a block.
        """
        super().__init__(**kwargs)
        rank = self._rank
        self._conv_layout = layout = conv_layout or "NC" + "DHW"[-rank:]
        self._hidden_channels, self._input_shape = hidden_channels, input_shape

        def convolution(kernel: ShapeLike, pad: ShapeLike, dilate: ShapeLike) -> dict[str, Any]:
            channels = self._gates * hidden_channels
            return windows.convolution_kwargs(
                rank, channels, kernel, 1, pad, dilate, 1, layout, True
            )

        with building(self):
            check_counts(hidden_channels=hidden_channels)
            self._activation = checked_activation(activation)
            i2h, h2h = (
                convolution(i2h_kernel, i2h_pad, i2h_dilate),
                convolution(h2h_kernel, 0, h2h_dilate),
            )
            if any(size % 2 == 0 for size in h2h["kernel"]):
                raise MXNetAssertionError("bad h2h_kernel.", expected="odd sizes", got=h2h_kernel)
            h2h["pad"] = tuple(reach // 2 for reach in _reaches(h2h))
            self._convolutions = {"i2h": i2h, "h2h": h2h}
            self._gate_axis = layout.index("C")
            self._in_channels, self._state_shape = self._shapes(as_shape(input_shape))
        self._add_weights(
            windows.weight_shape(i2h, self._in_channels),
            windows.weight_shape(h2h, hidden_channels),
            i2h_weight_initializer,
            h2h_weight_initializer,
            i2h_bias_initializer,
            h2h_bias_initializer,
        )

    def _alias(self) -> str:
        return f"conv_{self._hint}"

    def _shapes(self, input_shape: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
        """The number of input channels, and the shape of one sample's state."""
        sizes, i2h = list(input_shape), self._convolutions["i2h"]
        if len(sizes) == self._rank + 1:
            channels = sizes.pop(self._gate_axis - 1)
            changes = zip(sizes, i2h["pad"], _reaches(i2h), strict=True)
            sizes = [size + 2 * pad - reach for size, pad, reach in changes]
            if min(sizes) > 0:
                sizes.insert(self._gate_axis - 1, self._hidden_channels)
                return channels, tuple(sizes)
        expected = f"the sizes of {self._conv_layout[1:]}, with room for i2h_kernel"
        raise MXNetAssertionError("bad input_shape.", expected=expected, got=input_shape)

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [{"shape": (batch_size, *self._state_shape), "__layout__": self._conv_layout}]

    def infer_shape(self, *args: Any) -> None:
        """Take the number of channels from the first step, if ``input_shape`` has 0 for it."""
        if not isinstance(args[0], int):
            windows.settle_weight(self.i2h_weight, self._convolutions["i2h"], args[0])

    def _apply_weights(self, side: str, x: Any, weight: Any, bias: Any) -> Any:
        return npx.convolution(x, weight, bias, **self._convolutions[side])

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
        def convolved(side: str, *operands: Any) -> Any:
            options = {k: v for k, v in self._convolutions[side].items() if k not in _IMPLIED}
            return call("Convolution", side, *operands, **options)

        def gates(x: Any, name: str) -> list[Any]:
            return parts.gates(self, F, x, name, axis=self._gate_axis)

        call, squash = (
            parts.stamped(self, F),
            functools.partial(parts.activate, F, activation=self._activation),
        )
        i2h = convolved("i2h", inputs, i2h_weight, i2h_bias)
        h2h = convolved("h2h", states[0], h2h_weight, h2h_bias)
        if isinstance(self, LSTMStep):
            terms = gates(i2h + h2h, "slice")
            output, memory = parts.contrib_lstm(self, F, terms, states[1], squash, "out")
            return output, [output, memory]
        if isinstance(self, GRUStep):
            gate = parts.operator_for(F, self._recurrent_activation)
            x, h = gates(i2h, "i2h_slice"), gates(h2h, "h2h_slice")
            reset, update = call(gate, "r_act", x[0] + h[0]), call(gate, "z_act", x[1] + h[1])
            candidate = call(squash, "h_act", x[2] + reset * h[2])
            output = call("elemwise_add", "out", (1.0 - update) * candidate, update * states[0])
        else:
            output = call(squash, "out", i2h + h2h)
        return output, [output]

    def __repr__(self) -> str:
        sizes = f"{self._in_channels or None} -> {self._gates * self._hidden_channels}"
        return f"{type(self).__name__}({sizes}, {self._activation}, {self._conv_layout})"


def _reaches(convolution: dict[str, Any]) -> list[int]:
    """By how much an unpadded convolution shortens each axis."""
    return [(k - 1) * d for k, d in zip(convolution["kernel"], convolution["dilate"], strict=True)]


class Conv1DRNNCell(PlainStep, _ConvCell):
    """An ``RNNCell`` over signals, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv1DRNNCell((3, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4), 1)
    """

    _rank = 1


class Conv2DRNNCell(PlainStep, _ConvCell):
    """An ``RNNCell`` over images, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv2DRNNCell((3, 6, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4, 4), 1)
    """

    _rank = 2


class Conv3DRNNCell(PlainStep, _ConvCell):
    """An ``RNNCell`` over volumes, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv3DRNNCell((3, 6, 6, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6, 6, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4, 4, 4), 1)
    """

    _rank = 3


class Conv1DLSTMCell(LSTMStep, _ConvCell):
    """An ``LSTMCell`` over signals, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv1DLSTMCell((3, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4), 2)
    """

    _rank = 1


class Conv2DLSTMCell(LSTMStep, _ConvCell):
    """An ``LSTMCell`` over images, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv2DLSTMCell((3, 6, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4, 4), 2)
    """

    _rank = 2


class Conv3DLSTMCell(LSTMStep, _ConvCell):
    """An ``LSTMCell`` over volumes, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv3DLSTMCell((3, 6, 6, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6, 6, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4, 4, 4), 2)
    """

    _rank = 3


class Conv1DGRUCell(GRUStep, _ConvCell):
    """A ``GRUCell`` over signals, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv1DGRUCell((3, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4), 1)
    """

    _rank = 1


class Conv2DGRUCell(GRUStep, _ConvCell):
    """A ``GRUCell`` over images, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv2DGRUCell((3, 6, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4, 4), 1)
    """

    _rank = 2


class Conv3DGRUCell(GRUStep, _ConvCell):
    """A ``GRUCell`` over volumes, with convolutions in place of its matrix products.

    Shape:
        A step takes ``(batch, *input_shape)``. The output and the states have ``hidden_channels``, and
        the size that the input's convolution gives.

    Examples:
        >>> cell = rnn.Conv3DGRUCell((3, 6, 6, 6), 8, i2h_kernel=3, h2h_kernel=3)
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 3, 6, 6, 6)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8, 4, 4, 4), 1)
    """

    _rank = 3
