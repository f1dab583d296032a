"""LeNet on Fashion-MNIST."""

import numpy as np
from _common import fashion_mnist, fit, seeded
from torch import nn, optim

np.random.seed(0)
train, test = fashion_mnist("train", 6000), fashion_mnist("t10k", 1000)

net = nn.Sequential(
    *(nn.Conv2d(1, 6, 5, padding=2), nn.Sigmoid(), nn.AvgPool2d(2)),
    *(nn.Conv2d(6, 16, 5), nn.Sigmoid(), nn.AvgPool2d(2), nn.Flatten()),
    *(nn.Linear(400, 120), nn.Sigmoid(), nn.Linear(120, 84), nn.Sigmoid(), nn.Linear(84, 10)),
)
optimizer = optim.Adam(seeded(net).parameters(), 0.005, fused=True)
loss, accuracy = fit(net, train, test, optimizer, 3, 128)
print(f"loss={loss:.4f} accuracy={accuracy:.4f}")
