"""Training through a store of the user's own, with the calls that MXNet's Trainer makes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import tagged
from gluonish.gluon.parameter import Parameter
from gluonish.kvstore import KVStoreBase


@tagged("gluonish.gluon:plugin store")
class PluginStore:
    """A ``KVStoreBase`` whose keys are the positions of a Trainer's parameters."""

    def __init__(self, store: Any, update_on_kvstore: bool | None) -> None:
        self.store = store
        self.updates = bool(update_on_kvstore) or update_on_kvstore is None
        if self.updates and not store.is_capable(KVStoreBase.OPTIMIZER):
            if update_on_kvstore:
                raise MXNetValueError(
                    f"{type(store).__name__} cannot run an optimizer.",
                    fix="pass update_on_kvstore=False",
                )
            self.updates = False
        self._known: set[int] = set()
        self._has_optimizer = False

    def prepare(self, params: Sequence[Parameter], optimizer: Any) -> None:
        """Hand over the optimizer, and each parameter that has got its first value since."""
        if self.updates and not self._has_optimizer:
            self.store.set_optimizer(optimizer)
            self._has_optimizer = True
        for index, parameter in enumerate(params):
            if index not in self._known and parameter._data is not None:
                self.store.broadcast(index, parameter._data[0], list(parameter._data))
                self._known.add(index)

    def exchange(self, params: Sequence[Parameter], indices: Sequence[int]) -> None:
        """Push these gradients, and pull the new weights if the store updates, or else the sums."""
        for index in indices:
            out = {"out": list(params[index]._data)} if self.updates else {}
            self.store.pushpull(index, list(params[index]._grad), priority=-index, **out)
