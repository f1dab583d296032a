"""A convolutional network with batch normalization on Fashion-MNIST."""

import numpy as np
import torch
from _common import fashion_mnist, fit, seeded
from torch import nn, optim

np.random.seed(0)
train, test = fashion_mnist("train", 10_000), fashion_mnist("t10k", 2000)

net = nn.Sequential()
for given, made in (1, 16), (16, 32):
    net.append(nn.Conv2d(given, made, 3, padding=1))
    net.extend([nn.BatchNorm2d(made, 1e-3), nn.ReLU(inplace=True), nn.MaxPool2d(2)])
net.extend([nn.Flatten(), nn.Linear(32 * 49, 128), nn.ReLU(), nn.Linear(128, 10)])
seeded(net).to(memory_format=torch.channels_last)
optimizer = optim.SGD(net.parameters(), 0.02, momentum=0.9, weight_decay=1e-4, fused=True)
print(f"accuracy={fit(net, train, test, optimizer, 2, 100)[1]:.4f}")
