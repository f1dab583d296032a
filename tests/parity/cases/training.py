"""Whole training runs, and what blocks print."""

import contextlib
import io

from mxnet import autograd, gluon, np
from mxnet.gluon import nn

from tests.parity.kit import Cases, integers, normal, set_parameters

cases = Cases(tolerance=1e-4)
BATCH = 8


def mlp():
    return [nn.Dense(32, "relu"), nn.Dense(16, "tanh"), nn.Dense(10)]


def convnet():
    first = nn.Conv2D(4, 3, padding=1, use_bias=False), nn.BatchNorm(), nn.Activation("relu")
    second = nn.MaxPool2D(2), nn.Conv2D(6, 3, activation="relu"), nn.AvgPool2D(2)
    return [*first, *second, nn.Flatten(), nn.Dense(10)]


def ten_steps(layers, optimizer, **options):
    def run(hybridize, x, y):
        net, loss = nn.HybridSequential(), gluon.loss.SoftmaxCrossEntropyLoss()
        net.add(*layers())
        net.initialize()
        net(x[:BATCH])
        set_parameters(net, scale=0.3)
        net.hybridize(hybridize)
        trainer = gluon.Trainer(net.collect_params(), optimizer, dict(options))
        losses = []
        for step in range(10):  # the last batch is short
            data, labels = (
                x[step * BATCH : (step + 1) * BATCH],
                y[step * BATCH : (step + 1) * BATCH],
            )
            if step == 5:
                trainer.set_learning_rate(trainer.learning_rate / 3)
            with autograd.record():
                value = loss(net(data), labels)
            value.backward()
            trainer.step(data.shape[0])
            losses.append(value.mean().asnumpy().item())
        return (
            losses,
            net(x[:BATCH]),
            {k: p.data() for k, p in net._collect_params_with_prefix().items()},
        )

    return run


SGD = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01}
images, labels = normal(77, 1, 8, 8), integers(0, 10, 77)
cases.script("mlp/sgd", ten_steps(mlp, "sgd", **SGD), images, labels)
cases.script("mlp/adam", ten_steps(mlp, "adam", learning_rate=0.01), images, labels)
cases.script("convnet/sgd", ten_steps(convnet, "sgd", **SGD), images, labels)
cases.script("convnet/adam", ten_steps(convnet, "adam", learning_rate=0.01), images, labels)
LEGACY = {"dialects": ("1.9",), "frontend": "nd"}
cases.script("mlp/adam/1.9", ten_steps(mlp, "adam", wd=0.01), images, labels, **LEGACY)
cases.script("convnet/sgd/1.9", ten_steps(convnet, "sgd", **SGD), images, labels, **LEGACY)


class Twice(gluon.Block):
    def __init__(self):
        super().__init__()
        self.features = nn.HybridSequential()
        self.features.add(nn.Conv2D(2, 3, activation="relu"), nn.BatchNorm())
        self.head = nn.Dense(2)
        self.mask = gluon.Constant([1, 0])

    def forward(self, x):
        return self.head(self.features(x)), self.features(x)


def printed(hybridize):
    net, table = Twice(), io.StringIO()
    before = repr(net), repr(net.collect_params())
    net.initialize()
    with contextlib.redirect_stdout(table):
        net.summary(np.ones((1, 1, 5, 5)))
    return before, repr(net), repr(net.collect_params()), table.getvalue()


cases.script("printing", printed, hybrid=False)
