"""The operators of neural layers, under the names and signatures of ``npx``.

They are those of ``nd``, whose results have the class of their input.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from gluonish._arrays.text_attributes import lenient_operator, operator
from gluonish._core.base.dialect import is_legacy
from gluonish._core.ir.array_type import DTypeLike, ShapeLike
from gluonish._core.tracing.array import A
from gluonish.ndarray import _activations, _convolutions, _layers, _normalization
from gluonish.ndarray.contrib import _layers as _contrib
from gluonish.numpy_extension._renamed import either_name, require

F = TypeVar("F", bound=Callable[..., Any])

activation = _activations.Activation
batch_norm_with_relu = _contrib.BatchNormWithReLU
convolution = _convolutions.Convolution
deconvolution = _convolutions.Deconvolution
deformable_convolution = _contrib.DeformableConvolution
dropout = _activations.Dropout
embedding = _layers.Embedding
instance_norm = _normalization.InstanceNorm
layer_norm = _normalization.LayerNorm
leaky_relu = _activations.LeakyReLU
masked_log_softmax = _activations.masked_log_softmax
masked_softmax = _activations.masked_softmax
modulated_deformable_convolution = _contrib.ModulatedDeformableConvolution
sldwin_atten_context = _contrib.sldwin_atten_context
sldwin_atten_mask_like = _contrib.sldwin_atten_mask_like
sldwin_atten_score = _contrib.sldwin_atten_score
sync_batch_norm = _contrib.SyncBatchNorm


def _classic_in_1_9(classic: Callable[..., Any]) -> Callable[[F], F]:
    """In the 1.9 dialect, call the ``nd`` function, whose order of arguments ``npx`` had then."""

    classic = operator(classic)

    def decorate(modern: F) -> F:
        @functools.wraps(modern)
        def dispatch(*args: Any, **kwargs: Any) -> Any:
            return (classic if is_legacy() else modern)(*args, **kwargs)

        return cast("F", dispatch)

    return decorate


@lenient_operator
def fully_connected(
    x: Any = None,
    weight: Any = None,
    bias: Any = None,
    num_hidden: int | None = None,
    no_bias: bool | None = None,
    flatten: bool = True,
    out: Any = None,
    name: str | None = None,
    *,
    data: Any = None,
) -> Any:
    """``x @ weight.T + bias``, over all axes but the first if ``flatten``, else over the last.

    Args:
        x: ``(batch, ...)``.
        weight: ``(num_hidden, inputs)``.
        num_hidden: the number of outputs.
        flatten: merge all axes but the first.
        data: 1.9's name for ``x``.

    Returns:
        ``(batch, num_hidden)``; without ``flatten``, ``(..., num_hidden)``.

    Examples:
        >>> x, weight, bias = np.array([[1, 2]]), np.ones((3, 2)), np.array([0, 1, 2])
        >>> print(npx.fully_connected(x, weight, bias, num_hidden=3, no_bias=False))
        [[3. 4. 5.]]
    """
    require(weight=weight)
    x, bias = either_name("x", x, "data", data), None if no_bias else bias
    return _layers.FullyConnected(x, weight, bias, num_hidden, no_bias, flatten, out)


@lenient_operator
def batch_norm(
    x: Any = None,
    gamma: Any = None,
    beta: Any = None,
    running_mean: Any = None,
    running_var: Any = None,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    out: Any = None,
    name: str | None = None,
    *,
    data: Any = None,
    moving_mean: Any = None,
    moving_var: Any = None,
) -> Any:
    """Normalize each channel; in training, by the batch's statistics, which move the running ones.

    It is ``gamma * (x - mean) / sqrt(variance + eps) + beta``.

    Args:
        x: ``(batch, channels, ...)``.
        running_mean, running_var: the running statistics, which training updates in place.
        axis: that of the channels.
        min_calib_range, max_calib_range: hints for quantization, which change no float.
        data, moving_mean, moving_var: 1.9's names for ``x`` and those.

    Returns:
        An array like ``x``.

    Examples:
        >>> statistics = np.zeros(1), np.ones(1)
        >>> with autograd.record():
        ...     y = npx.batch_norm(np.array([[1], [3]]), np.ones(1), np.zeros(1), *statistics)
        >>> print(y)
        [[-0.9995004]
         [ 0.9995004]]
    """
    require(gamma=gamma, beta=beta)
    x = either_name("x", x, "data", data)
    mean = either_name("running_mean", running_mean, "moving_mean", moving_mean)
    var = either_name("running_var", running_var, "moving_var", moving_var)
    settings = (eps, momentum, fix_gamma, use_global_stats, output_mean_var, axis, cudnn_off)
    return _normalization.BatchNorm(
        x, gamma, beta, mean, var, *settings, min_calib_range, max_calib_range, out
    )


def group_norm(
    data: Any,
    gamma: Any,
    beta: Any,
    num_groups: int = 1,
    eps: float = 1e-3,
    output_mean_var: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Normalize each sample's groups of channels. See ``nd.GroupNorm``, whose ``eps`` is smaller.

    It is ``gamma * (x - mean) / sqrt(variance + eps) + beta``.

    Args:
        data: ``(batch, channels, ...)``.
        gamma, beta: a factor and a shift for each channel, or for each group.
        num_groups: how many there are; it must divide the channels.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.group_norm(np.array([[[1], [3]]]), np.ones(2), np.zeros(2), num_groups=1))
        [[[-0.9995004]
          [ 0.9995004]]]
    """
    return _normalization.GroupNorm(data, gamma, beta, num_groups, eps, output_mean_var, out)


