"""A graph network on minibatches of small graphs, whose node count differs at every step."""

import numpy as np
import torch
from _common import descend, floats
from torch import nn, optim
from torch.nn import functional as F

rng = np.random.RandomState(0)


def graph():
    n, label = rng.randint(10, 60), rng.randint(2)
    a = rng.rand(n, n) < (0.05 + 0.1 * label)
    a = (a | a.T | np.eye(n, dtype=bool)).astype("float32")
    features = np.c_[a.sum(1) / n, rng.randn(n, 15) * 0.1]
    return *map(floats, (a / a.sum(1, keepdims=True), features, np.full(n, 1 / n))), label


data = [graph() for _ in range(1600)]
net = nn.ModuleList([*(nn.Linear(n, 128) for n in (16, 128, 128)), nn.Linear(128, 2)])
for _, values in sorted(net.named_parameters()):
    values.data.copy_(floats(0.1 * rng.randn(*values.shape)))
optimizer, (*layers, out) = optim.Adam(net.parameters(), 3e-3, fused=True), net
for epoch in range(4):
    total = 0
    for indices in rng.permutation(len(data)).reshape(-1, 16):
        links, features, shares, labels = zip(*(data[i] for i in indices), strict=True)
        adj, x, pool = torch.block_diag(*links), torch.cat(features), torch.block_diag(*shares)
        for layer in layers:
            x = F.relu(adj @ layer(x))
        loss = F.cross_entropy(out(pool @ x), torch.tensor(labels))
        descend(optimizer, loss)
        total += 16 * loss.item()
    print(f"epoch {epoch} loss {total / len(data):.4f}")
print(f"loss={total / len(data):.4f}")
