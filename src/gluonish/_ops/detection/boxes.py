"""Comparing, matching, coding and thinning out boxes. Only ``box_nms`` passes gradients on."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import numbered_outputs
from gluonish._ops.common import as_indices, cast
from gluonish._ops.detection import common
from gluonish._ops.detection.common import check_pattern, converted
from gluonish._ops.detection.portable import Array, best, counting, each, fixed, updated, whole
from gluonish._ops.image.common import namespace


def _as_batch(x: Array, axes: str) -> Array:
    """``x`` with exactly one axis before its last two."""
    if x.ndim < 2:
        raise MXNetError("bad data.", expected=f"shape (..., {axes})", got=f"shape {x.shape}")
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def _check_columns(width: int, coord_start: int, score_index: int, id_index: int) -> None:
    columns = [*range(coord_start, coord_start + 4), score_index] + [id_index] * (id_index >= 0)
    if len(set(columns)) < len(columns) or not all(0 <= i < width for i in columns):
        raise MXNetValueError(
            "the coordinates, the score and the class need columns of their own.",
            expected=f"distinct columns from 0 to {width - 1}",
            got=f"{coord_start=}, {score_index=}, {id_index=}",
        )


@op(
    "_contrib_box_nms",
    aliases=("_contrib_box_non_maximum_suppression",),
    outputs=numbered_outputs(1),
)
def box_nms(
    data: Array,
    *,
    overlap_thresh: float,
    valid_thresh: float,
    topk: int,
    coord_start: int,
    score_index: int,
    id_index: int,
    background_id: int,
    force_suppress: bool,
    in_format: str,
    out_format: str,
    suppress: Callable[..., Any] = common.suppress,
) -> Array:
    xp, batch = namespace(data), _as_batch(data, "boxes, columns")
    total, width = batch.shape[1:]
    _check_columns(width, coord_start, score_index, id_index)
    coordinates = slice(coord_start, coord_start + 4)
    considered = total if topk < 0 else min(topk, total)
    if considered == 0:
        return data

    def survivors(rows: Array) -> tuple[Array, Array]:
        is_valid = rows[:, score_index] > valid_thresh
        if id_index >= 0:
            is_valid &= whole(rows[:, id_index]) != background_id
        order = best(xp.where(is_valid, rows[:, score_index], -xp.inf), considered)
        rows = rows[order]
        kept, found = suppress(
            converted(rows[:, coordinates], in_format, "corner"),
            None if force_suppress or id_index < 0 else xp.trunc(rows[:, id_index]),
            is_valid[order].sum(dtype=np.int32),
            overlap_thresh,
        )
        return order[kept], counting(considered, kept) < found

    chosen, is_kept = each(survivors, fixed(batch))
    rows = batch[counting(batch.shape[0], chosen)[:, None], chosen]
    if in_format != out_format:
        boxes = converted(rows[..., coordinates], in_format, out_format)
        rows = updated(rows, (..., coordinates), boxes)
    rows = xp.where(is_kept[..., None], rows, -1)
    padding = [(0, 0), (0, total - considered), (0, 0)]
    return xp.pad(rows, padding, constant_values=-1).reshape(data.shape)


@op("_contrib_box_iou")
def box_iou(lhs: Array, rhs: Array, *, format: str) -> Array:
    check_pattern("lhs", lhs, *lhs.shape[:-1], 4)
    check_pattern("rhs", rhs, *rhs.shape[:-1], 4)
    first, second = (converted(fixed(x), format, "corner") for x in (lhs, rhs))
    return common.overlaps(first, second).astype(lhs.dtype)


@op("_contrib_box_encode", outputs=numbered_outputs(2))
def box_encode(
    samples: Array,
    matches: Array,
    anchors: Array,
    refs: Array,
    means: Array,
    stds: Array,
) -> tuple[Array, Array]:
    check_pattern("samples", samples, "batch", "anchors")
    check_pattern("matches", matches, *samples.shape)
    check_pattern("anchors", anchors, *samples.shape, 4)
    check_pattern("refs", refs, samples.shape[0], "boxes", 4)
    check_pattern("means", means, 4)
    check_pattern("stds", stds, 4)
    matched = jnp.take_along_axis(fixed(refs), as_indices(matches)[..., None], 1, mode="clip")
    targets = (common.offsets_to(matched, fixed(anchors)) - fixed(means)) / fixed(stds)
    mask = jnp.broadcast_to(samples[..., None] > 0.5, anchors.shape)
    return cast(jnp.where(mask, targets, 0), anchors.dtype), cast(mask, anchors.dtype)


@op("_contrib_box_decode")
def box_decode(
    data: Array,
    anchors: Array,
    *,
    std0: float,
    std1: float,
    std2: float,
    std3: float,
    clip: float,
    format: str,
) -> Array:
    check_pattern("data", data, "batch", "anchors", 4)
    check_pattern("anchors", anchors, 1, data.shape[1], 4)
    offsets = fixed(data)
    offsets *= np.array([std0, std1, std2, std3], offsets.dtype)
    if clip > 0:
        offsets = jnp.minimum(offsets, np.array([np.inf, np.inf, clip, clip], offsets.dtype))
    return cast(common.moved(converted(fixed(anchors), format, "center"), offsets), data.dtype)


@op("_contrib_bipartite_matching", outputs=numbered_outputs(2))
def bipartite_matching(
    data: Array, *, is_ascend: bool, threshold: float, topk: int
) -> tuple[Array, Array]:
    batch, sign = fixed(_as_batch(data, "rows, columns")), -1 if is_ascend else 1
    most = topk + 1 if topk > 0 else min(data.shape[-2:])  # MXNet stops one pair late
    columns, rows = each(lambda x: common.match(sign * x, sign * threshold, most), batch)
    return (
        columns.astype(data.dtype).reshape(data.shape[:-1]),
        rows.astype(data.dtype).reshape(*data.shape[:-2], data.shape[-1]),
    )
