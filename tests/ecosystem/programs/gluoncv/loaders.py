"""Makes batches in worker processes that are forked once arrays are in use: ``loaders.py NAME...``."""

import multiprocessing
import sys

import mxnet as mx
import numpy as np
import report
from _models import flat
from _voc import Seeded, dataset
from gluoncv.data import DetectionDataLoader, RandomTransformDataLoader, batchify
from gluoncv.data.batchify import Pad, Stack, Tuple
from gluoncv.data.transforms.presets import rcnn, ssd, yolo
from gluoncv.model_zoo import get_model
from mxnet import autograd, gluon

LEVELS = 255 * 0.224  # in one unit of a normalized picture


def built(name):
    net = get_model(name, pretrained_base=False)
    net.initialize(mx.init.Zero())
    net.hybridize()
    return net


def forked(transforms, batchify_fn, batch_size=2):
    np.random.seed(0)  # which picks among the transforms
    seeded = [Seeded(transform) for transform in transforms]
    return RandomTransformDataLoader(
        seeded, dataset(), batch_size=batch_size, batchify_fn=batchify_fn, num_workers=2
    )


def for_yolo():
    net = built("yolo3_mobilenet0.25_voc")
    transforms = [yolo.YOLO3DefaultTrainTransform(size, size, net) for size in (96, 128)]
    return forked(transforms, Tuple(*(Stack() for _ in range(6)), Pad(axis=0, pad_val=-1)))


def for_ssd():
    with autograd.train_mode():
        _, _, anchors = built("ssd_300_mobilenet0.25_voc")(mx.nd.zeros((1, 3, 300, 300)))
    return forked([ssd.SSDDefaultTrainTransform(300, 300, anchors)], None)


def for_rcnn():
    net = built("faster_rcnn_fpn_resnet50_v1b_coco")
    transform = rcnn.FasterRCNNDefaultTrainTransform(
        192, 256, net, ashape=net.ashape, multi_stage=True
    )
    return forked([transform], batchify.FasterRCNNTrainBatchify(net, 1))


def of_gluon():
    samples = dataset().transform(rcnn.FasterRCNNDefaultValTransform(192, 256))
    apart = Tuple(*(batchify.Append() for _ in range(3)))
    return gluon.data.DataLoader(samples, 2, batchify_fn=apart, num_workers=2)


def padded():
    samples = dataset().transform(ssd.SSDDefaultValTransform(128, 128))
    stack = Tuple(Stack(), Pad(pad_val=-1))
    return DetectionDataLoader(samples, 2, batchify_fn=stack, num_workers=2)


def report_batches(name, loader):
    """The targets go under ``name``, and the pictures apart, in levels."""
    pictures, *targets = zip(*loader, strict=True)
    parts = flat(pictures)
    report.value(f"{name}, pictures", np.concatenate([x.asnumpy().ravel() for x in parts]) * LEVELS)
    report.value(name, targets)


def differentiate_pooling():
    data = mx.nd.ones((1, 1, 3, 3))
    data.attach_grad()
    with mx.autograd.record():
        pooled = mx.nd.Pooling(data, kernel=(2, 2), pool_type="max")
    pooled.backward()
    return data.grad.sum().asscalar()


def gradient_in_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return str(pool.apply_async(differentiate_pooling).get(timeout=120))
        except mx.MXNetError as error:
            return str(error)


LOADERS = {
    "RandomTransformDataLoader, YOLOv3": for_yolo,
    "RandomTransformDataLoader, SSD": for_ssd,
    "RandomTransformDataLoader, Faster R-CNN": for_rcnn,
    "DetectionDataLoader": padded,
    "DataLoader": of_gluon,
}

differentiate_pooling()  # starts the threads that a fork loses
for name in sys.argv[1:]:
    with report.case(name):
        if name in LOADERS:
            report_batches(name, LOADERS[name]())
        else:
            report.value(name, gradient_in_child())
