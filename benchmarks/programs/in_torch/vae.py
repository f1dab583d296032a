"""A variational autoencoder of Fashion-MNIST."""

import numpy as np
import torch
from _common import batches, descend, fashion_mnist, xavier
from torch import nn, optim
from torch.nn import functional as F

HIDDEN, LATENT, BATCH = 400, 20, 100
torch.manual_seed(0)
np.random.seed(0)

pixels = fashion_mnist("train", 20_000)[0].flatten(1)
encoder = nn.Sequential(nn.Linear(784, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 2 * LATENT))
decoder = nn.Sequential(nn.Linear(LATENT, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 784))
optimizer = optim.Adam(xavier(nn.ModuleList([encoder, decoder])).parameters(), 1e-3, fused=True)
for epoch in range(3):
    losses = []
    for (x,) in batches([pixels], BATCH):
        mean, log_variance = encoder(x).chunk(2, 1)
        y = decoder(mean + torch.exp(0.5 * log_variance) * torch.randn_like(mean))
        divergence = -0.5 * (1 + log_variance - mean * mean - log_variance.exp()).sum()
        loss = (divergence + F.binary_cross_entropy_with_logits(y, x, reduction="sum")) / BATCH
        descend(optimizer, loss)
        losses.append(loss.item())
    print(f"epoch {epoch}: loss {np.mean(losses):.2f}")
print(f"batches={len(losses)} loss={np.mean(losses):.3f}")
