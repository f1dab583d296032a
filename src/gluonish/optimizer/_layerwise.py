"""The optimizers for large batches, which give each layer a rate of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._ops.updates import rules
from gluonish.optimizer._adam import WithMoments
from gluonish.optimizer._builtin import in_1_9, spelt_as
from gluonish.optimizer._momentum import MasterLast
from gluonish.optimizer._rule import Columns, StateInit
from gluonish.optimizer.optimizer import Index, register

_WARMUP_POWERS = {"linear": 1.0, "power2": 2.0, "sqrt": 0.5}
# MXNet 1.9 notes the rate anew for each group of this many, so only the first group sees it change.
_LARS_GROUP = 4


@register
class LARS(MasterLast):
    """SGD with a rate for each layer, by the ratio of its weight to its gradient.

    With ``g = clip(rescale_grad * grad) + wd * w``::

        rate = lr * eta * norm(w) / (norm(rescale_grad * grad) + wd * norm(w) + epsilon)
        m = momentum * m - rate * g
        w += m

    Names in ``param_idx2name`` that end in ``bias``, ``gamma`` or ``beta`` keep the plain rate. The 1.9
    dialect has ``momentum_correction`` and ``lazy_update`` on, ``learning_rate=0.01`` and
    ``epsilon=0``.

    Args:
        eta: the coefficient of trust.
        momentum_correction: scale the momentum by the rate's change since the last update.

    Examples:
        >>> update = optimizer.get_updater(optimizer.LARS(learning_rate=0.1, eta=1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.8418861 -2.158114 ]
    """

    _settings = ("momentum", "eta", "epsilon")
    _carried = ("last_lr", "cur_lr")
    _decayed_names = ("_weight",)
    eps = spelt_as("epsilon")

    @in_1_9(
        *("momentum", "lazy_update", "eta", "eps", "momentum_correction"),
        learning_rate=None,
        epsilon=0.0,
        lazy_update=True,
        momentum_correction=True,
        aggregate_num=0,
    )
    def __init__(
        self,
        learning_rate: float | None = 0.1,
        momentum: float = 0.0,
        eta: float = 0.001,
        epsilon: float = 1e-8,
        lazy_update: bool = False,
        use_fused_step: bool = True,
        aggregate_num: int = 1,
        *,
        momentum_correction: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate=learning_rate,
            use_fused_step=use_fused_step,
            aggregate_num=aggregate_num,
            **kwargs,
        )
        self.momentum, self.eta, self.epsilon = momentum, eta, epsilon
        self.lazy_update, self.momentum_correction = lazy_update, momentum_correction
        self.last_lr = self.cur_lr = 0.0

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.lars, {}

    def _columns(self, indices: Sequence[Index], counts: Sequence[Any], rate: Any) -> Columns:
        names = (self.idx2name.get(index, str(index)) for index in indices)
        columns: Columns = {"is_scaled": [not x.endswith(("bias", "gamma", "beta")) for x in names]}
        if self.momentum_correction:
            rate = self.learning_rate if rate is None else rate
            columns.update(last_lr=[], cur_lr=[rate] * len(counts))
            for position in range(len(counts)):
                if position % _LARS_GROUP == 0:
                    self.last_lr, self.cur_lr = self.cur_lr, rate
                columns["last_lr"].append(self.last_lr)
        return columns


@register
class LBSGD(MasterLast):
    """SGD that sums ``batch_scale`` gradients for each step, at up to that many times the rate.

    Args:
        warmup_strategy: how the rate rises: ``"linear"``, ``"power2"`` or ``"sqrt"`` over
            ``warmup_epochs * updates_per_epoch`` calls; or ``"lars"``, which sets it by norms.
        warmup_epochs, updates_per_epoch: their product is the length of the warm-up.
        batch_scale: how many gradients make one step.
        begin_epoch: how many epochs of the warm-up have passed already.
        num_epochs: kept as an attribute; the update does not depend on it.

    Examples:
        >>> update = optimizer.get_updater(optimizer.LBSGD(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.95 -2.05]
    """

    _settings = ("momentum", "batch_scale")
    _has_sparse_state = True
    _counts_late = True

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        super().__init__(multi_precision=multi_precision, **kwargs)
        if batch_scale < 1:
            raise MXNetValueError("bad batch_scale.", expected="1 or more", got=batch_scale)
        strategies = (*_WARMUP_POWERS, "lars")
        self.warmup_strategy = check_choice("warmup_strategy", warmup_strategy, strategies)
        self.momentum, self.batch_scale = momentum, batch_scale
        self.warmup_epochs, self.num_epochs = warmup_epochs, num_epochs
        self.updates_per_epoch = updates_per_epoch
        self.init_updates = begin_epoch * updates_per_epoch

    def _is_lazy(self, weight: Any) -> bool:
        return self.batch_scale == 1

    def _state(self) -> Any:
        return (super()._state(), StateInit.ZEROS) if self.batch_scale > 1 else super()._state()

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        by_norms = self.warmup_strategy == "lars"
        return rules.lbsgd, {"accumulates": self.batch_scale > 1, "by_norms": by_norms}

    def _columns(self, indices: Sequence[Index], counts: Sequence[Any], rate: Any) -> Columns:
        xp: Any = jnp if isinstance(counts[0], jax.Array) else np
        calls = xp.array(counts) - self.begin_num_update + self.init_updates
        progress = xp.minimum(calls / max(self.warmup_epochs * self.updates_per_epoch, 1), 1)
        rise = progress ** _WARMUP_POWERS.get(self.warmup_strategy, 1.0)
        warmup = 1 + (self.batch_scale - 1) * rise
        return {"warmup": list(warmup), "is_due": list(calls % self.batch_scale == 0)}


class _Bounded(WithMoments):
    _settings = (*WithMoments._settings, "lower_bound", "upper_bound")
    _has_sparse_state = True


@register
class LAMB(_Bounded):
    """Adam whose step has a length in proportion to the weight's.

    With ``g = clip(rescale_grad * grad)``, at update number ``t``::

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        d = m / (1 - beta1**t) / (sqrt(v / (1 - beta2**t)) + epsilon) + wd * w
        w -= lr * norm(w) * d / norm(d)

    Args:
        lower_bound, upper_bound: limits on ``norm(w)``, or None.
        bias_correction: if False, leave out the divisions by ``1 - beta**t``.

    Examples:
        >>> update = optimizer.get_updater(optimizer.LAMB(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.8418861 -2.158114 ]
    """

    @in_1_9(
        *("learning_rate", "beta1", "beta2", "epsilon"),
        *("lower_bound", "upper_bound", "bias_correction"),
        aggregate_num=0,
    )
    def __init__(
        self,
        learning_rate: float | None = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        aggregate_num: int = 4,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        kwargs["aggregate_num"] = aggregate_num
        super().__init__(learning_rate, beta1, beta2, epsilon, use_fused_step, **kwargs)
        self.lower_bound, self.upper_bound = lower_bound, upper_bound
        self.bias_correction = bias_correction

    def _corrects_bias(self) -> bool:
        return self.bias_correction

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.lamb, {}


@register
class LANS(_Bounded):
    """LAMB with Nesterov momentum, on gradients that are normalized layer by layer.

    With ``g = clip(rescale_grad * grad)``, at update number ``t``::

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        along(x) = lr * norm(w) * unit(x / (sqrt(v / (1 - beta2**t)) + epsilon) + wd * w)
        w -= beta1 * along(m / (1 - beta1**t)) + (1 - beta1) * along(g)

    Here ``unit(x)`` is ``x / norm(x)``, and the gradient is normalized so before it is clipped.

    Args:
        lower_bound, upper_bound: limits on ``norm(w)``, or None.

    Examples:
        >>> update = optimizer.get_updater(optimizer.LANS(learning_rate=0.1))
        >>> weight = nd.array([1, -2])
        >>> update(0, nd.array([0.5, 0.5]), weight)
        >>> print(weight.asnumpy())
        [ 0.8418861 -2.158114 ]
    """

    def __init__(
        self,
        learning_rate: float | None = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        aggregate_num: int = 4,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        kwargs["aggregate_num"] = aggregate_num
        super().__init__(learning_rate, beta1, beta2, epsilon, use_fused_step, **kwargs)
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def _rule(self, fused: bool) -> tuple[rules.Rule, dict[str, Any]]:
        return rules.lans, {"fused": fused}
