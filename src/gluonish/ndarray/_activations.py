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
    """Apply relu, sigmoid, tanh, softrelu, softsign, log_sigmoid or mish to each element.

    Args:
        act_type: one of those names; ``gluon.nn.Activation`` has their formulas.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.activation(np.array([-1, 2]), act_type="relu"))
        [0. 2.]
    """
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

    Args:
        gamma: the learnt slopes of ``"prelu"``.
        act_type: one of those names.
        slope: that of ``"leaky"``, or the factor of ``"elu"``.
        lower_bound, upper_bound: those of the slopes of ``"rrelu"``.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.leaky_relu(np.array([-4, 2]), slope=0.5))
        [-2.  2.]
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

    Args:
        p: the rate.
        mode: ``"training"`` or ``"always"``.
        axes: those along which the mask is shared.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(np.unique(npx.dropout(np.ones(100), p=0.5, mode="always")))
        [0. 2.]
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

    Args:
        length: for each position of the other axes, how many elements count.
        axis: the one along which the results sum to one.
        temperature: divides the scores first; None is 1.
        dtype: that of the result; by default the input's.
        use_length: if given, must say whether ``length`` is.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.softmax(nd.array([[0, 0], [0, 1]])).asnumpy())
        [[0.5        0.5       ]
         [0.26894143 0.73105854]]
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
    """The logarithm of ``softmax``, computed stably.

    Args:
        axis: the one along which the results sum to one.
        temperature: divides the scores first; None is 1.
        dtype: that of the result; by default the input's.
        use_length: if given, must say whether ``length`` is.
        length: for each position of the other axes, how many elements count.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.log_softmax(nd.array([[0, 0], [0, 1]])).asnumpy())
        [[-0.6931472  -0.6931472 ]
         [-1.3132617  -0.31326178]]
    """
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
    """The ``softmax`` of ``-data``.

    Args:
        axis: the one along which the results sum to one.
        temperature: divides the scores first; None is 1.
        dtype: that of the result; by default the input's.
        use_length: if given, must say whether ``length`` is.
        length: for each position of the other axes, how many elements count.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.softmin(nd.array([[0, 0], [0, 1]])).asnumpy())
        [[0.5       0.5      ]
         [0.7310586 0.2689414]]
    """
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

    Args:
        mask: booleans that broadcast to ``data``.
        axis: the one along which the results sum to one.
        temperature: divides the scores first; None is 1.
        normalize: has no effect.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.masked_softmax(np.array([1, 1, 5]), np.array([1, 1, 0]).astype("bool")))
        [0.5 0.5 0. ]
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
    """The logarithm of ``masked_softmax``: minus infinity where ``mask`` is false.

    Args:
        mask: booleans that broadcast to ``data``.
        axis: the one along which the results sum to one.
        temperature: divides the scores first; None is 1.
        normalize: has no effect.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.masked_log_softmax(np.array([1, 1, 5]), np.array([1, 1, 0]).astype("bool")))
        [-0.6931472 -0.6931472       -inf]
    """
    return invoke(
        softmaxes.masked_log_softmax, data, mask, temperature, axis=_or_last(axis), out=out
    )


def SoftmaxActivation(
    data: A, mode: str = "instance", out: Any = None, name: str | None = None
) -> A:
    """The softmax over the last axis (``"instance"``) or over axis 1 (``"channel"``).

    Args:
        mode: ``"instance"`` or ``"channel"``.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.SoftmaxActivation(nd.array([[0, 0]])).asnumpy())
        [[0.5 0.5]]
    """
    return invoke(softmaxes.softmax_activation, data, mode=mode, out=out)


def softmax_cross_entropy(
    data: A, label: Any, out: Any = None, name: str | None = None, **stray: Any
) -> A:
    """The cross-entropy of scores ``(batch, classes)`` against class indices, summed to shape (1,).

    Args:
        data: the scores.
        label: ``(batch,)``.

    Examples:
        >>> print(nd.softmax_cross_entropy(nd.zeros((2, 2)), nd.array([0, 1])).asnumpy())
        [1.3862944]
    """
    ignore(stray)
    return invoke(softmaxes.softmax_cross_entropy, data, label, out=out)
