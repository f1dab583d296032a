"""GluonCV 0.10.5.

Models are hybridized, and load random weights that MXNet saved, with BatchNorm statistics taken from a
batch. Their outputs must be within 1e-3 of the largest, and a second picture must move MXNet's by ten
times that. MXNet's side is given a `ROIAlign` that zeroes masked regions, which the feature pyramid
counts on and its CPU kernel leaves unset. SSD takes four steps through GluonCV's VOC dataset,
transforms, target generators and losses, and each step's loss must be within 1% of MXNet's. Its loaders
must give MXNet's targets, and pictures within the one level that [resizing](data.md) may differ by.
`DetectionDataLoader` is given a `batchify_fn`, since its own makes a ragged array, which NumPy has
refused since 1.24. `export_block`'s files must run on the other side.

One model of each further family is traced and not run, detectors in training mode too: its parameters'
names and shapes and its outputs' shapes must be MXNet's.
"""

import runpy

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from tests.ecosystem.frame import PROGRAMS, Row, agreement, difference, failed

TOLERANCE = 1e-3
LOSS_TOLERANCE = 1e-2
MODELS = [
    "resnet18_v1b",
    "mobilenetv3_small",
    "ssd_300_mobilenet0.25_voc",
    "yolo3_mobilenet0.25_voc",
    "faster_rcnn_resnet50_v1b_voc",
    "faster_rcnn_fpn_resnet50_v1b_coco",
    "deeplab_resnet50_ade",
]
TRAINING = ["SSD trains"]
LOADERS = [
    "RandomTransformDataLoader, YOLOv3",
    "RandomTransformDataLoader, SSD",
    "RandomTransformDataLoader, Faster R-CNN",
    "DetectionDataLoader",
    "DataLoader",
]
FORK = "XLA in a forked child"
TOOLS = ["set_nms", "reset_class", "VOC metrics"]
EXPORTS = ["ssd_300_mobilenet0.25_voc", "yolo3_mobilenet0.25_voc", "center_net_resnet18_v1b_voc"]
FAMILIES = list(runpy.run_path(str(PROGRAMS / "gluoncv" / "_families.py"))["FAMILIES"])


def check(bench):
    for part in (models, training, loaders, fork, tools, exports, families):
        yield from part(bench)


def both(bench, program, names, label="{}", theirs=("save",), ours=("load",)):
    """The wanted ones of ``names``, each with the two sides' runs of all of them."""
    if names := [name for name in names if bench.wants(label.format(name))]:
        runs = bench.mxnet(program, *theirs, *names), bench.gluonish(program, *ours, *names)
        for name in names:
            yield name, *runs


def paired(expected, got):
    """Our detections, each in the place of the nearest of MXNet's of its class, one to one."""
    ranked, ids, scores, boxes = got
    if not np.array_equal(ids, expected[1]):
        return got
    order = np.arange(len(ids))
    for kind in np.unique(ids[ids >= 0]):
        (rows,) = np.nonzero(ids.ravel() == kind)
        distances = cdist(*(np.hstack([x[2], x[3]])[rows] for x in (expected, got)))
        order[rows] = rows[linear_sum_assignment(distances**2)[1]]
    return [ranked, ids, scores[order], boxes[order]]


def models(bench):
    for name, theirs, ours in both(bench, "forward.py", MODELS):
        if "rcnn" in name and not failed(name, theirs, ours):  # too many for sorting to pair them
            ours.values[name] = paired(theirs.values[name], ours.values[name])
        row = agreement(name, theirs, ours, TOLERANCE)
        other = theirs.values.get(f"{name}, another picture")
        if row.passed and difference(theirs.values[name], other) < 10 * TOLERANCE:
            row = Row(name, False, "these weights give every picture the same outputs")
        yield row


def training(bench):
    for name, theirs, ours in both(bench, "train.py", TRAINING):
        row = agreement(name, theirs, ours, LOSS_TOLERANCE)
        if row.passed:
            first, _, again, _ = theirs.values[name]  # the third step meets the first batch again
            row.passed = again < (1 - 3 * LOSS_TOLERANCE) * first
            row.detail += f"; the first batch's loss goes from {first:.4g} to {again:.4g}"
        yield row


def loaders(bench):
    for name, theirs, ours in both(bench, "loaders.py", LOADERS, theirs=(), ours=()):
        row = agreement(name, theirs, ours, TOLERANCE)
        if row.passed:
            expected, got = (run.values[f"{name}, pictures"] for run in (theirs, ours))
            levels = difference(expected, got) * abs(expected).max()
            row.passed = levels <= 1 + TOLERANCE
            row.detail = f"targets {row.detail}; pictures within {levels:.2g} of 255 levels"
        yield row


def fork(bench):
    if bench.wants(FORK):
        ours = bench.gluonish("loaders.py", FORK)
        outcome = ours.failure(FORK) or ours.values[FORK]
        yield Row(FORK, not ours.failure(FORK) and "fork" in outcome, outcome.partition("\n")[0])


def tools(bench):
    for name, theirs, ours in both(bench, "tools.py", TOOLS):
        yield agreement(name, theirs, ours, TOLERANCE)


def exports(bench):
    for name, theirs, ours in both(bench, "exports.py", EXPORTS, "export_block, {}"):
        row = agreement(name, theirs, ours, TOLERANCE)
        if row.passed:
            row = agreement(name, theirs, bench.mxnet("exports.py", "check", name), TOLERANCE)
        yield Row(f"export_block, {name}", row.passed, row.detail)


def families(bench):
    for name, theirs, ours in both(
        bench, "families.py", FAMILIES, "{} traces", ["infer"], ["call"]
    ):
        row = agreement(name, theirs, ours)
        yield Row(f"{name} traces", row.passed, row.detail)
