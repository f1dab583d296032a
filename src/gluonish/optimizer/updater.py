"""The Updater: an optimizer together with the states of the parameters that it has seen."""

from __future__ import annotations

import io
from typing import Any, Self

from gluonish._arrays.updating import check_arrays
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import scope
from gluonish._core.runtime.device import Device
from gluonish._core.tracing import nests
from gluonish._formats.pickles import Pickle
from gluonish._formats.stored import FormatError
from gluonish.optimizer import _mxnet_states, _snapshot
from gluonish.optimizer._protocol import BoundUpdate, as_lists
from gluonish.optimizer.optimizer import Index, Optimizer

__all__ = ["Updater", "get_updater"]

_KIND = "updater states"


@versioned
class Updater:
    """Applies an optimizer, making each parameter's state when it first sees its index.

    Args:
        optimizer: the one to apply.

    Examples:
        >>> update = optimizer.Updater(optimizer.SGD(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.95 -2.05]
    """

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Index, Any] = {}

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        """Update ``weight`` in place from ``grad``. All three may be lists."""
        indices, grads, weights = as_lists(index, grad, weight)
        check_arrays(*grads, *weights)
        if indices:
            self.optimizer._set_current_context(weights[0].device.device_id)
            with scope(recording=False):
                self._bind(indices, grads, weights)(None)

    def _bind(self, indices: list[Index], grads: list[Any], weights: list[Any]) -> BoundUpdate:
        states = [self._state(*pair) for pair in zip(indices, weights, strict=True)]
        return self.optimizer._bind(indices, weights, grads, states)

    def _state(self, index: Index, weight: Any) -> Any:
        if index in self.states:
            self.states[index] = self.sync_state_context(self.states[index], weight.device)
        else:
            self.states[index] = self.optimizer._new_state(index, weight)
        return self.states[index]

    def _for_copy(self, copy: int) -> Self:
        """An Updater that goes on from this one's states and counts, for another device."""
        counts = self.optimizer._all_index_update_counts
        counts[copy] = dict(counts[0])
        other = type(self)(self.optimizer)
        other.states = nests.map_arrays(lambda x: x.copy(), self.states)
        return other

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """The states, and the optimizer's settings, counts and scheduler if asked, as bytes."""
        saver, file = _snapshot.Saver(), io.BytesIO()
        saver.write(file, _KIND, self._capture(saver, dump_optimizer))
        return file.getvalue()

    def set_states(self, states: bytes) -> None:
        """Take what ``get_states`` gave, here or in MXNet. No code is run from it."""
        with _snapshot.reading(io.BytesIO(states), _KIND) as (saved, restorer):
            self._prepare(saved, restorer)
        restorer.commit()

    def _capture(self, saver: _snapshot.Saver, with_optimizer: bool) -> dict[str, Any]:
        saved = {
            "optimizer": self.optimizer._identity(),
            "states": saver.encode(self.states, "states"),
        }
        if with_optimizer:
            saved["attributes"] = saver.attributes(self.optimizer, self.optimizer._unsaved)
        return saved

    def _prepare(self, saved: dict[str, Any] | Pickle, restorer: _snapshot.Restorer) -> Any:
        """The checked states that ``_capture`` or MXNet gave. ``restorer`` makes the changes."""
        optimizer = self.optimizer
        if isinstance(saved, Pickle):
            states = _mxnet_states.prepare(optimizer, saved, restorer)
            restorer.set(self, states=states)
            return states
        if saved["optimizer"] != optimizer._identity():
            raise MXNetValueError(
                "these are the states of another optimizer.",
                expected=optimizer._identity(),
                got=saved["optimizer"],
            )
        states = dict(restorer.decode(saved["states"], self.states, "states"))
        restorer.set(self, states=states)
        if "attributes" in saved:
            counts = saved["attributes"].get("_all_index_update_counts", {"dict": []})
            if not isinstance(restorer.decode(counts), dict):
                raise FormatError("it is damaged: the counts of updates are not a table")
            restorer.attributes(optimizer, saved["attributes"])
            restorer.then(lambda: optimizer._set_current_context(0))
        return states

    def sync_state_context(self, state: Any, context: Device) -> Any:
        """``state`` with all its arrays on the device ``context``."""
        if all(x.device == context for x in nests.arrays_in(state)):
            return state
        return nests.map_arrays(lambda x: x.to_device(context), state)


def get_updater(optimizer: Optimizer) -> Updater:
    """A function ``(index, grad, weight)`` that applies ``optimizer`` and keeps the states."""
    return (optimizer._updater_class or Updater)(optimizer)
