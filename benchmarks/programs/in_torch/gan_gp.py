"""WGAN-GP on a ring of Gaussians: five critic steps in six, and a gradient penalty."""

import numpy as np
import torch
from _common import descend, floats, xavier
from torch import nn, optim

STEPS, BATCH = 250, 128
torch.manual_seed(0)
rng = np.random.RandomState(0)


def mlp(given, made):
    hidden = nn.Linear(given, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
    return xavier(nn.Sequential(*hidden, nn.Linear(128, made)))


def real_batch():
    angle = rng.randint(8, size=BATCH) * np.pi / 4
    return floats(2 * np.stack([np.cos(angle), np.sin(angle)], 1) + 0.05 * rng.randn(BATCH, 2))


G, D = mlp(8, 2), mlp(2, 1)
tg, td = (optim.Adam(net.parameters(), 1e-3, (0.5, 0.9), fused=True) for net in (G, D))
for step in range(STEPS):
    for _ in range(5):
        with torch.no_grad():
            real, fake = real_batch(), G(torch.randn(BATCH, 8))
        mixed = torch.lerp(fake, real, torch.rand(BATCH, 1)).requires_grad_()
        (slope,) = torch.autograd.grad(D(mixed).sum(), mixed, create_graph=True)
        penalty = ((slope.norm(dim=1) - 1) ** 2).mean()
        descend(td, d_loss := D(fake).mean() - D(real).mean() + 0.1 * penalty)
    descend(tg, g_loss := -D(G(torch.randn(BATCH, 8))).mean())
    if step % 50 == 0 or step == STEPS - 1:
        print(f"{step} d {d_loss.item():.3f} g {g_loss.item():.3f} gp {penalty.item():.3f}")
print(f"radius={G(torch.randn(1000, 8)).norm(dim=1).mean().item():.4f}")
