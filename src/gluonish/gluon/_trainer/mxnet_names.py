"""The private names of MXNet's Trainer that libraries read, call or override."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.state import scope
from gluonish._core.runtime.device import Device
from gluonish.gluon._derived import Derived
from gluonish.gluon._trainer import reduction
from gluonish.gluon._trainer.base import TrainerBase
from gluonish.gluon.parameter import Parameter


class MXNetNames(TrainerBase):
    """Views of a Trainer's state, and the halves of a step, which subclasses may replace."""

    _run: Callable[[Any, bool, bool], None]

    @Derived
    def _kvstore(self) -> Any:
        """The store in use, if any. A built-in one shows the parameters by their indices."""
        if self._plugin is not None:
            return self._plugin.store
        if self._store is None or not (self._store_was_given or self._current_arrays().uses_store):
            return None
        view = copy.copy(self._store)
        ready: dict[Any, Any] = {i: x._data[0] for i, x in enumerate(self._params) if x._data}
        view._values = {**view._values, **ready}
        view._updater = self._updaters[0] if self._updates_once else None
        return view

    @Derived
    def _update_on_kvstore(self) -> bool | None:
        return None if self._kvstore is None else self._updates_once

    @Derived
    def _params_to_init(self) -> list[Parameter]:
        return [x for x in self._params if not self._kv_initialized or x._data is None]

    @Derived
    def _param2idx(self) -> dict[str, int]:
        return {x.name if is_legacy() else x._uuid: i for i, x in enumerate(self._params)}

    def _check_devices(self) -> list[Device]:
        return self._params[0].list_device() if self._params else []

    _check_contexts = _check_devices
    _contexts = _devices = Derived(_check_devices)
    _kv_initialized = Derived(lambda self: self._arrays is not None)
    _distributed = Derived(lambda self: self._store is not None and "dist" in self._store.type)
    _contains_sparse_weight = Derived(lambda self: any(x._stype != "default" for x in self._params))
    _contains_sparse_grad = Derived(
        lambda self: any(x._grad_stype != "default" for x in self._params)
    )

    def _init_kvstore(self) -> None:
        self._current_arrays()

    def _init_params(self) -> None:
        if self._plugin is not None:
            self._plugin.prepare(self._params, self._optimizer)

    def _reset_kvstore(self) -> None:
        self._arrays = None

    def _check_and_rescale_grad(self, scale: float) -> None:
        self._optimizer.rescale_grad = scale

    def _allreduce_grads(self) -> None:
        """Sum the gradients, unless ``_update`` will."""
        arrays = self._current_arrays()
        if arrays.uses_store and not self._updates_once:
            with scope(recording=False):
                fresh, _ = reduction.agree(self, "sum gradients", arrays, 0)
                reduction.allreduce(self, arrays, fresh, arrays.indices)

    def _update(self, ignore_stale_grad: bool = False) -> None:
        """Update the parameters, with the optimizer's ``rescale_grad`` as it is."""
        self._run(self._scale / self._optimizer.rescale_grad, ignore_stale_grad, False)

    def _replaces_a_half(self) -> bool:
        """Whether a step must go through ``_allreduce_grads`` and ``_update``."""
        return (
            getattr(self._allreduce_grads, "__func__", None) is not MXNetNames._allreduce_grads
            or getattr(self._update, "__func__", None) is not MXNetNames._update
        )
