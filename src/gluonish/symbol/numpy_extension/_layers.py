"""The ``npx`` functions that are classic operators, so that their weights' shapes are inferred."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gluonish import numpy_extension as npx
from gluonish._core.base.dialect import is_legacy
from gluonish.symbol import _calls, _mirror, _operators

_WITH_WEIGHTS = {
    "batch_norm": "BatchNorm",
    "convolution": "Convolution",
    "deconvolution": "Deconvolution",
    "embedding": "Embedding",
    "fully_connected": "FullyConnected",
    "group_norm": "GroupNorm",
    "instance_norm": "InstanceNorm",
    "layer_norm": "LayerNorm",
    "leaky_relu": "LeakyReLU",
}
# In 2.0 some of these order their arguments in another way.
_CLASSIC_IN_1_9 = {
    "activation": "Activation",
    "batch_flatten": "Flatten",
    "dropout": "Dropout",
    "log_softmax": "log_softmax",
    "pooling": "Pooling",
    "rnn": "RNN",
    "softmax": "softmax",
}
_RENAMED = {"x": "data", "running_mean": "moving_mean", "running_var": "moving_var"}


def _layer(name: str, classic: str) -> Callable[..., Any]:
    function = getattr(npx, name)
    plain = _mirror.mirror_function(function, f"npx.{name}", is_np=True)

    @functools.wraps(function)
    def layer(*args: Any, **kwargs: Any) -> Any:
        is_classic = name in _WITH_WEIGHTS or is_legacy()
        if not is_classic or _calls.can_run(_calls.symbols_in((args, kwargs))):
            return plain(*args, **kwargs)
        operator: Any = _operators.find(classic)
        renamed = {_RENAMED.get(key, key): value for key, value in kwargs.items()}
        result = _calls.call_operator(operator, name, args, renamed, is_np=True)
        return result if len(result._ports) == 1 else list(result)

    return layer


LAYERS = {name: _layer(name, op) for name, op in {**_WITH_WEIGHTS, **_CLASSIC_IN_1_9}.items()}
