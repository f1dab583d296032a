"""A step whose gradients go through a store, to be summed over devices or workers."""

from __future__ import annotations

import statistics
from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.state import scope
from gluonish._core.distributed import spanning
from gluonish.gluon._trainer import arguments, updates
from gluonish.gluon._trainer.arrays import ParameterArrays
from gluonish.gluon._trainer.base import TrainerBase
from gluonish.gluon._trainer.plugin_store import PluginStore
from gluonish.optimizer._protocol import LossScale


def step(
    trainer: TrainerBase, arrays: ParameterArrays, batch_size: Any, sums: bool
) -> LossScale | None:
    """Sum the gradients if ``sums``, and update. Each copy is updated if any has a gradient."""
    workers = trainer._worker_group
    size = arguments.checked_size(batch_size, may_be_zero=workers is not None)
    fresh, size = agree(trainer, "take a step" if sums else "update", arrays, size)
    trainer._optimizer.rescale_grad = trainer._scale / arguments.checked_size(size)
    used = [index for index in arrays.indices if index in fresh]
    with scope() if workers is None else workers.shared_rng(trainer._optimizer):
        if not trainer._updates_once:
            if sums:
                allreduce(trainer, arrays, fresh, arrays.indices if trainer._plugin else used)
            chosen = tuple(x.number in fresh for x in arrays.entries)
            return updates.update_each_copy(trainer, arrays, chosen)
        if trainer._plugin is not None:
            _update_on_plugin(trainer, trainer._plugin, arrays)
            return None
        # In one process, as on MXNet's store, a gradient serves again if there is no other.
        indices = arrays.indices if workers is None else used
        arrays.clear_stale(fresh)
        loss_scale = updates.update_first_copy(trainer, arrays, indices)
        if workers is None:
            arrays.mark_reusable()
        else:
            arrays.mark_stale()
        return loss_scale


def step_on_mesh(
    trainer: TrainerBase, arrays: ParameterArrays, batch_size: Any, fresh: tuple[bool, ...]
) -> LossScale | None:
    """Update parameters on a mesh over all workers, whose backward pass has summed the gradients."""
    size = arguments.checked_size(batch_size, may_be_zero=True)
    optimizer, device = trainer._optimizer, trainer._params[0].list_device()[0]
    items = [f"{optimizer._identity()}, after {optimizer.num_update} updates"]
    for index in arrays.indices:  # the program may have given some of them new values
        trainer._params[index]._job_sharding.settle(trainer._params[index])
    with spanning.agreed(arrays.job_mesh, "take a step", items, size, device) as sizes:
        optimizer.rescale_grad = trainer._scale / arguments.checked_size(statistics.mean(sizes))
        return updates.update_each_copy(trainer, arrays, fresh)


def agree(
    trainer: TrainerBase, action: str, arrays: ParameterArrays, size: float
) -> tuple[frozenset[int], float]:
    """The parameters with a fresh gradient on some device or worker, and the batch size."""
    fresh = arrays.fresh_indices()
    if trainer._plugin is not None:
        trainer._plugin.prepare(trainer._params, trainer._optimizer)
    if trainer._worker_group is not None:
        return trainer._worker_group.agree(action, trainer._optimizer, fresh, size)
    return fresh, size


def allreduce(
    trainer: TrainerBase, arrays: ParameterArrays, fresh: frozenset[int], indices: list[int]
) -> None:
    """Give every copy of these parameters the sum of all copies' gradients."""
    arrays.clear_stale(fresh)
    if trainer._plugin is not None:
        trainer._plugin.exchange(trainer._params, indices)
    else:
        trainer._exchange.sum_in_place(*arrays.gradients(indices))


def _update_on_plugin(trainer: TrainerBase, plugin: PluginStore, arrays: ParameterArrays) -> None:
    if trainer._amp_loss_scaler is not None:
        raise MXNetValueError(
            "loss scaling cannot reach an update that your own store makes.",
            fix="make the Trainer with update_on_kvstore=False",
        )
    plugin.exchange(trainer._params, arrays.indices)
