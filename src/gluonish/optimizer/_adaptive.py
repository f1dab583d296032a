"""The optimizers that scale each element's step by the history of its gradient."""

from __future__ import annotations

import logging
from typing import Any

from gluonish._ops.updates import rules
from gluonish.optimizer._builtin import BuiltIn, in_1_9, spelt_as
from gluonish.optimizer._rule import StateInit
from gluonish.optimizer.optimizer import register


@register
class AdaGrad(BuiltIn):
    """Divides by the root of the sum of all squared gradients so far.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        history += g**2
        w -= lr * g / (sqrt(history) + epsilon)

    A row-sparse gradient changes only the rows that it stores. The 1.9 dialect keeps the decay out of
    the history, and defaults to ``epsilon=1e-7``, which it spells ``eps`` and adds under the root.

    Examples:
        >>> update = optimizer.get_updater(optimizer.AdaGrad(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.9000002 -2.1      ]
    """

    _settings = ("epsilon",)
    _has_sparse_state = True
    float_stable_eps = spelt_as("epsilon")

    @in_1_9("eps", learning_rate=None, epsilon=1e-7)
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
        return StateInit.ZEROS

    def _is_lazy(self, weight: Any) -> bool:
        return not self.wd  # decay reaches every row

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.adagrad, {"legacy": self._legacy}


@register
class AdaDelta(BuiltIn):
    """Scales the gradient by the ratio of recent steps to recent gradients.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        v = rho * v + (1 - rho) * g**2
        delta = g * sqrt(u + epsilon) / sqrt(v + epsilon)
        u = rho * u + (1 - rho) * delta**2
        w -= lr * delta

    The 1.9 dialect keeps the decay out of ``g``, defaults to ``epsilon=1e-5``, and has no use for a
    learning rate.

    Examples:
        >>> update = optimizer.get_updater(optimizer.AdaDelta(epsilon=0.01))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.7327388 -2.2672613]
    """

    _settings = ("rho", "epsilon")

    @in_1_9("rho", "epsilon", learning_rate=None, epsilon=1e-5)
    def __init__(
        self,
        learning_rate: float | None = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        use_fused_step: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)
        self.rho, self.epsilon = rho, epsilon
        if self._legacy and (learning_rate not in (None, 1) or self.lr_scheduler is not None):
            logging.getLogger("gluonish").warning(
                "the learning rate has no effect on AdaDelta in the 1.9 dialect, as in MXNet 1.9"
            )

    def _state(self) -> Any:
        return StateInit.ZEROS, StateInit.ZEROS

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.adadelta, {"legacy": self._legacy}


@register
class RMSProp(BuiltIn):
    """Divides by the root of a running mean of squared gradients.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        v = rho * v + (1 - rho) * g**2
        w -= lr * g / (sqrt(v) + epsilon)

    1.x spells ``rho`` and ``momentum`` as ``gamma1`` and ``gamma2``, and adds ``epsilon`` under the
    root.

    Args:
        momentum: that of the centered form; the other has none.
        centered: divide by ``sqrt(v - mean**2 + epsilon)``, with the gradient's running mean, and use
            ``momentum``.
        clip_weights: limits each weight after the update.

    Examples:
        >>> update = optimizer.get_updater(optimizer.RMSProp(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.6837723 -2.3162277]
    """

    _settings = ("rho", "momentum", "epsilon")
    _has_sparse_state = True
    gamma1, gamma2 = spelt_as("rho"), spelt_as("momentum")

    @in_1_9("learning_rate", "gamma1", "gamma2", "epsilon", "centered", "clip_weights")
    def __init__(
        self,
        learning_rate: float | None = 0.001,
        rho: float = 0.9,
        momentum: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)
        self.rho, self.momentum, self.epsilon = rho, momentum, epsilon
        self.centered, self.clip_weights = centered, clip_weights

    def _state(self) -> Any:
        if self.centered:
            return StateInit.ZEROS, StateInit.ZEROS, StateInit.ZEROS
        return (StateInit.ZEROS,) if self._legacy else StateInit.ZEROS

    def _shared(self) -> dict[str, Any]:
        numbers = super()._shared()
        if self.clip_weights is not None and self.clip_weights > 0:
            numbers["clip_weights"] = self.clip_weights
        return numbers

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.centered_rmsprop if self.centered else rules.rmsprop, {"legacy": self._legacy}


@register
class Ftrl(BuiltIn):
    """Follow the regularized leader, whose L1 penalty sets weights to exactly zero.

    With ``g = clip(rescale_grad * grad)``::

        z += g - (sqrt(n + g**2) - sqrt(n)) * w / lr
        n += g**2
        w = -sign(z) * max(abs(z) - lamda1, 0) / ((beta + sqrt(n)) / lr + wd)

    Args:
        lamda1: the strength of that penalty.
        beta: damps the first updates.

    Examples:
        >>> update = optimizer.get_updater(optimizer.Ftrl(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.29933333 -0.6993333 ]
    """

    _settings = ("lamda1", "beta")
    _has_sparse_state = True

    @in_1_9("lamda1", "learning_rate", "beta")
    def __init__(
        self,
        learning_rate: float | None = 0.1,
        lamda1: float = 0.01,
        beta: float = 1.0,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)
        self.lamda1, self.beta = lamda1, beta

    def _init_rate(self, rate: Any, scheduler: Any) -> None:
        # 1.9's Ftrl alone leaves a scheduler's base_lr as it is.
        super()._init_rate(None if self._legacy and scheduler is not None else rate, scheduler)

    def _state(self) -> Any:
        return StateInit.ZEROS, StateInit.ZEROS

    def _is_lazy(self, weight: Any) -> bool:
        return weight.stype == "row_sparse"

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.ftrl, {}
