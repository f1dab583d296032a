"""The private functions of ``gluon.loss`` that 1.x losses are built from."""

from __future__ import annotations

import operator
from types import ModuleType
from typing import Any

from gluonish._compat.gluon1.operands import in_classic, is_np, is_symbol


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
