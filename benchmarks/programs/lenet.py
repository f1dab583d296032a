"""LeNet on Fashion-MNIST, not hybridized, in the manner of the D2L book."""

import numpy as onp
from _common import Seeded, clothes, count, fit
from mxnet import gluon, npx
from mxnet.gluon import nn

npx.set_np()
onp.random.seed(0)
train, test = clothes("train", 6000, 128), clothes("t10k", 1000, 128)

net = nn.Sequential()
net.add(
    nn.Conv2D(6, kernel_size=5, padding=2, activation="sigmoid"),
    nn.AvgPool2D(pool_size=2, strides=2),
    nn.Conv2D(16, kernel_size=5, activation="sigmoid"),
    nn.AvgPool2D(pool_size=2, strides=2),
    nn.Dense(120, activation="sigmoid"),
    nn.Dense(84, activation="sigmoid"),
    nn.Dense(10),
)
net.initialize(Seeded())
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005})
loss, accuracy = fit(net, train, test, trainer, count(3))
print(f"loss={loss:.4f} accuracy={accuracy:.4f}")
