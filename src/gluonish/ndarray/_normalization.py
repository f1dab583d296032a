"""The operators that normalize."""

from __future__ import annotations

from typing import Any

from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import normalization


def BatchNorm(
    data: Any,
    gamma: Any,
    beta: Any,
    moving_mean: Any,
    moving_var: Any,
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
) -> Any:
    """Normalize each channel; in training, by the batch's statistics, which move the running ones.

    It is ``gamma * (x - mean) / sqrt(variance + eps) + beta``.

    Args:
        data: ``(batch, channels, ...)``.
        output_mean_var: also return the mean and the reciprocal of the deviation that were used.
        axis: that of the channels.
        min_calib_range, max_calib_range: hints for quantization, which change no float.

    Returns:
        An array like ``data``.

    Examples:
        >>> statistics = nd.zeros(1), nd.ones(1)
        >>> with autograd.record():
        ...     y = nd.BatchNorm(nd.array([[1], [3]]), nd.ones(1), nd.zeros(1), *statistics)
        >>> print(y.asnumpy())
        [[-0.9995004]
         [ 0.9995004]]
        >>> print(statistics[0].asnumpy())
        [0.2]
    """
    return invoke(
        normalization.batch_norm,
        data,
        gamma,
        beta,
        moving_mean,
        moving_var,
        eps=eps,
        momentum=momentum,
        fix_gamma=fix_gamma,
        use_global_stats=use_global_stats,
        output_mean_var=output_mean_var,
        axis=axis,
        out=out,
    )


def BatchNorm_v1(
    data: Any,
    gamma: Any,
    beta: Any,
    moving_mean: Any,
    moving_var: Any,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``BatchNorm`` over axis 1, whose ``output_mean_var`` gives the variance itself.

    Args:
        data: ``(batch, channels, ...)``.

    Returns:
        An array like ``data``.

    Examples:
        >>> statistics = nd.zeros(1), nd.ones(1)
        >>> with autograd.record():
        ...     y = nd.BatchNorm_v1(nd.array([[1], [3]]), nd.ones(1), nd.zeros(1), *statistics)
        >>> print(y.asnumpy())
        [[-0.9995004]
         [ 0.9995004]]
    """
    inputs = (data, gamma, beta, moving_mean, moving_var)
    if not output_mean_var:
        return BatchNorm(*inputs, eps, momentum, fix_gamma, use_global_stats, out=out)
    return invoke(
        normalization.batch_norm_v1,
        *inputs,
        eps=eps,
        momentum=momentum,
        fix_gamma=fix_gamma,
        use_global_stats=use_global_stats,
        out=out,
    )


def LayerNorm(
    data: Any,
    gamma: Any,
    beta: Any,
    axis: int | None = -1,
    eps: float | None = 1e-5,
    output_mean_var: bool | None = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Normalize along one axis.

    It is ``gamma * (x - mean) / sqrt(variance + eps) + beta``.

    Args:
        gamma, beta: a factor and a shift for each position on that axis.
        axis: the one to normalize along.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.layer_norm(np.array([[1, 3]]), np.ones(2), np.zeros(2)))
        [[-0.999995  0.999995]]
    """
    return invoke(
        normalization.layer_norm,
        data,
        gamma,
        beta,
        axis=-1 if axis is None else axis,
        eps=1e-5 if eps is None else eps,
        output_mean_var=bool(output_mean_var),
        out=out,
    )


def GroupNorm(
    data: Any,
    gamma: Any,
    beta: Any,
    num_groups: int = 1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Normalize each sample's groups of channels; ``gamma`` and ``beta`` go by channel or by group.

    It is ``gamma * (x - mean) / sqrt(variance + eps) + beta``.

    Args:
        data: ``(batch, channels, ...)``.
        gamma, beta: a factor and a shift for each channel, or for each group.
        num_groups: how many there are; it must divide the channels.

    Returns:
        An array like ``data``.

    Examples:
        >>> data, gamma, beta = nd.array([[[1], [3]]]), nd.ones(2), nd.zeros(2)
        >>> print(nd.GroupNorm(data, gamma, beta, num_groups=1).asnumpy())
        [[[-0.999995]
          [ 0.999995]]]
    """
    return invoke(
        normalization.group_norm,
        data,
        gamma,
        beta,
        num_groups=num_groups,
        eps=eps,
        output_mean_var=output_mean_var,
        out=out,
    )


def InstanceNorm(
    data: A, gamma: Any, beta: Any, eps: float = 1e-3, out: Any = None, name: str | None = None
) -> A:
    """Normalize each channel of each sample over its spatial axes.

    It is ``gamma * (x - mean) / sqrt(variance + eps) + beta``.

    Args:
        data: ``(batch, channels, ...)``.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.instance_norm(np.array([[[1, 3]]]), np.ones(1), np.zeros(1)))
        [[[-0.9995004  0.9995004]]]
    """
    return invoke(normalization.instance_norm, data, gamma, beta, eps=eps, out=out)


def L2Normalization(
    data: A, eps: float = 1e-10, mode: str = "instance", out: Any = None, name: str | None = None
) -> A:
    """Scale to length one each ``"instance"``, each ``"channel"`` vector or each ``"spatial"`` map.

    Args:
        data: ``(batch, channels, ...)``.
        eps: is added to the sum of squares.
        mode: one of those three.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.L2Normalization(nd.array([[3, 4]])).asnumpy())
        [[0.6 0.8]]
    """
    return invoke(normalization.l2_normalization, data, eps=eps, mode=mode, out=out)


def LRN(
    data: A,
    alpha: float = 1e-4,
    beta: float = 0.75,
    knorm: float = 2.0,
    nsize: int = 0,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Divide by ``(knorm + alpha * m) ** beta``, where m is the mean square of ``nsize`` channels.

    Args:
        data: ``(batch, channels, height, width)``.
        alpha, beta, knorm: the numbers of that formula.
        nsize: an odd number of neighbouring channels; those beyond the ends count as zeros.

    Returns:
        An array like ``data``.

    Examples:
        >>> data = nd.ones((1, 3, 1, 1))
        >>> print(nd.LRN(data, alpha=3, beta=1, knorm=1, nsize=3).reshape(-1).asnumpy())
        [0.33333334 0.25       0.33333334]
    """
    return invoke(
        normalization.local_response_norm,
        data,
        alpha=alpha,
        beta=beta,
        knorm=knorm,
        nsize=nsize,
        out=out,
    )
