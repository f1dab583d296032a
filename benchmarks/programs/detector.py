"""A single-shot detector of coloured boxes, trained and then run on pictures of many sizes."""

import numpy as onp
from _common import Seeded, count
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

CLASSES, ANCHORS, SIZES, RATIOS = 3, 4, [(0.2, 0.3), (0.4, 0.55)], (1, 2, 0.5)
rng = onp.random.RandomState(0)


def stage(*widths):
    layers = nn.HybridSequential()
    for width in widths:
        layers.add(nn.Conv2D(width, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"))
        layers.add(nn.MaxPool2D())
    return layers


class Detector(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.stages, self.classes, self.boxes = (nn.HybridSequential() for _ in range(3))
        self.stages.add(stage(16, 32, 64), stage(128))
        for _ in SIZES:
            self.classes.add(nn.Conv2D(ANCHORS * (CLASSES + 1), 3, padding=1))
            self.boxes.add(nn.Conv2D(ANCHORS * 4, 3, padding=1))

    def hybrid_forward(self, F, x):
        anchors, classes, boxes = [], [], []
        for i, sizes in enumerate(SIZES):
            x = self.stages[i](x)
            anchors.append(F.contrib.MultiBoxPrior(x, sizes=sizes, ratios=RATIOS))
            classes.append(self.classes[i](x).transpose((0, 2, 3, 1)).flatten())
            boxes.append(self.boxes[i](x).transpose((0, 2, 3, 1)).flatten())
        classes = F.concat(*classes).reshape((0, -1, CLASSES + 1)).transpose((0, 2, 1))
        return F.concat(*anchors), classes, F.concat(*boxes)


def pictures(batch_size):
    """Pictures of one new size, and the class and corners of the box in each."""
    size = rng.randint(96, 224, 2)
    images, labels = 0.3 * rng.rand(batch_size, 3, *size), []
    for image in images:
        kind, corner, extent = rng.randint(CLASSES), rng.rand(2) / 2, rng.uniform(0.2, 0.5, 2)
        (left, top), (right, bottom) = (onp.array([corner, corner + extent]) * size[::-1]).astype(
            int
        )
        image[kind, top:bottom, left:right] += 0.7
        labels.append([[kind, *corner, *(corner + extent)]])
    return nd.array(images), nd.array(labels)


net, steps = Detector(), count(50)
net.initialize(Seeded())
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.002})
cross_entropy, l1, losses = gluon.loss.SoftmaxCrossEntropyLoss(axis=1), gluon.loss.L1Loss(), []
for _ in range(steps):
    images, labels = pictures(4)
    with autograd.record():
        anchors, classes, boxes = net(images)
        offsets, mask, kinds = nd.contrib.MultiBoxTarget(anchors, labels, classes)
        loss = cross_entropy(classes, kinds) + l1(boxes * mask, offsets * mask)
    loss.backward()
    trainer.step(len(images))
    losses.append(loss.mean().asscalar())

area = found = 0
for _ in range(2 * steps):
    image, label = pictures(1)
    anchors, classes, boxes = net(image)
    detections = nd.contrib.MultiBoxDetection(
        nd.softmax(classes, axis=1), boxes, anchors, nms_threshold=0.45, nms_topk=400
    )
    area += image[0, 0].size
    found += detections.asnumpy()[0, 0, 0] == label.asnumpy()[0, 0, 0]
print(f"pixels={area} loss={onp.mean(losses):.4f} accuracy={found / (2 * steps):.3f}")
