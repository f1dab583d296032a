"""The neural operators that MXNet keeps in ``nd.contrib``."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from gluonish._arrays.layer_arguments import checked_bias, dilated_window
from gluonish._arrays.rendezvous import sum_over_devices
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import DTypeLike, ShapeLike
from gluonish._core.tracing.array import A
from gluonish._core.tracing.capture import UntraceableError
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops.nn import deformable, dense, normalization, sliding_attention
from gluonish.ndarray._activations import Activation
from gluonish.ndarray._composites import composite
from gluonish.ndarray._layers import Embedding
from gluonish.ndarray._normalization import BatchNorm, BatchNorm_v1

_ARGUMENTS = """
query, key, value: ``(batch, steps, heads, features)``.
score: ``(batch, steps, heads, window)``.
dilation: ``(heads,)`` integers: the distance between the steps of a window.
valid_length: ``(batch,)``: each sample's number of real steps.
w: how many steps a window has on one side.
symmetric: whether it also has later steps.
"""


@composite(like=deformable.deformable_convolution)
def DeformableConvolution(
    data: A,
    offset: Any,
    weight: Any,
    bias: Any = None,
    kernel: ShapeLike = None,
    stride: ShapeLike = None,
    dilate: ShapeLike = None,
    pad: ShapeLike = None,
    num_filter: int | None = None,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """A 2-D convolution whose taps read at fractional offsets.

    ``offset`` has the output's height and width, and a pair of channels (down, across) for each
    tap of each deformable group.

    Args:
        data: ``(batch, channels, height, width)``.
        offset: ``(batch, 2 * taps * num_deformable_group, ...)``.
        weight: as for ``convolution``.
        num_deformable_group: how many groups of channels move independently.

    Returns:
        As for ``convolution``.

    Examples:
        >>> x, weight = np.ones((1, 1, 4, 4)), np.ones((5, 1, 3, 3))
        >>> offset = np.zeros((1, 18, 2, 2))
        >>> y = npx.deformable_convolution(
        ...     x, offset, weight, kernel=(3, 3), num_filter=5, no_bias=True
        ... )
        >>> y.shape
        (1, 5, 2, 2)
    """
    return invoke(
        deformable.deformable_convolution,
        data,
        offset,
        weight,
        checked_bias(bias, no_bias),
        **dilated_window(data, kernel, stride, dilate, pad, layout),
        num_filter=num_filter,
        num_group=num_group,
        num_deformable_group=num_deformable_group,
        out=out,
    )


@composite(like=deformable.modulated_deformable_convolution)
def ModulatedDeformableConvolution(
    data: A,
    offset: Any,
    mask: Any,
    weight: Any,
    bias: Any = None,
    kernel: ShapeLike = None,
    stride: ShapeLike = None,
    dilate: ShapeLike = None,
    pad: ShapeLike = None,
    num_filter: int | None = None,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    im2col_step: int = 64,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """A deformable convolution that also weighs what each tap reads by a channel of ``mask``.

    Args:
        data: ``(batch, channels, height, width)``.
        offset: ``(batch, 2 * taps * num_deformable_group, ...)``.
        mask: ``(batch, taps * num_deformable_group, ...)``.
        weight: as for ``convolution``.
        num_deformable_group: how many groups of channels move independently.
        im2col_step: tuned MXNet, and has no effect.

    Returns:
        As for ``convolution``.

    Examples:
        >>> x, weight = np.ones((1, 1, 4, 4)), np.ones((5, 1, 3, 3))
        >>> offset, mask = np.zeros((1, 18, 2, 2)), np.ones((1, 9, 2, 2))
        >>> options = {"kernel": (3, 3), "num_filter": 5, "no_bias": True}
        >>> npx.modulated_deformable_convolution(x, offset, mask, weight, **options).shape
        (1, 5, 2, 2)
    """
    return invoke(
        deformable.modulated_deformable_convolution,
        data,
        offset,
        mask,
        weight,
        checked_bias(bias, no_bias),
        **dilated_window(data, kernel, stride, dilate, pad, layout),
        num_filter=num_filter,
        num_group=num_group,
        num_deformable_group=num_deformable_group,
        out=out,
    )


@composite(like=normalization.batch_norm, same_shape=())
def BatchNormWithReLU(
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
    """``BatchNorm``, then relu.

    Args:
        data: ``(batch, channels, ...)``.
        axis: that of the channels.
        min_calib_range, max_calib_range: hints for quantization, which change no float.

    Returns:
        An array like ``data``.

    Examples:
        >>> statistics = np.zeros(1), np.ones(1)
        >>> with autograd.record():
        ...     y = npx.batch_norm_with_relu(
        ...         np.array([[1], [3]]), np.ones(1), np.zeros(1), *statistics
        ...     )
        >>> print(y)
        [[0.       ]
         [0.9995004]]
    """
    settings = (eps, momentum, fix_gamma, use_global_stats, output_mean_var, axis, cudnn_off)
    results = BatchNorm(
        data, gamma, beta, moving_mean, moving_var, *settings, min_calib_range, max_calib_range
    )
    if output_mean_var:
        return deliver([Activation(results[0], "relu"), *results[1:]], out)
    return Activation(results, "relu", out)


@composite(like=normalization.batch_norm, same_shape=())
def SyncBatchNorm(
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
    ndev: int = 1,
    key: Any = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``BatchNorm_v1`` by the statistics of ``ndev`` calls with one ``key``, each on its own device.

    In training, no result can be read until the last of those calls has been made.

    Args:
        data: ``(batch, channels, ...)``.
        ndev: how many calls pool their statistics.
        key: text that tells this layer's calls from others'.

    Returns:
        An array like ``data``.

    Examples:
        >>> statistics = np.zeros(1), np.ones(1)
        >>> with autograd.record():
        ...     y = npx.sync_batch_norm(
        ...         np.array([[1], [3]]), np.ones(1), np.zeros(1), *statistics, ndev=1, key="first"
        ...     )
        >>> print(y)
        [[-0.9995004]
         [ 0.9995004]]
    """
    if not isinstance(ndev, Integral) or ndev < 1:
        raise MXNetValueError("SyncBatchNorm: bad ndev.", expected="1 or more", got=repr(ndev))
    inputs, state = (data, gamma, beta, moving_mean, moving_var), thread.state
    # On a mesh, one call has the whole batch.
    if ndev == 1 or use_global_stats or not state.training or state.mesh:
        settings = (eps, momentum, fix_gamma, use_global_stats, output_mean_var)
        return BatchNorm_v1(*inputs, *settings, out)
    if state.capture is not None:
        raise UntraceableError(
            "SyncBatchNorm cannot be traced while it trains on several devices.",
            fix="use one device, or a mesh, where BatchNorm sees the whole batch",
        )

    def share(rank: int) -> Any:
        return invoke(normalization.share_of_statistics, data, rank=rank, devices=int(ndev))

    def move(table: Any) -> None:  # only now, so that an unfinished batch leaves them readable
        invoke(normalization.move_by_table, table, moving_mean, moving_var, momentum=momentum)

    table = sum_over_devices(key, int(ndev), data.device, share, move)
    results = invoke(
        normalization.normalize_by_table, data, gamma, beta, table, eps=eps, fix_gamma=fix_gamma
    )
    return deliver(results if output_mean_var else results[0], out)


