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

_ARGUMENTS = """
cls_prob: ``(batch, 2 * anchors, height, width)``: the anchors' scores as background, and then as
    objects.
bbox_pred: their offsets, ``(batch, 4 * anchors, height, width)``.
im_info: ``(batch, 3)``: each image's height, width and scale.
rpn_pre_nms_top_n, rpn_post_nms_top_n: how many regions are kept before suppression, and after it.
threshold: the intersection over union beyond which a region is suppressed.
rpn_min_size: the least side of a region.
scales, ratios: a pixel has an anchor for each pair of these.
feature_stride: the image's pixels for one of the maps.
output_score: also give the scores.
iou_loss: the offsets move the corners, and not the centre and the size.
"""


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

    Args:
        data: a row for each box.
        overlap_thresh: the intersection over union beyond which a box goes.
        valid_thresh: the score that a box must exceed.
        topk: how many compete; all if negative.
        coord_start, score_index, id_index: the columns of the first coordinate, the score and the
            class; -1 for no classes.
        background_id: the class to drop; -1 for none.
        force_suppress: let boxes of all classes compete.
        in_format, out_format: ``"corner"`` for ``(x1, y1, x2, y2)``, or ``"center"`` for
            ``(x, y, width, height)``.

    Returns:
        An array like ``data``.

    Examples:
        >>> boxes = np.array([[0, 0.5, 0, 0, 2, 2], [0, 0.9, 0, 0, 2, 1.5]])
        >>> print(npx.box_nms(boxes, id_index=0)[:, 1])
        [ 0.9 -1. ]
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
    """The intersection over union of each pair: shape ``lhs.shape[:-1] + rhs.shape[:-1]``.

    Args:
        lhs, rhs: boxes, ``(..., 4)``.
        format: ``"corner"`` for ``(x1, y1, x2, y2)``, or ``"center"`` for ``(x, y, width, height)``.

    Examples:
        >>> print(npx.box_iou(np.array([[0, 0, 2, 2]]), np.array([[0, 0, 2, 1], [5, 5, 6, 6]])))
        [[0.5 0. ]]
    """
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

    Args:
        samples: ``(batch, anchors)``: 1 for a positive anchor.
        matches: ``(batch, anchors)``: the number of its box.
        anchors, refs: corners, ``(batch, anchors, 4)`` and ``(batch, boxes, 4)``.
        means, stds: ``(4,)``.

    Returns:
        Two arrays like ``anchors``.

    Examples:
        >>> anchors, truths = np.array([[[0, 0, 2, 2]]]), np.array([[[1, 0, 3, 2]]])
        >>> samples = np.ones((1, 1))
        >>> matches = np.zeros((1, 1))
        >>> means = np.zeros(4)
        >>> stds = np.ones(4)
        >>> print(*npx.box_encode(samples, matches, anchors, truths, means, stds))
        [[[0.5 0.  0.  0. ]]] [[[1. 1. 1. 1.]]]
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

    Args:
        data: ``(batch, anchors, 4)``: shifts of x and y in widths and heights, and the logarithms of
            two scales.
        anchors: ``(1, anchors, 4)``.
        std0, std1, std2, std3: multiply those four.
        clip: the bound, if positive.
        format: ``"corner"`` for ``(x1, y1, x2, y2)``, or ``"center"`` for ``(x, y, width, height)``.

    Returns:
        An array like ``data``.

    Examples:
        >>> data, anchors = np.array([[[0.5, 0, 0, 0]]]), np.array([[[1, 1, 2, 2]]])
        >>> print(npx.box_decode(data, anchors, format="center"))
        [[[1. 0. 3. 2.]]]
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

    Args:
        data: scores, ``(..., rows, columns)``.
        is_ascend: whether low scores are the good ones.
        threshold: the score that a pair must beat.
        topk: limits the pairs, if positive.

    Examples:
        >>> print(*npx.bipartite_matching(np.array([[0.5, 0.9], [0.4, 0.8]]), threshold=0.1))
        [1. 0.] [1. 0.]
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

    Args:
        data: ``(batch, channels, height, width)``. Only its size counts.
        sizes: the anchors' heights, as shares of the image's.
        ratios: their widths over their heights.
        clip: keep the corners from 0 to 1.
        steps: the distance between pixels' centres.
        offsets: where in a pixel its centre is.

    Examples:
        >>> print(npx.multibox_prior(np.zeros((1, 3, 1, 2)), sizes=(0.5,)))
        [[[0.125 0.25  0.375 0.75 ]
          [0.625 0.25  0.875 0.75 ]]]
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

    Args:
        anchor: ``(1, anchors, 4)``.
        label: the objects.
        cls_pred: the predicted scores, ``(batch, 1 + classes, anchors)``.
        overlap_threshold: the intersection over union that makes an anchor positive.
        ignore_label: the class of anchors that mining leaves out.
        negative_mining_ratio: negatives for each positive.
        negative_mining_thresh: only anchors that overlap less can be mined.
        minimum_negative_samples: how many are mined at least.
        variances: divide the offsets of x, y, width and height.

    Returns:
        ``(batch, 4 * anchors)`` twice, and ``(batch, anchors)``.

    Examples:
        >>> anchors = np.array([[[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]]])
        >>> label, cls_pred = np.array([[[2, 0.5, 0.5, 1, 1]]]), np.zeros((1, 4, 2))
        >>> offsets, mask, classes = npx.multibox_target(anchors, label, cls_pred)
        >>> print(classes)
        [[0. 3.]]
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

    Args:
        cls_prob: ``(batch, 1 + classes, anchors)``.
        loc_pred: offsets, ``(batch, 4 * anchors)``.
        anchor: ``(1, anchors, 4)``.
        clip: keep the corners from 0 to 1.
        threshold: the least score.
        background_id: the class that stands for no object.
        nms_threshold: the intersection over union beyond which a box is suppressed.
        force_suppress: let boxes of all classes compete.
        variances: multiply the offsets of x, y, width and height.
        nms_topk: how many compete; all if negative.

    Examples:
        >>> anchors = np.array([[[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]]])
        >>> cls_prob, loc_pred = np.array([[[0.2, 1], [0.8, 0]]]), np.zeros((1, 8))
        >>> print(npx.multibox_detection(cls_prob, loc_pred, anchors)[0, 0])
        [0.  0.8 0.  0.  0.5 0.5]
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

    Returns:
        ``(batch * rpn_post_nms_top_n, 5)``.

    Examples:
        >>> maps = nd.ones((1, 24, 4, 4)), nd.zeros((1, 48, 4, 4))
        >>> nd.contrib.MultiProposal(*maps, nd.array([[64, 64, 1]]), rpn_post_nms_top_n=5).shape
        (5, 5)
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
    """``MultiProposal`` for a batch of one image.

    Returns:
        ``(batch * rpn_post_nms_top_n, 5)``.

    Examples:
        >>> maps = nd.ones((1, 24, 4, 4)), nd.zeros((1, 48, 4, 4))
        >>> nd.contrib.Proposal(*maps, nd.array([[64, 64, 1]]), rpn_post_nms_top_n=5).shape
        (5, 5)
    """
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
