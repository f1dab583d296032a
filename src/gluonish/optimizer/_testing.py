"""The optimizer that tests of stores and Trainers use."""

from __future__ import annotations

from typing import Any

from gluonish import ndarray as nd
from gluonish.optimizer.optimizer import Optimizer, register


@register
class Test(Optimizer):
    """Steps that are easy to predict.

    In 1.9 it adds the rescaled gradient, and its state is the new weight. In 2.0 it is plain SGD.

    Examples:
        >>> update = optimizer.get_updater(optimizer.Test(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.95 -2.05]
    """

    __test__ = False  # for pytest, in a file that imports it

    def create_state(self, index: Any, weight: Any) -> Any:
        """Zeros of the weight's shape."""
        return nd.zeros(weight.shape, weight.device, weight.dtype)

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update lists of weights in place."""
        for index, weight, grad, state in zip(indices, weights, grads, states, strict=True):
            if self._legacy:
                weight[...] += self.rescale_grad * grad
                state[...] = weight
            else:
                self._update_count(index)
                slope = self.rescale_grad * grad + self._get_wd(index) * weight
                weight[...] -= self._get_lr(index) * slope
