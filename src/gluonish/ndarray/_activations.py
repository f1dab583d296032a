"""Activations, the softmax family and dropout."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.layer_arguments import optional_input
from gluonish._arrays.stray_keywords import ignore
from gluonish._arrays.text_attributes import lenient_operator
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_sizes
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.common import optional_dtype
from gluonish._ops.nn import activations, dropping, softmaxes


def _or_last(axis: int | None) -> int:
    return -1 if axis is None else axis


@lenient_operator
def Activation(data: A, act_type: str = "relu", out: Any = None, name: str | None = None) -> A:
    """Apply relu, sigmoid, tanh, softrelu, softsign, log_sigmoid or mish to each element."""
    return invoke(activations.activation, data, act_type=act_type, out=out)


@lenient_operator
def LeakyReLU(
    data: Any,
    gamma: Any = None,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """A rectifier that lets something through below zero.

    ``"leaky"`` multiplies by ``slope`` there, ``"prelu"`` by ``gamma`` (one number, or one for each
    channel), and ``"elu"`` gives ``slope * (exp(x) - 1)``; ``"selu"`` and ``"gelu"`` have no setting.
    ``"rrelu"`` draws slopes between the bounds in training, takes their mean otherwise, and returns
    the result and the slopes.
    """
    gamma = optional_input("gamma", gamma, "act_type", act_type == "prelu")
    return invoke(
        activations.leaky_relu,
        data,
        slope if gamma is None else gamma,
        act_type=act_type,
        lower_bound=lower_bound,
        upper_bound=upper_bound,
        out=out,
    )


@lenient_operator
def Dropout(
    data: A,
    p: float = 0.5,
    mode: str = "training",
    axes: ShapeLike = None,
    cudnn_off: bool | None = False,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Zero each element with probability ``p`` and scale up the rest, in ``"training"`` or ``"always"``.

    One mask is shared along ``axes``.
    """
    axes = () if axes is None else as_sizes(axes)
    return invoke(dropping.dropout, data, p=p, mode=mode, axes=axes, out=out)


def softmax(
    data: A,
    length: Any = None,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike = None,
    use_length: bool | None = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Exponentials of ``data / temperature`` that sum to one along ``axis``.

    ``length`` has the shape of ``data`` without that axis; elements beyond it give zero.
    """
    length = optional_input("length", length, "use_length", use_length)
    return invoke(
        softmaxes.softmax,
        data,
        length,
        temperature,
        axis=_or_last(axis),
        dtype=optional_dtype(dtype),
        out=out,
    )


def log_softmax(
    data: A,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike = None,
    use_length: bool | None = None,
    out: Any = None,
    name: str | None = None,
    *,
    length: Any = None,
) -> A:
    """The logarithm of ``softmax``, computed stably."""
    length = optional_input("length", length, "use_length", use_length)
    return invoke(
        softmaxes.log_softmax,
        data,
        length,
        temperature,
        axis=_or_last(axis),
        dtype=optional_dtype(dtype),
        out=out,
    )


def softmin(
    data: A,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike = None,
    use_length: bool | None = None,
    out: Any = None,
    name: str | None = None,
    *,
    length: Any = None,
) -> A:
    """The ``softmax`` of ``-data``."""
    length = optional_input("length", length, "use_length", use_length)
    return invoke(
        softmaxes.softmin,
        data,
        length,
        temperature,
        axis=_or_last(axis),
        dtype=optional_dtype(dtype),
        out=out,
    )


def masked_softmax(
    data: A,
    mask: Any,
    axis: int = -1,
    temperature: float | None = None,
    normalize: bool = True,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The softmax of the elements where ``mask`` is true, and zero elsewhere.

    ``normalize=False`` let MXNet skip its guard against overflow; here the guard always stays.
    """
    return invoke(softmaxes.masked_softmax, data, mask, temperature, axis=_or_last(axis), out=out)


def masked_log_softmax(
    data: A,
    mask: Any,
    axis: int = -1,
    temperature: float | None = None,
    normalize: bool = True,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The logarithm of ``masked_softmax``: minus infinity where ``mask`` is false."""
    return invoke(
        softmaxes.masked_log_softmax, data, mask, temperature, axis=_or_last(axis), out=out
    )


def SoftmaxActivation(
    data: A, mode: str = "instance", out: Any = None, name: str | None = None
) -> A:
    """The softmax over the last axis (``"instance"``) or over axis 1 (``"channel"``)."""
    return invoke(softmaxes.softmax_activation, data, mode=mode, out=out)


def softmax_cross_entropy(
    data: A, label: Any, out: Any = None, name: str | None = None, **stray: Any
) -> A:
    """The cross-entropy of scores ``(batch, classes)`` against class indices, summed to shape (1,)."""
    ignore(stray)
    return invoke(softmaxes.softmax_cross_entropy, data, label, out=out)
