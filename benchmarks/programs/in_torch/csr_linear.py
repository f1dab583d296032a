"""Logistic regression on a million hashed features, as bags of rows with sparse updates."""

import numpy as np
import torch
from _common import floats
from torch import optim
from torch.nn import functional as F

FEATURES, BATCH = 1_000_000, 256
rng = np.random.RandomState(0)
truth = rng.randn(FEATURES)


def batch():
    drawn = np.sort((FEATURES * rng.rand(BATCH, 40) ** 6).astype("int64"), axis=1)
    present = np.diff(drawn, axis=1, prepend=-1) > 0
    starts = np.r_[0, present.sum(axis=1).cumsum()[:-1]]
    labels = floats((truth[drawn] * present).sum(axis=1) > 0)
    return torch.tensor(drawn[present]), torch.tensor(starts), labels


batches = [batch() for _ in range(200)]
weight, bias = torch.zeros(FEATURES, 1, requires_grad=True), torch.zeros(1, requires_grad=True)
optimizers = optim.SparseAdam([weight], 0.01), optim.Adam([bias], 0.01, fused=True)
for epoch in range(6):
    losses = []
    for columns, starts, y in batches:
        scores = F.embedding_bag(columns, weight, starts, mode="sum", sparse=True)[:, 0] + bias
        loss = F.binary_cross_entropy_with_logits(scores, y)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
    print(f"epoch {epoch}: loss {np.mean(losses):.4f}")
print(f"batches={len(losses)} loss={np.mean(losses):.4f}")
