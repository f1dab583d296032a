"""Trains SSD for two short epochs: ``train.py save|load NAME``.

The backbone is a ResNet, as a random MobileNet is too chaotic to compare: changing its weights by 1e-6
moves MXNet's own fourth loss by 3%.
"""

import sys

import mxnet as mx
import report
from _models import model
from _voc import Seeded, dataset
from gluoncv.data.batchify import Stack, Tuple
from gluoncv.data.transforms.presets.ssd import SSDDefaultTrainTransform
from gluoncv.loss import SSDMultiBoxLoss
from mxnet import autograd, gluon

SIZE, BATCH = 300, 4

step, name = sys.argv[1:]
net = model("ssd_512_resnet18_v1_voc", SIZE, "start.params", step == "save", pretrained_base=False)
with autograd.train_mode():
    anchors = net(mx.nd.zeros((BATCH, 3, SIZE, SIZE)))[2]
samples = dataset().transform(Seeded(SSDDefaultTrainTransform(SIZE, SIZE, anchors)))
stack = Tuple(Stack(), Stack(), Stack())
loader = gluon.data.DataLoader(samples, BATCH, batchify_fn=stack, num_workers=2)
settings = {"learning_rate": 1e-3, "momentum": 0.9, "wd": 5e-4}
trainer, loss, history = gluon.Trainer(net.collect_params(), "sgd", settings), SSDMultiBoxLoss(), []
for _ in range(2):
    for batch in loader:
        pictures, *targets = (x.as_in_context(mx.cpu()) for x in batch)
        with autograd.record():
            (total,), _, _ = loss(*net(pictures)[:2], *targets)
        total.backward()
        trainer.step(BATCH)
        history.append(total.mean().asscalar())
        print(history[-1], flush=True)
report.value(name, history)
