"""The optimizer base class, and SGD."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from gluonish._arrays.base import zeros_now
from gluonish._core.array import adopt, invoke
from gluonish._core.registry import op


@op("_sgd_update", writes=lambda attrs: range(1 + attrs["count"], 1 + 3 * attrs["count"]))
def _sgd_update(numbers: jax.Array, *arrays: jax.Array, count: int) -> tuple[jax.Array, ...]:
    grads, weights, momenta = (arrays[i * count : (i + 1) * count] for i in range(3))
    lr, wd, rescale, momentum = numbers
    moved = [
        momentum * m - lr * (rescale * g + wd * w)
        for g, w, m in zip(grads, weights, momenta, strict=True)
    ]
    return *(w + m for w, m in zip(weights, moved, strict=True)), *moved


class Optimizer:
    """The base of optimizers."""


class SGD(Optimizer):
    """Stochastic gradient descent with momentum."""

    def __init__(self, learning_rate: float = 0.1, momentum: float = 0.0, wd: float = 0.0) -> None:
        self.lr, self.momentum, self.wd, self.rescale_grad = learning_rate, momentum, wd, 1.0

    def create_state(self, index: int, weight: Any) -> Any:
        """The momentum of one parameter."""
        return zeros_now(type(weight), weight.shape, weight.dtype, weight.device)

    def update(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update all the weights in one operator."""
        numbers = np.array([self.lr, self.wd, self.rescale_grad, self.momentum], np.float32)
        packed = adopt(numbers, weights[0].device)
        invoke(_sgd_update, packed, *grads, *weights, *states, count=len(weights))
