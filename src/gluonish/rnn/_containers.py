"""Cells that are made of other cells."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.errors import MXNetAssertionError, UnsupportedError
from gluonish.rnn._base import (
    Arrays,
    BaseRNNCell,
    RNNParams,
    States,
    Steps,
    Unrolled,
    normalize_sequence,
)
from gluonish.symbol import Symbol


class _Container(BaseRNNCell):
    """A cell whose variables and states are those of its ``_cells``, in order."""

    def __init__(self, params: RNNParams | None) -> None:
        super().__init__("", params)
        self._override_cell_params = params is not None
        self._cells: list[BaseRNNCell] = []

    def _adopt(self, cell: BaseRNNCell) -> None:
        if self._override_cell_params:
            if not cell._own_params:
                raise MXNetAssertionError(
                    f"both a {type(self).__name__} and a cell in it have params.",
                    fix="give params to the cells alone",
                )
            cell.params._params.update(self.params._params)
        self.params._params.update(cell.params._params)
        self._cells.append(cell)

    @property
    def state_info(self) -> list[Any]:
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, **kwargs: Any) -> States:  # type: ignore[override]
        """The first states of all its cells. ``BaseRNNCell.begin_state`` has the keywords."""
        self._check_unmodified()
        return [state for cell in self._cells for state in cell.begin_state(**kwargs)]

    def unpack_weights(self, args: Mapping[str, Any]) -> Arrays:
        for cell in self._cells:
            args = cell.unpack_weights(args)
        return dict(args)

    def pack_weights(self, args: Mapping[str, Any]) -> Arrays:
        for cell in self._cells:
            args = cell.pack_weights(args)
        return dict(args)

    def _shares(self, states: States) -> Iterator[tuple[BaseRNNCell, States]]:
        """Each cell with its own part of ``states``."""
        rest = iter(states)
        for cell in self._cells:
            yield cell, list(itertools.islice(rest, len(cell.state_info)))


class SequentialRNNCell(_Container):
    """A stack of cells, each of which reads the output of the one before.

    Args:
        params: variables for cells that have none yet.
    """

    def __init__(self, params: RNNParams | None = None) -> None:
        super().__init__(params)

    def add(self, cell: BaseRNNCell) -> None:
        """Put ``cell`` on top of the stack."""
        self._adopt(cell)

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        self._counter += 1
        next_states = []
        for cell, share in self._shares(states):
            if isinstance(cell, BidirectionalCell):
                raise MXNetAssertionError("a BidirectionalCell has no steps.", fix="call unroll()")
            inputs, share = cell(inputs, share)
            next_states += share
        return inputs, next_states

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        self.reset()
        last_states = []
        for position, (cell, share) in enumerate(self._shares(self._first_states(begin_state)), 1):
            merge = merge_outputs if position == len(self._cells) else None
            inputs, share = cell.unroll(
                length, inputs=inputs, begin_state=share, layout=layout, merge_outputs=merge
            )
            last_states += share
        return inputs, last_states


class BidirectionalCell(_Container):
    """Two cells that read a sequence from either end. It can only be unrolled.

    Its outputs are theirs side by side, and its last states a list with those of each.

    Args:
        l_cell, r_cell: the cells that read forward and backward.
        params: variables for cells that have none yet.
        output_prefix: what the names of its outputs start with.
    """

    def __init__(
        self,
        l_cell: BaseRNNCell,
        r_cell: BaseRNNCell,
        params: RNNParams | None = None,
        output_prefix: str = "bi_",
    ) -> None:
        super().__init__(params)
        self._output_prefix = output_prefix
        self._adopt(l_cell)
        self._adopt(r_cell)

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        raise UnsupportedError("a BidirectionalCell has no steps.", fix="call unroll()")

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        self.reset()
        steps, axis = normalize_sequence(length, inputs, layout, False)
        shares = self._shares(self._first_states(begin_state))
        (ahead, l_states), (back, r_states) = (
            cell.unroll(
                length, inputs=order, begin_state=share, layout=layout, merge_outputs=merge_outputs
            )
            for (cell, share), order in zip(shares, (list(steps), steps[::-1]), strict=True)
        )
        states, prefix = [l_states, r_states], self._output_prefix
        if isinstance(ahead, Symbol) and isinstance(back, Symbol):
            return sym.Concat(
                ahead, sym.reverse(back, axis=axis), dim=2, name=f"{prefix}out"
            ), states
        ahead, back = (
            list(sym.SliceChannel(x, axis=axis, num_outputs=length, squeeze_axis=1))
            if isinstance(x, Symbol)
            else x
            for x in (ahead, back)
        )
        pairs = enumerate(zip(ahead, back[::-1], strict=True))
        return [sym.Concat(*pair, dim=1, name=f"{prefix}t{i}") for i, pair in pairs], states
