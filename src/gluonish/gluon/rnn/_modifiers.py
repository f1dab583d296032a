"""Cells that change what another cell does, and dropout as a cell."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._ops.nn.dropping import check_rate
from gluonish.gluon._operands import classic, has_array, in_classic, unwrapped
from gluonish.gluon.block._names import ours
from gluonish.gluon.nn._common import building
from gluonish.gluon.rnn import _cell_parts as parts, _sequences as sequences
from gluonish.gluon.rnn._base import HybridRecurrentCell, OuterCell, States, check_cell
from gluonish.gluon.rnn._symbol_sequences import Timeline


def _dropped(x: Any, rate: float, axes: Any = ()) -> Any:
    return npx.dropout(x, p=rate, axes=axes) if rate else x


def _mask(like: Any, rate: float) -> Any:
    """In training, 0 with probability ``rate`` and else ``1 / (1 - rate)``; otherwise all ones."""
    return npx.dropout(np.ones_like(like), p=rate)


def _classic_mask(F: Any, like: Any, rate: float) -> Any:
    return in_classic(lambda x: F.Dropout(F.ones_like(x), p=rate), like)


class DropoutCell(HybridRecurrentCell):
    """Dropout as a cell without states, to go between the cells of a stack.

    Args:
        rate: the probability that an element is zeroed in training.
        axes: the axes along which one mask is shared; those of the whole sequence, if ``unroll`` is
            given one array.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> output, states = rnn.DropoutCell(0.5)(np.ones((1, 2)), [])
        >>> print(output, states)
        [[1. 1.]] []
    """

    _hint = "dropout"

    def __init__(
        self, rate: float, axes: Any = (), prefix: str | None = None, params: Any = None
    ) -> None:
        super().__init__(prefix, params)
        with building(self):
            self._rate, self._axes = check_rate(rate), axes

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return []

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        return _dropped(inputs, self._rate, self._axes), states

    @classic
    def hybrid_forward(self, F: Any, inputs: Any, states: States) -> tuple[Any, States]:
        if self._rate > 0:
            inputs = parts.stamped(self, F)("Dropout", "fwd", inputs, p=self._rate, axes=self._axes)
        return inputs, states

    def _unroll(self, inputs: Any, states: States, layout: str, lengths: Any) -> tuple[Any, States]:
        axis, is_merged = layout.index("T"), sequences.is_merged(inputs)
        outputs = self(inputs, states)[0] if is_merged else [self(x, states)[0] for x in inputs]
        return sequences.arranged(sequences.masked(outputs, axis, lengths), axis, is_merged), states

    def _unroll_symbols(
        self, time: Timeline, inputs: Any, states: States, merge: bool | None
    ) -> tuple[Any, States]:
        if not sequences.is_merged(inputs) and not merge:
            return super()._unroll_symbols(time, inputs, states, merge)
        outputs, states = self.hybrid_forward(time.F, time.merged(inputs), states)
        # 1.9's graph has no mask here, but a trace must give what the arrays would.
        return time.masked(outputs) if has_array(outputs) else outputs, states

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"


class ModifierCell(OuterCell, HybridRecurrentCell):
    """The base of cells that wrap ``base_cell``, with its parameters and its states.

    Shape:
        Those of ``base_cell``.

    Examples:
        >>> class Doubled(rnn.ModifierCell):
        ...     def forward(self, inputs, states):
        ...         output, states = self.base_cell(inputs, states)
        ...         return 2 * output, states
        >>> cell = Doubled(rnn.GRUCell(8))
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 4)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 8), 1)
    """

    _per_sequence: tuple[str, ...] = ()  # attributes that hold an array from one step to the next

    def __init__(self, base_cell: Any) -> None:
        with building(self):
            check_cell(base_cell)
            if base_cell._modified:
                fix = "wrap that modifier instead"
                raise MXNetAssertionError("the cell is inside another modifier already.", fix=fix)
        with ours():
            super().__init__(prefix=f"{base_cell._prefix}{self._alias()}")
        base_cell._modified = True
        self.base_cell = base_cell

    def reset(self) -> None:
        super().reset()
        vars(self).update(dict.fromkeys(self._per_sequence))

    def __getstate__(self) -> dict[str, Any]:
        # A copy starts a new sequence, since arrays that were kept in a trace have no values.
        return {**vars(self), **dict.fromkeys(self._per_sequence)}

    @property
    def params(self) -> Any:
        """The base cell's own parameters."""
        return self.base_cell.params if "base_cell" in vars(self) else super().params

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return self.base_cell.state_info(batch_size)

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> States:
        self._check_unmodified()
        return self.base_cell._begin_state_within(batch_size, func, kwargs)

    def _unroll_base(self, inputs: Any, states: States, layout: str, lengths: Any) -> Any:
        length = sequences.length(inputs, layout)
        return self.base_cell.unroll(length, inputs, states, layout, None, lengths)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"


