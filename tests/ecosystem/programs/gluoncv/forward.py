"""Runs models on a picture: ``forward.py save|load NAME...``."""

import sys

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

save = sys.argv[1] == "save"
for name in sys.argv[2:]:
    with report.case(name):
        size, options = MODELS[name]
        net = model(name, size, f"{name}.params", save, **options)
        report.value(name, comparable(net(pictures(1, size))))
        if save:
            report.value(f"{name}, another picture", comparable(net(pictures(2, size))))
