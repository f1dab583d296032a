"""The Trainer: applies an optimizer to parameters."""

from __future__ import annotations

from typing import Any

from gluonish._core.errors import check_choice
from gluonish._core.queue import flush
from gluonish.optimizer import SGD


class Trainer:
    """Updates parameters from their gradients."""

    def __init__(self, params: Any, optimizer: str, optimizer_params: Any = None) -> None:
        check_choice("optimizer", optimizer, ["sgd"])
        self._params = [params[key] for key in sorted(params) if params[key].grad_req != "null"]
        self._optimizer = SGD(**(optimizer_params or {}))
        self._states: list[Any] = []

    def step(self, batch_size: int) -> None:
        """Update every parameter from its gradient divided by ``batch_size``."""
        weights = [parameter._data[0] for parameter in self._params]
        if not self._states:
            self._states = [self._optimizer.create_state(*pair) for pair in enumerate(weights)]
        self._optimizer.rescale_grad = 1 / batch_size
        grads = [parameter._grad[0] for parameter in self._params]
        self._optimizer.update(range(len(weights)), weights, grads, self._states)
        flush()
