"""The routines of detectors and of image operators against the plain operators."""

import numpy as np
import pytest

from gluonish import MXNetError
from gluonish._ops.detection import boxes, multibox, proposals, regions
from gluonish._ops.image import color, geometry
from tests.kernels.support import normal
from tests.routines.support import call_of, check, routine_of

VARIANCES = (0.1, 0.1, 0.2, 0.2)
TARGET = {"overlap_threshold": 0.5, "ignore_label": -1.0, "negative_mining_thresh": 0.4}
TARGET |= {"minimum_negative_samples": 2, "variances": VARIANCES}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def corners(random, *shape):
    starts, sizes = random.random((2, *shape, 2), "float32") / 2
    return np.concatenate([starts, starts + sizes + 0.02], -1)


def tied_scores(random, *shape):
    return random.integers(-2, 20, shape).astype("float32") / 20


def labels(random):
    classes = random.integers(0, 3, (3, 4, 1)).astype("float32")
    found = np.concatenate([classes, corners(random, 3, 4)], -1)
    found[1, 2:] = found[2] = -1
    return found


def test_anchors(random):
    attrs = {"sizes": (0.3, 0.6), "ratios": (1, 2), "steps": (-1, -1), "offsets": (0.5, 0.25)}
    check(multibox.prior, normal(random, 2, 3, 5, 7), wrt=(0,), clip=True, tolerance=1e-6, **attrs)


@pytest.mark.parametrize("ratio", [-1.0, 3.0])
def test_targets(random, ratio):
    operands = corners(random, 1, 150), labels(random), normal(random, 3, 4, 150)
    check(multibox.target, *operands, wrt=(2,), negative_mining_ratio=ratio, **TARGET)


def test_a_stray_corner_in_the_padding_is_refused(random):
    operands = corners(random, 1, 20), labels(random), normal(random, 3, 4, 20)
    operands[1][1, 2, 3] = 0.25
    routine = routine_of(call_of(multibox.target, *operands, negative_mining_ratio=3.0, **TARGET))
    with pytest.raises(MXNetError, match=r"has a corner of 0\.25"):
        routine.run(*operands)


@pytest.mark.parametrize(("topk", "force"), [(-1, False), (40, True)])
def test_detections(random, topk, force):
    operands = tied_scores(random, 2, 3, 150), normal(random, 2, 600), corners(random, 1, 150)
    attrs = {"clip": True, "threshold": 0.3, "background_id": 0, "nms_threshold": 0.3}
    attrs |= {"force_suppress": force, "variances": VARIANCES, "nms_topk": topk}
    check(multibox.detection, *operands, **attrs)


@pytest.mark.parametrize(("topk", "form"), [(-1, "corner"), (70, "center")])
def test_suppression(random, topk, form):
    classes = random.integers(0, 3, (2, 150, 1)).astype("float32")
    rows = np.concatenate([classes, tied_scores(random, 2, 150, 1), corners(random, 2, 150)], -1)
    attrs = {"overlap_thresh": 0.3, "valid_thresh": -0.07, "topk": topk, "coord_start": 2}
    attrs |= {"score_index": 1, "id_index": 0, "background_id": 2, "force_suppress": False}
    check(boxes.box_nms, rows, in_format="corner", out_format=form, tolerance=1e-6, **attrs)


def test_overlaps_and_matching(random):
    check(boxes.box_iou, corners(random, 2, 5), corners(random, 7), format="corner")
    attrs = {"is_ascend": False, "threshold": 0.6, "topk": -1}
    check(boxes.bipartite_matching, tied_scores(random, 2, 9, 6), tolerance=0, **attrs)


@pytest.mark.parametrize("wanted", [10, 200])
def test_proposals(random, wanted):
    infos = np.float32([[90, 120, 1], [70, 100, 1.5]])
    operands = random.random((2, 8, 6, 8), "float32"), normal(random, 2, 16, 6, 8) / 4, infos
    attrs = {"rpn_pre_nms_top_n": 120, "rpn_post_nms_top_n": wanted, "threshold": 0.6}
    attrs |= {"rpn_min_size": 16, "scales": (2, 4), "ratios": (0.5, 1), "feature_stride": 16}
    check(proposals.multi_proposal, *operands, output_score=True, iou_loss=False, **attrs)


BINS = {"pooled_size": (3, 2)}
ALIGN = BINS | {"sample_ratio": 2, "position_sensitive": False, "aligned": False}


@pytest.mark.parametrize(
    ("op", "channels", "attrs"),
    [
        (regions.roi_pooling, 9, BINS),
        (regions.roi_align, 9, ALIGN),
        (regions.roi_align, 9, ALIGN | {"sample_ratio": -1, "aligned": True}),
        (regions.roi_align, 30, ALIGN | {"position_sensitive": True}),
        (regions.ps_roi_pooling, 18, {"output_dim": 2, "pooled_size": 3, "group_size": 0}),
        (regions.ps_roi_pooling, 36, {"output_dim": 9, "pooled_size": 5, "group_size": 2}),
    ],
)
def test_regions(random, op, channels, attrs):
    rois = np.hstack([np.float32([[0], [1], [-1], [1], [2]]), np.round(40 * corners(random, 5))])
    check(op, normal(random, 2, channels, 14, 17), rois, wrt=(0, 1), spatial_scale=0.5, **attrs)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        (color.normalize, {"mean": 0.5, "std": 2.0}),
        (color.to_tensor, {}),
        (geometry.border, {"top": 1, "bot": 2, "left": 0, "right": 3, "type": 4}),
        (geometry.center_crop, {"width": 20, "height": 5}),
        (geometry.resize, {"size": 7, "keep_ratio": True}),
    ],
)
def test_pictures(random, op, attrs):
    check(op, normal(random, 11, 14, 3), **attrs)


def test_rotation(random):
    check(geometry.rotate, normal(random, 3, 11, 14), 30.0, zoom_out=True)
