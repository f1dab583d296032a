"""Bounding boxes, anchors and proposals. Of these, only ``box_nms`` passes gradients on.

A box is ``(xmin, ymin, xmax, ymax)`` in the ``"corner"`` format, which is the usual one, and
``(x, y, width, height)`` in the ``"center"`` format.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.detection import boxes, multibox, proposals


def _floats(values: Any) -> tuple[float, ...]:
    """A number or a sequence of them, which older code gives as text, as a tuple."""
    items = values.strip("()[], ").split(",") if isinstance(values, str) else np.ravel(values)
    try:
        return tuple(map(float, items))
    except (TypeError, ValueError):
        raise MXNetTypeError("not a sequence of numbers.", got=repr(values)) from None


def box_nms(
    data: A,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: str = "corner",
    out_format: str = "corner",
    out: Any = None,
    name: str | None = None,
) -> A:
    """Non-maximum suppression of ``(..., boxes, columns)``: the survivors by score, then rows of -1.

    Of the boxes that score above ``valid_thresh`` and are not of class ``background_id``, the
    ``topk`` best compete. One goes if it overlaps a better survivor by more than
    ``overlap_thresh``. With an ``id_index``, only boxes of one class compete, unless
    ``force_suppress``.
    """
    return invoke(
        boxes.box_nms,
        data,
        overlap_thresh=overlap_thresh,
        valid_thresh=valid_thresh,
        topk=topk,
        coord_start=coord_start,
        score_index=score_index,
        id_index=id_index,
        background_id=background_id,
        force_suppress=force_suppress,
        in_format=in_format,
        out_format=out_format,
        out=out,
    )


def box_iou(
    lhs: A, rhs: Any, format: str = "corner", out: Any = None, name: str | None = None
) -> A:
    """The intersection over union of each pair: shape ``lhs.shape[:-1] + rhs.shape[:-1]``."""
    return invoke(boxes.box_iou, lhs, rhs, format=format, out=out)


def box_encode(
    samples: Any,
    matches: Any,
    anchors: Any,
    refs: Any,
    means: Any,
    stds: Any,
    out: Any = None,
    name: str | None = None,
    **stray: Any,
) -> list[Any]:
    """The offsets from each anchor to the box of ``refs`` that ``matches`` names, and their mask.

    Offsets are normalized by ``means`` and ``stds``. Both results are 0 unless the sample is 1.
    """
    ignore(stray)
    return invoke(boxes.box_encode, samples, matches, anchors, refs, means, stds, out=out)


def box_decode(
    data: A,
    anchors: Any,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: str = "center",
    out: Any = None,
    name: str | None = None,
) -> A:
    """The corners of ``anchors``, which are in ``format``, moved by the offsets in ``data``.

    A positive ``clip`` bounds the logarithm of each scale from above.
    """
    return invoke(
        boxes.box_decode,
        data,
        anchors,
        std0=std0,
        std1=std1,
        std2=std2,
        std3=std3,
        clip=clip,
        format=format,
        out=out,
    )


def bipartite_matching(
    data: Any,
    is_ascend: bool = False,
    threshold: float | None = None,
    topk: int = -1,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """Pair rows with columns greedily, by scores above ``threshold`` (below it if ``is_ascend``).

    Returns each row's column and each column's row, or -1. As in MXNet, a positive ``topk`` allows
    ``topk + 1`` pairs.
    """
    if threshold is None:
        raise MXNetTypeError("threshold is missing.")
    return invoke(
        boxes.bipartite_matching, data, is_ascend=is_ascend, threshold=threshold, topk=topk, out=out
    )


def MultiBoxPrior(
    data: A,
    sizes: Sequence[float] = (1.0,),
    ratios: Sequence[float] = (1.0,),
    clip: bool = False,
    steps: Sequence[float] = (-1.0, -1.0),
    offsets: Sequence[float] = (0.5, 0.5),
    out: Any = None,
    name: str | None = None,
) -> A:
    """Anchors ``(1, anchors, 4)`` around each pixel of a feature map, in fractions of the image.

    A pixel has every size at the first ratio, then the first size at every other ratio. ``steps``
    and ``offsets`` are ``(y, x)``; by default the pixels span the image.
    """
    return invoke(
        multibox.prior,
        data,
        sizes=_floats(sizes),
        ratios=_floats(ratios),
        clip=clip,
        steps=_floats(steps),
        offsets=_floats(offsets),
        out=out,
    )


def MultiBoxTarget(
    anchor: Any,
    label: Any,
    cls_pred: Any,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1.0,
    negative_mining_ratio: float = -1.0,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """Each anchor's target offsets, their mask, and its target class, where 0 is the background.

    ``label`` is ``(batch, objects, 5)``, a class and corners, padded with rows of -1. Each object
    claims its best anchor, and then every anchor that overlaps it by more than
    ``overlap_threshold``. With a positive ``negative_mining_ratio``, only so many anchors for each
    positive one count as background: those that ``cls_pred`` gets most wrong.
    """
    return invoke(
        multibox.target,
        anchor,
        label,
        cls_pred,
        overlap_threshold=overlap_threshold,
        ignore_label=ignore_label,
        negative_mining_ratio=negative_mining_ratio,
        negative_mining_thresh=negative_mining_thresh,
        minimum_negative_samples=minimum_negative_samples,
        variances=_floats(variances),
        out=out,
    )


def MultiBoxDetection(
    cls_prob: A,
    loc_pred: Any,
    anchor: Any,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    nms_topk: int = -1,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Rows of class, score and corners, ``(batch, anchors, 6)``, from the best score down.

    The class is -1 in the rows that are suppressed, or whose score is below ``threshold``.
    """
    return invoke(
        multibox.detection,
        cls_prob,
        loc_pred,
        anchor,
        clip=clip,
        threshold=threshold,
        background_id=background_id,
        nms_threshold=nms_threshold,
        force_suppress=force_suppress,
        variances=_floats(variances),
        nms_topk=nms_topk,
        out=out,
    )


