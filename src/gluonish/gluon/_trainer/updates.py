"""Applying the optimizer to a Trainer's arrays. Each update returns the loss scale that it used."""

from __future__ import annotations

from typing import Any

from gluonish.gluon._trainer.arrays import ParameterArrays
from gluonish.gluon._trainer.base import TrainerBase
from gluonish.kvstore._exchange import copy_to_all
from gluonish.optimizer._protocol import BoundUpdate, LossScale

_MAX_SELECTIONS = 16  # how many patterns of fresh gradients keep their bound updates


def update_each_copy(
    trainer: TrainerBase, arrays: ParameterArrays, fresh: tuple[bool, ...]
) -> LossScale | None:
    """Update the entries that ``fresh`` selects, each from its own device's gradient."""
    if arrays.states is not (states := trainer._updaters[0].states):  # ``set_states`` was called
        arrays.updates, arrays.states = {}, states
    bound = arrays.updates.get(fresh)
    if bound is None:
        if len(arrays.updates) >= _MAX_SELECTIONS:
            arrays.updates.clear()
        bound = arrays.updates[fresh] = _bind(trainer, arrays, fresh)
    loss_scale = None
    if trainer._amp_loss_scaler is not None:
        used = zip(arrays.entries, fresh, strict=True)
        loss_scale = _loss_scale(trainer, [entry.grad for entry, is_used in used if is_used])
    for copy, update in bound:
        trainer._optimizer._set_current_context(copy)
        update(loss_scale)
    arrays.mark_stale()
    return loss_scale


def _bind(
    trainer: TrainerBase, arrays: ParameterArrays, fresh: tuple[bool, ...]
) -> list[tuple[int, BoundUpdate]]:
    while len(trainer._updaters) < arrays.copies:
        trainer._updaters.append(trainer._updaters[0]._for_copy(len(trainer._updaters)))
    updates = []
    for copy, updater in enumerate(trainer._updaters):
        pairs = zip(arrays.entries, fresh, strict=True)
        chosen = [entry for entry, is_used in pairs if is_used and entry.copy == copy]
        if chosen:
            _, indices, weights, grads = map(list, zip(*chosen, strict=True))
            updates.append((copy, updater._bind(indices, grads, weights)))
    return updates


def update_first_copy(
    trainer: TrainerBase, arrays: ParameterArrays, indices: list[int]
) -> LossScale | None:
    """Update the first copies and send them to the others. Each keeps its own gradient."""
    if not indices:
        return None
    totals = trainer._exchange.sum(*arrays.gradients(indices))
    firsts = [trainer._params[index]._data[0] for index in indices]
    trainer._optimizer._set_current_context(0)
    update = trainer._updaters[0]._bind(indices, totals, firsts)
    update(loss_scale := None if trainer._amp_loss_scaler is None else _loss_scale(trainer, totals))
    copy_to_all(firsts, [trainer._params[index]._data[1:] for index in indices])
    return loss_scale


def _loss_scale(trainer: TrainerBase, grads: list[Any]) -> LossScale | None:
    return trainer._amp_loss_scaler._judge(grads) if grads else None
