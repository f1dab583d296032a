"""The detection operators of ``nd``, whose results have the class of their input."""

from gluonish.ndarray.contrib._boxes import (
    MultiBoxDetection as multibox_detection,
    MultiBoxPrior as multibox_prior,
    MultiBoxTarget as multibox_target,
    bipartite_matching,
    box_decode,
    box_encode,
    box_iou,
    box_nms,
)
from gluonish.ndarray.contrib._regions import ROIPooling as roi_pooling

__all__ = [
    "bipartite_matching",
    "box_decode",
    "box_encode",
    "box_iou",
    "box_nms",
    "multibox_detection",
    "multibox_prior",
    "multibox_target",
    "roi_pooling",
]
