"""What the ``hybrid_forward`` of a loss is built from.

As in 1.9, L1, L2 and the two cross-entropies use ``np``'s operators on its Symbols.
"""

from __future__ import annotations

import operator
from types import ModuleType
from typing import Any

from gluonish.gluon._operands import in_classic, is_np, is_symbol

TINY = 1e-12


def apply_weighting(*args: Any, **kwargs: Any) -> Any:
    """``(loss, weight=None, sample_weight=None)``, after ``F`` in 1.x code: their product."""
    namespace: Any = args[0] if isinstance(args[0], ModuleType) else None

    def product(loss: Any, weight: Any = None, sample_weight: Any = None) -> Any:
        if sample_weight is not None:
            broadcasts = namespace is None or not is_symbol(loss) or is_np(loss)
            multiply = operator.mul if broadcasts else namespace.broadcast_mul
            loss = multiply(loss, sample_weight)
        return loss if weight is None else loss * weight

    return product(*args[namespace is not None :], **kwargs)


def reshape_like(F: Any, x: Any, y: Any) -> Any:
    """``x`` in the shape of ``y``."""
    return in_classic(F.reshape_like, x, y) if is_symbol(x) else x.reshape(y.shape)


def namespaces(F: Any, x: Any) -> tuple[Any, Any]:
    """Where to find arithmetic for ``x``, and where the operators of networks."""
    return (F.np, F.npx) if is_np(x) else (F, F)


def per_sample(block: Any, F: Any, loss: Any, sample_weight: Any, weight: Any) -> Any:
    """The mean of the weighted ``loss`` over all axes but the block's batch axis."""
    loss = apply_weighting(F, loss, weight, sample_weight)
    if is_symbol(loss) and is_np(loss) and block._batch_axis == 0:
        return F.np.mean(F.npx.batch_flatten(loss), axis=1)
    return in_classic(F.mean, loss, axis=block._batch_axis, exclude=True)


def weighted_mean(block: Any, F: Any, loss: Any, sample_weight: Any) -> Any:
    """``per_sample`` with the block's own weight."""
    return per_sample(block, F, loss, sample_weight, block._weight)


def softplus_tail(F: Any, x: Any) -> Any:
    """``softplus(x) - relu(x)``, which cannot overflow."""
    return in_classic(F.Activation, -namespaces(F, x)[0].abs(x), act_type="softrelu")


def logistic(F: Any, pred: Any, label: Any) -> Any:
    """The cross-entropy of ``sigmoid(pred)`` against labels from 0 to 1."""
    return namespaces(F, pred)[1].relu(pred) - pred * label + softplus_tail(F, pred)


def hinge(F: Any, pred: Any, label: Any, margin: float) -> Any:
    """By how much ``pred * label`` falls short of ``margin``."""
    return F.relu(margin - pred * reshape_like(F, label, pred))
