"""Cells that are made of several cells."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetValueError, UnsupportedError
from gluonish.gluon._operands import in_classic
from gluonish.gluon.block import Block
from gluonish.gluon.block._names import ours
from gluonish.gluon.nn._common import building
from gluonish.gluon.rnn import _sequences as sequences
from gluonish.gluon.rnn._base import HybridRecurrentCell, OuterCell, States, check_cell
from gluonish.gluon.rnn._symbol_sequences import Timeline


class _Group(OuterCell):
    """Cells whose states lie end to end in one list."""

    def _cells(self) -> list[Any]:
        return list(self._children.values())

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [info for cell in self._cells() for info in cell.state_info(batch_size)]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> States:
        self._check_unmodified()
        options = {"batch_size": batch_size, **kwargs, **({} if func is None else {"func": func})}
        return [state for cell in self._cells() for state in cell.begin_state(**options)]

    def _with_states(self, states: States) -> Iterator[tuple[Any, States]]:
        """Each cell with its share of ``states``."""
        counts = [len(cell.state_info()) for cell in self._cells()]
        if len(states) != sum(counts):
            expected = f"one flat list of {sum(counts)} arrays, as from begin_state"
            raise MXNetValueError("bad recurrent state.", expected=expected, got=len(states))
        rest = iter(states)
        for cell, count in zip(self._cells(), counts, strict=True):
            yield cell, [next(rest) for _ in range(count)]


class _Stack(_Group):
    def add(self, *cells: Block) -> None:
        """Put cells on top of the stack."""
        for cell in cells:
            with building(self):
                check_cell(cell)
            self.register_child(cell)

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        new_states = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            new_states += own
        return inputs, new_states

    def _unroll(self, inputs: Any, states: States, layout: str, lengths: Any) -> tuple[Any, States]:
        length, new_states = sequences.length(inputs, layout), []
        for cell, own in self._with_states(states):
            inputs, own = cell.unroll(length, inputs, own, layout, None, lengths)
            new_states += own
        return inputs, new_states

    def _unroll_symbols(
        self, time: Timeline, inputs: Any, states: States, merge: bool | None
    ) -> tuple[Any, States]:
        new_states = []
        for position, (part, own) in enumerate(self._with_states(states), 1):
            inputs, own = time.through(part, inputs, own, merge if position == len(self) else None)
            new_states += own
        return inputs, new_states

    def _entry_cells(self) -> list[Block]:
        return self._cells()[:1]

    def __getitem__(self, index: int) -> Any:
        return self._cells()[index]

    def __len__(self) -> int:
        return len(self._children)

    def __repr__(self) -> str:
        rows = (
            f"({name}): {cell!r}".replace("\n", "\n  ") for name, cell in self._children.items()
        )
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(rows))


class SequentialRNNCell(_Stack):
    """A stack of cells, in which each takes the output of the one before.

    Shape:
        From the first cell's input to the last one's output. The states of all are one flat list.

    Examples:
        >>> cell = rnn.SequentialRNNCell()
        >>> cell.add(rnn.LSTMCell(8))
        >>> cell.add(rnn.GRUCell(3))
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 4)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 3), 3)
    """


class HybridSequentialRNNCell(_Stack, HybridRecurrentCell):
    """A ``SequentialRNNCell`` that can be part of a hybridized block.

    Shape:
        From the first cell's input to the last one's output. The states of all are one flat list.

    Examples:
        >>> cell = rnn.HybridSequentialRNNCell()
        >>> cell.add(rnn.LSTMCell(8))
        >>> cell.add(rnn.GRUCell(3))
        >>> cell.initialize()
        >>> output, states = cell(np.ones((2, 4)), cell.begin_state(2))
        >>> output.shape, len(states)
        ((2, 3), 3)
    """

    def hybrid_forward(self, F: Any, inputs: Any, states: States) -> tuple[Any, States]:
        return HybridSequentialRNNCell.forward(self, inputs, states)


class BidirectionalCell(_Group, HybridRecurrentCell):
    """Unrolls ``l_cell`` forward and ``r_cell`` backward, and joins their outputs on axis 1.

    Args:
        l_cell, r_cell: the two cells. Its states are theirs, in that order.
        output_prefix: a label that only symbols use.

    Shape:
        It can only be unrolled. Each step's output has the features of both.

    Examples:
        >>> cell = rnn.BidirectionalCell(rnn.GRUCell(8), rnn.GRUCell(3))
        >>> cell.initialize()
        >>> outputs, states = cell.unroll(5, np.ones((2, 5, 4)), merge_outputs=True)
        >>> outputs.shape, len(states)
        ((2, 5, 11), 2)
    """

    _is_bidirectional = True

    def __init__(self, l_cell: Any, r_cell: Any, output_prefix: str = "bi_") -> None:
        with ours():
            super().__init__(prefix="")
        with building(self):
            check_cell(l_cell)
            check_cell(r_cell)
        self.l_cell, self.r_cell, self._output_prefix = l_cell, r_cell, output_prefix

    def forward(self, inputs: Any, states: States) -> Any:
        raise UnsupportedError("this cell needs the whole sequence at once.", fix="call unroll()")

    def hybrid_forward(self, F: Any, inputs: Any, states: States) -> tuple[Any, States]:
        return BidirectionalCell.forward(self, inputs, states)

    def _unroll(self, inputs: Any, states: States, layout: str, lengths: Any) -> tuple[Any, States]:
        axis = layout.index("T")
        steps = sequences.as_steps(inputs, axis)
        (l_cell, l_states), (r_cell, r_states) = self._with_states(states)
        forward, l_states = l_cell.unroll(len(steps), steps, l_states, layout, False, lengths)
        steps = sequences.reversed_steps(steps, lengths)
        backward, r_states = r_cell.unroll(len(steps), steps, r_states, layout, False, lengths)
        pairs = zip(forward, sequences.reversed_steps(backward, lengths), strict=True)
        outputs = [np.concatenate(pair, 1) for pair in pairs]
        return sequences.masked(outputs, axis, lengths), [*l_states, *r_states]

    def _unroll_symbols(
        self, time: Timeline, inputs: Any, states: States, merge: bool | None
    ) -> tuple[Any, States]:
        steps = time.steps(inputs)
        backward_steps = time.reversed(steps)
        (l_cell, l_states), (r_cell, r_states) = self._with_states(states)
        forward, l_states = time.through(l_cell, steps, l_states, merge)
        backward, r_states = time.through(r_cell, backward_steps, r_states, False)
        backward, prefix = time.reversed(backward), self._output_prefix
        if sequences.is_merged(forward):
            outputs = in_classic(
                time.F.concat, forward, time.merged(backward), dim=2, name=f"{prefix}out"
            )
        else:
            pairs = enumerate(zip(forward, backward, strict=True))
            outputs = [
                in_classic(time.F.concat, *pair, dim=1, name=f"{prefix}t{i}") for i, pair in pairs
            ]
        return time.masked(outputs), [*l_states, *r_states]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(forward={self.l_cell}, backward={self.r_cell})"