class ResidualCell(ModifierCell):
    """Adds a cell's input to its output.

    Shape:
        Those of ``base_cell``, whose output must be like its input.

    Examples:
        >>> cell = rnn.ResidualCell(rnn.GRUCell(4))
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 4)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 4), 1)
    """

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        output, states = self.base_cell(inputs, states)
        return output + inputs, states

    def hybrid_forward(self, F: Any, inputs: Any, states: States) -> tuple[Any, States]:
        output, states = self.base_cell(inputs, states)
        return in_classic(F.elemwise_add, output, inputs, name=f"t{self._counter}_fwd"), states

    def _unroll(self, inputs: Any, states: States, layout: str, lengths: Any) -> tuple[Any, States]:
        axis = layout.index("T")
        outputs, states = self._unroll_base(inputs, states, layout, lengths)
        if sequences.is_merged(outputs) or lengths is not None:
            total = sequences.as_merged(outputs, axis) + sequences.as_merged(inputs, axis)
            return sequences.masked(total, axis, lengths), states
        pairs = zip(outputs, sequences.as_steps(inputs, axis), strict=True)
        return [output + step for output, step in pairs], states

    def _unroll_symbols(
        self, time: Timeline, inputs: Any, states: States, merge: bool | None
    ) -> tuple[Any, States]:
        outputs, states = time.through(self.base_cell, inputs, states, merge)
        inputs = time.arranged(time.masked(inputs), sequences.is_merged(outputs))
        if sequences.is_merged(outputs):
            return in_classic(time.F.elemwise_add, outputs, inputs), states
        pairs = zip(outputs, inputs, strict=True)
        return [in_classic(time.F.elemwise_add, *pair) for pair in pairs], states


