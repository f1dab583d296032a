"""Pooling regions of feature maps (NCHW) to one size. The regions themselves get no gradient.

A region is a row of ``rois``: the number of its image, and then its corners. One whose image does
not exist gives zeros.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, UnsupportedError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import as_indices, cast, positions, quotient, widened
from gluonish._ops.detection.common import check_length, check_pattern
from gluonish._ops.detection.portable import counting, divided, fixed, rounded, whole
from gluonish._ops.detection.separable import weighted_sums
from gluonish._ops.half import gradients_in_float32
from gluonish._ops.image.common import namespace
from gluonish._ops.nn.checks import check_float, check_layout
from gluonish._ops.nn.windows import Sizes, check_at_least

# Samples that are more than half a pixel apart: at most four touch one pixel; two are to spare.
_NEARBY_SAMPLES = 6


def _unpack(
    x: jax.Array, rois: jax.Array, pooled_size: Sizes, columns: int = 5
) -> tuple[jax.Array, jax.Array]:
    """Each region's image, or -1 if there is no such image; and the regions' other columns."""
    check_layout(check_float(x), "NCHW")
    check_pattern("rois", rois, "regions", columns)
    check_length("pooled_size", pooled_size, 2)
    check_at_least(1, pooled_size=min(pooled_size))
    images = whole(rois[:, 0])
    images = namespace(rois).where((images >= 0) & (images < x.shape[0]), images, -1)
    return images, fixed(rois)[:, 1:].astype(widened(x).dtype)


def _check_channels(x: jax.Array, channels: int, formula: str) -> None:
    if x.shape[1] != channels or not channels:
        raise MXNetError("wrong number of channels.", expected=formula, got=x.shape[1])


def _sample_shares(start: jax.Array, length: jax.Array, bins: int, ratio: int, size: int) -> Any:
    """Along one axis, each pixel's share in each bin's bilinear samples: (regions, bins, size)."""
    step = divided(length, bins)[:, None, None]
    edges = start[:, None, None] + counting(bins, start)[:, None] * step
    xp, pixels = namespace(start), counting(size, start)
    count = xp.full_like(step, ratio) if ratio > 0 else xp.maximum(xp.ceil(step), 0)
    if ratio > 0 or (xp is np and count.max() <= 4 * _NEARBY_SAMPLES):
        first, tried = xp.zeros_like(step), ratio if ratio > 0 else int(count.max())
    else:
        first = xp.floor((pixels - 1 - edges) * count / step - 0.5)
        first, tried = xp.where((count > 1) & (first > 0), first, 0), _NEARBY_SAMPLES
    total = xp.zeros((*edges.shape[:2], size), edges.dtype)
    for i in range(tried):
        place = edges + divided((first + i + 0.5) * step, count)
        counts = (first + i < count) & (place >= -1) & (place <= size)
        total += xp.maximum(1 - abs(xp.where(counts, xp.clip(place, 0, size - 1), -1) - pixels), 0)
    return total / xp.where(count > 1, count, 1)


def align_shares(
    x: Any,
    rois: Any,
    *,
    pooled_size: Sizes,
    spatial_scale: float,
    sample_ratio: int,
    aligned: bool,
) -> tuple[Any, ...]:
    """For ROIAlign: each region's image, and the shares of the rows and of the columns in its bins."""
    images, corners = _unpack(x, rois, pooled_size)
    corners = corners * spatial_scale - 0.5 * aligned
    starts, lengths = corners[:, :2], corners[:, 2:] - corners[:, :2]
    lengths = lengths if aligned else namespace(rois).maximum(lengths, 1)
    return images, *(
        _sample_shares(starts[:, 1 - i], lengths[:, 1 - i], bins, sample_ratio, x.shape[2 + i])
        for i, bins in enumerate(pooled_size)
    )


