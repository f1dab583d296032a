"""The parts of recurrent cells that take ``F``, or give names to Symbols."""

from __future__ import annotations

from typing import Any

from gluonish._compat.gluon1.operands import in_classic, is_symbol
from gluonish.gluon import nn

_OWN_OPERATORS = ("relu", "sigmoid", "softsign", "tanh")


def activate(F: Any, inputs: Any, activation: Any, **kwargs: Any) -> Any:
    """Apply a named function, or a block. ``kwargs`` may hold the operator's ``name``."""
    if activation in _OWN_OPERATORS:
        return in_classic(getattr(F, activation), inputs, **kwargs)
    if isinstance(activation, str):
        return in_classic(F.Activation, inputs, act_type=activation, **kwargs)
    if isinstance(activation, nn.LeakyReLU) and is_symbol(inputs):
        return in_classic(F.LeakyReLU, inputs, act_type="leaky", slope=activation._alpha, **kwargs)
    return activation(inputs, **{key: x for key, x in kwargs.items() if key != "name"})
