"""The operators of neural layers. Each result has the class of its input."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import A, invoke
from gluonish._ops.nn import activations, dense, normalization

__all__ = ["activation", "batch_norm", "dropout", "fully_connected", "log_softmax", "softmax"]


def fully_connected(
    x: A,
    weight: Any,
    bias: Any = None,
    num_hidden: int | None = None,
    no_bias: bool | None = None,
    flatten: bool = True,
) -> A:
    """``x @ weight.T + bias``, over all axes but the first if ``flatten``, else over the last."""
    bias = None if no_bias else bias
    return invoke(dense.fully_connected, x, weight, bias, num_hidden=num_hidden, flatten=flatten)


def activation(data: A, act_type: str = "relu") -> A:
    """Apply relu, sigmoid, tanh, softrelu, softsign, log_sigmoid or mish to each element."""
    return invoke(activations.activation, data, act_type=act_type)


def softmax(data: A, *, axis: int = -1) -> A:
    """Exponentials that sum to one along ``axis``."""
    return invoke(activations.softmax, data, axis=axis)


def log_softmax(data: A, axis: int = -1) -> A:
    """The logarithm of the softmax, computed stably."""
    return invoke(activations.log_softmax, data, axis=axis)


def dropout(data: A, p: float = 0.5, mode: str = "training", axes: Any = None) -> A:
    """In training, zero each element with probability ``p`` and scale up the rest."""
    return invoke(activations.dropout, data, p=p, mode=mode, axes=axes or ())


def batch_norm(
    x: A,
    gamma: Any,
    beta: Any,
    running_mean: Any,
    running_var: Any,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    *,
    axis: int = 1,
) -> A:
    """Normalize each channel; in training, by the batch's statistics, which move the running ones."""
    return invoke(
        normalization.batch_norm,
        x,
        gamma,
        beta,
        running_mean,
        running_var,
        eps=eps,
        momentum=momentum,
        fix_gamma=fix_gamma,
        use_global_stats=use_global_stats,
        axis=axis,
    )
