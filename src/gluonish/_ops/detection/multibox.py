"""The anchors, training targets and detections of a single-shot detector. None has a gradient."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.detection import common
from gluonish._ops.detection.common import check_length, check_pattern, converted
from gluonish._ops.detection.portable import (
    Array,
    at_least,
    best,
    by_column,
    counting,
    each,
    fixed,
    true_first,
    updated,
)
from gluonish._ops.image.common import namespace
from gluonish._ops.nn.checks import check_layout

Floats = tuple[float, ...]
_LEAST_OVERLAP = 1e-6  # that lets an object claim an anchor


@op("_contrib_MultiBoxPrior", precision=Precision.FULL)
def prior(
    data: Array, *, sizes: Floats, ratios: Floats, clip: bool, steps: Floats, offsets: Floats
) -> Array:
    check_layout(data, "NCHW")
    check_length("sizes", sizes)
    check_length("ratios", ratios)
    check_length("steps", steps, 2)
    check_length("offsets", offsets, 2)
    if min(ratios) <= 0 or not all(0 <= offset <= 1 for offset in offsets):
        expected = "positive ratios, and offsets from 0 to 1"
        raise MXNetValueError("bad anchors.", expected=expected, got=f"{ratios=}, {offsets=}")
    xp, grid, like = namespace(data), data.shape[2:], fixed(data)
    y, x = (
        (counting(size, like) + offset) * (step if min(steps) > 0 else 1 / size)
        for size, offset, step in zip(grid, offsets, steps, strict=True)
    )
    kinds = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    across = xp.array([s * math.sqrt(r) / 2 for s, r in kinds], like.dtype) * (grid[0] / grid[1])
    down = np.array([s / math.sqrt(r) / 2 for s, r in kinds], like.dtype)
    x, y = x[:, None], y[:, None, None]
    corners = [x - across, y - down, x + across, y + down]
    corners = [xp.clip(corner, 0, 1) for corner in corners] if clip else corners
    return xp.stack(xp.broadcast_arrays(*corners), -1).astype(data.dtype).reshape(1, -1, 4)


def is_well_padded(label: Array) -> Array:
    """For each corner, whether it is anything but a stray one in the row that ends the objects."""
    is_padding = label[..., :1] == -1
    return ~is_padding | (is_padding.cumsum(1, np.int32) > 1) | (label[..., 1:5] == -1)


@op(
    "_contrib_MultiBoxTarget",
    precision=Precision.FULL,
    outputs=("loc_target", "loc_mask", "cls_target"),
)
def target(
    anchor: Array,
    label: Array,
    cls_pred: Array,
    *,
    overlap_threshold: float,
    ignore_label: float,
    negative_mining_ratio: float,
    negative_mining_thresh: float,
    minimum_negative_samples: int,
    variances: Floats,
) -> tuple[Array, ...]:
    check_pattern("anchor", anchor, 1, "anchors", 4)
    if label.ndim != 3 or label.shape[1] == 0 or label.shape[2] < 5:
        expected = "shape (batch, objects, 5 or more): a class, then corners"
        raise MXNetError("bad label.", expected=expected, got=f"shape {label.shape}")
    check_pattern("cls_pred", cls_pred, label.shape[0], "classes", anchor.shape[1])
    check_length("variances", variances, 4)
    require(
        lambda: is_well_padded(label),
        "the row of class -1 that ends an image's objects has a corner of {}.",
        label[..., 1:5],
        fix="fill the rows that pad the labels with -1",
    )
    xp, anchors = namespace(anchor), by_column(fixed(anchor)[0])

    def hard_negatives(scores: Array, is_candidate: Array, positives: Array) -> Array:
        wanted = xp.maximum(xp.floor(positives * negative_mining_ratio), minimum_negative_samples)
        odds = xp.exp(scores - scores.max(0))
        background = xp.where(is_candidate, odds[0] / odds.sum(0), xp.inf)
        order = best(-background, background.size)
        is_chosen = counting(order.size, order) < wanted
        return is_candidate & updated(xp.zeros_like(is_candidate), order, is_chosen)

    def of_image(objects: Array, scores: Array) -> tuple[Array, ...]:
        is_object = xp.cumsum(objects[:, 0] == -1) == 0  # the first padding row ends them
        overlaps = xp.where(is_object, common.overlaps(anchors, objects[:, 1:5]), -1)
        claimed, _ = common.match(overlaps, _LEAST_OVERLAP, objects.shape[0])
        closest, is_positive = overlaps.max(1), claimed >= 0
        if overlap_threshold > 0:
            is_positive |= closest > overlap_threshold
        is_negative = ~is_positive & is_object[0]
        if negative_mining_ratio > 0:
            is_candidate = is_negative & (closest < negative_mining_thresh)
            is_negative = hard_negatives(scores, is_candidate, is_positive.sum(dtype=np.float32))
        chosen = at_least(true_first(is_positive), is_positive.sum())
        is_chosen, claims = is_positive[chosen], claimed[chosen]
        matched = objects[xp.where(claims >= 0, claims, overlaps[chosen].argmax(1))]
        offsets = common.offsets_to(matched[:, 1:5], anchors[chosen])
        offsets = xp.where(is_chosen[:, None], offsets / np.array(variances, anchors.dtype), 0)
        classes = xp.where(is_negative, 0, xp.full_like(closest, ignore_label))
        classes = updated(classes, chosen, xp.where(is_chosen, matched[:, 0] + 1, classes[chosen]))
        offsets = updated(xp.zeros(anchors.shape, anchors.dtype), chosen, offsets)
        return offsets.ravel(), xp.repeat(is_positive, 4), classes

    results = each(of_image, fixed(label), fixed(cls_pred))
    return tuple(x.astype(anchor.dtype) for x in results)


@op("_contrib_MultiBoxDetection", precision=Precision.FULL)
def detection(
    cls_prob: Array,
    loc_pred: Array,
    anchor: Array,
    *,
    clip: bool,
    threshold: float,
    background_id: int,
    nms_threshold: float,
    force_suppress: bool,
    variances: Floats,
    nms_topk: int,
    suppress: Callable[..., Any] = common.suppress,
) -> Array:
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
    xp, anchors, suppresses = namespace(anchor), fixed(anchor)[0], 0 < nms_threshold <= 1
    considered = min(nms_topk, total) if nms_topk > 0 else total
    just_below = np.nextafter(np.array(nms_threshold, anchors.dtype), 0, dtype=anchors.dtype)

    def of_image(chances: Array, offsets: Array) -> Array:
        chances = xp.delete(chances, background_id, 0)
        scores = chances.max(0)
        is_valid = scores >= threshold
        count = is_valid.sum(dtype=np.int32)
        order = at_least(true_first(is_valid), count)
        if suppresses:
            ranked = best(xp.where(is_valid, scores, -xp.inf)[order], considered)
            order = updated(order, np.s_[:considered], order[ranked])
        offsets, own = (by_column(x.reshape(total, 4).take(order, 0)) for x in (offsets, anchors))
        offsets *= np.array(variances, offsets.dtype)
        boxes = common.moved(converted(own, "corner", "center"), offsets)
        boxes = xp.clip(boxes, 0, 1) if clip else boxes
        ids = chances.take(order, 1).argmax(0).astype(boxes.dtype)
        if suppresses:
            classes = None if force_suppress else ids[:considered]
            searched = xp.minimum(count, considered)
            kept, found = suppress(boxes[:considered], classes, searched, just_below)
            # Suppressed rows stay where they are, and lose only their class. The first survives.
            kept = xp.where(counting(kept.size, kept) < found, kept, 0)
            ids = updated(xp.full_like(ids, -1), kept, ids[kept])
        is_filled = counting(order.size, order)[:, None] < count
        rows = xp.where(is_filled, xp.column_stack([ids, scores[order], boxes]), -1)
        return updated(xp.full((total, 6), -1, rows.dtype), np.s_[: order.size], rows)

    return each(of_image, fixed(cls_prob), fixed(loc_pred)).astype(cls_prob.dtype)
