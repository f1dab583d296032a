"""Dropout, and the cells that change what another cell gives."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.errors import MXNetAssertionError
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
from gluonish.symbol import Symbol


class DropoutCell(BaseRNNCell):
    """Dropout on the input, with no state.

    Args:
        dropout: the share of the input that training sets to zero.
        prefix, params: see ``BaseRNNCell``.
    """

    def __init__(
        self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None
    ) -> None:
        super().__init__(prefix, params)
        if not isinstance(dropout, numbers.Real):
            raise MXNetAssertionError("bad dropout.", expected="a number", got=repr(dropout))
        self.dropout: float = dropout

    @property
    def state_info(self) -> list[Any]:
        return []

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        return (sym.Dropout(inputs, p=self.dropout) if self.dropout > 0 else inputs), states

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        self.reset()
        sequence, _ = normalize_sequence(length, inputs, layout, merge_outputs)
        if isinstance(sequence, Symbol):
            return self(sequence, [])
        return super().unroll(length, sequence, begin_state, layout, merge_outputs)


class ModifierCell(BaseRNNCell):
    """The base of cells that wrap another, and have its variables and states.

    Args:
        base_cell: the wrapped cell, which is used through the modifier from then on.
    """

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__()
        base_cell._modified = True
        self.base_cell = base_cell

    @property
    def params(self) -> RNNParams:
        self._own_params = False
        return self.base_cell.params

    @property
    def state_info(self) -> list[Any]:
        return self.base_cell.state_info

    @contextlib.contextmanager
    def _unwrapped(self) -> Iterator[BaseRNNCell]:
        self.base_cell._modified = False
        try:
            yield self.base_cell
        finally:
            self.base_cell._modified = True

    def begin_state(self, init_sym: Callable[..., Symbol] = sym.zeros, **kwargs: Any) -> States:  # type: ignore[override]
        """The first states of the wrapped cell, whose ``func`` is ``init_sym``."""
        self._check_unmodified()
        func = kwargs.pop("func", init_sym)
        with self._unwrapped() as cell:
            if isinstance(cell, SequentialRNNCell | BidirectionalCell):
                return cell.begin_state(func=func, **kwargs)
            return cell.begin_state(func, **kwargs)  # a subclass may call it anything

    def unpack_weights(self, args: Mapping[str, Any]) -> Arrays:
        return self.base_cell.unpack_weights(args)

    def pack_weights(self, args: Mapping[str, Any]) -> Arrays:
        return self.base_cell.pack_weights(args)


class ZoneoutCell(ModifierCell):
    """In training, keeps random elements of the last step's output and states in place of the new.

    Args:
        base_cell: a cell that can take single steps.
        zoneout_outputs, zoneout_states: the share of each that is kept.
    """

    def __init__(
        self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        if hasattr(base_cell, "unfuse") or isinstance(base_cell, BidirectionalCell):
            raise MXNetAssertionError(
                f"a {type(base_cell).__name__} has no steps for zoneout.",
                fix="wrap the cells inside it, after unfuse() if it is fused",
            )
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def reset(self) -> None:
        super().reset()
        self.prev_output: Symbol | None = None

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        output, next_states = self.base_cell(inputs, states)
        last = sym.zeros((0, 0)) if self.prev_output is None else self.prev_output
        self.prev_output = output = _zoned_out(output, last, self.zoneout_outputs)
        pairs = zip(next_states, states, strict=True)
        return output, [_zoned_out(new, old, self.zoneout_states) for new, old in pairs]


def _zoned_out(new: Symbol, old: Symbol, rate: float) -> Symbol:
    return sym.where(sym.Dropout(sym.ones_like(new), p=rate), new, old) if rate else new


class ResidualCell(ModifierCell):
    """Adds the input to the output of ``base_cell``."""

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        output, states = self.base_cell(inputs, states)
        return _with_residual(output, inputs), states

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        self.reset()
        with self._unwrapped() as cell:
            outputs, states = cell.unroll(
                length,
                inputs=inputs,
                begin_state=begin_state,
                layout=layout,
                merge_outputs=merge_outputs,
            )
        is_merged = isinstance(outputs, Symbol)
        residual, _ = normalize_sequence(length, inputs, layout, is_merged)
        if is_merged:
            return _with_residual(outputs, residual), states
        return [_with_residual(*pair) for pair in zip(outputs, residual, strict=True)], states


def _with_residual(output: Symbol, inputs: Symbol) -> Symbol:
    return sym.elemwise_add(output, inputs, name=f"{output.name}_plus_residual")
