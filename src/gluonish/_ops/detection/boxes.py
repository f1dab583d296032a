"""Comparing, matching, coding and thinning out boxes. Only ``box_nms`` passes gradients on."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import numbered_outputs
from gluonish._ops.common import as_indices, cast, positions
from gluonish._ops.detection import common
from gluonish._ops.detection.common import check_pattern, converted, fixed


def _as_batch(x: jax.Array, axes: str) -> jax.Array:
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
    data: jax.Array,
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
) -> jax.Array:
    batch = _as_batch(data, "boxes, columns")
    total, width = batch.shape[1:]
    _check_columns(width, coord_start, score_index, id_index)
    coordinates = slice(coord_start, coord_start + 4)
    considered = total if topk < 0 else min(topk, total)
    if considered == 0:
        return data

    def survivors(rows: jax.Array) -> tuple[jax.Array, jax.Array]:
        is_valid = rows[:, score_index] > valid_thresh
        if id_index >= 0:
            is_valid &= as_indices(rows[:, id_index]) != background_id
        order = common.best(jnp.where(is_valid, rows[:, score_index], -jnp.inf), considered)
        rows = rows[order]
        kept, found = common.suppress(
            converted(rows[:, coordinates], in_format, "corner"),
            None if force_suppress or id_index < 0 else jnp.trunc(rows[:, id_index]),
            is_valid[order].sum(dtype=np.int32),
            lambda overlap: overlap > overlap_thresh,
        )
        return order[kept], positions(kept.shape) < found

    chosen, is_kept = jax.lax.map(survivors, fixed(batch))
    rows = jnp.take_along_axis(batch, chosen[..., None], 1, mode="clip")
    if in_format != out_format:
        rows = rows.at[..., coordinates].set(
            converted(rows[..., coordinates], in_format, out_format)
        )
    rows = jnp.where(is_kept[..., None], rows, -1)
    padding = [(0, 0), (0, total - considered), (0, 0)]
    return jnp.pad(rows, padding, constant_values=-1).reshape(data.shape)


@op("_contrib_box_iou")
def box_iou(lhs: jax.Array, rhs: jax.Array, *, format: str) -> jax.Array:
    check_pattern("lhs", lhs, *lhs.shape[:-1], 4)
    check_pattern("rhs", rhs, *rhs.shape[:-1], 4)
    first, second = (converted(fixed(x), format, "corner") for x in (lhs, rhs))
    return cast(common.overlaps(first, second), lhs.dtype)


@op("_contrib_box_encode", outputs=numbered_outputs(2))
def box_encode(
    samples: jax.Array,
    matches: jax.Array,
    anchors: jax.Array,
    refs: jax.Array,
    means: jax.Array,
    stds: jax.Array,
) -> tuple[jax.Array, jax.Array]:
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
    data: jax.Array,
    anchors: jax.Array,
    *,
    std0: float,
    std1: float,
    std2: float,
    std3: float,
    clip: float,
    format: str,
) -> jax.Array:
    check_pattern("data", data, "batch", "anchors", 4)
    check_pattern("anchors", anchors, 1, data.shape[1], 4)
    offsets = fixed(data)
    offsets *= np.array([std0, std1, std2, std3], offsets.dtype)
    if clip > 0:
        offsets = jnp.minimum(offsets, np.array([np.inf, np.inf, clip, clip], offsets.dtype))
    return cast(common.moved(converted(fixed(anchors), format, "center"), offsets), data.dtype)


@op("_contrib_bipartite_matching", outputs=numbered_outputs(2))
def bipartite_matching(
    data: jax.Array, *, is_ascend: bool, threshold: float, topk: int
) -> tuple[jax.Array, jax.Array]:
    batch, sign = fixed(_as_batch(data, "rows, columns")), -1 if is_ascend else 1
    most = topk + 1 if topk > 0 else min(data.shape[-2:])  # MXNet stops one pair late
    columns, rows = jax.lax.map(lambda x: common.match(sign * x, sign * threshold, most), batch)
    return (
        cast(columns, data.dtype).reshape(data.shape[:-1]),
        cast(rows, data.dtype).reshape(*data.shape[:-2], data.shape[-1]),
    )
