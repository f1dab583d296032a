"""Fit a small classifier, save it, load it and score it."""

import tempfile

import numpy as np
import torch
from _common import batches, descend, floats, seeded
from torch import nn, optim
from torch.nn import functional as F

np.random.seed(0)
labels = np.random.randint(3, size=600)
features = floats(np.random.randn(3, 8)[labels] + np.random.randn(600, 8))
features, labels = (features - features.mean(0)) / features.amax(0), torch.tensor(labels)


def classifier():
    layers = nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 3)
    return nn.Sequential(*layers)


net = seeded(classifier())
optimizer = optim.SGD(net.parameters(), 0.1, momentum=0.9, fused=True)
for _ in range(10):
    for x, y in batches((features[:500], labels[:500]), 32):
        descend(optimizer, F.cross_entropy(net(x), y))

with tempfile.TemporaryDirectory() as folder:
    torch.save(net.state_dict(), f"{folder}/net.pt")
    net = classifier()
    net.load_state_dict(torch.load(f"{folder}/net.pt"))
scores, y = net(features[500:]).detach(), labels[500:]
print(f"loss={F.cross_entropy(scores, y):.4f} accuracy={(scores.argmax(1) == y).sum() / 100:.3f}")
