"""Boxes, anchors, proposals and pooling over regions.

Each search compiles, which takes a while, so what depends on ``LIVE`` runs only in ``make parity``.
"""

import os

import numpy as onp
from mxnet import nd, npx

from tests.parity.kit import BOTH, Cases, Sample, integers, normal, uniform

LIVE = "PARITY_LIVE" in os.environ
cases = Cases(frontend="nd", dialects=("1.9", "2.0") if LIVE else ("1.9",), smooth=False)
contrib = nd.contrib


def _boxes(random, *shape):
    corner = random.uniform(0, 0.7, (*shape, 2))
    return onp.concatenate([corner, corner + random.uniform(0.05, 0.4, (*shape, 2))], -1)


def sample(draw):
    return Sample(lambda random: onp.asarray(draw(random), "float32"))


def boxes(*shape):
    return sample(lambda random: _boxes(random, *shape))


def detections(*shape):
    """Class, score and corners. Some scores tie, and some are negative."""

    def draw(random):
        classes, scores = random.randint(-1, 3, shape), random.uniform(-0.2, 1, shape).round(2)
        return onp.concatenate([onp.stack([classes, scores], -1), _boxes(random, *shape)], -1)

    return sample(draw)


@sample
def labels(random):
    """Images with four objects, two and none."""
    rows = onp.concatenate([random.randint(0, 3, (3, 4, 1)), _boxes(random, 3, 4)], -1)
    rows[1, 2:] = rows[2] = -1
    return rows


def regions(count, rotated=False):
    """On maps of 19 by 23 at half scale: one tiny, one larger than the map, and some across its edge."""

    def draw(random):
        corners = _boxes(random, count) * 55 - 5
        corners[:2] = (4, 4, 4.5, 4.5), (-9, -9, 70, 70)
        angles = random.uniform(-180, 180, (count, int(rotated)))
        return onp.hstack([random.randint(0, 2, (count, 1)), corners, angles])

    return sample(draw)


def maps(channels):
    return normal(2, channels, 19, 23)


def sweep(function, inputs, settings, recorded=1, **options):
    """A case for each of the named settings. Only the first ``recorded`` run without ``LIVE``."""
    for i, (label, attrs) in enumerate(settings.items()):
        if i < recorded or LIVE:
            cases.function(
                f"{function.__name__}/{label}",
                lambda *arrays, attrs=attrs: function(*arrays, **attrs),
                *inputs,
                **{"hybrid": LIVE, **options},
            )


sweep(
    contrib.box_nms,
    [detections(2, 400)],
    {
        "by class": {"overlap_thresh": 0.4, "id_index": 0, "background_id": 1, "topk": 200},
        "across classes": {"id_index": 0, "force_suppress": True, "valid_thresh": 0.1},
        "topk of 0": {"topk": 0},
    },
    grad=True,
)
sweep(
    contrib.box_nms,
    [detections(2, 2, 20)],
    {"from centres": {"in_format": "center"}, "to centres": {"out_format": "center"}},
    recorded=0,
)
cases.function(
    "box_iou",
    lambda a, b: [contrib.box_iou(a, b), contrib.box_iou(b, a, format="center")],
    boxes(2, 3),
    boxes(4),
    grad=True,
)
cases.function(
    "box_encode",
    contrib.box_encode,
    integers(-1, 2, 2, 6, dtype="float32"),
    integers(0, 3, 2, 6, dtype="float32"),
    boxes(2, 6),
    boxes(2, 3),
    normal(4),
    uniform(0.1, 1, 4),
)
cases.function(
    "box_decode",
    lambda x, anchors: [
        contrib.box_decode(x, anchors, 0.1, 0.2, 2, 1, clip=0.5),
        contrib.box_decode(x, anchors, format="corner"),
    ],
    normal(2, 5, 4),
    boxes(1, 5),
    grad=True,
)
sweep(
    contrib.bipartite_matching,
    [integers(0, 9, 2, 7, 5, dtype="float32")],
    {
        "descending": {"threshold": 6},
        "ascending": {"threshold": 3, "is_ascend": True},
        "topk": {"threshold": 0, "topk": 2},
    },
)
cases.function(
    "multibox_prior",
    lambda x: [
        npx.multibox_prior(x, sizes=[0.7, 0.3], ratios=[2, 1, 0.5]),
        npx.multibox_prior(x, sizes="(0.7,)", clip=True, steps=(0.2, 0.1), offsets=(0.1, 0.7)),
    ],
    normal(1, 2, 3, 5),
    frontend="np",
    dialects=BOTH,
)
sweep(
    contrib.MultiBoxTarget,
    [boxes(1, 40), labels, normal(3, 4, 40)],
    {
        "mining": {
            "overlap_threshold": 0.3,
            "ignore_label": -2,
            "negative_mining_ratio": 2.5,
            "negative_mining_thresh": 0.2,
        },
        "defaults": {},
        "best anchors only": {"overlap_threshold": 0, "variances": (1, 2, 3, 4)},
    },
)
sweep(
    contrib.MultiBoxDetection,
    [uniform(0, 1, 2, 4, 60), normal(2, 240), boxes(1, 60)],
    {
        "topk": {"threshold": 0.6, "nms_threshold": 0.1, "nms_topk": 30},
        "defaults": {},
        "across classes": {"force_suppress": True, "clip": False},
        "no suppression": {"nms_threshold": 0, "threshold": 0.7},
    },
)

