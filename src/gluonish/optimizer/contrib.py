"""The optimizers that MXNet kept apart as contributed."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetAssertionError
from gluonish._ops.updates import rules
from gluonish.optimizer._builtin import BuiltIn, in_1_9, spelt_as
from gluonish.optimizer._rule import StateInit
from gluonish.optimizer.optimizer import register

__all__ = ["GroupAdaGrad"]


@register
class GroupAdaGrad(BuiltIn):
    """AdaGrad with one history for each row of a 2-D weight, and no weight decay.

    With ``g = clip(rescale_grad * grad)``::

        history += mean(g**2, axis=1)
        w -= lr * g / (sqrt(history) + epsilon)

    The 1.9 dialect defaults to ``epsilon=1e-5``, which it spells ``eps`` and adds under the root.

    Examples:
        >>> update = optimizer.get_updater(optimizer.GroupAdaGrad(learning_rate=0.1))
        >>> weight = nd.array([[1, -2]])
        >>> update(0, nd.array([[1, 7]]), weight)
        >>> print(weight.asnumpy())
        [[ 0.98      -2.1399999]]
    """

    _settings = ("epsilon",)
    _has_sparse_state = True
    float_stable_eps = spelt_as("epsilon")

    @in_1_9("eps", learning_rate=None, epsilon=1e-5)
    def __init__(
        self,
        learning_rate: float | None = 0.01,
        epsilon: float = 1e-6,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)
        self.epsilon = epsilon

    def _state(self) -> Any:
        return StateInit.ZERO_PER_ROW

    def _is_lazy(self, weight: Any) -> bool:
        return True

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        if self.wd:
            raise MXNetAssertionError("GroupAdaGrad has no weight decay.", got=f"wd={self.wd}")
        return rules.group_adagrad, {"legacy": self._legacy}
