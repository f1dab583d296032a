"""The bases of recurrent cells."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._arrays.conversion import operand
from gluonish._core.base.errors import MXNetAssertionError, MXNetError, MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, is_float
from gluonish.gluon._operands import is_symbol
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.rnn import _cell_parts, _sequences as sequences, _symbol_sequences
from gluonish.gluon.rnn._symbol_sequences import Timeline

States = list[Any]


class RecurrentCell(Block):
    """One step of a recurrent network: ``output, states = cell(inputs, states)``.

    A subclass defines ``forward(inputs, states)`` and ``state_info``.

    Shape:
        A step takes ``(batch, features)``. ``unroll`` takes all steps, by default as
        ``(batch, steps, features)``.

    Examples:
        >>> class Total(rnn.RecurrentCell):
        ...     def state_info(self, batch_size=0):
        ...         return [{"shape": (batch_size, 1)}]
        ...
        ...     def forward(self, inputs, states):
        ...         total = inputs + states[0]
        ...         return total, [total]
        >>> print(Total().unroll(3, np.ones((1, 3, 1)), merge_outputs=True)[0].reshape(-1))
        [1. 2. 3.]
    """

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self._modified = False
        self.reset()

    def reset(self) -> None:
        """Forget anything kept from the last sequence, such as dropout masks. ``unroll`` does this."""
        self._init_counter = self._counter = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """For each state, a dict of its ``shape`` and ``__layout__``."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info(self, batch_size)")

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> States:
        """The first states: zeros, or ``func(shape=..., **kwargs)``. ``device=`` says where."""
        self._check_unmodified()
        infos = self.state_info(batch_size)
        first, self._init_counter = self._init_counter + 1, self._init_counter + len(infos)
        names = (f"{self._prefix}begin_state_{first + i}" for i in range(len(infos)))
        return sequences.new_states(infos, names, func, self._float_type(), kwargs)

    def _begin_state_within(
        self, batch_size: int, func: Callable[..., Any] | None, options: dict[str, Any]
    ) -> States:
        """``begin_state`` on behalf of a modifier, or of ``unroll``."""
        modified, self._modified = self._modified, False
        try:  # a subclass may take keywords alone, and have a ``func`` of its own by default
            return self.begin_state(
                batch_size=batch_size, **options, **{"func": func} if func else {}
            )
        finally:
            self._modified = modified

    def _check_unmodified(self) -> None:
        if self._modified:
            raise MXNetAssertionError(
                f"this {type(self).__name__} is inside a modifier cell.",
                fix="ask the modifier, such as the ZoneoutCell, for begin_state",
            )

    def _float_type(self) -> DTypeLike:
        dtypes = (parameter.dtype for parameter in self._collect_params_with_prefix().values())
        return next(filter(is_float, dtypes), "float32")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._counter += 1
        return super().__call__(*args, **kwargs)

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, States]:
        """Run the cell over a sequence, and return the outputs and the last states.

        Args:
            length: the number of steps.
            inputs: one array in ``layout``, or a list with an array for each step.
            begin_state: the first states; zeros by default.
            layout: ``"NTC"`` or ``"TNC"``, for the inputs and the merged outputs.
            merge_outputs: whether the outputs are one array or a list; None takes the quicker.
            valid_length: the number of real steps of each sample. Later outputs are zero, and the
                states are those after the last real step.
        """
        self.reset()
        try:
            if any(map(is_symbol, [inputs] if sequences.is_merged(inputs) else inputs)):
                options = (begin_state, layout, merge_outputs, valid_length)
                return _symbol_sequences.unroll(self, length, inputs, *options)
            axis = sequences.time_axis(length, inputs, layout)
            states = self._first_states(inputs, axis, begin_state)
            sample = inputs if sequences.is_merged(inputs) else inputs[0]
            lengths = None if valid_length is None else operand(valid_length, sample)
            outputs, states = self._unroll(inputs, states, layout, lengths)
            return sequences.arranged(outputs, axis, merge_outputs), states
        except MXNetError as error:
            self._locate(error)
            raise

    def _first_states(self, inputs: Any, axis: int, given: States | None) -> States:
        if given is not None:
            return [given] if sequences.is_merged(given) else list(given)
        sample, batch_axis = (inputs, 1 - axis) if sequences.is_merged(inputs) else (inputs[0], 0)
        return self._begin_state_within(
            sample.shape[batch_axis], sequences.zeros_beside(sample), {}
        )

    def _unroll(self, inputs: Any, states: States, layout: str, lengths: Any) -> tuple[Any, States]:
        """``unroll`` on checked arguments, with the outputs merged or not, as is quicker."""
        axis = layout.index("T")
        outputs, history = [], [states]
        for step in sequences.as_steps(inputs, axis):
            output, states = self(step, states)
            outputs.append(output)
            if lengths is not None:
                history.append(states)
        if lengths is not None:
            ends = lengths + 1  # the history starts with the states for a length of 0
            states = [
                npx.sequence_last(np.stack(x), ends, True) for x in zip(*history, strict=True)
            ]
        return sequences.masked(outputs, axis, lengths), states

    def _unroll_symbols(
        self, time: Timeline, inputs: Any, states: States, merge: bool | None
    ) -> tuple[Any, States]:
        """``_unroll`` on Symbols, with the nodes that 1.9 makes."""
        outputs, history = [], []
        for step in time.steps(inputs):
            output, states = self(step, states)
            outputs.append(output)
            history.append(states)
        if time.valid_length is not None:
            states = [time.by_length(time.F.SequenceLast, x, 0) for x in zip(*history, strict=True)]
        return time.masked(outputs), states

    def _settle_shapes(self, args: tuple[Any, ...]) -> None:
        # A cell that was written for 2.0 has ``infer_shape(self, i, x, is_bidirect)``.
        parameters = inspect.signature(self.infer_shape).parameters.values()
        required = [
            x for x in parameters if x.kind is x.POSITIONAL_OR_KEYWORD and x.default is x.empty
        ]
        super()._settle_shapes((0, args[0], False) if len(required) == 3 > len(args) else args)

    def _get_activation(self, *args: Any, **kwargs: Any) -> Any:
        """``(inputs, activation)``, after ``F`` in 1.x code: apply a named function, or a block."""
        if isinstance(args[0], ModuleType):
            return _cell_parts.activate(*args, **kwargs)
        inputs, activation = args
        if isinstance(activation, str):
            return npx.activation(inputs, activation, **kwargs)
        return activation(inputs, **kwargs)

    def _check_states(self, states: Any, batch_size: Any) -> States:
        """``states`` as a list, if they have the shapes that ``state_info`` gives."""
        states = [states] if sequences.is_merged(states) else states
        expected = [tuple(info["shape"]) for info in self.state_info(batch_size)]
        got = [getattr(state, "shape", state) for state in states]
        if [shape and shape[1:] for shape in got] != [shape[1:] for shape in expected] or any(
            shape[0] not in (1, batch_size) for shape in got
        ):
            fix = f"start from begin_state({batch_size})"
            raise MXNetValueError("bad recurrent state.", expected=expected, got=got, fix=fix)
        return states


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell whose step can be hybridized.

    Shape:
        A step takes ``(batch, features)``. ``unroll`` takes all steps, by default as
        ``(batch, steps, features)``.

    Examples:
        >>> class Total(rnn.HybridRecurrentCell):
        ...     def state_info(self, batch_size=0):
        ...         return [{"shape": (batch_size, 1)}]
        ...
        ...     def forward(self, inputs, states):
        ...         total = inputs + states[0]
        ...         return total, [total]
        >>> print(Total().unroll(3, np.ones((1, 3, 1)), merge_outputs=True)[0].reshape(-1))
        [1. 2. 3.]
    """


class OuterCell(RecurrentCell):
    """A cell around others. Its own step is never replayed from a trace, though theirs may be.

    Zoneout and variational dropout keep arrays between steps, which a replay would not update.
    """

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._run_forward(args, kwargs)

    def infer_shape(self, *args: Any) -> None:
        """With 2.0's ``(0, x, is_bidirect)``, tell the cell that takes ``x`` its number of inputs.

        That is never needed, since every cell learns its shapes at its first step.
        """
        if args and isinstance(args[0], int):
            for cell in self._entry_cells():
                cell.infer_shape(*args)

    def _entry_cells(self) -> list[Block]:
        return list(self._children.values())


def check_cell(cell: Any, *, must_step: bool = False) -> None:
    """Refuse what is no cell, and with ``must_step`` one that can only be unrolled."""
    if not isinstance(cell, RecurrentCell):
        fix = "pass a cell such as rnn.LSTMCell(...), not a fused layer such as rnn.LSTM(...)"
        raise MXNetAssertionError("expected a recurrent cell.", got=type(cell).__name__, fix=fix)
    if must_step and any(getattr(part, "_is_bidirectional", False) for _, part in cell._walk()):
        raise MXNetAssertionError(
            "a BidirectionalCell cannot take single steps, which this modifier needs.",
            fix="modify the two cells inside it instead",
        )
