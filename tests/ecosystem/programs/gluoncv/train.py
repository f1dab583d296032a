"""Trains detectors for two short epochs: ``train.py save|load NAME...``."""

import sys

import mxnet as mx
import report
from _models import model
from _voc import Seeded, dataset
from gluoncv.data.batchify import Pad, Stack, Tuple
from gluoncv.data.transforms.presets.ssd import SSDDefaultTrainTransform
from gluoncv.data.transforms.presets.yolo import YOLO3DefaultTrainTransform
from gluoncv.loss import SSDMultiBoxLoss
from mxnet import autograd, gluon


def ssd(net, size):
    with autograd.train_mode():
        _, _, anchors = net(mx.nd.zeros((1, 3, size, size)))
    loss = SSDMultiBoxLoss()

    def losses(pictures, *targets):
        return [part[0] for part in loss(*net(pictures)[:2], *targets)[1:]]

    return SSDDefaultTrainTransform(size, size, anchors), Tuple(Stack(), Stack(), Stack()), losses


def yolo(net, size):
    def losses(pictures, *targets):
        return net(pictures, targets[-1], *targets[:-1])

    batchify = Tuple(*(Stack() for _ in range(6)), Pad(axis=0, pad_val=-1))
    return YOLO3DefaultTrainTransform(size, size, net), batchify, losses


DETECTORS = {
    "SSD trains": ("ssd_300_mobilenet0.25_voc", 300, ssd, 1e-3),
    "YOLOv3 trains": ("yolo3_mobilenet0.25_voc", 160, yolo, 1e-5),
}

for name in sys.argv[2:]:
    with report.case(name):
        kind, size, parts, rate = DETECTORS[name]
        net = model(kind, size, f"{kind}.start", sys.argv[1] == "save", pretrained_base=False)
        transform, batchify, losses = parts(net, size)
        samples = dataset().transform(Seeded(transform))
        loader = gluon.data.DataLoader(samples, 4, batchify_fn=batchify, num_workers=2)
        settings = {"learning_rate": rate, "momentum": 0.9, "wd": 5e-4}
        trainer, history = gluon.Trainer(net.collect_params(), "sgd", settings), []
        for _ in range(2):
            for batch in loader:
                with autograd.record():
                    terms = losses(*batch)
                    total = mx.nd.add_n(*terms)
                total.backward()
                trainer.step(4)
                history.append(total.mean().asscalar())
                print(name, [term.mean().asscalar() for term in terms], flush=True)
        report.value(name, history)
