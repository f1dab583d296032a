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

    Args:
        fix_gamma: take ``gamma`` as ones, which is the default.
        use_global_stats: use the running statistics in training too, and leave them alone.
        output_mean_var: also return the mean and the reciprocal of the deviation that were used.
        min_calib_range, max_calib_range: hints for quantization, which change no float.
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
    """``BatchNorm`` over axis 1, whose ``output_mean_var`` gives the variance itself."""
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
    """Normalize along one axis. ``output_mean_var`` also returns the mean and the deviation."""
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
    """Normalize each sample's groups of channels; ``gamma`` and ``beta`` go by channel or by group."""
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
    """Normalize each channel of each sample over its spatial axes."""
    return invoke(normalization.instance_norm, data, gamma, beta, eps=eps, out=out)


def L2Normalization(
    data: A, eps: float = 1e-10, mode: str = "instance", out: Any = None, name: str | None = None
) -> A:
    """Scale to length one each ``"instance"``, each ``"channel"`` vector or each ``"spatial"`` map."""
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
    """Divide by ``(knorm + alpha * m) ** beta``, where m is the mean square of ``nsize`` channels."""
    return invoke(
        normalization.local_response_norm,
        data,
        alpha=alpha,
        beta=beta,
        knorm=knorm,
        nsize=nsize,
        out=out,
    )
