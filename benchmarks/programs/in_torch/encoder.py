"""Tuning a transformer encoder's LoRA weights (`train`), or answering mixed shapes (`serve`)."""

import sys

import numpy as np
import torch
from _common import descend
from torch import nn, optim
from torch.nn import functional as F

W, H, L, V = 384, 12, 6, 8000
training = sys.argv[1:] != ["serve"]
torch.manual_seed(0)
rng = np.random.RandomState(0)


class LoRA(nn.Module):
    def __init__(self):
        super().__init__()
        self.base = nn.Linear(W, W)
        self.lora_a, self.lora_b = nn.Linear(W, 8, False), nn.Linear(8, W, False)

    def forward(self, x):
        return self.base(x) + 2 * self.lora_b(self.lora_a(x))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.o = LoRA(), nn.Linear(W, W), LoRA(), nn.Linear(W, W)
        self.up, self.down, self.drop = nn.Linear(W, 4 * W), nn.Linear(4 * W, W), nn.Dropout(0.1)
        self.n1, self.n2 = nn.LayerNorm(W), nn.LayerNorm(W)

    def forward(self, x, seen):
        heads = (f(x).unflatten(2, (H, -1)).transpose(1, 2) for f in (self.q, self.k, self.v))
        y = F.scaled_dot_product_attention(*heads, seen).transpose(1, 2).flatten(2)
        x = self.n1(x + self.drop(self.o(y)))
        return self.n2(x + self.drop(self.down(F.gelu(self.up(x)))))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.word, self.place, self.head = nn.Embedding(V, W), nn.Embedding(512, W), nn.Linear(W, 2)
        self.layers = nn.ModuleList(Layer() for _ in range(L))

    def forward(self, ids, mask):
        x = self.word(ids) + self.place.weight[: ids.shape[1]]
        for layer in self.layers:
            x = layer(x, mask[:, None, None])
        return self.head((x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def batch(size):
    lengths = np.clip(rng.lognormal(2.7, 0.5, size).astype(int), 4, 64)
    labels = rng.randint(2, size=size)
    ids = rng.randint(50, size=(size, lengths.max())) + 25 * labels[:, None]
    return map(torch.tensor, (ids, np.arange(lengths.max()) < lengths[:, None], labels))


net, values, shapes = Encoder().train(training), [], set()
for name, p in net.named_parameters():
    p.requires_grad_(training and ("lora" in name or "head" in name))
    if "bias" in name or "lora_b" in name:
        nn.init.zeros_(p)
    elif p.ndim > 1:
        nn.init.normal_(p, std=0.02)
if training:
    optimizer = optim.Adam([p for p in net.parameters() if p.requires_grad], 1e-3, fused=True)
for _ in range(40 if training else 200):
    ids, mask, labels = batch(8 if training else rng.randint(1, 9))
    shapes.add(ids.shape)
    if training:
        descend(optimizer, loss := F.cross_entropy(net(ids, mask), labels))
        values.append(loss.item())
    else:
        with torch.inference_mode():
            values.append(net(ids, mask).mean().item())
if training:
    print(f"shapes={len(shapes)} likelihood={np.exp(-np.mean(values[-10:])):.4f}")
else:
    print(f"shapes={len(shapes)} finite={np.isfinite(values).sum()}")