def MultiProposal(
    cls_prob: Any,
    bbox_pred: Any,
    im_info: Any,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Sequence[float] = (4.0, 8.0, 16.0, 32.0),
    ratios: Sequence[float] = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``rpn_post_nms_top_n`` regions for each image, as rows of its number and their corners.

    ``im_info`` holds each image's height, width and scale. If too few regions survive suppression,
    they are repeated. With ``output_score``, their scores are a second result.
    """
    return invoke(
        proposals.multi_proposal,
        cls_prob,
        bbox_pred,
        im_info,
        rpn_pre_nms_top_n=rpn_pre_nms_top_n,
        rpn_post_nms_top_n=rpn_post_nms_top_n,
        threshold=threshold,
        rpn_min_size=rpn_min_size,
        scales=_floats(scales),
        ratios=_floats(ratios),
        feature_stride=feature_stride,
        output_score=output_score,
        iou_loss=iou_loss,
        out=out,
    )


def Proposal(
    cls_prob: Any,
    bbox_pred: Any,
    im_info: Any,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Sequence[float] = (4.0, 8.0, 16.0, 32.0),
    ratios: Sequence[float] = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``MultiProposal`` for a batch of one image."""
    return invoke(
        proposals.proposal,
        cls_prob,
        bbox_pred,
        im_info,
        rpn_pre_nms_top_n=rpn_pre_nms_top_n,
        rpn_post_nms_top_n=rpn_post_nms_top_n,
        threshold=threshold,
        rpn_min_size=rpn_min_size,
        scales=_floats(scales),
        ratios=_floats(ratios),
        feature_stride=feature_stride,
        output_score=output_score,
        iou_loss=iou_loss,
        out=out,
    )


box_non_maximum_suppression = box_nms