@op("_contrib_ROIAlign")
def roi_align(
    x: jax.Array,
    rois: jax.Array,
    *,
    pooled_size: Sizes,
    position_sensitive: bool,
    sums: Callable[..., Any] = weighted_sums,
    **sampling: Any,
) -> jax.Array:
    images, rows, columns = align_shares(x, rois, pooled_size=pooled_size, **sampling)
    maps = widened(x)
    if position_sensitive:
        bins = pooled_size[0] * pooled_size[1]
        _check_channels(x, x.shape[1] // bins * bins, f"a multiple of the {bins} bins")
        maps = maps.reshape(x.shape[0], x.shape[1] // bins, *pooled_size, *x.shape[2:])
    return cast(sums(maps, images, rows, columns), x.dtype)


def _grouped(x: jax.Array, output_dim: int, group_size: int) -> jax.Array:
    """The channels as (outputs, groups down, groups across)."""
    check_at_least(1, output_dim=output_dim, group_size=group_size)
    channels = output_dim * group_size**2
    _check_channels(x, channels, f"output_dim * group_size**2, which is {channels}")
    return widened(x).reshape(x.shape[0], output_dim, group_size, group_size, *x.shape[2:])


def average_shares(x: Any, rois: Any, *, pooled_size: int, spatial_scale: float) -> tuple[Any, ...]:
    """For PSROIPooling, what ``align_shares`` is for ROIAlign."""
    images, corners = _unpack(x, rois, (pooled_size, pooled_size))
    starts, ends = rounded(corners[:, :2]), rounded(corners[:, 2:]) + 1
    xp, starts, ends = namespace(rois), starts * spatial_scale, ends * spatial_scale
    steps = divided(xp.maximum(ends - starts, 0.1), pooled_size)

    def shares(axis: int) -> Any:
        edges = counting(pooled_size + 1, steps) * steps[:, axis, None]
        edges = (_kept_apart(edges) + starts[:, axis, None])[..., None]
        pixels = counting(x.shape[3 - axis], steps)
        is_inside = (pixels >= xp.floor(edges[:, :-1])) & (pixels < xp.ceil(edges[:, 1:]))
        return is_inside / xp.maximum(is_inside.sum(-1, steps.dtype, keepdims=True), 1)

    return images, shares(1), shares(0)


@op("_contrib_PSROIPooling")
def ps_roi_pooling(
    x: jax.Array,
    rois: jax.Array,
    *,
    spatial_scale: float,
    output_dim: int,
    pooled_size: int,
    group_size: int,
) -> jax.Array:
    shares = average_shares(x, rois, pooled_size=pooled_size, spatial_scale=spatial_scale)
    group_size = group_size or pooled_size
    maps = _grouped(x, output_dim, group_size)
    if group_size != pooled_size:
        groups = np.arange(pooled_size) * group_size // pooled_size
        maps = maps[:, :, groups[:, None], groups]
    return cast(weighted_sums(maps, *shares), x.dtype)


def _kept_apart(product: jax.Array) -> jax.Array:
    """A product that is rounded before anything is added to it, where XLA would fuse the two."""
    return namespace(product).where(product == product, product, 0)


def _maxima(x: jax.Array, *regions: jax.Array) -> jax.Array:
    """The first maximum of each bin, given the regions' images and the four edges of their bins."""
    batch, channels, height, width = x.shape
    pixels = x.transpose(0, 2, 3, 1).reshape(batch * height * width, channels)
    searched = jax.lax.stop_gradient(pixels)

    def largest(region: Any) -> jax.Array:
        """For each bin and channel, the row of ``pixels`` with its first maximum, or -1."""
        image, top, bottom, left, right = region
        down, across = (bottom - top).max(), (right - left).max()

        def look(i: Any, state: Any) -> Any:
            rows, columns = (top + i // across)[:, None], left + i % across
            places = (image * height + rows) * width + columns
            values = searched.at[places].get(mode="clip")
            is_inside = ((rows < bottom[:, None]) & (columns < right))[..., None]
            wins = is_inside & ((values > state[0]) | (state[1] < 0))
            return jnp.where(wins, values, state[0]), jnp.where(wins, places[..., None], state[1])

        shape = (len(top), len(left), channels)
        start = (jnp.zeros(shape, x.dtype), jnp.full(shape, -1, np.int32))
        return jax.lax.fori_loop(np.int32(0), (image >= 0) * down * across, look, start)[1]

    places = jax.lax.map(largest, regions)
    read = gradients_in_float32(lambda x, *key: x.at[key].get(mode="clip"))
    values = read(pixels, places, positions((channels,)))
    return jnp.where(places < 0, 0, values).transpose(0, 3, 1, 2)


def pooling_edges(x: Any, rois: Any, *, pooled_size: Sizes, spatial_scale: float) -> list[Any]:
    """For ROIPooling: each region's image, and the tops, bottoms, lefts and rights of its bins."""
    images, corners = _unpack(x, rois, pooled_size)
    xp, corners = namespace(rois), rounded(corners * spatial_scale)
    lengths = xp.maximum(corners[:, 2:] - corners[:, :2] + 1, 1)

    def spans(axis: int, bins: int, size: int) -> list[Any]:
        edges = counting(bins + 1, corners) * divided(lengths[:, axis, None], bins)
        bounds = (xp.floor(edges[:, :-1]), xp.ceil(edges[:, 1:]))
        return [whole(xp.clip(i + corners[:, axis, None], 0, size)) for i in bounds]

    return [images, *spans(1, pooled_size[0], x.shape[2]), *spans(0, pooled_size[1], x.shape[3])]


@op("ROIPooling")
def roi_pooling(
    x: jax.Array, rois: jax.Array, *, maxima: Callable[..., Any] = _maxima, **binning: Any
) -> jax.Array:
    return maxima(x, *pooling_edges(x, rois, **binning))


def _corners(rows: jax.Array, columns: jax.Array, height: int, width: int) -> list[Any]:
    """The row, column and share of the four pixels around each point, moved into the image."""

    def neighbours(place: jax.Array, size: int) -> list[tuple[jax.Array, jax.Array]]:
        place = jnp.clip(place, 0, size - 1)
        low, high = jnp.floor(place), jnp.ceil(place)
        return [(as_indices(low), 1 - (place - low)), (as_indices(high), place - low)]

    return [
        (row, column, row_share * column_share)
        for row, row_share in neighbours(rows, height)
        for column, column_share in neighbours(columns, width)
    ]


@op("_contrib_DeformablePSROIPooling", precision=Precision.FULL)
def deformable_ps_roi_pooling(
    x: jax.Array,
    rois: jax.Array,
    trans: jax.Array | None,
    *,
    spatial_scale: float,
    output_dim: int,
    group_size: int,
    pooled_size: int,
    part_size: int,
    sample_per_part: int,
    trans_std: float,
) -> jax.Array:
    images, corners = _unpack(x, rois, (pooled_size, pooled_size))
    check_at_least(1, sample_per_part=sample_per_part)
    maps, (height, width) = _grouped(x, output_dim, group_size), x.shape[2:]
    regions, parts, bins = rois.shape[0], part_size or pooled_size, np.arange(pooled_size)
    if trans is None:
        shifts = jnp.zeros((1, 1, 2, 1, 1), maps.dtype)
    else:
        check_pattern("trans", trans, regions, "2 * classes", parts, parts)
        classes = trans.shape[1] // 2
        if not classes or trans.shape[1] % 2 or output_dim % classes:
            expected = f"a pair of channels for each class, and classes that divide {output_dim=}"
            raise MXNetValueError("bad trans.", expected=expected, got=f"shape {trans.shape}")
        shifts = widened(trans).reshape(regions, classes, 2, parts, parts) * trans_std
        part = bins * parts // pooled_size
        shifts = jnp.repeat(shifts[..., part[:, None], part], output_dim // classes, 1)

    def samples(axis: int) -> jax.Array:
        """Along x or y: (regions, outputs, bins down, bins across, samples)."""
        low, high = (rounded(corners[:, i]).reshape(regions, 1, 1, 1) for i in (axis, axis + 2))
        length = jnp.maximum((high + 1 - low) * spatial_scale, 0.1)
        steps, step = counting(pooled_size, low), length / pooled_size
        edges = low * spatial_scale - 0.5 + (steps[:, None] if axis else steps) * step
        edges += shifts[:, :, axis] * length
        return edges[..., None] + counting(sample_per_part, low) * step[..., None] / sample_per_part

    rows, columns = samples(1)[..., None], samples(0)[..., None, :]
    counts = (rows >= -0.5) & (rows <= height - 0.5) & (columns >= -0.5) & (columns <= width - 0.5)
    groups = (bins * group_size // pooled_size).astype(np.int32)
    where = [i[..., None, None] for i in jnp.ix_(images, positions((output_dim,)), groups, groups)]
    values = sum(
        maps.at[(*where, row, column)].get(mode="clip") * share
        for row, column, share in _corners(rows, columns, height, width)
    )
    total = jnp.where(counts & (where[0] >= 0), values, 0).sum((-2, -1))
    return cast(total / jnp.maximum(counts.sum((-2, -1), total.dtype), 1), x.dtype)


@op("_contrib_RROIAlign")
def rotated_roi_align(
    x: jax.Array, rois: jax.Array, *, pooled_size: Sizes, spatial_scale: float, sampling_ratio: int
) -> jax.Array:
    """Here a region is its image, its centre, its width and height, and an angle in degrees."""
    images, shapes = _unpack(x, rois, pooled_size, columns=6)
    height, width = x.shape[2:]
    bins = np.array(pooled_size[::-1], shapes.dtype)

    def pool(maps: jax.Array, image: jax.Array, shape: jax.Array) -> jax.Array:
        centre, size = shape[:2] * spatial_scale, jnp.maximum(shape[2:4] * spatial_scale, 1)
        cos, sin = jnp.cos(jnp.radians(shape[4])), jnp.sin(jnp.radians(shape[4]))
        step = quotient(size, bins)
        count = (
            jnp.full(2, sampling_ratio, np.int32)
            if sampling_ratio > 0
            else as_indices(jnp.ceil(step))
        )

        def add_sample(i: Any, total: jax.Array) -> jax.Array:
            inside = (cast(jnp.stack([i % count[0], i // count[0]]), step.dtype) + 0.5) / count
            across, down = (
                (counting(pooled_size[1 - axis], step) + inside[axis]) * step[axis] - size[axis] / 2
                for axis in (0, 1)
            )
            rows = down[:, None] * cos - across * sin + centre[1]
            columns = across * cos + down[:, None] * sin + centre[0]
            counts = (rows >= -1) & (rows <= height) & (columns >= -1) & (columns <= width)
            for row, column, share in _corners(rows, columns, height, width):
                total += maps[image, row, column] * jnp.where(counts, share, 0)[..., None]
            return total

        samples, zeros = count[0] * count[1], jnp.zeros((*pooled_size, x.shape[1]), maps.dtype)
        total = jax.lax.fori_loop(np.int32(0), (image >= 0) * samples, add_sample, zeros)
        return total / jnp.maximum(samples, 1)

    @jax.custom_jvp
    def pool_all(maps: jax.Array, images: jax.Array, shapes: jax.Array) -> jax.Array:
        return jax.lax.map(lambda region: pool(maps, *region), (images, shapes))

    @pool_all.defjvp
    def refuse(*operands: Any) -> Any:
        raise UnsupportedError("RROIAlign has no gradient, as in MXNet.", fix="detach() its data")

    pooled = pool_all(widened(x).transpose(0, 2, 3, 1), images, shapes)
    return cast(pooled, x.dtype).transpose(0, 3, 1, 2)
