"""Adapts and scores a detector that has run: ``tools.py save|load NAME...``."""

import sys

import report
from _models import comparable, model, pictures
from gluoncv.utils.metrics import VOC07MApMetric, VOCMApMetric

SIZE = 300
save = sys.argv[1] == "save"


def set_nms(net):
    net.set_nms(nms_thresh=0.2, nms_topk=50, post_nms=30)
    return comparable(net(pictures(1, SIZE)))


def reset_class(net):
    net.reset_class(["person", "cat", "bus"], reuse_weights=["person", "cat", "bus"])
    return comparable(net(pictures(1, SIZE)))


def voc_metric(net):
    """Every third detection, moved a little, serves as the truth."""
    ids, scores, boxes = net(pictures(1, SIZE))
    found = []
    for metric in (VOCMApMetric(), VOC07MApMetric()):
        metric.update(boxes, ids, scores, boxes[:, ::3] + 2, ids[:, ::3])
        found.append(metric.get()[1])
    return found


TOOLS = {"set_nms": set_nms, "reset_class": reset_class, "VOC metrics": voc_metric}

for name in sys.argv[2:]:
    with report.case(name):
        net = model("ssd_300_mobilenet0.25_voc", SIZE, "tools.params", save, pretrained_base=False)
        net(pictures(1, SIZE))
        report.value(name, TOOLS[name](net))
