"""Runs models on a picture: ``forward.py save|load NAME...``."""

import sys

import mxnet as mx
import report
from _models import comparable, model, pictures

BARE = {"pretrained_base": False}
MODELS = {
    "resnet18_v1b": (224, {}),
    "mobilenetv3_small": (224, {}),
    "ssd_300_mobilenet0.25_voc": (300, BARE),
    "yolo3_mobilenet0.25_voc": (320, BARE),
    "faster_rcnn_resnet50_v1b_voc": (256, BARE),
    "faster_rcnn_fpn_resnet50_v1b_coco": (256, BARE),
    "deeplab_resnet50_ade": (96, {**BARE, "crop_size": 96}),
}


def zeroing_masked_regions(align):
    """A pyramid masks regions with an image number of -1, and counts on zeros for them.

    MXNet's CPU kernel leaves their memory as it found it, and zeroes an element of another region.
    """

    def aligned(data, regions, *arguments, **options):
        image, corners = regions.slice_axis(1, 0, 1), regions.slice_axis(1, 1, 5)
        result = align(data, mx.sym.concat(image.relu(), corners), *arguments, **options)
        return mx.sym.broadcast_mul(result, (image >= 0).reshape((-1, 1, 1, 1)))

    return aligned


save = sys.argv[1] == "save"
if save:  # on MXNet's side alone
    mx.sym.contrib.ROIAlign = zeroing_masked_regions(mx.sym.contrib.ROIAlign)
for name in sys.argv[2:]:
    with report.case(name):
        size, options = MODELS[name]
        net = model(name, size, f"{name}.params", save, **options)
        report.value(name, comparable(net(pictures(1, size))))
        if save:
            report.value(f"{name}, another picture", comparable(net(pictures(2, size))))
