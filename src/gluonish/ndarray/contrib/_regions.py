"""Pooling regions of feature maps, which are in layout NCHW, to one size.

A row of ``rois`` is an image's number in the batch, then ``(xmin, ymin, xmax, ymax)``, which
``spatial_scale`` takes to the map's pixels. The regions get no gradient.
"""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.ir.array_type import ShapeLike
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.detection import regions
from gluonish._ops.nn.windows import per_axis

_ARGUMENTS = """
data: ``(batch, channels, height, width)``.
rois: ``(regions, 5)``: the number of an image, and corners ``x1, y1, x2, y2``.
pooled_size: how many bins a region has, down and across.
spatial_scale: multiplies the corners, to give positions in ``data``.
output_dim: the channels of the result.
group_size: how many groups of channels there are along each side.
"""


def ROIPooling(
    data: A,
    rois: Any,
    pooled_size: ShapeLike,
    spatial_scale: float,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The maximum in each bin of each region, whose edges are rounded to whole pixels.

    Returns:
        ``(regions, channels, *pooled_size)``.

    Examples:
        >>> maps, regions = np.arange(16).reshape(1, 1, 4, 4), np.array([[0, 0, 0, 3, 3]])
        >>> print(npx.roi_pooling(maps, regions, pooled_size=(2, 2), spatial_scale=1))
        [[[[ 5.  7.]
           [13. 15.]]]]
    """
    return invoke(
        regions.roi_pooling,
        data,
        rois,
        pooled_size=per_axis("pooled_size", pooled_size, 2, 0),
        spatial_scale=spatial_scale,
        out=out,
    )


def ROIAlign(
    data: A,
    rois: Any,
    pooled_size: ShapeLike,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The mean of bilinear samples in each bin of each region.

    Args:
        sample_ratio: the samples along each side of a bin; by default, one for each pixel.
        position_sensitive: let each bin read channels of its own.
        aligned: take pixels to be centred at halves, and let regions be smaller than one.

    Returns:
        ``(regions, channels, *pooled_size)``.

    Examples:
        >>> maps, regions = nd.arange(16).reshape(1, 1, 4, 4), nd.array([[0, 0, 0, 3, 3]])
        >>> print(nd.contrib.ROIAlign(maps, regions, pooled_size=(1, 1), spatial_scale=1).asnumpy())
        [[[[7.5000005]]]]
    """
    return invoke(
        regions.roi_align,
        data,
        rois,
        pooled_size=per_axis("pooled_size", pooled_size, 2, 0),
        spatial_scale=spatial_scale,
        sample_ratio=sample_ratio,
        position_sensitive=position_sensitive,
        aligned=aligned,
        out=out,
    )


def RROIAlign(
    data: A,
    rois: Any,
    pooled_size: ShapeLike,
    spatial_scale: float,
    sampling_ratio: int = -1,
    out: Any = None,
    name: str | None = None,
) -> A:
    """``ROIAlign`` of rotated regions ``(image, x, y, width, height, degrees)``; it has no gradient.

    Args:
        rois: ``(regions, 6)``, where x and y are the centre's.
        sampling_ratio: the samples along each side of a bin; by default, one for each pixel.

    Returns:
        ``(regions, channels, *pooled_size)``.

    Examples:
        >>> regions = nd.array([[0, 2, 2, 2, 2, 30]])
        >>> data = nd.ones((1, 3, 4, 4))
        >>> nd.contrib.RROIAlign(data, regions, pooled_size=(2, 2), spatial_scale=1).shape
        (1, 3, 2, 2)
    """
    return invoke(
        regions.rotated_roi_align,
        data,
        rois,
        pooled_size=per_axis("pooled_size", pooled_size, 2, 0),
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        out=out,
    )


def PSROIPooling(
    data: A,
    rois: Any,
    spatial_scale: float,
    output_dim: int,
    pooled_size: int,
    group_size: int = 0,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The mean in each bin of each region, from the channels of the bin's group.

    There are ``group_size`` groups along each side, by default one for each bin.

    Args:
        data: ``(batch, output_dim * group_size**2, height, width)``.
        pooled_size: how many bins a region has along each side.

    Returns:
        ``(regions, output_dim, pooled_size, pooled_size)``.

    Examples:
        >>> regions, sizes = (
        ...     nd.array([[0, 0, 0, 3, 3]]),
        ...     {"output_dim": 3, "pooled_size": 2, "group_size": 2},
        ... )
        >>> nd.contrib.PSROIPooling(nd.ones((1, 12, 4, 4)), regions, spatial_scale=1, **sizes).shape
        (1, 3, 2, 2)
    """
    return invoke(
        regions.ps_roi_pooling,
        data,
        rois,
        spatial_scale=spatial_scale,
        output_dim=output_dim,
        pooled_size=pooled_size,
        group_size=group_size,
        out=out,
    )


def DeformablePSROIPooling(
    data: A,
    rois: Any,
    trans: Any = None,
    spatial_scale: float | None = None,
    output_dim: int | None = None,
    group_size: int | None = None,
    pooled_size: int | None = None,
    part_size: int = 0,
    sample_per_part: int = 1,
    trans_std: float = 0.0,
    no_trans: bool = False,
    out: Any = None,
    name: str | None = None,
) -> A:
    """``PSROIPooling`` by bilinear samples, with each part of a region moved by ``trans``.

    ``trans`` is ``(regions, 2 * classes, part_size, part_size)``; times ``trans_std``, it gives
    shifts in fractions of the region's width and height.

    Args:
        data: ``(batch, output_dim * group_size**2, height, width)``.
        trans: the shifts.
        pooled_size: how many bins a region has along each side.
        part_size: how many parts a region has along each side; by default ``pooled_size``.
        sample_per_part: the samples along each side of a bin.
        trans_std: multiplies ``trans``.
        no_trans: move nothing.

    Returns:
        ``(regions, output_dim, pooled_size, pooled_size)``.

    Examples:
        >>> regions, sizes = (
        ...     nd.array([[0, 0, 0, 3, 3]]),
        ...     {"output_dim": 3, "pooled_size": 2, "group_size": 2},
        ... )
        >>> maps = nd.ones((1, 12, 4, 4))
        >>> y = nd.contrib.DeformablePSROIPooling(
        ...     maps, regions, spatial_scale=1, no_trans=True, **sizes
        ... )
        >>> y.shape
        (1, 3, 2, 2)
    """
    required = {
        "spatial_scale": spatial_scale,
        "output_dim": output_dim,
        "group_size": group_size,
        "pooled_size": pooled_size,
    }
    if missing := [key for key, value in required.items() if value is None]:
        raise MXNetTypeError(f"{missing[0]} is missing.")
    if (trans is None) != bool(no_trans):
        raise MXNetTypeError("pass either trans or no_trans=True.")
    attrs: dict[str, Any] = {
        "part_size": part_size,
        "sample_per_part": sample_per_part,
        "trans_std": trans_std,
        **required,
    }
    return invoke(regions.deformable_ps_roi_pooling, data, rois, trans, out=out, **attrs)
