"""Softmax regression and then an MLP on Fashion-MNIST, in the manner of the D2L book."""

import numpy as onp
from _common import Seeded, clothes, count, fit
from mxnet import gluon, npx
from mxnet.gluon import nn

npx.set_np()
onp.random.seed(0)
train, test = clothes("train", 10_000, 256), clothes("t10k", 2000, 256)

results = []
for name, hidden in (("softmax", []), ("mlp", [256])):
    net = nn.Sequential()
    net.add(*(nn.Dense(units, activation="relu") for units in hidden), nn.Dense(10))
    net.initialize(Seeded())
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
    loss, accuracy = fit(net, train, test, trainer, count(2))
    results.append(f"{name}_loss={loss:.4f} {name}_accuracy={accuracy:.4f}")
print(*results)
