"""Gradient descent and its variants with momentum."""

from __future__ import annotations

from typing import Any

from gluonish._ops.updates import rules
from gluonish.optimizer._builtin import BuiltIn, in_1_9
from gluonish.optimizer._rule import StateInit
from gluonish.optimizer.optimizer import register


class WithMomentum(BuiltIn):
    """An optimizer whose state is a velocity, or None without momentum."""

    momentum: float

    def _state(self) -> Any:
        return StateInit.ZEROS if self.momentum else None


class MasterLast(WithMomentum):
    """One of those whose pair for mixed precision is ``(state, master)`` in MXNet 1.9."""

    def _master_first(self, pair: Any) -> Any:
        return pair[::-1] if self._legacy else pair


@register
class SGD(MasterLast):
    """Stochastic gradient descent, with momentum.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        m = momentum * m - lr * g
        w += m

    The 1.9 dialect defaults to ``learning_rate=0.01`` and ``lazy_update=True``.

    Examples:
        >>> update = optimizer.get_updater(optimizer.SGD(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.95 -2.05]
    """

    _settings = ("momentum",)

    @in_1_9("momentum", "lazy_update", learning_rate=None, lazy_update=True, aggregate_num=0)
    def __init__(
        self,
        learning_rate: float | None = 0.1,
        momentum: float = 0.0,
        lazy_update: bool = False,
        multi_precision: bool = False,
        use_fused_step: bool = True,
        aggregate_num: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate=learning_rate,
            multi_precision=multi_precision,
            use_fused_step=use_fused_step,
            aggregate_num=aggregate_num,
            **kwargs,
        )
        self.momentum, self.lazy_update = momentum, lazy_update

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.sgd, {}


@register
class ccSGD(SGD):
    """An old name of ``SGD``.

    Examples:
        >>> issubclass(optimizer.ccSGD, optimizer.SGD)
        True
    """


@register
class NAG(MasterLast):
    """Nesterov's accelerated gradient: SGD that steps by the velocity one update ahead.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        m = momentum * m - lr * g
        w += momentum * m - lr * g

    The 1.9 dialect defaults to ``learning_rate=0.01`` and ``momentum=0``.

    Examples:
        >>> update = optimizer.get_updater(optimizer.NAG(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.905 -2.095]
    """

    _settings = ("momentum",)

    @in_1_9("momentum", learning_rate=None, momentum=0.0)
    def __init__(
        self,
        learning_rate: float | None = 0.1,
        momentum: float = 0.9,
        multi_precision: bool = False,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate=learning_rate,
            multi_precision=multi_precision,
            use_fused_step=use_fused_step,
            **kwargs,
        )
        self.momentum = momentum

    def _is_lazy(self, weight: Any) -> bool:
        return not self.momentum  # it is then MXNet's plain SGD operator, which is lazy

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.nag, {"legacy": self._legacy}


@register
class Signum(WithMomentum):
    """Steps by the sign of the gradient's running mean.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        m = momentum * m + (1 - momentum) * g
        w -= lr * (sign(m) + wd_lh * w)

    Args:
        wd_lh: a weight decay that bypasses the sign. Without momentum, ``wd`` does so too.

    Examples:
        >>> update = optimizer.get_updater(optimizer.Signum(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.9 -2.1]
    """

    _settings = ("momentum", "wd_lh")
    _has_sparse_state = True

    def __init__(
        self,
        learning_rate: float | None = 0.01,
        momentum: float = 0.9,
        wd_lh: float = 0.0,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)
        self.momentum, self.wd_lh = momentum, wd_lh

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.signum, {}


@register
class SGLD(BuiltIn):
    """Stochastic gradient Langevin dynamics: half a step of SGD, plus noise.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        w += sqrt(lr) * normal() - lr / 2 * g

    The 1.9 dialect defaults to ``learning_rate=0.01``.

    Examples:
        >>> update = optimizer.get_updater(optimizer.SGLD(learning_rate=0.25))
        >>> weight = nd.zeros(100_000)
        >>> update(0, nd.zeros_like(weight), weight)
        >>> print(round(float(weight.asnumpy().std()), 1))
        0.5
    """

    @in_1_9(learning_rate=None)
    def __init__(
        self, learning_rate: float | None = 0.1, use_fused_step: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.sgld, {}


@register
class DCASGD(WithMomentum):
    """SGD with delay compensation for the weight's last change.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        m = momentum * m - lr * (g + lamda * g**2 * (w - previous_w))
        w += m

    The 1.9 dialect defaults to ``learning_rate=0.01``.

    Args:
        lamda: the strength of that.

    Examples:
        >>> update = optimizer.get_updater(optimizer.DCASGD(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.95 -2.05]
    """

    _settings = ("momentum", "lamda")

    @in_1_9("momentum", "lamda", learning_rate=None)
    def __init__(
        self,
        learning_rate: float | None = 0.1,
        momentum: float = 0.0,
        lamda: float = 0.04,
        use_fused_step: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)
        self.momentum, self.lamda = momentum, lamda

    def _state(self) -> Any:
        return super()._state(), StateInit.WEIGHT

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.dcasgd, {"legacy": self._legacy}
