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


def ROIPooling(
    data: A,
    rois: Any,
    pooled_size: ShapeLike,
    spatial_scale: float,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The maximum in each bin of each region, whose edges are rounded to whole pixels."""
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
    """``ROIAlign`` of rotated regions ``(image, x, y, width, height, degrees)``; it has no gradient."""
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