@_classic_in_1_9(_convolutions.Pooling)
@lenient_operator
def pooling(
    data: A,
    kernel: ShapeLike = None,
    stride: ShapeLike = None,
    pad: ShapeLike = None,
    pool_type: str = "max",
    pooling_convention: str = "valid",
    global_pool: bool = False,
    cudnn_off: bool = False,
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The ``"max"``, ``"avg"``, ``"sum"`` or ``"lp"`` norm of each window of each channel.

    Args:
        data: ``(batch, channels, ...)``.

    Returns:
        ``(batch, channels, ...)``, in which an axis of length ``n`` becomes
        ``(n + 2 * pad - kernel) // stride + 1``; with ``"full"`` that division rounds up.

    Examples:
        >>> print(npx.pooling(np.array([[[1, 3, 2, 6]]]), kernel=(2,), stride=(2,)))
        [[[3. 6.]]]
    """
    settings = (pool_type, global_pool, cudnn_off, pooling_convention, stride, pad, p_value)
    return _convolutions.Pooling(data, kernel, *settings, count_include_pad, layout, out=out)


@_classic_in_1_9(_activations.softmax)
@operator
def softmax(
    data: A,
    length: Any = None,
    axis: int = -1,
    temperature: float | None = None,
    use_length: bool | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Exponentials of ``data / temperature`` that sum to one along ``axis``, up to each ``length``.

    Args:
        length: for each position of the other axes, how many elements count.
        axis: the one along which the results sum to one.
        temperature: divides the scores first; None is 1.
        use_length: if given, must say whether ``length`` is.
        dtype: that of the result; by default the input's.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.softmax(np.array([[0, 0], [0, 1]])))
        [[0.5        0.5       ]
         [0.26894143 0.73105854]]
    """
    return _activations.softmax(data, length, axis, temperature, dtype, use_length, out)


@_classic_in_1_9(_activations.log_softmax)
@operator
def log_softmax(
    data: A,
    axis: int = -1,
    length: Any = None,
    temperature: float | None = None,
    use_length: bool | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The logarithm of ``softmax``, computed stably.

    Args:
        axis: the one along which the results sum to one.
        length: for each position of the other axes, how many elements count.
        temperature: divides the scores first; None is 1.
        use_length: if given, must say whether ``length`` is.
        dtype: that of the result; by default the input's.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.log_softmax(np.array([[0, 0], [0, 1]])))
        [[-0.6931472  -0.6931472 ]
         [-1.3132617  -0.31326178]]
    """
    return _activations.log_softmax(data, axis, temperature, dtype, use_length, out, length=length)
