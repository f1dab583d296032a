"""The regions that a region proposal network suggests. They have no gradient.

Coordinates here number whole pixels, so a box from 0 to 15 is 16 wide.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import PartialShape
from gluonish._ops.detection import common
from gluonish._ops.detection.common import check_length, check_pattern, converted
from gluonish._ops.detection.portable import Array, best, counting, each, fixed
from gluonish._ops.image.common import namespace
from gluonish._ops.nn.windows import check_at_least
from gluonish._ops.partial_shapes import Shapes, computed, from_data

_TO_EDGES = np.array([0, 0, 1, 1], np.float32)  # from a box's last pixels to its far edges


def _cell_anchors(stride: int, scales: tuple[float, ...], ratios: tuple[float, ...]) -> np.ndarray:
    """The anchors of the first cell, whose sides are rounded before they are scaled."""
    sides = []
    for ratio in ratios:
        width = math.floor(math.sqrt(math.floor(stride**2 / ratio)) + 0.5)
        sides += [(width * scale, math.floor(width * ratio + 0.5) * scale) for scale in scales]
    reach = (np.array(sides) - 1) / 2
    return (stride - 1) / 2 + np.hstack([-reach, reach])


@from_data
def _input_shapes(scores: PartialShape, attrs: Attrs) -> Shapes:
    offsets = computed(lambda channels: 2 * channels, scores[1])
    return {"bbox_pred": (scores[0], offsets, *scores[2:]), "im_info": (scores[0], 3)}


def _outputs(attrs: Attrs) -> list[str]:
    return ["output", "score"][: 2 if attrs.get("output_score") else 1]


@op("_contrib_MultiProposal", outputs=_outputs, input_shapes=_input_shapes)
def multi_proposal(
    cls_prob: Array,
    bbox_pred: Array,
    im_info: Array,
    *,
    rpn_pre_nms_top_n: int,
    rpn_post_nms_top_n: int,
    threshold: float,
    rpn_min_size: int,
    scales: tuple[float, ...],
    ratios: tuple[float, ...],
    feature_stride: int,
    output_score: bool,
    iou_loss: bool,
    suppress: Callable[..., Any] = common.suppress,
) -> Any:
    check_length("scales", scales)
    check_length("ratios", ratios)
    check_at_least(1, rpn_post_nms_top_n=rpn_post_nms_top_n, feature_stride=feature_stride)
    kinds = len(scales) * len(ratios)
    check_pattern("cls_prob", cls_prob, "batch", 2 * kinds, "height", "width")
    batch, _, height, width = cls_prob.shape
    check_pattern("bbox_pred", bbox_pred, batch, 4 * kinds, height, width)
    check_pattern("im_info", im_info, batch, 3)
    xp, like, total = namespace(cls_prob), fixed(cls_prob), height * width * kinds
    considered = min(rpn_pre_nms_top_n, total) if rpn_pre_nms_top_n > 0 else total
    y, x = counting(height, like)[:, None, None], counting(width, like)[:, None]
    anchors = xp.stack(xp.broadcast_arrays(x, y, x, y), -1) * feature_stride
    anchors = anchors + _cell_anchors(feature_stride, scales, ratios).astype(like.dtype)

    def of_image(chances: Array, offsets: Array, info: Array) -> tuple[Array, Array]:
        image_height, image_width, zoom = info
        offsets = offsets.transpose(1, 2, 0).reshape(anchors.shape)
        if iou_loss:
            boxes = anchors + offsets
        else:
            centred = converted(anchors + _TO_EDGES, "corner", "center")
            boxes = common.moved(centred, offsets) - _TO_EDGES
        boxes = xp.clip(boxes, 0, xp.stack([image_width, image_height] * 2) - 1)
        least = rpn_min_size * zoom
        is_small = (boxes[..., 2:] - boxes[..., :2] + 1 < least).any(-1)
        boxes += is_small[..., None] * (2 * _TO_EDGES - 1) * (least / 2)
        is_padding = (y >= image_height // feature_stride) | (x >= image_width // feature_stride)
        scores = xp.where(is_small | is_padding, -1, chances[kinds:].transpose(1, 2, 0)).ravel()
        order = best(scores, considered)
        boxes = boxes.reshape(total, 4)[order]
        kept, found = suppress(boxes + _TO_EDGES, None, considered, threshold, rpn_post_nms_top_n)
        kept = kept[counting(rpn_post_nms_top_n, kept) % found]  # too few are repeated
        return boxes[kept], scores[order[kept]]

    boxes, scores = each(of_image, like, fixed(bbox_pred), fixed(im_info))
    images = xp.broadcast_to(counting(batch, like)[:, None, None], (batch, rpn_post_nms_top_n, 1))
    rois = xp.concatenate([images, boxes], -1).astype(cls_prob.dtype).reshape(-1, 5)
    return (rois, scores.astype(cls_prob.dtype).reshape(-1, 1)) if output_score else rois


@op("_contrib_Proposal", fixed_shapes=True, outputs=_outputs, input_shapes=_input_shapes)
def proposal(cls_prob: Array, bbox_pred: Array, im_info: Array, **attrs: Any) -> Any:
    if cls_prob.shape[:1] != (1,):
        raise MXNetError(
            "this takes one image.", got=f"shape {cls_prob.shape}", fix="use MultiProposal"
        )
    return multi_proposal(cls_prob, bbox_pred, im_info, **attrs)
