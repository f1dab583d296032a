"""The operators that slide a window over feature maps, or resample them.

``workspace`` and the ``cudnn_`` arguments tuned MXNet's kernels; XLA chooses its own.
"""

from __future__ import annotations

from typing import Any

from gluonish._arrays.layer_arguments import checked_bias, dilated_window, window
from gluonish._arrays.stray_keywords import ignore
from gluonish._core.ir.array_type import ShapeLike, as_sizes
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import convolution, pooling, resampling
from gluonish._ops.nn.windows import per_axis
from gluonish.ndarray._composites import composite
from gluonish.ndarray._variadic import check_variadic


@composite(like=convolution.convolution)  # for its other name, Convolution_v1
def Convolution(
    data: A,
    weight: Any,
    bias: Any = None,
    kernel: ShapeLike = None,
    stride: ShapeLike = None,
    dilate: ShapeLike = None,
    pad: ShapeLike = None,
    num_filter: int | None = None,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Cross-correlate ``data`` with each filter, in one to three dimensions.

    The weight has shape ``(num_filter, channels / num_group, *kernel)``; in a channels-last
    ``layout``, ``(num_filter, *kernel, channels / num_group)``.

    Args:
        data: ``(batch, channels, ...)``, with one to three spatial axes.
        weight: the filters.

    Returns:
        ``(batch, num_filter, ...)``, in which an axis of length ``n`` becomes
        ``(n + 2 * pad - dilate * (kernel - 1) - 1) // stride + 1``.

    Examples:
        >>> data, weight = np.array([[[1, 2, 4]]]), np.array([[[-1, 1]]])
        >>> print(npx.convolution(data, weight, kernel=(2,), num_filter=1, no_bias=True))
        [[[1. 2.]]]
    """
    return invoke(
        convolution.convolution,
        data,
        weight,
        checked_bias(bias, no_bias),
        **dilated_window(data, kernel, stride, dilate, pad, layout),
        num_filter=num_filter,
        num_group=num_group,
        out=out,
    )


Convolution_v1 = Convolution


def Deconvolution(
    data: A,
    weight: Any,
    bias: Any = None,
    kernel: ShapeLike = None,
    stride: ShapeLike = None,
    dilate: ShapeLike = None,
    pad: ShapeLike = None,
    adj: ShapeLike = None,
    target_shape: ShapeLike = None,
    num_filter: int | None = None,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Transposed convolution, with a weight of shape ``(channels, num_filter / num_group, *kernel)``.

    An axis of length n becomes ``(n - 1) * stride - 2 * pad + dilate * (kernel - 1) + 1 + adj``.
    A ``target_shape`` replaces ``pad`` and ``adj`` by those that give that size.

    Args:
        data: ``(batch, channels, ...)``, with one to three spatial axes.
        weight: the filters.
        pad: how much is cut from both ends of each axis of the output.
        adj: how much is added to its far end.
        target_shape: the output's spatial sizes.

    Returns:
        ``(batch, num_filter, ...)``.

    Examples:
        >>> data, weight = np.array([[[1, 2]]]), np.array([[[1, 10]]])
        >>> print(npx.deconvolution(data, weight, kernel=(2,), stride=(2,), num_filter=1))
        [[[ 1. 10.  2. 20.]]]
    """
    attrs = dilated_window(data, kernel, stride, dilate, pad, layout)
    rank = len(attrs["stride"])
    return invoke(
        convolution.deconvolution,
        data,
        weight,
        checked_bias(bias, no_bias),
        **attrs,
        adj=per_axis("adj", adj, rank, 0),
        target_shape=per_axis("target_shape", target_shape, rank, 0),
        num_filter=num_filter,
        num_group=num_group,
        out=out,
    )


def Pooling(
    data: A,
    kernel: ShapeLike = (),
    pool_type: str = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: str = "valid",
    stride: ShapeLike = None,
    pad: ShapeLike = None,
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
    output_size: ShapeLike = None,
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
        >>> data = nd.array([[[1, 3, 2, 6]]])
        >>> print(nd.Pooling(data, kernel=(2,), stride=(2,), pool_type="avg").asnumpy())
        [[[2. 4.]]]
    """
    if output_size is not None:
        ignore({"output_size": output_size})
    if global_pool:
        kernel = stride = pad = None
    elif pooling_convention == "same" and pad and not any(as_sizes(pad)):
        pad = None  # MXNet wants three zeros here, whatever the number of axes
    return invoke(
        pooling.pooling,
        data,
        **window(data, () if kernel is None else kernel, stride, pad, layout),
        pool_type=pool_type,
        global_pool=global_pool,
        pooling_convention=pooling_convention,
        p_value=p_value,
        count_include_pad=count_include_pad is None or count_include_pad,
        out=out,
    )


def Pooling_v1(
    data: A,
    kernel: ShapeLike = (),
    pool_type: str = "max",
    global_pool: bool = False,
    pooling_convention: str = "valid",
    stride: ShapeLike = None,
    pad: ShapeLike = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The first 2-D pooling: padding is zeros even for ``"max"``, and averages count whole windows.

    Args:
        data: ``(batch, channels, height, width)``.

    Returns:
        ``(batch, channels, ...)``, in which an axis of length ``n`` becomes
        ``(n + 2 * pad - kernel) // stride + 1``; with ``"full"`` that division rounds up.

    Examples:
        >>> nd.Pooling_v1(nd.ones((1, 3, 4, 4)), kernel=(2, 2)).shape
        (1, 3, 3, 3)
    """
    return invoke(
        pooling.pooling_v1,
        data,
        kernel=per_axis("kernel", kernel, 2, 0),
        stride=per_axis("stride", stride, 2, 1),
        pad=per_axis("pad", pad, 2, 0),
        pool_type=pool_type,
        global_pool=global_pool,
        pooling_convention=pooling_convention,
        out=out,
    )


def UpSampling(
    *data: A,
    scale: int,
    sample_type: str,
    num_filter: int = 0,
    multi_input_mode: str = "concat",
    num_args: int | None = None,
    workspace: int = 512,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Enlarge NCHW maps ``scale`` times.

    ``"nearest"`` takes one map or several, brings all to the size of the enlarged first, and joins
    them by ``"concat"`` or ``"sum"``. ``"bilinear"`` takes a map and a weight of shape
    ``(channels, 1, k, k)``, where ``k = 2 * scale - scale % 2``; ``init.Bilinear`` fills one.

    Args:
        *data: the maps, or the map and the weight.
        scale: a whole number.
        sample_type: ``"nearest"`` or ``"bilinear"``.
        num_filter: the channels, for ``"bilinear"``.
        multi_input_mode: ``"concat"`` or ``"sum"``.

    Examples:
        >>> print(nd.UpSampling(nd.array([[[[1, 2]]]]), scale=2, sample_type="nearest").asnumpy())
        [[[[1. 1. 2. 2.]
           [1. 1. 2. 2.]]]]
    """
    check_variadic(data, "num_args", num_args if sample_type == "nearest" else None)
    return invoke(
        resampling.up_sampling,
        *data,
        scale=scale,
        sample_type=sample_type,
        num_filter=num_filter,
        multi_input_mode=multi_input_mode,
        out=out,
    )


def BilinearSampler(
    data: A, grid: Any, cudnn_off: bool | None = None, out: Any = None, name: str | None = None
) -> A:
    """Sample NCHW maps at ``grid``, ``(batch, 2, height, width)``: x and y from -1 to 1, zero beyond.

    Args:
        data: ``(batch, channels, height, width)``.
        grid: where each output pixel reads.

    Returns:
        ``(batch, channels, ...)``, with the grid's height and width.

    Examples:
        >>> data, grid = nd.array([[[[0, 10], [0, 10]]]]), nd.array([[[[0.5]], [[0]]]])
        >>> print(nd.BilinearSampler(data, grid).asnumpy())
        [[[[7.5]]]]
    """
    return invoke(resampling.bilinear_sampler, data, grid, out=out)


def GridGenerator(
    data: A,
    transform_type: str,
    target_shape: ShapeLike = (0, 0),
    out: Any = None,
    name: str | None = None,
) -> A:
    """A grid for ``BilinearSampler``: from ``"affine"`` matrices ``(batch, 6)``, or a ``"warp"`` flow.

    Args:
        data: the matrices; or a flow ``(batch, 2, height, width)``, in pixels.
        transform_type: ``"affine"`` or ``"warp"``.
        target_shape: the height and width of an affine grid.

    Returns:
        ``(batch, 2, height, width)``.

    Examples:
        >>> data = nd.array([[1, 0, 0, 0, 1, 0]])
        >>> print(nd.GridGenerator(data, "affine", target_shape=(2, 3))[0, 0].asnumpy())
        [[-1.  0.  1.]
         [-1.  0.  1.]]
    """
    return invoke(
        resampling.grid_generator,
        data,
        transform_type=transform_type,
        target_shape=as_sizes(target_shape),
        out=out,
    )


def SpatialTransformer(
    data: A,
    loc: Any,
    target_shape: ShapeLike = (0, 0),
    transform_type: str = "affine",
    sampler_type: str = "bilinear",
    cudnn_off: bool | None = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Resample NCHW maps to ``target_shape`` through the affine matrices ``loc``, ``(batch, 6)``.

    Args:
        data: ``(batch, channels, height, width)``.
        loc: maps each output pixel to the place that it reads, both from -1 to 1.
        target_shape: the output's height and width.
        transform_type, sampler_type: only ``"affine"`` and ``"bilinear"`` exist.

    Examples:
        >>> mirror = nd.array([[-1, 0, 0, 0, 1, 0]])
        >>> data = nd.array([[[[1, 2], [3, 4]]]])
        >>> print(nd.SpatialTransformer(data, mirror, target_shape=(2, 2)).asnumpy())
        [[[[2. 1.]
           [4. 3.]]]]
    """
    return invoke(
        resampling.spatial_transformer,
        data,
        loc,
        target_shape=as_sizes(target_shape),
        transform_type=transform_type,
        sampler_type=sampler_type,
        out=out,
    )


def Correlation(
    data1: A,
    data2: Any,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Compare patches of ``data1`` with displaced ones of ``data2``: a channel for each displacement.

    Patches lie ``stride1`` apart and displacements ``stride2``. The measure is the mean product,
    or else the mean absolute difference.

    Args:
        data1, data2: ``(batch, channels, height, width)``.
        kernel_size: a patch's side, which is odd.
        max_displacement: in pixels, each way.
        stride1, stride2: the distance between patches, and between displacements.
        pad_size: the zeros around both.
        is_multiply: take products, and not differences.

    Returns:
        ``(batch, (2 * (max_displacement // stride2) + 1)**2, ...)``.

    Examples:
        >>> data1, data2 = nd.ones((1, 3, 6, 6)), nd.ones((1, 3, 6, 6))
        >>> nd.Correlation(data1, data2, max_displacement=1, pad_size=1).shape
        (1, 9, 6, 6)
    """
    return invoke(
        resampling.correlation,
        data1,
        data2,
        kernel_size=kernel_size,
        max_displacement=max_displacement,
        stride1=stride1,
        stride2=stride2,
        pad_size=pad_size,
        is_multiply=is_multiply,
        out=out,
    )
