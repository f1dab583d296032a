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
    """Stochastic gradient descent: ``m = momentum * m - lr * (grad + wd * w)``, then ``w += m``.

    With ``lazy_update``, a row-sparse gradient changes only the rows that it stores. The 1.9
    dialect defaults to ``learning_rate=0.01`` and ``lazy_update=True``. ``Optimizer`` has the
    other arguments.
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
    """An old name of ``SGD``."""


@register
class NAG(MasterLast):
    """Nesterov's accelerated gradient: SGD that steps by the velocity one update ahead.

    The 1.9 dialect defaults to ``learning_rate=0.01`` and ``momentum=0``.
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
    """Steps by the sign of the gradient's running mean; ``wd_lh`` is a decoupled weight decay."""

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
    """Stochastic gradient Langevin dynamics: half a step of SGD, plus noise of variance ``lr``.

    The 1.9 dialect defaults to ``learning_rate=0.01``.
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
    """SGD with delay compensation, of strength ``lamda``, for the weight's last change.

    The 1.9 dialect defaults to ``learning_rate=0.01``.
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
