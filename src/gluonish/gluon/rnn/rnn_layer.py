"""Fused recurrent layers, which take a whole sequence in one operator."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable
from typing import Any

import numpy as onp

from gluonish import initializer, numpy as np, numpy_extension as npx
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import recurrent
from gluonish._ops.nn.dropping import check_rate
from gluonish.gluon._operands import has_array, in_classic, is_np, namespace_of, numbered
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building, deferred
from gluonish.gluon.parameter import Parameter
from gluonish.gluon.rnn import _sequences as sequences
from gluonish.gluon.rnn._containers import BidirectionalCell, HybridSequentialRNNCell
from gluonish.gluon.rnn._gated import GRUCell, LSTMCell, RNNCell
from gluonish.gluon.rnn._modifiers import DropoutCell

__all__ = ["GRU", "LSTM", "RNN"]

_ARGUMENTS = """
num_layers: how many are stacked.
layout: ``"TNC"`` or ``"NTC"``: the order of steps, samples and features.
dropout: the rate between layers, in training.
bidirectional: also run from the last step to the first, and append that output.
**kwargs: ``use_sequence_length``, and 1.x's ``prefix`` and ``params``.
"""


class _RNNLayer(HybridBlock):
    """What the fused layers share.

    In 2.0 a layer has one flat ``rnn_param``. In 1.9 it has a parameter for each matrix, such as
    ``l0_i2h_weight`` and ``r1_h2h_bias``. The dialect in force when it is built decides.
    """

    _gates = 1

    def __init__(
        self,
        mode: str,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        inits: tuple[Any, ...],
        dtype: DTypeLike,
        projection_size: int | None = None,
        clipping: tuple[float | None, float | None, bool] = (None, None, False),
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._mode, self._hidden_size, self._num_layers = mode, hidden_size, num_layers
        self._dropout, self._dir = dropout, 2 if bidirectional else 1
        self._input_size, self._projection_size = input_size, projection_size or None
        self._lstm_state_clip_min, self._lstm_state_clip_max, self._lstm_state_clip_nan = clipping
        self._dtype, self._use_sequence_length = dtype, use_sequence_length
        self._matrices = recurrent.Architecture(
            mode, hidden_size, num_layers, self._dir, self._projection_size
        )
        with building(self):
            self._layout = check_choice("layout", layout, ("TNC", "NTC"), MXNetAssertionError)
            self._matrices.checked()
            check_rate(dropout)
            recurrent.check_clipping(mode, *clipping[:2])

        kinds = "i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight"
        self._is_flat = not is_legacy()
        if self._is_flat:
            init = initializer.RNNFused(
                mode, num_layers, hidden_size, bidirectional, self._projection_size, *inits
            )
            size = self._matrices.size(input_size) if input_size > 0 else -1
            self.rnn_param = deferred(self, "rnn_param", (size,), init, dtype=dtype)
        else:
            shapes = self._matrices.shapes(input_size)
            for layer, side, kind in itertools.product(range(num_layers), "lr", kinds):
                if (name := f"{side}{layer}_{kind}") in shapes:
                    init = inits[kinds.index(kind)]
                    setattr(self, name, deferred(self, name, shapes[name], init, dtype=dtype))

    def infer_shape(self, inputs: Any, *args: Any) -> None:
        recurrent.check_sequence(inputs)
        self._input_size = inputs.shape[2]
        if self._is_flat:
            self.rnn_param.shape = (self._matrices.size(self._input_size),)
        else:
            for name, shape in self._matrices.shapes(self._input_size).items():
                getattr(self, name).shape = shape

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """For each state, a dict of its ``shape``, ``__layout__`` and ``dtype``."""
        shapes = self._matrices.state_shapes(batch_size)
        return [{"shape": shape, "__layout__": "LNC", "dtype": self._dtype} for shape in shapes]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        """The first states: zeros, or ``func(shape=..., **kwargs)``. ``device=`` says where."""
        infos = self.state_info(batch_size)
        names = (f"{self._prefix}h0_{i}" for i in range(len(infos)))
        return sequences.new_states(infos, names, func, self._dtype, kwargs)

    def __call__(self, inputs: Any, states: Any = None, sequence_length: Any = None) -> Any:
        """The output; or, if ``states`` are given, the output and the list of the last states."""
        if states is None and not has_array(inputs):  # 1.9 names these outside the layer's scope
            zeros = self.begin_state(0, namespace_of(inputs).zeros)
            return self(inputs, zeros, sequence_length)[0]
        if sequence_length is None:
            return super().__call__(inputs, states)
        return super().__call__(inputs, states, sequence_length)

    def _given_states(self, states: Any, sequence_length: Any) -> list[Any]:
        """The states as a list, once the arguments are known to suit the layer."""
        if (sequence_length is not None) != bool(self._use_sequence_length):
            raise MXNetAssertionError(
                "sequence_length and use_sequence_length=True go together.",
                fix="build the layer with that flag and call layer(x, states, lengths), or do neither",
            )
        given = [] if states is None else [states] if sequences.is_merged(states) else list(states)
        if states is not None and len(given) != len(self.state_info()):
            expected = f"a list of {len(self.state_info())}, as from begin_state"
            raise MXNetValueError("bad recurrent state.", expected=expected, got=len(given))
        return given

    def _settings(self) -> dict[str, Any]:
        """The operator's arguments."""
        return {
            "mode": self._mode,
            "state_size": self._hidden_size,
            "num_layers": self._num_layers,
            "bidirectional": self._dir == 2,
            "p": self._dropout,
            "projection_size": self._projection_size,
            "lstm_state_clip_min": self._lstm_state_clip_min,
            "lstm_state_clip_max": self._lstm_state_clip_max,
            "lstm_state_clip_nan": self._lstm_state_clip_nan,
        }

    def forward(self, inputs: Any, states: Any = None, sequence_length: Any = None) -> Any:
        given = self._given_states(states, sequence_length)
        recurrent.check_sequence(inputs)
        state, state_cell = (*given, None, None)[:2]
        results = npx.rnn(
            self._swapped(inputs),
            self._flat_parameters(inputs.device),
            state,
            state_cell,
            sequence_length,
            state_outputs=states is not None,
            **self._settings(),
        )
        return (
            self._swapped(results) if states is None else (self._swapped(results[0]), results[1:])
        )

    def hybrid_forward(  # type: ignore[override]
        self, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **kwargs: Any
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

    def _swapped(self, x: Any) -> Any:
        return np.swapaxes(x, 0, 1) if self._layout == "NTC" else x

    def _flat_parameters(self, device: Any) -> Any:
        if self._is_flat:
            return self.rnn_param.data(device)
        names = self._matrices.shapes(0)
        return invoke(recurrent.pack, *(getattr(self, name).data(device) for name in names))

    def _unfuse(self) -> HybridSequentialRNNCell:
        """A stack of cells that computes the same with these very parameters, as 1.9 has it."""
        clips = (self._lstm_state_clip_min, self._lstm_state_clip_max) != (None, None)
        if self._is_flat or self._projection_size or clips:
            raise MXNetAssertionError(
                "only a layer of the 1.9 dialect without projection or clipping can be unfused."
            )
        kind: Any = {"lstm": LSTMCell, "gru": GRUCell}.get(self._mode) or functools.partial(
            RNNCell, activation=self._mode.removeprefix("rnn_")
        )
        stack = HybridSequentialRNNCell(prefix=self.prefix, params=self.params)
        with stack.name_scope():
            for layer in range(self._num_layers):
                if layer and self._dropout > 0:
                    stack.add(DropoutCell(self._dropout))
                inputs = self._hidden_size * self._dir if layer else self._input_size
                cells = [
                    kind(self._hidden_size, input_size=inputs, prefix=f"{side}{layer}_")
                    for side in "lr"[: self._dir]
                ]
                stack.add(BidirectionalCell(*cells) if self._dir == 2 else cells[0])
        return stack

    def _saved_name(self, name: str) -> str:
        """The key under which 1.9 saves a matrix: that of the stack of cells that it once had."""
        found = re.fullmatch(r"([lr])(\d+)_(\w+)", name)
        if not found:
            return name
        side, layer, kind = found.groups()
        return f"_unfused.{layer}.{f'{side}_cell.' if self._dir == 2 else ''}{kind}"

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        found, prefix = super()._collect_params_with_prefix(), prefix and f"{prefix}."
        return {prefix + self._saved_name(name): parameter for name, parameter in found.items()}

    def _convert_saved(self, prefix: str, arrays: dict[str, Any]) -> None:
        """Turn what the other dialect saved for this layer, under ``prefix``, into this one's layout."""
        by_path = prefix[-1:] in ("", ".") and f"{prefix}l0_i2h_weight" not in arrays
        keys = {
            name: prefix + (self._saved_name(name) if by_path else name)
            for name in self._matrices.shapes(0)
        }
        flat_key = f"{prefix}rnn_param"
        if self._is_flat and flat_key not in arrays and all(key in arrays for key in keys.values()):
            shapes = {name: arrays[key].shape for name, key in keys.items()}
            if shapes == self._matrices.shapes(shapes["l0_i2h_weight"][-1]):
                parts = [arrays.pop(key)._host() for key in keys.values()]
                arrays[flat_key] = adopt(onp.concatenate(parts, axis=None), CPU)
        elif not self._is_flat and flat_key in arrays and not arrays.keys() & keys.values():
            inputs = self._matrices.input_size(arrays[flat_key].size)
            if inputs is not None:
                matrices = self._matrices.unpack(
                    arrays.pop(flat_key)._host().ravel(), inputs, onp.split
                )
                arrays.update({keys[name]: adopt(part, CPU) for name, part in matrices.items()})

    def __repr__(self) -> str:
        if self._is_flat:
            inputs = self._matrices.input_size(self.rnn_param.shape[0])
        else:
            inputs = max(self._reg_params["l0_i2h_weight"].shape[1], 0)
        parts = [f"{inputs or None} -> {self._hidden_size}", self._layout]
        parts += [f"num_layers={self._num_layers}"] * (self._num_layers != 1)
        parts += [f"dropout={self._dropout}"] * (self._dropout != 0)
        parts += ["bidirectional"] * (self._dir == 2)
        return f"{type(self).__name__}({', '.join(parts)})"


class RNN(_RNNLayer):
    """Layers of ``h = activation(i2h(x) + h2h(h))``, where those are products with a bias.

    ``layer(x)`` gives the output, and ``layer(x, states)`` gives ``(output, states)``. A layer built
    with ``use_sequence_length=True`` takes each sample's number of real steps as a third argument.

    Args:
        activation: ``"relu"`` or ``"tanh"``.

    Shape:
        ``(steps, batch, input_size)`` to ``(steps, batch, directions * hidden_size)``; in layout
        ``"NTC"`` the first two change places. A state is
        ``(num_layers * directions, batch, hidden_size)`` in either.

    Examples:
        >>> layer = rnn.RNN(8, num_layers=2, bidirectional=True)
        >>> layer.initialize()
        >>> output, states = layer(np.ones((5, 3, 4)), layer.begin_state(3))
        >>> output.shape, [state.shape for state in states]
        ((5, 3, 16), [(4, 3, 8)])
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        with building(self):
            mode = f"rnn_{check_choice('activation', activation, ('relu', 'tanh'))}"
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = *weights, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        super().__init__(mode, *shape, inits, dtype, **kwargs)


class LSTM(_RNNLayer):
    """Layers of long short-term memory, whose states are the output ``h`` and the memory ``c``.

    ``i2h`` and ``h2h`` are products with a bias::

        i, f, g, o = split(i2h(x) + h2h(h), 4)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    ``layer(x)`` gives the output, and ``layer(x, states)`` gives ``(output, states)``. A layer built
    with ``use_sequence_length=True`` takes each sample's number of real steps as a third argument.

    Args:
        state_clip_min, state_clip_max: bounds on the memory at each step.
        state_clip_nan: also replace a NaN in the memory by a bound.

    Shape:
        ``(steps, batch, input_size)`` to ``(steps, batch, directions * hidden_size)``; in layout
        ``"NTC"`` the first two change places. A state is
        ``(num_layers * directions, batch, hidden_size)`` in either.

    Examples:
        >>> layer = rnn.LSTM(8, num_layers=2, bidirectional=True)
        >>> layer.initialize()
        >>> output, states = layer(np.ones((5, 3, 4)), layer.begin_state(3))
        >>> output.shape, [state.shape for state in states]
        ((5, 3, 16), [(4, 3, 8), (4, 3, 8)])
    """

    _gates = 4

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = *weights, i2h_bias_initializer, h2h_bias_initializer, h2r_weight_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        clipping = state_clip_min, state_clip_max, state_clip_nan
        super().__init__("lstm", *shape, inits, dtype, projection_size, clipping, **kwargs)


class GRU(_RNNLayer):
    """Layers of gated recurrent units.

    ``i2h`` and ``h2h`` are products with a bias::

        (r, z, n), (s, t, m) = split(i2h(x), 3), split(h2h(h), 3)
        h = sigmoid(z + t) * h + (1 - sigmoid(z + t)) * tanh(n + sigmoid(r + s) * m)

    ``layer(x)`` gives the output, and ``layer(x, states)`` gives ``(output, states)``. A layer built
    with ``use_sequence_length=True`` takes each sample's number of real steps as a third argument.

    Shape:
        ``(steps, batch, input_size)`` to ``(steps, batch, directions * hidden_size)``; in layout
        ``"NTC"`` the first two change places. A state is
        ``(num_layers * directions, batch, hidden_size)`` in either.

    Examples:
        >>> layer = rnn.GRU(8, num_layers=2, bidirectional=True)
        >>> layer.initialize()
        >>> output, states = layer(np.ones((5, 3, 4)), layer.begin_state(3))
        >>> output.shape, [state.shape for state in states]
        ((5, 3, 16), [(4, 3, 8)])
    """

    _gates = 3

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = *weights, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        super().__init__("gru", *shape, inits, dtype, **kwargs)
