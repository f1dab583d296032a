"""Adam and the other optimizers that keep running means of the gradient and its square."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from gluonish._ops.updates import rules
from gluonish.optimizer._builtin import BuiltIn, corrections, in_1_9
from gluonish.optimizer._rule import Columns, StateInit
from gluonish.optimizer.optimizer import Index, register


class WithMoments(BuiltIn):
    """An optimizer with two running means that start at zero, and are corrected for that."""

    _settings: ClassVar[tuple[str, ...]] = ("beta1", "beta2", "epsilon")

    def __init__(
        self,
        learning_rate: float | None,
        beta1: float,
        beta2: float,
        epsilon: float,
        use_fused_step: bool,
        /,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _state(self) -> Any:
        return StateInit.ZEROS, StateInit.ZEROS

    def _corrects_bias(self) -> bool:
        return True

    def _columns(self, indices: Sequence[Index], counts: Sequence[Any], rate: Any) -> Columns:
        if not self._corrects_bias():
            return {}
        return {"c1": corrections(self.beta1, counts), "c2": corrections(self.beta2, counts)}


@register
class Adam(WithMoments):
    """Adam: steps by the gradient's running mean, over the root of its running square.

    With ``g = clip(rescale_grad * grad) + wd * w``, at update number ``t``::

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        rate = lr * sqrt(1 - beta2**t) / (1 - beta1**t)
        w -= rate * m / (sqrt(v) + epsilon)

    The 1.9 dialect decays before it clips, and defaults to ``lazy_update=True``.

    Examples:
        >>> update = optimizer.get_updater(optimizer.Adam(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.8999994 -2.1000006]
    """

    @in_1_9("learning_rate", "beta1", "beta2", "epsilon", "lazy_update", lazy_update=True)
    def __init__(
        self,
        learning_rate: float | None = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = False,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_fused_step, **kwargs)
        self.lazy_update = lazy_update

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.adam, {"legacy": self._legacy}


class _OptionallyCorrected(WithMoments):
    def __init__(
        self,
        learning_rate: float | None = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        correct_bias: bool = True,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_fused_step, **kwargs)
        self.correct_bias = correct_bias

    def _corrects_bias(self) -> bool:
        return self.correct_bias


@register
class AdamW(_OptionallyCorrected):
    """Adam whose weight decay bypasses the moments.

    With ``g = clip(rescale_grad * grad)``, at update number ``t``::

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        rate = lr * sqrt(1 - beta2**t) / (1 - beta1**t)
        w -= rate * (m / (sqrt(v) + epsilon) + wd * w)

    Args:
        correct_bias: if False, the rate is ``lr`` itself.

    Examples:
        >>> update = optimizer.get_updater(optimizer.AdamW(learning_rate=0.1, wd=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.8968434 -2.09367  ]
    """

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.adamw, {"fused": fused}


@register
class AdaBelief(_OptionallyCorrected):
    """Adam that divides by the gradient's spread around its running mean.

    With ``g = clip(rescale_grad * grad) + wd * w``, at update number ``t``::

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * (g - m) ** 2 + epsilon
        rate = lr * sqrt(1 - beta2**t) / (1 - beta1**t)
        w -= rate * m / (sqrt(v) + epsilon)

    It decays before it clips.

    Args:
        correct_bias: if False, the rate is ``lr`` itself.

    Examples:
        >>> update = optimizer.get_updater(optimizer.AdaBelief(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.8891692 -2.1108308]
    """

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.adabelief, {}


@register
class Adamax(WithMoments):
    """Adam that divides by a decaying maximum.

    With ``g = clip(rescale_grad * grad) + wd * w``, at update number ``t``::

        m = beta1 * m + (1 - beta1) * g
        peak = max(beta2 * peak, abs(g))
        w -= lr / (1 - beta1**t) * m / (peak + epsilon)

    The 1.9 dialect defaults to ``epsilon=0``.

    Args:
        beta2: the share of the maximum that each update leaves.

    Examples:
        >>> update = optimizer.get_updater(optimizer.Adamax(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.9 -2.1]
    """

    @in_1_9("learning_rate", "beta1", "beta2", epsilon=0.0)
    def __init__(
        self,
        learning_rate: float | None = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        use_fused_step: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_fused_step, **kwargs)

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.adamax, {"legacy": self._legacy}


@register
class Nadam(WithMoments):
    """Adam with Nesterov momentum, which warms up.

    With ``g = clip(rescale_grad * grad) + wd * w``, at update number ``t``::

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        mu(t) = beta1 * (1 - 0.96 ** (t * schedule_decay) / 2)
        m_schedule *= mu(t)
        ahead = (1 - mu(t)) * g / (1 - m_schedule) + mu(t + 1) * m / (1 - m_schedule * mu(t + 1))
        w -= lr * ahead / (sqrt(v / (1 - beta2**t)) + epsilon)

    As in MXNet, ``m_schedule`` advances once for every parameter that is updated.

    Args:
        schedule_decay: the pace of that.

    Examples:
        >>> update = optimizer.get_updater(optimizer.Nadam(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.8943541 -2.105646 ]
    """

    _carried = ("m_schedule",)

    def __init__(
        self,
        learning_rate: float | None = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        use_fused_step: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_fused_step, **kwargs)
        self.schedule_decay = schedule_decay
        self.m_schedule = 1.0

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.nadam, {"legacy": self._legacy}

    def _columns(self, indices: Sequence[Index], counts: Sequence[Any], rate: Any) -> Columns:
        grad_shares, mean_shares = [], []
        for t in counts:
            now, then = (
                self.beta1 * (1 - 0.96 ** (n * self.schedule_decay) / 2) for n in (t, t + 1)
            )
            self.m_schedule = self.m_schedule * now
            grad_shares.append((1 - now) / (1 - self.m_schedule))
            mean_shares.append(then / (1 - self.m_schedule * then))
        c2 = corrections(self.beta2, counts)
        return {"grad_share": grad_shares, "mean_share": mean_shares, "c2": c2}


@register
class FTML(WithMoments):
    """Follow the moving leader.

    With ``g = clip(rescale_grad * grad) + wd * w``, at update number ``t``::

        v = beta2 * v + (1 - beta2) * g**2
        d = (1 - beta1**t) / lr * (sqrt(v / (1 - beta2**t)) + epsilon)
        z = beta1 * z + (1 - beta1) * g - (d - beta1 * previous_d) * w
        w = -z / d

    The 1.9 dialect defaults to ``learning_rate=0.01``.

    Examples:
        >>> update = optimizer.get_updater(optimizer.FTML(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.8999994 -2.1000006]
    """

    @in_1_9("beta1", "beta2", "epsilon", learning_rate=None)
    def __init__(
        self,
        learning_rate: float | None = 0.0025,
        beta1: float = 0.6,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_fused_step, **kwargs)

    def _state(self) -> Any:
        return StateInit.ZEROS, StateInit.ZEROS, StateInit.ZEROS

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.ftml, {"legacy": self._legacy}
