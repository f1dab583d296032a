"""Checkpoints with a weight for each gate, which fused and unfused cells can both load."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.files import PathLike
from gluonish.model import load_checkpoint, save_checkpoint
from gluonish.rnn._base import Arrays, BaseRNNCell, States, Steps, Unrolled

__all__ = ["do_rnn_checkpoint", "load_rnn_checkpoint", "rnn_unroll", "save_rnn_checkpoint"]

Cells = BaseRNNCell | Sequence[BaseRNNCell]


def _listed(cells: Cells) -> Sequence[BaseRNNCell]:
    return [cells] if isinstance(cells, BaseRNNCell) else cells


def save_rnn_checkpoint(
    cells: Cells,
    prefix: PathLike,
    epoch: int,
    symbol: sym.Symbol | None,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
) -> None:
    """``model.save_checkpoint``, with the weights of ``cells`` (one, or a list) unpacked."""
    for cell in _listed(cells):
        arg_params = cell.unpack_weights(arg_params)
    save_checkpoint(prefix, epoch, symbol, arg_params, aux_params)


def load_rnn_checkpoint(
    cells: Cells, prefix: PathLike, epoch: int
) -> tuple[sym.Symbol, Arrays, Arrays]:
    """The Symbol, arguments and auxiliary states of a checkpoint, packed for ``cells``."""
    symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
    for cell in _listed(cells):
        arg_params = cell.pack_weights(arg_params)
    return symbol, arg_params, aux_params


def do_rnn_checkpoint(cells: Cells, prefix: PathLike, period: int = 1) -> Callable[..., None]:
    """An ``epoch_end_callback`` that calls ``save_rnn_checkpoint`` every ``period`` epochs."""
    period = int(max(1, period))

    def save(iter_no: int, sym: Any = None, arg: Any = None, aux: Any = None) -> None:
        if (iter_no + 1) % period == 0:
            save_rnn_checkpoint(cells, prefix, iter_no + 1, sym, arg, aux)

    return save


def rnn_unroll(
    cell: BaseRNNCell,
    length: int,
    inputs: Steps | None = None,
    begin_state: States | None = None,
    input_prefix: str = "",
    layout: str = "NTC",
) -> Unrolled:
    """An old name of ``cell.unroll``. Without ``inputs``, step 0 reads ``{input_prefix}t0_data``."""
    warnings.warn("rnn_unroll is deprecated: call cell.unroll.", stacklevel=2)
    if inputs is None:
        inputs = [sym.var(f"{input_prefix}t{i}_data") for i in range(length)]
    return cell.unroll(length, inputs, begin_state, layout)