@composite(like=dense.embedding)
def SparseEmbedding(
    data: A,
    weight: Any,
    input_dim: int | None = None,
    output_dim: int | None = None,
    dtype: DTypeLike = "float32",
    sparse_grad: bool = True,
    out: Any = None,
    name: str | None = None,
) -> A:
    """``Embedding`` with a row-sparse gradient, for a weight that may be row-sparse too.

    Args:
        data: indices of any shape.
        weight: ``(input_dim, output_dim)``.
        input_dim, output_dim: the weight's sizes, from which a graph makes one.
        dtype: that of such a weight.
        sparse_grad: the gradient is row-sparse in any case.

    Returns:
        An array of shape ``(*data.shape, output_dim)``.

    Examples:
        >>> data, weight = nd.array([1]), nd.array([[1, 2], [3, 4]]).tostype("row_sparse")
        >>> print(nd.contrib.SparseEmbedding(data, weight, input_dim=2, output_dim=2).asnumpy())
        [[3. 4.]]
    """
    return Embedding(data, weight, input_dim, output_dim, dtype, sparse_grad, out)


def sldwin_atten_score(
    query: A,
    key: Any,
    dilation: Any,
    w: int,
    symmetric: bool,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The product of each query with the keys in its window, and zero beyond the sequence's ends.

    Queries and keys are ``(batch, steps, heads, features)``. The window holds the step itself,
    ``w`` steps before it and, if ``symmetric``, ``w`` after it, which lie ``dilation[head]`` apart.

    Returns:
        ``(batch, steps, heads, window)``, where ``window`` is ``2 * w + 1`` or ``w + 1``.

    Examples:
        >>> dilation = np.ones(2, "int32")
        >>> query, key = np.ones((1, 6, 2, 4)), np.ones((1, 6, 2, 4))
        >>> npx.sldwin_atten_score(query, key, dilation, w=1, symmetric=True).shape
        (1, 6, 2, 3)
    """
    return invoke(sliding_attention.scores, query, key, dilation, w=w, symmetric=symmetric, out=out)


def sldwin_atten_context(
    score: A,
    value: Any,
    dilation: Any,
    w: int,
    symmetric: bool,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The sum of the values in each window, weighted by scores laid out as ``sldwin_atten_score``'s.

    Returns:
        An array like ``value``.

    Examples:
        >>> dilation = np.ones(2, "int32")
        >>> score, value = np.ones((1, 6, 2, 3)), np.ones((1, 6, 2, 4))
        >>> npx.sldwin_atten_context(score, value, dilation, w=1, symmetric=True).shape
        (1, 6, 2, 4)
    """
    return invoke(
        sliding_attention.context, score, value, dilation, w=w, symmetric=symmetric, out=out
    )


def sldwin_atten_mask_like(
    score: A,
    dilation: Any,
    valid_length: Any,
    w: int,
    symmetric: bool,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Ones for the scores whose query and key both lie within ``valid_length``, and zeros elsewhere.

    Returns:
        An array like ``score``.

    Examples:
        >>> dilation = np.ones(2, "int32")
        >>> lengths = np.array([2]).astype("int32")
        >>> score = np.ones((1, 3, 2, 3))
        >>> y = npx.sldwin_atten_mask_like(score, dilation, lengths, w=1, symmetric=True)
        >>> print(y[0, :, 0])
        [[0. 1. 1.]
         [1. 1. 0.]
         [0. 0. 0.]]
    """
    return invoke(
        sliding_attention.mask_like,
        score,
        dilation,
        valid_length,
        w=w,
        symmetric=symmetric,
        out=out,
    )