PROPOSING = {
    "scales": (2, 4),
    "feature_stride": 8,
    "rpn_min_size": 8,
    "rpn_pre_nms_top_n": 100,
    "rpn_post_nms_top_n": 40,
    "threshold": 0.3,
    "output_score": True,
}
IMAGES = onp.array([[60, 70, 1], [64, 50, 1.5]], "float32")
for function, batch in ((contrib.Proposal, 1), (contrib.MultiProposal, 2)):
    sweep(
        function,
        [uniform(0, 1, batch, 12, 8, 9), uniform(-0.5, 0.5, batch, 24, 8, 9), IMAGES[:batch]],
        {"scores": PROPOSING, "corners": {**PROPOSING, "iou_loss": True, "output_score": False}},
    )

BINS = {"pooled_size": (2, 3), "spatial_scale": 0.5}
sweep(
    contrib.ROIAlign,
    [maps(12), regions(6)],
    {
        "adaptive": BINS,
        "by position": {**BINS, "position_sensitive": True, "sample_ratio": 3, "aligned": True},
        "two samples": {**BINS, "sample_ratio": 2},
        "aligned": {**BINS, "aligned": True},
    },
    grad=True,
)
sweep(
    nd.ROIPooling,
    [integers(-3, 4, 2, 2, 19, 23, dtype="float32"), regions(30)],
    {"ties": {"pooled_size": (7, 3), "spatial_scale": 0.5}},
    grad=True,
)
GROUPS = {"spatial_scale": 0.5, "output_dim": 2}
sweep(
    contrib.PSROIPooling,
    [maps(18), regions(30)],
    {"groups": {**GROUPS, "pooled_size": 7, "group_size": 3}, "bins": {**GROUPS, "pooled_size": 3}},
    grad=LIVE and (0,),
)
GROUPS = {**GROUPS, "group_size": 2, "pooled_size": 4}
sweep(
    contrib.DeformablePSROIPooling,
    [maps(8), regions(4), normal(4, 4, 2, 2)],
    {"moved": {**GROUPS, "part_size": 2, "sample_per_part": 2, "trans_std": 0.1}},
    grad=LIVE and (0, 2),
)
sweep(
    contrib.DeformablePSROIPooling,
    [maps(8), regions(4)],
    {"in place": {**GROUPS, "no_trans": True}},
    recorded=0,
    grad=LIVE and (0,),
)
sweep(
    contrib.RROIAlign,
    [maps(2), regions(4, rotated=True)],
    {"adaptive": BINS, "two samples": {**BINS, "sampling_ratio": 2}},
)

cases.error("box_nms/too few columns", contrib.box_nms, normal(3, 5))
cases.error("box_iou/not boxes", contrib.box_iou, normal(3, 5), normal(3, 4))
cases.error("ROIAlign/no image column", lambda *x: contrib.ROIAlign(*x, **BINS), maps(1), boxes(2))
