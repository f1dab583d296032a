"""Softmax regression and then an MLP on Fashion-MNIST."""

import numpy as np
from _common import fashion_mnist, fit, seeded
from torch import nn, optim

np.random.seed(0)
train, test = fashion_mnist("train", 10_000), fashion_mnist("t10k", 2000)

results = []
for name, layers in (
    ("softmax", [nn.Linear(784, 10)]),
    ("mlp", [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)]),
):
    net = seeded(nn.Sequential(nn.Flatten(), *layers))
    loss, accuracy = fit(net, train, test, optim.SGD(net.parameters(), 0.1, fused=True), 2, 256)
    results.append(f"{name}_loss={loss:.4f} {name}_accuracy={accuracy:.4f}")
print(*results)
