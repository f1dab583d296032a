"""Matrix factorization of ratings, with sparse gradients for two large tables."""

import numpy as np
import torch
from _common import batches, descend, floats, seeded
from torch import nn, optim
from torch.nn import functional as F

USERS, ITEMS, FACTORS, BATCH = 70_000, 10_000, 64, 256
rng = np.random.RandomState(0)
np.random.seed(0)

users, items = (np.floor(n * rng.rand(200_000) ** 3).astype(int) for n in (USERS, ITEMS))
ratings = 3 + (rng.randn(USERS, 2)[users] * rng.randn(ITEMS, 2)[items]).sum(axis=1) / 2
data = torch.tensor(users), torch.tensor(items), floats(ratings)

tables = seeded(nn.ModuleList(nn.Embedding(n, FACTORS, sparse=True) for n in (USERS, ITEMS)))
optimizer = optim.SparseAdam(tables.parameters(), 0.01)
for epoch in range(4):
    losses = []
    for user, item, rating in batches(data, BATCH):
        loss = F.mse_loss((tables[0](user) * tables[1](item)).sum(1), rating) / 2
        descend(optimizer, loss)
        losses.append(loss.item())
    print(f"epoch {epoch}: loss {np.mean(losses):.4f}")
print(f"batches={len(losses)} loss={np.mean(losses):.4f}")