class ZoneoutCell(ModifierCell):
    """In training, keeps random elements of the output and the states at their previous values.

    Args:
        zoneout_outputs, zoneout_states: the probabilities of that.

    Shape:
        Those of ``base_cell``.

    Examples:
        >>> cell = rnn.ZoneoutCell(rnn.LSTMCell(8), zoneout_states=0.1)
        >>> cell.initialize()
        >>> outputs, states = cell.unroll(5, np.ones((2, 5, 4)), merge_outputs=True)
        >>> outputs.shape, len(states)
        ((2, 5, 8), 2)
    """

    _hint = "zoneout"
    _per_sequence = ("_prev_output",)
    _prev_output: Any

    def __init__(
        self, base_cell: Any, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        with building(self):
            check_cell(base_cell, must_step=True)
            self.zoneout_outputs = check_rate(zoneout_outputs)
            self.zoneout_states = check_rate(zoneout_states)
        super().__init__(base_cell)

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        def blend(new: Any, old: Any, rate: float) -> Any:
            return np.where(_mask(new, rate), new, old) if rate else new

        output, new_states = self.base_cell(inputs, states)
        previous = 0 if self._prev_output is None else self._prev_output
        self._prev_output = blend(output, previous, self.zoneout_outputs)
        pairs = zip(new_states, states, strict=True)
        return self._prev_output, [blend(new, old, self.zoneout_states) for new, old in pairs]

    def hybrid_forward(self, F: Any, inputs: Any, states: States) -> tuple[Any, States]:
        def blend(new: Any, old: Any, rate: float) -> Any:
            return in_classic(F.where, _classic_mask(F, new, rate), new, old) if rate else new

        output, new_states = self.base_cell(inputs, states)
        previous = (
            in_classic(F.zeros_like, output) if self._prev_output is None else self._prev_output
        )
        output = blend(output, previous, self.zoneout_outputs)
        self._prev_output = unwrapped(output)
        pairs = zip(new_states, states, strict=True)
        return output, [blend(new, old, self.zoneout_states) for new, old in pairs]

    def __repr__(self) -> str:
        rates = f"p_out={self.zoneout_outputs}, p_state={self.zoneout_states}"
        return f"{type(self).__name__}({rates}, {self.base_cell})"


class VariationalDropoutCell(ModifierCell):
    """Dropout with the same masks at every step, until ``reset`` or the next ``unroll``.

    Args:
        drop_inputs, drop_states, drop_outputs: the rates for the inputs, for the first of the states,
            and for the outputs.

    Shape:
        Those of ``base_cell``.

    Examples:
        >>> cell = rnn.VariationalDropoutCell(rnn.LSTMCell(8), drop_inputs=0.2, drop_states=0.1)
        >>> cell.initialize()
        >>> outputs, states = cell.unroll(5, np.ones((2, 5, 4)), merge_outputs=True)
        >>> outputs.shape, len(states)
        ((2, 5, 8), 2)
    """

    _hint = "vardrop"
    _per_sequence = ("drop_inputs_mask", "drop_states_mask", "drop_outputs_mask")

    def __init__(
        self,
        base_cell: Any,
        drop_inputs: float = 0.0,
        drop_states: float = 0.0,
        drop_outputs: float = 0.0,
    ) -> None:
        with building(self):
            check_cell(base_cell, must_step=bool(drop_states))
            self.drop_inputs, self.drop_states = check_rate(drop_inputs), check_rate(drop_states)
            self.drop_outputs = check_rate(drop_outputs)
        super().__init__(base_cell)

    def _with_mask(self, x: Any, what: str, mask: Callable[[Any, float], Any] = _mask) -> Any:
        rate, name = getattr(self, what), f"{what}_mask"
        if rate and getattr(self, name) is None:
            setattr(self, name, mask(x, rate))
        return x * getattr(self, name) if rate else x

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        states = [*(self._with_mask(x, "drop_states") for x in states[:1]), *states[1:]]
        output, states = self.base_cell(self._with_mask(inputs, "drop_inputs"), states)
        return self._with_mask(output, "drop_outputs"), states

    def hybrid_forward(self, F: Any, inputs: Any, states: States) -> tuple[Any, States]:
        def with_mask(x: Any, what: str) -> Any:
            return self._with_mask(x, what, functools.partial(_classic_mask, F))

        states = [*(with_mask(x, "drop_states") for x in states[:1]), *states[1:]]
        output, states = self.base_cell(with_mask(inputs, "drop_inputs"), states)
        output = with_mask(output, "drop_outputs")
        for name in self._per_sequence:
            setattr(self, name, unwrapped(getattr(self, name)))
        return output, states

    def _unroll(self, inputs: Any, states: States, layout: str, lengths: Any) -> tuple[Any, States]:
        if self.drop_states:
            return super()._unroll(inputs, states, layout, lengths)
        axis = layout.index("T")
        inputs = _dropped(sequences.as_merged(inputs, axis), self.drop_inputs, (axis,))
        outputs, states = self._unroll_base(inputs, states, layout, lengths)
        return _dropped(sequences.as_merged(outputs, axis), self.drop_outputs, (axis,)), states

    def _unroll_symbols(
        self, time: Timeline, inputs: Any, states: States, merge: bool | None
    ) -> tuple[Any, States]:
        def dropped(x: Any, rate: float) -> Any:
            x = time.merged(x)
            return in_classic(time.F.Dropout, x, p=rate, axes=(time.axis,)) if rate else x

        if self.drop_states:
            return super()._unroll_symbols(time, inputs, states, merge)
        inputs = dropped(inputs, self.drop_inputs)
        outputs, states = time.through(self.base_cell, inputs, states, True)
        return time.masked(dropped(outputs, self.drop_outputs)), states

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"
