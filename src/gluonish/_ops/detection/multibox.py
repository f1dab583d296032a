"""The anchors, training targets and detections of a single-shot detector. None has a gradient."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import cast, positions
from gluonish._ops.detection import common
from gluonish._ops.detection.common import check_length, check_pattern, converted, fixed
from gluonish._ops.nn.checks import check_layout

Floats = tuple[float, ...]
_LEAST_OVERLAP = 1e-6  # that lets an object claim an anchor


@op("_contrib_MultiBoxPrior", precision=Precision.FULL)
def prior(
    data: jax.Array, *, sizes: Floats, ratios: Floats, clip: bool, steps: Floats, offsets: Floats
) -> jax.Array:
    check_layout(data, "NCHW")
    check_length("sizes", sizes)
    check_length("ratios", ratios)
    check_length("steps", steps, 2)
    check_length("offsets", offsets, 2)
    if min(ratios) <= 0 or not all(0 <= offset <= 1 for offset in offsets):
        expected = "positive ratios, and offsets from 0 to 1"
        raise MXNetValueError("bad anchors.", expected=expected, got=f"{ratios=}, {offsets=}")
    grid, dtype = data.shape[2:], fixed(data).dtype
    y, x = (
        (cast(positions(grid, axis), dtype) + offsets[axis])
        * (steps[axis] if min(steps) > 0 else 1 / grid[axis])
        for axis in (0, 1)
    )
    kinds = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    halves = np.array(
        [(s * math.sqrt(r) * grid[0] / grid[1] / 2, s / math.sqrt(r) / 2) for s, r in kinds], dtype
    )
    anchors = jnp.stack([x, y, x, y], -1)[:, :, None] + np.hstack([-halves, halves])
    return cast(jnp.clip(anchors, 0, 1) if clip else anchors, data.dtype).reshape(1, -1, 4)


def _require_padding(label: jax.Array) -> None:
    is_padding, corners = label[..., :1] == -1, label[..., 1:5]
    require(
        lambda: ~is_padding | (is_padding.cumsum(1, np.int32) > 1) | (corners == -1),
        "the row of class -1 that ends an image's objects has a corner of {}.",
        corners,
        fix="fill the rows that pad the labels with -1",
    )


@op(
    "_contrib_MultiBoxTarget",
    precision=Precision.FULL,
    outputs=("loc_target", "loc_mask", "cls_target"),
)
def target(
    anchor: jax.Array,
    label: jax.Array,
    cls_pred: jax.Array,
    *,
    overlap_threshold: float,
    ignore_label: float,
    negative_mining_ratio: float,
    negative_mining_thresh: float,
    minimum_negative_samples: int,
    variances: Floats,
) -> tuple[jax.Array, ...]:
    check_pattern("anchor", anchor, 1, "anchors", 4)
    if label.ndim != 3 or label.shape[1] == 0 or label.shape[2] < 5:
        expected = "shape (batch, objects, 5 or more): a class, then corners"
        raise MXNetError("bad label.", expected=expected, got=f"shape {label.shape}")
    check_pattern("cls_pred", cls_pred, label.shape[0], "classes", anchor.shape[1])
    check_length("variances", variances, 4)
    _require_padding(label)
    anchors = fixed(anchor)[0]

    def hard_negatives(
        scores: jax.Array, is_candidate: jax.Array, positives: jax.Array
    ) -> jax.Array:
        wanted = jnp.maximum(jnp.floor(positives * negative_mining_ratio), minimum_negative_samples)
        background = jnp.where(is_candidate, jax.nn.softmax(scores, 0)[0], jnp.inf)
        order = common.best(-background, background.size)
        is_chosen = jnp.zeros_like(is_candidate).at[order].set(positions(order.shape) < wanted)
        return is_candidate & is_chosen

    def of_image(operands: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, ...]:
        objects, scores = operands
        is_object = jnp.cumsum(objects[:, 0] == -1) == 0  # the first padding row ends them
        overlaps = jnp.where(is_object, common.overlaps(anchors, objects[:, 1:5]), -1)
        claimed, _ = common.match(overlaps, _LEAST_OVERLAP, objects.shape[0])
        closest, is_positive = overlaps.max(1), claimed >= 0
        if overlap_threshold > 0:
            is_positive |= closest > overlap_threshold
        is_negative = ~is_positive & is_object[0]
        if negative_mining_ratio > 0:
            is_candidate = is_negative & (closest < negative_mining_thresh)
            is_negative = hard_negatives(scores, is_candidate, is_positive.sum(dtype=np.float32))
        matched = objects[jnp.where(claimed >= 0, claimed, overlaps.argmax(1))]
        offsets = common.offsets_to(matched[:, 1:5], anchors) / np.array(variances, anchors.dtype)
        mask = jnp.broadcast_to(is_positive[:, None], anchors.shape)
        classes = jnp.where(is_positive, matched[:, 0] + 1, jnp.where(is_negative, 0, ignore_label))
        return jnp.where(mask, offsets, 0).ravel(), mask.ravel(), classes

    results = jax.lax.map(of_image, (fixed(label), fixed(cls_pred)))
    return tuple(cast(x, anchor.dtype) for x in results)


@op("_contrib_MultiBoxDetection", precision=Precision.FULL)
def detection(
    cls_prob: jax.Array,
    loc_pred: jax.Array,
    anchor: jax.Array,
    *,
    clip: bool,
    threshold: float,
    background_id: int,
    nms_threshold: float,
    force_suppress: bool,
    variances: Floats,
    nms_topk: int,
) -> jax.Array:
    check_pattern("cls_prob", cls_prob, "batch", "classes", "anchors")
    batch, classes, total = cls_prob.shape
    check_pattern("loc_pred", loc_pred, batch, 4 * total)
    check_pattern("anchor", anchor, 1, total, 4)
    check_length("variances", variances, 4)
    if classes < 2 or not 0 <= background_id < classes:
        raise MXNetValueError(
            "cls_prob must hold the background and at least one other class.",
            got=f"{classes} classes, and {background_id=}",
        )
    anchors = converted(fixed(anchor)[0], "corner", "center")
    considered, places = min(nms_topk, total) if nms_topk > 0 else total, positions((total,))

    def of_image(operands: tuple[jax.Array, jax.Array]) -> jax.Array:
        chances, offsets = jnp.delete(operands[0], background_id, 0), operands[1].reshape(total, 4)
        boxes = common.moved(anchors, offsets * np.array(variances, offsets.dtype))
        ids, scores = cast(chances.argmax(0), boxes.dtype), chances.max(0)
        rows = jnp.column_stack([ids, scores, jnp.clip(boxes, 0, 1) if clip else boxes])
        is_valid = scores >= threshold
        count, result = is_valid.sum(dtype=np.int32), rows[common.true_first(is_valid)]
        if 0 < nms_threshold <= 1:
            ranked = rows[common.best(jnp.where(is_valid, scores, -jnp.inf), considered)]
            kept, found = common.suppress(
                ranked[:, 2:],
                None if force_suppress else ranked[:, 0],
                jnp.minimum(count, considered),
                lambda overlap: overlap >= nms_threshold,
            )
            # Suppressed rows stay where they are, and lose only their class.
            kept = jnp.where(places[:considered] < found, kept, total)
            result = result.at[:considered].set(ranked).at[:, 0].set(-1)
            result = result.at[kept, 0].set(ranked[kept, 0], mode="drop")
        return jnp.where((places < count)[:, None], result, -1)

    return cast(jax.lax.map(of_image, (fixed(cls_prob), fixed(loc_pred))), cls_prob.dtype)
