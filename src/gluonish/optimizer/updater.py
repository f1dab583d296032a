"""The Updater: an optimizer together with the states of the parameters that it has seen."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.updating import check_arrays
from gluonish._core import nests
from gluonish._core.device import Device
from gluonish._core.state import scope
from gluonish.optimizer._protocol import BoundUpdate, as_lists
from gluonish.optimizer.optimizer import Index, Optimizer

__all__ = ["Updater", "get_updater"]


class Updater:
    """Applies an optimizer, making each parameter's state when it first sees its index."""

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

    def sync_state_context(self, state: Any, context: Device) -> Any:
        """``state`` with all its arrays on the device ``context``."""
        arrays: list[Any] = []
        structure = nests.flatten(state, arrays)
        if all(x.device == context for x in arrays):
            return state
        return nests.unflatten(structure, (x.to_device(context) for x in arrays))


def get_updater(optimizer: Optimizer) -> Updater:
    """A function ``(index, grad, weight)`` that applies ``optimizer`` and keeps the states."""
    return Updater(optimizer)
