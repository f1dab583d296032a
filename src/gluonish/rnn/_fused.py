"""The cell that runs all its layers and steps as one ``RNN`` operator."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from gluonish import ndarray as nd, symbol as sym
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
    users_stack_level,
)
from gluonish._ops.nn.recurrent import Architecture
from gluonish.initializer import FusedRNN
from gluonish.rnn._base import (
    Arrays,
    BaseRNNCell,
    RNNParams,
    States,
    Steps,
    Unrolled,
    normalize_sequence,
)
from gluonish.rnn._containers import BidirectionalCell, SequentialRNNCell
from gluonish.rnn._gated import GATE_NAMES, GRUCell, LSTMCell, RNNCell
from gluonish.rnn._modifiers import DropoutCell
from gluonish.symbol import Symbol


class FusedRNNCell(BaseRNNCell):
    """Layers of one kind whose weights are one flat vector. It is the fastest, and can only be unrolled.

    Args:
        num_hidden: the size of each state.
        num_layers: how many layers are stacked.
        mode: ``"lstm"``, ``"gru"``, ``"rnn_tanh"`` or ``"rnn_relu"``.
        bidirectional: whether each layer also reads the sequence backward.
        dropout: the rate between layers.
        get_next_state: whether ``unroll`` gives the last states, or an empty list.
        forget_bias: the first value of the biases of an LSTM's forget gate.
        prefix, params: see ``BaseRNNCell``. The prefix is by default the mode and an underscore.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._num_hidden, self._num_layers = num_hidden, num_layers
        self._mode = check_choice("mode", mode, GATE_NAMES)
        self._bidirectional, self._directions = (
            bidirectional,
            ["l", "r"] if bidirectional else ["l"],
        )
        self._dropout, self._get_next_state = dropout, get_next_state
        init = FusedRNN(None, num_hidden, num_layers, mode, bidirectional, forget_bias)
        self._parameter: Any = self.params.get("parameters", init=init)

    @property
    def _architecture(self) -> Architecture:
        sizes = self._num_hidden, self._num_layers, len(self._directions)
        return Architecture(self._mode, *sizes, None)

    @property
    def state_info(self) -> list[Any]:
        return [{"shape": s, "__layout__": "LNC"} for s in self._architecture.state_shapes(0)]

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATE_NAMES[self._mode]

    def _gate_shapes(self, input_size: int) -> dict[str, tuple[int, ...]]:
        """The shape of each gate's weight or bias by its name, in the order of the flat vector."""
        shapes = {}
        for name, shape in self._architecture.shapes(input_size).items():
            group, _, kind = name.rpartition("_")
            for gate in self._gate_names:
                shapes[f"{self._prefix}{group}{gate}_{kind}"] = (self._num_hidden, *shape[1:])
        return shapes

    def _slice_weights(self, arr: Any, li: int, lh: int) -> Arrays:
        """Views of the flat vector ``arr`` by name, for ``li`` inputs and ``lh`` hidden units."""
        if lh != self._num_hidden or arr.size != self._architecture.size(li):
            raise MXNetAssertionError(
                "these are not the parameters of this FusedRNNCell.", got=f"shape {arr.shape}"
            )
        views, start = {}, 0
        for name, shape in self._gate_shapes(li).items():
            views[name] = arr[start : (start := start + math.prod(shape))].reshape(shape)
        return views

    def unpack_weights(self, args: Mapping[str, Any]) -> Arrays:
        arrays = dict(args)
        flat = arrays.pop(self._parameter.name)
        views = self._slice_weights(
            flat, self._architecture.input_size(flat.size) or 0, self._num_hidden
        )
        return arrays | {name: view.copy() for name, view in views.items()}

    def pack_weights(self, args: Mapping[str, Any]) -> Arrays:
        arrays = dict(args)
        first = arrays[f"{self._prefix}l0_i2h{self._gate_names[0]}_weight"]
        parts = []
        for name, shape in self._gate_shapes(first.shape[1]).items():
            if (part := arrays.pop(name)).shape != shape:
                raise MXNetValueError(
                    f"{name} has the wrong shape.", expected=shape, got=part.shape
                )
            parts.append(part.reshape(-1))
        return arrays | {self._parameter.name: nd.concatenate(parts)}

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        raise UnsupportedError("a FusedRNNCell has no steps.", fix="call unroll(), or unfuse()")

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        self.reset()
        data, axis = normalize_sequence(length, inputs, layout, True)
        if axis not in (0, 1):
            raise MXNetAssertionError("unknown layout.", expected="'NTC' or 'TNC'", got=layout)
        if axis == 1:
            advice = "a FusedRNNCell transposes the layout NTC; TNC is faster."
            warnings.warn(advice, stacklevel=users_stack_level())
            data = sym.swapaxes(data, dim1=0, dim2=1)
        outputs, *states = sym.RNN(
            data,
            self._parameter,
            *self._first_states(begin_state)[: len(self.state_info)],
            state_size=self._num_hidden,
            num_layers=self._num_layers,
            bidirectional=self._bidirectional,
            p=self._dropout,
            state_outputs=self._get_next_state,
            mode=self._mode,
            name=f"{self._prefix}rnn",
            attr={"__layout__": "LNC"} if self._get_next_state else None,
        )
        if axis == 1:
            outputs = sym.swapaxes(outputs, dim1=0, dim2=1)
        return normalize_sequence(length, outputs, layout, merge_outputs)[0], states

    def unfuse(self) -> SequentialRNNCell:
        """The same layers as cells that take single steps, with the same unpacked weights."""
        stack, prefix = SequentialRNNCell(), self._prefix
        for layer in range(self._num_layers):
            if layer and self._dropout > 0:
                stack.add(DropoutCell(self._dropout, prefix=f"{prefix}_dropout{layer - 1}_"))
            cell = self._cell(f"{prefix}l{layer}_")
            if self._bidirectional:
                backward = self._cell(f"{prefix}r{layer}_")
                cell = BidirectionalCell(cell, backward, output_prefix=f"{prefix}bi_l{layer}_")
            stack.add(cell)
        return stack

    def _cell(self, prefix: str) -> BaseRNNCell:
        if self._mode.startswith("rnn_"):
            return RNNCell(self._num_hidden, self._mode.removeprefix("rnn_"), prefix)
        return (LSTMCell if self._mode == "lstm" else GRUCell)(self._num_hidden, prefix)
