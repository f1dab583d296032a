"""What a Trainer holds: its parameters and their arrays, its optimizer, and its store."""

from __future__ import annotations

import operator
import warnings
from typing import Any

from gluonish._core.base.errors import UnsupportedError
from gluonish._moved import current_state
from gluonish.gluon._trainer import arguments
from gluonish.gluon._trainer.arrays import ParameterArrays, gradients_of
from gluonish.gluon._trainer.plugin_store import PluginStore
from gluonish.gluon._trainer.workers import WorkerGroup
from gluonish.gluon.parameter import Parameter
from gluonish.kvstore import KVStore
from gluonish.kvstore._exchange import Exchange
from gluonish.optimizer import Optimizer, Updater, get_updater


class TrainerBase:
    """The attributes that the other modules here work on. ``Trainer`` adds the public methods."""

    _params: list[Parameter]  # by index
    _names: list[str]
    _has_keys: bool  # whether they were given as a dict
    _paths: dict[str, Parameter]  # of a 1.x dict, whose keys are not paths
    _arrays: ParameterArrays | None  # a cache, which None resets
    _optimizer: Optimizer
    _updaters: list[Updater]  # one for each copy of the parameters
    _scale: float  # ``rescale_grad`` before it is divided by the batch size
    _amp_loss_scaler: Any

    def _init_optimizer(self, optimizer: Any, optimizer_params: Any) -> None:
        """Start afresh with this optimizer. MXNet's programs call it to switch to another."""
        names = self._names if self._has_keys else None
        self._optimizer = arguments.make_optimizer(optimizer, optimizer_params, names)
        self._optimizer.param_dict = dict(enumerate(self._params))
        self._updaters, self._arrays = [get_updater(self._optimizer)], None

    def _use_store(self, kvstore: Any, compression: Any, update_on_kvstore: bool | None) -> None:
        store = arguments.store_for(kvstore, compression, update_on_kvstore)
        self._kvstore_params = {"kvstore": kvstore, "update_on_kvstore": update_on_kvstore}
        self._compression_params = compression
        self._sums, self._exchange = store is not None, Exchange()
        self._store: KVStore | None = None  # a built-in store
        self._plugin: PluginStore | None = None  # or one of the user's own
        self._worker_group: WorkerGroup | None = None  # if there are several workers
        self._store_was_given = store is kvstore
        if type(store) is KVStore:
            self._store = store
            if store.num_workers > 1:
                self._worker_group = WorkerGroup(self._params, self._keys())
                self._exchange = self._worker_group.exchange
        elif store is not None:
            self._plugin = PluginStore(store, update_on_kvstore)
            update_on_kvstore = self._plugin.updates
        if update_on_kvstore is None:
            update_on_kvstore = all(
                x._grad_stype == "default" or x._stype != "default" for x in self._params
            )
        # Whether one copy is updated and sent to the others, if there is a store.
        self._updates_once = self._sums and update_on_kvstore

    def _keys(self) -> list[str]:
        """What the parameters are called in every worker's copy of the model."""
        if self._is_keyed_by_path():
            return list(map(str, self._names))
        paths = self._paths_by_parameter()
        if len(paths) == len(self._params):
            return [paths[parameter] for parameter in self._params]
        return [f"parameter {index}" for index in range(len(self._params))]

    def _is_keyed_by_path(self) -> bool:
        # 1.x's names count the layers made so far, so they differ between two copies of one model.
        return self._has_keys and not self._optimizer._legacy

    def _paths_by_parameter(self) -> dict[Parameter, str]:
        own = set(self._params)
        return {parameter: path for path, parameter in self._paths.items() if parameter in own}

    def _current_arrays(self) -> ParameterArrays:
        # Whatever gives a parameter new arrays also gives it a new list of gradients.
        arrays = self._arrays
        if arrays is None or not all(
            map(operator.is_, map(gradients_of, self._params), arrays.grads)
        ):
            arrays = ParameterArrays(self._params, self._keys())
            arrays.uses_store = self._needs_store(arrays)
            self._arrays = arrays
        return arrays

    def _needs_store(self, arrays: ParameterArrays) -> bool:
        if self._store is not None:
            self._exchange.compression = self._store._exchange.compression
        if arrays.job_mesh is not None:
            if self._plugin or self._exchange.compression:
                raise UnsupportedError(
                    "a mesh over several workers sums its gradients itself.",
                    fix="make the Trainer without compression or a store of your own",
                )
            return False
        if self._worker_group or self._plugin or (self._sums and arrays.copies > 1):
            return True
        if self._exchange.compression is None:
            return False
        if not self._store_was_given:  # as in MXNet, a name makes no store for one device
            message = "one device sends no gradients, so compression_params has no effect"
            warnings.warn(message, stacklevel=5)
        return self._store_was_given

    def _store_as_given(self) -> Any:
        if self._plugin is not None:
            return self._plugin.store
        if self._store is None:
            return "device" if self._sums else None
        return self._store if self._store_was_given else self._store.type

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_arrays": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release's pickles lack these.
        self._store = self._plugin = self._worker_group = None
        self._exchange, self._paths = Exchange(), {}
        self._compression_params = None
        vars(self).update(current_state(self, state))
        if "_kvstore_params" not in state:
            self._kvstore_params = {"kvstore": self._store_as_given(), "update_on_kvstore": None}
        self._optimizer.param_dict = dict(enumerate(self._params))
